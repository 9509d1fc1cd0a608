import type { Page } from '@gearbox/contracts';
import { LuaScript } from '@gearbox/platform';
import type { Redis } from 'ioredis';
import { slicesOf } from '../slices';
import type { DocumentRecord } from './upload-files';

const script = (file: string): LuaScript => new LuaScript(__dirname, 'keys.lua', file);
const SCRIPTS = {
  request: script('request.lua'),
  raise: script('raise.lua'),
  seal: script('seal.lua'),
  review: script('review.lua'),
};
const KEYS = ['ids', 'floors', 'published', 'requested', 'holds', 'uploads', 'uses', 'reviews'] as const;
/** Keeps Redis, which every run shares, busy for a few milliseconds at most. */
const RECORDS_PER_CALL = 256;

/** What is known of a document. It has at least one of the two. */
export interface DocumentState {
  published?: DocumentRecord;
  /** An upload after the published one: under way, or failed. */
  requested?: DocumentRecord;
}

const pairsOf = (records: DocumentRecord[]): string[] =>
  records.flatMap((record) => [record.id, JSON.stringify(record)]);
const recordOf = (json: string | null | undefined): DocumentRecord | undefined =>
  json ? (JSON.parse(json) as DocumentRecord) : undefined;

/** The truth about one base's documents: which version of each is visible. Indexes only follow it. See keys.lua. */
export class Registry {
  constructor(
    private readonly redis: Redis,
    private readonly prefix: string,
  ) {}

  /** A resent command skips a number, which does no harm. */
  nextVersion(): Promise<number> {
    return this.redis.incr(this.key('sequence'));
  }

  /** An upload that no document comes to hold is removed after `keepMs`. */
  async openUpload(version: number, keepMs: number): Promise<void> {
    await this.redis.zadd(this.key('reviews'), Date.now() + keepMs, version);
    await this.redis.hsetnx(this.key('uploads'), String(version), '[]');
  }

  async hasUpload(version: number): Promise<boolean> {
    return (await this.redis.hexists(this.key('uploads'), String(version))) === 1;
  }

  /** The sizes of each upload's batches, by version. */
  async uploads(): Promise<Map<number, number[]>> {
    const found = new Map<number, number[]>();
    for await (const fields of this.redis.hscanStream(this.key('uploads'), { count: 1000 })) {
      for (const [version, sizes] of slicesOf(fields as string[], 2))
        found.set(Number(version), JSON.parse(sizes!) as number[]);
    }
    return found;
  }

  async hasPublished(): Promise<boolean> {
    return (await this.redis.exists(this.key('published'))) === 1;
  }

  async isEmpty(): Promise<boolean> {
    return (await this.redis.exists(this.key('ids'))) === 0;
  }

  async request(version: number, records: DocumentRecord[]): Promise<void> {
    for (const slice of slicesOf(records, RECORDS_PER_CALL)) await this.run('request', version, ...pairsOf(slice));
  }

  seal(version: number, batchSizes: number[]): Promise<void> {
    return this.run('seal', version, JSON.stringify(batchSizes));
  }

  publish(version: number, records: DocumentRecord[]): Promise<void> {
    return this.run('raise', version, ...pairsOf(records));
  }

  async delete(id: string): Promise<void> {
    await this.run('raise', await this.nextVersion(), id, '');
  }

  /** Calls `removeBlobs` for each upload that nothing needs any more. */
  async removeUnused(removeBlobs: (version: number) => Promise<void>): Promise<void> {
    for (const version of await this.run<string[]>('review', Date.now())) {
      await removeBlobs(Number(version));
      await this.redis.zrem(this.key('reviews'), version);
    }
  }

  /** For each document, the version below which nothing will be seen again. A chunk is visible if it has just that. */
  async floors(ids: string[]): Promise<number[]> {
    return ids.length === 0 ? [] : (await this.redis.hmget(this.key('floors'), ...ids)).map(Number);
  }

  /** The groups that each published document is restricted to. */
  async groups(ids: string[]): Promise<string[][]> {
    const records = ids.length === 0 ? [] : await this.redis.hmget(this.key('published'), ...ids);
    return records.map((record) => recordOf(record)?.groups ?? []);
  }

  async find(id: string): Promise<DocumentState | undefined> {
    return (await this.states([id]))[0];
  }

  /** In the order of their ids, from the first one after `after`. */
  async list(limit: number, after?: string): Promise<Page<DocumentState>> {
    const ids = await this.redis.zrangebylex(
      this.key('ids'),
      after === undefined ? '-' : `(${after}`,
      '+',
      'LIMIT',
      0,
      limit + 1,
    );
    return { items: await this.states(ids.slice(0, limit)), next: ids.length > limit ? ids[limit - 1]! : null };
  }

  async erase(): Promise<void> {
    await this.redis.unlink(this.key('sequence'), ...KEYS.map((name) => this.key(name)));
  }

  private async states(ids: string[]): Promise<DocumentState[]> {
    if (ids.length === 0) return [];
    // A record moves from requested to published, so read in this order it is never missed.
    const [requests, publications] = await Promise.all([
      this.redis.hmget(this.key('requested'), ...ids),
      this.redis.hmget(this.key('published'), ...ids),
    ]);
    return ids.flatMap((_, at) => {
      const [requested, published] = [recordOf(requests[at]), recordOf(publications[at])];
      const isLater = requested && requested.version > (published?.version ?? 0);
      return isLater || published ? { published, requested: isLater ? requested : undefined } : [];
    });
  }

  private key(name: (typeof KEYS)[number] | 'sequence'): string {
    return this.prefix + name;
  }

  private run<Reply>(name: keyof typeof SCRIPTS, ...args: (string | number)[]): Promise<Reply> {
    return SCRIPTS[name].run(
      this.redis,
      KEYS.map((key) => this.key(key)),
      args,
    );
  }
}
