import { Webhook } from 'standardwebhooks';
import { ModelServer } from './doubles/model-server';
import { startWireServer, type WireRequest } from './doubles/wire-server';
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

test('the final run is posted to its webhook, signed, until the receiver takes it', async () => {
  await start({});
  const deliveries: WireRequest<{ status: string }>[] = [];
  const receiver = await startWireServer<{ status: string }>(
    async (request, response) => void response.writeHead(deliveries.push(request) === 1 ? 500 : 204).end(),
  );
  try {
    const run = await stack.runGraph([say('a', 'A')], null, { webhook: `${receiver.origin}/hook` });
    await until(() => deliveries.length === 2 && stack.redis.command('KEYS', '*gb:webhooks') === '');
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
    expect(refused.body.detail).toMatch(/^The webhook's host is on a private network/);
  } finally {
    await receiver.stop();
  }
});
