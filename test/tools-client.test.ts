import { offeredTools, Postponed } from '@gearbox/contracts';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { TestMcpServer, type TestMcpOptions, type TestTool } from './doubles/mcp-server';
import { freePort, until } from './support/processes';
import { startPlatform } from './support/redis';
import { ToolBench } from './support/tool-steps';

let system: Awaited<ReturnType<typeof startPlatform>>;
let bench: ToolBench;
let started: TestMcpServer[];

beforeAll(async () => (system = await startPlatform()));
afterAll(() => system.stop());
beforeEach(() => {
  bench = new ToolBench(system.platform);
  started = [];
});
afterEach(async () => {
  await bench.client.close();
  await Promise.all(started.map((mcp) => mcp.stop()));
});

const readOnly = { readOnlyHint: true };
const echo: TestTool = { handler: (args) => args };
const hang: TestTool = { handler: (_, { signal }) => once(signal, 'abort') };
const passing = { code: 'tool_failed', options: { passing: true } };

async function serve(options: TestMcpOptions, definition = {}, name = 'shop') {
  const mcp = await TestMcpServer.start(options);
  started.push(mcp);
  bench.register(name, { transport: options.transport ?? 'http', endpoint: mcp.url, ...definition });
  return mcp;
}
const count = (mcp: TestMcpServer, method: string) => mcp.methods.filter((seen) => seen === method).length;

describe.each(['http', 'sse'] as const)('over %s', (transport) => {
  test('a call carries its token, idempotency key and trace, and reports progress', async () => {
    bench.secrets.set('token', 's3cret');
    const work: TestTool = {
      handler: async (args, { progress }) => {
        await progress(1, 2);
        await until(() => bench.progress.length);
        return args;
      },
    };
    const mcp = await serve(
      { transport, token: 's3cret', tools: { work } },
      { auth: { type: 'bearer', key_alias: 'token' } },
    );
    expect(await bench.call('shop.work', { a: 1 })).toEqual({ a: 1 });
    expect(mcp.calls[0]!.meta).toMatchObject({ idempotency_key: 'key-1', traceparent: bench.context().traceparent });
    expect(bench.progress).toEqual([[1, 2]]);
    expect(bench.marks).toBe(1);
  });

  test('a forgotten session is opened anew and the call sent once more, but not twice more', async () => {
    const mcp = await serve({ transport, tools: { echo } });
    await bench.call('shop.echo');
    mcp.forgetSessions();
    expect(await bench.call('shop.echo', { n: 2 })).toEqual({ n: 2 });
    expect([mcp.calls.length, count(mcp, 'tools/call'), count(mcp, 'initialize')]).toEqual([2, 3, 2]);

    mcp.refuse = (method) => (method === 'tools/call' ? 404 : undefined);
    await expect(bench.call('shop.echo')).rejects.toMatchObject(passing);
    expect(count(mcp, 'tools/call')).toBe(5);
  });

  test('a connection that breaks mid-call leaves a write unknown and a read open to retry, then mends', async () => {
    const mcp = await serve({ transport, tools: { write: hang, read: { ...hang, annotations: readOnly }, echo } });
    const calls = Promise.allSettled([bench.call('shop.write'), bench.call('shop.read')]);
    await until(() => mcp.calls.length === 2);
    mcp.breakConnections();
    expect(await calls).toMatchObject([{ reason: { code: 'outcome_unknown' } }, { reason: passing }]);
    expect(bench.marks).toBe(1);
    expect(await bench.call('shop.echo', { again: true })).toEqual({ again: true });
  });

  test('cancel reaches the server', async () => {
    let cancelled = false;
    const mcp = await serve({
      transport,
      tools: { wait: { handler: (_, { signal }) => once(signal, 'abort').then(() => (cancelled = true)) } },
    });
    const cancel = new AbortController();
    const call = bench.call('shop.wait', {}, { signal: cancel.signal });
    await until(() => mcp.calls.length);
    cancel.abort();
    await expect(call).rejects.toMatchObject({ code: 'outcome_unknown' });
    expect(await until(() => cancelled)).toBe(true);
  });

  test('a descriptor that names the other HTTP transport still connects', async () => {
    await serve({ transport, tools: { echo } }, { transport: transport === 'sse' ? 'http' : 'sse' });
    expect(await bench.call('shop.echo', { a: 1 })).toEqual({ a: 1 });
  });

  test('a wrong token is not worth retrying', async () => {
    await serve({ transport, token: 'right', tools: { echo } });
    const error = await bench.call('shop.echo').catch((thrown: unknown) => thrown);
    expect(error).toMatchObject({ code: 'tool_failed', message: expect.stringContaining('401') });
    expect(error).not.toMatchObject(passing);
  });

  test('a private address is refused to all but the operator, before any connection', async () => {
    const mcp = await serve({ transport, tools: { echo } });
    bench.register('shop', { transport, endpoint: mcp.url }, false);
    await expect(bench.call('shop.echo')).rejects.toMatchObject({ code: 'address_refused' });
    expect(mcp.connections).toBe(0);
  });

  test('lists are read to their last page, cached, and refreshed when the server says they changed', async () => {
    const tools = Object.fromEntries(Array.from({ length: 70 }, (_, n) => [`tool${n}`, echo]));
    const mcp = await serve({ transport, pageSize: 1, tools, prompts: { a: { text: 'A' }, b: { text: 'B' } } });
    expect(await bench.discover('shop')).toHaveLength(70);
    await bench.call('gearbox.list_prompts', { server: 'shop' });
    expect(await bench.call('gearbox.list_prompts', { server: 'shop' })).toMatchObject([{ name: 'a' }, { name: 'b' }]);
    expect(count(mcp, 'prompts/list')).toBe(2);

    await mcp.change({ tools: { echo }, prompts: { c: { text: 'C' } } });
    await until(() => bench.discovered.get('shop')!.length === 1);
    expect(await bench.call('gearbox.list_prompts', { server: 'shop' })).toMatchObject([{ server: 'shop', name: 'c' }]);
    await expect(bench.call('shop.tool1')).rejects.toMatchObject({ code: 'unknown_tool' });
  });

  test('a result past the limit is refused, however far past', async () => {
    await serve({ transport, tools: { big: { handler: ({ mb }) => 'x'.repeat(Number(mb) * 2 ** 20) } } });
    expect(await bench.call('shop.big', { mb: 5 })).toHaveLength(5 * 2 ** 20);
    for (const mb of [17, 60])
      await expect(bench.call('shop.big', { mb })).rejects.toMatchObject({ code: 'limit_exceeded' });
    expect(await bench.call('shop.big', { mb: 0 })).toBe('');
  });
});

test("the catalog's word on idempotence overrules the server's, both ways", async () => {
  await serve(
    { tools: { claims: { ...hang, annotations: readOnly }, silent: hang } },
    { timeout_seconds: 0.5, tools: { claims: { idempotent: false }, silent: { idempotent: true } } },
  );
  expect(await Promise.allSettled([bench.call('shop.claims'), bench.call('shop.silent')])).toMatchObject([
    { reason: { code: 'outcome_unknown' } },
    { reason: { code: 'timeout', options: { passing: true } } },
  ]);
});

test.each([
  [429, passing],
  [403, { code: 'tool_failed', options: {} }],
  [502, { code: 'outcome_unknown' }],
])('HTTP %i to a write says whether it may have run', async (status, expected) => {
  const mcp = await serve({ tools: { echo } });
  mcp.refuse = (method) => (method === 'tools/call' ? status : undefined);
  await expect(bench.call('shop.echo')).rejects.toMatchObject(expected);
  expect(count(mcp, 'tools/call')).toBe(1);
});

test('a server that is down fails without marking the call, and is discovered at first use once it is up', async () => {
  const port = await freePort();
  bench.register('shop', { transport: 'http', endpoint: `http://127.0.0.1:${port}/mcp` });
  await expect(bench.call('shop.echo')).rejects.toMatchObject({
    ...passing,
    message: expect.stringContaining('ECONNREFUSED'),
  });
  expect(bench.marks).toBe(0);

  const mcp = await serve({ port, tools: { echo } });
  await bench.call('shop.echo');
  expect(bench.discovered.get('shop')).toMatchObject([{ name: 'echo' }]);

  await mcp.stop();
  await until(() =>
    fetch(mcp.url).then(
      () => false,
      () => true,
    ),
  );
  await expect(bench.call('shop.echo')).rejects.toMatchObject(passing);
});

test.each([
  ['never answers', undefined, 'no answer in 0.5 s'],
  ['is a web page', '<html>hello</html>', 'cannot connect'],
])('an endpoint that %s fails the call and says so', async (_, page, reason) => {
  const server = createServer(
    (_request, response) => page && response.setHeader('content-type', 'text/html').end(page),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  bench.register('shop', {
    transport: 'http',
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    timeout_seconds: 0.5,
  });
  await expect(bench.call('shop.echo')).rejects.toMatchObject({ ...passing, message: expect.stringContaining(reason) });
  server.close().closeAllConnections();
});

test('a tool withdrawn after the run began is not called', async () => {
  const mcp = await serve({ tools: { echo, other: echo } }, { tool_whitelist: ['echo'] });
  await expect(bench.call('shop.other')).rejects.toMatchObject({ code: 'unknown_tool' });
  const snapshot = bench.snapshot();
  bench.register('shop', { transport: 'http', endpoint: mcp.url, tool_whitelist: [] });
  await expect(bench.call('shop.echo', {}, { snapshot })).rejects.toMatchObject({ code: 'unknown_tool' });
  bench.servers.clear();
  await expect(bench.call('shop.echo', {}, { snapshot })).rejects.toMatchObject({ code: 'unknown_tool' });
  expect(mcp.calls).toEqual([]);
});

test("arguments are checked against the server's schema with the admin's additions, references included", async () => {
  const inputSchema = {
    properties: { to: { $ref: '#/$defs/address' }, speed: { type: 'string' } },
    required: ['to'],
    $defs: { address: { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] } },
  };
  const additions = {
    description: 'Ships.',
    input_schema: { properties: { speed: { enum: ['fast'] } }, required: ['speed'] },
  };
  const mcp = await serve(
    { tools: { ship: { ...echo, inputSchema }, hidden: echo } },
    { tool_whitelist: ['ship'], tools: { ship: additions } },
  );
  const valid = { to: { city: 'Oslo' }, speed: 'fast' };
  for (const [wrong, cause] of [
    [{ ...valid, to: {} }, 'city'],
    [{ ...valid, speed: 'slow' }, 'fast'],
    [{ to: valid.to }, 'speed'],
    [{ speed: 'fast' }, 'to'],
  ] as const)
    await expect(bench.call('shop.ship', wrong)).rejects.toMatchObject({
      code: 'invalid_arguments',
      message: expect.stringContaining(cause),
    });
  await bench.call('shop.ship', valid);
  expect(mcp.calls.map((call) => call.arguments)).toEqual([valid]);
  expect(offeredTools(bench.snapshot(), 'shop')).toMatchObject([
    {
      description: 'Ships.',
      input_schema: { $defs: inputSchema.$defs, properties: { speed: { type: 'string', enum: ['fast'] } } },
    },
  ]);
});

test('the rate limit holds across clients and postpones the call', async () => {
  const mcp = await serve({ tools: { echo } }, { rate_limit_per_minute: 2 }, 'limited');
  const other = new ToolBench(system.platform);
  other.servers.set('limited', bench.servers.get('limited')!);
  await Promise.all([bench.call('limited.echo'), other.call('limited.echo')]);
  await expect(other.call('limited.echo')).rejects.toBeInstanceOf(Postponed);
  expect([mcp.calls.length, other.marks]).toEqual([2, 1]);
  await other.client.close();
});

test('a call that cannot wait for the rate limit within its timeout gives up its place', async () => {
  await serve({ tools: { echo } }, { rate_limit_per_minute: 1 }, 'scarce');
  await bench.call('scarce.echo');
  for (const [idempotencyKey, seconds] of Object.entries({ hasty: 10, patient: 100 })) {
    const call = bench.call('scarce.echo', {}, { idempotencyKey, deadline: Date.now() + seconds * 1000 });
    await expect(call).rejects.toBeInstanceOf(Postponed);
  }
  const { redis } = system.platform;
  const [queue = ''] = await redis.keys('*throttle:queue:tools/scarce');
  expect(await redis.zrange(queue, 0, -1)).toEqual(['patient']);
});

test('steps share a session, tenants never do, and a changed secret opens a new one', async () => {
  bench.secrets.set('token', 'one');
  const mcp = await serve({ tools: { echo } }, { auth: { type: 'bearer', key_alias: 'token' } });
  await Promise.all(Array.from({ length: 20 }, () => bench.call('shop.echo')));
  expect(count(mcp, 'initialize')).toBe(1);
  await bench.call('shop.echo', {}, { tenant: 'other/dev' });
  expect(count(mcp, 'initialize')).toBe(2);
  bench.secrets.set('token', 'two');
  await mcp.change({ token: 'two' });
  await bench.call('shop.echo');
  expect(count(mcp, 'initialize')).toBe(3);
});

const image = { type: 'image', data: 'AAAA', mimeType: 'image/png' };
test.each([
  ['structured content', { content: [{ type: 'text', text: 'x' }], structuredContent: { a: 1 } }, { a: 1 }],
  ['a JSON array', '[1, 2]', [1, 2]],
  ['a number as text', '42', '42'],
  ['text that only starts like JSON', '[draft] hello', '[draft] hello'],
  [
    'a long id with all its digits',
    '{"id": 1234567890123456789, "n": 0.1234567890123456, "s": "a 1234567890123456789"}',
    { id: 1234567890123456789n, n: 0.1234567890123456, s: 'a 1234567890123456789' },
  ],
  ['an image alone', { content: [image] }, [image]],
])('the output keeps %s', async (_, result, output) => {
  await serve({ tools: { get: { handler: () => result } } });
  expect(await bench.call('shop.get')).toEqual(output);
});

test("a tool's own error fails the step for good, and a part left out is a warning", async () => {
  const fail = { handler: () => Promise.reject(new Error('no such order')) };
  await serve({ tools: { fail, mixed: { handler: () => ({ content: [{ type: 'text', text: 'hi' }, image] }) } } });
  const error = await bench.call('shop.fail').catch((thrown: unknown) => thrown);
  expect(error).toMatchObject({ code: 'tool_failed', message: 'shop.fail failed: no such order' });
  expect(error).not.toMatchObject(passing);
  expect(await bench.call('shop.mixed')).toBe('hi');
  expect(bench.warnings).toHaveLength(1);
});

test('the built-in tools read prompts and resources, and list from the wiki servers that are up', async () => {
  const tools = { wiki_query: echo };
  await serve({
    tools,
    prompts: { hello: { text: ({ n }) => `Hello ${n}` } },
    resources: { 'skill://a/SKILL.md': 'A', 'wiki://index': 'I' },
  });
  const down = await serve({ tools }, {}, 'down');
  await Promise.all([bench.discover('shop'), bench.discover('down')]);
  await down.stop();
  expect(await bench.call('gearbox.list_resources', { prefix: 'skill://' })).toMatchObject([
    { server: 'shop', uri: 'skill://a/SKILL.md' },
  ]);
  expect(bench.warnings).toEqual([expect.stringContaining('down')]);
  expect(await bench.call('gearbox.get_prompt', { server: 'shop', name: 'hello', arguments: { n: 2 } })).toBe(
    'Hello 2',
  );
  expect(await bench.call('gearbox.read_resource', { server: 'shop', uri: 'wiki://index' })).toBe('I');
  await expect(bench.call('gearbox.read_resource', { server: 'shop' })).rejects.toMatchObject({
    code: 'invalid_arguments',
  });
  await expect(bench.call('gearbox.list_prompts', { server: 'down' })).rejects.toMatchObject(passing);
});

test("quote answers with the best sentences, in the question's language", async () => {
  const text = 'Refunds\n\nWe open at nine. A refund takes\nfive days [7]. Parking is free.';
  const answer = await bench.call('gearbox.quote', {
    question: 'How long do refunds take?',
    passages: [{ n: 3, heading: 'Refunds', text }],
  });
  expect(answer).toMatch(/^No model is configured.*\n\n> A refund takes five days \\\[7\\\]\. \[3\]$/);
  expect(bench.text).toBe(answer);
  expect(
    await bench.call('gearbox.quote', {
      question: '退款要多久',
      passages: [{ n: 1, text: '九点开门。退款需要五天。' }],
    }),
  ).toMatch(/未配置模型.*\n\n> 退款需要五天。 \[1\]$/);
  expect(await bench.call('gearbox.quote', { question: 'Anything?', passages: [] })).toContain('nothing was found');
});
