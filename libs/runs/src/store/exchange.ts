import { Batcher, LuaScript, randomHex } from '@gearbox/platform';
import type { Redis } from 'ioredis';
import { Packr, type Options } from 'msgpackr';
import type { Commit, Delivery, ExchangeReply, ExchangeRequest, Objection, Stored, Wish } from './protocol';

export const LOCK_MS = 5000;

const script = new LuaScript(__dirname, 'queues.lua', 'runs.lua', 'exchange.lua');
const packr = new Packr({ useRecords: false, skipValues: [undefined], int64AsType: 'number' } as Options);

/** Redis or the blob store failed. It says nothing about the run, so the work is tried again. */
export class StorageError extends Error {
  override readonly name = 'StorageError';

  constructor(cause: unknown) {
    super(`Storage failed: ${(cause as Error).message}`, { cause });
  }
}

/** A pool's slots in this process. */
export interface Taker {
  wish(): Wish;
  receive(delivery: Delivery): void;
}

type Item = { commit: Commit } | { read: [string, string[]] } | undefined;

/** A process's one conversation with Redis about runs. One batch is out at a time, so batches grow with the load. */
export class Exchange {
  readonly takers: Taker[] = [];
  private readonly owner = randomHex(10);
  private readonly batcher = new Batcher<Item, unknown>((items) => this.send(items));
  private batch = 0;

  constructor(private readonly redis: Redis) {}

  commit(commit: Commit): Promise<true | Objection> {
    return this.batcher.add({ commit }) as Promise<true | Objection>;
  }

  read(key: string, fields: string[]): Promise<Stored[]> {
    return this.batcher.add({ read: [key, fields] }) as Promise<Stored[]>;
  }

  /** Sends the takers' wishes even if there is nothing else to say. */
  async poll(): Promise<void> {
    await this.batcher.add(undefined);
  }

  private async send(items: Item[]): Promise<unknown[]> {
    const wishes = this.takers.map((taker) => taker.wish());
    const request: ExchangeRequest = {
      owner: this.owner,
      batch: ++this.batch,
      now: Date.now(),
      lockMs: LOCK_MS,
      commits: [],
      wishes,
      reads: [],
    };
    const places = items.map(
      (item) => item && ('commit' in item ? request.commits.push(item.commit) : request.reads.push(item.read)) - 1,
    );
    let reply: ExchangeReply;
    try {
      reply = packr.unpack(await script.runForBytes(this.redis, [], [packr.pack(request)])) as ExchangeReply;
    } catch (error) {
      throw new StorageError(error);
    }
    reply.deliveries.forEach((delivery, index) => this.takers[index]?.receive(delivery));
    return items.map(
      (item, index) => item && ('commit' in item ? reply.commits : reply.reads)[places[index] as number],
    );
  }
}
