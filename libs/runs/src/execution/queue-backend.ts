import { type BackendFactory, createRedisBackendFactory, type JobJson, RedisQueueBackend } from 'bullmq';
import { QUEUE_PREFIX } from '../store/keys';
import { moveStalledJobs } from '../store/stalled-jobs';
import type { Feed, PoolSlots } from './pool-slots';

export interface BackendHost {
  slotsOf(queue: string): PoolSlots;
  /** Notes that BullMQ is about to start the next job in these slots, and describes that job. */
  next(slots: PoolSlots): JobJson | null;
}

/**
 * Lets BullMQ's workers run jobs that a batch fetches and finishes. The stock backend needs a round trip and an
 * fsync of its own for each of those, and cannot finish a job in the same atomic step as its commit.
 */
export function batchBackend(host: BackendHost): BackendFactory<RedisQueueBackend> {
  class BatchBackend extends RedisQueueBackend {
    private readonly checksUnderWay = new Set<Feed>();

    private get slots(): PoolSlots {
      return host.slotsOf(this.name);
    }

    override moveToActive(): Promise<[JobJson | null, string | undefined, number, number]> {
      const job = host.next(this.slots);
      return Promise.resolve([job, job?.id, 0, 0]);
    }

    override async moveToCompleted(
      _job: unknown,
      _value: unknown,
      _keep: unknown,
      _token: string,
      fetchNext: boolean,
    ): ReturnType<RedisQueueBackend['moveToCompleted']> {
      return { result: fetchNext ? await this.moveToActive() : undefined, finishedOn: Date.now() };
    }

    override async waitForJob(): Promise<null> {
      await this.slots.arrival();
      return null;
    }

    override disconnectBlocking(): Promise<void> {
      this.slots.wake();
      return Promise.resolve();
    }

    /** BullMQ's own check, in each partition that has jobs. None waits for another, whose primary may be away. */
    override moveStalledJobsToWait(): Promise<string[]> {
      for (const feed of this.slots.feeds) if (feed.isBusy && !this.checksUnderWay.has(feed)) void this.check(feed);
      return Promise.resolve([]);
    }

    private async check(feed: Feed): Promise<void> {
      this.checksUnderWay.add(feed);
      const queue = this.forQueue(this.name, feed.partition.key(QUEUE_PREFIX)) as BatchBackend;
      const stalled = await moveStalledJobs(feed.partition, queue.moveStalledJobsToWaitArgs()).catch(() => []);
      this.checksUnderWay.delete(feed);
      if (stalled.length > 0) await feed.poll();
    }
  }
  const create = createRedisBackendFactory({ Backend: BatchBackend });
  // A commit wakes a worker by a message, so it needs no connection to block on.
  return (name, options) => create(name, options);
}
