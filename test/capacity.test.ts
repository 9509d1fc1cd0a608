import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Webhook } from 'standardwebhooks';
import { ModelServer } from './doubles/model-server';
import { startWireServer, type WireRequest } from './doubles/wire-server';
import { textsOf } from './support/api';
import { gate } from './support/gate';
import { llm, say } from './support/nodes';
import { until } from './support/processes';
import { Stack, type StackOptions } from './support/stack';

let model: ModelServer;
let stack: Stack;

beforeEach(async () => (model = await ModelServer.start()));
afterEach(() => Promise.all([stack.stop(), model.stop()]));

async function start(options: StackOptions) {
  stack = await Stack.start(options);
  await stack.addModels(model.url);
}

test("a backlog of 10,000 steps holds up neither another workspace nor its own workspace's chat", async () => {
  await start({ env: { GEARBOX_LLM_CONCURRENCY: '8' } });
  const other = stack.workspace();
  await other.addModels(model.url);
  const held = gate();
  model.reply = ({ prompt }) => (prompt.startsWith('bulk') ? held.opened.then(() => prompt) : prompt);
  const bulk = { nodes: Array.from({ length: 1000 }, (_, index) => say(`n${index}`, 'bulk')) };
  const runs = await Promise.all(Array.from({ length: 10 }, () => stack.start({ graph: bulk, priority: 'batch' })));
  await until(() => model.requests.length === 7);
  expect(await stack.get('/metrics/backlog')).toEqual({ llm: 10_000, tool: 0, ingest: 0, retrieve: 0 });

  // Not one bulk step has finished, so these can only have had slots of their own.
  const chat = [say('a', 'hello'), llm('b', '{{ a }} again')];
  for (const api of [other, stack]) expect((await api.runGraph(chat)).output).toBe('hello again');
  expect(model.requests).toHaveLength(11);

  await Promise.all(runs.map(({ id }) => stack.post(`/v1/runs/${id}/cancel`)));
  await until(async () => (await stack.get('/metrics/backlog')).llm === 0);
  expect(model.requests).toHaveLength(11);
});

test('an archived run reads as it did, can be retried, and expires with its blobs', async () => {
  await start({ env: { GEARBOX_ARCHIVE_AFTER_SECONDS: '0.5', GEARBOX_RETENTION_SECONDS: '6' } });
  const large = 'x'.repeat(100_000);
  model.reply = ({ prompt }) => (prompt === 'fail' ? { status: 400 } : prompt);
  const [done, failed] = await Promise.all([
    stack.runGraph([llm('a', '{{ input }}')], large),
    stack.runGraph([say('a', 'kept'), say('b', 'fail', ['a'])]),
  ]);
  const everything = async ({ id, trace_id }: typeof done) => {
    const events = await stack.events(id);
    const read = [
      await stack.get(`/v1/runs/${id}`),
      await stack.get(`/v1/runs/${id}/steps`),
      await stack.get(`/v1/traces/${trace_id}`),
      events,
      await stack.events(id, '2'),
    ];
    return JSON.stringify(read).replace(/"events_url":"[^"]*"/g, '');
  };
  const before = await everything(done);
  await until(() => stack.redis.command('KEYS', '*:run:*:events') === '');
  expect(await everything(done)).toBe(before);
  expect((await stack.get('/v1/runs')).items.map(({ status }: typeof done) => status).sort()).toEqual([
    'failed',
    'succeeded',
  ]);

  model.reset();
  expect((await stack.post(`/v1/runs/${failed.id}/retry?wait=30`)).nodes).toMatchObject({
    a: { output: 'kept' },
    b: { output: 'fail' },
  });
  expect(textsOf(await stack.events(failed.id))).toEqual({ a: 'kept', b: 'fail' });

  await until(() => stack.redis.command('KEYS', '*:run*') === '');
  expect((await stack.request('GET', `/v1/runs/${done.id}`)).status).toBe(404);
  expect(
    readdirSync(join(stack.env.GEARBOX_DATA_DIR!, 'blobs'), { recursive: true, withFileTypes: true }).filter(
      (entry) => entry.isFile() && !entry.parentPath.endsWith('marks'),
    ),
  ).toEqual([]);
  expect((await stack.get('/v1/usage')).items).toMatchObject([{ runs: 2 }]);
});

test('new runs get 503 before Redis is full; accepted ones finish, and archiving makes room again', async () => {
  await start({ redisArgs: ['--maxmemory', '40mb'] });
  const held = gate();
  model.reply = () => held.opened.then(() => 'ok');
  const request = { graph: { nodes: [say('a', 'x')] }, input: 'x'.repeat(60_000) };
  const accepted: string[] = [];
  const refusal = await until(async () => {
    const answers = await Promise.all([1, 2, 3, 4].map(() => stack.request('POST', '/v1/runs', request)));
    accepted.push(...answers.filter(({ status }) => status === 202).map(({ body }) => body.id));
    return answers.find(({ status }) => status !== 202);
  });
  expect([refusal.status, refusal.body.code, refusal.headers.has('retry-after')]).toEqual([503, 'unavailable', true]);
  held.open();
  await until(async () => (await stack.get('/v1/runs?status=succeeded&limit=1000')).items.length === accepted.length);
  await until(async () => (await stack.request('POST', '/v1/runs', request)).status === 202);
});

test('the final run is posted to its webhook, signed, until the receiver takes it', async () => {
  await start({});
  const deliveries: WireRequest<{ status: string }>[] = [];
  const receiver = await startWireServer<{ status: string }>(
    async (request, response) => void response.writeHead(deliveries.push(request) === 1 ? 500 : 204).end(),
  );
  try {
    const run = await stack.runGraph([say('a', 'A')], null, { webhook: `${receiver.origin}/hook` });
    await until(() => deliveries.length === 2 && stack.redis.command('ZCARD', 'gb:webhooks') === '0');
    const verifier = new Webhook((await stack.get('/v1/webhook-secret')).secret);
    for (const { body, headers } of deliveries)
      expect(verifier.verify(JSON.stringify(body), headers as Record<string, string>)).toMatchObject({
        id: run.id,
        output: 'A',
      });
    expect(deliveries[0]!.headers['webhook-id']).toBe(deliveries[1]!.headers['webhook-id']);

    const runner = await stack.withKey({ role: 'runner' });
    const refused = await runner.request('POST', '/v1/runs', {
      graph: { nodes: [say('a', 'A')] },
      webhook: receiver.origin,
    });
    expect([refused.body.code, deliveries.length]).toEqual(['address_refused', 2]);
  } finally {
    await receiver.stop();
  }
});
