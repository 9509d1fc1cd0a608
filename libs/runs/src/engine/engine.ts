import { type Catalog, Changes } from '@gearbox/catalog';
import { GearboxError, type Snapshot } from '@gearbox/contracts';
import type { Platform } from '@gearbox/platform';
import { Exchange } from '../store/exchange';
import { FieldCache } from '../store/field-cache';
import { keys, type RunAddress } from '../store/keys';
import { field, type Head, type RunHeader } from '../store/records';
import { Transaction } from '../store/transaction';
import { Values } from '../store/values';
import { Driver } from './driver';

export const noSuchRun = (id: string): GearboxError => new GearboxError('not_found', `There is no run "${id}".`);

/** What every part of this library works through. */
export class Engine {
  readonly exchange: Exchange;
  readonly values: Values;
  readonly changes: Changes;
  private readonly retrySnapshots = new WeakMap<RunHeader, Snapshot>();

  constructor(
    readonly platform: Platform,
    readonly catalog: Catalog,
  ) {
    this.exchange = new Exchange(platform.redis);
    this.values = new Values(platform.blobs);
    this.changes = new Changes(catalog, platform.outbound);
  }

  newCache(key: string): FieldCache {
    return new FieldCache(key, this.exchange, this.values);
  }

  async snapshotOf(header: RunHeader): Promise<Snapshot> {
    const catalog = this.catalog.of(header.tenant);
    if (header.retryRevision === undefined) return catalog.at(header.revision);
    let snapshot = this.retrySnapshots.get(header);
    if (!snapshot) {
      const { apps, skills } = await catalog.at(header.revision);
      this.retrySnapshots.set(header, (snapshot = { ...(await catalog.at(header.retryRevision)), apps, skills }));
    }
    return snapshot;
  }

  /** Changes a run from outside its jobs, on a fresh read. `work` is run again if the run changed meanwhile. */
  async change<Result>(address: RunAddress, work: (driver: Driver) => Promise<Result>): Promise<Result> {
    // One cache for all tries: a conflict is how it learns a field that it guessed wrong, such as a join's count.
    const cache = this.newCache(keys.run(address));
    for (let epoch: number | undefined; ;) {
      await cache.fetch([field.head, field.header, field.state, field.archived]);
      const head = cache.value(field.head) as Head | undefined;
      if (!head) throw noSuchRun(address.id);
      if (epoch !== undefined && epoch !== head[0]) {
        cache.clear();
        epoch = undefined;
        continue;
      }
      epoch = head[0];
      cache.steps = head[2];
      const header = (await cache.value(field.header)) as RunHeader;
      const driver = new Driver(
        this,
        new Transaction(cache, address.id, head[0]),
        header,
        await this.snapshotOf(header),
      );
      const result = await work(driver);
      if ((await driver.commit()) === true) return result;
    }
  }
}
