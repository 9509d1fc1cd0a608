import type { Snapshot } from '@gearbox/contracts';
import { Batcher } from '@gearbox/platform';
import { setTimeout as sleep } from 'node:timers/promises';
import { Driver } from '../engine/driver';
import type { Engine } from '../engine/engine';
import type { FieldCache } from '../store/field-cache';
import type { Lease } from '../store/protocol';
import { field, type RunHeader } from '../store/records';
import { Transaction } from '../store/transaction';

const STORAGE_RETRY_MS = 1000;

/** Something that an attempt has to tell its run. */
export interface Report {
  lease: Lease;
  /** What it does while the attempt still holds its job. */
  apply(driver: Driver): void | Promise<void>;
  /** What little it does once the job is another's, or the run has moved on. */
  applyLate?: (driver: Driver) => void;
}

/** One epoch of a run, in a worker that has jobs of it. Reports that arrive together commit together. */
export class LiveRun {
  readonly cache: FieldCache;
  /** Attempts under way. */
  users = 0;
  usedAt = 0;
  isOver = false;
  private readonly lostFences = new Set<string>();
  private readonly batcher = new Batcher<Report, boolean>((reports) => this.commitAll(reports));
  private opened: Promise<{ header: RunHeader; snapshot: Snapshot } | undefined> | undefined;

  constructor(
    private readonly engine: Engine,
    key: string,
    private readonly epoch: number,
  ) {
    this.cache = engine.newCache(key);
  }

  /** Undefined if the run has expired. */
  open(): Promise<{ header: RunHeader; snapshot: Snapshot } | undefined> {
    return (this.opened ??= this.cache
      .load<RunHeader | undefined>([field.header])
      .then(async ([header]) => header && { header, snapshot: await this.engine.snapshotOf(header) })
      .catch((error: unknown) => {
        this.opened = undefined;
        throw error;
      }));
  }

  /** Resolves once it is durable: true if it was in time, false if it was late. It waits out any outage. */
  report(report: Report): Promise<boolean> {
    return this.batcher.add(report);
  }

  private async commitAll(reports: Report[]): Promise<boolean[]> {
    const isInTime = ({ lease }: Report): boolean => !this.isOver && !this.lostFences.has(lease.fence);
    let applied: Report[] | undefined;
    for (;;) {
      try {
        while (!applied) {
          const timely = reports.filter(isInTime);
          if (timely.length === 0 || (await this.commit(timely, false))) applied = timely;
        }
        if (applied.length === reports.length) return reports.map(() => true);
        const verdicts = reports.map((report) => applied?.includes(report) ?? false);
        const late = reports.filter((report, index) => !verdicts[index] && report.applyLate);
        if (late.length === 0 || (await this.commit(late, true))) return verdicts;
      } catch (error) {
        this.engine.platform.log.warn({ err: error, run: this.cache.key }, 'could not commit; trying again');
        await sleep(STORAGE_RETRY_MS);
      }
    }
  }

  private async commit(reports: Report[], areLate: boolean): Promise<boolean> {
    const opened = await this.open();
    if (!opened) return true;
    this.cache.clearIfLarge();
    const tx = new Transaction(this.cache, opened.header.id, areLate ? undefined : this.epoch);
    const driver = new Driver(this.engine, tx, opened.header, opened.snapshot, this.epoch);
    for (const report of reports) {
      tx.hold(report.lease);
      // A report before this one may have stopped this one's step.
      const wasStopped = tx.draft.drops?.some(({ id }) => id === report.lease.id);
      await (areLate || wasStopped ? report.applyLate?.(driver) : report.apply(driver));
      if (!areLate) await driver.drain();
    }
    const verdict = await driver.commit();
    if (verdict === true) {
      this.isOver ||= driver.ending !== undefined;
      return true;
    }
    this.isOver ||= verdict.isOver === true;
    for (const fence of verdict.lost ?? []) this.lostFences.add(fence);
    return areLate && verdict.isOver === true;
  }
}
