import {
  type ApprovalRule,
  type Budget,
  type ErrorCode,
  type Jobs,
  type Json,
  Retries,
  type RunError,
  type Snapshot,
  type StepKind,
  type StoredFile,
} from '@gearbox/contracts';
import type { Meter } from './meter';
import type { Rehearsal, Rehearsed } from './rehearsal';

/** `tool` is its full name, such as `shop.pay`. */
export type ToolGuard = ApprovalRule & { tool: string };

/** An app's own limits, which hold for it inside another graph too. */
export interface AppLimits {
  app: string;
  budget?: Budget;
  maxSteps?: number;
  /** Counted on the run's clock, which stands still while the run waits. */
  timeoutMs?: number;
}

/** A piece of work: a step, a composite or a wait. */
export interface Task<Output = unknown> {
  kind: string;
  input: unknown;
  /** Tools that need a yes wherever they are called below it. */
  guards?: ToolGuard[];
  /** The names of a tool call's arguments that no model is shown. */
  fixed?: string[];
  /** A tool call that would change something again if another step made it. */
  hasEffect?: boolean;
  limits?: AppLimits;
  rehearsal?: Rehearsal;
  /** Never set. It carries the output's type. */
  readonly output?: Output;
}

export const step = <Kind extends StepKind>(kind: Kind, input: Jobs[Kind]['input']): Task<Jobs[Kind]['output']> => ({
  kind,
  input,
});

export interface Success<Output = Json> {
  output: Output;
  stop_reason?: string;
  warnings?: string[];
  /** What a model that reads the output must be told with it. */
  remark?: string;
  /** The ids of the files that came with it. */
  files?: string[];
}

export interface Failure {
  status: 'failed';
  error: RunError;
  /** The tools that had taken effect within the task. */
  tookEffect?: string[];
}

export type Outcome<Output = Json> =
  ({ status: 'succeeded' } & Success<Output>) | Failure | { status: 'skipped' } | { status: 'cancelled' };

export interface ChildOptions {
  /** A failure in this child comes back to its parent as an outcome. Otherwise the parent fails with it. */
  caught?: boolean;
  /** The child's streamed text is its parent's text. A `draft` is text that the parent may well take back. */
  speaks?: 'final' | 'draft';
  /** For each step in the child. Inherited when absent. */
  retries?: Retries;
  timeoutMs?: number;
  /** For one attempt of each step in the child. Inherited when absent. */
  stepTimeoutMs?: number;
}

/** `name` is the last segment of the child's path: unique under its parent, and without a slash. */
export type Child = { name: string } & ChildOptions &
  ({ task: Task } | { skipped: true } | { error: { code: ErrorCode; message: string } });

/** What a composite does next: wait, perhaps for new children and with a new state, or finish. It fails by throwing. */
export type Next<State> = { start?: Child[]; state?: State } | Success<unknown>;

export interface ConversationTurn {
  question: string;
  answer: string;
  attachments?: StoredFile[];
}

/** A conversation as it stood when this run's turn began. */
export interface Conversation {
  /** With a turn's number, the note that holds its messages, where that is not the usual one. */
  readonly turnNote?: string;
  length(): Promise<number>;
  turns(from: number, to: number): Promise<ConversationTurn[]>;
  recall(name: string): Promise<Json | undefined>;
  /** Takes effect for later runs, and only if this one succeeds. A value's `turn` becomes that of this run's answer. */
  remember(name: string, value: Json): Promise<void>;
}

/** What expressions can read of their run. */
export interface RunFacts {
  id: string;
  startedAt: number;
  user?: string;
  signalUrl(name: string): string;
}

/** All that a composite can see and do. Its effects commit together with its next move, or not at all. */
export interface Scope<State = unknown> {
  readonly path: string;
  readonly snapshot: Snapshot;
  /** It is higher after each retry of the run. */
  readonly epoch: number;
  readonly conversation: Conversation | undefined;
  readonly attachments: readonly StoredFile[];
  readonly meter: Meter;
  /** Those of the agents that this composite works for. */
  readonly guards: readonly ToolGuard[];
  state(): Promise<State>;
  runInput(): Promise<Json>;
  /** Whether this is a replay of a run in which a retry added this child. */
  replaysRetry(child: string): boolean;
  readonly run: RunFacts;
  inputOf<Input>(path: string): Promise<Input>;
  /** Of tasks that have settled. */
  outcomes(paths: string[]): Promise<Outcome[]>;
  /** Of a child that was a rehearsal, and has settled. */
  rehearsed(path: string): Promise<Rehearsed>;
  /** Adds one to a counter of this composite, and returns the count. */
  countUp(name: string): number;
  /** Stores a value for steps and composites to `load`. Write each name once; start it with `path` to keep it apart. */
  keep(note: string, value: unknown): void;
  load(notes: string[]): Promise<unknown[]>;
  /** Adds to the run's warnings. The same words from one node count once. */
  warn(message: string): Promise<void>;
  think(text: string, path?: string): void;
  progress(done: number, total: number): void;
  /** Streams text as this composite's own. */
  say(text: string): void;
  /** Takes back the text that this composite, or a child speaking for it, has streamed. */
  unsay(): void;
}

/**
 * A reducer over its children's outcomes. It holds no worker slot, so nesting cannot deadlock a pool. It reads only
 * through its scope and may be run again on a conflict, so it must be deterministic.
 */
export interface Composite<Input = never, State = never> {
  readonly kind: string;
  /** It counts against the limit on how deep loops and apps nest. */
  readonly nests?: boolean;
  /** Failures that go past it, even from a child that is `caught`. */
  readonly passesOn?: readonly ErrorCode[];
  /** It may fail on an answer that a model or a person gave it. A retry of the run then asks for that answer again. */
  readonly checksAnswers?: boolean;
  /** It stands for a person's consent, so a retry cannot give it an output by hand, and its answer is never put off. */
  readonly needsPerson?: boolean;
  /** Its output has a form that only its parent knows, so a retry cannot give it one by hand. */
  readonly isPart?: boolean;
  /** Whether it, or else the child of this name, has an approval in its definition, asked yet or not. */
  holdsApproval?(input: Input, scope: Scope<State>, child?: string): Promise<boolean>;
  /** Why the child of this name could not have given this output, which a retry gives it by hand. Empty if it could. */
  outputMismatch?(input: Input, scope: Scope<State>, child: string, output: Json): Promise<string | undefined>;
  /** Whether one more `caught` child may fail, after this many. A no makes the composite fail with it. */
  tolerates?(input: Input, failures: number): boolean;
  start(input: Input, scope: Scope<State>): Promise<Next<State>>;
  advance(input: Input, settled: { name: string; outcome: Outcome }, scope: Scope<State>): Promise<Next<State>>;
  /** Names that include every child still at work. Asked only to stop or to resume them. */
  children(input: Input, scope: Scope<State>): Promise<string[]>;
}

/** The `stop_reason` with which a round tells its loop that `until` holds. It is no early stop. */
export const UNTIL_HOLDS = 'until';

/** A composite that makes its own tasks. */
export interface TaskMaker<Input, Output> {
  task(input: Input): Task<Output>;
}

export const childPath = (parent: string, name: string): string => (parent === '' ? name : `${parent}/${name}`);
export const parentPath = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf('/')));
/** The path and those of the tasks around it, innermost first and without the root. */
export const pathsUpFrom = (path: string): string[] => (path === '' ? [] : [path, ...pathsUpFrom(parentPath(path))]);
export const lastSegment = (path: string): string => path.slice(path.lastIndexOf('/') + 1);
/** Whether a path is this node's, or lies below it. */
export const isWithin = (path: string, node: string): boolean => node === '' || `${path}/`.startsWith(`${node}/`);

/** What expressions and readers see of an outcome. */
export function outputOf(outcome: Outcome): Json {
  if (outcome.status === 'succeeded') return outcome.output;
  return outcome.status === 'failed' ? { error: outcome.error } : null;
}
