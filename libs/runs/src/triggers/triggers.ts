import { type Caller, isScheduled, scheduleOf, triggerInput, TRIGGERS_PREFIX } from '@gearbox/catalog';
import { type Firing, GearboxError, type TriggerDefinition, triggerKeyId } from '@gearbox/contracts';
import type { Variables } from '@gearbox/graph';
import { type Platform, tenantPrefix } from '@gearbox/platform';
import { createRun } from '../create-run';
import type { Engine } from '../engine/engine';
import { graphPlanner } from '../run-plan';
import { timeOfRun } from '../store/keys';
import type { RedisHealth } from '../store/redis-health';
import { type TriggerAddress, TriggerStore } from '../store/trigger-store';

const LONGEST_REASON = 500;

/** A tick or a delivery. */
export interface Occasion {
  /** Occasions of one id make one run. */
  id?: string;
  values: Variables;
  /** A tick's time. */
  scheduledAt?: number;
  apiAddress?: string;
}

/** Starts the runs of triggers, and keeps the record of their firings. */
export class Triggers {
  readonly store: TriggerStore;

  constructor(
    private readonly platform: Platform,
    private readonly engine: Engine,
    private readonly health: RedisHealth,
  ) {
    this.store = new TriggerStore(platform.redis);
  }

  async find({ tenant, name }: TriggerAddress): Promise<TriggerDefinition> {
    const { catalog } = this.engine;
    // A delivery is refused before it makes a run, rather than left to wait until its firing can be recorded.
    for (const key of [tenantPrefix(tenant), TRIGGERS_PREFIX]) this.platform.primaries.assertAnswering(key);
    const trigger = (await catalog.has(tenant)) && (await catalog.of(tenant).latest()).triggers.get(name);
    if (!trigger) throw new GearboxError('not_found', `There is no trigger "${name}".`);
    return trigger;
  }

  async firings(address: TriggerAddress): Promise<{ all: Firing[]; nextAt: string | null }> {
    const trigger = await this.find(address);
    const [all, { schedule: followed, next = 0 }] = await Promise.all([
      this.store.firings(address),
      this.store.progressOf(address),
    ]);
    if (!isScheduled(trigger)) return { all, nextAt: null };
    const schedule = scheduleOf(trigger);
    const nextAt = followed === schedule.id && next > Date.now() ? next : schedule.after(Date.now());
    return { all, nextAt: new Date(nextAt).toISOString() };
  }

  /** Gives the run's id, or null if `when` is false. A refusal is recorded, and thrown. */
  async fire(address: TriggerAddress, trigger: TriggerDefinition, occasion: Occasion): Promise<string | null> {
    const { scheduledAt } = occasion;
    const runId = await this.start(address, trigger, occasion).catch(async (error: unknown) => {
      if (error instanceof GearboxError) await this.skip(address, `${error.code}: ${error.message}`, scheduledAt);
      throw error;
    });
    if (runId === null) await this.skip(address, '"when" is false.');
    else {
      const at = new Date(scheduledAt ?? timeOfRun(runId)).toISOString();
      await this.store.record(address, { at, run_id: runId }, { replaces: scheduledAt !== undefined });
    }
    return runId;
  }

  skip(address: TriggerAddress, reason: string, scheduledAt?: number): Promise<void> {
    const at = new Date(scheduledAt ?? Date.now()).toISOString();
    const firing = { at, run_id: null, skipped: reason.slice(0, LONGEST_REASON) };
    return this.store.record(address, firing, { replaces: scheduledAt !== undefined });
  }

  private async start(
    { tenant, name }: TriggerAddress,
    trigger: TriggerDefinition,
    { id, values, apiAddress }: Occasion,
  ): Promise<string | null> {
    if (trigger.enabled === false) throw new GearboxError('conflict', `The trigger "${name}" is disabled.`);
    const input = triggerInput(trigger, values);
    if (input === undefined) return null;
    this.health.assertRoomForRuns(tenant);
    const caller: Caller = { id: triggerKeyId(name), role: 'runner', tenant };
    const origin = {
      idempotency: id === undefined ? undefined : { key: id, fingerprint: '' },
      apiAddress,
    };
    const planner = graphPlanner(this.engine, caller, { app: trigger.app, input });
    return (await createRun(this.engine, this.platform.outbound, caller, origin, planner)).id;
  }
}
