import { GearboxError, stringifyJson } from '@gearbox/contracts';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { LuaScript } from './lua';
import type { Platform } from './platform';
import { META_KEY, otherFormat, STORED_FORMAT, UNFINISHED_COPY } from './stored-format';

const lockedWrite = new LuaScript(__dirname, 'locked-write.lua');
const LOCK_KEY = 'gb:migration';
const LOCK_MS = 5000;
const POLL_MS = 250;
const PROGRESS_MS = 5000;

export type RedisCommand = [name: string, ...args: (string | number)[]];

export interface MigrationContext {
  readonly platform: Platform;
  /** The keys that match a pattern, a page at a time. A key may come twice. Progress goes to the log. */
  readonly scan: (pattern: string) => AsyncIterable<string[]>;
  /** Runs commands as one atomic change. It throws if this process has lost the migration's lock. */
  readonly write: (commands: RedisCommand[]) => Promise<void>;
}

/** One numbered step. It starts again from the top if its process is killed, so it must pass over what is done. */
export interface Migration {
  name: string;
  run(context: MigrationContext): Promise<void>;
}

/** The lock lapses while Redis restarts, or this process is paused. */
class LockLost extends Error {}

/** How many steps have been done. A Redis with no format is new, and needs none. */
async function stepsDone({ redis }: Platform, total: number): Promise<number> {
  const [format, done] = await redis.hmget(META_KEY, 'format', 'migrations');
  if (!format) {
    await redis.multi().hsetnx(META_KEY, 'migrations', total).hsetnx(META_KEY, 'format', STORED_FORMAT).exec();
    return total;
  }
  if (format === UNFINISHED_COPY)
    throw new GearboxError(
      'unavailable',
      'A "gearbox move-redis" to this Redis has not finished. If it has stopped, empty this Redis and run it again.',
    );
  if (Number(format) > STORED_FORMAT || Number(done) > total) throw otherFormat(format);
  return Number(done);
}

async function assertNoOlderProcess({ primaries }: Platform): Promise<void> {
  const older = (await primaries.connectedProcesses()).find(({ format }) => format < STORED_FORMAT);
  if (!older) return;
  throw new GearboxError(
    'unavailable',
    `A Gearbox of format ${older.format} is still running on this Redis, from ${older.address}. Stop every process of that release, then start this one: it migrates the data to format ${STORED_FORMAT}.`,
  );
}

/** Returns early if it loses the lock. */
async function runSteps(platform: Platform, token: string, migrations: Migration[]): Promise<void> {
  const { redis, primaries, log } = platform;
  async function write(commands: RedisCommand[]): Promise<void> {
    const json = stringifyJson(commands.map((command) => command.map(String)));
    if (!(await lockedWrite.run(redis, [LOCK_KEY], [token, LOCK_MS, json]))) throw new LockLost();
  }
  async function* scan(pattern: string): AsyncIterable<string[]> {
    let [count, loggedAt] = [0, Date.now()];
    for await (const keys of primaries.scan(pattern)) {
      yield keys;
      count += keys.length;
      if (Date.now() - loggedAt < PROGRESS_MS) continue;
      log.warn({ keys: count }, 'migrating');
      loggedAt = Date.now();
    }
  }

  const renewal = setInterval(() => void write([]).catch(() => {}), LOCK_MS / 5);
  try {
    // From here on, an older release refuses to start.
    await write([['HSET', META_KEY, 'format', STORED_FORMAT]]);
    for (let done = await stepsDone(platform, migrations.length); done < migrations.length; done++) {
      const migration = migrations[done] as Migration;
      log.warn({ step: done + 1, of: migrations.length, name: migration.name }, 'migrating');
      await migration.run({ platform, scan, write });
      await write([['HSET', META_KEY, 'migrations', done + 1]]);
      // Another process may have finished just before this one got the lock.
      if (done + 1 === migrations.length) log.warn({ format: STORED_FORMAT }, 'migrated');
    }
  } catch (error) {
    if (!(error instanceof LockLost)) throw error;
  } finally {
    clearInterval(renewal);
    await write([['DEL', LOCK_KEY]]).catch(() => {});
  }
}

/** Brings what is stored to this release's format. One process does the work, and the others wait for it. */
export async function migrate(platform: Platform, migrations: Migration[]): Promise<void> {
  for (let polls = 0; (await stepsDone(platform, migrations.length)) < migrations.length; polls++) {
    await assertNoOlderProcess(platform);
    const token = randomUUID();
    if (await platform.redis.set(LOCK_KEY, token, 'PX', LOCK_MS, 'NX')) await runSteps(platform, token, migrations);
    else {
      if (polls === 0) platform.log.warn('waiting for another process to migrate the stored data');
      await sleep(POLL_MS);
    }
  }
}
