import type { Redis } from 'ioredis';
import { setTimeout as sleep } from 'node:timers/promises';
import { Batcher } from './batcher';
import type { Primaries, Primary } from './primaries';
import { readInfo, type RedisInfo } from './redis';
import { writeEvenIfFull } from './write-even-if-full';

const ROUND_MS = 250;
const PAUSE_MS = 50;
/** A replica reports once a second. */
const MOST_LAG_SECONDS = 2;

/** A field of a hash or a position in a list, and the value that it must have, if not just any. */
export interface Written {
  key: string;
  field: string | number;
  value?: string;
  /** `field` is a member of a sorted set. */
  isMember?: boolean;
  /** `field` is the id of a stream's entry that has one value. */
  isEntry?: boolean;
}

function isFollowing([name, value]: [string, string]): boolean {
  return /^slave\d+$/.test(name) && Number(/state=online.*lag=(\d+)/.exec(value)?.[1]) <= MOST_LAG_SECONDS;
}

/** Another key of the same slot. */
const besides = (key: string): string => `${/\{[^}]+\}/.exec(key)?.[0] ?? `{${key}}`}gb:barrier`;

function valueOf(connection: Redis, { key, field, isMember, isEntry }: Written): Promise<string | null> {
  if (isEntry) return connection.xrange(key, field, field).then(([entry]) => entry?.[1][1] ?? null);
  if (typeof field === 'number') return connection.lindex(key, field);
  return isMember ? connection.zscore(key, field) : connection.hget(key, field);
}

/** The replicas of one primary. */
class Followers {
  /** When the primary last had at least one, two, … replicas following it. */
  private seenAt: number[] = [];
  private history: string | undefined;
  private connection: Redis | undefined;
  private breaks = 0;
  readonly batcher = new Batcher<Written, boolean | undefined>((writes) => this.round(writes).catch(() => []));

  constructor(
    private readonly redis: Redis,
    private readonly waitMs: number,
    private readonly isInCluster: boolean,
  ) {}

  /** A cluster's primary may be new to this process, which has then still to look. */
  get areNone(): boolean {
    return this.expected === 0 && (this.history !== undefined || !this.isInCluster);
  }

  private get expected(): number {
    return this.seenAt.length;
  }

  /** Takes the primary's `INFO replication`. A replica is given up on only here, so never while the primary is out of reach. */
  observe(info: RedisInfo): void {
    const now = performance.now();
    const following = Object.entries(info).filter(isFollowing).length;
    const missing = info.master_replid === this.history ? this.seenAt.slice(following) : [];
    this.seenAt = [...Array<number>(following).fill(now), ...missing.filter((at) => now - at < this.waitMs)];
    this.history = info.master_replid;
  }

  close(): void {
    this.connection?.disconnect();
  }

  /** Gives no verdicts if it could not tell. */
  private async round(writes: Written[]): Promise<boolean[]> {
    // WAIT blocks its connection, so it has one of its own.
    const connection = (this.connection ??= this.redis
      .duplicate()
      .on('error', () => {})
      .on('close', () => this.breaks++));
    const { expected, history, breaks } = this;
    const [info, values, , acknowledged] = await Promise.all([
      readInfo(connection, 'replication'),
      Promise.all(writes.map((written) => valueOf(connection, written))),
      // WAIT covers what came before its own connection's last write. A message is replicated, and needs no fsync, but not in a cluster.
      this.isInCluster
        ? writeEvenIfFull(connection, 'SET', besides((writes[0] as Written).key), '', 'PX', 1000)
        : connection.publish('gb:replication-barrier', ''),
      connection.wait(expected, ROUND_MS),
    ]);
    if (acknowledged < expected || info.master_replid !== history || breaks !== this.breaks) return [];
    return writes.map(({ value }, index) => (value === undefined ? values[index] !== null : values[index] === value));
  }
}

/**
 * Finds out whether a write would survive a failover. It waits for every replica of the write's primary, since any may be
 * promoted, and goes on waiting for one that has just gone: to the old primary, a promotion looks like nothing else.
 */
export class Replicas {
  private readonly followers = new Map<Primary, Followers>();
  private hasSeenAny = false;

  constructor(
    private readonly primaries: Primaries,
    private readonly waitMs: number,
  ) {
    primaries.on('retire', (primary) => {
      this.followers.get(primary)?.close();
      this.followers.delete(primary);
    });
  }

  observe(primary: Primary, info: RedisInfo): void {
    this.of(primary).observe(info);
    this.hasSeenAny ||= !this.of(primary).areNone;
  }

  /** Call it as soon as the write is acknowledged. False if a failover has lost it, so that it must be made again. */
  async confirm(written: Written): Promise<boolean> {
    const followers = (): Followers => this.of(this.primaries.of(written.key));
    // An entry is confirmed by its reader, who may have heard of it from a primary that has since been replaced.
    if (followers().areNone && !(written.isEntry && this.hasSeenAny)) return true;
    for (;;) {
      const isKept = await followers().batcher.add(written);
      if (isKept) return true;
      await sleep(PAUSE_MS);
      if (isKept === false) return false;
    }
  }

  close(): void {
    for (const followers of this.followers.values()) followers.close();
  }

  private of(primary: Primary): Followers {
    let followers = this.followers.get(primary);
    if (!followers)
      this.followers.set(
        primary,
        (followers = new Followers(primary.connection, this.waitMs, this.primaries.isCluster)),
      );
    return followers;
  }
}
