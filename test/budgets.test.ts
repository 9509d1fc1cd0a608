import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ModelRequest } from './doubles/model-server';
import type { Api, Body } from './support/api';
import { api, model, stack, useStack } from './support/fixtures';
import { gate, never } from './support/gate';
import { thenSilence } from './support/model-calls';
import { say } from './support/nodes';
import { stopProcess, until } from './support/processes';
import { type Run } from './support/stack';

useStack({
  workers: ['llm', 'llm'],
  models: [
    { name: 'm', usd_per_million: { input: 1, output: 1 } },
    { name: 'odd', usd_per_million: { input: 0, output: 0.0061 } },
    { name: 'unpriced' },
  ],
});

// The prompt "hi" is 5 tokens with its wrapping, and is reserved as 6.
const INPUT = 5;
const RESERVED_INPUT = 6;
const OUTPUT = 100;
const CALL = INPUT + OUTPUT;
const THREE_CALLS = 3 * (RESERVED_INPUT + OUTPUT);

const call = (id = 'a', rest: object = {}) => say(id, 'hi', [], { model: 'm', max_tokens: OUTPUT, ...rest });
const graph = { nodes: [call()] };
const tokensOf = ({ usage }: Run) => usage.input_tokens + usage.output_tokens;
const outcomeOf = ({ status, error }: Run) => error?.code ?? status;
const keyWith = (budget: object) => api.withKey({ role: 'runner', ...budget });

/** A model that writes `length` tokens, or as many as it may. */
const writes =
  (length: number) =>
  async ({ body: { max_tokens: cap = Infinity } }: ModelRequest) => {
    await sleep(20);
    const usage = { input: INPUT, output: Math.min(length, cap) };
    return { text: 'done', usage, finishReason: cap < length ? 'length' : 'stop' };
  };

/** What is left of a key's day, read from the cap that its next call is given. */
async function tokensLeft(key: Api) {
  model.reply = writes(1);
  await key.runGraph([call('a', { max_tokens: 1_000_000 })]);
  return model.requests.at(-1)!.body.max_tokens! + RESERVED_INPUT;
}

async function replaceWorkers(meanwhile?: () => Promise<unknown>) {
  await Promise.all(stack.workers.map((worker) => stopProcess(worker)));
  await meanwhile?.();
  await Promise.all([stack.startWorker('llm'), stack.startWorker('llm')]);
}

beforeEach(() => (model.reply = writes(OUTPUT)));

describe.each([
  ['tokens', THREE_CALLS],
  ['usd', THREE_CALLS / 1e6],
])('a budget in %s that covers three calls', (unit, amount) => {
  test('lets three of the 50 parallel calls of a run reach the provider', async () => {
    const nodes = Array.from({ length: 50 }, (_, index) => call(`n${index}`));
    const run = await api.runGraph(nodes, null, { budget: { [unit]: amount } });
    expect(run.error).toMatchObject({ code: 'budget_exceeded', message: expect.stringContaining("The run's budget") });
    expect(model.requests).toHaveLength(3);
    await until(async () => tokensOf(await api.wait(run.id)) === 3 * CALL);
  });

  test("lets three of a key's 50 parallel runs succeed, and does not touch another key", async () => {
    const budget = { [`budget_${unit}_per_day`]: amount };
    const [key, other] = await Promise.all([keyWith(budget), keyWith(budget)]);
    const runs = await Promise.all(Array.from({ length: 50 }, () => key.run({ graph })));
    expect(runs.map(outcomeOf).sort()).toEqual([...Array(47).fill('budget_exceeded'), ...Array(3).fill('succeeded')]);
    expect(model.requests).toHaveLength(3);
    expect((await api.get('/v1/usage?by=key')).items).toMatchObject([
      { output_tokens: 3 * OUTPUT, cost_usd: (3 * CALL) / 1e6 },
    ]);
    expect(outcomeOf(await other.run({ graph }))).toBe('succeeded');
  });
});

test('a call that only reservations hold back waits, and gets what they did not use', async () => {
  model.reply = writes(1);
  const nodes = Array.from({ length: 12 }, (_, index) => call(`n${index}`));
  const run = await api.runGraph(nodes, null, { budget: { tokens: THREE_CALLS } });
  expect([run.status, tokensOf(run)]).toEqual(['succeeded', 12 * (INPUT + 1)]);
  expect(new Set(model.requests.map(({ body }) => body.max_tokens))).toEqual(new Set([OUTPUT]));
});

test("the tighter of a run's and a key's budget applies, and both are charged", async () => {
  const key = await keyWith({ budget_tokens_per_day: 1000 });
  const run = await key.run({ graph, budget: { tokens: 46 } });
  expect(run.error).toMatchObject({ code: 'budget_exceeded', message: expect.stringContaining('off at 40 tokens') });
  expect(await tokensLeft(key)).toBe(1000 - INPUT - 40);
});

test.each([{ max_output_tokens: 50 }, { context_tokens: 2000 }])(
  'an answer that the model cuts off at its own %j is no overrun',
  async (limit) => {
    await api.addModels(model.url, [{ name: 'm', ...limit }]);
    model.reply = writes(3000);
    const run = await api.runGraph([call('a', { max_tokens: undefined })], null, { budget: { tokens: 100_000 } });
    expect([outcomeOf(run), run.nodes!.a!.stop_reason]).toEqual(['succeeded', 'max_tokens']);
  },
);

test('a budget that fits a call to the last fraction of a cent does not wait for itself', async () => {
  const nodes = [call('a', { model: 'odd', max_tokens: undefined, timeout_seconds: 10 })];
  model.reply = writes(1);
  expect(outcomeOf(await api.runGraph(nodes, null, { budget: { usd: 61e-9 } }))).toBe('succeeded');
  expect(model.requests[0]!.body.max_tokens).toBe(10);
});

test('the largest number is a budget like any other', async () => {
  expect(outcomeOf(await api.run({ graph, budget: { usd: Number.MAX_VALUE } }))).toBe('succeeded');
});

test('a budget of nothing allows no call', async () => {
  for (const budget of [{ usd: 0 }, { tokens: 0 }])
    expect(outcomeOf(await api.run({ graph, budget }))).toBe('budget_exceeded');
  const key = await keyWith({ budget_tokens_per_day: 0 });
  const asked = await key.request('POST', '/v1/chat/completions', {
    model: 'm',
    messages: [{ role: 'user', content: 'hi' }],
  });
  expect([asked.status, asked.body.error.code]).toEqual([402, 'budget_exceeded']);
  expect(model.requests).toEqual([]);
});

test('an unpriced model costs null, and a budget in dollars refuses it by name or passes it over', async () => {
  const nodes = [call('a', { model: 'unpriced' })];
  const budget = { usd: 1 };
  expect((await api.runGraph(nodes)).usage.cost_usd).toBeNull();
  expect((await api.runGraph(nodes, null, { budget })).error?.message).toContain('"unpriced" has no price');
  await api.runGraph([call('a', { model: ['unpriced', 'm'] })], null, { budget });
  expect(model.requests.map((request) => request.model)).toEqual(['unpriced', 'm']);
});

test('a retry with a larger budget counts what the run has spent', async () => {
  const nodes = [call('a'), { ...call('b'), depends: ['a'] }];
  const { id } = await api.runGraph(nodes, null, { budget: { tokens: CALL + 1 } });
  await api.post(`/v1/runs/${id}/retry?wait=30`, { budget: { tokens: CALL + RESERVED_INPUT + 30 } });
  expect(model.requests.map(({ body }) => body.max_tokens)).toEqual([OUTPUT, 30]);
});

test('a call that is still open when its run is retried counts against the budget', async () => {
  model.reply = (request) => (model.requests.length === 1 ? never : writes(1)(request));
  const nodes = [call('a', { max_tokens: 1_000_000 }), { id: 'ok', type: 'approval', prompt: '?' }];
  const { id } = await api.runGraph(nodes, null, { budget: { tokens: 1000 } });
  await until(() => model.requests[0]);
  for (const worker of stack.workers) worker.kill('SIGSTOP');
  try {
    await api.post(`/v1/runs/${id}/approvals/ok`, { approved: false });
    await api.post(`/v1/runs/${id}/retry`);
  } finally {
    for (const worker of stack.workers) worker.kill('SIGCONT');
  }
  await until(() => model.requests[1]);
  expect(model.requests[1]!.body.max_tokens).toBe(1000 - INPUT - RESERVED_INPUT);
});

test("a change to a key's budget holds for the runs that it has begun, and for their retries", async () => {
  const key = await keyWith({});
  const { id } = await key.runGraph([{ id: 'ok', type: 'approval', prompt: '?' }, call('a', { depends: ['ok'] })]);
  await api.call('PATCH', `/v1/keys/${key.id}`, { budget_tokens_per_day: 0 });
  await api.post(`/v1/runs/${id}/approvals/ok`, { approved: true });
  expect(outcomeOf(await key.wait(id))).toBe('budget_exceeded');

  await api.call('PATCH', `/v1/keys/${key.id}`, { budget_tokens_per_day: 1000 });
  await until(async () => outcomeOf((await key.post(`/v1/runs/${id}/retry?wait=30`)) as Run) === 'succeeded');
  expect(model.requests).toHaveLength(1);
});

test('a cancelled call is closed, and its input and output so far are charged once, as an estimate', async () => {
  const key = await keyWith({ budget_tokens_per_day: 10_000 });
  model.reply = () => ({ text: thenSilence(' word'.repeat(200)) });
  const { id } = await key.start({ graph: { nodes: [call('a', { max_tokens: 1000 })] } });
  for await (const { event } of key.follow(id)) if (event === 'step.delta') break;
  await key.post(`/v1/runs/${id}/cancel`);
  await until(async () => model.requests[0]!.closed && tokensOf(await key.wait(id)) > 0);
  expect((await key.wait(id)).usage).toEqual({
    input_tokens: INPUT,
    output_tokens: 200,
    cost_usd: 0.000205,
    estimated: true,
  });
  expect(await tokensLeft(key)).toBe(10_000 - INPUT - 200);
});

test('cancelled calls are all charged although their prompts take seconds to count', async () => {
  model.reply = () => never;
  // Words that never repeat are the slowest to count.
  const promptOf = (seed: number) =>
    Array.from({ length: 15_000 }, (_, n) => hash('sha256', `${seed} ${n}`, 'base64url')).join(' ');
  const runs = await Promise.all(
    [1, 2, 3, 4, 5, 6].map((seed) => api.start({ graph: { nodes: [call('a', { prompt: promptOf(seed) })] } })),
  );
  await until(() => model.requests.length === runs.length);
  await Promise.all(runs.map(({ id }) => api.post(`/v1/runs/${id}/cancel`)));
  for (const { id } of runs) {
    await until(async () => (await api.get(`/v1/runs/${id}/steps`)).items.length > 0);
    expect(tokensOf(await api.wait(id))).toBeGreaterThan(100_000);
  }
});

test('a broken stream is charged beside the call that replaces it, and a refusal is free', async () => {
  const key = await keyWith({ budget_tokens_per_day: 1000 });
  const faults = [{ status: 500 }, { text: ' word'.repeat(10), breakAfterText: true }];
  model.reply = (request) => faults.shift() ?? writes(OUTPUT)(request);
  const run = await key.run({ graph });
  expect([run.status, tokensOf(run)]).toEqual(['succeeded', INPUT + 10 + CALL]);
  expect(await tokensLeft(key)).toBe(1000 - tokensOf(run));
});

test("a killed worker's reservation is charged once, and the step goes on with the rest", async () => {
  const key = await keyWith({ budget_tokens_per_day: 1000 });
  model.reply = (request) => (model.requests.length === 1 ? never : writes(OUTPUT)(request));
  const { id } = await key.start({ graph, budget: { tokens: THREE_CALLS } });
  await until(() => model.requests[0]);
  await replaceWorkers();
  const run = await key.wait(id);
  expect([run.status, tokensOf(run), run.usage.estimated]).toEqual(['succeeded', RESERVED_INPUT + OUTPUT + CALL, true]);
  expect((await key.get(`/v1/runs/${id}/steps`)).items.map(({ status }: Body) => status)).toEqual([
    'crashed',
    'succeeded',
  ]);
  expect(await tokensLeft(key)).toBe(1000 - tokensOf(run));
});

test('a reservation whose worker and run are both gone stops holding up its key, and a slow call keeps its own', async () => {
  const key = await keyWith({ budget_tokens_per_day: 1000 });
  model.reply = () => never;
  const lost = await key.start({ graph });
  await until(() => model.requests[0]);
  await replaceWorkers(() => key.post(`/v1/runs/${lost.id}/cancel`));

  const slow = gate();
  model.reply = (request) => slow.opened.then(() => writes(1)(request));
  await key.start({ graph });
  await until(() => model.requests[1]);
  const measuring = tokensLeft(key);
  // Longer than a reservation lasts unless it is renewed.
  await sleep(17_000);
  expect(model.requests).toHaveLength(2);
  slow.open();
  expect(await measuring).toBe(1000 - (RESERVED_INPUT + OUTPUT) - (INPUT + 1));
});
