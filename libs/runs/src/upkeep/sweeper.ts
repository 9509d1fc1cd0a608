import { GearboxError } from '@gearbox/contracts';
import { LuaScript } from '@gearbox/platform';
import { setTimeout as sleep } from 'node:timers/promises';
import { closeApproval } from '../engine/approvals';
import type { Driver } from '../engine/driver';
import type { Engine } from '../engine/engine';
import { FINISHED, type Timer, TIMERS, WEBHOOKS } from '../store/keys';
import { field } from '../store/records';
import { archive, expire } from './archive';
import type { RedisHealth } from './redis-health';
import { deliverWebhook } from './webhooks';

const claimDue = new LuaScript(__dirname, 'claim-due.lua');
const LEASE_MS = 10_000;
/** Even when memory is short, a run stays this long for its late commits and its readers. */
const SHORTEST_STAY_MS = 3000;

interface Sweep {
  key: string;
  pollMs: number;
  mostAtOnce: number;
  /** How long after its time an entry is due. */
  ageMs?: () => number;
}

async function timeOutRun(driver: Driver): Promise<void> {
  const { deadline } = await driver.state();
  if (deadline === undefined || deadline > driver.tx.now) return;
  driver.ending = {
    status: 'failed',
    error: {
      code: 'timeout',
      message: `The run did not finish within ${driver.header.timeoutMs / 1000} s.`,
      node: null,
    },
  };
}

async function timeOutTask(driver: Driver, path: string): Promise<void> {
  const { kind, timeoutMs = 0, voice = path } = await driver.task(path);
  if (kind !== 'approval')
    return driver.fail(path, {
      code: 'timeout',
      message: `The node did not finish within ${timeoutMs / 1000} s.`,
      node: voice,
    });
  await closeApproval(driver, path);
  return driver.fail(path, { code: 'rejected', message: 'Nobody decided the approval in time.', node: path });
}

/** Does what runs are owed at a later time. Every worker runs one. */
export class Sweeper {
  private isClosed = false;

  constructor(
    private readonly engine: Engine,
    private readonly health: RedisHealth,
  ) {}

  start(): void {
    const stayMs = this.engine.platform.settings.GEARBOX_ARCHIVE_AFTER_SECONDS * 1000;
    void this.sweep({ key: TIMERS, pollMs: 100, mostAtOnce: 200 });
    void this.sweep({ key: WEBHOOKS, pollMs: 250, mostAtOnce: 1000 });
    void this.sweep({
      key: FINISHED,
      pollMs: 500,
      mostAtOnce: 32,
      ageMs: () => (this.health.isMemoryShort ? Math.min(stayMs, SHORTEST_STAY_MS) : stayMs),
    });
  }

  close(): void {
    this.isClosed = true;
  }

  private async sweep({ key, pollMs, mostAtOnce, ageMs = () => 0 }: Sweep): Promise<void> {
    const { redis, log } = this.engine.platform;
    const underWay = new Set<Promise<unknown>>();
    while (!this.isClosed) {
      const room = mostAtOnce - underWay.size;
      const cutoff = Date.now() - ageMs();
      const due = await claimDue.run<string[]>(redis, [key], [cutoff, cutoff + LEASE_MS, room]).catch(() => []);
      for (const member of due) {
        const handling: Promise<unknown> = this.handle(member)
          .catch((error: unknown) => {
            if (error instanceof GearboxError && error.code === 'not_found') return redis.zrem(key, member);
            throw error;
          })
          .catch((error: unknown) =>
            log.warn({ err: error, timer: member }, 'could not handle a timer; it will come due again'),
          )
          .finally(() => underWay.delete(handling));
        underWay.add(handling);
      }
      await (due.length === room ? Promise.race(underWay) : sleep(pollMs));
    }
  }

  private handle(member: string): Promise<void> {
    const [kind, tenant, id, path] = JSON.parse(member) as Timer;
    if (kind === 'webhook') return deliverWebhook(this.engine, { tenant, id }, path);
    return this.engine.change({ tenant, id }, async (driver) => {
      if (kind === 'archive') return archive(driver);
      if (kind === 'expire') return expire(driver);
      if (kind === 'deadline') return timeOutRun(driver);
      driver.tx.command('ZREM', TIMERS, member);
      if ((await driver.state()).end || (await driver.tx.loadOne(field.outcome(path)))) return undefined;
      return kind === 'wake' ? driver.catchUp(path) : timeOutTask(driver, path);
    });
  }
}
