import type { Json, Snapshot } from '@gearbox/contracts';
import type { Outcome } from '@gearbox/graph';
import type { LargeResults, Log } from '@gearbox/platform';
import type { ConversationReader } from '../store/conversations';
import type { MemoryShares } from '../store/memory-shares';
import type { AttemptRecord, RunEnd, RunHeader, TaskRecord } from '../store/records';
import type { RunTransaction } from '../store/run-transaction';
import type { Timers } from '../store/timers';
import type { CpuShares } from './cpu-shares';
import type { SignalUrls } from './signal-urls';

/** What the engine needs from its process. */
export interface EngineServices {
  readonly log: Log;
  readonly observers: readonly RunObserver[];
  readonly conversations: ConversationReader;
  readonly timers: Pick<Timers, 'announceDue'>;
  readonly memory: MemoryShares;
  readonly largeResults: LargeResults;
  readonly cpu: CpuShares;
  /** For checking requests and calls. It is kept apart, so that a workspace whose runs are put off can still start one. */
  readonly checks: CpuShares;
  readonly signalUrls: SignalUrls;
}

/** A run, inside one transaction. */
export interface RunContext {
  readonly services: EngineServices;
  readonly tx: RunTransaction;
  readonly header: RunHeader;
  readonly snapshot: Snapshot;
  /** The epoch that new jobs belong to. */
  readonly epoch: number;
}

export interface FinishedAttempt {
  spanId: string;
  task: TaskRecord;
  record: AttemptRecord;
  output: Json;
}

/** Follows runs from outside the engine. It is called inside the transaction, so what it writes commits with the run. */
export interface RunObserver {
  runStarted?(run: RunContext): void;
  attemptEnded?(run: RunContext, attempt: FinishedAttempt): void;
  compositeEnded?(run: RunContext, path: string, task: TaskRecord, outcome: Outcome): void;
  runWaiting?(run: RunContext): void;
  runEnded?(run: RunContext, end: RunEnd): void;
  /** `earlier` is the score that this one replaces. */
  runScored?(run: RunContext, score: number, earlier: number | undefined): void;
  /** A retry has taken this ending back. */
  runReopened?(run: RunContext, end: RunEnd): void;
}
