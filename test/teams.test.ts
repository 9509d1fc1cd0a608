import { TestMcpServer } from './doubles/mcp-server';
import { type ModelRequest } from './doubles/model-server';
import { textsOf } from './support/api';
import { api, model, stack, useStack } from './support/fixtures';
import { gate, never } from './support/gate';
import { llm } from './support/nodes';
import { freePort, stopProcess, until } from './support/processes';
import { call, resultsIn, systemOf, wholeText } from './support/turns';

let shop: TestMcpServer;

useStack();
beforeAll(async () => {
  const tools = {
    charge: {
      inputSchema: { properties: { amount: { type: 'number' } }, required: ['amount'] },
      handler: (args: object) => args,
    },
    broken: { handler: () => Promise.reject(new Error('no stock')) },
    hang: { handler: () => never },
  };
  shop = await TestMcpServer.start({ tools });
});
afterAll(() => shop.stop());
beforeEach(async () => {
  shop.calls.length = 0;
  await api.put('/v1/mcp-servers/shop', { transport: 'http', endpoint: shop.url });
});

/** Each agent's instructions are its name, which tells the model who is asking. */
const role = (name: string, fields: object = {}) => ({ name, instructions: name, ...fields });
const team = (mode: string, members: object[], fields: object = {}) => [
  { id: 't', type: 'team', mode, prompt: 'Task: {{ input }}', members, judge: { instructions: 'judge' }, ...fields },
];
const promptsOf = (name: string) =>
  model.requests.filter((request) => systemOf(request) === name).map(({ prompt }) => prompt);

test("in a relay each member gets the one before's output, and the last one speaks", async () => {
  model.reply = (request) => `by ${systemOf(request)}`;
  const run = await api.runGraph(
    team('relay', [role('a'), role('b'), role('c', { instructions: '{{ input }}' })]),
    'c',
  );
  expect(run.output).toBe('by c');
  expect(promptsOf('c')).toEqual(['Task: c\n\nOutput of b:\nby b']);
  expect(textsOf(await api.events(run.id)).t).toBe('by c');
});

test("a limit that stops a member shows on the team's node", async () => {
  model.reply = ({ body }) => (body.tools ? call('charge', { amount: 1 }) : 'so far');
  const run = await api.runGraph(team('relay', [role('a', { tools: ['charge'], max_turns: 1 }), role('b')]), 'x');
  expect(run.nodes!.t!.warnings).toEqual(['a: stopped early (max_turns).']);
});

test('a long conversation is summarised once for the whole team', async () => {
  const summaries = () => model.requests.filter((request) => systemOf(request).startsWith('Summarise'));
  model.reply = (request) =>
    request.prompt === 'long' ? 'word '.repeat(18_000) : summaries().includes(request) ? 'gist' : 'ok';
  for (let turn = 0; turn < 3; turn++) await api.runGraph([llm('a', '{{ input }}')], 'long', { conversation: 'c' });
  const run = await api.runGraph(team('debate', [role('pro'), role('con')]), 'x', { conversation: 'c' });
  expect([run.output, summaries().length]).toEqual(['ok', 2]);
  expect(wholeText(model.requests.at(-1)!)).toMatch(/^judge\nA summary.*gist\nlong\n/s);
});

describe('a debate', () => {
  test('whose judge fails the run shows that judge as failed in the trace', async () => {
    model.reply = (request) => (systemOf(request) === 'judge' ? { status: 400 } : 'the same');
    const run = await api.runGraph(team('debate', [role('pro'), role('con')]), 'x');
    const { spans } = await api.get(`/v1/traces/${run.trace_id}`);
    expect(spans).toContainEqual(expect.objectContaining({ node: 't/judge', status: 'failed' }));
  });

  test('has members answer side by side, then see each other, until max_rounds', async () => {
    const both = gate();
    model.reply = async (request) => {
      if (model.requests.length === 2) both.open();
      await both.opened;
      return `${systemOf(request)}${promptsOf(systemOf(request)).length}`;
    };
    const run = await api.runGraph(team('debate', [role('pro'), role('con')]), 'x');
    expect(run.nodes!.t).toMatchObject({ output: 'judge1', stop_reason: 'max_rounds' });
    expect(promptsOf('pro')).toEqual([
      'Task: x',
      expect.stringMatching(/Your last answer:\npro1.*con:\ncon1/s),
      expect.anything(),
    ]);
    expect(promptsOf('judge')[0]).toMatch(/pro3.*con3/s);
    expect(textsOf(await api.events(run.id))['t/2/con']).toBe('con2');
  });

  test('shows a limit that stopped a member in an earlier round', async () => {
    model.reply = ({ body, prompt }) =>
      body.tools && !prompt.includes('Your last answer') ? call('charge', { amount: 1 }) : 'so far';
    const run = await api.runGraph(team('debate', [role('a', { tools: ['charge'], max_turns: 1 }), role('b')]), 'x');
    expect(run.nodes!.t!.warnings).toEqual(['a: stopped early (max_turns).']);
  });

  const STANCE = '我认为这个方案可行，因为它成本低、风险小，而且团队已经有相关的经验，建议下个季度开始实施';
  test.each([
    [[STANCE, `${STANCE}吧。`], 2],
    [[STANCE, '这个方案的风险太大，我反对现在实施', '这个方案的风险太大，我反对现在实施！'], 3],
    [['Cats chase dogs.', 'Dogs chase cats.', 'dogs chase cats'], 3],
  ])('ends once every member repeats itself: %j', async (answers, rounds) => {
    model.reply = (request) => (systemOf(request) === 'pro' ? answers[promptsOf('pro').length - 1]! : 'no');
    const run = await api.runGraph(team('debate', [role('pro'), role('con')], { max_rounds: 9 }), 'x');
    expect([promptsOf('con').length, run.status, run.nodes!.t!.stop_reason]).toEqual([rounds, 'succeeded', undefined]);
  });
});

describe('plan and execute', () => {
  const subtask = (id: string | number, fields: object = {}) => ({
    id,
    goal: `goal-${id}`,
    expected_output: 'text',
    ...fields,
  });
  const goalOf = ({ prompt }: ModelRequest) => /nothing more: (\S+)/.exec(prompt)?.[1];
  const payer = role('payer', { tools: [{ name: 'charge', arguments: { account: 'ours' } }, 'broken', 'hang'] });
  const nodes = team('plan_execute', [role('writer'), payer], { planner: { instructions: 'planner' } });
  const start = () => api.runGraph(nodes, 'x');

  function plan(plans: unknown[], work = async (request: ModelRequest) => `did ${goalOf(request)}`) {
    model.reply = (request) => {
      if (systemOf(request) === 'judge') return request.prompt;
      if (systemOf(request) !== 'planner') return work(request);
      return `Here it is:\n\`\`\`json\n${JSON.stringify(plans[promptsOf('planner').length - 1] ?? plans.at(-1))}\n\`\`\``;
    };
  }

  test('starts each subtask as soon as those it needs are done, and gives it their results', async () => {
    const slow = gate();
    plan([[subtask(1), subtask(2), subtask(3, { depends: [1], member: 'payer' })]], async (request) => {
      if (goalOf(request) === 'goal-2') await slow.opened;
      if (goalOf(request) === 'goal-3') slow.open();
      return `did ${goalOf(request)}`;
    });
    const run = await start();
    expect(run.output).toMatch(/did goal-1.*did goal-2.*did goal-3/s);
    expect(promptsOf('payer').at(-1)).toMatch(/Result of subtask 1:\ndid goal-1/);
    expect(run.nodes!.t!.stop_reason).toBeUndefined();
  });

  test.each([
    [{ id: 'a' }, 'array'],
    [[subtask('a'), subtask('a')], 'two subtasks'],
    [[subtask('a', { depends: ['b'] }), subtask('b', { depends: ['a'] })], 'cycle'],
    [[subtask('a', { depends: ['z'] })], '"z"'],
    [[subtask('a', { tool: 'charge', member: 'writer' })], 'writer lacks'],
    [[subtask('a', { tool: 'gearbox.list_prompts' })], 'no member has'],
    [[subtask('a', { tool: 'charge', arguments: { amount: 'all' } })], 'must be number'],
  ])('refuses a plan that is still wrong after one repair: %j', async (wrong, cause) => {
    plan([wrong]);
    expect((await start()).error).toMatchObject({ code: 'model_failed', message: expect.stringContaining(cause) });
    expect(model.requests.map(systemOf)).toEqual(['planner', 'planner']);
    expect(promptsOf('planner')[1]).toContain(cause);
  });

  test('asks for a new plan each time that a run which had none is retried', async () => {
    plan(['no', 'no', 'no', 'no', [subtask('a')]]);
    const { id } = await start();
    const retry = () => api.post(`/v1/runs/${id}/retry?wait=50`, {});
    expect([(await retry()).status, promptsOf('planner').length]).toEqual(['failed', 4]);
    expect((await retry()).output).toContain('did goal-a');
  });

  test('replays a run with the plan that its retry gave it, and one that got none with the same failure', async () => {
    plan(['no', 'no', 'no', 'no', [subtask('a')]]);
    const { id } = await start();
    const retry = () => api.post(`/v1/runs/${id}/retry?wait=50`, {});
    const replay = () => api.post(`/v1/runs/${id}/replay?wait=50`);
    const { error } = await retry();
    expect((await replay()).error).toEqual(error);
    const { output } = await retry();
    expect(await replay()).toMatchObject({ status: 'succeeded', output });
    expect(promptsOf('planner')).toHaveLength(5);
  });

  test('plans again after a failure, and does not repeat what has finished', async () => {
    const charge = { tool: 'shop.charge', arguments: { amount: 5, account: 'theirs' } };
    plan([
      [
        subtask('pay', charge),
        subtask('ship', { tool: 'broken', arguments: {} }),
        subtask('tell', { depends: ['ship'] }),
      ],
      [
        subtask('pay-again', { ...charge, tool: 'charge' }),
        subtask('post', { depends: ['pay-again'], member: 'writer' }),
      ],
    ]);
    const run = await start();
    expect(shop.calls.filter(({ name }) => name === 'charge').map((made) => made.arguments)).toEqual([
      { amount: 5, account: 'ours' },
    ]);
    expect(promptsOf('planner')[1]).toContain('no stock');
    expect(promptsOf('writer')).toEqual([expect.stringMatching(/"amount":5.*goal-post/s)]);
    expect(run.nodes!.t).toMatchObject({ output: expect.stringContaining('did goal-post') });
    expect(run.nodes!.t!.stop_reason).toBeUndefined();
  });

  const PAY = { goal: 'Pay', tool: 'charge', arguments: { amount: 5 } };
  const SHIP = subtask('ship', { tool: 'broken', arguments: {} });
  test.each([
    ['with its arguments now known', { goal: 'Pay', tool: 'charge' }, PAY],
    ['as a goal alone', PAY, { goal: 'Pay', member: 'payer' }],
    ['with empty arguments and no tool', ...Array(2).fill({ goal: 'Pay', member: 'payer', arguments: {} })],
    ['with an argument that is fixed', PAY, { ...PAY, goal: 'Pay it', arguments: { amount: 5, account: 'x' } }],
  ])('does not pay twice when the second plan lists the payment %s', async (_how, first, second) => {
    plan([
      [subtask('pay', first), SHIP],
      [subtask('again', second), subtask('post', { member: 'writer' })],
    ]);
    const planned = model.reply;
    model.reply = (request) =>
      systemOf(request) === 'payer' && resultsIn(request).length === 0
        ? call('charge', { amount: 5 })
        : planned(request);
    expect((await start()).output).toContain('did goal-post');
    expect(shop.calls.map(({ name }) => name).sort()).toEqual(['broken', 'charge']);
  });

  test.each([
    ['us', ['eu', 'us']],
    [undefined, ['eu']],
  ])('tells calls apart by their fixed arguments, if the second plan names the member %s', async (member, accounts) => {
    const payers = ['eu', 'us'].map((account) =>
      role(account, { tools: [{ name: 'charge', arguments: { account } }, 'broken'] }),
    );
    plan([
      [subtask('eu', { ...PAY, member: 'eu' }), SHIP],
      [subtask('post'), subtask('again', { ...PAY, member })],
    ]);
    await api.runGraph(team('plan_execute', payers, { planner: { instructions: 'planner' } }), 'x');
    expect(shop.calls.flatMap((made) => made.arguments.account ?? [])).toEqual(accounts);
  });

  test('says so when the output limit cuts the plan off', async () => {
    model.reply = () => ({ text: '[{"id": "a", "go', finishReason: 'length' });
    expect((await start()).error?.message).toContain('output limit');
    expect(promptsOf('planner')[1]).toContain('output limit');
  });

  describe('does not plan again after a member has paid and then failed', () => {
    const charges = () => shop.calls.filter(({ name }) => name === 'charge');

    function payAndFail(declinedCalls = 0) {
      plan([[subtask('pay', { member: 'payer' })]]);
      const planned = model.reply;
      const declined = Array.from({ length: declinedCalls }, (_, n) => ({ name: 'broken', arguments: { n } }));
      model.reply = (request) => {
        if (systemOf(request) !== 'payer') return planned(request);
        const made = resultsIn(request).length;
        if (made < declinedCalls) return { toolCalls: declined };
        return made === declinedCalls ? call('charge', { amount: 5 }) : { status: 400 };
      };
    }

    test('and says so, in a replay too', async () => {
      payAndFail();
      const run = await start();
      expect(run.output).toContain('had called shop.charge, which took effect');
      const ending = { stop_reason: 'subtask_failed', warnings: [expect.stringMatching(/^pay: .*shop\.charge/)] };
      expect(run.nodes!.t).toMatchObject(ending);
      expect((await api.post(`/v1/runs/${run.id}/replay?wait=50`)).nodes.t).toMatchObject(ending);
      expect(charges()).toHaveLength(1);
    });

    test('however many calls came first', async () => {
      payAndFail(50);
      await start();
      expect(charges()).toHaveLength(1);
    });

    test('if only its idempotency key makes the tool safe to repeat', async () => {
      const tools = { charge: { idempotent: true } };
      await api.put('/v1/mcp-servers/shop', { transport: 'http', endpoint: shop.url, tools });
      payAndFail();
      await start();
      expect(charges()).toHaveLength(1);
    });

    test('in a test, where the case answers for the tool', async () => {
      payAndFail();
      await api.put('/v1/apps/crew', { nodes });
      const cases = [{ id: 'a', input: 'x', tools: { 'shop.charge': 'paid' } }];
      await api.put('/v1/test-sets/set', { app: 'crew', checks: [], cases });
      const { output } = await api.post('/v1/apps/crew/tests?wait=50', { test_set: 'set' });
      expect(output.cases[0].calls).toHaveLength(1);
    });
  });

  test('plans again only once, and then says what failed', async () => {
    plan([[subtask('ship', { tool: 'broken', arguments: {} })]]);
    expect((await start()).nodes!.t).toMatchObject({
      output: expect.stringContaining('no stock'),
      stop_reason: 'subtask_failed',
    });
    expect(promptsOf('planner')).toHaveLength(2);
  });

  test('tells the planner and the judge of the subtasks that a failure held up', async () => {
    plan([[subtask('ship', { tool: 'broken', arguments: {} }), subtask('bill', { depends: ['ship'] })], []]);
    const heldUp = 'Subtask bill (goal-bill) was not started';
    expect((await start()).output).toContain(heldUp);
    expect(promptsOf('planner')[1]).toContain(heldUp);
  });

  test('does not go on from a skill that only asked for a parameter', async () => {
    const steps = [{ charge: { tool: 'charge', param_from_user: 'amount' } }];
    await api.put('/v1/skills/pay', { description: 'Pays', steps });
    const after = subtask('tip', { tool: 'charge', arguments: { amount: 1 }, depends: ['pay'] });
    plan([[subtask('pay', { tool: 'skill_pay', arguments: {} }), after], []], async () => '{}');
    const members = [role('payer', { tools: ['charge'], skills: ['pay'] })];
    const run = await api.runGraph(team('plan_execute', members, { planner: { instructions: 'planner' } }), 'x');
    expect([run.stop_reason, shop.calls]).toEqual(['subtask_failed', []]);
    expect(promptsOf('planner')[1]).toContain('give me the amount');
  });

  test('never plans around a call of unknown outcome', async () => {
    await api.put('/v1/mcp-servers/shop', { transport: 'http', endpoint: shop.url, timeout_seconds: 1 });
    plan([[subtask('pay', { tool: 'hang', arguments: {} })]]);
    expect((await start()).error?.code).toBe('outcome_unknown');
    expect(promptsOf('planner')).toHaveLength(1);
  });
});

test('a worker killed in the middle of an agent and of a debate repeats no finished turn', async () => {
  let isAlive = true;
  const turnsOf = (request: ModelRequest) => resultsIn(request).length + 1;
  model.reply = (request) => {
    const name = systemOf(request);
    if (name === 'solo' && turnsOf(request) === 9) return isAlive ? never : 'nine turns';
    if (name === 'solo') return call('charge', { amount: turnsOf(request) });
    return isAlive && name === 'con' && promptsOf('con').length === 2 ? never : `${name}${promptsOf(name).length}`;
  };
  const solo = await api.start({
    graph: { nodes: [{ id: 'a', type: 'agent', instructions: 'solo', prompt: 'Go.', tools: ['charge'] }] },
  });
  const debate = await api.start({
    graph: { nodes: team('debate', [role('pro'), role('con')], { max_rounds: 2 }) },
    input: 'x',
  });
  for await (const { event, data } of api.follow(debate.id))
    if (event === 'step.finished' && data.node === 't/2/pro') break;
  await until(() => promptsOf('solo').length === 9 && promptsOf('con').length === 2);
  await stopProcess(stack.workers[0]!);
  isAlive = false;
  await stack.startWorker();

  expect([(await api.wait(solo.id)).output, (await api.wait(debate.id)).output]).toEqual(['nine turns', 'judge1']);
  expect(['solo', 'pro', 'con'].map((name) => promptsOf(name).length)).toEqual([10, 2, 3]);
  expect(shop.calls.map((made) => made.arguments.amount)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
}, 60_000);

test('a plan is retried where it failed, although its run had to discover a server first', async () => {
  const port = await freePort();
  await api.put('/v1/mcp-servers/late', { transport: 'http', endpoint: `http://127.0.0.1:${port}/mcp` });
  const late = await TestMcpServer.start({ port, tools: { pay: { handler: () => 'paid' } } });
  const plan = JSON.stringify([{ id: 'a', goal: 'Pay', tool: 'pay', arguments: {}, expected_output: 'A receipt' }]);
  model.reply = (request) => (systemOf(request) === 'judge' ? { status: 400 } : plan);
  const { id, status } = await api.runGraph(team('plan_execute', [role('clerk', { tools: ['late.pay'] })]), 'x');
  model.reply = () => 'done';
  const retried = await api.request('POST', `/v1/runs/${id}/retry?wait=50`, {});
  await late.stop();
  expect([status, retried.body.output, late.calls.length]).toEqual(['failed', 'done', 1]);
});
