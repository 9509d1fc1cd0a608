import { Redis } from 'ioredis';
import { TestCluster } from '../../../test/support/cluster';
import { until } from '../../../test/support/processes';
import { TestRedis } from '../../../test/support/redis';
import { connectRedis, createLog, readSettings } from '.';

const SLOW_TO_LOAD = '--key-load-delay 20000 --loading-process-events-interval-bytes 1024 --rdbcompression no'.split(
  ' ',
);
const KEYS = 5000;

const fill = (server: TestRedis) =>
  server.command('EVAL', `for i = 1, ${KEYS} do redis.call('SET', '{a}' .. i, string.rep('x', 1024)) end`, '1', '{a}');

async function expectToBeWaitedFor(server: TestRedis, url: string, untilServing = async (): Promise<unknown> => true) {
  const log = createLog('silent');
  const warn = jest.spyOn(log, 'warn');
  fill(server);
  server.command('BGREWRITEAOF');
  await until(() => server.command('INFO', 'persistence').includes('aof_rewrite_in_progress:0'));
  await server.kill();
  const loaded = server.launch();
  await new Promise((begun) =>
    server.process.stdout!.on('data', (text: Buffer) => text.includes('Loading RDB') && begun(0)),
  );
  // A client that goes by this estimate would sleep long past the end of the load.
  await until(() => /loading_eta_seconds:\d\d/.test(server.command('INFO', 'persistence')));

  jest.useFakeTimers({ doNotFake: ['Date', 'nextTick', 'setImmediate'] });
  const connecting = connectRedis(readSettings({ REDIS_URL: url }), log);
  await until(() => /name=gearbox.* cmd=info/.test(server.command('CLIENT', 'LIST')));
  for (let polls = 1; polls <= 4; polls++) {
    jest.advanceTimersByTime(4000);
    await until(() => warn.mock.calls.length >= polls);
  }
  expect(warn).toHaveBeenCalledWith({ percent: expect.any(Number) }, 'Redis is loading its data; waiting for it');

  server.command('CONFIG', 'SET', 'key-load-delay', '0');
  await loaded;
  await untilServing();
  jest.advanceTimersByTime(1000);
  const redis = await connecting;
  expect(await redis.dbsize().finally(() => redis.disconnect())).toBe(KEYS);
}

afterEach(() => jest.useRealTimers());

test('a Redis that is loading its data is waited for past the time that a silent one gets, and used once it is done', async () => {
  const server = await TestRedis.start(SLOW_TO_LOAD);
  await expectToBeWaitedFor(server, server.url).finally(() => server.stop());
});

test('so is a node of a cluster other than the one in REDIS_URL', async () => {
  const cluster = await TestCluster.start({ primaries: 1, args: SLOW_TO_LOAD });
  try {
    const { url } = await cluster.addPrimary();
    await expectToBeWaitedFor(cluster.nodes[0]!, url, () => cluster.untilSettled());
  } finally {
    await cluster.stop();
  }
});

test('a command waits when Redis begins to load under an open connection, as a demoted primary does', async () => {
  const server = await TestRedis.start([...SLOW_TO_LOAD, '--enable-debug-command', 'yes']);
  const redis = await connectRedis(readSettings({ REDIS_URL: server.url }), createLog('silent'));
  const reloader = new Redis(server.url);
  try {
    fill(server);
    const reloaded = reloader.call('DEBUG', 'RELOAD');
    await until(() => /^loading:1/m.test(server.command('INFO', 'persistence')));
    const counted = Promise.allSettled([redis.incr('count')]);
    await until(() => server.command('INFO', 'errorstats').includes('errorstat_LOADING'));
    server.command('CONFIG', 'SET', 'key-load-delay', '0');
    await reloaded;
    expect(await counted).toEqual([{ status: 'fulfilled', value: 1 }]);
  } finally {
    for (const client of [redis, reloader]) client.disconnect();
    await server.stop();
  }
});
