import { isNotFound, type Snapshot } from '@gearbox/contracts';
import { Batcher, StorageError } from '@gearbox/platform';
import { setTimeout as sleep } from 'node:timers/promises';
import { Driver } from '../engine/driver';
import type { Engine } from '../engine/engine';
import type { FieldCache } from '../store/field-cache';
import type { RunAddress } from '../store/keys';
import type { JobEnding, Lease } from '../store/protocol';
import { field, type RunHeader } from '../store/records';
import { RunTransaction } from '../store/run-transaction';

const STORAGE_RETRY_MS = 1000;

/** Something that an attempt has to tell its run. */
export interface Report {
  lease: Lease;
  ending?: JobEnding;
  /** What it does while the attempt still holds its job. */
  apply(driver: Driver): void | Promise<void>;
  /** What little it does once the job is another's, or the run has moved on. */
  applyLate?(driver: Driver): void | Promise<void>;
}

export interface OpenedRun {
  header: RunHeader;
  snapshot: Snapshot;
}

/** One epoch of a run, in a worker that has jobs of it. Reports that arrive together commit together. */
export class LiveRun {
  readonly cache: FieldCache;
  /** Attempts under way. */
  users = 0;
  usedAt = 0;
  isOver = false;
  /** What `open` gave. */
  opened: OpenedRun | undefined;
  /** The run has left Redis. */
  private isGone = false;
  private lostLeases: Set<Lease> | undefined;
  private readonly batcher = new Batcher<Report, boolean>((reports) => this.commitAll(reports));
  private opening: Promise<OpenedRun | undefined> | undefined;

  constructor(
    private readonly engine: Engine,
    key: string,
    readonly epoch: number,
  ) {
    this.cache = engine.store.newCache(key);
  }

  /** Undefined if the run has expired. */
  open(): Promise<OpenedRun | undefined> {
    return (this.opening ??= this.cache
      .load<RunHeader | undefined>([field.header])
      .then(
        async ([header]) => (this.opened = header && { header, snapshot: await this.engine.store.snapshotOf(header) }),
      )
      .catch((error: unknown) => {
        this.opening = undefined;
        throw error;
      }));
  }

  /** Resolves once it is durable: true if it was in time, false if it was late. It waits out any outage. */
  report(report: Report): Promise<boolean> {
    return this.batcher.add(report, this.users === 1);
  }

  /** Commits what needs neither the driver nor a turn among the reports, such as a step's output. Gives nothing if it is too late. */
  async append(
    address: RunAddress,
    lease: Lease,
    work: (tx: RunTransaction) => Promise<void>,
    ending?: JobEnding,
  ): Promise<RunTransaction | undefined> {
    for (;;) {
      const tx = new RunTransaction(this.cache, address, this.epoch);
      tx.hold(lease, ending);
      try {
        await work(tx);
        const verdict = await tx.commit();
        if (verdict === true) return tx;
        if (verdict.isOver || verdict.lost) return undefined;
      } catch (error) {
        await this.waitForStorage(error);
      }
    }
  }

  private waitForStorage(error: unknown): Promise<void> {
    this.engine.services.log.warn({ err: error, run: this.cache.key }, 'could not commit; trying again');
    return sleep(STORAGE_RETRY_MS);
  }

  private async commitAll(reports: Report[]): Promise<boolean[]> {
    // Not between tries, which would forget what a conflict has taught.
    this.cache.clearIfLarge();
    let applied: Report[] | undefined;
    while (!applied) {
      const timely = this.isOver ? [] : reports.filter(({ lease }) => !this.lostLeases?.has(lease));
      applied = timely.length === 0 ? [] : await this.commitInTime(timely);
    }
    if (applied.length === reports.length) return reports.map(() => true);
    const inTime = new Set(applied);
    await this.commitLate(reports.filter((report) => !inTime.has(report)));
    return reports.map((report) => inTime.has(report));
  }

  /** The reports that were applied, or undefined if it must be tried again. */
  private async commitInTime(reports: Report[]): Promise<Report[] | undefined> {
    const applied: Report[] = [];
    try {
      const isCommitted = await this.transact(this.epoch, async (driver) => {
        for (const report of reports) {
          // A report before this one may have stopped this one's step.
          if (driver.tx.hasDropped(report.lease)) continue;
          driver.tx.hold(report.lease, report.ending);
          await report.apply(driver);
          await driver.drain();
          applied.push(report);
        }
      });
      return isCommitted ? applied : undefined;
    } catch (error) {
      // Trying again would fail again, as with a value too deep to store, and the run would never end.
      await this.transact(this.epoch, (driver) => {
        // A report that turns out to be late must not fail the run.
        for (const { lease } of reports) driver.tx.hold(lease);
        driver.ending = { status: 'failed', error: driver.errorOf(error, '') };
      });
      return undefined;
    }
  }

  private async commitLate(reports: Report[]): Promise<void> {
    if (!reports.some((report) => 'applyLate' in report)) return;
    const apply = async (driver: Driver): Promise<void> => {
      for (const report of reports) await report.applyLate?.(driver);
    };
    const applyAndEndJobs = (driver: Driver): Promise<void> => {
      for (const { lease, ending } of reports) driver.tx.hold(lease, ending);
      return apply(driver);
    };
    while (!this.isGone) if (await this.transact(undefined, applyAndEndJobs)) return;
    // This commit is not late, so a lease that is lost would be a conflict for ever. A job that is left stalls, and is thrown away.
    while (!(await this.changeArchived(apply)));
  }

  /** Brings the run back from the history, unless it has expired. False after a pause when storage is failing. */
  private async changeArchived(work: (driver: Driver) => Promise<void>): Promise<boolean> {
    try {
      const opened = await this.open();
      if (opened) await this.engine.change(opened.header, work);
    } catch (error) {
      if (error instanceof StorageError) return this.waitForStorage(error).then(() => false);
      if (!isNotFound(error)) throw error;
    }
    return true;
  }

  /** False on a conflict, and after a pause when storage is failing. */
  private async transact(epoch: number | undefined, work: (driver: Driver) => void | Promise<void>): Promise<boolean> {
    try {
      const opened = this.opened ?? (await this.open());
      if (!opened) {
        this.isOver = this.isGone = true;
        return false;
      }
      const driver = new Driver(
        this.engine.services,
        new RunTransaction(this.cache, opened.header, epoch),
        opened.header,
        opened.snapshot,
        this.epoch,
      );
      await work(driver);
      const verdict = await driver.commit();
      if (verdict === true) {
        this.isOver ||= driver.ending !== undefined;
        return true;
      }
      this.isOver ||= verdict.isOver === true;
      this.isGone ||= verdict.isOver === true && epoch === undefined;
      for (const lease of driver.tx.lostIn(verdict)) (this.lostLeases ??= new Set()).add(lease);
    } catch (error) {
      if (!(error instanceof StorageError)) throw error;
      await this.waitForStorage(error);
    }
    return false;
  }
}
