import { LuaScript, randomHex, TransientMap } from '@gearbox/platform';
import { CATCH_UP_CHANNEL, keys, RUN_ID_LENGTH, type RunAddress } from './keys';
import { RECORD_SEPARATOR } from './live-events';
import type { Partition, Partitions } from './partitions';
import type { Entry } from './protocol';

const addWatcher = new LuaScript(__dirname, 'counters.lua', 'watch.lua');

export type Wants = 'events' | 'status';

/** Live events are not stored yet, and come again when they are. */
export type News = [...Entry, isLive?: boolean];

/** Called with a run's news, or with nothing when news may have been missed. */
export type Listener = (news?: News) => void;

/** An API process's one subscription to each partition, however many clients it serves. Pub/sub may lose messages; the stream has them all. */
export class EventHub {
  private readonly channel = `gb:watch:${randomHex(10)}`;
  private readonly listeners = new TransientMap<string, Map<Listener, Wants>>();

  constructor(private readonly partitions: Partitions) {}

  async start(): Promise<void> {
    await Promise.all(
      this.partitions.all.map((partition) =>
        partition.subscribe(
          this.channel,
          (message) => this.deliver(message),
          () => void this.catchUp(partition).catch(() => {}),
        ),
      ),
    );
  }

  /** What a new run is created with, to be watched from its first event without another round trip. */
  watcher(wants: Wants): string {
    return `${this.channel}=${wants}`;
  }

  register(address: RunAddress, wants: Wants): Promise<void> {
    return this.addWatcher(keys.run(address), wants);
  }

  /** Returns the way to stop listening. */
  listen(address: RunAddress, wants: Wants, listener: Listener): () => void {
    const runKey = keys.run(address);
    const ofRun = this.listeners.get(runKey) ?? new Map<Listener, Wants>();
    this.listeners.set(runKey, ofRun.set(listener, wants));
    return () => {
      if (ofRun.delete(listener) && ofRun.size === 0) this.listeners.delete(runKey);
    };
  }

  private addWatcher(runKey: string, wants: Wants): Promise<void> {
    const partition = this.partitionOf(runKey);
    return addWatcher.run(
      partition.redis,
      [partition.key(runKey)],
      [this.watcher(wants), partition.key(CATCH_UP_CHANNEL), runKey],
    );
  }

  private partitionOf(runKey: string): Partition {
    return this.partitions.ofRun(runKey.slice(-RUN_ID_LENGTH));
  }

  private deliver(message: string): void {
    for (const news of message.split(RECORD_SEPARATOR)) {
      const [runKey, lastId, lines, live] = news.split('\t') as [string, string, string, string?];
      for (const listener of this.listeners.get(runKey)?.keys() ?? [])
        listener([Number(lastId), lines, live !== undefined]);
    }
  }

  private async catchUp(partition: Partition): Promise<void> {
    const all = [...this.listeners]
      .filter(([runKey]) => this.partitionOf(runKey) === partition)
      .flatMap(([runKey, ofRun]) => [...ofRun].map(([listener, wants]) => ({ runKey, listener, wants })));
    // A failover can lose a registration.
    await Promise.all(all.map(({ runKey, wants }) => this.addWatcher(runKey, wants)));
    for (const { listener } of all) listener();
  }
}
