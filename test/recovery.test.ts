import { setTimeout as sleep } from 'node:timers/promises';
import { TestMcpServer } from './doubles/mcp-server';
import { ModelServer } from './doubles/model-server';
import { collect, textsOf } from './support/api';
import { gate, never } from './support/gate';
import { TestBase } from './support/knowledge';
import { llm, say, tool } from './support/nodes';
import { freePort, stopProcess, until } from './support/processes';
import { Stack } from './support/stack';

/** Each test kills things, so each has a stack of its own. They spend their time waiting for locks, so they overlap. */
function scenario(
  name: string,
  body: (stack: Stack, model: ModelServer, prompts: () => string[]) => Promise<void>,
  env?: Record<string, string>,
) {
  test.concurrent(
    name,
    async () => {
      const [stack, model] = await Promise.all([Stack.start({ env }), ModelServer.start()]);
      try {
        await stack.addModels(model.url);
        await body(stack, model, () => model.requests.map(({ prompt }) => prompt));
      } finally {
        await Promise.all([stack.stop(), model.stop()]);
      }
    },
    120_000,
  );
}

const chain = { nodes: [say('a', 'one'), llm('b', '{{ a }} two'), llm('c', '{{ b }} three')] };

async function* stalling(text: string, opened: Promise<void>) {
  yield text;
  await opened;
}

scenario(
  'a run outlives its worker, its finished steps are not repeated, and the stream takes back the broken text',
  async (stack, model, prompts) => {
    model.reply = ({ prompt }) => (model.requests.length === 2 ? { text: stalling('half an ans', never) } : prompt);
    const { id } = await stack.start({ graph: chain });
    for await (const { data } of stack.follow(id)) if (data.text === 'half an ans') break;
    await stopProcess(stack.workers[0]!);
    await stack.startWorker();

    expect((await stack.wait(id)).output).toBe('one two three');
    expect(prompts()).toEqual(['one', 'one two', 'one two', 'one two three']);
    expect(textsOf(await stack.events(id))).toEqual({ a: 'one', b: 'one two', c: 'one two three' });
    expect((await stack.get(`/v1/runs/${id}/steps?node=b`)).items).toMatchObject([
      { attempt: 1, status: 'crashed' },
      { attempt: 2, status: 'succeeded' },
    ]);
  },
);

scenario('a worker that was only paused cannot overwrite its successor', async (stack, model, prompts) => {
  const [late, next] = [gate(), gate()];
  model.reply = async ({ prompt }) =>
    model.requests.length === 2
      ? late.opened.then(() => 'stale')
      : prompt.endsWith('three')
        ? next.opened.then(() => prompt)
        : prompt;
  const { id } = await stack.start({ graph: chain });
  await until(() => model.requests.length === 2);
  const paused = stack.workers[0]!;
  paused.kill('SIGSTOP');
  await stack.startWorker();
  await until(() => prompts().includes('one two three'));
  late.open();
  paused.kill('SIGCONT');
  await until(async () => (await stack.get(`/v1/runs/${id}/steps?node=b`)).items.length === 3);
  next.open();

  expect(await stack.wait(id)).toMatchObject({ output: 'one two three', nodes: { b: { output: 'one two' } } });
  expect(prompts().filter((prompt) => prompt.endsWith('three'))).toHaveLength(1);
  expect(JSON.stringify(await stack.events(id))).not.toContain('stale');
  expect(stack.workers).toHaveLength(2);
});

scenario(
  'a Redis restart loses nothing and aborts nothing, and a client carries on through an API restart',
  async (stack, model, prompts) => {
    const port = await freePort();
    await stopProcess(stack.workers[0]!);
    await stack.startWorker(undefined, { GEARBOX_WORKER_PORT: `${port}` });
    const readiness = async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).status;
    const rest = gate();
    model.reply = ({ prompt }) => ({ text: stalling(prompt, prompt === 'one two' ? rest.opened : Promise.resolve()) });
    const events = collect(stack.sdk().runs.stream({ graph: chain as never }));
    await until(() => model.requests.length === 2);

    await stack.redis.kill();
    await until(async () => (await readiness()) === 503);
    expect(await stack.request('POST', '/v1/runs', { graph: chain })).toMatchObject({
      status: 503,
      body: { code: 'unavailable' },
    });
    // Longer than a job's lock.
    await new Promise((resolve) => setTimeout(resolve, 6000));
    await stack.redis.launch();
    await until(async () => (await readiness()) === 200);
    await stopProcess(stack.api);
    await stack.startApi();
    rest.open();

    const received = await events;
    expect(textsOf(received)).toEqual({ a: 'one', b: 'one two', c: 'one two three' });
    // Redis may die after it has set ids aside for the step and before it says so, and those are then skipped.
    const ids = received.map(({ id }) => Number(id));
    expect(ids).toEqual([...new Set(ids)].sort((a, b) => a - b));
    expect(received.filter(({ event }) => event === 'step.finished')).toHaveLength(3);
    expect(prompts()).toEqual(['one', 'one two', 'one two three']);
    expect((await stack.run({ graph: chain })).status).toBe('succeeded');
  },
);

scenario(
  'SIGTERM lets steps finish, and hands over those that take too long',
  async (stack, model, prompts) => {
    const quick = gate();
    model.reply = async ({ prompt }) =>
      model.requests.length > 2 ? prompt : prompt === 'quick' ? quick.opened.then(() => prompt) : never;
    const { id } = await stack.start({
      graph: { nodes: [say('quick', 'quick'), say('slow', 'slow'), llm('both', '{{ quick }} {{ slow }}')] },
    });
    await until(() => model.requests.length === 2);
    const leaving = stack.workers[0]!;
    const left = stopProcess(leaving, 'SIGTERM');
    quick.open();
    await left;
    expect(leaving.exitCode).toBe(0);
    await stack.startWorker();
    expect((await stack.wait(id)).output).toBe('quick slow');
    expect(prompts().sort()).toEqual(['quick', 'quick slow', 'slow', 'slow']);
    expect((await stack.get(`/v1/runs/${id}/steps?node=slow`)).items).toMatchObject([
      { status: 'cancelled' },
      { status: 'succeeded' },
    ]);
  },
  { GEARBOX_DRAIN_SECONDS: '2' },
);

scenario(
  'cancel reaches into a sub-app, after a restart too, and nothing starts afterwards',
  async (stack, model, prompts) => {
    model.reply = () => never;
    await stack.put('/v1/apps/inner', chain);
    const { id } = await stack.start({
      graph: { nodes: [{ id: 'sub', type: 'agent', app: 'inner' }, say('after', 'after', ['sub'])] },
    });
    await until(() => model.requests.length === 1);
    await Promise.all([stopProcess(stack.workers[0]!), stopProcess(stack.api)]);
    await Promise.all([stack.startWorker(), stack.startApi()]);
    await until(() => model.requests.length === 2);

    expect(await stack.post(`/v1/runs/${id}/cancel`)).toMatchObject({
      status: 'cancelled',
      nodes: { sub: { status: 'cancelled' }, after: { status: 'pending' } },
    });
    await until(() => model.requests[1]!.closed);
    await until(async () => (await stack.get('/metrics/backlog')).llm === 0);
    expect((await stack.post(`/v1/runs/${id}/cancel`)).status).toBe('cancelled');
    expect(prompts()).toEqual(['one', 'one']);
  },
);

scenario('an unanswered call is sent again only if it is safe; otherwise a person settles it', async (stack) => {
  let hangs = true;
  const handler = () => (hangs ? never : 'done');
  const mcp = await TestMcpServer.start({
    tools: { pay: { handler }, look: { handler, annotations: { readOnlyHint: true } } },
  });
  try {
    await stack.put('/v1/mcp-servers/bank', { transport: 'http', endpoint: mcp.url });
    const start = (name: string) =>
      stack.start({ graph: { nodes: [tool('t', name, [], { arguments: {}, retries: 3, on_error: 'continue' })] } });
    const [look, again, settled] = await Promise.all([start('look'), start('pay'), start('pay')]);
    await until(() => mcp.calls.length === 3);
    await stopProcess(stack.workers[0]!);
    hangs = false;
    await stack.startWorker();

    expect((await stack.wait(look.id)).output).toBe('done');
    for (const { id } of [again, settled])
      expect((await stack.wait(id)).error).toMatchObject({ code: 'outcome_unknown', node: 't' });
    const payments = () => mcp.calls.filter(({ name }) => name === 'pay');
    expect(payments()).toHaveLength(2);

    expect(await stack.request('POST', `/v1/runs/${again.id}/retry`)).toMatchObject({
      status: 409,
      body: { nodes: ['t'] },
    });
    expect((await stack.post(`/v1/runs/${settled.id}/retry?wait=30`, { node: 't', output: 'by hand' })).output).toBe(
      'by hand',
    );
    expect((await stack.post(`/v1/runs/${again.id}/retry?wait=30`, { node: 't' })).output).toBe('done');
    const idempotencyKeys = payments().map(
      ({ meta }) => Object.entries(meta).find(([name]) => /idempotency/i.test(name))![1],
    );
    expect([idempotencyKeys.length, new Set(idempotencyKeys).size]).toEqual([3, 2]);
  } finally {
    await mcp.stop();
  }
});

scenario('stopping an unsafe call is never absorbed by on_error', async (stack, model) => {
  const mcp = await TestMcpServer.start({ tools: { pay: { handler: () => never } } });
  try {
    await stack.put('/v1/mcp-servers/bank', { transport: 'http', endpoint: mcp.url });
    model.reply = () => until(() => mcp.calls.length > 0).then(() => ({ status: 400 }));
    const loop = {
      id: 'l',
      type: 'loop',
      each: '[1]',
      on_error: 'continue',
      nodes: [tool('t', 'pay', [], { arguments: {} }), say('n', 'x')],
    };
    expect((await stack.runGraph([loop])).error).toMatchObject({ code: 'outcome_unknown', node: 'l/0/t' });
    const slow = tool('t', 'pay', [], { arguments: {}, timeout_seconds: 1, retries: 2, on_error: 'continue' });
    expect((await stack.runGraph([slow])).error).toMatchObject({ code: 'outcome_unknown' });
    expect(mcp.calls).toHaveLength(2);
  } finally {
    await mcp.stop();
  }
});

scenario('a step that keeps killing its worker fails', async (stack, model) => {
  model.reply = () => never;
  const { id } = await stack.start({ graph: chain });
  await until(() => model.requests.length === 1);
  await stopProcess(stack.workers[0]!);
  // Stands in for seven more deaths, which would each take a lock's time.
  stack.redis.command('HSET', stack.redis.command('KEYS', `*gb:queue:llm:${id}-0-a`), 'ats', '8');
  await stack.startWorker();
  expect((await stack.wait(id)).error).toMatchObject({ code: 'worker_crashed', node: 'a' });
  expect(model.requests).toHaveLength(1);
});

scenario(
  'an API process that is told to stop ends its searches, and answers those who wait with their run',
  async (stack, model) => {
    await stack.put('/v1/apps/chain', chain);
    await stack.addModels(model.url, [{ name: 'small', kind: 'embedding' }], 'vectors');
    const base = await new TestBase(stack).define({ embedding_model: 'small' });
    await base.upload('a.txt', 'A pump.');
    const embedding = gate();
    model.reset();
    model.reply = () => never;
    model.embed = () => embedding.opened;

    const waiting = stack.request('POST', '/v1/runs?wait=100', { graph: chain });
    const search = stack.request('POST', `${base.path}/search`, { q: 'pump' });
    const call = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'chain' } };
    const overMcp = stack.request('POST', '/mcp', call, { accept: 'application/json, text/event-stream' });
    await until(() => model.requests.length === 2 && model.embeddingRequests.length === 1);
    const stopped = stopProcess(stack.api, 'SIGTERM');
    const answers = await Promise.allSettled([waiting.finally(embedding.open), search, overMcp]);
    await stopped;
    expect(answers).toMatchObject([
      { value: { status: 202, body: { status: 'running' } } },
      { value: { status: 200, body: { hits: [{ document_id: 'a.txt' }] } } },
      { value: { body: expect.stringMatching(/The run \w{32} is not finished.*get_run_result/) } },
    ]);
    expect(stack.api.exitCode).toBe(0);
  },
);

for (const [fault, interrupt] of Object.entries({
  killed: (stack: Stack) =>
    stack.redis
      .kill()
      .then(() => sleep(8000))
      .then(() => stack.redis.launch()),
  paused: ({ redis: { process } }: Stack) => sleep(8000, process.kill('SIGSTOP')).then(() => process.kill('SIGCONT')),
})) {
  scenario(`unsafe calls outlast a Redis that is ${fault} for longer than their locks`, async (stack) => {
    const answered = gate();
    const shop = await TestMcpServer.start({ tools: { pay: { handler: () => answered.opened.then(() => 'paid') } } });
    try {
      await Promise.all([
        stack.put('/v1/mcp-servers/shop', { transport: 'http', endpoint: shop.url }),
        stack.startWorker('tool'),
      ]);
      const runs = await Promise.all(
        Array.from({ length: 10 }, () => stack.start({ graph: { nodes: [tool('pay', 'shop.pay')] } })),
      );
      await until(() => shop.calls.length === runs.length);
      await interrupt(stack);
      // Long enough for a stalled job to have been taken over.
      await sleep(6000);
      answered.open();
      expect(await Promise.all(runs.map(async ({ id }) => (await stack.wait(id)).output))).toEqual(
        runs.map(() => 'paid'),
      );
    } finally {
      await shop.stop();
    }
  });
}

scenario('a model call that is lost with its worker counts in usage, as an estimate', async (stack, model) => {
  model.reply = () => (model.requests.length === 1 ? never : { text: 'A', usage: { input: 100, output: 10 } });
  const { id } = await stack.start({ graph: { nodes: [say('a', 'x')] } });
  await until(() => model.requests.length);
  await stopProcess(stack.workers[0]!);
  await stack.startWorker();
  expect((await stack.wait(id)).usage).toMatchObject({ input_tokens: 200, output_tokens: 20, estimated: true });
  expect((await stack.get('/v1/usage')).items).toMatchObject([{ runs: 1, input_tokens: 200 }]);
});
