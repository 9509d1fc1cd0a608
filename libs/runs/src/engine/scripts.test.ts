import { approval, decisionSignal } from '@gearbox/composites';
import { type Flow, script, step, type Task, wait } from '@gearbox/graph';
import { type Answer, MemoryRun, register } from '../../../../test/support/memory-run';
import { field } from '../store/records';

const call = (tool: string) => step('tool', { server: 'shop', tool, arguments: {} });
const ask = approval.task({ prompt: 'Pay?' });
const echo: Answer = ({ path }) => path;

/** Makes this the body of the script `edited`, as a release would. */
function release(body: (flow: Flow) => Promise<unknown>) {
  const edited = script('edited', async (_input, flow: Flow) => ({ output: await body(flow) }));
  register(edited);
  return edited.task(null);
}

const inOrder = (children: Record<string, Task>) => async (flow: Flow) => {
  const outputs = [];
  for (const [name, task] of Object.entries(children)) outputs.push(await flow.run(name, task));
  return outputs;
};

describe('a script that is edited while it waits at an approval', () => {
  async function resumedAs(children: Record<string, Task>) {
    const run = await MemoryRun.start(release(inOrder({ check: call('check'), ask, pay: call('pay') })));
    await run.answerAll(echo);
    release(inOrder(children));
    await run.signal(decisionSignal('ask'), { approved: true });
    const started: string[] = [];
    const result = await run.answerAll(({ path }) => started.push(path));
    return { ...result, started, asked: run.events.filter(({ name }) => name === 'run.waiting').length };
  }
  const count = step('split', { text: '', tokens: 1 });

  test('runs a step that was added in front, and asks once', async () => {
    expect(await resumedAs({ count, check: call('check'), ask, pay: call('pay') })).toMatchObject({
      status: 'succeeded',
      started: ['count', 'pay'],
      asked: 1,
    });
  });

  test('keeps each outcome with its child when they are reordered', async () => {
    const { output } = await resumedAs({ ask, check: call('check'), pay: call('pay') });
    expect(output).toMatchObject([{ approved: true }, 'check', 1]);
  });

  test.each([
    ['a renamed approval', { check: call('check'), confirm: ask, pay: call('pay') }, '"confirm" might repeat "ask"'],
    ['a renamed call', { verify: call('check'), ask, pay: call('pay') }, '"verify" might repeat "check"'],
    ['a child of another kind', { check: count, ask, pay: call('pay') }, '"check" was of the kind tool'],
    ['a child that is gone', { ask }, 'it had started "check"'],
  ])('fails clearly on %s', async (_what, children, message) => {
    expect(await resumedAs(children)).toMatchObject({
      status: 'failed',
      error: { code: 'incompatible_state', message: expect.stringContaining(message) },
      started: [],
      asked: 1,
    });
  });
});

test('an effect happens once, and a pinned value stays, however often the body is replayed', async () => {
  let passes = 0;
  const run = await MemoryRun.start(
    release(async (flow) => {
      const first = flow.pin('pass', ++passes);
      for (const name of ['a', 'b', 'c']) {
        flow.once.think(name);
        await flow.run(name, call(name));
      }
      return [first, passes];
    }),
  );
  expect((await run.answerAll(echo))!.output).toEqual([1, 4]);
  const thoughts = run.events.filter(({ name }) => name === 'step.thinking');
  expect(thoughts.map(({ data }) => data.text)).toEqual(['a\n', 'b\n', 'c\n']);
});

test('work of a kind that this release does not know is left for one that does', async () => {
  const run = await MemoryRun.start(release((flow) => flow.run('new', { kind: 'later', input: 7 })));
  expect(run.result).toBeUndefined();
  register(script('later', async (input: number) => ({ output: input + 1 })));
  await run.change((driver) => driver.makePendingMoves('new'));
  expect(run.result).toMatchObject({ status: 'succeeded', output: 8 });
});

test('a halted script starts nothing, and a retry uses the answer that came meanwhile', async () => {
  const asking = release(inOrder({ first: step('chat', { messages: [] }), second: call('pay') }));
  const outer = script('outer', async (_input, flow: Flow) => ({ output: await flow.run('halted', asking) }));
  register(outer);
  const run = await MemoryRun.start(outer.task(null));
  const haltUntil = (time: number) => run.change(({ tx }) => tx.write(field.halt('halted'), time));
  await haltUntil(Date.now() + 60_000);
  await run.answer(() => 'early');
  expect(run.queued).toEqual([]);

  await run.change((driver) => (driver.ending = { status: 'failed' }));
  await haltUntil(0);
  await run.retry();
  expect(await run.answerAll(() => 'late')).toMatchObject({ status: 'succeeded', output: ['early', 'late'] });
});

test("a person's no counts at once, even where all else is put off", async () => {
  const run = await MemoryRun.start(release(inOrder({ ask, pay: call('pay') })));
  await run.change(({ tx }) => tx.write(field.halt('ask'), Date.now() + 60_000));
  await run.signal(decisionSignal('ask'), { approved: false });
  expect(run.result).toMatchObject({ status: 'failed', error: { code: 'rejected' } });
});

describe('a wait', () => {
  const forSignal = wait({ ms: 1000, signal: 'go', showsWaiting: true });

  test('takes signals in order, also those that came early, and stops the clock meanwhile', async () => {
    const run = await MemoryRun.start(
      release(inOrder({ a: call('a'), one: forSignal, two: forSignal, three: forSignal })),
    );
    await run.signal('go', 1);
    await run.signal('other', 0);
    await run.signal('go', null);
    await run.answerAll(echo);
    expect(run.state).toEqual({ remainingMs: expect.any(Number), waits: [expect.objectContaining({ path: 'three' })] });
    await run.signal('go', 3);
    expect(run.result!.output).toEqual(['a', { body: 1 }, { body: null }, { body: 3 }]);
  });

  test('gives null when its time runs out', async () => {
    const run = await MemoryRun.start(release(inOrder({ nap: wait({ ms: 1000 }), a: call('a') })));
    expect(run.events.map(({ name }) => name)).not.toContain('run.waiting');
    await run.timeOut('nap');
    expect(run.state).toEqual({ deadline: expect.any(Number) });
    expect((await run.answerAll(echo))!.output).toEqual([null, 'a']);
  });
});
