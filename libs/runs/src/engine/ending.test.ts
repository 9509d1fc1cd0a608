import type { ErrorCode, Graph } from '@gearbox/contracts';
import { MemoryRun } from '../../../../test/support/memory-run';
import { field } from '../store/records';

const work = (id: string) => ({ id, type: 'code', code: 'export default () => 1' });
const loop = (fields: object = {}) => ({ id: 'each', type: 'loop', each: '[0, 1]', nodes: [work('a')], ...fields });
const start = (nodes: object[]) => MemoryRun.start({ nodes } as Graph);

/** Ends the steps in one commit, as a worker does with those that end together. Null is a success. */
function endTogether(run: MemoryRun, codes: Record<string, ErrorCode | null>): Promise<void> {
  return run.change(async (driver) => {
    for (const [node, code] of Object.entries(codes)) {
      await (code
        ? driver.fail(node, { code, message: 'No.', node })
        : driver.settle(node, { status: 'succeeded', output: 1 }));
      await driver.drain();
    }
  });
}

const named = (run: MemoryRun, event: string): string[] =>
  run.events.filter(({ name }) => name === event).map(({ data }) => data.node);

test("a node around the run's failure is not settled by another in the same commit, so a retry can end", async () => {
  const run = await start([loop({ on_error: 'continue' })]);
  await endTogether(run, { 'each/0/a': 'budget_exceeded', 'each/1/a': 'code_failed' });
  expect(run.result).toMatchObject({ status: 'failed', error: { code: 'budget_exceeded' } });
  await run.retry();
  expect(await run.answerAll(() => 1)).toMatchObject({ status: 'succeeded', output: [1, 1] });
});

test('a failure that is handled beside it keeps its outcome', async () => {
  const run = await start([work('a'), { ...work('b'), on_error: 'continue' }]);
  await endTogether(run, { a: 'code_failed', b: 'code_failed' });
  await run.retry();
  expect(run.queued).toEqual(['a']);
});

test("only the nodes around the run's error are announced as failed, after all that ended inside them", async () => {
  const run = await start([loop(), work('other')]);
  await endTogether(run, { 'each/0/a': 'code_failed', other: 'code_failed', 'each/1/a': null });
  expect(named(run, 'step.finished')).toEqual(['each/1/a', 'each/1', 'each/0/a', 'each/0', 'each']);
});

test('a retry starts each open node again, from the outside in', async () => {
  const run = await start([loop()]);
  await endTogether(run, { 'each/0/a': null, 'each/1/a': 'code_failed' });
  run.events.length = 0;
  await run.retry();
  expect(named(run, 'step.started')).toEqual(['each', 'each/1']);
});

test('a retry that leaves a call unknown announces that its node has failed', async () => {
  const run = await start([work('a'), work('b')]);
  await run.change(({ tx }) => ['a', 'b'].forEach((path) => tx.write(field.sent(path), 1)));
  await endTogether(run, { a: 'outcome_unknown' });
  await run.retry({ node: 'a' });
  expect([run.result?.error?.node, named(run, 'step.finished')]).toEqual(['b', ['a', 'b']]);
});

test("a round that an unanswered call kept open is not among its loop's failures", async () => {
  const run = await start([loop({ nodes: [work('a'), work('pay')], max_failures: 1 })]);
  await run.change((driver) => {
    driver.tx.write(field.sent('each/0/pay'), 1);
    return driver.fail('each/0/a', { code: 'code_failed', message: 'No.', node: 'each/0/a' });
  });
  expect(run.result?.error?.code).toBe('outcome_unknown');
  await run.retry({ node: 'each/0/pay', output: 1 });
  await endTogether(run, { 'each/0/a': null, 'each/1/a': 'code_failed' });
  expect(run.result).toMatchObject({ status: 'succeeded', output: [1, { error: { node: 'each/1/a' } }] });
});

test('a retry sets nothing going in a round that fails in that retry', async () => {
  const bad = { id: 'bad', type: 'value', value: '{{ first.missing }}' };
  const nodes = [work('first'), bad, work('pay'), work('beside'), { id: 'ok', type: 'approval', prompt: 'Go?' }];
  const run = await start([loop({ each: '[0]', nodes, max_failures: 1 }), { ...work('after'), depends: ['each'] }]);
  await run.change(({ tx }) => tx.write(field.sent('each/0/pay'), 1));
  await endTogether(run, { 'each/0/first': null });
  expect(run.result?.error?.code).toBe('outcome_unknown');
  run.events.length = 0;
  await run.retry({ node: 'each/0/pay', output: 1 });
  expect([run.queued, run.state.waits]).toEqual([['after'], undefined]);
  expect(named(run, 'step.finished').filter((node) => node === 'each/0/pay')).toHaveLength(1);
  expect(run.outcome('each/0/pay')).toMatchObject({ status: 'succeeded', output: 1 });
});
