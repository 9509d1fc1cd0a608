import { type Caller, OPERATOR_ID } from '@gearbox/catalog';
import { single } from '@gearbox/composites';
import { LIMITS } from '@gearbox/contracts';
import { step } from '@gearbox/graph';
import { startPlatform } from '../../../../test/support/redis';
import { createRun } from '../create-run';
import { type OpenEngine, openEngine } from '../open-engine';
import { RunView } from '../reading/run-view';
import type { RunHeader } from '../store/records';
import { RunTransaction } from '../store/run-transaction';
import { joinConversation } from './conversation';
import type { RunContext } from './run-context';

const caller: Caller = { id: OPERATOR_ID, role: 'admin', tenant: 'test/dev' };
const root = single.task({ name: 'a', task: step('split', { text: '', tokens: 1 }) });

let opened: OpenEngine;
let stopRedis: () => Promise<unknown>;

beforeAll(async () => {
  const { platform, stop } = await startPlatform();
  [opened, stopRedis] = [await openEngine(platform.settings, 'test'), stop];
});
afterAll(async () => {
  opened.health.close();
  await opened.platform.close();
  await stopRedis();
});

async function join(conversation: string, onPlan = () => {}) {
  const { id } = await createRun(opened.engine, opened.platform.outbound, caller, {}, () => {
    onPlan();
    return { kind: 'test', root, input: null, conversation };
  });
  return (await RunView.read(opened.engine.store, { tenant: caller.tenant, id })).header;
}

const cancel = (run: RunHeader) =>
  opened.engine.change(run, async (driver) => void (driver.ending = { status: 'cancelled' }));

test('a run does not begin on what it read before another run of its conversation came and went', async () => {
  const first = await join('c');
  await cancel(first);
  const header = { ...first, id: 'f'.repeat(32) };
  const tx = new RunTransaction(opened.engine.store.newCache(header), header, undefined);
  tx.create(undefined);
  expect(await joinConversation({ tx, header } as RunContext)).toBe(true);
  await cancel(await join('c'));
  expect(await tx.commit()).toEqual({ isStale: true });
});

test('runs that join together are each made once, and line up in the order in which they came', async () => {
  const onPlan = jest.fn();
  const runs = await Promise.all(Array.from({ length: 30 }, () => join('burst', onPlan)));
  expect(onPlan).toHaveBeenCalledTimes(30);
  const queue = await opened.engine.change(runs[0]!, ({ tx, header }) => tx.conversationQueue(header));
  expect(queue).toEqual(runs.map(({ id }) => id));
});

test('a full conversation refuses a run until one has left', async () => {
  const first = await join('full');
  const others = Array.from({ length: LIMITS.queuedTurns - 1 }, (_, index) => `${index}`.padStart(32, '0'));
  await opened.engine.change(first, async ({ tx, header }) => tx.setConversationQueue(header, [first.id, ...others]));
  await expect(join('full')).rejects.toMatchObject({
    code: 'rate_limited',
    message: expect.stringContaining('1000 runs'),
  });
  await cancel(first);
  expect(await join('full')).toMatchObject({ conversation: 'full' });
});

test('the sweeper is told when a turn is handed over, and only then', async () => {
  const { timers, partitions } = opened.engine.store;
  const [first, second] = [await join('relay'), await join('relay')];
  const wake = jest.fn();
  timers.onDue(partitions.ofRun(first.id), wake);
  await cancel(first);
  expect(wake).toHaveBeenCalledTimes(1);
  await cancel(second);
  expect(wake).toHaveBeenCalledTimes(1);
});
