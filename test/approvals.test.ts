import { TestMcpServer } from './doubles/mcp-server';
import type { Api, Body } from './support/api';
import { actAs, api, model, stack, useStack } from './support/fixtures';
import { never } from './support/gate';
import { llm, say, tool } from './support/nodes';
import { until } from './support/processes';
import { call, inTurns, resultsIn } from './support/turns';

useStack();
let shop: TestMcpServer;
const inputSchema = { properties: { amount: { type: 'number' }, account: { type: 'string' } } };
const addShop = (to: Api) => to.put('/v1/mcp-servers/shop', { transport: 'http', endpoint: shop.url });

beforeAll(async () => {
  shop = await TestMcpServer.start({
    tools: { pay: { inputSchema, handler: () => 'paid' }, hang: { handler: () => never } },
  });
});
afterAll(() => shop.stop());
beforeEach(async () => {
  shop.calls.length = 0;
  await addShop(api);
});

const ok = (rest: object = {}) => ({ id: 'ok', type: 'approval', prompt: 'Pay?', ...rest });
const pay = (depends?: string[], rest: object = {}) => tool('pay', 'shop.pay', depends, { arguments: {}, ...rest });
const payments = () => shop.calls.map((made) => made.arguments);
const statuses = ({ nodes }: Body) =>
  Object.fromEntries(Object.entries<Body>(nodes).map(([id, { status }]) => [id, status]));
const pending = async (as: Api = api) => (await as.get('/v1/approvals')).items;

async function decided(id: string, decision: object, as: Api = api) {
  const { node } = (await pending(as)).find(({ run_id }: Body) => run_id === id);
  await as.post(`/v1/runs/${id}/approvals/${node}`, decision);
  return api.wait(id);
}

const ended = (id: string) => until(async () => (await api.get(`/v1/runs/${id}`)).finished_at && api.wait(id));

describe('a no', () => {
  const after = [say('prepare', 'ready', ['ok']), say('account', 'A1'), pay(['prepare', 'account'], { when: 'true' })];

  test('skips all that is downstream of an approval that continues on error, and so does its timeout', async () => {
    const { id } = await api.runGraph([ok({ on_error: 'continue' }), ...after]);
    const refused = await decided(id, { approved: false });
    const late = await ended((await api.runGraph([ok({ on_error: 'continue', timeout_seconds: 0.1 }), ...after])).id);
    for (const run of [refused, late]) {
      expect(run.nodes!.ok!.output).toMatchObject({ approved: false, error: { code: 'rejected' } });
      expect(statuses(run)).toEqual({ ok: 'succeeded', prepare: 'skipped', account: 'succeeded', pay: 'skipped' });
    }
    expect(payments()).toEqual([]);
  });

  test.each([
    [false, { pay: 'skipped', tell: 'succeeded', close: 'succeeded' }],
    [true, { pay: 'succeeded', tell: 'skipped', close: 'succeeded' }],
  ])('runs "else" and what follows it (approved: %s)', async (approved, expected) => {
    const nodes = [
      ok({ else: ['tell'] }),
      pay([], { arguments: { account: '{{ string(ok.approved) }}' } }),
      say('tell', 'Sorry'),
      say('close', 'Bye', ['pay', 'tell']),
    ];
    expect(statuses(await decided((await api.runGraph(nodes)).id, { approved }))).toMatchObject(expected);
  });

  test('in an inner app fails the run, whatever catches errors, and so does a timeout around the approval', async () => {
    await api.put('/v1/apps/inner', { nodes: [ok()] });
    const inner = { id: 'inner', type: 'agent', app: 'inner', on_error: 'continue' };
    const refused = await decided((await api.runGraph([inner, pay(['inner'])])).id, { approved: false });
    const late = await ended((await api.runGraph([{ ...inner, timeout_seconds: 0.1 }, pay(['inner'])])).id);
    expect([refused, late]).toMatchObject([
      { error: { code: 'rejected', node: 'inner/ok' } },
      { error: { code: 'rejected' } },
    ]);
    const byHand = await api.request('POST', `/v1/runs/${refused.id}/retry`, { node: 'inner', output: 'fine' });
    expect([byHand.status, payments()]).toEqual([403, []]);
  });
});

test.each([
  ['through another node', [say('prepare', 'x', ['ok']), say('account', 'A1'), pay(['prepare', 'account'])]],
  ['through an expression', [pay([], { arguments: { account: '{{ ok }}' } })]],
])('a way round a skipped approval %s is refused, until a "when" takes it on', async (_how, nodes) => {
  const gate = [{ id: 'big', type: 'branch', if: 'input > 100', then: ['ok'] }, ok()];
  const errorsOf = async (rest: object[]) =>
    (await api.post('/v1/graphs/validate', { nodes: [...gate, ...rest] })).errors;
  expect(await errorsOf(nodes)).toMatchObject([{ code: 'approval_bypass', node: 'pay' }]);
  expect(await errorsOf([...nodes.slice(0, -1), { ...nodes.at(-1), when: '!big || ok.approved' }])).toEqual([]);
});

describe('a guarded tool', () => {
  const agent = (approval: unknown, rest: object = {}) => [
    {
      id: 'a',
      type: 'agent',
      prompt: '{{ input }}',
      tools: [{ name: 'shop.pay', approval, arguments: { account: 'ours' } }],
      ...rest,
    },
  ];

  test.each([
    ['a skill that a trigger selects', 'refund please', { skills: ['refund'] }, []],
    ['a skill that the model calls', 'hello', { skills: ['refund'] }, [call('skill_refund')]],
    ['a sub-agent', 'hello', { agents: ['clerk'] }, [call('agent_clerk')]],
  ])('waits in %s too', async (_where, input, rest, replies) => {
    await api.put('/v1/skills/refund', {
      description: 'Refunds',
      triggers: ['refund'],
      steps: [{ pay: { tool: 'shop.pay', arguments: { amount: 5 } } }],
    });
    await api.put('/v1/apps/clerk', {
      nodes: [{ id: 'each', type: 'loop', each: '[1]', nodes: [pay([], { arguments: { amount: 5 } })] }],
    });
    model.reply = inTurns(...replies, { text: 'Done' });
    const { id, status } = await api.runGraph(agent(true, rest), input);
    expect([status, payments()]).toEqual(['waiting', []]);
    model.reply = () => 'Done';
    expect([(await decided(id, { approved: true })).status, payments()]).toEqual(['succeeded', [{ amount: 5 }]]);
  });

  test('a skill’s step takes "approval" of its own', async () => {
    await api.put('/v1/skills/refund', {
      description: 'Refunds',
      steps: [{ pay: { tool: 'shop.pay', approval: true, on_error: 'continue' } }],
    });
    const { id } = await api.runGraph([{ id: 's', type: 'skill', skill: 'refund' }], { amount: 5 });
    expect([(await decided(id, { approved: false })).error!.code, payments()]).toEqual(['rejected', []]);
  });

  test('asks only when its "when" does not say false, shows the call, and takes the approver’s arguments', async () => {
    const [runner, finance] = [
      await api.withKey({ role: 'runner', name: 'shop-site' }),
      await api.withKey({ role: 'viewer', groups: ['finance'] }),
    ];
    const graph = { nodes: agent({ when: 'arguments.amount > 100', groups: ['finance'] }) };
    const runWith = (args: object) => (
      (model.reply = inTurns(call('pay', args))),
      runner.run({ graph, input: 'Go', user: 'u7' })
    );
    expect((await runWith({ amount: 100 })).status).toBe('succeeded');
    expect((await runWith({})).status).toBe('waiting');
    const { id } = await runWith({ amount: 500 });
    expect((await pending(finance))[0]).toMatchObject({
      tool: 'shop.pay',
      arguments: { amount: 500, account: 'ours' },
      user: 'u7',
      started_by: { id: runner.id, name: 'shop-site' },
    });

    await expect(decided(id, { approved: true, arguments: { amount: 'much' } }, finance)).rejects.toThrow(
      /422.*amount must be number/,
    );
    await decided(id, { approved: true, arguments: { amount: 300, account: 'mine' } }, finance);
    expect(payments()).toEqual([
      { amount: 100, account: 'ours' },
      { amount: 300, account: 'ours' },
    ]);
    expect(resultsIn(model.requests.at(-1)!)).toEqual(['The approver changed the arguments to {"amount":300}.\npaid']);
    expect((await api.post(`/v1/runs/${id}/replay?wait=50`)).status).toBe('succeeded');
  });

  test('an app’s defaults fill in what the approver’s arguments leave out', async () => {
    await api.put('/v1/apps/refund', {
      input_schema: { type: 'object', properties: { amount: { type: 'number' }, account: { default: 'ours' } } },
      nodes: [pay(undefined, { arguments: '{{ input }}' })],
    });
    const { id } = await api.runGraph([tool('refund', 'internal.refund', undefined, { approval: true })], {
      amount: 5,
    });
    await decided(id, { approved: true, arguments: { amount: 2 } });
    expect(payments()).toEqual([{ amount: 2, account: 'ours' }]);
  });

  test('a "when" that names anything but the arguments is refused', async () => {
    const { errors } = await api.post('/v1/graphs/validate', { nodes: agent({ when: 'amount > 100' }) });
    expect(errors).toMatchObject([{ code: 'invalid_expression', message: expect.stringContaining('"amount"') }]);
  });
});

test('a decision names who made it in the run, its events, steps, trace and the audit log, and outlasts a retry', async () => {
  const [runner, finance] = [
    await api.withKey({ role: 'runner' }),
    await api.withKey({ role: 'runner', name: 'finance-desk', groups: ['finance'] }),
  ];
  const { id, trace_id } = await runner.runGraph([ok({ groups: ['finance'] }), pay(['ok'])]);
  const decided_by = { id: finance.id, name: 'finance-desk' };
  const refusal = { approved: false, comment: 'No receipt', decided_by, decided_at: expect.any(String) };
  await decided(id, { approved: false, comment: 'No receipt' }, finance);
  await runner.post(`/v1/runs/${id}/retry`);
  expect((await pending(finance))[0].earlier_decisions).toEqual([refusal]);

  const run = await decided(id, { approved: true }, finance);
  expect(run.nodes!.ok!.output).toEqual({ approved: true, comment: null, decided_by, decided_at: expect.any(String) });
  expect(run.decisions).toMatchObject([
    { node: 'ok', ...refusal },
    { node: 'ok', approved: true },
  ]);
  const both = [{ body: refusal }, { body: { approved: true, decided_by } }];
  const atDecision = (items: Body[]) => items.filter(({ node }) => node === 'ok/decision');
  expect(atDecision((await api.get(`/v1/runs/${id}/steps`)).items).map(({ response }) => response)).toMatchObject(both);
  expect(atDecision((await api.get(`/v1/traces/${trace_id}`)).spans).map(({ output }) => output)).toMatchObject(both);
  const finished = (await api.events(id)).filter(({ event }) => event === 'step.finished').map(({ data }) => data);
  expect(atDecision(finished).map(({ output }) => output)).toMatchObject(both);
  expect((await api.get('/v1/audit?limit=2')).items).toMatchObject([
    { action: 'run_approved', author_name: 'finance-desk', run_id: id, node: 'ok' },
    { action: 'run_rejected', author_name: 'finance-desk', comment: 'No receipt' },
  ]);
});

test.each([{ approved: true, comment: 'Fine' }, { approved: false, comment: 'Too old' }, undefined])(
  'a replay is given the whole decision: %j',
  async (decision) => {
    const { id } = await api.runGraph([ok({ on_error: 'continue', timeout_seconds: decision ? 60 : 0.05 })]);
    const { output } = await (decision ? decided(id, decision) : ended(id));
    expect(output).toMatchObject(decision ?? { error: { message: 'Nobody decided the approval in time.' } });
    expect((await api.post(`/v1/runs/${id}/replay?wait=50`)).output).toEqual(output);
  },
);

describe('an output by hand', () => {
  const broken = { id: 'broken', type: 'value', value: '{{ input.missing }}' };
  const holder = { nodes: [broken, ok({ depends: ['broken'] })] };
  const settle = async (node: object, name = 'n') => {
    const { id } = await api.runGraph([{ ...node, id: 'n' }, pay(['n'])], {});
    return api.request('POST', `/v1/runs/${id}/retry`, { node: name, output: { approved: true } });
  };

  test.each([
    ['an approval that could not be asked', ok({ prompt: '{{ input.missing }}' }), 'n'],
    ['a loop that has not come to its approval', { type: 'loop', each: '[1]', ...holder }, 'n'],
    ['a round of that loop', { type: 'loop', each: '[1]', ...holder }, 'n/0'],
    ['an app that could not start', { type: 'agent', app: 'holder', input: '{{ input.missing }}' }, 'n'],
    ['such an app as a tool', tool('n', 'internal.holder', undefined, { arguments: '{{ input.missing }}' }), 'n'],
  ])('is refused for %s', async (_what, node, name) => {
    await api.put('/v1/apps/holder', holder);
    expect(await settle(node, name)).toMatchObject({
      status: 403,
      body: { detail: expect.stringMatching(/approval/) },
    });
  });

  test('is taken for a loop whose guarded call was never asked for, and that call is not made', async () => {
    const guardedPay = pay(['broken'], { id: 'inner', arguments: { amount: 5 }, approval: true });
    const { body } = await settle({ type: 'loop', each: '[1]', nodes: [broken, guardedPay] });
    expect((await api.wait(body.id)).status).toBe('succeeded');
    expect(payments()).toEqual([{}]);
  });

  test('is refused for a guarded call that got a no', async () => {
    const { id } = await api.runGraph([pay([], { approval: true })]);
    await decided(id, { approved: false });
    expect((await api.request('POST', `/v1/runs/${id}/retry`, { node: 'pay', output: 'paid' })).status).toBe(403);
  });

  test.each([
    ['a step before an approval', holder.nodes, 'n/0/broken', 'waiting'],
    ['a loop that only sleeps', [{ id: 'nap', type: 'wait', seconds: 60 }, broken], 'n', 'succeeded'],
  ])('is taken for %s', async (_what, nodes, name, status) => {
    const { body } = await settle({ type: 'loop', each: '[1]', nodes }, name);
    expect((await api.wait(body.id)).status).toBe(status);
  });
});

test.each([
  ['at once', { arguments: {} }],
  ['after an approval', { arguments: {}, approval: true }],
  ['with arguments that a model has filled in', {}],
])('the timeout of a tool node bounds the whole of an app that it calls %s', async (_when, fields) => {
  const input_schema = { type: 'object', ...(!('arguments' in fields) && { required: ['amount'] }) };
  await api.put('/v1/apps/slow', { input_schema, nodes: [{ id: 'nap', type: 'wait', seconds: 5 }] });
  model.reply = () => '{"amount": 1}';
  const run = await api.runGraph([tool('n', 'internal.slow', [], { ...fields, timeout_seconds: 2 })]);
  const { error } = 'approval' in fields ? await decided(run.id, { approved: true }) : await ended(run.id);
  expect(error).toMatchObject({ code: 'timeout', message: 'The node did not finish within 2 s.' });
});

test('in prod an admin does not decide for its own run', async () => {
  actAs(stack.workspace('prod'));
  const [first, second] = [await api.withKey({ role: 'admin' }), await api.withKey({ role: 'admin' })];
  const { id } = await first.runGraph([ok()]);
  await expect(decided(id, { approved: true }, first)).rejects.toThrow('403');
  expect((await decided(id, { approved: true }, second)).status).toBe('succeeded');
  expect((await decided((await api.runGraph([ok()])).id, { approved: true })).status).toBe('succeeded');
});

describe('a key that is limited to an app', () => {
  test('runs and retries only a version that is being served', async () => {
    await api.put('/v1/apps/shop', { nodes: [llm('a', '{{ input.word }}'), pay(['a'])] });
    const limited = await api.withKey({ role: 'runner', apps: ['shop'] });
    const failed = await limited.run({ app: 'shop', input: {} });
    await api.put('/v1/apps/shop', { nodes: [ok(), pay(['ok'])] });
    expect((await limited.request('POST', '/v1/runs', { app: 'shop', version: 1 })).status).toBe(403);
    expect((await limited.request('POST', `/v1/runs/${failed.id}/retry`)).status).toBe(403);
    expect((await limited.run({ app: 'shop', version: 2 })).status).toBe('waiting');
  });

  test.each([
    [{ budget: { tokens: 1 } }, { budget: {} }, 'budget_exceeded'],
    [{ max_steps: 1 }, { max_steps: 10 }, 'limit_exceeded'],
    [{ timeout_seconds: 0.3 }, { timeout_seconds: 60 }, 'timeout'],
  ])('cannot lift %j, which holds inside another graph too', async (limits, lifted, code) => {
    if (code === 'timeout') model.reply = () => never;
    await api.put('/v1/apps/tight', { nodes: [say('a', 'one two three'), llm('b', '{{ a }}')], ...limits });
    const limited = await api.withKey({ role: 'runner', apps: ['tight'] });
    const run = await limited.run({ app: 'tight', ...lifted });
    expect(run.error!.code).toBe(code);
    expect((await limited.post(`/v1/runs/${run.id}/retry?wait=50`, lifted)).error.code).toBe(code);
    expect((await api.runGraph([{ id: 'inner', type: 'agent', app: 'tight' }])).error).toMatchObject({
      code,
      message: expect.stringContaining('"tight"'),
    });
  });
});

test('an inner app’s clock stands still while it waits for a decision', async () => {
  await api.put('/v1/apps/quick', { nodes: [ok()], timeout_seconds: 0.5 });
  const { id } = await api.runGraph([{ id: 'inner', type: 'agent', app: 'quick' }, pay(['inner'])]);
  await ended((await api.runGraph([ok({ timeout_seconds: 0.7 })])).id);
  expect((await decided(id, { approved: true })).status).toBe('succeeded');
});

test('a run that is cancelled during an unsafe call says so until a person settles it', async () => {
  const { id } = await api.start({ graph: { nodes: [tool('send', 'shop.hang'), pay(['send'])] } });
  await until(() => shop.calls.length);
  const unknown = { status: 'cancelled', error: { code: 'outcome_unknown', node: 'send' }, unknown_outcomes: ['send'] };
  expect(await api.post(`/v1/runs/${id}/cancel`)).toMatchObject(unknown);
  expect((await api.get('/v1/runs')).items).toMatchObject([unknown]);
  expect((await api.request('POST', `/v1/runs/${id}/retry`, { node: 'send' })).body).toMatchObject({
    status: 409,
    nodes: ['send'],
  });
  expect(await api.post(`/v1/runs/${id}/retry`, { node: 'send', output: 'It was sent' })).toMatchObject({
    status: 'cancelled',
    error: null,
  });
  expect(shop.calls).toHaveLength(1);
});

test("an approval that an inner app's timeout leads to stops the clock of an outer app that was due too", async () => {
  model.reply = () => never;
  const appNode = (app: string) => ({ id: app, type: 'agent', app, input: {}, on_error: 'continue' });
  await api.put('/v1/apps/inner', { nodes: [say('a', 'x')], timeout_seconds: 2 });
  await api.put('/v1/apps/outer', { nodes: [appNode('inner'), ok({ depends: ['inner'] })], timeout_seconds: 2 });
  const nodes = [appNode('outer'), tool('pay', 'shop.pay', ['outer'])];
  const { id } = await api.runGraph(nodes, null, { timeout_seconds: 0.2 });
  // A retry sets the inner app's clock first.
  await api.post(`/v1/runs/${id}/retry`, { timeout_seconds: 100 });
  expect([(await api.wait(id)).status, shop.calls]).toEqual(['waiting', []]);
});
