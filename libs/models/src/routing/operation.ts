import type { ModelCall } from '@gearbox/contracts';
import type { Attempt } from '../attempt';
import type { InputSize } from '../tokens';
import type { FaultKind } from '../vendor-error';
import type { Candidate } from './candidates';
import type { FitCheck } from './needs';

/** A call that any of several candidates could serve. */
export interface Operation<Result> {
  name: ModelCall['operation'];
  candidates: readonly Candidate[];
  fastestFirst?: boolean;
  misfit?: FitCheck;
  input: InputSize;
  maxTokens?: number;
  send: (attempt: Attempt) => Promise<Result>;
  /** Whether the answer ran into its cap on output tokens. */
  isCutOff?: (result: Result) => boolean;
}

/** Why a candidate did not serve the call. The last three kinds never reached the vendor. */
export class Miss {
  constructor(
    readonly candidate: Candidate,
    readonly kind: FaultKind | 'unfit' | 'over_budget' | 'rate_limit',
    readonly reason: string,
    readonly waitMs = 0,
  ) {}
}
