import { OPERATOR_ID } from '@gearbox/catalog';
import type { RunError } from '@gearbox/contracts';
import { opened, startGraph, useEngine } from '../../../../test/support/engine';
import { gate } from '../../../../test/support/gate';
import { RunView } from '../reading/run-view';
import { Runs } from '../runs';
import { EventHub } from '../store/event-hub';
import type { RunAddress } from '../store/keys';
import { field } from '../store/records';
import type { Driver } from './driver';
import { openTasks } from './open-tasks';
import { taskAt } from './tasks';

const error: RunError = { code: 'tool_failed', message: 'No.', node: 'busy/0/work' };

useEngine();

const loop = (id: string) => ({
  id,
  type: 'loop',
  each: 'input',
  concurrency: 3,
  timeout_seconds: 60,
  on_error: 'continue',
  nodes: [{ id: 'work', type: 'code', code: 'export default () => 1' }],
});

async function openSteps(driver: Driver, node: string): Promise<string[]> {
  const open = await openTasks(driver, node, await taskAt(driver, node));
  return open.flatMap(({ path, task }) => (task.kind === 'code' ? path : []));
}

const start = (nodes: object[]) => startGraph(nodes, Array<number>(50).fill(0));

const endNewestStep = (run: RunAddress, node: string) =>
  opened.engine.change(run, async (driver) => {
    const path = (await openSteps(driver, node)).slice(1).at(-1);
    if (path) await driver.settle(path, { status: 'succeeded', output: 1 });
  });

test.each([
  ['timeout', (driver: Driver) => driver.timeOut('busy')],
  ['tool_failed', (driver: Driver) => driver.fail('busy/0/work', error)],
])(
  'a loop is stopped by a %s although a step of it ends during every try, and its neighbour goes on',
  async (code, stop) => {
    const { engine } = opened;
    const run = await start([loop('busy'), loop('other')]);
    let tries = 0;
    await engine.change(run, async (driver) => {
      tries++;
      await stop(driver);
      await endNewestStep(run, 'busy');
    });

    const { nodes } = await (await RunView.read(engine.store, run, 'body')).whole();
    expect([tries, nodes?.busy?.error?.code]).toEqual([4, code]);
    expect(await engine.store.fields(run, [field.task('busy/4')])).toEqual([]);
    await endNewestStep(run, 'other');
    expect(await engine.change(run, (driver) => openSteps(driver, 'other'))).toEqual([
      'other/0/work',
      'other/1/work',
      'other/3/work',
    ]);
  },
);

test('stops in different rounds each halt their own task, and do not conflict with the halts of others', async () => {
  const { engine } = opened;
  const run = await start([{ id: 'outer', type: 'loop', each: '[1, 2]', concurrency: 2, nodes: [loop('busy')] }]);
  const [first, second] = ['outer/0/busy', 'outer/1/busy'];
  const tries = { [first]: 0, [second]: 0 };

  await engine.change(run, async (stopping) => {
    await stopping.timeOut(first);
    await stopping.drain();
    if (++tries[first]! > 1) return;
    const refused = engine.change(run, async (driver) => {
      if (++tries[second]! > 1) throw new Error('given up');
      await driver.timeOut(second);
      await endNewestStep(run, second);
    });
    await expect(refused).rejects.toThrow('given up');
  });

  expect(tries).toEqual({ [first]: 1, [second]: 2 });
  expect((await engine.store.fields(run, [first, second].map(field.halt))).map(([name]) => name)).toEqual([
    field.halt(second),
  ]);
});

test.each(['first', 'second'])('two stops in one commit both apply, while the %s loop is busy', async (busy) => {
  const run = await start([loop('first'), loop('second')]);
  let tries = 0;
  await opened.engine.change(run, async (driver) => {
    tries++;
    for (const node of ['first', 'second']) await driver.fail(`${node}/0/work`, error).then(() => driver.drain());
    await endNewestStep(run, busy);
  });
  const { nodes } = await (await RunView.read(opened.engine.store, run, 'body')).whole();
  expect([tries, nodes?.first?.status, nodes?.second?.status]).toEqual([4, 'failed', 'failed']);
});

test('a move that fails is not put off by the halt of the stop that it causes', async () => {
  const work = (id: string) => ({ id, type: 'code', code: 'export default () => 1' });
  const nodes = [work('first'), work('beside'), { id: 'bad', type: 'value', value: '{{ first.missing }}' }];
  const run = await start([{ id: 'each', type: 'loop', each: '[0, 1]', max_failures: 2, nodes }]);
  // The second commit guesses that no round has failed yet, so its first try conflicts.
  for (const path of ['each/0/first', 'each/1/first'])
    await opened.engine.change(run, (driver) => driver.settle(path, { status: 'succeeded', output: {} }));
  expect(await (await RunView.read(opened.engine.store, run, 'body')).whole()).toMatchObject({
    status: 'succeeded',
    output: [{ error: { node: 'each/0/bad' } }, { error: { node: 'each/1/bad' } }],
  });
});

test('a cancel does not wait for another request to its run that hangs', async () => {
  const { engine, health, platform } = opened;
  const runs = new Runs(engine, new EventHub(engine.store.partitions), health, platform.outbound);
  const run = await start([loop('busy')]);
  const answer = gate();
  const hanging = engine.changeInOrder(run, () => answer.opened, {});
  await runs.cancel({ id: OPERATOR_ID, role: 'admin', tenant: run.tenant }, run.id);
  expect((await RunView.read(engine.store, run)).status).toBe('cancelled');
  answer.open();
  await hanging;
});
