import type {
  DiscoveredTool,
  Jobs,
  ModelCall,
  RunStatus,
  Reservation,
  ReservationRequest,
  Snapshot,
  StepKind,
  StoredFile,
  Tenant,
  TestRecord,
} from '@gearbox/contracts';

/** The files that a step's run may read. */
export interface StepFiles {
  /** Those that are there. `head` is set for one that came as base64: the text before it. They are now kept as long as the run. */
  find(ids: string[]): Promise<(StoredFile & { head?: string })[]>;
  /** Stores what a tool returned, for the run's owner. Models that read the step's output are shown it too. */
  keep(file: { base64: string; head?: string; name?: string }): Promise<StoredFile>;
  /** Call after writing beside a file's original, so that nothing stays of one that was erased meanwhile. */
  tidy(id: string): Promise<void>;
}

/** What one attempt of a step may know and do. */
export interface StepContext {
  readonly runId: string;
  readonly tenant: Tenant;
  readonly path: string;
  /** The caller's document groups; null for an admin, who sees everything. */
  readonly groups: readonly string[] | null;
  /** The run has the priority `batch`. */
  readonly isBatch: boolean;
  /** The run is a test, so nothing outside may be changed. */
  readonly isTest: boolean;
  /** The same for every attempt of this step. */
  readonly idempotencyKey: string;
  readonly traceparent: string;
  /** The catalog revision that the run pinned. */
  readonly snapshot: Snapshot;
  /** Aborts on cancel, on timeout, when a sibling fails and when another worker has taken the step over. */
  readonly signal: AbortSignal;
  /** These two say what `signal` does, without the cost of making one. `onAbort` gives the way to stop listening. */
  readonly isAborted: boolean;
  onAbort(listener: () => void): () => void;
  /** When the step's timeout falls, in epoch milliseconds. It holds across postponements. */
  readonly deadline: number;
  readonly files: StepFiles;

  /** Today's catalog, at most a second old; with `exact`, as of this call, for one trip to Redis. */
  liveSnapshot(options?: { exact: boolean }): Promise<Snapshot>;
  /** Of another run of this tenant, or `succeeded` if its task at `path` has. Undefined if there is no such run. */
  statusOf(runId: string, path?: string): Promise<RunStatus | undefined>;
  /** A secret's value. The engine masks it in whatever error or result the step ends with. */
  secret(alias: string): Promise<string>;
  /** Has the engine mask a value that was made from a secret, such as a token. */
  hide(secret: string): void;
  /** Records a server's tools in the catalog, if they changed. Still works after the step has ended. */
  recordTools(server: string, tools: DiscoveredTool[]): Promise<void>;
  /** Records this run's scores in the catalog, once. */
  recordTest(record: TestRecord): Promise<void>;
  /** Does work that checks values against schemas, once the workspace's share of this process's time allows. */
  inTurn<Result>(work: () => Result): Promise<Result>;
  /** Notes that composites of this run kept. */
  load(notes: string[]): Promise<unknown[]>;

  emitText(text: string): void;
  emitThinking(text: string): void;
  emitProgress(done: number, total: number | null): void;
  /** Takes back the text emitted so far. */
  emitReset(): void;
  /** Adds a line to the attempt's record. */
  log(line: string): void;
  /** The step succeeds with less than it should; shown in the `warnings` of its node and its run. */
  warn(message: string, stopReason?: string): void;

  /**
   * Call before sending something that must not be repeated. From then on a crash, a timeout or an abort ends the step
   * with `outcome_unknown`. An error that the step throws by itself is believed, so it must say `outcome_unknown` too
   * unless it knows the outcome.
   */
  markSent(): Promise<void>;
  /** Call before sending something that this step may repeat. If it has an effect and is never answered, others are told not to. */
  markRepeatable(): Promise<void>;
  /** Set when a budget applies. Throws `budget_exceeded`, or `Postponed` when only other reservations are in the way. */
  readonly reserve: ((request: ReservationRequest) => Promise<Reservation>) | undefined;
  /** Counts a vendor call. It is kept however the step ends. */
  spend(call: ModelCall): void;
  /** Waits for a call's cost to be worked out. An aborted step is not given up meanwhile, or the cost would be lost. */
  awaitEstimate(estimate: Promise<ModelCall>): Promise<ModelCall>;
}

/** Does I/O, as one BullMQ job. Fails with a `GearboxError` (retried if `passing`), or waits by throwing `Postponed`. */
export type Step<Kind extends StepKind> = (
  input: Jobs[Kind]['input'],
  context: StepContext,
) => Promise<Jobs[Kind]['output']>;

export type Steps<Kinds extends StepKind = StepKind> = { [Kind in Kinds]: Step<Kind> };
