import { parseJson, type Pool, POOLS, stringifyJson } from '@gearbox/contracts';
import { LuaScript } from '@gearbox/platform';
import { LOCK_MS } from './batch';
import { ABORT_CHANNEL, CATCH_UP_CHANNEL, QUEUE_PREFIX, wakeChannel } from './keys';
import type { Partition, Partitions } from './partitions';
import type { Lease } from './protocol';
import type { JobData } from './job-data';

const renew = new LuaScript(__dirname, 'counters.lua', 'renew.lua');

export interface Shares {
  lanes: Record<string, { queued: number; parked: number }>;
}

/** What is done with the pools' queues outside a commit. */
export class Queues {
  constructor(private readonly partitions: Partitions) {}

  /** Gives the ids of the jobs that are no longer wanted from this worker. */
  renewLocks({ redis, scriptKeys, prefix }: Partition, jobs: { lease: Lease; data: JobData }[]): Promise<string[]> {
    const held = jobs.map(({ lease, data }) => ({ ...lease, run: data.run, epoch: data.epoch }));
    return renew.run(redis, scriptKeys, [LOCK_MS, stringifyJson(held), prefix]);
  }

  /** A message is a job's id, or that id without its path for every job of a run's epoch. */
  async onAbort(listener: (message: string) => void): Promise<void> {
    await Promise.all(this.partitions.all.map((partition) => partition.subscribe(ABORT_CHANNEL, listener)));
  }

  async onCatchUp(listener: (runKey: string) => void): Promise<void> {
    await Promise.all(this.partitions.all.map((partition) => partition.subscribe(CATCH_UP_CHANNEL, listener)));
  }

  /** Tells of work for this process: in one pool, or in any if a message may have been missed. */
  async onWake(listener: (partition: Partition, pool?: string) => void): Promise<void> {
    const channel = wakeChannel(this.partitions.owner);
    await Promise.all(
      this.partitions.all.map((partition) =>
        partition.subscribe(
          channel,
          (pool) => listener(partition, pool),
          () => listener(partition),
        ),
      ),
    );
  }

  /** Steps that are waiting or running. More workers would not help delayed ones, or those of a primary that is away. */
  async backlog(): Promise<Record<Pool, number>> {
    const stored = await this.partitions.askAnswering((partition) =>
      partition.redis.mget(POOLS.map((pool) => partition.key(`${QUEUE_PREFIX}:${pool}:shares`))),
    );
    const sum = (index: number): number =>
      stored
        .flatMap(({ [index]: shares }) => (shares ? Object.values((parseJson(shares) as Shares).lanes) : []))
        .reduce((total, { queued, parked }) => total + queued + parked, 0);
    return Object.fromEntries(POOLS.map((pool, index) => [pool, sum(index)])) as Record<Pool, number>;
  }
}
