import { DUE_TRIGGERS_KEY, dueTrigger, TRIGGERS_PREFIX } from '@gearbox/catalog';
import { type Firing, parseJson, stringifyJson, type Tenant } from '@gearbox/contracts';
import { LuaScript, type RedisClient, writeEvenIfFull } from '@gearbox/platform';
import { keys } from './keys';

const claimTriggers = new LuaScript(__dirname, 'claim-triggers.lua');
const recordFiring = new LuaScript(__dirname, 'record-firing.lua');
const releaseTrigger = new LuaScript(__dirname, 'release-trigger.lua');

const WATCH_KEY = `${TRIGGERS_PREFIX}watch`;
const LEASE_MS = 5000;
const FIRINGS_KEPT = 1000;

export interface TriggerAddress {
  tenant: Tenant;
  name: string;
}

export interface TriggerLease extends TriggerAddress {
  until: number;
  /** The latest times for which no worker looked at the triggers. A queued tick may be older than several. */
  outages: { from: number; to: number }[];
  apiAddress?: string;
}

/** How far a schedule has been followed. */
export interface Progress {
  /** The cron and time zone, while it is enabled. */
  schedule?: string;
  /** The tick to fire next. */
  next?: number;
  lastRun?: string;
}

export class TriggerStore {
  constructor(private readonly redis: RedisClient) {}

  /** Workers start the runs of schedules, and learn from this where signals are to be sent. */
  async announceApi(address: string): Promise<void> {
    await writeEvenIfFull(this.redis, 'HSET', WATCH_KEY, 'apiAddress', address);
  }

  async claim(count: number): Promise<TriggerLease[]> {
    const now = Date.now();
    const until = now + LEASE_MS;
    const [due, outages, apiAddress] = await claimTriggers.run<[string[], string | null, string | null]>(
      this.redis,
      [DUE_TRIGGERS_KEY, WATCH_KEY],
      [now, until, count],
    );
    return due.map((entry) => {
      const [tenant, name] = entry.split(' ') as [Tenant, string];
      return {
        tenant,
        name,
        until,
        outages: parseJson(outages ?? '[]') as TriggerLease['outages'],
        apiAddress: apiAddress ?? undefined,
      };
    });
  }

  async progressOf({ tenant, name }: TriggerAddress): Promise<Progress> {
    return parseJson((await this.redis.get(keys.trigger(tenant, name))) ?? '{}') as Progress;
  }

  async release(
    { tenant, name, until }: TriggerLease,
    next: number | 'idle' | 'deleted',
    progress: Progress = {},
  ): Promise<void> {
    await releaseTrigger.run(
      this.redis,
      [DUE_TRIGGERS_KEY, keys.trigger(tenant, name), keys.firings(tenant, name), WATCH_KEY],
      [dueTrigger(tenant, name), until, next, stringifyJson(progress)],
    );
  }

  /** The same firing counts once. With `replaces`, so does any other of its time. */
  async record({ tenant, name }: TriggerAddress, firing: Firing, { replaces = false } = {}): Promise<void> {
    const args = [Date.parse(firing.at), stringifyJson(firing), FIRINGS_KEPT, String(replaces)];
    await recordFiring.run(this.redis, [keys.firings(tenant, name)], args);
  }

  /** Newest first. */
  async firings({ tenant, name }: TriggerAddress): Promise<Firing[]> {
    return (await this.redis.zrevrange(keys.firings(tenant, name), 0, -1)).map((json) => parseJson(json) as Firing);
  }
}
