import type { Budget, Citation, ModelCall, RunError, StepAttempt, Tenant, Usage } from '@gearbox/contracts';
import type { Outcome } from '@gearbox/graph';

/** The fields of a run's hash. Those of a task end in its path; the root's path is empty. */
export const field = {
  head: 'head',
  header: 'run',
  state: 'state',
  input: 'input',
  earlierTurns: 'turns',
  feedback: 'feedback',
  archived: 'archived',
  memory: 'memory',
  passageCount: 'passages',
  /** The groups of each restricted document that the run, or an earlier turn that it reads, has found a passage of. */
  restrictions: 'restrictions',
  webhookTries: 'webhook',
  task: (path: string): string => `t:${path}`,
  outcome: (path: string): string => `o:${path}`,
  compositeState: (path: string): string => `s:${path}`,
  counter: (path: string, name: string): string => `c:${path}/${name}`,
  /** Moves that a composite still owes: null for its start, or the name of a child that settled. */
  owed: (path: string): string => `p:${path}`,
  /** Set from just before an unsafe call is sent until its outcome is known. */
  sent: (path: string): string => `x:${path}`,
  /** The answer to an unsafe call, if it came after its attempt had been given up. */
  lateAnswer: (path: string): string => `l:${path}`,
  attempt: (spanId: string): string => `r:${spanId}`,
  note: (name: string): string => `n:${name}`,
  passage: (n: number): string => `q:${n}`,
  /** What the run found in this field of its conversation. */
  seen: (name: string): string => `v:${name}`,
  usedModel: (model: string): string => `m:${model}`,
};

/** What the commit script counts for a run. It alone writes this. */
export type Head = [epoch: number, events: number, steps: number, attempts: number, ...Spending];
export type Spending = [
  inputTokens: number,
  outputTokens: number,
  nanoUsd: number,
  unpricedCalls: number,
  estimatedCalls: number,
];

export const NANO = 1e9;

export function spendingOf(calls: readonly ModelCall[]): Spending {
  const total: Spending = [0, 0, 0, 0, 0];
  for (const { input_tokens, output_tokens, cost_usd, estimated } of calls) {
    total[0] += input_tokens;
    total[1] += output_tokens;
    total[2] += Math.round((cost_usd ?? 0) * NANO);
    total[3] += cost_usd === null && input_tokens + output_tokens > 0 ? 1 : 0;
    total[4] += estimated ? 1 : 0;
  }
  return total;
}

export function usageOf([input_tokens, output_tokens, nanoUsd, unpriced, estimated]: Spending): Usage {
  return {
    input_tokens,
    output_tokens,
    cost_usd: unpriced > 0 ? null : nanoUsd / NANO,
    estimated: estimated > 0 || undefined,
  };
}

export interface Replay {
  /** The id of the recorded run. */
  of: string;
  hasLiveModels: boolean;
  /** The paths of the approvals to refuse. */
  refused: string[];
}

/** Changes only with the epoch. */
export interface RunHeader {
  id: string;
  tenant: Tenant;
  /** The id of the key that started it. */
  key: string;
  groups: string[] | null;
  /** What a run that has no app is called in usage figures, such as `graph` or `search`. */
  kind: string;
  app?: string;
  version?: number;
  /** The canary trial that was on when the run drew its version. */
  trial?: string;
  revision: number;
  /** Set by a retry: providers and servers come from this revision, and graphs still from the first. */
  retryRevision?: number;
  conversation?: string;
  /** How many earlier turns came with the request. */
  givenTurns?: number;
  isBatch?: boolean;
  webhook?: { url: string; trusted: boolean };
  traceId: string;
  parentSpan?: string;
  createdAt: number;
  budget?: Budget;
  keyBudget?: Budget;
  timeoutMs: number;
  maxSteps: number;
  /** It is left out of run lists. */
  isHidden?: boolean;
  replay?: Replay;
}

export interface RunState {
  /** Absent while the run goes on. */
  end?: { status: 'succeeded' | 'failed' | 'cancelled'; at: number; error?: RunError; citations?: Citation[] };
  /** When it times out. While it waits for a person, `remainingMs` stands in. */
  deadline?: number;
  remainingMs?: number;
  /** The paths of the approvals that it waits for. */
  approvals?: string[];
}

/** Written once. */
export interface TaskRecord {
  kind: string;
  input: unknown;
  at: number;
  caught?: boolean;
  /** The path that its text is streamed under, when that is not its own. */
  voice?: string;
  isDraft?: boolean;
  retries?: number;
  timeoutMs?: number;
  stepTimeoutMs?: number;
  /** How many graphs enclose it, below the root. */
  depth?: number;
}

/** Written once. A failure that ends the run is no outcome: its task stays open for a retry. */
export type StoredOutcome = Outcome & { at: number };

export interface AttemptRecord {
  path: string;
  attempt: number;
  status: StepAttempt['status'];
  queuedAt: number;
  startedAt: number;
  endedAt: number;
  error?: RunError;
  calls?: ModelCall[];
}

/** A BullMQ job's data. The Lua scripts read all but the last two members. */
export interface JobData {
  run: string;
  path: string;
  epoch: number;
  lane: string;
  /** How many attempts came before this job was last enqueued. */
  attempts: number;
  /** Set while a postponed attempt waits, whose timeout goes on running. */
  deadline?: number;
  failures?: number;
  crashes?: number;
}
