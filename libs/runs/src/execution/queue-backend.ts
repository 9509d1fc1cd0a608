import { type BackendFactory, createRedisBackendFactory, type JobJson, RedisQueueBackend } from 'bullmq';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Intake } from './intake';

const LISTEN_SECONDS = 5;

export interface BackendHost {
  intake(queue: string): Intake;
  /** Notes that BullMQ is about to start the intake's next job, and describes that job. */
  next(intake: Intake): JobJson | null;
  renewLocks(jobIds: string[]): Promise<void>;
}

/**
 * Lets BullMQ's workers run jobs that the exchange fetches and finishes. The stock backend needs a round trip and an
 * fsync of its own for each of those, and cannot finish a job in the same atomic step as its commit.
 */
export function exchangeBackend(host: BackendHost): BackendFactory<RedisQueueBackend> {
  class ExchangeBackend extends RedisQueueBackend {
    private isListening = false;

    private get intake(): Intake {
      return host.intake(this.name);
    }

    override moveToActive(): Promise<[JobJson | null, string | undefined, number, number]> {
      const job = host.next(this.intake);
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

    override async extendLocks(jobIds: string[]): Promise<string[]> {
      await host.renewLocks(jobIds);
      return [];
    }

    override async waitForJob(): Promise<null> {
      if (!this.isListening) void this.listen();
      await this.intake.arrival();
      return null;
    }

    override disconnectBlocking(wait?: boolean): Promise<void> {
      this.intake.wake();
      return super.disconnectBlocking(wait);
    }

    /** Waits on BullMQ's marker for work that other processes enqueue. */
    private async listen(): Promise<void> {
      const { intake } = this;
      this.isListening = true;
      for (await intake.room(); !intake.isClosing; await intake.room()) {
        const marker = await super.waitForJob(LISTEN_SECONDS).catch(() => sleep(250));
        if (marker) await intake.poll();
      }
    }
  }
  return createRedisBackendFactory({ Backend: ExchangeBackend });
}
