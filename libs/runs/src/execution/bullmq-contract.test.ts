// What Gearbox relies on in BullMQ: the layout of its keys, its stalled-job check, and the backend methods of its worker.
import { type Caller, OPERATOR_ID } from '@gearbox/catalog';
import { single } from '@gearbox/composites';
import { step, type Steps } from '@gearbox/graph';
import { Queue, RedisQueueBackend, Worker } from 'bullmq';
import { gate } from '../../../../test/support/gate';
import { until } from '../../../../test/support/processes';
import { startPlatform } from '../../../../test/support/redis';
import { createRun } from '../create-run';
import { openEngine } from '../open-engine';
import { RunContents } from '../reading/run-contents';
import { RunView } from '../reading/run-view';
import { QUEUE_PREFIX } from '../store/keys';
import { PoolSlots } from './pool-slots';
import { Pools, WORKER_OPTIONS } from './pools';

const caller: Caller = { id: OPERATOR_ID, role: 'admin', tenant: 'test/dev' };

/** Notes each method of BullMQ's own backend that is reached. */
function watchStockBackend() {
  const prototype = RedisQueueBackend.prototype as unknown as Record<string, () => unknown>;
  const spies = Object.entries(Object.getOwnPropertyDescriptors(prototype))
    .filter(([name, { value }]) => name !== 'constructor' && typeof value === 'function')
    .map(([name]) => [name, jest.spyOn(prototype, name)] as const);
  return () => spies.filter(([, spy]) => spy.mock.calls.length > 0).map(([name]) => name);
}

test('a job that our script enqueues is one that BullMQ counts, reads, takes back when it stalls, and runs', async () => {
  const { platform: settingsOnly, stop } = await startPlatform();
  const [lost, serving] = [
    await openEngine(settingsOnly.settings, 'lost'),
    await openEngine(settingsOnly.settings, 'serving'),
  ];
  const { engine, platform, metrics } = serving;
  const queue = new Queue('llm', { connection: platform.redis, prefix: QUEUE_PREFIX });
  let worker: Worker | undefined;
  let pools: Pools | undefined;
  try {
    const root = single.task({ name: 'a', task: step('split', { text: '', tokens: 1 }) });
    const { id } = await createRun(engine, platform.outbound, caller, {}, () => ({
      kind: 'test',
      root,
      input: null,
    }));
    const address = { tenant: caller.tenant, id };
    const [job] = await queue.getWaiting();
    expect(job).toMatchObject({ id: `${id}-0-a`, name: 'split', data: { tenant: 'test/dev' } });

    const slots = new PoolSlots('llm', 1, lost.engine.store.partitions.all);
    await slots.start();
    await slots.close();
    expect(await queue.getJobCounts('waiting', 'active')).toEqual({ waiting: 0, active: 1 });
    // As if its time without a lock were over.
    await platform.redis.hset(`${QUEUE_PREFIX}:llm:${job!.id}`, 'processedOn', 0);

    const stockCalls = watchStockBackend();
    const { opened, open } = gate();
    const split = jest.fn(() => opened.then(() => [0]));
    const steps = { split } as unknown as Steps;
    pools = new Pools(engine, steps, metrics, new Map([['llm', 1]]));
    worker = new Worker('llm', (taken) => pools!.process('llm', taken.id!), {
      ...WORKER_OPTIONS,
      connection: platform.redis,
    });
    await pools.start();

    const lock = `${QUEUE_PREFIX}:llm:${job!.id}:lock`;
    await until(() => split.mock.calls.length > 0);
    await platform.redis.persist(lock);
    await until(async () => (await platform.redis.pttl(lock)) > 0);
    open();
    await until(async () => (await RunView.read(engine.store, address)).status === 'succeeded');
    const attempts = await (await RunContents.read(engine.store, address)).attempts();
    expect(attempts.map(({ status }) => status)).toEqual(['crashed', 'succeeded']);
    // Any other method would fetch, finish or renew a job behind the commit script's back.
    expect(stockCalls().sort()).toEqual([
      'forQueue',
      'forwardConnectionEvents',
      'moveStalledJobsToWaitArgs',
      'waitUntilReady',
    ]);
    expect(await queue.getJobCountByTypes('waiting', 'active', 'delayed', 'completed', 'failed')).toBe(0);
  } finally {
    await pools?.drain(0);
    await Promise.all([worker?.close(true), queue.close()]);
    for (const { health, platform: opened } of [lost, serving]) {
      health.close();
      await opened.close();
    }
    await stop();
  }
});
