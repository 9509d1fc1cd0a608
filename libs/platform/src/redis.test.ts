import { until } from '../../../test/support/processes';
import { TestRedis } from '../../../test/support/redis';
import { connectRedis, createLog, readSettings } from '.';

test('a Redis that is loading its data is waited for past the time that a silent one gets, and used once it is done', async () => {
  const slowly = ['--key-load-delay', '20000', '--loading-process-events-interval-bytes', '1024'];
  const server = await TestRedis.start([...slowly, '--rdbcompression', 'no']);
  const log = createLog('silent');
  const warn = jest.spyOn(log, 'warn');
  try {
    server.command('EVAL', "for i = 1, 5000 do redis.call('SET', i, string.rep('x', 1024)) end", '0');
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
    const connecting = connectRedis(readSettings({ REDIS_URL: server.url }), log);
    await until(() => /name=gearbox.* cmd=info/.test(server.command('CLIENT', 'LIST')));
    for (let polls = 1; polls <= 4; polls++) {
      jest.advanceTimersByTime(4000);
      await until(() => warn.mock.calls.length >= polls);
    }
    expect(warn).toHaveBeenCalledWith({ percent: expect.any(Number) }, 'Redis is loading its data; waiting for it');

    server.command('CONFIG', 'SET', 'key-load-delay', '0');
    await loaded;
    jest.advanceTimersByTime(1000);
    const redis = await connecting;
    expect(await redis.dbsize().finally(() => redis.disconnect())).toBe(5000);
  } finally {
    jest.useRealTimers();
    await server.stop();
  }
});
