// What a batch commits, reads and takes. `false` stands for a missing value, as it does in Redis's Lua.
// Keys and channels are named without their partition's prefix, which the script adds.
import type { Pool } from '@gearbox/contracts';
import type { RedisCommand } from '@gearbox/platform';
import type { JobData } from './job-data';
import type { Spending } from './records';

export type Stored = string | false;
export type Field = [name: string, stored: string];

/** Events that one commit appended: a line each, the last with the id `lastId`. */
export type Entry = [lastId: number, lines: string];

export interface JobAddress {
  pool: Pool;
  id: string;
  lane: string;
}

/** A worker's hold on a job. It is lost when another worker takes the job, not when its lock lapses. */
export interface Lease extends JobAddress {
  /** Names the batch that took the job. */
  fence: string;
  takenAt: number;
}

/** True finishes a job. Otherwise it is to run again at this time, with this data. */
export type JobEnding = true | { data: string; at: number };

export interface NewJob {
  pool: Pool;
  id: string;
  kind: string;
  data: JobData;
  stored: string;
}

/** Takes an idempotency key, and clears away some claims whose runs began before `expiredBefore`. */
export interface Claim {
  key: string;
  field: string;
  value: string;
  expiredBefore: number;
  keepMs: number;
}

/** The right to number a run's next events. Anyone else's events come after the ids that it has set aside. */
export interface Floor {
  lastId: number;
  /** Of the API processes that stream the run. */
  channels: string[];
}

/** What nearly every step commits. */
export interface Commit {
  run: string;
  /** Undefined for a late commit, which applies although its leases are lost or its run has moved on. */
  epoch: number | undefined;
  holds: { lease: Lease; ending: JobEnding | undefined }[];
  jobs: NewJob[];
  /** Names and values in turn. */
  sets: string[];
  lines: string;
  events: number;
  /** How much more of Redis's memory the run holds, and whose share that is. */
  bytes: number;
  workspace: string;
  steps: number;
  maxSteps: number | undefined;
  spending: Spending;
  /** What to add to fields of other hashes. */
  counts: { key: string; name: string; amount: number }[];
  /** Changes to sorted sets. A member without a score is removed. */
  members: [key: string, score: string | false, member: string][];
  extras: CommitExtras | undefined;
}

export interface CommitExtras {
  isNew?: boolean;
  watcher?: string;

  /** These fields must still have these values. */
  fields?: string[];
  values?: Stored[];
  guards?: [key: string, field: string, value: Stored][];
  /** Its events were sent under a floor, which must still stand at this id. */
  leavesFloor?: number;

  /** Each has one key, as its first argument. */
  commands?: RedisCommand[];
  deletes?: string[];
  /** Changes to the field `unanswered`, which steps side by side would otherwise conflict on. False takes a path out. */
  unanswered?: Record<string, string | false>;
  /** How many ids to set aside, if the run has nothing else at work. */
  wantsFloor?: number;
  /** Like jobs, these may add events to the run at any time. */
  deferredMoves?: number;
  endsEpoch?: boolean;
  /** Deletes the run. */
  removes?: boolean;
  /** Wakes the clients that wait for the run rather than stream it. */
  hasNewStatus?: boolean;
  claim?: Claim;
  drops?: JobAddress[];
  /** Adds the run's whole cost, and its calls without a price, to two fields of a hash. */
  countsCost?: { key: string; usd: string; unpriced: string; weight: number };
}

export interface Conflict {
  /** The run is in another epoch, or gone. */
  isOver?: true;
  /** Which of its `holds` are on jobs that have gone to another worker, or are gone. */
  lost?: number[];
  /** What `fields` hold now. */
  values?: Stored[];
  steps?: number;
  isStale?: true;
  hasLostFloor?: true;
}

/** A floor also says that the commit was applied. */
export type Verdict = true | Floor | Conflict;

/** What a transaction reads from and commits to. */
export interface Backend {
  read(key: string, fields: string[]): Promise<Stored[]>;
  commit(commit: Commit): Promise<Verdict>;
}

export interface JobRequest {
  pool: Pool;
  /** How many jobs it wants, beside one for each that this batch finishes. */
  free: number;
  /** The last `count` of those must not be of the lanes in `heavy`. */
  reserve?: { count: number; heavy: Record<string, true> };
  /** Look even if this batch leaves the pool untouched. */
  polls: boolean;
  isClosing: boolean;
  /** A heartbeat: how many slots this worker has. */
  slots?: number;
}

export interface TakenJob {
  lease: Lease;
  data: JobData;
  queuedAt: number;
  /** Above 1, the worker that had it before was lost. */
  starts: number;
  /** Names and values in turn, from the run's hash. None if this process has them already. */
  fields: string[] | undefined;
}

export interface JobDelivery {
  jobs: TakenJob[];
  /** How many of this worker's jobs the batch has ended. */
  ended?: number;
  nextDueAt?: number;
  /** Jobs are left, and the worker must ask again when it has room. If not, it will be woken. Absent if nobody looked. */
  hasMore?: boolean;
  /** The pool has jobs here, waiting or under way. */
  isBusy?: boolean;
}
