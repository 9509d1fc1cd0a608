import { isScheduled, type Schedule, scheduleOf, turnedOnAt } from '@gearbox/catalog';
import { GearboxError, httpStatusOf, type TriggerDefinition } from '@gearbox/contracts';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Engine } from '../engine/engine';
import { RunView } from '../reading/run-view';
import type { Progress, TriggerLease } from '../store/trigger-store';
import type { Triggers } from './triggers';

const POLL_MS = 200;
const AT_ONCE = 100;
/** How often a tick that is held back is looked at again. */
const HELD_MS = 500;

/** Of the ticks that fell in an outage, only the latest fires. */
function tickToFire(schedule: Schedule, next: number, outages: TriggerLease['outages']): number {
  const outage = outages.find(({ from, to }) => next > from && next <= to);
  return outage ? Math.max(next, schedule.before(outage.to + 1)) : next;
}

/** Fires the ticks of schedules. Every worker runs one. A tick's time is its run's idempotency key, so it may be fired twice. */
export class Scheduler {
  private isClosed = false;

  constructor(
    private readonly engine: Engine,
    private readonly triggers: Triggers,
  ) {}

  async run(): Promise<void> {
    const { log } = this.engine.services;
    while (!this.isClosed) {
      const due = await this.triggers.store.claim(AT_ONCE).catch(() => []);
      // Not awaited, as a pause in the polls would pass for an outage.
      for (const lease of due)
        this.attend(lease).catch((error: unknown) =>
          log.warn({ err: error, trigger: lease.name }, 'could not fire a trigger; it will come due again'),
        );
      await sleep(POLL_MS);
    }
  }

  close(): void {
    this.isClosed = true;
  }

  private async attend(lease: TriggerLease): Promise<void> {
    const { store } = this.triggers;
    // Read first, since the progress of a later version would send this one back to its first tick.
    const before = await store.progressOf(lease);
    const catalog = this.engine.catalog.of(lease.tenant);
    const trigger = (await catalog.latest()).triggers.get(lease.name);
    const saved = catalog.log.current('triggers', lease.name);
    if (!saved) return store.release(lease, 'deleted');
    if (!trigger) throw new Error('Its definition cannot be read.');
    if (!isScheduled(trigger)) return store.release(lease, 'idle', { lastRun: before.lastRun });

    const schedule = scheduleOf(trigger);
    const next = (before.schedule === schedule.id && before.next) || schedule.after(Date.parse(saved.entry.at));
    const resumedAt = await turnedOnAt(catalog, lease.name, next);
    const tick = tickToFire(schedule, resumedAt ? schedule.after(resumedAt) : next, lease.outages);
    const progress: Progress = { schedule: schedule.id, next: tick, lastRun: before.lastRun };
    if (tick > Date.now()) return store.release(lease, tick, progress);
    const fired = await this.fire(lease, trigger, tick, before.lastRun);
    if (fired === 'held') return store.release(lease, Date.now() + HELD_MS, progress);
    const later = schedule.after(tick);
    return store.release(lease, later, { ...progress, next: later, lastRun: fired.runId ?? before.lastRun });
  }

  private async fire(
    lease: TriggerLease,
    trigger: TriggerDefinition,
    tick: number,
    lastRun: string | undefined,
  ): Promise<'held' | { runId?: string | null }> {
    const { overlap = 'skip' } = trigger;
    if (overlap !== 'allow' && lastRun) {
      const last = await RunView.findInRedis(this.engine.store, { tenant: lease.tenant, id: lastRun });
      if (last && !last.state.end) {
        if (overlap === 'queue') return 'held';
        await this.triggers.skip(lease, `overlap: The run ${lastRun} is still under way.`, tick);
        return {};
      }
    }
    const scheduled_at = new Date(tick).toISOString();
    const occasion = { id: scheduled_at, values: { scheduled_at }, scheduledAt: tick, apiAddress: lease.apiAddress };
    try {
      return { runId: await this.triggers.fire(lease, trigger, occasion) };
    } catch (error) {
      if (!(error instanceof GearboxError)) throw error;
      return httpStatusOf(error.code) >= 500 ? 'held' : {};
    }
  }
}
