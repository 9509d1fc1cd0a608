import { setTimeout as sleep } from 'node:timers/promises';
import { TestMcpServer } from './doubles/mcp-server';
import { type Api, textsOf } from './support/api';
import { api, model, stack, useStack } from './support/fixtures';
import { gate, never } from './support/gate';
import { thenSilence } from './support/model-calls';
import { llm, say, tool } from './support/nodes';
import { until } from './support/processes';

useStack();

const prompts = () => model.requests.map(({ prompt }) => prompt);
const statuses = (run: { nodes?: Record<string, { status: string }> }) =>
  Object.fromEntries(Object.entries(run.nodes!).map(([id, { status }]) => [id, status]));

describe('joins and branches', () => {
  test('a join runs once, after a short and a long branch, and sees both', async () => {
    const run = await api.runGraph([
      say('a', 'A'),
      say('b1', 'B'),
      llm('b2', '{{ b1 }}2', ['b1']),
      llm('b3', '{{ b2 }}3', ['b2']),
      llm('join', '{{ a }}+{{ b3 }}', ['a', 'b3']),
    ]);
    expect(run).toMatchObject({
      status: 'succeeded',
      output: 'A+B23',
      error: null,
      nodes: { b2: { status: 'succeeded', output: 'B2' } },
    });
    expect(prompts().filter((prompt) => prompt.includes('+'))).toEqual(['A+B23']);
  });

  test.each([true, false])('a join after both arms runs when the condition is %s', async (yes) => {
    const branch = { id: 'b', type: 'branch', if: 'input.yes', then: ['t'], else: ['f'] };
    const run = await api.runGraph([branch, say('t', 'T'), say('f', 'F'), llm('join', '{{ t }} {{ f }}', ['t', 'f'])], {
      yes,
    });
    expect(run.output).toBe(yes ? 'T null' : 'null F');
    expect(run.nodes).toMatchObject({ b: { output: yes }, [yes ? 'f' : 't']: { status: 'skipped' } });
  });

  test.each([
    [true, true],
    [true, false],
    [false, true],
    [false, false],
  ])('a node that two conditions feed runs if either reaches it (%s, %s)', async (x, y) => {
    const branches = ['x', 'y'].map((id) => ({ id, type: 'branch', if: `input.${id}`, then: ['shared'] }));
    const run = await api.runGraph([...branches, say('shared', 'ran')], { x, y });
    expect(run.nodes!.shared!.status).toBe(x || y ? 'succeeded' : 'skipped');
    expect(model.requests).toHaveLength(x || y ? 1 : 0);
  });

  test('a fast branch goes on while a slow one is still running', async () => {
    const slow = gate();
    model.reply = async ({ prompt }) => (prompt === 'C' ? slow.opened.then(() => prompt) : prompt);
    const { id } = await api.start({
      graph: { nodes: [say('a', 'A'), say('b', 'B', ['a']), say('c', 'C', ['a']), say('d', 'D', ['b'])] },
    });
    await until(async () => (await api.get(`/v1/runs/${id}`)).nodes.d.status === 'succeeded');
    expect(await api.get(`/v1/runs/${id}`)).toMatchObject({ status: 'running', nodes: { c: { status: 'running' } } });
    slow.open();
    expect((await api.wait(id)).output).toBe('D');
  });

  test('naming a node waits for it, but only "depends" decides skipping', async () => {
    const run = await api.runGraph(
      [llm('named', 'got {{ off }}'), say('after', 'x', ['off']), say('off', 'x', [], { when: 'input.n > 5' })],
      { n: 1 },
    );
    expect(statuses(run)).toEqual({ named: 'succeeded', after: 'skipped', off: 'skipped' });
    expect(run.output).toBe('got null');
  });
});

describe('templates', () => {
  test('a whole expression keeps its type, and JSON numbers do arithmetic', async () => {
    const output = {
      next: '{{ input.n + 1 }}',
      odd: '{{ input.n % 2 == 1 }}',
      list: '{{ input.xs.map(x, x * 2) }}',
      text: 'n={{ input.n }}',
      map: "{{ {'a': {'b': 1}} }}",
    };
    const run = await api.run({ graph: { nodes: [say('a', 'A')], output }, input: { n: 3, xs: [1, 2] } });
    expect(run.output).toEqual({ next: 4, odd: true, list: [2, 4], text: 'n=3', map: { a: { b: 1 } } });
  });

  test('a prompt without expressions is followed by the input and its dependencies', async () => {
    await api.runGraph([say('a', 'first'), llm('b', 'Summarise.', ['a'])], 'the question');
    expect(prompts()[1]).toBe('Summarise.\n\nInput:\nthe question\n\nOutput of a:\nfirst');
  });

  test('what a model returns is never expanded', async () => {
    model.reply = ({ prompt }) => (prompt === 'A' ? '{{ input.secret }}' : prompt);
    expect((await api.runGraph([say('a', 'A'), llm('b', '<{{ a }}>')], { secret: 's' })).output).toBe(
      '<{{ input.secret }}>',
    );
  });

  test('a missing field fails its node by name', async () => {
    const run = await api.runGraph([llm('a', '{{ input.absent }}')], {});
    expect(run).toMatchObject({
      status: 'failed',
      error: { code: 'invalid_expression', node: 'a', message: expect.stringContaining('absent') },
      nodes: { a: { status: 'failed' } },
    });
  });

  test('odd JSON survives the trip through Redis', async () => {
    const input = {
      empty: [],
      nothing: {},
      big: 9007199254740991,
      lone: '\ud800',
      control: 'a\tb\n\u001e',
      emoji: '🙂',
    };
    expect((await api.run({ graph: { nodes: [say('a', 'A')], output: '{{ input }}' }, input })).output).toEqual(input);
  });

  test('thinking is shown when its node ends', async () => {
    const events = await api.stream('/v1/runs', {
      graph: { nodes: [say('a', 'A', [], { thinking: 'chose {{ a }}' })] },
    });
    expect(events.filter(({ event }) => event === 'step.thinking').map(({ data }) => data)).toEqual([
      { node: 'a', text: 'chose A\n' },
    ]);
  });
});

describe('loops and apps', () => {
  test('an inner loop starts afresh for each outer item', async () => {
    const inner = {
      id: 'inner',
      type: 'loop',
      each: 'item.items',
      nodes: [llm('body', '{{ prefix }}{{ item }}{{ index }}')],
    };
    const groups = [{ items: ['a', 'b', 'c'] }, { items: ['d', 'e', 'f'] }];
    const run = await api.runGraph(
      [say('prefix', '#'), { id: 'loop', type: 'loop', each: 'input', nodes: [inner] }],
      groups,
    );
    expect(run.output).toEqual([
      ['#a0', '#b1', '#c2'],
      ['#d0', '#e1', '#f2'],
    ]);
    expect(model.requests).toHaveLength(7);
  });

  test('a parallel loop keeps input order when later items finish first', async () => {
    const gates = Array.from({ length: 10 }, gate);
    gates[9]!.open();
    model.reply = async ({ prompt }) => {
      await gates[Number(prompt)]!.opened;
      setTimeout(() => gates[Number(prompt) - 1]?.open(), 5);
      return `r${prompt}`;
    };
    const items = gates.map((_, index) => index);
    const events = await api.stream('/v1/runs', {
      graph: { nodes: [{ id: 'l', type: 'loop', each: 'input', concurrency: 10, nodes: [llm('n', '{{ item }}')] }] },
      input: items,
    });
    expect(events.at(-1)!.data.output).toEqual(items.map((item) => `r${item}`));
    expect(textsOf(events)).toEqual(Object.fromEntries(items.map((item) => [`l/${item}/n`, `r${item}`])));
  });

  test('a loop keeps to its concurrency', async () => {
    let [active, most] = [0, 0];
    model.reply = async ({ prompt }) => {
      most = Math.max(most, ++active);
      await new Promise((resolve) => setTimeout(resolve, 20));
      active--;
      return prompt;
    };
    await api.runGraph([
      { id: 'l', type: 'loop', each: '[1,2,3,4,5,6,7]', concurrency: 2, nodes: [llm('n', '{{ item }}')] },
    ]);
    expect(most).toBe(2);
  });

  test('an until loop passes each round on, and says when its limit ended it', async () => {
    const loop = (max_rounds: number) => [
      {
        id: 'l',
        type: 'loop',
        until: 'size(grow) >= 3',
        max_rounds,
        nodes: [llm('grow', "{{ previous == null ? '' : previous }}x")],
      },
    ];
    expect((await api.runGraph(loop(10))).nodes!.l).toEqual({ status: 'succeeded', output: 'xxx' });
    expect((await api.runGraph(loop(2))).nodes!.l).toEqual({
      warnings: ['stopped early (max_rounds).'],
      status: 'succeeded',
      output: 'xx',
      stop_reason: 'max_rounds',
    });
  });

  test('an empty list gives an empty list, and a long loop without I/O finishes', async () => {
    const loop = [
      { id: 'l', type: 'loop', each: 'input', nodes: [{ id: 'b', type: 'branch', if: 'item > 1', then: [] }] },
    ];
    expect((await api.runGraph(loop, [])).output).toEqual([]);
    const items = Array.from({ length: 3000 }, (_, index) => index);
    expect((await api.runGraph(loop, items)).output).toEqual(items.map((item) => item > 1));
  });

  test('a sub-app runs inside its parent, and endless recursion hits the nesting limit', async () => {
    await api.put('/v1/apps/shout', { nodes: [llm('n', '{{ input.word }}!')] });
    const events = await api.stream('/v1/runs', {
      graph: { nodes: [{ id: 'sub', type: 'agent', app: 'shout', input: { word: '{{ input }}' } }] },
      input: 'hi',
    });
    expect(textsOf(events)).toEqual({ 'sub/n': 'hi!' });
    await api.put('/v1/apps/again', { nodes: [{ id: 'self', type: 'agent', app: 'again' }] });
    expect((await api.run({ app: 'again' })).error).toMatchObject({ code: 'limit_exceeded' });
  });
});

describe('tools', () => {
  test('the quote graph runs as written: arguments come by name, and else from a model', async () => {
    const needs = (...names: string[]) => ({
      properties: Object.fromEntries(names.map((name) => [name, {}])),
      required: names,
    });
    const mcp = await TestMcpServer.start({
      tools: {
        inventory_query: { inputSchema: needs('sku'), handler: ({ sku }) => ({ sku, stock: 7 }) },
        price_calculator: {
          inputSchema: needs('sku', 'stock'),
          handler: ({ stock }) => ({ total: Number(stock) * 10 }),
        },
        approval_submit: { inputSchema: needs('note'), handler: () => ({ ticket: 'T-1' }) },
      },
    });
    await api.put('/v1/mcp-servers/erp', { transport: 'http', endpoint: mcp.url });
    await api.addModels(model.url, [{ name: 'qwen-max' }, { name: 'claude-sonnet' }]);
    model.reply = ({ prompt }) =>
      prompt.includes('"inventory_query"')
        ? '{"sku":"A100"}'
        : prompt.includes('"approval_submit"')
          ? '{"note":"请审批"}'
          : '文本';
    const run = await api.runGraph(
      [
        { id: 'n1', type: 'llm', model: 'qwen-max', prompt: '提取用户输入的库存查询意图' },
        { id: 'n2', type: 'tool', tool: 'inventory_query', depends: ['n1'] },
        { id: 'n3', type: 'tool', tool: 'price_calculator', depends: ['n2'] },
        { id: 'n4', type: 'llm', model: 'claude-sonnet', depends: ['n2', 'n3'], prompt: '根据库存和报价生成审批说明' },
        { id: 'n5', type: 'tool', tool: 'approval_submit', depends: ['n4'] },
      ],
      '查一下 A100 的库存',
    );
    await mcp.stop();
    expect(run).toMatchObject({ status: 'succeeded', output: { ticket: 'T-1' } });
    expect(mcp.calls.map((call) => call.arguments)).toEqual([
      { sku: 'A100' },
      { sku: 'A100', stock: 7 },
      { note: '请审批' },
    ]);
    expect(model.requests.map((request) => request.model)).toEqual([
      'qwen-max',
      'qwen-max',
      'claude-sonnet',
      'claude-sonnet',
    ]);
    expect(prompts()[2]).toContain('"total":70');
  });

  test('a result too deep to store fails its run, and the worker goes on', async () => {
    const handler = () => `${'['.repeat(50_000)}${']'.repeat(50_000)}`;
    const mcp = await TestMcpServer.start({ tools: { deep: { handler, annotations: { readOnlyHint: true } } } });
    await api.put('/v1/mcp-servers/s', { transport: 'http', endpoint: mcp.url });
    const run = await api.runGraph([tool('t', 'deep', [], { arguments: {} })]);
    await mcp.stop();
    expect(run.status).toBe('failed');
    expect((await api.runGraph([say('a', 'A')])).output).toBe('A');
    expect((await api.get('/metrics/backlog')).tool).toBe(0);
  });

  test('an app is a tool under "internal."', async () => {
    await api.put('/v1/apps/double', {
      nodes: [say('n', 'x')],
      output: '{{ input.n * 2 }}',
      input_schema: { type: 'object', required: ['n'], properties: { n: { type: 'number' } } },
    });
    expect((await api.runGraph([tool('t', 'internal.double')], { n: 4, other: 1 })).output).toBe(8);
  });
});

describe('failures', () => {
  test('a passing fault is retried, and a bad request is not', async () => {
    model.reply = ({ prompt }) =>
      prompt === 'bad' ? { status: 400 } : model.requests.length === 1 ? { status: 500 } : 'fine';
    expect((await api.runGraph([say('a', 'flaky')])).output).toBe('fine');
    expect((await api.runGraph([say('a', 'bad')])).error).toMatchObject({ code: 'model_failed', node: 'a' });
    expect(prompts()).toEqual(['flaky', 'flaky', 'bad']);
  });

  test('a failed node stops its siblings, and retry keeps what had finished', async () => {
    const isSlowCalled = () => until(() => prompts().includes('slow'));
    model.reply = async ({ prompt }) =>
      prompt === 'slow' ? never : prompt === 'broken' ? isSlowCalled().then(() => ({ status: 400 })) : prompt;
    const run = await api.runGraph([
      say('first', 'first'),
      say('slow', 'slow', ['first']),
      say('broken', 'broken', ['first']),
      llm('last', '{{ slow }} {{ broken }}'),
    ]);
    expect(statuses(run)).toEqual({ first: 'succeeded', slow: 'cancelled', broken: 'failed', last: 'pending' });
    await until(() => model.requests.find(({ prompt }) => prompt === 'slow')!.closed);

    model.reset();
    expect(await api.post(`/v1/runs/${run.id}/retry?wait=30`)).toMatchObject({
      id: run.id,
      status: 'succeeded',
      output: 'slow broken',
      error: null,
    });
    expect(prompts()).not.toContain('first');
    const endings = (await api.events(run.id)).filter(({ event }) => event === 'run.finished');
    expect(endings.map(({ data }) => data.status)).toEqual(['succeeded']);
    expect((await api.request('POST', `/v1/runs/${run.id}/retry`)).status).toBe(409);
  });

  test('on_error turns a failure into an output, and stops only what is below that node', async () => {
    const isHeld = () => until(() => prompts().includes('hold'));
    model.reply = async ({ prompt }) =>
      prompt === 'hold' ? never : prompt === 'fail' ? isHeld().then(() => ({ status: 400 })) : prompt;
    const loop = {
      id: 'l',
      type: 'loop',
      each: "['hold', 'fail']",
      on_error: 'continue',
      nodes: [llm('n', '{{ item }}')],
    };
    const run = await api.runGraph([loop, llm('after', '{{ l.error.code }} at {{ l.error.node }}', ['l'])]);
    expect(run).toMatchObject({
      status: 'succeeded',
      output: 'model_failed at l/1/n',
      nodes: { l: { status: 'failed' } },
    });
    await until(() => model.requests.find(({ prompt }) => prompt === 'hold')!.closed);
  });

  test('a step that is stopped in the very commit that enqueued it never runs', async () => {
    const inner = [say('doomed', 'doomed'), llm('broken', '{{ input.absent }}')];
    const run = await api.runGraph(
      [
        say('first', 'first'),
        { id: 'l', type: 'loop', each: '[1]', depends: ['first'], on_error: 'continue', nodes: inner },
        say('last', 'last', ['l']),
      ],
      {},
    );
    expect([run.output, prompts()]).toEqual(['last', ['first', 'last']]);
  });

  test('steps, composite nodes and runs time out', async () => {
    model.reply = () => never;
    const [step, loop, run] = await Promise.all([
      api.runGraph([say('a', 'x', [], { timeout_seconds: 0.2 })]),
      api.runGraph([{ id: 'l', type: 'loop', each: '[1]', timeout_seconds: 0.2, nodes: [say('n', 'x')] }]),
      api.runGraph([say('a', 'x', [], { on_error: 'continue' })], null, { timeout_seconds: 0.2 }),
    ]);
    expect([step.error, loop.error, run.error]).toMatchObject([
      { code: 'timeout', node: 'a' },
      { code: 'timeout', node: 'l' },
      { code: 'timeout', node: null },
    ]);
    await until(() => model.requests.every(({ closed }) => closed));
  });

  test('a run stops at its step limit, and goes on when a retry raises it', async () => {
    const loop = { id: 'l', type: 'loop', until: 'index == 4', on_error: 'continue', nodes: [llm('n', '{{ index }}')] };
    const run = await api.runGraph([loop], null, { max_steps: 3 });
    expect(run.error).toMatchObject({ code: 'limit_exceeded' });
    expect((await api.post(`/v1/runs/${run.id}/retry?wait=30`)).error).toMatchObject({ code: 'limit_exceeded' });
    expect((await api.post(`/v1/runs/${run.id}/retry?wait=30`, { max_steps: 5 })).output).toBe('4');
    expect(prompts()).toEqual(['0', '1', '2', '3', '4']);
  });

  const missing = '{{ input.missing }}';
  const output_schema = { type: 'object', required: ['n'] };
  const members = [{ name: 'first' }, { name: 'last', output_schema }];
  const team = { type: 'team', prompt: missing, members, judge: { output_schema: { required: ['m'] } } };
  test.each([
    ['a branch', { type: 'branch', if: 'input.missing', then: ['b'] }, 'true', true],
    ['an llm node', { type: 'llm', prompt: 'No JSON', output_schema }, { m: 1 }, { n: 1 }],
    ['an agent', { type: 'agent', prompt: missing, output_schema }, '{"n": 1}', { n: 1 }],
    ['a wait for a signal', { type: 'wait', signal: missing, schema: output_schema }, { m: 1 }, { n: 1 }],
    ["a relay's last member", { ...team, mode: 'relay' }, { m: 1 }, { n: 1 }],
    ["a debate's judge", { ...team, mode: 'debate' }, { n: 1 }, { m: 1 }],
  ])('retry refuses an output by hand that %s could not give', async (_what, node, wrong, right) => {
    const { id } = await api.runGraph([{ id: 'a', ...node }, say('b', 'ran', ['a'])], {});
    const settle = (output: unknown) => api.request('POST', `/v1/runs/${id}/retry?wait=30`, { node: 'a', output });
    expect(await settle(wrong)).toMatchObject({ status: 422, body: { detail: expect.stringContaining('"a"') } });
    expect((await settle(right)).body).toMatchObject({ status: 'succeeded', output: 'ran' });
  });

  test.each([
    ['a/turn-1', { id: 'a', type: 'agent', prompt: 'x' }],
    ['a/answer', llm('a', 'x', [], { output_schema: { type: 'object' } })],
    ['a/1', { id: 'a', type: 'team', mode: 'debate', prompt: 'x', members: [{ name: 'pro' }, { name: 'con' }] }],
    ['a/summarise-upstream-1', { id: 'a', type: 'agent', prompt: "Add {{ lists.range(30000).join(' ') }}" }],
  ])('retry refuses an output by hand for %s, and names the node that takes it', async (part, node) => {
    model.reply = () => ({ status: 400 });
    const { id } = await api.runGraph([node]);
    const refused = await api.request('POST', `/v1/runs/${id}/retry`, { node: part, output: {} });
    expect([refused.status, refused.body.detail]).toEqual([422, 'Give the output to the node "a" itself.']);
    expect((await api.post(`/v1/runs/${id}/retry`, { node: 'a', output: {} })).status).toBe('succeeded');
  });

  test.each([
    ['a/0', 'done', /"until" holds/, { id: 'a', type: 'loop', until: "b == 'done'", nodes: [llm('b', 'x')] }],
    [
      'a/summarise-upstream-1/layer-1-1',
      { summary: 'Numbers' },
      /must be text/,
      { id: 'a', type: 'agent', prompt: "Add {{ lists.range(30000).join(' ') }}" },
    ],
  ])('retry refuses an output by hand that %s could not give', async (part, output, reason, node) => {
    model.reply = () => ({ status: 400 });
    const { id } = await api.runGraph([node]);
    const refused = await api.request('POST', `/v1/runs/${id}/retry`, { node: part, output });
    expect([refused.status, refused.body.detail]).toEqual([422, expect.stringMatching(reason)]);
  });

  test("retry refuses an output by hand for the step that lists a server's tools", async () => {
    await api.put('/v1/mcp-servers/down', { transport: 'http', endpoint: `${model.url}/no-server` });
    const { id } = await api.runGraph([{ id: 'a', type: 'tool', tool: 'down.pay', retries: 0 }]);
    const refused = await api.request('POST', `/v1/runs/${id}/retry`, { node: 'a/discover', output: 'paid' });
    expect([refused.status, refused.body.detail]).toEqual([422, 'Give the output to the node "a" itself.']);
  });

  test('retry asks the model again when its answer did not fit the schema, or settles the node by hand', async () => {
    const nodes = [say('a', 'x', [], { output_schema: { type: 'object', required: ['n'] } }), llm('b', '{{ a.n }}')];
    const [first, second] = [await api.runGraph(nodes), await api.runGraph(nodes)];
    expect(first.error).toMatchObject({ code: 'model_failed', node: 'a' });
    model.reply = ({ prompt }) => (prompt.includes('schema') ? '{"n": 1}' : prompt);
    expect((await api.post(`/v1/runs/${first.id}/retry?wait=30`)).output).toBe('1');
    expect((await api.post(`/v1/runs/${second.id}/retry?wait=30`, { node: 'a', output: { n: 2 } })).output).toBe('2');
  });
});

describe('approvals', () => {
  const nodes = [
    { id: 'ok', type: 'approval', prompt: 'Pay {{ input }}?', groups: ['finance'] },
    llm('pay', 'paid, {{ ok.comment }}', ['ok']),
  ];

  test('of two decisions at once on two API processes, one wins and the next step runs once', async () => {
    const other = Object.assign(await stack.startAnotherApi(), { headers: api.headers });
    const run = await api.runGraph(nodes, 5);
    expect(run).toMatchObject({ status: 'waiting', nodes: { ok: { status: 'waiting' }, pay: { status: 'pending' } } });
    expect((await api.get('/v1/approvals')).items).toMatchObject([{ run_id: run.id, node: 'ok', prompt: 'Pay 5?' }]);
    const answers = await Promise.all(
      [api, other].map((one) =>
        one.request('POST', `/v1/runs/${run.id}/approvals/ok`, { approved: true, comment: 'go' }),
      ),
    );
    expect(answers.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 409]);
    expect((await other.wait(run.id)).output).toBe('paid, go');
    expect(model.requests).toHaveLength(1);
    expect((await api.get('/v1/approvals')).items).toEqual([]);
  });

  test("the node's groups decide, but never for their own run", async () => {
    const [starter, colleague, outsider] = await Promise.all(
      [['finance'], ['finance'], ['sales']].map((groups) => api.withKey({ role: 'runner', groups })),
    );
    const { id } = await starter!.runGraph(nodes, 5);
    const decide = async (key: Api) =>
      (await key.request('POST', `/v1/runs/${id}/approvals/ok`, { approved: false, comment: 'too much' })).status;
    expect((await outsider!.get('/v1/approvals')).items).toEqual([]);
    expect([await decide(starter!), await decide(outsider!), await decide(colleague!)]).toEqual([403, 403, 200]);
    expect((await starter!.wait(id)).error).toMatchObject({
      code: 'rejected',
      node: 'ok',
      message: expect.stringContaining('too much'),
    });
  });

  test('a retry is no way round a refusal', async () => {
    const runner = await api.withKey({ role: 'runner' });
    const { id } = await runner.runGraph([{ id: 'l', type: 'loop', each: '[1]', nodes }], 5);
    await api.post(`/v1/runs/${id}/approvals/l/0/ok`, { approved: false });
    for (const node of ['l/0/ok', 'l'])
      expect((await runner.request('POST', `/v1/runs/${id}/retry`, { node, output: { approved: true } })).status).toBe(
        403,
      );
    expect((await runner.post(`/v1/runs/${id}/retry`)).status).toBe('waiting');
    expect(model.requests).toEqual([]);
  });

  test("waiting does not count against the run's time, but the approval has a timeout of its own", async () => {
    const patient = await api.runGraph([{ id: 'l', type: 'loop', each: '[1]', nodes }], 5, { timeout_seconds: 1.5 });
    const hasty = await api.runGraph([{ ...nodes[0], timeout_seconds: 1.8 }], 5);
    expect((await api.events(hasty.id)).at(-1)!.data.error).toMatchObject({ code: 'rejected' });
    await api.post(`/v1/runs/${patient.id}/approvals/l/0/ok`, { approved: true });
    expect((await api.wait(patient.id)).output).toEqual(['paid, null']);
  });
});

describe('conversations', () => {
  test('runs take turns, and the answer sees the turns before it', async () => {
    const first = gate();
    model.reply = async ({ prompt }) => (prompt === 'one' ? first.opened.then(() => 'uno') : 'dos');
    const ask = (input: string, key = api) =>
      key.start({ graph: { nodes: [llm('a', '{{ input }}')] }, input, conversation: 'c' });
    const [, second] = [await ask('one'), await ask('two')];
    await until(() => model.requests.length > 0);
    expect((await api.get(`/v1/runs/${second.id}`)).status).toBe('queued');
    first.open();
    await api.wait(second.id);
    expect(model.requests[1]!.body.messages.map(({ content }) => content)).toEqual(['one', 'uno', 'two']);

    await api.wait((await ask('three', await api.withKey({ role: 'runner' }))).id);
    expect(model.requests[2]!.body.messages).toHaveLength(1);
  });
});

test('an approval can be the last arrival at a join', async () => {
  const { id } = await api.runGraph([
    say('a', 'A'),
    { id: 'ok', type: 'approval', prompt: 'Go?', depends: ['a'] },
    say('join', 'joined', ['a', 'ok']),
  ]);
  await api.post(`/v1/runs/${id}/approvals/ok`, { approved: true });
  expect((await api.wait(id)).output).toBe('joined');
});

test('a dependency that is listed twice is shown once', async () => {
  expect((await api.runGraph([say('a', 'A'), llm('b', 'B', ['a', 'a'])])).output).toBe('B\n\nOutput of a:\nA');
});

test('a node in a loop is skipped with the approval outside that it depends on', async () => {
  const run = await api.runGraph([
    { id: 'ok', type: 'approval', prompt: 'Pay?', when: 'false' },
    { id: 'all', type: 'loop', each: '[1]', nodes: [say('pay', 'paid', ['ok'])] },
  ]);
  expect([run.output, prompts()]).toEqual([[null], []]);
});

test.each([true, false])('either arm of a branch follows the conversation (%s)', async (side) => {
  const nodes = [
    { id: 'b', type: 'branch', if: `${side}`, then: ['x'], else: ['y'] },
    llm('x', '{{ input }}'),
    llm('y', '{{ input }}'),
  ];
  for (const text of ['one', 'two']) await api.runGraph(nodes, text, { conversation: 'c' });
  expect(model.requests[1]!.body.messages.map(({ content }) => content)).toEqual(['one', 'one', 'two']);
});

test('an llm node that checks its answer is retried after a timeout, like one that does not', async () => {
  model.reply = () => (model.requests.length === 1 ? never : '{}');
  const fields = { output_schema: { type: 'object' }, timeout_seconds: 1, retries: 5 };
  expect(await api.runGraph([say('a', 'A', [], fields)])).toMatchObject({ status: 'succeeded', output: {} });
});

test('an output that doubles each round fails its run long before it fills the memory', async () => {
  const nodes = [{ id: 'b', type: 'branch', if: 'true', then: [] }];
  const output = ['{{ previous }}', '{{ previous }}'];
  const run = await api.runGraph([{ id: 'l', type: 'loop', until: 'false', max_rounds: 40, nodes, output }]);
  expect(run.error).toMatchObject({ code: 'limit_exceeded', message: expect.stringContaining('"output"') });
});

test('a failure that comes just after its step was stopped logs no error', async () => {
  let round = 0;
  model.reply = async ({ prompt }) => {
    if (prompt === 'second') await sleep(round % 4);
    return prompt === 'fine' ? prompt : { status: 400 };
  };
  const nodes = [
    { id: 'l', type: 'loop', each: '[1]', on_error: 'continue', nodes: [say('a', 'first'), say('b', 'second')] },
    { id: 'at_once', type: 'value', value: 1, depends: ['l'] },
    say('slower', 'fine', ['at_once']),
    say('join', 'fine', ['at_once', 'slower']),
  ];
  const before = stack.log.length;
  for (; round < 30; round++) expect((await api.runGraph(nodes)).status).toBe('succeeded');
  expect(stack.log.slice(before)).not.toContain('unexpected error');
});

test('the half answer of an agent that is stopped under on_error is taken back', async () => {
  model.reply = () => ({ text: thenSilence('Half of it') });
  const run = await api.runGraph([{ id: 'a', type: 'agent', prompt: 'p', timeout_seconds: 1, on_error: 'continue' }]);
  expect(run.output).toMatchObject({ error: { code: 'timeout' } });
  expect(textsOf(await api.events(run.id))).toEqual({ a: '' });
});

test('inner apps whose time is up together all end before a late answer comes', async () => {
  model.reply = () => sleep(8000, 'late', { ref: false });
  await api.put('/v1/apps/hasty', { nodes: [say('a', 'x')], timeout_seconds: 1 });
  const nodes = [{ id: 'inner', type: 'agent', app: 'hasty', input: {}, on_error: 'continue' }];
  const rounds = Array<number>(150).fill(0);
  const { output } = await api.runGraph(
    [{ id: 'l', type: 'loop', each: 'input', concurrency: rounds.length, nodes }],
    rounds,
  );
  expect(output).toMatchObject(rounds.map(() => ({ error: { code: 'timeout' } })));
});
