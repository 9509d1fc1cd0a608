import { Batcher, LuaScript, type RedisClient, StorageError } from '@gearbox/platform';
import { Batch, type BatchReply } from './batch';
import type { Backend, Commit, JobDelivery, Stored, JobRequest, Verdict } from './protocol';

const script = new LuaScript(
  __dirname,
  'counters.lua',
  'queues.lua',
  'workers.lua',
  'runs.lua',
  'shared.lua',
  'claims.lua',
  'batch.lua',
);

/** A pool's slots in this process. */
export interface JobConsumer {
  request(): JobRequest;
  /** Called once for each request, with no jobs if the batch failed. */
  receive(delivery: JobDelivery): void;
}

interface Destination {
  redis: RedisClient;
  prefix: string;
  scriptKeys: string[];
}

type Item = Commit | [key: string, fields: string[]] | undefined;

/** Sends a process's commits, reads and requests for jobs to one partition together. One batch is out at a time, so batches grow with the load. */
export class CommitBatcher implements Backend {
  readonly consumers: JobConsumer[] = [];
  lastCommitAt = 0;
  private readonly batcher = new Batcher<Item, unknown>((items) => this.send(items), { isBackToBack: true });
  private batches = 0;

  constructor(
    private readonly partition: Destination,
    private readonly owner: string,
  ) {}

  commit(commit: Commit): Promise<Verdict> {
    return this.batcher.add(commit) as Promise<Verdict>;
  }

  read(key: string, fields: string[]): Promise<Stored[]> {
    return this.batcher.add([key, fields]) as Promise<Stored[]>;
  }

  /** Asks for jobs even if there is nothing else to send. */
  async poll(): Promise<void> {
    await this.batcher.add(undefined);
  }

  private async send(items: Item[]): Promise<unknown[]> {
    const { redis, prefix, scriptKeys } = this.partition;
    const consumers = [...this.consumers];
    const jobRequests = consumers.map((consumer) => consumer.request());
    const batch = new Batch(prefix, this.owner, ++this.batches, jobRequests);
    const places = items.map((item) => (Array.isArray(item) ? batch.addRead(...item) : item && batch.addCommit(item)));
    if (batch.hasCommits) this.lastCommitAt = batch.now;
    let reply: BatchReply;
    try {
      reply = batch.unpack(await script.runForBytes(redis, scriptKeys, [batch.pack()]));
    } catch (error) {
      for (const consumer of consumers) consumer.receive({ jobs: [] });
      throw new StorageError(error);
    }
    reply.deliveries.forEach((delivery, index) => consumers[index]?.receive(delivery));
    return items.map(
      (item, index) => item && (Array.isArray(item) ? reply.reads : reply.commits)[places[index] as number],
    );
  }
}
