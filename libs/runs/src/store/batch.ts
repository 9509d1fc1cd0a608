// What batch.lua takes and gives. A table costs Redis more to unpack than a command to run, so what every step sends
// stands in a few flat lists for the whole batch.
import type { Pool } from '@gearbox/contracts';
import { STORED_FORMAT } from '@gearbox/platform';
import { Packr } from 'msgpackr';
import { readJobData } from './job-data';
import type { Commit, JobDelivery, JobRequest, NewJob, Stored, TakenJob, Verdict } from './protocol';

export const LOCK_MS = 5000;
/** With the time between checks for renewals, this is less than the second for which BullMQ lets a job go without a lock. */
export const UNLOCKED_MS = 300;

const packr = new Packr({ useRecords: false, encodeUndefinedAsNil: true, int64AsType: 'number' });

type QueuedJob = [id: string, data: string, queuedAt: number, starts: number, fields?: string[]];

interface PackedReply {
  commits: Verdict[];
  /** A job that this very batch made is given by its number. */
  deliveries: (Omit<JobDelivery, 'jobs'> & { jobs: (QueuedJob | number)[] })[];
  reads: Stored[][];
}

export type BatchReply = Omit<PackedReply, 'deliveries'> & { deliveries: JobDelivery[] };

/** One round trip of one process to one partition. */
export class Batch {
  readonly now = Date.now();
  /** Each says how far its part of the next five lists reaches. */
  private readonly commits: unknown[] = [];
  private readonly leases: unknown[] = [];
  private readonly jobs: string[] = [];
  private readonly sets: string[] = [];
  /** Places in `counted`, and what to add there, in turn. */
  private readonly amounts: number[] = [];
  private readonly members: (string | false)[] = [];
  private readonly reads: [key: string, fields: string[]][] = [];
  private readonly newJobs: NewJob[] = [];
  /** Hashes and their fields, in turn. */
  private readonly counted: string[] = [];
  private readonly countedAt = new Map<string, Map<string, number>>();
  private readonly fence: string;
  private commitCount = 0;

  constructor(
    private readonly prefix: string,
    private readonly owner: string,
    private readonly number: number,
    private readonly jobRequests: JobRequest[],
  ) {
    this.fence = `${owner}.${number}`;
  }

  get hasCommits(): boolean {
    return this.commitCount > 0;
  }

  /** Gives its place in the reply's `commits`. */
  addCommit(commit: Commit): number {
    const { leases, jobs, sets, amounts, members } = this;
    for (const { lease, ending = false } of commit.holds)
      leases.push(lease.pool, lease.id, lease.lane, lease.fence, this.now - lease.takenAt, ending);
    for (const job of commit.jobs) {
      jobs.push(job.pool, job.id, job.kind, job.stored, job.data.path);
      this.newJobs.push(job);
    }
    for (const text of commit.sets) sets.push(text);
    for (const { key, name, amount } of commit.counts) amounts.push(this.placeOf(key, name), amount);
    for (const [key, score, member] of commit.members) members.push(key, score, member);

    const { run, epoch = false, maxSteps = false, steps, lines, events, bytes, workspace, extras = false } = commit;
    const { inputTokens, outputTokens, nanoUsd, unpricedCalls, estimatedCalls } = commit.spending;
    this.commits.push(run, epoch, maxSteps, steps, lines, events, bytes, workspace, extras);
    this.commits.push(inputTokens, outputTokens, nanoUsd, unpricedCalls, estimatedCalls);
    this.commits.push(leases.length, jobs.length, sets.length, amounts.length, members.length);
    return this.commitCount++;
  }

  /** Gives its place in the reply's `reads`. */
  addRead(key: string, fields: string[]): number {
    return this.reads.push([key, fields]) - 1;
  }

  pack(): Buffer {
    return packr.pack({
      format: String(STORED_FORMAT),
      prefix: this.prefix,
      owner: this.owner,
      batch: this.number,
      fence: this.fence,
      now: this.now,
      lockMs: LOCK_MS,
      unlockedMs: UNLOCKED_MS,
      commits: this.commits,
      leases: this.leases,
      jobs: this.jobs,
      sets: this.sets,
      amounts: this.amounts,
      members: this.members,
      counted: this.counted,
      jobRequests: this.jobRequests,
      reads: this.reads,
    });
  }

  unpack(bytes: Buffer): BatchReply {
    const { commits, deliveries, reads } = packr.unpack(bytes) as PackedReply;
    return {
      commits,
      reads,
      deliveries: deliveries.map(({ jobs, ended, nextDueAt, hasMore, isBusy }, index) => {
        const { pool } = this.jobRequests[index] as JobRequest;
        return { jobs: jobs.map((job) => this.unpackJob(pool, job)), ended, nextDueAt, hasMore, isBusy };
      }),
    };
  }

  /** Counted from 1. */
  private placeOf(key: string, name: string): number {
    let ofHash = this.countedAt.get(key);
    if (!ofHash) this.countedAt.set(key, (ofHash = new Map<string, number>()));
    let place = ofHash.get(name);
    if (place === undefined) ofHash.set(name, (place = this.counted.push(key, name) / 2));
    return place;
  }

  private unpackJob(pool: Pool, job: QueuedJob | number): TakenJob {
    const { fence, now: takenAt } = this;
    if (typeof job === 'number') {
      const { id, data } = this.newJobs[job] as NewJob;
      const lease = { pool, id, lane: data.lane, fence, takenAt };
      return { lease, data, queuedAt: takenAt, starts: 1, fields: undefined };
    }
    const [id, stored, queuedAt, starts, fields] = job;
    const data = readJobData(id, stored);
    const lease = { pool, id, lane: data.lane, fence, takenAt };
    return { lease, data, queuedAt, starts: starts + (data.lostStarts ?? 0), fields };
  }
}
