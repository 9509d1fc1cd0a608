// What it costs to remove archived runs whose retention has ended, at a usual number and at ten times that.
import { setTimeout as sleep } from 'node:timers/promises';
import { TestPostgres } from '../test/support/postgres';
import { stopProcess, until } from '../test/support/processes';
import { allArchived, withArchivingStack } from './support/archiving';
import { runToSuccess } from './support/lean-client';
import { cpuMs, processesOf, repeat, timed } from './support/measure';

const SHORT_RETENTION_SECONDS = 1;

async function measure(name: string, env: Record<string, string>, runs: number): Promise<void> {
  await withArchivingStack(env, async (stack, db) => {
    await repeat(runs, 64, () => runToSuccess(stack, { app: 'a', input: 'x' }));
    await allArchived(stack);
    await stopProcess(stack.workers[0]!, 'SIGTERM');
    // All of them are due when the next worker starts.
    await sleep(2 * SHORT_RETENTION_SECONDS * 1000);
    await stack.startWorker(undefined, { GEARBOX_RETENTION_SECONDS: `${SHORT_RETENTION_SECONDS}` });

    const count = db.selectFrom('runs').select((row) => row.fn.countAll().as('left'));
    const left = Number((await count.executeTakeFirstOrThrow()).left);
    const before = cpuMs(processesOf(stack));
    const any = db.selectFrom('runs').select('id').limit(1);
    const ms = await timed(() => until(async () => !(await any.executeTakeFirst()), 600_000));
    const cpu = (cpuMs(processesOf(stack)) - before) / left;
    console.log(`${name}, ${runs} runs: ${Math.round((left / ms) * 1000)} a second, ${cpu.toFixed(2)} ms of CPU each`);
  });
}

async function main([usual = 5000]: number[]): Promise<void> {
  const postgres = await TestPostgres.start();
  try {
    for (const runs of [usual, 10 * usual]) {
      await measure('SQLite', {}, runs);
      await measure('PostgreSQL', { DATABASE_URL: await postgres.newDatabase() }, runs);
    }
  } finally {
    await postgres.stop();
  }
}

void main(process.argv.slice(2).map(Number));
