import {
  type DecisionRecord,
  GearboxError,
  isJsonObject,
  type Json,
  type JsonObject,
  LIMITS,
  type RunError,
} from '@gearbox/contracts';
import { type Script, script, wait } from '@gearbox/graph';

/** A tool call that waits for a yes. */
export interface GuardedCall {
  tool: string;
  arguments: Json;
  input_schema: JsonObject;
  /** The arguments that an approver cannot change. */
  fixed?: JsonObject;
}

/** A call's arguments as a model may see them. */
export const withoutFixed = (given: Json, fixed: string[] = []): Json =>
  isJsonObject(given) ? Object.fromEntries(Object.entries(given).filter(([name]) => !fixed.includes(name))) : given;

export interface ApprovalInput {
  prompt: string;
  groups?: string[];
  timeout_seconds?: number;
  call?: GuardedCall;
  /** A no is its output instead of its failure: the decision alone, or with the `error` that it would have been. */
  onNo?: 'decision' | 'error';
}

type ApprovalOutput = DecisionRecord & { error?: RunError };

/** The name of an approval's wait. */
export const DECISION = 'decision';

/** The signal that decides the approval at this path. */
export const decisionSignal = (path: string): string => `approval ${path}`;

export const NOT_IN_TIME = 'Nobody decided the approval in time.';
const UNDECIDED: DecisionRecord = { approved: false, comment: null, decided_by: null, decided_at: null };

const asking = script<ApprovalInput, ApprovalOutput>('approval', async ({ timeout_seconds, onNo }, flow) => {
  const { path } = flow.scope;
  const answer = await flow.run(
    DECISION,
    wait<Partial<DecisionRecord>>({
      ms: (timeout_seconds ?? LIMITS.approvalSeconds) * 1000,
      signal: decisionSignal(path),
      showsWaiting: true,
      isListed: true,
      inReplay: { approved: true },
    }),
  );
  const decision = { ...UNDECIDED, ...answer?.body };
  if (decision.approved || onNo === 'decision') return { output: decision };
  const refusal = decision.comment ? `The approval was refused: ${decision.comment}` : 'The approval was refused.';
  // A replay gives null for a decision that never came.
  const message = answer?.body ? refusal : NOT_IN_TIME;
  if (!onNo) throw new GearboxError('rejected', message);
  return { output: { ...decision, error: { code: 'rejected', message, node: path } } };
});

/** Waits for a decision. A no, or the timeout, fails it with `rejected` unless `onNo` is set. */
export const approval: Script<ApprovalInput, ApprovalOutput> = { ...asking, needsPerson: true };
