import OpenAI from 'openai';
import type { ChatCompletionMessageParam as Message } from 'openai/resources/chat/completions';
import { textOf } from './doubles/model-server';
import { sse, startReplayServer } from './doubles/replay-server';
import { type Body, collect } from './support/api';
import { api, model, useStack } from './support/fixtures';
import { gate, never } from './support/gate';
import { openAiFor } from './support/gateway-clients';
import { thenSilence } from './support/model-calls';
import { llm } from './support/nodes';
import { until } from './support/processes';

let client: OpenAI;

const user = (content: string): Message => ({ role: 'user', content });
const hello = { model: 'm', messages: [user('hello')] };
const weather = {
  type: 'function' as const,
  function: {
    name: 'weather',
    description: 'The weather',
    parameters: { type: 'object', properties: { city: { type: 'string' } } },
  },
};

type Params = Omit<OpenAI.ChatCompletionCreateParams, 'stream'>;
const WAYS = {
  whole: (params: Params, as = client) => as.chat.completions.create(params),
  streamed: (params: Params, as = client) =>
    as.chat.completions.stream({ ...params, stream_options: { include_usage: true } }).finalChatCompletion(),
};
const lastRun = async () => (await api.get('/v1/runs')).items[0];

useStack({ models: [{ name: 'm', usd_per_million: { input: 1, output: 2 } }] });
beforeEach(() => (client = openAiFor(api)));

describe.each(Object.entries(WAYS))('a %s completion', (_, complete) => {
  const answer = async (params: Params) => (await complete(params)).choices[0]!;

  test('gives the text and the usage, and is a run', async () => {
    model.reply = () => ({ text: ['Hel', 'lo 世界'], usage: { input: 10, output: 5 } });
    const completion = await complete(hello);
    expect(completion).toMatchObject({
      id: `chatcmpl-${(await lastRun()).id}`,
      model: 'm',
      choices: [{ message: { role: 'assistant', content: 'Hello 世界' }, finish_reason: 'stop' }],
      usage: { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15, cost_usd: 0.00002 },
    });
  });

  test('passes on images, settings and text that looks like a template', async () => {
    const content = [
      { type: 'text' as const, text: '{{ input }}' },
      { type: 'image_url' as const, image_url: { url: 'data:image/png;base64,AAAA' } },
    ];
    const messages: Message[] = [
      { role: 'developer', content: 'Be brief.' },
      { role: 'user', content },
    ];
    await complete({
      model: 'm',
      messages,
      temperature: 0,
      seed: 7,
      top_p: null,
      stop: 'END',
      max_completion_tokens: 9,
    });
    expect(model.requests[0]!.body).toMatchObject({
      messages: [
        { role: 'system', content: 'Be brief.' },
        { role: 'user', content },
      ],
      temperature: 0,
      seed: 7,
      stop: ['END'],
      max_tokens: 9,
    });
  });

  test('says when the answer was cut off, even before its first word', async () => {
    model.reply = () => ({ finishReason: 'length' });
    const { message, finish_reason } = await answer(hello);
    expect([message.content ?? '', finish_reason]).toEqual(['', 'length']);
  });

  test('gives tool calls that the vendor sent under one index apart, and no text', async () => {
    const cities = ['Oslo', 'Lima'];
    model.reply = () => ({
      toolCalls: cities.map((city) => ({ name: 'weather', id: city, index: 0, arguments: { city } })),
    });
    expect(await answer({ ...hello, tools: [weather] })).toMatchObject({
      finish_reason: 'tool_calls',
      message: {
        content: null,
        tool_calls: cities.map((city) => ({
          id: city,
          function: { name: 'weather', arguments: `{"city":"${city}"}` },
        })),
      },
    });
  });

  test('never shows the half of a tool call that a failed provider sent', async () => {
    model.reply = () =>
      model.requests.length === 1
        ? { toolCalls: [{ name: 'weather', arguments: '{"city":"Os' }], breakAfterText: true }
        : { toolCalls: [{ name: 'weather', arguments: { city: 'Lima' } }] };
    const { message } = await answer({ ...hello, tools: [weather] });
    expect(message.tool_calls).toMatchObject([{ function: { arguments: '{"city":"Lima"}' } }]);
  });

  test('checks a response format, and shows only the mended answer', async () => {
    const schema = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] };
    const response_format = { type: 'json_schema' as const, json_schema: { name: 'count', schema } };
    model.reply = () => (model.requests.length === 1 ? '{"n":"two"}' : '```json\n{"n": 2}\n```');
    expect((await answer({ ...hello, response_format })).message.content).toBe('{"n": 2}');

    model.reply = () => ({ text: 'Let me look.', toolCalls: [{ name: 'weather' }] });
    expect(await answer({ ...hello, response_format, tools: [weather] })).toMatchObject({
      finish_reason: 'tool_calls',
      message: { content: null, tool_calls: [{ function: { name: 'weather' } }] },
    });

    model.reply = () => 'No JSON.';
    await expect(answer({ ...hello, response_format: { type: 'json_object' } })).rejects.toThrow(/it is not JSON/);
  });

  test('fails with the cause, and the client does not run it again', async () => {
    model.reply = () => ({ status: 400, error: { message: 'temperature is too high' } });
    await expect(complete(hello)).rejects.toMatchObject({
      code: 'model_failed',
      message: expect.stringContaining('temperature is too high'),
    });
    expect(model.requests).toHaveLength(1);
  });

  test("of an app is the text of its answer nodes, whatever the run's output", async () => {
    const nodes = [llm('a', 'A {{ input }}'), llm('b', 'B {{ a }}'), llm('note', 'Noted {{ b }}')];
    await api.put('/v1/apps/parts', { nodes, answer: ['a', 'b'], output: { note: '{{ note }}' } });
    expect((await answer({ model: 'app/parts', messages: [user('x')] })).message.content).toBe('A x\n\nB A x');
  });

  test('of an app keeps the order of "answer", and has no word for a null', async () => {
    const nodes = [
      llm('reply', 'A {{ input }}'),
      { id: 'note', type: 'value', value: null },
      { id: 'footer', type: 'value', value: 'Bye.' },
    ];
    await api.put('/v1/apps/parts', { nodes, answer: ['note', 'reply', 'footer'] });
    expect((await answer({ model: 'app/parts', messages: [user('x')] })).message.content).toBe('A x\n\nBye.');
  });

  test('of an app shows it the earlier turns', async () => {
    await api.put('/v1/apps/helper', { nodes: [llm('a', 'Q: {{ input }}', [], { system: 'Help.' })] });
    const messages: Message[] = [
      { role: 'system', content: 'Use French.' },
      user('I am in Oslo.'),
      { role: 'assistant', content: 'Noted.' },
      user('Where am I?'),
    ];
    expect((await answer({ model: 'app/helper', messages })).message.content).toBe('Q: Where am I?');
    expect(model.requests[0]!.body.messages.map((message) => `${message.role}: ${textOf(message)}`)).toEqual([
      'system: Help.',
      'user: Use French.\n\nI am in Oslo.',
      'assistant: Noted.',
      'user: Q: Where am I?',
    ]);
  });
});

test("the client's own tool loop runs unchanged", async () => {
  model.reply = ({ body: { messages } }) =>
    messages.at(-1)!.role === 'tool'
      ? `It is ${textOf(messages.at(-1)!)}.`
      : { toolCalls: [{ name: 'weather', arguments: { city: 'Oslo' } }] };
  const lookUp = { ...weather.function, parse: JSON.parse, function: ({ city }: Body) => `cold in ${city}` };
  const runner = client.chat.completions.runTools({
    ...hello,
    stream: true,
    tools: [{ type: 'function', function: lookUp as Body }],
  });
  expect(await runner.finalContent()).toBe('It is cold in Oslo.');
});

test('thinking comes as reasoning_content, without that of a failed attempt', async () => {
  model.reply = () => ({
    thinking: `try ${model.requests.length}`,
    text: 'Hi',
    breakAfterText: model.requests.length === 1,
  });
  expect((await WAYS.whole(hello)).choices[0]!.message).toMatchObject({ reasoning_content: 'try 2', content: 'Hi' });
  const frames = await api.stream('/v1/chat/completions', { ...hello, stream: true });
  expect(frames.map(({ data }) => data.choices?.[0].delta ?? data)).toEqual([
    { role: 'assistant', reasoning_content: 'try 3' },
    { content: 'Hi' },
    {},
    '[DONE]',
  ]);
});

test("a vendor's reasoning signature returns with the tool result, unless the turn was edited or is another key's", async () => {
  const vendor = await startReplayServer();
  try {
    const signed = {
      functionCall: { id: 'own-id', name: 'weather', args: { city: 'Oslo' } },
      thoughtSignature: 'c2ln',
    };
    vendor.replay = sse({ candidates: [{ content: { parts: [signed] }, finishReason: 'STOP' }] });
    await api.put('/v1/providers/g', { protocol: 'gemini', base_url: vendor.origin, models: [{ name: 'g' }] });
    const params = { ...hello, model: 'g', tools: [weather] };
    const { id } = (await WAYS.streamed(params)).choices[0]!.message.tool_calls![0]!;
    async function sentBack(city: string, as = client) {
      const call = { id, type: 'function' as const, function: { name: 'weather', arguments: `{ "city": "${city}" }` } };
      const messages: Message[] = [
        ...hello.messages,
        { role: 'assistant', tool_calls: [call] },
        { role: 'tool', tool_call_id: id, content: 'cold' },
      ];
      await WAYS.whole({ ...params, messages }, as);
      return vendor.requests.at(-1)!.body.contents as Body;
    }
    expect((await sentBack('Oslo')).slice(1)).toMatchObject([
      { parts: [signed] },
      { parts: [{ functionResponse: { id: 'own-id', name: 'weather' } }] },
    ]);
    expect(JSON.stringify(await sentBack('Lima'))).not.toMatch(/c2ln|Oslo/);
    const stranger = openAiFor(await api.withKey({ role: 'runner' }));
    expect(JSON.stringify(await sentBack('Oslo', stranger))).not.toContain('c2ln');
  } finally {
    await vendor.stop();
  }
});

test('a stream ends with an error when text that it has sent is taken back', async () => {
  const seen = gate();
  async function* half() {
    yield 'Half';
    await seen.opened;
  }
  model.reply = () => (model.requests.length === 1 ? { text: half(), breakAfterText: true } : 'Whole');
  let text = '';
  const stream = client.chat.completions.stream(hello).on('content', (piece) => {
    text += piece;
    seen.open();
  });
  await expect(stream.finalContent()).rejects.toThrow(/broke off/);
  expect(text).toBe('Half');
});

test.each([true, false])('hanging up cancels the run and its call (stream: %s)', async (stream) => {
  model.reply = () => (stream ? { text: thenSilence('Once') } : never);
  const aborter = new AbortController();
  const asking = api.fetch('POST', '/v1/chat/completions', { ...hello, stream }, {}, aborter.signal).catch(() => {});
  await until(() => model.requests[0]);
  aborter.abort();
  await asking;
  await until(() => model.requests[0]!.closed);
  expect((await lastRun()).status).toBe('cancelled');
});

test('an app is shown a history of several pages whole and in order', async () => {
  await api.put('/v1/apps/a', { nodes: [llm('a', '{{ input }}')] });
  const messages = Array.from({ length: 241 }, (_, index): Message => ({
    role: index % 2 ? 'assistant' : 'user',
    content: `m${index}`,
  }));
  await WAYS.whole({ model: 'app/a', messages });
  expect(model.requests[0]!.body.messages).toEqual(messages);
});

test('the message goes where an app looks for its input', async () => {
  async function ask(prompt: string, text: string, rest: object = {}) {
    await api.put('/v1/apps/a', { nodes: [llm('a', prompt)], ...rest });
    return (await WAYS.whole({ model: 'app/a', messages: [user(text)] })).choices[0]!.message.content;
  }
  expect(await ask('{{ input.message }}!', '{"x":1}')).toBe('{"x":1}!');
  expect(await ask('{{ input }}!', 'tea', { input_schema: { required: ['topic'] } })).toBe('{"topic":"tea"}!');
  const input_schema = { required: ['lang'], properties: { lang: { default: 'en' }, message: {} } };
  expect(await ask('{{ input.lang }}: {{ input.message }}', 'tea', { input_schema })).toBe('en: tea');
  const greeting = { required: ['message', 'order'], properties: { message: { default: 'Hello' } } };
  await expect(ask('{{ input.message }}', 'tea', { input_schema: greeting })).rejects.toThrow(/order/);
  expect(await ask('{{ input.a }}-{{ input.b }}', '{"a":1,"b":2}')).toBe('1-2');
  await expect(ask('{{ input.a }}-{{ input.b }}', 'tea')).rejects.toThrow(/has the fields a, b/);
  expect(await ask('From input.txt: {{ input }}', 'tea')).toBe('From input.txt: tea');
  expect(await ask("{{ input['a topic'] }}!", 'tea')).toBe('tea!');

  const code = (body: string, input?: object) => ({ id: 'c', type: 'code', code: `export default ${body}`, input });
  const answerOf = (node: object) => ask('', 'tea', { nodes: [node] });
  expect(await answerOf(code('({ input }) => `${input.length} letters`'))).toBe('3 letters');
  expect(await answerOf(code('({ input }) => input.topic'))).toBe('tea');
  expect(await answerOf(code('(input) => input.text', { text: '{{ input.topic }}' }))).toBe('tea');
  const round = { id: 'v', type: 'value', value: '{{ input.topic }}' };
  expect(await answerOf({ id: 'l', type: 'loop', each: '[1]', nodes: [round] })).toContain('tea');
});

test('a gear answers with its citations, and its run can be replayed', async () => {
  await api.put('/v1/knowledge-bases/kb', {});
  await api.put('/v1/knowledge-bases/kb/documents/tea.txt?wait=30', 'Tea is green.', { 'content-type': 'text/plain' });
  model.reply = () => 'Green [1].';
  const messages: Message[] = [user('Hi'), { role: 'assistant', content: 'Hello' }, user('What colour is tea?')];
  expect(await WAYS.whole({ model: 'app/ask-fast', messages })).toMatchObject({
    choices: [{ message: { content: 'Green [1].' } }],
    citations: [{ document_id: 'tea.txt' }],
  });
  const replayed = await api.post(`/v1/runs/${(await lastRun()).id}/replay?wait=30`, { live_models: true });
  expect(replayed.status).toBe('succeeded');
  expect(model.requests.at(-1)!.body.messages).toContainEqual({ role: 'assistant', content: 'Hello' });
});

test('a key is offered, and may use, only its own apps', async () => {
  await api.put('/v1/apps/a', { nodes: [llm('a', '{{ input }}')] });
  const idsFor = async (as: OpenAI) => (await collect(as.models.list())).map(({ id }) => id);
  expect(await idsFor(client)).toEqual(expect.arrayContaining(['m', 'app/a', 'app/ask-fast']));
  const limited = openAiFor(await api.withKey({ role: 'runner', apps: ['a'] }));
  expect(await idsFor(limited)).toEqual(['app/a']);
  expect(await limited.models.retrieve('app/a')).toMatchObject({ id: 'app/a', object: 'model' });
  expect((await WAYS.whole({ ...hello, model: 'app/a' }, limited)).choices[0]!.message.content).toBe('hello');
  for (const name of ['m', 'app/ask-fast'])
    await expect(WAYS.whole({ ...hello, model: name }, limited)).rejects.toBeInstanceOf(OpenAI.PermissionDeniedError);
});

test.each<[object, number, string]>([
  [{ model: 'nope' }, 404, 'no chat model "nope"'],
  [{ model: 'app/nope', stream: true }, 404, 'no app "nope"'],
  [{ messages: [] }, 400, 'messages'],
  [{ n: 2 }, 400, 'only one choice'],
  [{ functions: [] }, 400, 'use "tools"'],
  [{ messages: [{ role: 'user', content: [{ type: 'input_audio' }] }] }, 400, 'messages.0.content.0.type'],
  [{ messages: [{ role: 'tool', tool_call_id: 'x', content: '' }] }, 400, 'no earlier message'],
  [{ tools: [weather, weather] }, 400, 'same name'],
  [{ tool_choice: { type: 'function', function: { name: 'x' } } }, 400, 'not among'],
  [{ response_format: { type: 'json_schema', json_schema: { schema: { type: 'what' } } } }, 422, 'Schema is not valid'],
  [{ model: 'app/ask-fast', response_format: { type: 'json_object' } }, 400, 'response_format'],
  [{ model: 'app/ask-fast', messages: [{ role: 'assistant', content: 'Hi' }] }, 400, 'end with a user message'],
])('%j is refused in words that the client shows', async (fields, status, words) => {
  await expect(WAYS.whole({ ...hello, ...fields })).rejects.toMatchObject({
    status,
    message: expect.stringContaining(words),
  });
  expect(model.requests).toEqual([]);
});

test('a very long list is refused at its first fault', async () => {
  const messages = [...Array(60).fill(user('fine')), ...Array(500_000).fill(1)];
  await expect(WAYS.whole({ model: 'm', messages })).rejects.toThrow(/not valid\. messages\.60: [^;]*$/);
});

test('JSON inside a message or a call that nests deeper than a body may stays text', async () => {
  const deep = `{"message":${'['.repeat(10_000)}${']'.repeat(10_000)}}`;
  model.reply = () => 'ok';
  await api.put('/v1/apps/a', { nodes: [llm('a', '{{ input.message }}')] });
  await WAYS.whole({ model: 'app/a', messages: [user(deep)] });
  expect(textOf(model.requests[0]!.body.messages[0]!)).toBe(deep);
  const messages: Message[] = [
    user('Hi'),
    { role: 'assistant', tool_calls: [{ id: 'c', type: 'function', function: { name: 'f', arguments: deep } }] },
    { role: 'tool', tool_call_id: 'c', content: 'done' },
  ];
  expect((await WAYS.whole({ model: 'm', messages })).choices[0]!.message.content).toBe('ok');
});

test('a wrong key is an authentication error with its reason', async () => {
  await expect(client.withOptions({ apiKey: 'wrong' }).models.list()).rejects.toThrow(/^401 This key is unknown/);
});

test("a format's description reaches the model, in both of OpenAI's protocols", async () => {
  model.reply = () => '{}';
  const format = { name: 'f', description: 'Prices are in cents', schema: { type: 'object', description: 'An order' } };
  await client.chat.completions.create({ ...hello, response_format: { type: 'json_schema', json_schema: format } });
  await client.responses.create({ model: 'm', input: 'hello', text: { format: { type: 'json_schema', ...format } } });
  expect(model.requests.map(({ body }) => textOf(body.messages[0]!))).toEqual(
    Array(2).fill(expect.stringMatching(/Prices are in cents.*An order/)),
  );
});

test("messages keep their speakers' names, and a warning says if the vendor takes none", async () => {
  const messages: Message[] = [
    { role: 'system', content: 'Take minutes.', name: 'chair' },
    { role: 'user', content: 'Tea.', name: 'buyer' },
    { role: 'assistant', content: 'Noted.', name: 'clerk' },
    user('Who wants tea?'),
  ];
  expect(await client.chat.completions.create({ model: 'm', messages })).not.toHaveProperty('warnings');
  expect(model.requests[0]!.body.messages).toEqual(messages);

  const refusal = { status: 400, error: { message: "Unknown parameter: 'messages[0].name'." } };
  model.reply = ({ body }) => (body.messages.some((message) => 'name' in message) ? refusal : 'The buyer.');
  expect(await client.chat.completions.create({ model: 'm', messages })).toMatchObject({
    choices: [{ message: { content: 'The buyer.' } }],
    warnings: [expect.stringContaining("does not take a message's name")],
  });
});
