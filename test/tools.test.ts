import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { TestMcpServer, type TestMcpOptions } from './doubles/mcp-server';
import { ModelServer } from './doubles/model-server';
import type { Api } from './support/api';
import { gate, never } from './support/gate';
import { tool } from './support/nodes';
import { freePort, stopProcess, until } from './support/processes';
import { Stack } from './support/stack';

let stack: Stack;
let api: Api;
const servers: TestMcpServer[] = [];

beforeAll(async () => (stack = await Stack.start({ workers: ['llm,tool', 'tool'] })));
afterAll(() => Promise.all([stack.stop(), ...servers.map((mcp) => mcp.stop())]));
beforeEach(() => (api = stack.workspace()));

async function start(options: TestMcpOptions) {
  const mcp = await TestMcpServer.start(options);
  servers.push(mcp);
  return mcp;
}

async function register(tools: TestMcpOptions['tools'], definition = {}, name = 'shop') {
  const mcp = await start({ tools });
  await api.put(`/v1/mcp-servers/${name}`, { transport: 'http', endpoint: mcp.url, ...definition });
  return mcp;
}

const echo = { handler: (args: object) => args };
const call = (name: string, args?: object, rest = {}) => tool('call', name, undefined, { arguments: args, ...rest });
const everythingAbout = async ({ id }: { id: string }) =>
  JSON.stringify([
    await api.get(`/v1/runs/${id}`),
    await api.get(`/v1/runs/${id}/steps`),
    await api.events(id),
    stack.log,
  ]);

test('the usual descriptor works as written, and offers only its whitelist', async () => {
  const mcp = await start({ transport: 'sse', token: 'order-token', tools: { query_order: echo, drop_table: echo } });
  await api.put('/v1/secrets/secret.mcp.order', { value: 'order-token' });
  await api.put('/v1/mcp-servers/order', {
    server_name: 'order_system_mcp',
    transport: 'sse',
    endpoint: mcp.url,
    auth: { type: 'bearer', key_alias: 'secret.mcp.order' },
    tool_whitelist: ['query_order', 'cancel_order', 'update_delivery'],
    timeout_seconds: 30,
    rate_limit_per_minute: 120,
  });
  const offered = JSON.stringify(await api.get('/v1/tools'));
  expect([offered.includes('query_order'), offered.includes('drop_table')]).toEqual([true, false]);
  const run = await api.runGraph([call('mcp.order.query_order', { id: 7 })]);
  expect(run.output).toEqual({ id: 7 });
  expect(mcp.calls[0]!.meta.traceparent).toContain(run.trace_id);
  expect(await everythingAbout(run)).not.toContain('order-token');
  expect(await api.request('POST', '/v1/runs', { graph: { nodes: [call('order.drop_table')] } })).toMatchObject({
    status: 422,
    body: { errors: [{ code: 'unknown_tool' }] },
  });
});

test('a server that is down registers with a warning, fails only its own steps, and works by name once it is up', async () => {
  const port = await freePort();
  const saved = await api.put('/v1/mcp-servers/late', { transport: 'http', endpoint: `http://127.0.0.1:${port}/mcp` });
  expect(saved.warnings).toEqual([expect.stringContaining('ECONNREFUSED')]);
  await register({ echo });
  const nodes = [call('late.get', undefined, { on_error: 'continue', retries: 0 }), tool('other', 'shop.echo')];
  expect((await api.runGraph(nodes, {})).nodes).toMatchObject({
    call: { output: { error: { code: 'tool_failed' } } },
    other: { status: 'succeeded' },
  });

  await start({ port, tools: { get: { ...echo, inputSchema: { properties: { id: {} } } } } });
  expect((await api.runGraph([call('late.get')], { id: 1, card: 'private' })).output).toEqual({ id: 1 });
  await until(async () => JSON.stringify(await api.get('/v1/tools')).includes('late'));
});

test('slips in a definition are pointed out when it is saved', async () => {
  const mcp = await start({ tools: { echo } });
  const save = (more: object) =>
    api.request('PUT', '/v1/mcp-servers/shop', { transport: 'http', endpoint: mcp.url, ...more });
  expect((await save({ tools: { ecko: { idempotent: false } }, tool_whitelist: ['ecko'] })).body.warnings).toEqual([
    expect.stringContaining('"ecko"'),
    expect.stringContaining('tool_whitelist'),
  ]);
  expect(
    (await save({ tool_whitelist: null, tools: { echo: { input_schema: { properties: { a: { type: 'strng' } } } } } }))
      .body.warnings,
  ).toEqual([expect.stringContaining('strng')]);
  expect((await save({ env: { TOKEN: 'unused' } })).status).toBe(422);
});

test("a pattern written for another language's regular expressions is still checked", async () => {
  await register({
    get: { ...echo, inputSchema: { properties: { id: { type: 'string', pattern: String.raw`^[a-z\_]+$` } } } },
  });
  expect((await api.runGraph([call('get')], { id: 'a_b' })).output).toEqual({ id: 'a_b' });
  expect((await api.runGraph([call('get')], { id: 'A' })).error).toMatchObject({ code: 'invalid_arguments' });
});

test('progress is streamed, and cancelling the run reaches the server', async () => {
  let cancelled = false;
  await register({
    work: {
      handler: async (_, { progress, signal }) => {
        await progress(1, 4);
        await once(signal, 'abort');
        cancelled = true;
      },
    },
  });
  const { id } = await api.start({ graph: { nodes: [call('work')] } });
  for await (const { event, data } of api.follow(id)) {
    if (event !== 'step.progress') continue;
    expect(data).toEqual({ node: 'call', done: 1, total: 4 });
    await api.post(`/v1/runs/${id}/cancel`);
  }
  expect(await until(() => cancelled)).toBe(true);
});

test('the rate limit holds across workers, and calls over it wait', async () => {
  const mcp = await register({ echo }, { rate_limit_per_minute: 3 });
  const runs = await Promise.all(
    Array.from({ length: 8 }, () => api.post('/v1/runs?wait=2', { graph: { nodes: [call('echo')] } })),
  );
  await until(() => mcp.calls.length >= 3);
  expect(mcp.calls).toHaveLength(3);
  expect(runs.filter(({ status }) => status === 'failed')).toEqual([]);
});

test('a batch leaves room under the rate limit for interactive calls, which may come all at once', async () => {
  const mcp = await register({ echo }, { rate_limit_per_minute: 30 });
  const calls = (count: number) => [
    { id: 'all', type: 'loop', each: `lists.range(${count})`, concurrency: count, nodes: [call('echo', {})] },
  ];
  const batch = await api.start({ graph: { nodes: calls(40) }, priority: 'batch' });
  await until(() => mcp.calls.length);
  const interactive = await api.post('/v1/runs?wait=10', { graph: { nodes: calls(20) } });
  await api.post(`/v1/runs/${batch.id}/cancel`);
  expect(interactive.status).toBe('succeeded');
});

test('a tool that is taken off the whitelist mid-run is not called', async () => {
  const hold = gate();
  const mcp = await register({ first: { handler: () => hold.opened }, second: echo });
  const { id } = await api.start({ graph: { nodes: [tool('a', 'first'), tool('b', 'second', ['a'])] } });
  await until(() => mcp.calls.length);
  await api.put('/v1/mcp-servers/shop', { transport: 'http', endpoint: mcp.url, tool_whitelist: ['first'] });
  hold.open();
  expect((await api.wait(id)).error).toMatchObject({ code: 'unknown_tool', node: 'b' });
  expect(mcp.calls).toHaveLength(1);
});

test('after a timeout a read is sent again under the same key, and a write waits for a person', async () => {
  const secondTime = () => {
    let count = 0;
    return () => (++count === 1 ? never : 'done');
  };
  const mcp = await register(
    { read: { annotations: { readOnlyHint: true }, handler: secondTime() }, write: { handler: secondTime() } },
    { timeout_seconds: 1 },
  );
  const [read, write] = await Promise.all(
    ['read', 'write'].map((name) => api.runGraph([call(name, {}, { retries: 2, on_error: 'continue' })])),
  );
  const keys = (name: string) => mcp.calls.filter((made) => made.name === name).map(({ meta }) => meta.idempotency_key);
  expect(read!.output).toBe('done');
  expect(keys('read')).toEqual([expect.any(String), keys('read')[0]]);
  expect(write).toMatchObject({ status: 'failed', error: { code: 'outcome_unknown' } });
  expect(keys('write')).toHaveLength(1);

  await api.post(`/v1/runs/${write!.id}/retry`, { node: 'call' });
  expect((await api.wait(write!.id)).output).toBe('done');
});

test('a restarted server costs a write nothing', async () => {
  const mcp = await register({ echo });
  mcp.forgetSessions();
  const runs = await Promise.all([1, 2, 3, 4].map((n) => api.runGraph([call('echo', { n }, { retries: 0 })])));
  expect(runs.map(({ output }) => output)).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }, { n: 4 }]);
  expect(mcp.calls).toHaveLength(4);
});

test('a model that fills arguments sees the whole schema, references included', async () => {
  const model = await ModelServer.start();
  model.reply = () => '{"to": {"city": "Oslo"}}';
  await api.addModels(model.url);
  const $defs = { address: { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] } };
  await register({
    ship: { ...echo, inputSchema: { properties: { to: { $ref: '#/$defs/address' } }, required: ['to'], $defs } },
  });
  const run = await api.runGraph([call('ship')], 'Send it to Oslo');
  await model.stop();
  expect(run.output).toEqual({ to: { city: 'Oslo' } });
  expect(model.requests[0]!.prompt).toContain(JSON.stringify($defs));
});

test('arguments that a retry gives by hand, where a model failed to fill them, must fit the tool', async () => {
  const model = await ModelServer.start();
  model.reply = () => ({ status: 400 });
  await api.addModels(model.url);
  await register({ ship: { ...echo, inputSchema: { properties: { city: { type: 'string' } }, required: ['city'] } } });
  const { id, error } = await api.runGraph([call('ship')], 'Send it to Oslo');
  await model.stop();
  const settle = (output: unknown) => api.post(`/v1/runs/${id}/retry?wait=50`, { node: error!.node, output });
  await expect(settle('Oslo')).rejects.toThrow(/422.*must be object/s);
  await expect(settle({ town: 'Oslo' })).rejects.toThrow(/422.*city/s);
  expect((await settle({ city: 'Oslo' })).output).toEqual({ city: 'Oslo' });
});

test('two servers with one tool name each get their own calls, and a large result arrives whole', async () => {
  await register({ search: { handler: () => 'one' } }, {}, 'a');
  await register({ search: { handler: () => 'x'.repeat(5 * 2 ** 20) } }, {}, 'b');
  const graph = { nodes: [tool('a', 'a.search'), tool('b', 'b.search')], output: '{{ a }} {{ size(b) }}' };
  expect((await api.run({ graph })).output).toBe(`one ${5 * 2 ** 20}`);
  expect((await api.post('/v1/graphs/validate', { nodes: [call('search')] })).errors).toMatchObject([
    { message: expect.stringContaining('a.search, b.search') },
  ]);
});

test("a secret reaches a stdio server's environment and shows nowhere else", async () => {
  await api.put('/v1/secrets/db', { value: 'correct-horse' });
  const definition = {
    transport: 'stdio',
    command: process.execPath,
    args: [resolve('test/doubles/stdio-server.mjs')],
    env: { PASSWORD: { key_alias: 'db' } },
  };
  await api.put('/v1/mcp-servers/local', definition);
  const about = await api.runGraph([call('local.about')]);
  expect(Object.keys((about.output as { env: object }).env)).toEqual(['PATH', 'PASSWORD']);
  const crash = await api.runGraph([call('local.crash')]);
  expect(crash.error).toMatchObject({ code: 'outcome_unknown', message: expect.stringContaining('cannot log in') });
  for (const run of [about, crash]) expect(await everythingAbout(run)).not.toContain('correct-horse');

  const admin = await api.withKey({ workspace: api.headers['gearbox-workspace'], environment: 'dev', role: 'admin' });
  expect((await admin.request('PUT', '/v1/mcp-servers/mine', definition)).status).toBe(403);
});

test('the wiki-mcp command serves graphs', async () => {
  const wiki = mkdtempSync(join(tmpdir(), 'gearbox-wiki-test-'));
  writeFileSync(join(wiki, 'outbox.md'), '# Outbox\n\nAn outbox records what is owed.');
  const port = await freePort();
  const server = await stack.launch(['wiki-mcp', '--wiki', wiki, '--port', `${port}`]);
  await api.put('/v1/mcp-servers/wiki', { transport: 'http', endpoint: `http://127.0.0.1:${port}/mcp` });
  const run = await api.runGraph(
    [
      tool('find', 'wiki_query'),
      call('wiki_get_article', { name: '{{ find.articles[0].name }}' }),
      tool('prompts', 'gearbox.list_prompts'),
    ],
    { question: 'What is owed?' },
  );
  await stopProcess(server, 'SIGTERM');
  rmSync(wiki, { recursive: true });
  expect(run.nodes).toMatchObject({
    call: { output: expect.stringContaining('# Outbox') },
    prompts: { output: [{ server: 'wiki', name: 'wiki_query_system' }] },
  });
});

test('a call that is answered in the commit that gives it up can still be named in a retry', async () => {
  const RUNS = 8;
  const [all, refused] = [gate(), gate()];
  const arrive = () => (mcp.calls.length === 2 * RUNS ? all.open() : all.opened);
  const check = async () => {
    await arrive();
    refused.open();
    throw new Error('no stock');
  };
  const pay = async () => {
    await Promise.all([arrive(), refused.opened]);
    await setImmediate();
    return 'paid';
  };
  const mcp = await register({ check: { handler: check }, pay: { handler: pay } });
  const nodes = [tool('check', 'check'), tool('pay', 'pay')];
  const loop = { id: 'each', type: 'loop', each: '[1]', max_failures: 1, nodes };
  for (const { id, error } of await Promise.all(Array.from({ length: RUNS }, () => api.runGraph([loop])))) {
    const finished = (await api.events(id)).filter(({ event }) => event === 'step.finished');
    expect(finished.filter(({ data }) => data.node === 'each/0/pay')).toHaveLength(1);
    if (error?.node === 'each/0/pay') await api.post(`/v1/runs/${id}/retry`, { node: error.node, output: 'paid' });
  }
});
