import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startClaudeServer } from './doubles/claude-server';
import { bagOfWords } from './doubles/model-server';
import { startReplayServer } from './doubles/replay-server';
import { type Body, collect } from './support/api';
import { api, model, stack, useStack } from './support/fixtures';
import { gate } from './support/gate';
import { anthropicFor, FACES, openAiFor } from './support/gateway-clients';
import { llm } from './support/nodes';
import { until } from './support/processes';
import { describeWithSharedData, SHARED_DATA } from './support/shared-data';

const usd_per_million = { input: 1, output: 2 };
useStack({
  models: [
    { name: 'm', usd_per_million },
    { name: 'e', kind: 'embedding', usd_per_million, query_prefix: 'query: ' },
  ],
});

const schema = {
  type: 'object',
  properties: { city: { type: 'string' } },
  required: ['city'],
  additionalProperties: false,
};
const tools = [{ name: 'weather', schema }];
const PNG = 'data:image/png;base64,AAAA';
const sentMessages = () => model.requests.at(-1)!.body.messages;

describe.each(FACES)('$face, $way', ({ face, ask }) => {
  test('gives text, thinking and usage with its cached part', async () => {
    model.reply = () => ({ thinking: 'Hm.', text: ['Hel', 'lo 世界'], usage: { input: 10, cached: 4, output: 5 } });
    const answer = await ask(api, { model: 'm', system: 'Be brief.' });
    expect(answer).toMatchObject({
      text: 'Hello 世界',
      thinking: 'Hm.',
      usage: { inputTokens: 10, outputTokens: 5 },
      isCutOff: false,
    });
    expect(JSON.stringify(answer.raw.usage)).toMatch(/"(cached_tokens|cache_read_input_tokens)":4/);
    expect(sentMessages()).toEqual([
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: 'hello' },
    ]);
  });

  test("makes the request's user the run's, so that erasing the user reaches it", async () => {
    const as = (user: string) => (face === 'messages' ? { metadata: { user_id: user } } : { user });
    const runs = async (query = '') => (await api.get(`/v1/runs${query}`)).items.map(({ user }: Body) => user);
    await api.put('/v1/apps/bot', { nodes: [llm('answer', '{{ input }}')] });
    for (const name of ['m', 'app/bot']) await ask(api, { model: name, more: as('ann') });
    expect(JSON.stringify(model.requests.map(({ body }) => body))).not.toContain('"ann"');
    for (const other of ['bob', '', 'x'.repeat(201)]) await ask(api, { model: 'm', more: as(other) });
    expect(await runs('?user=ann')).toEqual(['ann', 'ann']);

    await api.call('DELETE', '/v1/users/ann');
    expect((await runs()).sort()).toEqual(['bob', undefined, undefined]);
  });

  test('carries a tool loop', async () => {
    model.reply = () => ({
      text: 'Looking.',
      toolCalls: ['Oslo', 'Lima'].map((city) => ({ name: 'weather', id: city, arguments: { city } })),
    });
    const called = await ask(api, { model: 'm', tools });
    expect(called.calls.map((call) => call.arguments)).toEqual([{ city: 'Oslo' }, { city: 'Lima' }]);
    await ask(api, { model: 'm', tools, called });
    expect(sentMessages().slice(1)).toMatchObject([
      { role: 'assistant', content: 'Looking.', tool_calls: [{ id: 'Oslo' }, { id: 'Lima' }] },
      { role: 'tool', tool_call_id: 'Oslo', content: 'cold' },
      { role: 'tool', tool_call_id: 'Lima', content: 'cold' },
    ]);
  });

  test('holds a strict tool to its schema, with one repair turn', async () => {
    const question = { model: 'm', tools: [{ name: 'weather', schema, strict: true }] };
    model.reply = () => ({
      toolCalls: [{ name: 'weather', arguments: { city: model.requests.length === 2 ? 'Oslo' : 7 } }],
    });
    expect((await ask(api, question)).calls).toMatchObject([{ arguments: { city: 'Oslo' } }]);
    expect(model.requests[0]!.body.tools).toMatchObject([{ function: { strict: true } }]);
    await expect(ask(api, question)).rejects.toThrow(/strict tool .*weather.* city must be string/);
  });

  test("sends Claude's thinking back while all before it is unchanged, and no longer", async () => {
    const claude = await startClaudeServer();
    try {
      await api.put('/v1/providers/c', { protocol: 'anthropic', base_url: claude.origin, models: [{ name: 'c' }] });
      const called = await ask(api, { model: 'c', system: 'One.', tools });
      await ask(api, { model: 'c', system: 'One.', tools, called });
      await ask(api, { model: 'c', system: 'Two.', tools, called });
      expect([claude.thinkingSent(), claude.refusals]).toEqual([[0, 1, 0], []]);
    } finally {
      await claude.stop();
    }
  });

  test('says that an answer was cut off', async () => {
    model.reply = () => ({ text: 'Half', finishReason: 'length' });
    expect(await ask(api, { model: 'm' })).toMatchObject({ text: 'Half', isCutOff: true });
  });

  test('runs an app', async () => {
    await api.put('/v1/apps/a', { nodes: [llm('a', 'Q: {{ input }}')] });
    expect((await ask(api, { model: 'app/a' })).text).toBe('Q: hello');
  });

  test("fails in its vendor's form, with a status, and is not tried again", async () => {
    const inForm = (status: number, code: string, type: string) =>
      face === 'messages' ? { status, error: { type: 'error', error: { type } } } : { status, code };
    model.reply = () => ({
      status: 400,
      error: { message: 'request (9000 tokens) exceeds the available context size' },
    });
    await expect(ask(api, { model: 'm' })).rejects.toMatchObject(
      inForm(400, 'context_length_exceeded', 'invalid_request_error'),
    );
    model.reply = () => ({ status: 401 });
    await expect(ask(api, { model: 'm' })).rejects.toMatchObject(inForm(502, 'model_failed', 'api_error'));
    await expect(ask(api, { model: 'nope' })).rejects.toMatchObject(inForm(404, 'not_found', 'not_found_error'));
    const poor = await api.withKey({ role: 'runner', budget_tokens_per_day: 1 });
    await expect(ask(poor, { model: 'm' })).rejects.toMatchObject(inForm(402, 'budget_exceeded', 'billing_error'));
    const viewer = await api.withKey({ role: 'viewer' });
    await expect(ask(viewer, { model: 'm' })).rejects.toMatchObject(inForm(403, 'forbidden', 'permission_error'));
    expect(model.requests).toHaveLength(2);
  });

  test('calls the vendor once for one Idempotency-Key', async () => {
    await api.put('/v1/apps/a', { nodes: [llm('a', '{{ input }}')], output: { other: 1 } });
    model.reply = () => `answer ${model.requests.length}`;
    for (const [index, name] of ['m', 'app/a'].entries()) {
      const question = { model: name, headers: { 'idempotency-key': name } };
      const answers = [...(await Promise.all([ask(api, question), ask(api, question)])), await ask(api, question)];
      expect(answers.map(({ text }) => text)).toEqual(Array(3).fill(`answer ${index + 1}`));
    }
    const changed = { model: 'm', text: 'other', headers: { 'idempotency-key': 'm' } };
    expect(
      (
        await api.request(
          'POST',
          '/v1/chat/completions',
          { model: 'm', messages: [{ role: 'user', content: changed.text }] },
          changed.headers,
        )
      ).status,
    ).toBe(409);
    expect(model.requests).toHaveLength(2);
  });
});

describeWithSharedData("vendors' recorded streams", () => {
  test.each(FACES)('each comes out of $face, $way, with the same text, calls and usage', async ({ ask }) => {
    const read = (file: string) => readFileSync(join(SHARED_DATA, 'streams', file));
    const recordings = Object.entries<Body>(JSON.parse(read('expected.json').toString()));
    expect(recordings.length).toBeGreaterThan(20);
    const vendor = await startReplayServer();
    try {
      for (const protocol of new Set(recordings.map(([file]) => file.split('/')[0])))
        await api.put(`/v1/providers/${protocol}`, { protocol, base_url: vendor.origin, models: [{ name: protocol }] });
      for (const [file, expected] of recordings) {
        vendor.replay = { pieces: [read(file)] };
        const { text, calls, usage, thinking } = await ask(api, { model: file.split('/')[0]! });
        const toolCalls = calls.map((call) => ({ name: call.name, arguments: call.arguments }));
        expect({ file, text, toolCalls, usage }).toEqual({ file, ...expected });
        if (/reasoning|thinking/.test(file)) expect(thinking).not.toBe('');
      }
    } finally {
      await vendor.stop();
    }
  });
});

test('a client that hangs up and asks again under its key gets the answer that was under way', async () => {
  const held = gate();
  model.reply = () => held.opened.then(() => 'late');
  const request = ['POST', '/v1/responses', { model: 'm', input: 'hello' }, { 'idempotency-key': 'k' }] as const;
  const aborter = new AbortController();
  const first = api.fetch(...request, aborter.signal).catch(() => {});
  await until(() => model.requests[0]);
  aborter.abort();
  await first;
  const second = api.call(...request);
  held.open();
  expect([(await second).output[0].content[0].text, model.requests.length]).toEqual(['late', 1]);
});

test("images, a tool result's among them, and settings reach the model from Responses and Messages", async () => {
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } };
  await api.post('/v1/messages', {
    model: 'm',
    max_tokens: 9,
    stop_sequences: ['END'],
    thinking: { type: 'enabled', budget_tokens: 2000 },
    messages: [
      { role: 'user', content: [image] },
      { role: 'assistant', content: [{ type: 'tool_use', id: 'a', name: 'look', input: {} }] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a', content: [image] }] },
    ],
  });
  await api.post('/v1/responses', {
    model: 'm',
    max_output_tokens: 9,
    reasoning: { effort: 'low' },
    input: [
      { role: 'user', content: [{ type: 'input_image', image_url: PNG }] },
      { type: 'function_call', call_id: 'a', name: 'look', arguments: '{}' },
      { type: 'function_call_output', call_id: 'a', output: [{ type: 'input_image', image_url: PNG }] },
    ],
  });
  const sent = { type: 'image_url', image_url: { url: PNG } };
  const messages = [
    { content: [sent] },
    { role: 'assistant' },
    { role: 'tool' },
    { role: 'user', content: [{ type: 'text' }, sent] },
  ];
  expect(model.requests.map(({ body }) => body)).toMatchObject([
    { messages, max_tokens: 9, reasoning_effort: 'low', stop: ['END'] },
    { messages, max_tokens: 9, reasoning_effort: 'low' },
  ]);
});

test("an assistant's text that follows its call does not part the call from its result", async () => {
  const input = [
    { role: 'user', content: 'Oslo?' },
    { role: 'assistant', content: 'Well.' },
    { type: 'function_call', call_id: 'a', name: 'weather', arguments: '{}' },
    { role: 'assistant', content: 'Looking.' },
    { type: 'function_call_output', call_id: 'a', output: 'cold' },
  ];
  await api.post('/v1/responses', { model: 'm', input });
  expect(sentMessages().slice(1)).toMatchObject([
    { role: 'assistant', content: 'Well.\nLooking.', tool_calls: [{ id: 'a' }] },
    { role: 'tool', tool_call_id: 'a' },
  ]);
});

test("Anthropic's tool runner is told to do without a thread, and then runs its loop", async () => {
  model.reply = ({ body }) =>
    body.messages.length > 1 ? 'Cold.' : { toolCalls: [{ name: 'weather', arguments: {} }] };
  const weather = betaTool({ name: 'weather', description: '', inputSchema: { type: 'object' }, run: () => 'cold' });
  const run = (more?: { thread: false }) =>
    anthropicFor(api)
      .beta.messages.toolRunner({
        model: 'm',
        max_tokens: 99,
        messages: [{ role: 'user', content: 'Oslo?' }],
        tools: [weather],
        ...more,
      })
      .runUntilDone();
  await expect(run()).rejects.toThrow('"thread: false"');
  expect((await run({ thread: false })).content).toMatchObject([{ text: 'Cold.' }]);
});

test("an item reference stands for an earlier answer, but not for another key's", async () => {
  await api.put('/v1/apps/a', { nodes: [llm('a', 'A {{ input }}')], output: { other: 1 } });
  const items = await Promise.all(
    ['m', 'app/a'].map(async (name) => (await api.post('/v1/responses', { model: name, input: 'x' })).output[0]),
  );
  const body = {
    model: 'm',
    input: [...items.map(({ id }) => ({ type: 'item_reference', id })), { role: 'user', content: 'y' }],
  };
  await api.post('/v1/responses', body);
  expect(sentMessages().map(({ content }) => content)).toEqual(['x', 'A x', 'y']);
  expect((await (await api.withKey({ role: 'runner' })).request('POST', '/v1/responses', body)).status).toBe(404);
});

test.each<[string, object, string]>([
  ['responses', { previous_response_id: 'resp_1' }, 'previous_response_id'],
  ['responses', { background: true }, 'background'],
  ['responses', { tools: [{ type: 'web_search' }] }, 'only function tools'],
  ['responses', { input: [{ role: 'user', content: [{ type: 'input_audio' }] }] }, 'input.0.content.0.type'],
  ['responses', { include: ['message.output_text.logprobs'] }, 'include.0'],
  ['responses', { flavour: 1 }, 'flavour'],
  [
    'responses',
    { tools: Array.from({ length: 1280 }, (_, n) => ({ type: 'function', name: `t${n}`, strict: true })) },
    'At most 128',
  ],
  ['messages', { top_k: 3 }, 'top_k'],
  ['messages', { tools: [{ type: 'web_search_20250305', name: 'web_search' }] }, 'only your own tools'],
  ['messages', { messages: [{ role: 'user', content: [{ type: 'search_result' }] }] }, 'messages.0.content.0.type'],
  ['messages', { max_tokens: undefined }, 'max_tokens'],
  ['embeddings', { input: Array(2049).fill('a') }, '2048'],
  ['embeddings', { input: [999_999] }, 'no token'],
])('%s refuses by name what it cannot honour (%#)', async (route, fields, words) => {
  const base = route === 'messages' ? { max_tokens: 9, messages: [{ role: 'user', content: 'x' }] } : { input: 'x' };
  const { status, body } = await api.request('POST', `/v1/${route}`, { model: 'm', ...base, ...fields });
  expect([status, body.error.message]).toEqual([400, expect.stringContaining(words)]);
});

test.each(['chat/completions', 'responses', 'messages'])(
  '%s warns of a setting that the model refuses',
  async (route) => {
    model.reply = ({ body }) =>
      'temperature' in body ? { status: 400, error: { message: 'Unsupported parameter: temperature' } } : 'Hi';
    const question =
      route === 'responses' ? { input: 'x' } : { max_tokens: 9, messages: [{ role: 'user', content: 'x' }] };
    const body = { model: 'm', temperature: 0, ...question };
    expect((await api.post(`/v1/${route}`, body)).warnings).toEqual([
      expect.stringContaining('does not take temperature'),
    ]);
    expect(JSON.stringify(await api.stream(`/v1/${route}`, { ...body, stream: true }))).toContain(
      'does not take temperature',
    );
  },
);

test('a field that chat completions do not know is named in a warning', async () => {
  const { warnings } = await api.post('/v1/chat/completions', {
    model: 'm',
    messages: [{ role: 'user', content: 'x' }],
    top_k: 3,
    user: 'u',
  });
  expect(warnings).toEqual(['Gearbox does not know top_k, which was left out.']);
});

test("a key may come as x-api-key, and a vendor's route that we lack is a 404 that its client can read", async () => {
  const { key } = await api.withKey({ role: 'runner' });
  const body = JSON.stringify({ model: 'm', max_tokens: 9, messages: [{ role: 'user', content: 'x' }] });
  const post = (sent: string) =>
    fetch(`${api.url}/v1/messages?beta=true`, { method: 'POST', headers: { 'x-api-key': sent }, body });
  expect([(await post(key)).status, await (await post('wrong')).json()]).toMatchObject([
    200,
    { error: { type: 'authentication_error' } },
  ]);
  expect((await collect(anthropicFor(api).models.list())).map(({ id }) => id)).toEqual(
    expect.arrayContaining(['m', 'app/ask-fast']),
  );
  await expect(openAiFor(api).moderations.create({ input: 'x' })).rejects.toThrow(
    '404 There is no route POST /v1/moderations',
  );
});

describe('embeddings', () => {
  const vectorOf = (text: string) => [...Float32Array.from(bagOfWords(text, 64))];
  const vectorsOf = ({ data }: Body) => data.map(({ embedding }: Body) => [...embedding]);

  test("count as their user's usage, which is not kept by model", async () => {
    await openAiFor(api).embeddings.create({ model: 'e', input: 'x', user: 'ann' });
    expect((await api.get('/v1/usage?by=user,app')).items).toMatchObject([{ key: ['ann', '(embeddings)'], runs: 1 }]);
    const refused = await api.request('GET', '/v1/usage?by=user,model');
    expect(refused).toMatchObject({ status: 422, body: { detail: expect.stringContaining('"app", "key" or "day"') } });
  });

  test('come in order for the most texts allowed, and count as usage', async () => {
    const input = Array.from({ length: 2048 }, (_, index) => `text ${index}`);
    const list = await openAiFor(api).embeddings.create({ model: 'e', input });
    expect(vectorsOf(list)).toEqual(input.map(vectorOf));
    expect((await api.get('/v1/usage?by=model')).items).toMatchObject([
      { key: 'e', input_tokens: list.usage.prompt_tokens },
    ]);
  });

  test('take tokens, a purpose and dimensions', async () => {
    const { gateway } = stack.sdk(api);
    expect(vectorsOf(await gateway.embed({ model: 'e', input: [[15_339, 1917]] }))).toEqual([vectorOf('hello world')]);
    await gateway.embed({ model: 'e', input: 'tea', input_type: 'query', dimensions: 64 });
    expect(model.embeddingRequests[1]!.body).toMatchObject({ input: ['query: tea'], dimensions: 64 });
    await expect(gateway.embed({ model: 'e', input: 'tea', dimensions: 8 })).rejects.toThrow(/ignores "dimensions"/);
  });

  test('are refused for tokens that stand for more text than a body may hold, or for none', async () => {
    const detailFor = async (input: unknown) =>
      (await api.request('POST', '/v1/embeddings', { model: 'e', input })).body.detail;
    const manySpaces = 58_040;
    expect(await detailFor(Array(70).fill(Array(1000).fill(manySpaces)))).toContain('may stand for');
    expect(await detailFor([999_999])).toContain('no token');
    expect(model.embeddingRequests).toEqual([]);
  });

  test("are refused, without a call, for a text that is longer than the model's context", async () => {
    await api.addModels(model.url, [{ name: 'small', kind: 'embedding', context_tokens: 50 }], 'small');
    const embedding = openAiFor(api).embeddings.create({ model: 'small', input: ['tea', 'word '.repeat(60)] });
    await expect(embedding).rejects.toMatchObject({
      code: 'context_length_exceeded',
      message: expect.stringContaining('input.1'),
    });
    expect(model.embeddingRequests).toEqual([]);
  });

  test('are refused for a text that is too long, a chat model, and a key that has only apps', async () => {
    model.embed = () => ({ status: 500, error: { message: 'input (602 tokens) is too large to process' } });
    const embed = (name: string, as = api) => openAiFor(as).embeddings.create({ model: name, input: 'x' });
    await expect(embed('e')).rejects.toMatchObject({ status: 400, code: 'context_length_exceeded' });
    await expect(embed('m')).rejects.toMatchObject({ status: 404 });
    await expect(embed('e', await api.withKey({ role: 'runner', apps: ['ask-fast'] }))).rejects.toMatchObject({
      status: 403,
    });
  });
});

test('the SDK speaks the chat protocols', async () => {
  const { gateway } = stack.sdk(api);
  expect(await gateway.chat('responses', { model: 'm', input: 'x' })).toHaveProperty('output.0.content.0.text', 'x');
  const events = await collect(
    gateway.stream<{ type: string }>('messages', {
      model: 'm',
      max_tokens: 9,
      messages: [{ role: 'user', content: 'x' }],
    }),
  );
  expect(events.map(({ type }) => type).join(' ')).toBe(
    'message_start content_block_start content_block_delta content_block_stop message_delta message_stop',
  );
});
