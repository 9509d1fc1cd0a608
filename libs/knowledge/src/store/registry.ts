import { isFinal, type Page, parseJson, type RunStatus, stringifyJson } from '@gearbox/contracts';
import { LuaScript, type RedisClient, writeEvenIfFull } from '@gearbox/platform';
import { slicesOf } from '../slices';
import type { DocumentRecord } from './upload-files';

const script = (file: string): LuaScript => new LuaScript(__dirname, 'keys.lua', file);
const SCRIPTS = {
  request: script('request.lua'),
  raise: new LuaScript(__dirname, 'even-if-full.lua', 'keys.lua', 'raise.lua'),
  seal: script('seal.lua'),
  review: script('review.lua'),
  held: script('held.lua'),
};
const KEYS = [
  'ids',
  'floors',
  'published',
  'requested',
  'holds',
  'uploads',
  'uses',
  'reviews',
  'others',
  'discards',
] as const;
/** Keys that no script reads. */
const PLAIN_KEYS = ['sequence', 'unread', 'lost'] as const;
/** Keeps Redis, which every run shares, busy for a few milliseconds at most. */
const RECORDS_PER_CALL = 256;
/** An upload is registered just before its run is stored. */
export const RUN_START_MS = 30_000;

/** What is known of a document. It has at least one of the two. */
export interface DocumentState {
  published?: DocumentRecord;
  /** An upload after the published one: under way, or failed. */
  requested?: DocumentRecord;
  /** The blob store lacked the published version's text at the last rebuild. */
  isLost?: true;
}

/** The versions of a document, each list newest first. */
export interface HeldVersions {
  /** Uploads after the visible one: under way, or failed. */
  pending: DocumentRecord[];
  /** The visible one, and those before it that are kept. */
  published: DocumentRecord[];
}

/** A version that is no longer kept. `batches` is undefined where its record was not. */
export interface Discard {
  id: string;
  version: number;
  batches?: number[];
}

const pairsOf = (records: DocumentRecord[]): string[] =>
  records.flatMap((record) => [record.id, stringifyJson(record)]);
const recordOf = (json: string | null | undefined): DocumentRecord | undefined =>
  json ? (parseJson(json) as DocumentRecord) : undefined;

/** The truth about one base's documents: which version of each is visible. Indexes only follow it. See keys.lua. */
export class Registry {
  constructor(
    private readonly redis: RedisClient,
    private readonly prefix: string,
  ) {}

  /** A resent command skips a number, which does no harm. */
  nextVersion(): Promise<number> {
    return writeEvenIfFull(this.redis, 'INCR', this.key('sequence'));
  }

  /** An upload that no document comes to hold is removed after `keepMs`. */
  async openUpload(version: number, keepMs: number): Promise<void> {
    await this.redis.zadd(this.key('reviews'), Date.now() + keepMs, version);
    await this.redis.hsetnx(this.key('uploads'), String(version), '[]');
  }

  async hasUpload(version: number): Promise<boolean> {
    return (await this.redis.hexists(this.key('uploads'), String(version))) === 1;
  }

  /** Empty until the upload is chunked. */
  async batchSizes(version: number): Promise<number[]> {
    return parseJson((await this.redis.hget(this.key('uploads'), String(version))) ?? '[]') as number[];
  }

  /** An NDJSON upload may restrict any document, and nobody knows which until it is read. */
  async markUnread(version: number, runId: string): Promise<void> {
    await this.redis.zadd(this.key('unread'), Date.now(), `${version} ${runId}`);
  }

  async markRead(version: number, runId: string): Promise<void> {
    await this.redis.zrem(this.key('unread'), `${version} ${runId}`);
  }

  /** Forgets the uploads whose runs ended without reading them. */
  async hasUnreadBefore(
    version: number,
    statusOf: (runId: string) => Promise<RunStatus | undefined>,
  ): Promise<boolean> {
    for (const [member, markedAt] of slicesOf(await this.redis.zrange(this.key('unread'), 0, -1, 'WITHSCORES'), 2)) {
      const [other, runId] = member!.split(' ');
      if (Number(other) >= version) continue;
      const status = await statusOf(runId!);
      if (status ? !isFinal(status) : Date.now() - Number(markedAt) < RUN_START_MS) return true;
      await this.markRead(Number(other), runId!);
    }
    return false;
  }

  /** The sizes of each upload's batches, by version. */
  async uploads(): Promise<Map<number, number[]>> {
    const found = new Map<number, number[]>();
    for await (const fields of this.redis.hscanStream(this.key('uploads'), { count: 1000 })) {
      for (const [version, sizes] of slicesOf(fields as string[], 2))
        found.set(Number(version), parseJson(sizes!) as number[]);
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
    return this.run('seal', version, stringifyJson(batchSizes));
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

  /** Calls `erase` for the versions that are no longer kept. They are forgotten only once it has succeeded. */
  async eraseDiscards(erase: (discards: Discard[]) => Promise<void>): Promise<void> {
    for (;;) {
      const members = await this.redis.srandmember(this.key('discards'), RECORDS_PER_CALL * 4);
      if (members.length === 0) return;
      const fields = members.map((member) => member.split('\n'));
      await erase(
        fields.map(([version, id, record]) => ({
          id: id!,
          version: Number(version),
          batches: recordOf(record)?.batches,
        })),
      );
      await this.redis.srem(this.key('discards'), ...members);
    }
  }

  async held(ids: string[]): Promise<HeldVersions[]> {
    const found: HeldVersions[] = [];
    for (const slice of slicesOf(ids, RECORDS_PER_CALL)) {
      for (const [floor, ...stored] of await this.run<[number, ...string[]][]>('held', ...slice)) {
        const records = stored.map((json) => recordOf(json)!).sort((one, other) => other.version - one.version);
        found.push({
          pending: records.filter(({ version }) => version > floor),
          published: records.filter(({ version }) => version <= floor),
        });
      }
    }
    return found;
  }

  /** For each document, whether this version of it has been passed and is not kept. */
  async areDiscarded(version: number, ids: string[]): Promise<boolean[]> {
    if (ids.length === 0) return [];
    const floors = await this.floors(ids);
    const holds = await this.redis.hmget(this.key('holds'), ...ids);
    return floors.map((floor, at) => floor > version && !holds[at]?.split(' ').includes(String(version)));
  }

  async *published(): AsyncGenerator<DocumentRecord> {
    for await (const fields of this.redis.hscanStream(this.key('published'), { count: RECORDS_PER_CALL }))
      for (const [, record] of slicesOf(fields as string[], 2)) yield recordOf(record)!;
  }

  /** Replaces the list of versions whose text is missing. */
  async setLost(records: DocumentRecord[]): Promise<void> {
    await this.redis.unlink(this.key('lost'));
    for (const slice of slicesOf(records, RECORDS_PER_CALL))
      await this.redis.hset(this.key('lost'), ...slice.flatMap(({ id, version }) => [id, version]));
  }

  /** For each document, the version below which nothing will be seen again. A chunk is visible if it has just that. */
  async floors(ids: string[]): Promise<number[]> {
    const read = slicesOf(ids, RECORDS_PER_CALL * 4).map((slice) => this.redis.hmget(this.key('floors'), ...slice));
    return (await Promise.all(read)).flat().map(Number);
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
    await this.redis.unlink([...KEYS, ...PLAIN_KEYS].map((name) => this.key(name)));
  }

  private async states(ids: string[]): Promise<DocumentState[]> {
    if (ids.length === 0) return [];
    // A record moves from requested to published, so read in this order it is never missed.
    const [requests, publications, losses] = await Promise.all([
      this.redis.hmget(this.key('requested'), ...ids),
      this.redis.hmget(this.key('published'), ...ids),
      this.redis.hmget(this.key('lost'), ...ids),
    ]);
    return ids.flatMap((_, at) => {
      const [requested, published] = [recordOf(requests[at]), recordOf(publications[at])];
      const isLater = requested && requested.version > (published?.version ?? 0);
      const isLost = published?.version === Number(losses[at]) || undefined;
      return isLater || published ? { published, requested: isLater ? requested : undefined, isLost } : [];
    });
  }

  private key(name: (typeof KEYS | typeof PLAIN_KEYS)[number]): string {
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
