// What batch.lua takes and gives. Redis spends more on unpacking a batch than on any command, so what every step
// sends is in flat lists, and what many commits share is sent once.
import { parseJson, type Pool, stringifyJson } from '@gearbox/contracts';
import { STORED_FORMAT } from '@gearbox/platform';
import { Packr } from 'msgpackr';
import type {
  Commit,
  CommitExtras,
  JobDelivery,
  JobEnding,
  JobRequest,
  NewJob,
  Stored,
  TakenJob,
  Verdict,
} from './protocol';
import type { JobData } from './records';

export const LOCK_MS = 5000;
/** With the time between checks for renewals, this is less than the second for which BullMQ lets a job go without a lock. */
export const UNLOCKED_MS = 300;

const packr = new Packr({ useRecords: false, encodeUndefinedAsNil: true, int64AsType: 'number' });

type PackedCommit = [
  run: string,
  epoch: number | false,
  /** For each in turn: its pool, id, lane, fence, age and ending. */
  leases: (string | number | JobEnding | false)[] | false,
  maxSteps: number | false,
  steps: number,
  extras: CommitExtras | false,
  /** For each in turn: its number in the batch, pool, id, lane, kind, data, path and attempts. */
  jobs: (string | number)[] | false,
  sets: string[] | false,
  lines: string,
  events: number,
  bytes: number,
  workspace: string,
  spending: Commit['spending'] | false,
  /** For each in turn: its place in the batch's `counted`, and its amount. */
  counts: number[] | false,
];

type QueuedJob = [id: string, data: string, queuedAt: number, starts: number, fields?: string[]];

interface PackedReply {
  commits: Verdict[];
  /** A job that this very batch made is given by its number. */
  deliveries: (Omit<JobDelivery, 'jobs'> & { jobs: (QueuedJob | number)[] })[];
  reads: Stored[][];
}

export type BatchReply = Omit<PackedReply, 'deliveries'> & { deliveries: JobDelivery[] };

const unlessEmpty = <Item>(items: Item[]): Item[] | false => items.length > 0 && items;

/** One round trip of one process to one partition. */
export class Batch {
  readonly now = Date.now();
  private readonly commits: PackedCommit[] = [];
  private readonly reads: [key: string, fields: string[]][] = [];
  private readonly newJobs: NewJob[] = [];
  /** Hashes and their fields, in turn. */
  private readonly counted: string[] = [];
  private readonly countedAt = new Map<string, Map<string, number>>();
  private readonly fence: string;

  constructor(
    private readonly prefix: string,
    private readonly owner: string,
    private readonly number: number,
    private readonly jobRequests: JobRequest[],
  ) {
    this.fence = `${owner}.${number}`;
  }

  get hasCommits(): boolean {
    return this.commits.length > 0;
  }

  /** Gives its place in the reply's `commits`. */
  addCommit(commit: Commit): number {
    const { run, epoch = false, maxSteps = false, steps, extras = false, spending = false } = commit;
    const packed: PackedCommit = [
      run,
      epoch,
      this.packLeases(commit),
      maxSteps,
      steps,
      extras,
      this.packJobs(commit),
      unlessEmpty(commit.sets),
      commit.lines,
      commit.events,
      commit.bytes,
      commit.workspace,
      spending,
      this.packCounts(commit),
    ];
    return this.commits.push(packed) - 1;
  }

  /** Gives its place in the reply's `reads`. */
  addRead(key: string, fields: string[]): number {
    return this.reads.push([key, fields]) - 1;
  }

  pack(): Buffer {
    const { prefix, owner, number: batch, fence, now, commits, counted, jobRequests, reads } = this;
    return packr.pack({
      format: String(STORED_FORMAT),
      prefix,
      owner,
      batch,
      fence,
      now,
      lockMs: LOCK_MS,
      unlockedMs: UNLOCKED_MS,
      commits,
      counted,
      jobRequests,
      reads,
    });
  }

  unpack(bytes: Buffer): BatchReply {
    const { commits, deliveries, reads } = packr.unpack(bytes) as PackedReply;
    return {
      commits,
      reads,
      deliveries: deliveries.map(({ jobs, nextDueAt, hasMore, isBusy }, index) => {
        const { pool } = this.jobRequests[index] as JobRequest;
        return { jobs: jobs.map((job) => this.unpackJob(pool, job)), nextDueAt, hasMore, isBusy };
      }),
    };
  }

  private packLeases({ holds }: Commit): PackedCommit[2] {
    const packed = [];
    for (const { lease, ending = false } of holds)
      packed.push(lease.pool, lease.id, lease.lane, lease.fence, this.now - lease.takenAt, ending);
    return unlessEmpty(packed);
  }

  private packJobs({ jobs }: Commit): PackedCommit[6] {
    const packed = [];
    for (const job of jobs) {
      const { pool, id, kind, data } = job;
      const number = this.newJobs.push(job) - 1;
      packed.push(number, pool, id, data.lane, kind, stringifyJson(data), data.path, data.attempts);
    }
    return unlessEmpty(packed);
  }

  private packCounts({ counts }: Commit): PackedCommit[13] {
    const packed = [];
    for (const { key, name, amount } of counts) {
      let ofHash = this.countedAt.get(key);
      if (!ofHash) this.countedAt.set(key, (ofHash = new Map<string, number>()));
      let place = ofHash.get(name);
      if (place === undefined) ofHash.set(name, (place = this.counted.push(key, name) / 2));
      packed.push(place, amount);
    }
    return unlessEmpty(packed);
  }

  private unpackJob(pool: Pool, job: QueuedJob | number): TakenJob {
    const { fence, now: takenAt } = this;
    if (typeof job === 'number') {
      const { id, data } = this.newJobs[job] as NewJob;
      const lease = { pool, id, lane: data.lane, fence, takenAt };
      return { lease, data, queuedAt: takenAt, starts: 1, fields: undefined };
    }
    const [id, json, queuedAt, starts, fields] = job;
    const data = parseJson(json) as JobData;
    const lease = { pool, id, lane: data.lane, fence, takenAt };
    return { lease, data, queuedAt, starts: starts + (data.lostStarts ?? 0), fields };
  }
}
