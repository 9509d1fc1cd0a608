import type { ModelCall } from '@gearbox/contracts';
import type { InputSize } from '../tokens';
import type { FaultDetails, FaultKind } from '../vendor-error';
import type { VendorRequest } from '../vendor-request';
import type { Candidate } from './candidates';

/** Says why a candidate cannot serve the call, or nothing when it can. */
export type FitCheck = (candidate: Candidate) => Miss | undefined;
export type WindowOf = (candidate: Candidate) => number | undefined;

/** A call that any of several candidates could serve. */
export interface Operation<Result> {
  name: ModelCall['operation'];
  candidates: readonly Candidate[];
  fastestFirst?: boolean;
  fitCheck?: (learnedWindowOf: WindowOf) => FitCheck | Promise<FitCheck>;
  input: InputSize;
  maxTokens?: number;
  asksToThink?: boolean;
  /** It keeps its worker slot while it waits, instead of being postponed. */
  waitsInPlace?: boolean;
  send: (outgoing: VendorRequest) => Promise<Result>;
  /** Whether the answer ran into its cap on output tokens. */
  isCutOff?: (result: Result) => boolean;
}

/** Why a candidate did not serve the call. The last three kinds never reached the vendor. */
export class Miss {
  constructor(
    readonly candidate: Candidate,
    readonly kind: FaultKind | 'unfit' | 'over_budget' | 'throttled',
    readonly reason: string,
    readonly details: FaultDetails = {},
  ) {}
}
