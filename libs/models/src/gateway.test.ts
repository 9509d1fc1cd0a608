import { type ChatRequest, Postponed, providerSchema, type Snapshot } from '@gearbox/contracts';
import type { Platform } from '@gearbox/platform';
import { setTimeout as sleep } from 'node:timers/promises';
import { bagOfWords, type ModelReply, ModelServer } from '../../../test/doubles/model-server';
import { never } from '../../../test/support/gate';
import { ask, CallRecorder, snapshotWith, type TestProvider } from '../../../test/support/model-calls';
import { until } from '../../../test/support/processes';
import { startPlatform } from '../../../test/support/redis';
import { ModelGateway } from '.';

let platform: Platform;
let stop: () => Promise<void>;
let gateway: ModelGateway;
let first: ModelServer;
let second: ModelServer;
let snapshot: Snapshot;
let context: CallRecorder;

beforeAll(async () => {
  ({ platform, stop } = await startPlatform());
  [gateway, first, second] = [new ModelGateway(platform), await ModelServer.start(), await ModelServer.start()];
});
beforeEach(() => [first, second].forEach((server) => server.reset()));
afterEach(() => jest.restoreAllMocks());
afterAll(() => Promise.all([first.stop(), second.stop(), stop()]));

function register(a: TestProvider = {}, b: TestProvider | null = {}) {
  snapshot = snapshotWith({ a: { base_url: first.url, ...a }, ...(b && { b: { base_url: second.url, ...b } }) });
  context = new CallRecorder(snapshot);
}

function chat(request: Partial<ChatRequest> = {}, through = gateway) {
  return through.chat({ ...ask('hello'), ...request }, (context = new CallRecorder(snapshot)));
}

const failureOf = (calling: Promise<unknown>) =>
  calling.then(
    () => Promise.reject(new Error('it succeeded')),
    (error: Postponed) => error,
  );
const servedBy = () => context.calls.map(({ provider, model }) => `${provider}/${model}`);
const overload = { message: 'Overloaded', type: 'overloaded_error' };

/** Moves this process's clock and the times that Redis holds, as if that long had passed. */
async function skipAhead(milliseconds: number) {
  for (const key of await platform.redis.keys(`*${snapshot.tenant.split('/')[0]}*:health:*`)) {
    for (const field of ['open_until', 'paused_until', 'succeeded_at'])
      await platform.redis.hincrby(key, field, -milliseconds);
  }
  const offset = Date.now() - new Date().getTime() + milliseconds;
  jest.spyOn(Date, 'now').mockImplementation(() => new Date().getTime() + offset);
}

describe('failover', () => {
  test.each<[string, ModelReply]>([
    ['a server error', { status: 503 }],
    ['a rate limit', { status: 429, headers: { 'retry-after': '30' } }],
    ['a refused key', { status: 401 }],
    ['a stream that breaks', { text: 'Half an', breakAfterText: true }],
    [
      'a stream that breaks in a tool call',
      { toolCalls: [{ name: 'pay', arguments: '{"sum":' }], breakAfterText: true },
    ],
    ['an overload before the first token', { error: overload }],
    ['an overload after the first token', { text: 'Half an', error: overload }],
  ])('after %s the backup gets the same prompt, and only its answer stays', async (_, reply) => {
    register();
    first.reply = () => reply;
    expect(await chat()).toEqual({ message: { role: 'assistant', content: 'hello' }, finish_reason: 'stop' });
    expect(second.requests[0]?.body).toEqual(first.requests[0]?.body);
    expect([context.text, servedBy()]).toEqual(['hello', ['a/m', 'b/m']]);
  });

  test('a 404 says what to check, as a server may say only that there is no such page', async () => {
    register();
    first.reply = second.reply = () => ({ status: 404, error: { message: 'Not Found' } });
    await expect(chat()).rejects.toThrow("HTTP 404: Not Found (check the model's id, and the path of base_url");
  });

  test('a silent provider is dropped, but the last candidate may take its time', async () => {
    register({ first_byte_seconds: 0.1 }, { first_byte_seconds: 0.1 });
    first.reply = () => never;
    second.reply = () => sleep(300, 'late');
    expect((await chat()).message.content).toBe('late');
    expect(context.calls[0]).toMatchObject({ error: 'no first byte within 0.1 s', estimated: true });
    await until(() => first.requests[0]?.closed);
  });

  test.each([
    ['a region that is not served', { message: 'User location is not supported for the API use.' }],
    ['a debt', { message: 'Access denied, please make sure your account is in good standing.', code: 'Arrearage' }],
    ['an overflow', { message: 'request (9000 tokens) exceeds the available context size (2048 tokens)' }],
  ])('after a 400 for %s the backup is tried', async (_, error) => {
    register();
    first.reply = () => ({ status: 400, error });
    await chat();
    expect(servedBy()).toEqual(['a/m', 'b/m']);
  });

  test('a request that every provider finds bad is not worth a retry', async () => {
    register();
    first.reply = second.reply = () => ({ status: 400, error: { message: 'temperature is wrong' } });
    await expect(chat()).rejects.toMatchObject({
      message: expect.stringContaining('temperature is wrong'),
      options: { passing: false },
    });
    expect(servedBy()).toEqual(['a/m', 'b/m']);
  });

  test('a prompt that the vendor finds too long moves first to a larger context', async () => {
    register(
      { models: [{ name: 'm', fallbacks: ['big'] }] },
      { models: [{ name: 'm' }, { name: 'big', context_tokens: 1e6 }] },
    );
    first.reply = () => ({ status: 400, error: { message: 'Too long', code: 'context_length_exceeded' } });
    await chat({ model: 'm' });
    expect(servedBy()).toEqual(['a/m', 'b/big']);
  });

  test.each<[string, TestProvider, ModelReply]>([
    ['is over its tokens_per_minute', { tokens_per_minute: 5000 }, {}],
    ['is cut by its server', {}, { text: 'Hi', usage: { input: 4096, output: 1 } }],
    ['is too large a request for it', {}, { status: 413 }],
  ])('a prompt that %s goes whole to a backup with the same context', async (_, limits, reply) => {
    const models = [{ name: 'm', context_tokens: 32_768 }];
    register({ models, ...limits }, { models });
    first.reply = () => reply;
    second.reply = ({ prompt }) => ({ text: `Read ${prompt.length}`, usage: { input: 12_000, output: 2 } });
    expect((await chat(ask('word '.repeat(12_000)))).message.content).toBe('Read 60000');
  });

  test.each([
    "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
    'Please reduce the length of the messages or completion.',
    'Invalid request: Your request exceeded model token limit: 262144',
    'Unable to submit request because the input token count is 70000 but model only supports up to 65536.',
  ])('"%s" is an overflow', async (message) => {
    register({}, null);
    first.reply = () => ({ status: 400, error: { message } });
    await expect(chat({ truncation: 'disabled' })).rejects.toMatchObject({ code: 'context_length_exceeded' });
  });

  test('the error lists each candidate and why, and no model outside the choice is tried', async () => {
    register(
      { models: [{ name: 'm', fallbacks: ['plain'] }] },
      { models: [{ name: 'm' }, { name: 'plain', capabilities: ['vision'] }, { name: 'unnamed' }] },
    );
    first.reply = () => ({ status: 500 });
    second.reply = () => ({ status: 429, error: { message: 'No credit.', type: 'insufficient_quota' } });
    await expect(chat({ model: 'm', tools: [{ name: 't', description: '', input_schema: {} }] })).rejects.toThrow(
      'plain at b: it lacks the capability "tools"; m at a: HTTP 500: scripted 500; m at b: HTTP 429: No credit.',
    );
    expect(servedBy()).toEqual(['a/m', 'b/m']);
  });
});

describe('the circuit breaker', () => {
  async function breakFirst() {
    register();
    first.reply = () => ({ status: 500 });
    for (let calls = 0; calls < 5; calls++) await chat();
  }

  test('opens after three failures, for other workers too', async () => {
    await breakFirst();
    await chat({}, new ModelGateway(platform));
    expect([first.requests.length, second.requests.length]).toEqual([3, 6]);
  });

  test('lets one call of all workers probe, and closes when that succeeds', async () => {
    await breakFirst();
    await skipAhead(11_000);
    first.reply = () => sleep(100, 'back');
    await Promise.all(
      [gateway, gateway, new ModelGateway(platform), new ModelGateway(platform)].map((worker) => chat({}, worker)),
    );
    expect(first.requests).toHaveLength(4);
    expect((await chat({}, new ModelGateway(platform))).message.content).toBe('back');
  });

  test('still tries a broken provider when nothing else is left', async () => {
    await breakFirst();
    [first.reply, second.reply] = [() => 'back', () => ({ status: 500 })];
    await chat();
    expect(servedBy()).toEqual(['b/m', 'a/m']);
  });

  test('is not opened by bad requests', async () => {
    register();
    first.reply = () => ({ status: 400 });
    for (let calls = 0; calls < 5; calls++) await chat();
    expect([first.requests.length, second.requests.length]).toEqual([5, 5]);
  });
});

describe('waiting', () => {
  test.each([
    { 'retry-after': '20' },
    { 'retry-after-ms': '20000', 'retry-after': '90' },
    {
      get 'retry-after'() {
        return new Date(Date.now() + 20_500).toUTCString();
      },
    },
  ] as Record<string, string>[])('a wait that the vendor asks for holds for every worker (%#)', async (headers) => {
    register({}, null);
    first.reply = () => ({ status: 429, headers });
    for (const worker of [gateway, new ModelGateway(platform)]) {
      const waiting = await failureOf(chat({}, worker));
      expect(waiting).toBeInstanceOf(Postponed);
      expect(Math.abs(waiting.delayMs - 20_000)).toBeLessThan(3000);
    }
    expect(first.requests).toHaveLength(1);
  });

  test('a step waits for a busy vendor on a full Redis too', async () => {
    register({}, null);
    first.reply = () => ({ status: 429 });
    await platform.redis.config('SET', 'maxmemory', 1);
    const waiting = await failureOf(chat()).finally(() => platform.redis.config('SET', 'maxmemory', 0));
    expect(waiting).toBeInstanceOf(Postponed);
  });

  async function comeBackUntilFailure(meanwhile = async () => {}) {
    const step = new CallRecorder(snapshot);
    for (let waitedMs = 0; waitedMs < 60_000;) {
      const error = await failureOf(gateway.chat(ask('refuse'), step));
      if (!(error instanceof Postponed)) return { error, waitedMs };
      waitedMs += error.delayMs;
      await skipAhead(error.delayMs);
      await meanwhile();
    }
    return undefined;
  }

  test.each([{}, { 'retry-after': '0' }, { 'retry-after': '1' }] as Record<string, string>[])(
    'a vendor that answers 429 for ever ends in an error (%j)',
    async (headers) => {
      register({}, null);
      first.reply = () => ({ status: 429, headers });
      const ending = await comeBackUntilFailure();
      expect(ending?.error).toMatchObject({
        code: 'model_failed',
        message: expect.stringMatching(/stayed rate limited.*429/),
      });
      expect(ending?.waitedMs).toBeLessThan(20_000);
    },
  );

  test('a step keeps waiting for a vendor that serves other calls meanwhile', async () => {
    register({}, null);
    first.reply = ({ prompt }) => (prompt === 'refuse' ? { status: 429, headers: { 'retry-after': '10' } } : prompt);
    expect(await comeBackUntilFailure(() => chat().then(() => {}))).toBeUndefined();
  });

  test("a wait past the step's timeout fails at once", async () => {
    register({}, null);
    first.reply = () => ({ status: 429, headers: { 'retry-after': '3600' } });
    await expect(chat()).rejects.toThrow(/would pass the step's timeout/);
  });

  test.each([
    [500, true],
    [401, false],
  ])("beside a wait that is too long, a backup's %d decides whether to try again", async (status, passing) => {
    register();
    first.reply = () => ({ status: 429, headers: { 'retry-after': '3600' } });
    second.reply = () => ({ status });
    await expect(chat()).rejects.toMatchObject({ code: 'model_failed', options: { passing } });
  });

  test("calls over a provider's own limit spill to the next, then wait", async () => {
    register({ rate_limit_per_minute: 2 }, { rate_limit_per_minute: 1 });
    await Promise.all([chat(), chat(), chat({}, new ModelGateway(platform))]);
    expect((await failureOf(chat())).delayMs).toBeGreaterThan(30_000);
    expect([first.requests.length, second.requests.length, context.calls.length]).toEqual([2, 1, 0]);
  });
});

describe('routing', () => {
  const priced = (name: string, input: number, output: number, more = {}) => ({
    name,
    usd_per_million: { input, output },
    ...more,
  });
  const image = {
    messages: [{ role: 'user' as const, content: [{ type: 'image' as const, url: 'data:image/png;base64,AAAA' }] }],
  };

  test('by cost picks the cheapest for this call among those that meet its needs', async () => {
    const models = [
      { name: 'unpriced' },
      priced('reader', 1, 20),
      priced('writer', 10, 2),
      priced('tiny', 0.1, 0.1, { context_tokens: 100 }),
      priced('coder', 50, 50, { capabilities: ['code'] }),
    ];
    register({ models }, null);
    const model = { strategy: 'cost' as const };
    await chat({ model });
    await chat({ model, max_tokens: 1000 });
    await chat({ model, ...ask('word '.repeat(5000)) });
    await chat({ model: { ...model, needs: ['code'] } });
    expect(first.requests.map((request) => request.model)).toEqual(['tiny', 'writer', 'reader', 'coder']);
    await expect(chat({ model: { ...model, needs: ['audio'] } })).rejects.toThrow('No chat model has audio.');
  });

  test('by latency measures each candidate and then keeps to the fastest, on every worker', async () => {
    register({ models: [{ name: 'slow' }] }, { models: [{ name: 'fast' }] });
    first.reply = () => sleep(500, 'slow');
    for (const worker of [gateway, gateway, gateway, new ModelGateway(platform)])
      await chat({ model: { strategy: 'latency' } }, worker);
    expect([first.requests.length, second.requests.length]).toEqual([1, 3]);
  });

  test('a prompt that fits no context is refused without a call', async () => {
    register({ models: [{ name: 'm', context_tokens: 100 }] }, null);
    await chat(ask('word '.repeat(80)));
    await expect(chat(ask('word '.repeat(200)))).rejects.toThrow(/needs about 20\d tokens and its context holds 100/);
    expect(first.requests).toHaveLength(1);
  });

  test('an image goes to a model that sees, or to a first choice that does not say', async () => {
    register(
      {
        models: [
          { name: 'unsaid' },
          { name: 'blind', capabilities: ['tools'] },
          { name: 'eye', capabilities: ['vision'] },
        ],
      },
      null,
    );
    await chat({ ...image, model: ['unsaid', 'blind', 'eye'] });
    await chat({ ...image, model: 'unsaid' });
    await expect(chat({ ...image, model: ['blind', 'unsaid'] })).rejects.toThrow(/lacks the capability "vision"/);
    expect(first.requests.map((request) => request.model)).toEqual(['eye', 'unsaid']);
  });

  test('an unknown model is named beside those on offer', async () => {
    register();
    await expect(chat({ model: 'x' })).rejects.toMatchObject({
      code: 'unknown_model',
      message: expect.stringMatching(/model x\. On offer: m\./),
    });
  });
});

describe('embeddings and rerank', () => {
  const embedder = { name: 'e', kind: 'embedding' as const, fallbacks: ['other'] };
  const texts = Array.from({ length: 25 }, (_, index) => `text ${index}`);

  test('texts go in batches that every provider of the model takes, and come back in order', async () => {
    register({ models: [embedder] }, { models: [{ ...embedder, batch_size: 10 }] });
    first.embed = () => (first.embeddingRequests.length === 2 ? { status: 500 } : undefined);
    expect(await gateway.embed('e', texts, context)).toEqual(
      texts.map((text) => Float32Array.from(bagOfWords(text, 64))),
    );
    expect(first.embeddingRequests.map(({ body }) => [body.input.length, body.encoding_format])).toEqual([
      [10, 'float'],
      [10, 'float'],
      [5, 'float'],
    ]);
    expect(servedBy()).toEqual(['a/e', 'a/e', 'b/e', 'a/e']);
  });

  test('a rate limit between batches does not lose the finished ones', async () => {
    register({ models: [{ ...embedder, batch_size: 20 }] }, null);
    first.embed = () => (first.embeddingRequests.length === 2 ? { status: 429 } : undefined);
    expect(await gateway.embed('e', texts, context)).toHaveLength(25);
    expect(first.embeddingRequests).toHaveLength(3);
  });

  test('another embedding model never stands in', async () => {
    register({ models: [embedder] }, { models: [{ name: 'other', kind: 'embedding' }] });
    first.embed = () => ({ status: 500 });
    await expect(gateway.embed('e', texts, context)).rejects.toMatchObject({ code: 'model_failed' });
    expect(second.embeddingRequests).toHaveLength(0);
  });

  test.each([
    [[[1, 2]], /1 vectors for 2 texts/],
    [[[1, 2], [1]], /different lengths/],
    [[[1], [NaN]], /not a list of numbers/],
  ])('the vectors %j are refused', async (vectors, message) => {
    register({ models: [embedder] }, null);
    first.embed = () => vectors;
    await expect(gateway.embed('e', ['a', 'b'], context)).rejects.toThrow(message);
  });

  test("scores come back in the documents' order, and a missing one is a failure", async () => {
    register({ models: [{ name: 'r', kind: 'rerank' }] }, null);
    expect(await gateway.rerank('r', 'red fox', ['a hen', 'red fox', 'a fox'], context)).toEqual([0, 1, 0.5]);
    first.rerank = () => [1];
    await expect(gateway.rerank('r', 'fox', ['a', 'b'], context)).rejects.toThrow(/no score for document 2/);
  });
});

test.each([
  [{ protocol: 'openai', models: [{ name: 'm' }, { name: 'm' }] }, /listed twice/],
  [{ protocol: 'openai', models: [{ name: 'app/m' }] }, /stand for apps/],
  [{ protocol: 'openai', models: [{ name: 'm', usd_per_million: { input: 1 } }] }, /output.* price/],
  [{ protocol: 'anthropic', models: [{ name: 'm', kind: 'embedding' }] }, /no embedding models/],
])('the provider %j is refused', (definition, message) => {
  expect(() => providerSchema.parse(definition)).toThrow(message);
});
