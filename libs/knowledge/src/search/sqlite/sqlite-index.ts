import { rm } from 'node:fs/promises';
import { Worker } from 'node:worker_threads';
import { compiledPath } from '../../compiled-path';
import type { DocumentVersion, IndexEntry, Match, SearchIndex, SearchScope } from '../search-index';
import type { ThreadReply, ThreadRequest } from './thread';

/** A thread that starts on first use and keeps the process alive only while it has work. */
class Lane {
  private worker: Worker | undefined;
  private readonly waiting = new Map<number, (reply: ThreadReply) => void>();
  private lastId = 0;

  async call<Result>(
    path: string,
    operation: ThreadRequest['operation'],
    ...args: unknown[]
  ): Promise<Result | undefined> {
    const worker = (this.worker ??= this.start());
    const id = ++this.lastId;
    worker.postMessage({ id, path, operation, args } satisfies ThreadRequest);
    worker.ref();
    const { result, error } = await new Promise<ThreadReply>((resolve) => this.waiting.set(id, resolve));
    this.waiting.delete(id);
    if (this.waiting.size === 0) worker.unref();
    if (error) throw error;
    return result as Result | undefined;
  }

  private start(): Worker {
    return new Worker(compiledPath('search/sqlite/thread'))
      .on('message', (reply: ThreadReply) => this.waiting.get(reply.id)?.(reply))
      .on('error', (error: Error) => {
        this.worker = undefined;
        for (const [id, settle] of this.waiting) settle({ id, error });
      });
  }
}

// Apart, so that a keyword search never waits behind a bulk write or a scan of vectors.
const writes = new Lane();
const keywordReads = new Lane();
const vectorReads = new Lane();

/** An index in one SQLite file, made on the first write. Several processes may share it, and none needs to close it. */
export class SqliteIndex implements SearchIndex {
  constructor(private readonly path: string) {}

  put(entries: IndexEntry[]): Promise<void> {
    return writes.call(this.path, 'put', entries);
  }

  removeBelow(floors: DocumentVersion[]): Promise<void> {
    return writes.call(this.path, 'removeBelow', floors);
  }

  async matchKeywords(query: string, scope: SearchScope): Promise<Match[]> {
    return (await keywordReads.call<Match[]>(this.path, 'matchKeywords', query, scope)) ?? [];
  }

  async matchVector(vector: Float32Array, scope: SearchScope): Promise<Match[]> {
    return (await vectorReads.call<Match[]>(this.path, 'matchVector', vector, scope)) ?? [];
  }

  async findVectors(digests: string[]): Promise<Map<string, Float32Array>> {
    return (await writes.call<Map<string, Float32Array>>(this.path, 'findVectors', digests)) ?? new Map();
  }

  async drop(): Promise<void> {
    for (const suffix of ['', '-wal', '-shm']) await rm(this.path + suffix, { force: true });
  }
}
