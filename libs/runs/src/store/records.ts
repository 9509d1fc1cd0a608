import {
  type Budget,
  type Citation,
  type Delivery,
  type Json,
  type JsonObject,
  type ModelCall,
  Retries,
  type RunError,
  type StepAttempt,
  type StoredFile,
  type Tenant,
  type Usage,
  type WebhookOptions,
} from '@gearbox/contracts';
import type { AppLimits, Outcome, Rehearsal, ToolGuard, WaitInput } from '@gearbox/graph';

export const ATTEMPT_PREFIX = 'r:';

/** The fields of a run's hash. Those of a task end in its path; the root's path is empty. */
export const field = {
  counters: 'counters',
  header: 'run',
  state: 'state',
  /** The API processes that are told of its events. */
  watchers: 'watchers',
  input: 'input',
  said: 'said',
  earlierTurns: 'turns',
  feedback: 'feedback',
  /** The epoch of its archive, while only its summary is at hand. */
  archived: 'archived',
  /** Set while a run that had left Redis is back. */
  restored: 'restored',
  memory: 'memory',
  /** How often it has told its conversation where it stands. */
  turnParts: 'parts',
  /** The paths of the first calls that a run of a conversation has made and that later turns must not make again. */
  unsafeCalls: 'unsafe',
  /**
   * Names the first attempt that sent a call which only its key makes safe to repeat, unless that was turned down. It is
   * also set for an unsafe call whose result could not be used.
   */
  keyed: (path: string): string => `k:${path}`,
  /** The tools that have taken effect, or may have, in a task that is `caught`. */
  tookEffect: (path: string): string => `e:${path}`,
  /** A turn of a test's case numbers its passages apart, under its path. */
  passageCount: (turn = ''): string => (turn ? `c:${turn}/#passages` : 'passages'),
  /** The groups of each restricted document that the run, or an earlier turn that it reads, has found a passage of. */
  restrictions: 'restrictions',
  delivery: 'delivery',
  warnings: 'warnings',
  /** The nodes of the unsafe calls that have been sent and not answered, by path. Only the commit script writes this. */
  unanswered: 'unanswered',
  /** The paths of the approvals that have been decided. */
  decided: 'decided',
  decisions: (path: string): string => `d:${path}`,
  /** Marks an inner app that has a budget of its own. */
  ledger: (path: string): string => `b:${path}`,
  task: (path: string): string => `t:${path}`,
  outcome: (path: string): string => `o:${path}`,
  compositeState: (path: string): string => `s:${path}`,
  counter: (path: string, name: string): string => `c:${path}/${name}`,
  /** Moves that a task has still to make: null for its start, or the name of a child that settled. */
  pendingMoves: (path: string): string => `p:${path}`,
  /** Set while those moves wait for a later time. Otherwise a child's name among them is an answer that was refused. */
  putOff: (path: string): string => `u:${path}`,
  /** Set from just before an unsafe call is sent until its outcome is known. */
  sent: (path: string): string => `x:${path}`,
  /** Names the last store of a step's output, while the step goes on. */
  streamed: (path: string): string => `w:${path}`,
  /** The answer to an unsafe call, if it came after its attempt had been given up. */
  lateAnswer: (path: string): string => `l:${path}`,
  /** The numbers of the signals of this name that came before any wait for them: the oldest's, and the next to give. */
  earlySignals: (name: string): string => `g:${name}`,
  earlySignal: (name: string, number: number): string => `h:${number} ${name}`,
  earlySignalCount: 'early',
  /** A digest of the body of a signal that was received. */
  receipt: (id: string): string => `i:${id}`,
  /** The time until which the clock of the run, or of the inner app at `path`, has been set back for a rate limit. */
  throttledUntil: (path: string): string => (path ? field.counter(path, '#throttled') : 'throttled'),
  /** Until when nothing new starts within a task that a commit has tried in vain to stop. */
  halt: (path: string): string => `y:${path}`,
  attempt: (path: string, spanId: string): string => `${ATTEMPT_PREFIX}${path} ${spanId}`,
  note: (name: string): string => `n:${name}`,
  passage: (n: number, turn = ''): string => `q:${turn && `${turn}/`}${n}`,
  /** What the run found in this field of its conversation. */
  seen: (name: string): string => `v:${name}`,
  usedModel: (model: string): string => `m:${model}`,
};

/** The fields that the history keeps of an archived run. They may change after it has ended. */
export const SUMMARY_FIELDS = [
  field.counters,
  field.header,
  field.state,
  field.archived,
  field.restrictions,
  field.unanswered,
  field.delivery,
  field.warnings,
  field.feedback,
];

export interface Spending {
  inputTokens: number;
  outputTokens: number;
  nanoUsd: number;
  unpricedCalls: number;
  estimatedCalls: number;
}

export const NANO = 1e9;

export function spendingOf(calls: readonly ModelCall[]): Spending {
  const total: Spending = { inputTokens: 0, outputTokens: 0, nanoUsd: 0, unpricedCalls: 0, estimatedCalls: 0 };
  for (const { input_tokens, output_tokens, cost_usd, estimated } of calls) {
    total.inputTokens += input_tokens;
    total.outputTokens += output_tokens;
    total.nanoUsd += Math.round((cost_usd ?? 0) * NANO);
    if (cost_usd === null && input_tokens + output_tokens > 0) total.unpricedCalls++;
    if (estimated) total.estimatedCalls++;
  }
  return total;
}

export function usageOf({ inputTokens, outputTokens, nanoUsd, unpricedCalls, estimatedCalls }: Spending): Usage {
  return {
    input_tokens: inputTokens,
    output_tokens: outputTokens,
    cost_usd: unpricedCalls > 0 ? null : nanoUsd / NANO,
    estimated: estimatedCalls > 0 || undefined,
  };
}

export interface Replay {
  /** The id of the recorded run. */
  of: string;
  hasLiveModels: boolean;
  /** By a wait's path, the signal that ends it in place of its `inReplay`. */
  signals: Record<string, Json>;
  /** The paths of the tasks that the original has only because it was retried. */
  retried?: string[];
}

/** Changes only with the epoch. */
export interface RunHeader {
  id: string;
  tenant: Tenant;
  /** The id of the key that started it. */
  key: string;
  user?: string;
  metadata?: JsonObject;
  attachments?: StoredFile[];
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
  /**
   * It is in no version's figures. Either its version gets no traffic, or an end user chose its version or its limits,
   * by which anyone could have a canary rolled back.
   */
  isSteered?: boolean;
  /** `trusted` if the operator wrote it, so that it may be on a private network. */
  webhook?: WebhookOptions & { trusted: boolean };
  /** The address of the API that took it, unless GEARBOX_PUBLIC_URL is set. */
  apiAddress?: string;
  traceId: string;
  parentSpan?: string;
  createdAt: number;
  budget?: Budget;
  keyBudget?: Budget;
  /** For a token's run: what its user may spend in a day. A default is not to stop models that have no price. */
  userBudget?: Budget & { isDefault?: true };
  timeoutMs: number;
  maxSteps: number;
  /** It is left out of run lists. */
  isHidden?: boolean;
  replay?: Replay;
}

export interface RunEnd {
  status: 'succeeded' | 'failed' | 'cancelled';
  at: number;
  error?: RunError;
  citations?: Citation[];
  /** What an end user's answer cites, where that is not what the output cites. */
  answerCitations?: Citation[];
}

export interface OpenWait extends Pick<WaitInput, 'signal' | 'showsWaiting' | 'isListed'> {
  path: string;
  since: number;
  /** Set for a sleep that is too long to keep a conversation or a client waiting. */
  sleepsUntil?: number;
}

export interface RunState {
  /** Absent while the run goes on. */
  end?: RunEnd;
  /** When it times out. While a wait is open, `remainingMs` stands in. */
  deadline?: number;
  remainingMs?: number;
  /** Oldest first. */
  waits?: OpenWait[];
  /** By path, the inner apps that have a timeout: each times out when the run has this many milliseconds left. */
  appClocks?: Record<string, number>;
}

export interface RunWarnings {
  stop_reason?: string;
  entries: { node: string; message: string }[];
}

/** The run's latest webhook. `id` tells it from those that it has superseded. */
export type StoredDelivery = Delivery & { id: string };

/** Written once. */
export interface TaskRecord {
  kind: string;
  input: unknown;
  at: number;
  caught?: boolean;
  fixed?: string[];
  hasEffect?: boolean;
  /** The path that its text is streamed under, when that is not its own. */
  streamsAs?: string;
  isDraft?: boolean;
  retries?: Retries;
  timeoutMs?: number;
  stepTimeoutMs?: number;
  /** How many graphs enclose it, below the root. */
  depth?: number;
  /** Its own and those of the tasks above it. */
  guards?: ToolGuard[];
  appLimits?: (AppLimits & { path: string })[];
  rehearsal?: Rehearsal;
}

/** The node that a task's text and errors belong to. */
export const nodeOf = (path: string, { streamsAs = path }: TaskRecord): string => streamsAs;

/** Written once. A failure that ends the run is no outcome: its task stays open for a retry. */
export type StoredOutcome = Outcome & { at: number };

/** Stored as packed-attempt.ts lists it. */
export interface AttemptRecord {
  path: string;
  attempt: number;
  status: StepAttempt['status'];
  queuedAt: number;
  startedAt: number;
  endedAt: number;
  error?: RunError;
  calls?: ModelCall[];
  logs?: string[];
  /** What ended a wait. It is kept here as well, since a retry replaces the wait's outcome. */
  output?: Json;
}
