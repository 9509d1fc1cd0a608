import { ModelServer } from './doubles/model-server';
import { RestServer } from './doubles/rest-server';
import type { Api } from './support/api';
import { gate, never } from './support/gate';
import { HOGS, startCrampedStack } from './support/hogs';
import { llm, say, tool } from './support/nodes';
import { stopProcess, until } from './support/processes';
import type { Stack } from './support/stack';

let model: ModelServer;
let stack: Stack;
let hog: Api;
let neighbour: Api;

beforeAll(async () => {
  [model, stack] = await Promise.all([ModelServer.start(), startCrampedStack()]);
  await (neighbour = stack.workspace()).addModels(model.url);
});
afterAll(() => Promise.all([stack.stop(), model.stop()]));
beforeEach(async () => {
  model.reply = ({ prompt }) => {
    model.requests.length = 0;
    return prompt.slice(0, 10);
  };
  await (hog = stack.workspace()).addModels(model.url);
});

const chain = [say('a', 'one'), llm('b', '{{ a }} two')];
const metric = async (name: string) => Number(new RegExp(`^${name} (.*)$`, 'm').exec(await stack.get('/metrics'))![1]);

test.each(Object.entries(HOGS))(
  'beside %s, every run of another workspace succeeds',
  async (_name, { act, expected }) => {
    let isDone = false;
    const acting = act(hog).finally(() => (isDone = true));
    const outputs = new Set<unknown>();
    do outputs.add((await neighbour.runGraph(chain)).output);
    while (!isDone);
    expect(await acting).toEqual(expected);
    expect([...outputs]).toEqual(['one two']);
    expect([stack.api.exitCode, stack.api.signalCode, stack.workers.length]).toEqual([null, null, 1]);
  },
  180_000,
);

test('60 tool results of 10 MB that arrive at once take no worker down', async () => {
  const [allAsked, text] = [gate(), Buffer.from(JSON.stringify('x '.repeat(5 * 2 ** 20)))];
  const service = await RestServer.start();
  service.answer = async (_request, response) => {
    if (service.requests.length === 60) allAsked.open();
    await allAsked.opened;
    response.writeHead(200, { 'content-type': 'application/json' }).end(text);
  };
  try {
    await hog.put('/v1/apis/files', { base_url: service.url, operations: { read: { method: 'GET', path: '/file' } } });
    const nodes = [tool('read', 'files.read', [], { arguments: {} })];
    const each = { id: 'each', type: 'loop', each: 'input', concurrency: 60, nodes, output: '{{ size(read) }}' };
    let run = await hog.runGraph([each], Array(60).fill(0));
    while (!run.finished_at && stack.workers.length > 0) run = await hog.wait(run.id);
    expect([run.output, stack.workers.length]).toEqual([Array(60).fill(10 * 2 ** 20), 1]);
  } finally {
    await service.stop();
  }
}, 360_000);

test('a workspace that has filled its share is refused, and another is not; its runs finish and make room', async () => {
  const held = gate();
  model.reply = ({ prompt }) => (prompt === 'held' ? held.opened.then(() => prompt) : prompt);
  const used = () => Number(/used_memory:(\d+)/.exec(stack.redis.command('INFO', 'memory'))![1]);
  const before = stack.redis.command('CONFIG', 'GET', 'maxmemory').split('\n')[1]!;
  const request = { graph: { nodes: [say('a', 'held')] }, input: 'x'.repeat(60_000) };
  const accepted = await Promise.all(Array.from({ length: 150 }, () => hog.start(request)));
  // Small records would take minutes to fill the share, so Redis shrinks instead.
  const refusal = await until(async () => {
    stack.redis.command('CONFIG', 'SET', 'maxmemory', `${Math.round(used() / 0.75)}`);
    const answer = await hog.request('POST', '/v1/runs', request);
    if (answer.status === 202) accepted.push(answer.body);
    return answer.body.detail?.includes('share') ? answer : undefined;
  });
  expect(await metric('gearbox_workspaces_on_hold')).toBe(1);
  expect([refusal.status, refusal.headers.has('retry-after')]).toEqual([503, true]);
  expect((await neighbour.runGraph(chain)).output).toBe('one two');

  stack.redis.command('CONFIG', 'SET', 'maxmemory', `${Math.round(used() * 0.9)}`);
  await until(async () => (await stack.request('GET', '/readyz')).status === 503);
  expect(await metric('gearbox_redis_memory_used_ratio')).toBeGreaterThan(0.9);
  expect(stack.redis.command('SET', 'probe', 'x')).toContain('OOM');
  expect((await hog.post(`/v1/runs/${accepted[0]!.id}/cancel`)).status).toBe('cancelled');
  held.open();
  await until(async () => (await hog.get('/v1/runs?status=succeeded&limit=1000')).items.length === accepted.length - 1);
  await until(async () => (await hog.request('POST', '/v1/runs', request)).status === 202);
  stack.redis.command('CONFIG', 'SET', 'maxmemory', before);
}, 120_000);

test('a decision on a full Redis is answered and audited as the one that took effect', async () => {
  const { id } = await neighbour.runGraph([{ id: 'ok', type: 'approval', prompt: 'Pay?' }]);
  const before = stack.redis.command('CONFIG', 'GET', 'maxmemory').split('\n')[1]!;
  stack.redis.command('CONFIG', 'SET', 'maxmemory', '1');
  try {
    await neighbour.post(`/v1/runs/${id}/approvals/ok`, { approved: true });
    expect((await neighbour.get('/v1/audit')).items[0]).toMatchObject({ run_id: id, node: 'ok' });
  } finally {
    stack.redis.command('CONFIG', 'SET', 'maxmemory', before);
  }
  await until(async () => (await stack.request('GET', '/readyz')).status === 200);
});

test("processes start on a full Redis, take over a lost worker's steps and make room", async () => {
  let calls = 0;
  model.reply = ({ prompt }) => (calls++ === 0 ? never : prompt);
  const lost = await hog.start({ graph: { nodes: [say('a', 'taken over')] } });
  await until(() => calls === 1);
  const { id } = await hog.runGraph([{ id: 'w', type: 'wait', signal: 'go' }]);
  const before = stack.redis.command('CONFIG', 'GET', 'maxmemory').split('\n')[1]!;
  stack.redis.command('CONFIG', 'SET', 'maxmemory', '1');
  try {
    await Promise.all([stack.api, ...stack.workers].map((child) => stopProcess(child)));
    await Promise.all([stack.startApi(), stack.startWorker()]);
    expect((await hog.post(`/v1/runs/${id}/cancel`)).status).toBe('cancelled');
    await until(() => stack.redis.command('KEYS', `*run:${id}`).trim() === '');
    expect((await hog.get(`/v1/runs/${id}`)).status).toBe('cancelled');
    expect((await hog.wait(lost.id)).output).toBe('taken over');
  } finally {
    stack.redis.command('CONFIG', 'SET', 'maxmemory', before);
  }
  expect((await until(() => neighbour.runGraph(chain).catch(() => undefined))).output).toBe('one two');
});
