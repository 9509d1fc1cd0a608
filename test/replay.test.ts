import { setTimeout as sleep } from 'node:timers/promises';
import { TestMcpServer } from './doubles/mcp-server';
import { Api } from './support/api';
import { runCli } from './support/cli';
import { api, model, stack, useStack } from './support/fixtures';
import { never } from './support/gate';
import { TestBase } from './support/knowledge';
import { llm, say, tool } from './support/nodes';
import { until } from './support/processes';
import { call, inTurns } from './support/turns';

let mcp: TestMcpServer;
let ids: string[];

const nodes = [
  { id: 'docs', type: 'retrieve', query: '{{ input }}' },
  llm('quote', 'quote {{ input }}'),
  { id: 'ok', type: 'approval', prompt: 'Send it?', depends: ['quote', 'docs'] },
  tool('send', 'send', ['ok'], { arguments: { to: '{{ input }}' } }),
];

const replay = async (...args: string[]) =>
  JSON.parse((await runCli(stack, ['replay', '--from', '2020-01-01', '--json', ...args])).stdout);
const figures = async () => [
  await stack.get('/v1/usage'),
  await stack.get('/v1/apps/offer/release'),
  await stack.get('/v1/runs'),
];

useStack({ models: [] });
beforeAll(async () => {
  mcp = await TestMcpServer.start({ tools: { send: { handler: ({ to }) => `sent to ${to as string}` } } });
  await stack.addModels(model.url, [{ name: 'm', usd_per_million: { input: 1, output: 1 } }]);
  await stack.put('/v1/mcp-servers/mail', { transport: 'http', endpoint: mcp.url });
  await stack.put('/v1/knowledge-bases/kb', {});
  await stack.put('/v1/knowledge-bases/kb/documents/a.md?wait=30', 'Prices for north and south.');
  await stack.put('/v1/apps/offer', { nodes });
  model.reply = ({ prompt }) => sleep(500, prompt);
  ids = (await Promise.all(['north', 'south', 'east'].map((input) => stack.run({ app: 'offer', input })))).map(
    ({ id }) => id,
  );
  for (const id of ids) await stack.post(`/v1/runs/${id}/approvals/ok`, { approved: id !== ids[2] });
  await Promise.all(ids.map((id) => stack.wait(id)));
});
afterAll(() => mcp.stop());

test('a replay answers from the recording with its delays, calls nothing, and changes no figure', async () => {
  const before = await figures();
  const report = await replay('--speed', '10');
  expect(report).toMatchObject({
    runs: 3,
    failed: 1,
    peak_model_concurrency: 3,
    searches_per_second: { peak: 3 },
    cost_usd: 0,
  });
  expect(report.latency_ms.p50).toBeGreaterThanOrEqual(490);
  expect(Object.keys(report.queue_wait_ms).sort()).toEqual(['llm', 'retrieve', 'tool']);
  expect((await stack.post(`/v1/runs/${ids[1]}/replay?wait=30`)).output).toBe('sent to south');
  expect([model.requests.length, mcp.calls.length, await figures()]).toEqual([0, 2, before]);
});

test('live models try a new version on the recorded traffic, and tools still only answer from the recording', async () => {
  const renamed = [
    llm('quote', 'better quote {{ input }}'),
    tool('deliver', 'send', ['quote'], { arguments: { to: '{{ input }}' } }),
  ];
  await stack.put('/v1/apps/offer?canary=1', { nodes: renamed });
  const before = await figures();
  const report = await replay('--app', 'offer', '--live-models', '--app-version', '2');
  expect(report).toMatchObject({ runs: 3, failed: 1 });
  expect(report.cost_usd).toBeGreaterThan(0);
  expect(model.requests.map(({ prompt }) => prompt).sort()).toEqual([
    'better quote east',
    'better quote north',
    'better quote south',
  ]);
  expect([mcp.calls.length, await figures()]).toEqual([2, before]);
});

test('a replay is restricted as its original is, although its own search finds nothing restricted', async () => {
  await api.addModels(model.url);
  const base = await new TestBase(api).define();
  await base.upload('pay.txt', 'Salary bands are secret.', 'groups=hr');
  const { id } = await api.run({ app: 'ask-fast', input: { q: 'salary' } });
  await api.call('DELETE', base.documentPath('pay.txt'));
  const replayed = await api.post(`/v1/runs/${id}/replay?wait=30`);
  expect(replayed.output).toContain('bands');
  const viewer = await api.withKey({ role: 'viewer' });
  expect((await viewer.request('GET', `/v1/runs/${replayed.id}`)).status).toBe(403);
});

test('a search that would call a model now answers from the recording, although its original called none', async () => {
  await api.addModels(model.url, [
    { name: 'small', kind: 'embedding' },
    { name: 'sorter', kind: 'rerank' },
  ]);
  const base = await new TestBase(api).define({ rerank_model: 'sorter' });
  const { id } = await api.runGraph([{ id: 'found', type: 'retrieve', query: 'pump' }]);
  const replayed = () => api.post(`/v1/runs/${id}/replay?wait=30`);
  await base.upload('a.txt', 'A pump.');
  expect([(await replayed()).output, model.rerankRequests]).toEqual([[], []]);

  await base.define({ embedding_model: 'small' });
  await until(async () => (await api.get(`${base.path}/index`)).embedding_model);
  model.reset();
  expect([(await replayed()).output, model.embeddingRequests]).toEqual([[], []]);
});

test("live models are today's for a graph that was sent with its run", async () => {
  await api.addModels(model.url, [{ name: 'm', id: 'old' }]);
  const { id } = await api.runGraph([say('a', 'x')]);
  await api.addModels(model.url, [{ name: 'm', id: 'new' }]);
  await api.post(`/v1/runs/${id}/replay?wait=30`, { live_models: true });
  expect(model.requests.map((request) => request.model)).toEqual(['old', 'new']);
});

test('a replay says that a recorded answer was cut off', async () => {
  await api.addModels(model.url);
  model.reply = () => ({ text: 'Half of', finishReason: 'length' });
  const { id, warnings } = await api.runGraph([say('a', 'x')]);
  expect(await api.post(`/v1/runs/${id}/replay?wait=30`)).toMatchObject({ stop_reason: 'max_tokens', warnings });
});

test('a call that timed out is replayed as its outcome is unknown, and then as it was settled', async () => {
  const slow = await TestMcpServer.start({ tools: { pay: { handler: () => never } } });
  await api.put('/v1/mcp-servers/shop', { transport: 'http', endpoint: slow.url });
  const { id } = await api.runGraph([tool('pay', 'pay', [], { timeout_seconds: 1, on_error: 'continue' })], {});
  await slow.stop();
  const replayed = () => api.post(`/v1/runs/${id}/replay?wait=30`);
  expect((await replayed()).error).toMatchObject({ code: 'outcome_unknown' });
  await api.post(`/v1/runs/${id}/retry`, { node: 'pay', output: 'paid' });
  expect((await replayed()).output).toBe('paid');
});

test('an approval that a failure beside it had stopped is not replayed as a no', async () => {
  await api.addModels(model.url);
  model.reply = () => ({ status: 400 });
  const nodes = [{ id: 'ok', type: 'approval', prompt: 'Go?' }, say('a', 'x')];
  const { id } = await api.start({
    graph: { nodes: [{ id: 'each', type: 'loop', each: '[0]', max_failures: 1, nodes }] },
  });
  const { output } = (await api.events(id)).at(-1)!.data;
  expect(await api.post(`/v1/runs/${id}/replay?wait=30`)).toMatchObject({ status: 'succeeded', output });
});

test('an approval that a timeout around it had ended is replayed as a no', async () => {
  await api.addModels(model.url);
  const nodes = [
    { id: 'ok', type: 'approval', prompt: 'Go?' },
    { id: 'done', type: 'value', value: 1, depends: ['ok'] },
  ];
  await api.put('/v1/apps/guarded', { nodes: [{ id: 'l', type: 'loop', each: '[0]', timeout_seconds: 0.5, nodes }] });
  model.reply = inTurns(call('agent_guarded'));
  const agent = { id: 'a', type: 'agent', prompt: 'Go.', agents: ['guarded'] };
  const { id } = await api.start({ graph: { nodes: [agent] } });
  expect((await api.events(id)).at(-1)!.data).toMatchObject({ status: 'succeeded' });
  const replay = await api.post(`/v1/runs/${id}/replay?wait=30`);
  expect(replay.status).toBe('succeeded');
  expect((await api.events(replay.id)).map(({ data }) => data.node)).not.toContain('a/call-1-1/l/0/done');
});

test('the queue board shows active jobs to the operator alone, and changes nothing', async () => {
  model.reset();
  model.reply = () => never;
  const { id } = await stack.start({ graph: { nodes: [say('a', 'x')] } });
  await until(() => model.requests.length > 0);
  const browser = new Api(stack.url, '', { authorization: `Basic ${btoa(`:${stack.key}`)}` });
  expect(await browser.get('/admin/queues')).toContain('<html');
  const active = async (query = '') =>
    (
      (await browser.get(`/admin/queues/api/queues${query}`)).queues as { name: string; counts: { active: number } }[]
    ).filter(({ counts }) => counts.active > 0);
  // On a cluster its name begins with its partition.
  const name = /^(\d+\/)?llm$/.exec((await active())[0]!.name)![0];
  expect(await active(`?activeQueue=${name}&status=active`)).toMatchObject([
    { name, counts: { active: 1 }, jobs: [{ id: `${id}-0-a`, name: 'text' }] },
  ]);
  expect((await browser.request('PUT', '/admin/queues/api/queues/llm/pause')).status).toBe(405);
  for (const other of [new Api(stack.url, ''), await stack.withKey({ role: 'admin' })])
    expect((await other.request('GET', '/admin/queues/api/queues')).status).toBe(401);
});
