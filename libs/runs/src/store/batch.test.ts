import { type Caller, OPERATOR_ID } from '@gearbox/catalog';
import { single } from '@gearbox/composites';
import { step } from '@gearbox/graph';
import { opened, useEngine } from '../../../../test/support/engine';
import { createRun } from '../create-run';
import { LiveRun } from '../execution/live-run';
import { PoolSlots } from '../execution/pool-slots';
import { countersOf } from './counters';
import { keys, type RunAddress, TIMER_SETS, timerMember } from './keys';
import { field } from './records';
import { RunTransaction } from './run-transaction';

const caller: Caller = { id: OPERATOR_ID, role: 'admin', tenant: 'my-team/prod' };

useEngine();

async function newRun(name = 'a', priority?: 'batch') {
  const root = single.task({ name, task: step('split', { text: '', tokens: 1 }) });
  const plan = { kind: 'test', root, input: null, priority };
  const { id } = await createRun(opened.engine, opened.platform.outbound, caller, {}, () => plan);
  return { tenant: caller.tenant, id };
}

const transactionOn = (run: Awaited<ReturnType<typeof newRun>>, epoch?: number) =>
  new RunTransaction(opened.engine.store.newCache(run), run, epoch);

test('a queued job says only whose it is, its worker gets the rest from its id, and its slot is free once it has ended', async () => {
  const [usual, patient] = [await newRun('0-a-1'), await newRun('b', 'batch')];
  const slots = new PoolSlots('llm', 10, opened.engine.store.partitions.all);
  await slots.start();
  expect(slots.arrivals.map(({ job }) => job.data)).toEqual([
    { run: keys.run(usual), path: '0-a-1', epoch: 0, attempts: 0, lane: 'my-team:interactive' },
    { run: keys.run(patient), path: 'b', epoch: 0, attempts: 0, lane: 'my-team:batch' },
  ]);
  const { lanes } = JSON.parse((await opened.platform.redis.get('gb:queue:llm:shares'))!);
  expect(Object.keys(lanes).sort()).toEqual(['my-team:batch', 'my-team:interactive']);

  // The next batch may go out before the ended job's processor has released it.
  const [feed, arrival] = [slots.feeds[0]!, slots.arrivals[0]!];
  const ending = transactionOn(usual, 0);
  ending.hold(arrival.job.lease, true);
  await ending.commit();
  const offered = slots.offerTo(feed).free;
  slots.release(arrival);
  expect([offered, slots.offerTo(feed).free]).toEqual([9, 9]);
  await slots.close();
});

test("a commit that relies on a run's counters conflicts with one before it in the same batch", async () => {
  const run = await newRun();
  const [late, relying] = [transactionOn(run), transactionOn(run, 0)];
  late.write(field.note('late'), 1);
  await relying.counters();
  const verdicts = await Promise.all([late.commit(), relying.commit()]);
  expect(verdicts).toEqual([true, { values: [expect.any(String)] }]);
  const [found] = (verdicts[1] as { values: string[] }).values;
  expect(countersOf(JSON.parse(found!)).commits).toBe(2);
});

test.each([{}, { open: 2 }, { floors: 1 }, { open: 0, floors: 3, floorEnd: 140 }])(
  'counters that were stored by name, with %j, are the same after a commit has listed them',
  async (optional) => {
    const run = await newRun();
    const spending = { inputTokens: 7, outputTokens: 8, nanoUsd: 2 ** 52 + 1, unpricedCalls: 10, estimatedCalls: 11 };
    const named = { epoch: 1, events: 2, steps: 3, attempts: 4, ...spending, ...optional };
    await opened.platform.redis.hset(keys.run(run), field.counters, JSON.stringify(named));
    for (const _ of [1, 2]) await transactionOn(run, 1).commit();
    expect(await transactionOn(run).counters()).toStrictEqual({ ...named, commits: 2, bytes: 0 });
  },
);

test('each commit of a batch writes its own fields, however many, and one that conflicts writes none', async () => {
  const runs = [await newRun(), await newRun(), await newRun(), await newRun()];
  const sizes = [1000, 7, 1001, 5000];
  const transactions = runs.map((run, index) => {
    const tx = transactionOn(run, index === 1 ? 5 : 0);
    for (let n = 0; n < sizes[index]!; n++) tx.write(field.note(`${n}`), index);
    return tx;
  });
  expect(await Promise.all(transactions.map((tx) => tx.commit()))).toEqual([true, { isOver: true }, true, true]);
  for (const [index, run] of runs.entries()) {
    const notes = Object.entries(await opened.platform.redis.hgetall(keys.run(run))).filter(([name]) =>
      name.startsWith(field.note('')),
    );
    expect(notes.map(([, value]) => value)).toEqual(Array(index === 1 ? 0 : sizes[index]).fill(`${index}`));
  }
});

test('jobs that end together leave the others active in their order, and none can end twice', async () => {
  const { redis } = opened.platform;
  const slots = new PoolSlots('llm', 100, opened.engine.store.partitions.all);
  const names = ['slow', 'b', 'slower', 'd', 'stalled', 'f', 'slowest', 'h'];
  const runs: RunAddress[] = [];
  for (const name of names) runs.push(await newRun(name));
  await slots.start();
  const leases = slots.arrivals.slice(-names.length).map(({ job }) => job.lease);
  await redis.lrem('gb:queue:llm:active', 1, leases[4]!.id);
  await redis.rpush('gb:queue:llm:wait', leases[4]!.id);
  const before = await redis.lrange('gb:queue:llm:active', 0, -1);

  const ending = [1, 3, 4, 5, 7];
  const verdicts = await Promise.all(
    [...ending, 3].map((index) => {
      const tx = transactionOn(runs[index]!, 0);
      tx.hold(leases[index]!, true);
      return tx.commit();
    }),
  );
  await slots.close();

  expect(verdicts).toEqual([...ending.map(() => true), { lost: [0] }]);
  const ended = ending.map((index) => leases[index]!.id);
  expect(await redis.lrange('gb:queue:llm:active', 0, -1)).toEqual(before.filter((id) => !ended.includes(id)));
  expect(await redis.llen('gb:queue:llm:wait')).toBe(0);
  expect(await Promise.all(leases.map(({ id }) => redis.exists(`gb:queue:llm:${id}`)))).toEqual([
    1, 0, 1, 0, 0, 0, 1, 0,
  ]);
});

test("a batch's changes to a sorted set apply in their order, without those of a commit that conflicts", async () => {
  const run = await newRun();
  const changes: [epoch: number, change: (tx: RunTransaction) => void][] = [
    [0, (tx) => ['moved', 'cleared', 'again'].forEach((subject) => tx.setTimer('move', 1, subject))],
    [0, (tx) => ['cleared', 'again'].forEach((subject) => tx.clearTimer('move', subject))],
    [5, (tx) => tx.setTimer('move', 2, 'refused')],
    [0, (tx) => ['again', 'moved'].forEach((subject, index) => tx.setTimer('move', 3 + index, subject))],
  ];
  await Promise.all(
    changes.map(([epoch, change]) => {
      const tx = transactionOn(run, epoch);
      change(tx);
      return tx.commit();
    }),
  );
  const member = (subject: string) => timerMember({ kind: 'move', ...run, subject });
  expect(await opened.platform.redis.zrange(TIMER_SETS.moves, 0, '-1', 'WITHSCORES')).toEqual([
    member('again'),
    '3',
    member('moved'),
    '4',
  ]);
});

test("a small run's events take little memory once it has ended, and more can follow them", async () => {
  const { redis } = opened.platform;
  const run = await newRun();
  const [ending, late] = [transactionOn(run, 0), transactionOn(run)];
  ending.endEpoch();
  ending.emit('run.finished', null);
  await ending.commit();
  expect(await redis.memory('USAGE', keys.events(run))).toBeLessThan(2000);
  expect((await redis.keys(`${keys.run(run)}*`)).sort()).toEqual([keys.run(run), keys.events(run)]);

  late.emit('step.reset', { node: 'a' });
  await late.commit();
  expect(await opened.engine.store.entries(run, 0)).toEqual([
    [1, `run.started {"run_id":"${run.id}"}`],
    [2, 'run.finished null'],
    [3, 'step.reset {"node":"a"}'],
  ]);
});

test('a report that fills the cache still learns from its conflict', async () => {
  const run = await newRun();
  const slots = new PoolSlots('llm', 100, opened.engine.store.partitions.all);
  await slots.start();
  await slots.close();
  await opened.platform.redis.hset(keys.run(run), field.passageCount(), 7);
  const live = new LiveRun(opened.engine, keys.run(run), 0);
  const guesses: number[] = [];
  await live.report({
    lease: slots.arrivals.at(-1)!.job.lease,
    apply({ tx }) {
      if (guesses.push(tx.guessNumber(field.passageCount())) < 5) live.cache.set(field.note('large'), '0', 0, 2 ** 26);
    },
  });
  expect(guesses).toEqual([0, 7]);
});
