// What archived runs leave in Redis, and how fast a page of runs is found among many, on both databases.
import { type Kysely, sql } from 'kysely';
import { randomUUID } from 'node:crypto';
import type { Tables } from '../libs/runs/src/store/history/schema';
import { digest } from '../libs/runs/src/store/keys';
import { TestPostgres } from '../test/support/postgres';
import type { Stack } from '../test/support/stack';
import { allArchived, withArchivingStack } from './support/archiving';
import { runToSuccess } from './support/lean-client';
import { percentile, redisBytes, repeat, timed } from './support/measure';

const DAY_MS = 24 * 3600 * 1000;
const DAYS = 6;
const APPS = 20;
const ROWS_A_WRITE = 50_000;

async function bytesARun(stack: Stack, runs: number, headers: () => Record<string, string>): Promise<number> {
  const before = redisBytes(stack);
  await repeat(runs, 64, () =>
    runToSuccess({ url: stack.url, key: stack.key, headers: headers() }, { app: 'a', input: 'x' }),
  );
  await allArchived(stack);
  return Math.round((redisBytes(stack) - before) / runs);
}

/** Running a million would take most of an hour, so the rest of the rows are copies of a real one. */
async function fill(db: Kysely<Tables>, rows: number, isSqlite: boolean): Promise<void> {
  const real = await db.selectFrom('runs').selectAll().limit(1).executeTakeFirstOrThrow();
  const first = Date.now() - DAYS * DAY_MS;
  const step = Math.floor(((DAYS - 1) * DAY_MS) / rows);
  const time = sql`cast(${first} as bigint) + n * cast(${step} as bigint)`;
  const id = sql`${isSqlite ? sql`printf('%012x', ${time})` : sql`lpad(to_hex(${time}), 12, '0')`} || ${'0'.repeat(20)}`;
  const status = sql`case when n % 997 = 0 then 'failed' else 'succeeded' end`;
  const fields = sql`replace(replace(${real.fields}, ${real.id}, ${id}), 'succeeded', ${status})`;
  for (let done = 0; done < rows; done += ROWS_A_WRITE)
    await sql`
      with recursive numbers(n) as (
        select cast(${done + 1} as integer) union all select n + 1 from numbers where n < ${done + ROWS_A_WRITE}
      )
      insert into runs (tenant, id, key_id, app, version, status, conversation_digest, is_listed, kept_from, commits, fields)
      select ${real.tenant}, ${id}, ${real.key_id}, 'app' || cast(n % ${APPS} as integer), 1, ${status},
        case when n % 9973 = 0 then ${digest('chat')} else 'other' || (n / 10) end, 1, ${time}, 1, ${fields}
      from numbers`.execute(db);
  // A table that grew run by run would have had this from autovacuum.
  if (!isSqlite) await sql`analyze runs`.execute(db);
}

async function measure(
  name: string,
  env: Record<string, string>,
  [runs, keyedRuns, rows]: [number, number, number],
): Promise<void> {
  await withArchivingStack(env, async (stack, db) => {
    await bytesARun(stack, 1000, () => ({}));
    const plain = await bytesARun(stack, runs, () => ({}));
    console.log(`${name}: Redis keeps ${plain} bytes a run`);
    if (keyedRuns > 0)
      console.log(
        `  and ${await bytesARun(stack, keyedRuns, () => ({ 'idempotency-key': randomUUID() }))} with an idempotency key`,
      );

    await fill(db, rows, !env.DATABASE_URL);
    const day = (ago: number): string => new Date(Date.now() - ago * DAY_MS).toISOString();
    for (const query of [
      '',
      'app=app7',
      'status=failed',
      'app=app7&status=failed',
      `from=${day(4)}&to=${day(3)}`,
      'conversation=chat',
    ]) {
      const times: number[] = [];
      let found = 0;
      await repeat(50, 1, async () =>
        times.push(await timed(async () => (found = (await stack.get(`/v1/runs?limit=50&${query}`)).items.length))),
      );
      console.log(
        `  ?${query}: ${found} runs, p50 ${percentile(times, 0.5).toFixed(1)} ms, p95 ${percentile(times, 0.95).toFixed(1)} ms`,
      );
    }
  });
}

async function main([runs = 5000, keyedRuns = 100_000, rows = 1_000_000]: number[]): Promise<void> {
  await measure('SQLite', {}, [runs, keyedRuns, rows]);
  const postgres = await TestPostgres.start();
  // Idempotency keys are in Redis alone.
  await measure('PostgreSQL', { DATABASE_URL: postgres.url }, [runs, 0, rows]).finally(() => postgres.stop());
}

void main(process.argv.slice(2).map(Number));
