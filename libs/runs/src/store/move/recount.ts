// What a partition counts of its own runs and jobs cannot be copied, as they are now divided in another way.
import { workspaceOf } from '@gearbox/catalog';
import { POOLS, stringifyJson } from '@gearbox/contracts';
import { readJobData } from '../job-data';
import { MEMORY_KEY, QUEUE_PREFIX } from '../keys';
import type { Partition } from '../partitions';
import type { Shares } from '../queues';
import type { RunCounters } from '../counters';
import type { RunHeader } from '../records';

export async function countMemory(partition: Partition, header: RunHeader, { bytes }: RunCounters): Promise<void> {
  if (bytes) await partition.redis.hincrby(partition.key(MEMORY_KEY), workspaceOf(header.tenant), bytes);
}

/** `names` holds those of the lists of parked jobs. */
export async function countLanes(partition: Partition, names: string[]): Promise<void> {
  const { redis } = partition;
  for (const pool of POOLS) {
    const queue = `${QUEUE_PREFIX}:${pool}:`;
    const lanes = new Map<string, Shares['lanes'][string]>();
    const count = (lane: string, state: 'queued' | 'parked', jobs: number): void => {
      const counts = lanes.get(lane) ?? { queued: 0, parked: 0 };
      if (jobs > 0) lanes.set(lane, { ...counts, [state]: counts[state] + jobs });
    };
    for (const list of ['wait', 'active'])
      for (const id of await redis.lrange(partition.key(queue + list), 0, -1)) {
        const data = await redis.hget(partition.key(queue + id), 'data');
        if (data) count(readJobData(id, data).lane, 'queued', 1);
      }
    for (const name of names.filter((parked) => parked.startsWith(`${queue}parked:`)))
      count(name.slice(`${queue}parked:`.length), 'parked', await redis.llen(partition.key(name)));
    if (lanes.size > 0)
      await redis.set(partition.key(`${queue}shares`), stringifyJson({ slots: 0, lanes: Object.fromEntries(lanes) }));
  }
}
