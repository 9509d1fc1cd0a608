import type { Pool } from '@gearbox/contracts';
import type { Steps } from '@gearbox/graph';
import { TransientMap } from '@gearbox/platform';
import { type JobJson, setDefaultBackendFactory, type WorkerOptions } from 'bullmq';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Engine } from '../engine/engine';
import { LOCK_MS, UNLOCKED_MS } from '../store/batch';
import { QUEUE_PREFIX, RUN_ID_LENGTH } from '../store/keys';
import type { Partition } from '../store/partitions';
import type { TakenJob } from '../store/protocol';
import type { JobData } from '../store/job-data';
import type { Metrics } from '../telemetry/metrics';
import type { Attempt, ClaimedJob } from './attempt';
import { type Arrival, PoolSlots } from './pool-slots';
import { LiveRun } from './live-run';
import { type BackendHost, batchBackend } from './queue-backend';
import { StepRunner } from './step-runner';

const IDLE_RUN_MS = 5000;
const [RENEWAL_CHECK_MS, RENEWAL_MS] = [500, 1000];
/** Time after a drain to commit what it cut short. A slow disk needs it, and the manifests allow ten seconds. */
const HAND_OVER_MS = 8000;

/** The options of BullMQ's workers, apart from the connection and the concurrency. */
export const WORKER_OPTIONS = {
  prefix: QUEUE_PREFIX,
  lockDuration: LOCK_MS,
  // A processor may be on another job than the one that BullMQ gave it.
  skipLockRenewal: true,
  stalledInterval: 1000,
  runRetryDelay: 500,
  // Crashes are counted, and judged, by the step runner.
  maxStalledCount: Number.MAX_SAFE_INTEGER,
} satisfies Partial<WorkerOptions>;

/** The pools that this process serves. */
export class Pools implements BackendHost {
  private readonly runner: StepRunner;
  private readonly pools: Map<string, PoolSlots>;
  /** By the run's key, its latest epoch that this worker has met. */
  private readonly runs = new TransientMap<string, LiveRun>();
  /** Jobs on their way from the backend to their processor, by job id. */
  private readonly claims = new TransientMap<string, Arrival[]>();
  private readonly janitor = setInterval(() => this.forgetIdleRuns(), IDLE_RUN_MS).unref();
  private readonly renewer = setInterval(() => this.renewLocks(), RENEWAL_CHECK_MS).unref();
  private readonly renewalsUnderWay = new Set<Partition>();
  private hasStarted = false;

  constructor(
    private readonly engine: Engine,
    steps: Steps,
    metrics: Metrics,
    slots: Map<Pool, number>,
  ) {
    this.runner = new StepRunner(engine, steps, metrics);
    // A run's fields may come with only the first of its jobs, which need not be the first to start.
    const prime = ({ data, fields }: TakenJob): void => fields && this.runOf(data).cache.prime(fields);
    this.pools = new Map(
      [...slots].map(([pool, count]) => [pool, new PoolSlots(pool, count, engine.store.partitions.all, prime)]),
    );
    setDefaultBackendFactory(batchBackend(this));
    engine.store.onReconnect(() => {
      for (const { cache } of this.runs.values()) cache.clear();
    });
  }

  get isReady(): boolean {
    return this.hasStarted && ![...this.pools.values()].some(({ isClosing }) => isClosing);
  }

  async start(): Promise<void> {
    const { queues } = this.engine.store;
    await queues.onAbort((message) => this.stopAttempts(message));
    await queues.onCatchUp((runKey) => {
      for (const { job, output } of this.runner.attempts.values()) if (job.data.run === runKey) output.storeSoon();
    });
    await queues.onWake(({ index }, woken) => {
      for (const { pool, feeds } of this.pools.values()) if ((woken ?? pool) === pool) void feeds[index]?.poll();
    });
    await Promise.all([...this.pools.values()].map((slots) => slots.start()));
    this.hasStarted = true;
  }

  /** Lets the steps under way finish. Those that outlast `withinMs` are handed to another worker. */
  async drain(withinMs: number): Promise<void> {
    const pools = [...this.pools.values()];
    const deadline = Date.now() + withinMs;
    await Promise.race([Promise.all(pools.map((slots) => slots.close())), sleep(withinMs, null, { ref: false })]);
    while (pools.some(({ held }) => held > 0) && Date.now() < deadline + HAND_OVER_MS) {
      if (Date.now() > deadline) for (const attempt of this.runner.attempts.values()) attempt.interrupt('drain');
      await sleep(25);
    }
    clearInterval(this.janitor);
    clearInterval(this.renewer);
  }

  /**
   * A pool's processor. It goes straight on to a job that has arrived meanwhile, which is usually its step's successor.
   * It never fails: a job that could not be concluded stalls, and is taken again.
   */
  async process(pool: Pool, jobId: string): Promise<void> {
    const slots = this.slotsOf(pool);
    const claims = this.claims.get(jobId) as Arrival[];
    let arrival = claims.shift();
    if (claims.length === 0) this.claims.delete(jobId);
    for (; arrival; arrival = slots.arrivals.shift() ?? (await slots.nextArrival())) {
      const job = this.claimed(arrival.job);
      try {
        await this.runner.run(job);
      } catch (error) {
        this.engine.services.log.error({ err: error, job: job.lease.id }, 'could not run a job');
      }
      slots.release(arrival);
      job.run.usedAt = Date.now();
      if (--job.run.users === 0 && job.run.isOver && this.runs.get(job.data.run) === job.run)
        this.runs.delete(job.data.run);
    }
  }

  slotsOf(queue: string): PoolSlots {
    return this.pools.get(queue) as PoolSlots;
  }

  next({ arrivals, pool }: PoolSlots): JobJson | null {
    const arrival = arrivals.shift();
    if (!arrival) return null;
    const {
      lease: { id },
      queuedAt: timestamp,
    } = arrival.job;
    this.claims.set(id, [...(this.claims.get(id) ?? []), arrival]);
    return { id, name: pool, opts: {}, timestamp } as JobJson;
  }

  private runOf({ run: key, epoch }: JobData): LiveRun {
    const known = this.runs.get(key);
    const run = known?.epoch === epoch ? known : new LiveRun(this.engine, key, epoch);
    if (epoch > (known?.epoch ?? -1)) this.runs.set(key, run);
    return run;
  }

  private claimed({ lease, data, queuedAt, starts }: TakenJob): ClaimedJob {
    const run = this.runOf(data);
    run.users++;
    return { lease, data, queuedAt, starts, run };
  }

  /** Also the poll that stops work when an abort message was missed. */
  private renewLocks(): void {
    const { partitions } = this.engine.store;
    const now = Date.now();
    const due = [...this.runner.attempts.values()].filter(
      ({ startedAt, renewedAt }) => now - startedAt >= UNLOCKED_MS && now - renewedAt >= RENEWAL_MS,
    );
    for (const partition of partitions.all) {
      const own = due.filter(({ runId }) => partitions.ofRun(runId) === partition);
      if (own.length > 0 && !this.renewalsUnderWay.has(partition)) void this.renewIn(partition, own);
    }
  }

  private async renewIn(partition: Partition, attempts: Attempt[]): Promise<void> {
    this.renewalsUnderWay.add(partition);
    for (const attempt of attempts) attempt.renewedAt = Date.now();
    const jobs = attempts.map(({ job }) => job);
    const unwanted = new Set(await this.engine.store.queues.renewLocks(partition, jobs).catch(() => []));
    this.renewalsUnderWay.delete(partition);
    for (const attempt of attempts) if (unwanted.has(attempt.job.lease.id)) attempt.interrupt('stopped');
  }

  private stopAttempts(message: string): void {
    const isWholeRun = message.indexOf('-', RUN_ID_LENGTH + 1) === message.length - 1;
    if (!isWholeRun) return this.runner.attempts.get(message)?.interrupt('stopped');
    for (const [id, attempt] of this.runner.attempts) if (id.startsWith(message)) attempt.interrupt('stopped');
  }

  private forgetIdleRuns(): void {
    for (const [name, { users, usedAt }] of this.runs)
      if (users === 0 && usedAt < Date.now() - IDLE_RUN_MS) this.runs.delete(name);
  }
}
