import { type ChatRequest, GearboxError, type GraphNode } from '@gearbox/contracts';
import { MemoryRun, snapshotWith } from '../../../../test/support/memory-run';
import { decisionSignal } from '../approval/approval';

type Reply = string | [tool: string, args?: object][];

/** Runs one node on a model that gives `replies` in turn and then repeats the last. The tool `broken` fails. */
async function play(node: object, replies: Reply[]) {
  const graph = { nodes: [{ id: 'a', prompt: 'Go.', ...node } as GraphNode] };
  const run = await MemoryRun.start(graph, null, snapshotWith(['find', 'pay', 'broken']));
  const requests: ChatRequest[] = [];
  const calls: object[] = [];
  const proceed = () =>
    run.answerAll(async ({ kind, input }) => {
      if (kind === 'tool') {
        if (input.tool === 'broken') throw new GearboxError('tool_failed', 'It is broken.');
        return calls.push({ [input.tool]: input.arguments });
      }
      const reply = replies[requests.push(await run.requestOf(input)) - 1] ?? replies.at(-1)!;
      if (kind === 'text') return reply;
      if (typeof reply === 'string') return { message: { role: 'assistant', content: reply }, finish_reason: 'stop' };
      const tool_calls = reply.map(([tool_name, args = {}], index) => ({
        tool_call_id: `c${index}`,
        tool_name,
        arguments: args,
      }));
      return { message: { role: 'assistant', content: '', tool_calls }, finish_reason: 'tool_calls' };
    });
  await proceed();
  const results = () =>
    requests.at(-1)!.messages.flatMap((message) => (message.role === 'tool' ? message.content : []));
  return { run, requests, calls, results, proceed };
}

const agent = (rest: object = {}) => ({ type: 'agent', tools: ['find', 'pay', 'broken'], ...rest });

describe('the agent loop', () => {
  test('runs a turn’s calls, and shows the model each result or failure', async () => {
    const { run, calls, results } = await play(agent(), [[['find', { id: 1 }], ['broken'], ['missing']], 'Done.']);
    expect(run.result).toMatchObject({ status: 'succeeded', output: 'Done.' });
    expect(calls).toEqual([{ find: { id: 1 } }]);
    expect(results()).toEqual(['1', 'Error: It is broken.', expect.stringContaining('There is no tool "missing"')]);
  });

  test('fixed arguments overrule the model’s', async () => {
    const tools = [{ name: 'pay', arguments: { account: 'ours' } }];
    const { calls } = await play(agent({ tools }), [[['pay', { account: 'theirs', sum: 5 }]], 'Paid.']);
    expect(calls).toEqual([{ pay: { account: 'ours', sum: 5 } }]);
  });

  test.each([
    [['pay', { name: 'pay', approval: true, arguments: { account: 'ours' } }]],
    [[{ name: 'pay', approval: true }, { name: 'pay', arguments: { account: 'ours' } }, 'pay']],
  ])('a tool that is listed twice is offered once, with its guard and its fixed arguments', async (tools) => {
    const { run, requests, calls, proceed } = await play(agent({ tools }), [[['pay', { account: 'theirs' }]], 'Paid.']);
    expect([requests[0]!.tools!.map(({ name }) => name), calls]).toEqual([['pay'], []]);
    await run.signal(decisionSignal('a/call-1-1/approval'), { approved: true });
    await proceed();
    expect(calls).toEqual([{ pay: { account: 'ours' } }]);
  });

  test.each([
    ['max_turns', { max_turns: 2 }, [[['find', { n: 1 }]], [['find', { n: 2 }]], 'So far.']],
    ['repeated_call', {}, [[['find']], [['find']], [['find']], 'So far.']],
  ] as [string, object, Reply[]][])(
    'at %s, a last turn without tools answers',
    async (stop_reason, limits, replies) => {
      const { run, requests } = await play(agent(limits), replies);
      expect(run.outcome('a')).toMatchObject({ output: 'So far.', stop_reason });
      expect(requests.map(({ tools }) => tools !== undefined)).toEqual([...replies.slice(1).map(() => true), false]);
    },
  );

  test.each([
    [true, [{ pay: {} }], '1'],
    [false, [], expect.stringContaining('refused')],
  ])('a guarded call waits, and the decision %s reaches the model', async (approved, made, result) => {
    const { run, calls, results, proceed } = await play(agent({ tools: [{ name: 'pay', approval: true }] }), [
      [['pay']],
      'Over.',
    ]);
    expect([run.result, calls]).toEqual([undefined, []]);
    await run.signal(decisionSignal('a/call-1-1/approval'), { approved });
    expect(await proceed()).toMatchObject({ output: 'Over.' });
    expect([calls, results()]).toEqual([made, [result]]);
  });

  test('an empty answer fails, and a retry asks for that turn alone again', async () => {
    const { run, calls, proceed } = await play(agent(), [[['pay']], '', 'Paid.']);
    expect(run.result).toMatchObject({ error: { code: 'model_failed', node: 'a' } });
    await run.retry();
    expect(await proceed()).toMatchObject({ output: 'Paid.' });
    expect(calls).toHaveLength(1);
  });
});

describe('a checked answer', () => {
  const structured = { type: 'llm', output_schema: { type: 'object', required: ['n'] } };

  test('gets one turn to be mended, and may come in a code fence', async () => {
    const { run, requests } = await play(structured, ['{}', '```json\n{"n": 1}\n```']);
    expect(run.result!.output).toEqual({ n: 1 });
    expect(requests[1]!.messages.at(-1)!.content).toContain("must have required property 'n'");
    expect((await play(structured, ['As in {"n": 1}'])).run.result).toMatchObject({ error: { code: 'model_failed' } });
  });

  test('a plan is mended likewise, and its calls run in the order of their dependencies', async () => {
    const subtask = (id: string, depends: string[]) => ({
      id,
      goal: id,
      tool: id,
      arguments: {},
      depends,
      expected_output: '',
    });
    const plan = JSON.stringify([subtask('pay', ['find']), subtask('find', [])]);
    const team = { type: 'team', mode: 'plan_execute', members: [{ name: 'clerk', tools: ['find', 'pay'] }] };
    const { run, calls } = await play(team, ['I would rather not.', `Here it is: ${plan}`, 'All done.']);
    expect([run.result!.output, calls]).toEqual(['All done.', [{ find: {} }, { pay: {} }]]);
  });
});
