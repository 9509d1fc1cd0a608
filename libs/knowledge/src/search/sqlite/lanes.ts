import { Worker } from 'node:worker_threads';
import { compiledPath } from '../../compiled-path';
import type { ThreadReply, ThreadRequest } from './thread';

/** A thread that starts on first use and keeps the process alive only while it has work. */
class Lane {
  readonly waiting = new Map<number, { path: string; settle: (reply: ThreadReply) => void }>();
  private worker: Worker | undefined;

  async send(request: ThreadRequest): Promise<ThreadReply> {
    const worker = (this.worker ??= this.start());
    worker.postMessage(request);
    worker.ref();
    const reply = await new Promise<ThreadReply>((settle) =>
      this.waiting.set(request.id, { path: request.path, settle }),
    );
    this.waiting.delete(request.id);
    if (this.waiting.size === 0) worker.unref();
    return reply;
  }

  private start(): Worker {
    return new Worker(compiledPath('search/sqlite/thread'))
      .on('message', (reply: ThreadReply) => this.waiting.get(reply.id)?.settle(reply))
      .on('error', (error: Error) => {
        this.worker = undefined;
        for (const [id, { settle }] of this.waiting) settle({ id, error });
      });
  }
}

/** Threads of which an index occupies one at a time, so that a large or busy index does not hold up the others. */
export class Lanes {
  private readonly lanes: Lane[];
  private lastId = 0;

  constructor(count: number) {
    this.lanes = Array.from({ length: count }, () => new Lane());
  }

  /** Undefined when the file does not exist. */
  async call<Result>(
    path: string,
    operation: ThreadRequest['operation'],
    ...args: unknown[]
  ): Promise<Result | undefined> {
    const lane =
      this.lanes.find(({ waiting }) => [...waiting.values()].some((call) => call.path === path)) ??
      this.lanes.reduce((one, other) => (other.waiting.size < one.waiting.size ? other : one));
    const { result, error } = await lane.send({ id: ++this.lastId, path, operation, args });
    if (error) throw error;
    return result as Result | undefined;
  }
}
