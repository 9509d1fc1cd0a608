import { Redis } from 'ioredis';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { say } from './support/nodes';
import { stopProcess, until } from './support/processes';
import { CLI, Stack } from './support/stack';
import { readFixture } from './upgrade/fixture';

const { recording, env, restore } = readFixture(1);
const runKey = (id: string) => `gb:{default}:dev:run:${id}`;
const format = ({ redis }: Stack) => redis.command('HGET', 'gb:meta', 'format');

/** Starts Gearbox on the fixture, after `before` has had its turn with the old data. */
async function upgraded(before: (stack: Stack, redis: Redis) => Promise<void>, after: (stack: Stack) => Promise<void>) {
  async function prepare(stack: Stack) {
    await restore(stack);
    const redis = new Redis(stack.redis.url);
    await before(stack, redis).finally(() => redis.disconnect());
  }
  const stack = await Stack.start({ cluster: false, env, prepare, workers: ['retrieve', 'retrieve'] });
  await after(stack).finally(() => stack.stop());
}

test.concurrent(
  'a migration outlasts its lock, and if it is killed goes on at the next start, in one of the processes',
  async () => {
    const copies = Array.from({ length: 3000 }, (_, index) => index.toString(16).padStart(32, '0'));
    const countOld = async (redis: Redis) =>
      (await Promise.all(copies.map((id) => redis.hexists(runKey(id), 'head')))).filter(Boolean).length;

    await upgraded(
      async (stack, redis) => {
        await Promise.all(copies.map((id) => redis.copy(runKey(recording.runs.approval!), runKey(id))));
        const first = fork(CLI, ['api'], { env: stack.env, execArgv: [], silent: true });
        await until(() => redis.exists('gb:migration'));
        // As when Redis restarts, and takes longer to load than the lock lasts.
        await redis.del('gb:migration');
        await until(async () => first.exitCode !== null || (await redis.exists('gb:migration')));
        expect(first.exitCode).toBeNull();
        await until(async () => (await countOld(redis)) < copies.length);
        await stopProcess(first);
        expect(await countOld(redis)).toBeGreaterThan(0);
      },
      async (stack) => {
        const redis = new Redis(stack.redis.url);
        expect(await countOld(redis).finally(() => redis.disconnect())).toBe(0);
        expect(stack.log.match(/"msg":"migrated"/g)).toHaveLength(1);
        expect(stack.log).toContain('"step":2');
        expect(stack.log).not.toContain('"step":1');
        for (const id of [copies[0], copies.at(-1)])
          expect((await stack.get(`/v1/runs/${id}`)).nodes.ok.status).toBe('waiting');
      },
    );
  },
);

test.concurrent('nothing is migrated on a full Redis or beside an older process, whose script fails afterwards', () =>
  upgraded(
    async (stack, redis) => {
      await redis.config('SET', 'maxmemory', 1);
      await expect(stack.startWorker()).rejects.toThrow(/^Redis is full.*maxmemory.*\n$/m);
      await redis.config('SET', 'maxmemory', 0);
      await redis.client('SETNAME', 'gearbox-on-sqlite');
      await expect(stack.startWorker()).rejects.toThrow('A Gearbox of format 1 is still running');
      expect(format(stack)).toBe('1');
    },
    async (stack) => {
      expect(format(stack)).toBe('2');
      expect(stack.redis.command('GET', 'gb:queue:llm:lanes')).toContain('WRONGTYPE');
    },
  ),
);

test.concurrent('a process under which the format has changed stops, and writes nothing', async () => {
  const stack = await Stack.start({ cluster: false });
  try {
    await stack.addModels('http://127.0.0.1:1/v1');
    const exits = [stack.api, ...stack.workers].map((child) => once(child, 'close'));
    stack.redis.command('HSET', 'gb:meta', 'format', '3');
    await stack.start({ graph: { nodes: [say('a', 'late')] } }).catch(() => {});
    expect((await Promise.all(exits)).map(([code]) => code)).toEqual([1, 1]);
    expect(stack.log).toContain('holds data in format 3');
    expect(stack.redis.command('KEYS', runKey('*'))).toBe('');
  } finally {
    await stack.stop();
  }
});
