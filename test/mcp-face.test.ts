import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { Api } from './support/api';
import { api, model, stack, useStack } from './support/fixtures';
import { never } from './support/gate';
import { llm, tool } from './support/nodes';
import { until } from './support/processes';

const clients: Client[] = [];

async function connect({ url, key, headers }: Api) {
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${url}/mcp`), {
      requestInit: { headers: { authorization: `Bearer ${key}`, ...headers } },
    }),
  );
  clients.push(client);
  return client;
}

useStack({ models: [] });
beforeAll(async () => {
  await stack.addModels(model.url);
  const input_schema = { type: 'object', required: ['name'], properties: { name: { type: 'string' } } };
  await stack.put('/v1/apps/greet', {
    description: 'Greets.',
    input_schema,
    nodes: [llm('a', 'Hello {{ input.name }}'), llm('b', '{{ a }}!')],
    output: { greeting: '{{ b }}' },
  });
  await stack.put('/v1/apps/审批', {
    input_schema: { type: 'string' },
    nodes: [{ id: 'ok', type: 'approval', prompt: '{{ input }}' }],
  });
  await stack.put('/v1/knowledge-bases/kb', {});
  await stack.put('/v1/knowledge-bases/kb/documents/open.txt?wait=30', 'Salary is paid monthly.');
  await stack.put('/v1/knowledge-bases/kb/documents/closed.txt?wait=30&groups=hr', 'Salary bands.');
});
afterAll(() => Promise.all(clients.map((client) => client.close())));

test('an app is a tool whose arguments are its input, and it reports progress', async () => {
  const client = await connect(stack);
  expect((await client.listTools()).tools).toContainEqual(
    expect.objectContaining({
      name: 'greet',
      description: 'Greets.',
      inputSchema: expect.objectContaining({ required: ['name'] }),
    }),
  );
  const progress: unknown[] = [];
  const result = await client.callTool({ name: 'greet', arguments: { name: 'world' } }, undefined, {
    onprogress: (step) => progress.push(step),
  });
  expect(result.structuredContent).toEqual({ greeting: 'Hello world!' });
  expect(progress[0]).toEqual({ progress: 1, message: 'a succeeded' });
  expect(await client.callTool({ name: 'greet', arguments: {} })).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining("'name'") }],
  });
});

test('an app with any name and any input can be called, and says when it waits for a person', async () => {
  const client = await connect(stack);
  const { name } = (await client.listTools()).tools.find(({ title }) => title === '审批')!;
  expect(name).toMatch(/^\w+$/);
  const waiting = await client.callTool({ name, arguments: { input: 'Pay?' } });
  expect(waiting).toMatchObject({ content: [{ text: expect.stringContaining('waits for a person') }] });
  expect((await stack.get('/v1/approvals')).items).toMatchObject([{ prompt: 'Pay?' }]);

  const run_id = waiting._meta!['gearbox/run_id'] as string;
  const fetchResult = { name: 'get_run_result', arguments: { run_id } };
  expect(await client.callTool(fetchResult)).toMatchObject({
    content: [{ text: expect.stringContaining('still waits') }],
  });
  await stack.post(`/v1/runs/${run_id}/approvals/ok`, { approved: true });
  expect((await client.callTool(fetchResult)).structuredContent).toMatchObject({ approved: true });
  const stranger = await connect(await stack.withKey({ role: 'runner' }));
  expect((await stranger.callTool(fetchResult)).isError).toBe(true);
});

test.each([
  ['a choice with no type', { enum: ['a', 'b'] }, { input: 'a' }],
  ['a union', { anyOf: [{ type: 'string' }, { const: 1 }] }, { input: 1 }],
  ['definitions', { type: 'array', items: { $ref: '#/$defs/x' }, $defs: { x: { type: 'string' } } }, { input: ['a'] }],
  ['a reference to itself', { type: 'array', items: { $ref: '#' } }, { input: [[]] }],
  ['fields that take anything or nothing', { properties: { any: true, none: false } }, { any: 1 }],
])(
  "an app whose schema has %s is listed, and takes what its tool's schema allows",
  async (_name, input_schema, given) => {
    await api.put('/v1/apps/echo', {
      input_schema,
      nodes: [{ id: 'v', type: 'value', value: { got: '{{ input }}' } }],
    });
    const client = await connect(api);
    const { inputSchema } = (await client.listTools()).tools.find(({ name }) => name === 'echo')!;
    expect(new AjvJsonSchemaValidator().getValidator(inputSchema)(given).valid).toBe(true);
    expect((await client.callTool({ name: 'echo', arguments: given })).structuredContent).toEqual({
      got: 'input' in given ? given.input : given,
    });
  },
);

test('an app without a schema lists the fields that it reads, or else a message', async () => {
  await api.addModels(model.url);
  await api.put('/v1/apps/translate', { nodes: [llm('a', 'Put {{ input.text }} into {{ input.language }}')] });
  await api.put('/v1/apps/summarise', { nodes: [llm('a', 'Summarise this.')] });
  const client = await connect(api);
  const { tools } = await client.listTools();
  const argumentsOf = (app: string) =>
    Object.keys(tools.find(({ name }) => name === app)!.inputSchema.properties ?? {});
  expect(['translate', 'summarise'].map(argumentsOf)).toEqual([['text', 'language'], ['message']]);
  await client.callTool({ name: 'summarise', arguments: { message: 'A long story' } });
  expect(model.requests.at(-1)!.prompt).toContain('A long story');
});

test('a call returns when its run begins a long sleep, and stays through a short one', async () => {
  const nodes = [
    { id: 'first', type: 'code', code: 'export default () => 1' },
    { id: 'pause', type: 'wait', seconds: '{{ input.seconds }}', depends: ['first'] },
  ];
  await api.put('/v1/apps/later', { nodes, output: 'awake' });
  const client = await connect(api);
  const sleeping = (seconds: number) => client.callTool({ name: 'later', arguments: { seconds } });
  expect((await sleeping(0.1)).content).toMatchObject([{ text: 'awake' }]);
  const { content, _meta } = await sleeping(3600);
  expect(content).toMatchObject([{ text: expect.stringContaining('it sleeps') }]);
  expect((await api.get(`/v1/runs/${_meta!['gearbox/run_id'] as string}`)).status).toBe('running');
});

test("the caller's key decides which apps and documents there are", async () => {
  const [runner, limited] = [
    await connect(await stack.withKey({ role: 'runner' })),
    await connect(await stack.withKey({ role: 'runner', apps: ['greet'] })),
  ];
  const search = { name: 'knowledge_search', arguments: { q: 'salary' } };
  expect((await runner.callTool(search)).structuredContent).toMatchObject({ hits: [{ document_id: 'open.txt' }] });
  expect((await limited.listTools()).tools.map(({ name }) => name)).toEqual(['greet', 'get_run_result']);
  for (const call of [search, { name: 'ask-fast', arguments: { q: 'x' } }])
    expect((await limited.callTool(call)).isError).toBe(true);
});

test("cancelling a call cancels its run, and not another client's with the same request id", async () => {
  model.reply = () => never;
  const [leaving, staying] = [await connect(stack), await connect(stack)];
  const controller = new AbortController();
  const cancelled = leaving.callTool({ name: 'greet', arguments: { name: 'leaving' } }, undefined, {
    signal: controller.signal,
  });
  staying.callTool({ name: 'greet', arguments: { name: 'staying' } }).catch(() => {});
  await until(() => model.requests.length === 2);
  controller.abort();
  await expect(cancelled).rejects.toThrow('abort');
  await until(() => model.requests.some(({ closed }) => closed));
  expect(model.requests.filter(({ closed }) => closed).map(({ prompt }) => prompt)).toEqual(['Hello leaving']);
});

test("one workspace's apps can be another's tools", async () => {
  const other = stack.workspace();
  await other.put('/v1/secrets/key', { value: (await stack.withKey({ role: 'runner' })).key });
  await other.put('/v1/mcp-servers/peer', {
    transport: 'http',
    endpoint: `${stack.url}/mcp`,
    auth: { type: 'bearer', key_alias: 'key' },
  });
  expect((await other.runGraph([tool('t', 'peer.greet')], { name: 'peer' })).output).toEqual({
    greeting: 'Hello peer!',
  });
});
