import { GearboxError } from '@gearbox/contracts';
import { META_KEY } from '@gearbox/platform';
import { hash } from 'node:crypto';
import { conversationId, RUN_ID_LENGTH } from '../keys';
import type { LargeValues } from '../large-values';
import { type Connections, MOVED_RUNS_KEY, type Partition, Partitions } from '../partitions';
import { countersOf } from '../counters';
import { field, type RunHeader } from '../records';
import { type KeyEntry, keyType } from './entries';
import { type Placement, placementOf, withoutPartition } from './placement';
import { countLanes, countMemory } from './recount';

const KEYS_AT_ONCE = 64;

/** For each name, a sum over its entries. It does not depend on how they are divided among partitions. */
type Checksums = Map<string, bigint>;
type Visit = (
  page: KeyEntry[],
  key: { name: string; type: string; placement: Placement; ttlMs: number },
) => Promise<unknown>;

async function forEachKey(
  { primaries }: Connections,
  pattern: string,
  work: (key: string) => Promise<void>,
): Promise<void> {
  const seen = new Set<string>();
  for await (const page of primaries.scan(pattern)) {
    const keys = page.filter((key) => !seen.has(key) && seen.add(key));
    while (keys.length > 0) await Promise.all(keys.splice(0, KEYS_AT_ONCE).map(work));
  }
}

/** Reads all that is worth copying. The format is left out: it marks the copy as whole. */
async function readAll(from: Connections, visit?: Visit): Promise<Checksums> {
  const checksums: Checksums = new Map();
  await forEachKey(from, '*gb:*', async (key) => {
    const name = withoutPartition(key);
    const placement = placementOf(name);
    if (placement.by === 'nothing' || !name.startsWith('gb:')) return;
    if (placement.by === 'name' && name !== key) throw new GearboxError('internal', `The key "${key}" has no place.`);
    const [type, ttlMs] = await Promise.all([from.redis.type(key), from.redis.pttl(key)]);
    if (type === 'none') return;
    let position = 0;
    for await (const found of keyType(type, key).read(from.redis, key)) {
      const page = name === META_KEY ? found.filter(([first]) => first !== 'format') : found;
      let sum = checksums.get(name) ?? 0n;
      for (const [first, second = ''] of page) {
        const place = type === 'list' && placement.by !== 'entry' ? position++ : '';
        // Versions of Redis write the same score in different ways.
        const [value, weight] =
          placement.by === 'sum' ? ['', BigInt(second)] : [type === 'zset' ? Number(second) : second, 1n];
        sum += hash('sha256', `${place} ${first} ${value}`, 'buffer').readBigUInt64BE() * weight;
      }
      checksums.set(name, sum);
      await visit?.(page, { name, type, placement, ttlMs });
    }
  });
  return checksums;
}

/** Copies one Redis into another, where each may be single or a cluster. It only reads the source. */
export class RedisCopy {
  private readonly movedRuns = new Map<string, number>();
  private readonly partitions: Partitions;
  private readonly expiries = new Map<string, number>();

  constructor(
    private readonly source: Connections,
    private readonly target: Connections,
    private readonly values: LargeValues,
  ) {
    this.partitions = new Partitions(target, this.movedRuns);
  }

  /** Gives how many runs and keys it has copied. It throws if the copy differs. */
  async run(): Promise<{ runs: number; keys: number }> {
    const runs = await this.placeRuns();
    const copied = await readAll(this.source, (page, key) => this.write(page, key));
    const parked = [...copied.keys()].filter((name) => name.includes(':parked:'));
    for (const partition of this.partitions.all) await countLanes(partition, parked);

    const found = await readAll(this.target);
    for (const name of new Set([...copied.keys(), ...found.keys()])) {
      const hasExpired = !found.has(name) && (this.expiries.get(name) ?? Infinity) <= Date.now();
      if (copied.get(name) !== found.get(name) && !hasExpired)
        throw new GearboxError(
          'internal',
          `The copy of "${name}" differs from the source. Empty the new Redis and try again.`,
        );
    }
    return { runs, keys: copied.size };
  }

  /** A run in a conversation must lie with it, whatever its id says. */
  private async placeRuns(): Promise<number> {
    const { partitions, source, target, values } = this;
    let count = 0;
    await forEachKey(source, `*gb:{*}:*:run:${'?'.repeat(RUN_ID_LENGTH)}`, async (key) => {
      const [storedHeader, counters] = await source.redis.hmget(key, field.header, field.counters);
      if (!storedHeader || !counters) return;
      const header = await values.parse<RunHeader>(storedHeader);
      const own = header.conversation === undefined ? undefined : partitions.ofConversation(conversationId(header));
      if (own && own !== partitions.ofRun(header.id)) {
        this.movedRuns.set(header.id, own.index);
        await target.redis.hset(MOVED_RUNS_KEY, header.id, own.index);
      }
      await countMemory(partitions.ofRun(header.id), header, countersOf(await values.parse(counters)));
      count++;
    });
    return count;
  }

  private async write(...[page, { name, type, placement, ttlMs }]: Parameters<Visit>): Promise<void> {
    const { redis } = this.target;
    const written = new Set<string>();
    await Promise.all(
      page.map((entry) => {
        const key = this.partitionFor(placement, entry)?.key(name) ?? name;
        const [command, ...args] =
          placement.by === 'sum' ? ['hincrby', ...(entry as string[])] : keyType(type, key).add(entry);
        written.add(key);
        return redis.call(command, key, ...args);
      }),
    );
    if (ttlMs < 0) return;
    this.expiries.set(name, Date.now() + ttlMs);
    await Promise.all([...written].map((key) => redis.pexpire(key, ttlMs)));
  }

  private partitionFor(placement: Placement, [entry]: KeyEntry): Partition | undefined {
    const { partitions } = this;
    if (placement.by === 'run') return partitions.ofRun(placement.id);
    if (placement.by === 'entry') return partitions.ofRun(placement.runOf(entry));
    if (placement.by === 'conversation') return partitions.ofConversation(placement.id);
    return placement.by === 'sum' ? partitions.all[0] : undefined;
  }
}
