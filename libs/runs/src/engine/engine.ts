import type { Catalog } from '@gearbox/catalog';
import { OneAtATime } from '@gearbox/platform';
import type { RunAddress } from '../store/keys';
import { countersOf, type StoredCounters } from '../store/counters';
import { field, type RunHeader } from '../store/records';
import { noSuchRun, type RunStore } from '../store/run-store';
import { RunTransaction } from '../store/run-transaction';
import { Driver } from './driver';
import type { EngineServices } from './run-context';

interface ChangeOptions {
  /** A run that has left Redis counts as gone. */
  staysArchived?: boolean;
  /** A field that the change writes. It is answered only once that would survive a failover. */
  confirms?: string;
}

/** What changes runs. Whatever only reads them takes the store. */
export class Engine {
  /** By conversation. New runs that joined one together would redo each other's commits. */
  readonly joins = new OneAtATime();
  private readonly changes = new OneAtATime();

  constructor(
    readonly store: RunStore,
    readonly catalog: Catalog,
    readonly services: EngineServices,
  ) {}

  /** Changes a run from outside its jobs, on a fresh read. `work` is run again if the run changed meanwhile. */
  async change<Result>(
    address: RunAddress,
    work: (driver: Driver) => Promise<Result>,
    { staysArchived, confirms }: ChangeOptions = {},
  ): Promise<Result> {
    // One cache for all tries: a conflict is how it learns a field that it guessed wrong, such as a join's count.
    const cache = this.store.newCache(address);
    for (let epoch: number | undefined; ;) {
      await cache.fetch([field.counters, field.header, field.state, field.archived]);
      const stored = cache.value(field.counters) as StoredCounters | undefined;
      const counters = stored && countersOf(stored);
      if (!counters) {
        if (staysArchived || !(await this.store.restoreSummary(address))) throw noSuchRun(address.id);
        cache.clear();
        continue;
      }
      if (epoch !== undefined && epoch !== counters.epoch) {
        cache.clear();
        epoch = undefined;
        continue;
      }
      ({ epoch, steps: cache.steps } = counters);
      const header = (await cache.value(field.header)) as RunHeader;
      const tx = new RunTransaction(cache, address, epoch);
      const driver = new Driver(this.services, tx, header, await this.store.snapshotOf(header), epoch);
      let result: Result;
      try {
        result = await work(driver);
        if ((await driver.commit()) !== true) continue;
      } catch (error) {
        // A run that leaves Redis meanwhile seems to have lost its tasks, so the error says nothing about it.
        if ((await this.store.isInRedis(address)) && !(await tx.hasChanged(field.archived))) throw error;
        cache.clear();
        continue;
      }
      if (!confirms || (await this.store.confirmField(address, confirms, cache.stored(confirms) || undefined)))
        return result;
      cache.clear();
    }
  }

  /** Like `change`, but one at a time for each run. Changes that touch the same fields would otherwise redo each other. */
  changeInOrder<Result>(
    address: RunAddress,
    work: (driver: Driver) => Promise<Result>,
    options: ChangeOptions,
  ): Promise<Result> {
    return this.changes.run(address.id, () => this.change(address, work, options));
  }
}
