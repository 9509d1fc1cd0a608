import type { ChatRequest, ProviderDefinition } from '@gearbox/contracts';
import { json, type Replay, sse, startReplayServer } from '../../../../test/doubles/replay-server';
import {
  ask,
  CallRecorder,
  snapshotWith,
  type TestProvider,
  TRACEPARENT,
  VENDOR_KEY,
} from '../../../../test/support/model-calls';
import { until } from '../../../../test/support/processes';
import { startPlatform } from '../../../../test/support/redis';
import { ModelGateway } from '..';

type Protocol = ProviderDefinition['protocol'];

const chunk = (delta: object, finish_reason?: string) => ({ choices: [{ delta, finish_reason }] });
const anthropicStart = (usage: object) => [
  { type: 'message_start', message: { usage } },
  { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
  { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: 'Hi' } },
];
const anthropicEnd = (stop_reason: string) => [
  { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: 7 } },
  { type: 'message_stop' },
];
const OPENINGS: Record<Protocol, object[]> = {
  openai: [chunk({ content: 'Hi' })],
  'openai-responses': [{ type: 'response.output_text.delta', delta: 'Hi' }],
  anthropic: anthropicStart({ input_tokens: 3, output_tokens: 1 }),
  gemini: [{ candidates: [{ content: { parts: [{ text: 'Hi' }] } }] }],
};
const CLOSINGS: Record<Protocol, object[]> = {
  openai: [chunk({}, 'stop')],
  'openai-responses': [{ type: 'response.completed', response: { status: 'completed', output: [] } }],
  anthropic: anthropicEnd('end_turn'),
  gemini: [{ candidates: [{ finishReason: 'STOP' }] }],
};
const OVERLOADS: Record<Protocol, object> = {
  openai: { error: { message: 'Overloaded', type: 'server_error' } },
  'openai-responses': { type: 'error', code: 'server_error', message: 'Overloaded' },
  anthropic: { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } },
  gemini: { error: { code: 503, status: 'UNAVAILABLE', message: 'Overloaded' } },
};
const PROTOCOLS = Object.keys(OPENINGS) as Protocol[];

let vendor: Awaited<ReturnType<typeof startReplayServer>>;
let gateway: ModelGateway;
let stopPlatform: () => Promise<void>;
let context: CallRecorder;

beforeAll(async () => {
  const { platform, stop } = await startPlatform();
  [gateway, vendor, stopPlatform] = [new ModelGateway(platform), await startReplayServer(), stop];
});
afterAll(() => Promise.all([vendor.stop(), stopPlatform()]));

function call(protocol: Protocol, replay?: Replay, request: ChatRequest = ask('hello'), provider: TestProvider = {}) {
  vendor.requests.length = 0;
  vendor.replay = replay ?? sse(...OPENINGS[protocol], ...CLOSINGS[protocol]);
  context = new CallRecorder(snapshotWith({ p: { protocol, base_url: `${vendor.origin}/base/`, ...provider } }));
  return gateway.chat(request, context);
}

async function bodySent(protocol: Protocol, request: ChatRequest, model: object = {}) {
  await call(protocol, undefined, request, {
    models: [{ name: 'm', capabilities: ['tools', 'vision', 'json_schema'], ...model }],
  });
  return vendor.requests[0]!.body;
}

describe.each(PROTOCOLS)('the %s protocol', (protocol) => {
  test("sends the provider's key and the trace, and nothing from the environment", async () => {
    const leaks = {
      ...Object.fromEntries(
        ['OPENAI_API_KEY', 'OPENAI_ORG_ID', 'ANTHROPIC_API_KEY', 'GEMINI_API_KEY'].map((name) => [name, 'leaked']),
      ),
      OPENAI_CUSTOM_HEADERS: 'x-extra: leaked',
      ANTHROPIC_CUSTOM_HEADERS: 'x-extra: leaked',
      GOOGLE_GENAI_USE_VERTEXAI: 'true',
    };
    const environment = jest.replaceProperty(process, 'env', { ...process.env, ...leaks });
    await call(protocol);
    const keyless = JSON.stringify(vendor.requests);
    await call(protocol, undefined, undefined, { key_alias: 'key' });
    environment.restore();
    expect(keyless).not.toMatch(/leaked|authorization|api-key/);
    expect(vendor.requests[0]).toMatchObject({
      path: {
        openai: '/base/chat/completions',
        'openai-responses': '/base/responses',
        anthropic: '/base/v1/messages',
        gemini: '/base/v1beta/models/m:streamGenerateContent?alt=sse',
      }[protocol],
      headers: {
        traceparent: TRACEPARENT,
        ...(protocol === 'gemini' ? { 'x-goog-api-key': VENDOR_KEY } : { authorization: `Bearer ${VENDOR_KEY}` }),
      },
    });
  });

  test('an untrusted provider cannot reach a private address', async () => {
    await expect(call(protocol, undefined, undefined, { trusted: false })).rejects.toThrow(/private network/);
    expect([vendor.requests.length, context.calls[0]?.input_tokens]).toEqual([0, 0]);
  });

  test('a redirect is not followed', async () => {
    await expect(call(protocol, json(307, {}, { location: '/elsewhere' }))).rejects.toThrow(/307.*base_url/);
    expect(vendor.requests).toHaveLength(1);
  });

  test('a web page is quoted, with a hint at the address', async () => {
    const page = { headers: { 'content-type': 'text/html' }, pieces: ['<html>Sign in'] };
    await expect(call(protocol, page)).rejects.toThrow('check base_url. It reads: <html>Sign in');
  });

  test('a server error is tried once, costs nothing and does not quote the key', async () => {
    const message = `${'x'.repeat(460)} ?k=${encodeURIComponent(VENDOR_KEY)} ${VENDOR_KEY}`;
    const failing = call(protocol, json(500, { error: { message } }), undefined, { key_alias: 'key' });
    await expect(failing).rejects.toMatchObject({
      message: expect.stringMatching(/m at p: HTTP 500: x+ \?k=\[secret\] \[secret\]/),
      options: { passing: true },
    });
    expect(vendor.requests).toHaveLength(1);
    expect(context.calls).toMatchObject([{ input_tokens: 0, cost_usd: 0, error: expect.not.stringContaining('sk-') }]);
  });

  test('Retry-After postpones the step', async () => {
    const waited = (await call(protocol, json(429, {}, { 'retry-after': '7' })).catch((error: unknown) => error)) as {
      delayMs: number;
    };
    expect(Math.floor(waited.delayMs / 1000)).toBe(7);
  });

  test('an error inside a 200 stream is a passing failure that takes the text back', async () => {
    await expect(call(protocol, sse(...OPENINGS[protocol], OVERLOADS[protocol]))).rejects.toMatchObject({
      message: expect.stringContaining('Overloaded'),
      options: { passing: true },
    });
    expect([context.text, context.resets]).toEqual(['', 1]);
  });

  test('cancelling closes the connection and bills what was used', async () => {
    const calling = call(protocol, { ...sse(...OPENINGS[protocol]), hangs: true });
    await until(() => context.text);
    context.aborter.abort(new Error('stop now'));
    await expect(calling).rejects.toThrow('stop now');
    await until(() => vendor.requests[0]?.closed);
    expect(context.calls).toMatchObject([{ output_tokens: 1, estimated: true, error: 'cancelled' }]);
    expect(context.calls[0]?.input_tokens).toBeGreaterThan(0);
  });

  test("extra_body adds fields, and cannot replace the call's cap", async () => {
    const caps = { max_tokens: 999, max_output_tokens: 999, generationConfig: { maxOutputTokens: 999, topK: 3 } };
    const body = await bodySent(
      protocol,
      { ...ask('hello'), max_tokens: 5 },
      { extra_body: { flavour: 'mild', ...caps } },
    );
    const capped = {
      'openai-responses': { max_output_tokens: 16 },
      gemini: { generationConfig: { maxOutputTokens: 5, topK: 3 } },
    };
    expect(body).toMatchObject({ flavour: 'mild', ...(capped[protocol as 'gemini'] ?? { max_tokens: 5 }) });
  });
});

describe.each(['openai-responses', 'anthropic', 'gemini'] as const)(
  'a response that the SDK of %s reads',
  (protocol) => {
    test('neither holds the call nor keeps the socket when it is left open', async () => {
      const turn = await call(protocol, { ...sse(...OPENINGS[protocol], ...CLOSINGS[protocol]), hangs: true });
      await until(() => vendor.requests[0]?.closed);
      expect([turn.message.content, turn.finish_reason]).toEqual(['Hi', 'stop']);
    });

    test('is read to its end when that follows the last event, so that the connection can serve again', async () => {
      const { pieces } = sse(...OPENINGS[protocol], ...CLOSINGS[protocol]);
      await call(protocol, { pieces: [...pieces, ...Array<string>(50).fill('\n\n')] });
      expect([context.text, vendor.requests[0]?.closed]).toEqual(['Hi', false]);
    });

    test('does not keep the socket when it is left open after an error', async () => {
      const replay = { ...sse(...OPENINGS[protocol], OVERLOADS[protocol]), hangs: true };
      await expect(call(protocol, replay)).rejects.toThrow('Overloaded');
      await until(() => vendor.requests[0]?.closed);
    });
  },
);

describe.each(['openai', 'openai-responses', 'anthropic'] as const)('a connection to %s that breaks', (protocol) => {
  test('loses nothing after the last event', async () => {
    const turn = await call(protocol, { ...sse(...OPENINGS[protocol], ...CLOSINGS[protocol]), breaks: true });
    expect([turn.message.content, turn.finish_reason]).toEqual(['Hi', 'stop']);
  });

  test('is a passing failure before it', async () => {
    const calling = call(protocol, { ...sse(...OPENINGS[protocol]), breaks: true });
    await expect(calling).rejects.toMatchObject({ options: { passing: true } });
  });
});

describe('a Gemini server that gives a finish reason too early', () => {
  const said = (text: string, finishReason?: string, thought?: boolean) => ({
    candidates: [{ content: { parts: [{ text, thought }] }, finishReason }],
  });
  const LONG_SILENCE_MS = 5500;

  test.each([
    ['while the model thinks', [said('', 'STOP'), said('Hm.', 'STOP', true)], ' two'],
    ['before its text', [said('', 'STOP'), said('One')], 'One two'],
    ['with each piece', [said('On', 'STOP'), said('e', 'STOP')], 'One two'],
    ['as one that is unspecified', [said('One', 'FINISH_REASON_UNSPECIFIED')], 'One two'],
  ])('is waited for when it does so %s', async (_when, first, answer) => {
    const pieces = [...sse(...first).pieces, LONG_SILENCE_MS, ...sse(said(' two', 'STOP')).pieces];
    expect([(await call('gemini', { pieces })).message.content, context.warnings]).toEqual([answer, []]);
  });

  test('cannot be told from one that leaves its stream open, so the answer has a warning', async () => {
    await call('gemini', { ...sse(said('One', 'STOP')), hangs: true });
    expect([context.text, context.warnings]).toEqual(['One', [expect.stringContaining('may be incomplete')]]);
  });
});

test("Gemini's usage is read when it follows the finish reason", async () => {
  const usage = { usageMetadata: { promptTokenCount: 30, candidatesTokenCount: 7 } };
  await call('gemini', sse(...OPENINGS.gemini, ...CLOSINGS.gemini, usage));
  expect(context.calls).toMatchObject([{ input_tokens: 30, output_tokens: 7 }]);
});

describe('a conversation that another vendor began', () => {
  const schema = { type: 'object', properties: { q: { type: 'string' } } };
  const request: ChatRequest = {
    messages: [
      { role: 'system', content: 'Be brief.' },
      {
        role: 'user',
        content: [
          { type: 'text', text: 'Look' },
          { type: 'image', url: 'data:image/png;base64,AAAA' },
        ],
      },
      {
        role: 'assistant',
        content: '',
        tool_calls: [
          { tool_call_id: 'a', tool_name: 'wiki.find', arguments: { q: 'x' } },
          { tool_call_id: 'fn.b:1', tool_name: 'wiki.find', arguments: '{"q' },
        ],
        native: { origin: 'elsewhere', value: 'sealed' },
      },
      { role: 'tool', tool_call_id: 'a', tool_name: 'wiki.find', content: 'found' },
      { role: 'tool', tool_call_id: 'fn.b:1', tool_name: 'wiki.find', content: 'bad', is_error: true },
    ],
    tools: [{ name: 'wiki.find', description: 'Finds', input_schema: schema }],
    tool_choice: { name: 'wiki.find' },
    temperature: 0.5,
    max_tokens: 50,
  };
  const name = 'wiki_find';

  test('reaches Chat Completions', async () => {
    expect(await bodySent('openai', request)).toEqual({
      model: 'm',
      stream: true,
      stream_options: { include_usage: true },
      temperature: 0.5,
      max_tokens: 50,
      tools: [{ type: 'function', function: { name, description: 'Finds', parameters: schema } }],
      tool_choice: { type: 'function', function: { name } },
      messages: [
        { role: 'system', content: 'Be brief.' },
        {
          role: 'user',
          content: [
            { type: 'text', text: 'Look' },
            { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } },
          ],
        },
        {
          role: 'assistant',
          content: null,
          tool_calls: [
            { id: 'a', type: 'function', function: { name, arguments: '{"q":"x"}' } },
            { id: 'fn.b:1', type: 'function', function: { name, arguments: JSON.stringify({ invalid_json: '{"q' }) } },
          ],
        },
        { role: 'tool', tool_call_id: 'a', content: 'found' },
        { role: 'tool', tool_call_id: 'fn.b:1', content: 'Error: bad' },
      ],
    });
  });

  test("meets each compatible vendor's own demands", async () => {
    expect(await bodySent('openai', request, { id: 'o3' })).toMatchObject({ max_completion_tokens: 50 });
    expect(await bodySent('openai', request, { id: 'deepseek-reasoner' })).toHaveProperty(
      'messages.2.reasoning_content',
      '',
    );
    expect(await bodySent('openai', request, { id: 'mistral-small' })).toHaveProperty(
      'messages.3.tool_call_id',
      expect.stringMatching(/^[a-z0-9]{9}$/),
    );
  });

  test('reaches Responses', async () => {
    expect(await bodySent('openai-responses', request)).toMatchObject({
      store: false,
      include: ['reasoning.encrypted_content'],
      max_output_tokens: 50,
      tools: [{ type: 'function', name, parameters: schema, strict: false }],
      tool_choice: { type: 'function', name },
      input: [
        { role: 'system', content: 'Be brief.' },
        { role: 'user', content: [{ type: 'input_text', text: 'Look' }, { type: 'input_image' }] },
        { type: 'function_call', call_id: 'a', name, arguments: '{"q":"x"}' },
        { type: 'function_call', call_id: 'fn.b:1' },
        { type: 'function_call_output', call_id: 'a', output: 'found' },
        { type: 'function_call_output', call_id: 'fn.b:1', output: 'Error: bad' },
      ],
    });
  });

  test('reaches Anthropic, with a warning about the temperature', async () => {
    const body = await bodySent('anthropic', request);
    const fittedId = /"id":"(\w{9})"/.exec(JSON.stringify(body))?.[1];
    expect(body).toEqual({
      model: 'm',
      stream: true,
      max_tokens: 50,
      system: 'Be brief.',
      cache_control: { type: 'ephemeral' },
      tools: [{ name, description: 'Finds', input_schema: schema }],
      tool_choice: { type: 'tool', name },
      messages: [
        {
          role: 'user',
          content: [
            { type: 'text', text: 'Look' },
            { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } },
          ],
        },
        {
          role: 'assistant',
          content: [
            { type: 'tool_use', id: 'a', name, input: { q: 'x' } },
            { type: 'tool_use', id: fittedId, name, input: { invalid_json: '{"q' } },
          ],
        },
        {
          role: 'user',
          content: [
            { type: 'tool_result', tool_use_id: 'a', content: 'found' },
            { type: 'tool_result', tool_use_id: fittedId, content: 'bad', is_error: true },
          ],
        },
      ],
    });
    expect(context.warnings).toEqual([expect.stringContaining('temperature')]);
  });

  test('reaches Gemini', async () => {
    expect(await bodySent('gemini', request)).toMatchObject({
      systemInstruction: { parts: [{ text: 'Be brief.' }] },
      generationConfig: { temperature: 0.5, maxOutputTokens: 50 },
      tools: [{ functionDeclarations: [{ name, parametersJsonSchema: schema }] }],
      toolConfig: { functionCallingConfig: { mode: 'ANY', allowedFunctionNames: [name] } },
      contents: [
        { role: 'user', parts: [{ text: 'Look' }, { inlineData: { mimeType: 'image/png', data: 'AAAA' } }] },
        {
          role: 'model',
          parts: [
            { functionCall: { name, args: { q: 'x' } }, thoughtSignature: 'skip_thought_signature_validator' },
            { functionCall: { name } },
          ],
        },
        {
          role: 'user',
          parts: [
            { functionResponse: { name, response: { output: 'found' } } },
            { functionResponse: { name, response: { error: 'bad' } } },
          ],
        },
      ],
    });
  });
});

describe('an output schema', () => {
  const open = { type: 'object', properties: { n: { type: 'integer', minimum: 1 } }, required: ['n'] };
  const closed = {
    type: 'object',
    properties: { n: { type: 'integer' } },
    required: ['n'],
    additionalProperties: false,
  };
  const asking = (output_schema: ChatRequest['output_schema']) => ({ ...ask('hello'), output_schema });

  test('is asked for natively, in the form that each vendor takes', async () => {
    expect(await bodySent('openai', asking(closed))).toHaveProperty('response_format.json_schema', {
      name: 'output',
      schema: closed,
      strict: true,
    });
    expect(await bodySent('openai-responses', asking(open))).toMatchObject({
      text: { format: { schema: open, strict: false } },
    });
    expect(await bodySent('gemini', asking(open))).toHaveProperty('generationConfig.responseJsonSchema', open);
    expect(await bodySent('anthropic', asking(open))).toHaveProperty('output_config.format.schema', {
      ...closed,
      properties: { n: { type: 'integer', description: '{minimum: 1}' } },
    });
  });

  test('is asked for in words where the model or the vendor cannot take it', async () => {
    const bodies = [
      await bodySent('openai', asking(closed), { capabilities: undefined }),
      await bodySent('openai', asking({ type: 'array' })),
      await bodySent('anthropic', asking({ type: 'object' })),
    ];
    for (const body of bodies) {
      expect(JSON.stringify(body)).toContain('matching this JSON Schema');
      expect(JSON.stringify(body)).not.toMatch(/response_format|output_config/);
    }
  });
});

describe('Chat Completions as compatible servers bend it', () => {
  const piece = (fields: object, name?: string, text?: string) =>
    chunk({ tool_calls: [{ ...fields, function: { name, arguments: text } }] });

  test.each([
    [
      'two ids at one index',
      [
        piece({ index: 0, id: 'a' }, 'one', '{"n":'),
        piece({ index: 0 }, '', '1}'),
        piece({ index: 0, id: 'b' }, 'two', '{"n":2}'),
      ],
    ],
    ['neither id nor index', [piece({}, 'one', '{"n":1}'), piece({}, 'two', '{"n"'), piece({}, undefined, ':2}')]],
    [
      'interleaved indexes',
      [
        piece({ index: 0, id: 'a' }, 'one'),
        piece({ index: 1, id: 'b' }, 'two', '{"n":2}'),
        piece({ index: 0 }, '', '{"n":1}'),
      ],
    ],
    [
      'one id at two indexes',
      [piece({ index: 0, id: 'a' }, 'one', '{"n":1}'), piece({ index: 1, id: 'a' }, 'two', '{"n":2}')],
    ],
    [
      'a new id on each piece',
      [
        piece({ index: 0, id: 'a' }, 'one', ''),
        piece({ index: 0, id: 'b' }, undefined, '{"n":'),
        piece({ index: 0, id: 'c' }, '', '1}'),
        piece({ index: 1, id: 'd' }, 'two', '{"n":2}'),
        piece({ index: 1, id: 'e' }, '', ''),
      ],
    ],
    [
      'id and name repeated',
      [
        piece({ index: 0, id: 'a' }, 'one', '{"n"'),
        piece({ index: 0, id: 'a' }, 'one', ':1}'),
        piece({ index: 1, id: 'b' }, 'two', '{"n":2}'),
      ],
    ],
  ])('tool calls stay apart with %s', async (_, chunks) => {
    const { message, finish_reason } = await call('openai', sse(...chunks, chunk({}, 'stop')));
    expect([finish_reason, message.tool_calls]).toMatchObject([
      'tool_calls',
      [
        { tool_name: 'one', arguments: { n: 1 } },
        { tool_name: 'two', arguments: { n: 2 } },
      ],
    ]);
    expect(new Set(message.tool_calls?.map(({ tool_call_id }) => tool_call_id)).size).toBe(2);
  });

  test('a call that was cut off by the cap is dropped', async () => {
    const turn = await call('openai', sse(piece({ index: 0, id: 'a' }, 'one', '{"n":'), chunk({}, 'length')));
    expect(turn).toEqual({ message: { role: 'assistant', content: '' }, finish_reason: 'length' });
  });

  test('missing or zero usage is estimated and marked', async () => {
    await call(
      'openai',
      sse(chunk({ content: 'one two three' }, 'stop'), { usage: { prompt_tokens: 0, completion_tokens: 0 } }),
    );
    expect(context.calls).toMatchObject([{ input_tokens: 5, output_tokens: 3, estimated: true, cost_usd: null }]);
  });

  test('a server that ignores "stream" is understood, and a web page is not', async () => {
    const whole = json(200, { choices: [{ message: { content: 'Hi' }, finish_reason: 'stop' }] });
    expect((await call('openai', whole)).message.content).toBe('Hi');
    await expect(call('openai', { headers: { 'content-type': 'text/html' }, pieces: ['<html>'] })).rejects.toThrow(
      /check base_url/,
    );
  });

  test('a response left open after [DONE] neither holds the call nor keeps the socket', async () => {
    await call('openai', {
      pieces: [...sse(chunk({ content: 'Hi' }, 'stop')).pieces, 'data: [DONE]\n\n'],
      hangs: true,
    });
    await until(() => vendor.requests[0]?.closed);
    expect(context.text).toBe('Hi');
  });
});

test("Anthropic's cache reads and writes count as input", async () => {
  const usage = { input_tokens: 3, cache_read_input_tokens: 100, cache_creation_input_tokens: 20, output_tokens: 1 };
  await call('anthropic', sse(...anthropicStart(usage), ...anthropicEnd('end_turn')));
  expect(context.calls).toMatchObject([{ input_tokens: 123, cached_input_tokens: 100, output_tokens: 7 }]);
});

describe('a refusal under status 200', () => {
  const created = { type: 'response.created', response: { status: 'in_progress' } };
  const failed = (code: string) => ({
    type: 'response.failed',
    response: { status: 'failed', error: { code, message: 'No.' }, usage: null },
  });
  const azureLimit = { type: 'error', error: { type: 'too_many_requests', code: 'no_capacity', message: 'No.' } };

  test.each<[string, Protocol, Replay]>([
    ['a rate limit', 'openai-responses', sse(created, failed('rate_limit_exceeded'))],
    ["Azure's rate limit", 'openai-responses', sse(created, azureLimit)],
    ['an empty account', 'openai-responses', sse(created, failed('insufficient_quota'))],
    ['an overflow', 'openai-responses', sse(created, failed('context_length_exceeded'))],
    ["a router's rate limit", 'openai', sse({ error: { code: 429, message: 'No.' } })],
    ['a bad request', 'anthropic', sse({ type: 'error', error: { type: 'invalid_request_error', message: 'No.' } })],
  ])('is free: %s', async (_, protocol, replay) => {
    await expect(call(protocol, replay)).rejects.toThrow('in the stream: No');
    expect(context.calls).toMatchObject([{ input_tokens: 0, output_tokens: 0, cost_usd: 0 }]);
  });

  const badKey = { error: { code: 401, type: 'authentication_error', message: 'Bad key.' } };

  test.each(PROTOCOLS)('is free and final when it is the whole response of %s', async (protocol) => {
    await expect(call(protocol, json(200, badKey))).rejects.toMatchObject({
      message: expect.stringContaining('Bad key'),
      options: { passing: false },
    });
    expect(context.calls).toMatchObject([{ input_tokens: 0, cost_usd: 0 }]);
  });

  test.each([
    ['an event', sse(badKey).pieces],
    ['bare JSON', [JSON.stringify(badKey)]],
    ['bare JSON, a line at a time', `${JSON.stringify(badKey, null, 2)}\n\n`.split(/(?<=\n)/)],
    ['a list', [JSON.stringify([badKey])]],
  ])("keeps Gemini's words and meaning when it follows a long text as %s", async (_, pieces) => {
    const text = sse(...Array<object>(3000).fill(OPENINGS.gemini[0]!)).pieces.join('');
    await expect(call('gemini', { pieces: [text, ...pieces] })).rejects.toMatchObject({
      message: expect.stringContaining('error in the stream: Bad key'),
      options: { passing: false },
    });
    expect([context.resets, context.calls[0]?.estimated]).toEqual([1, true]);
  });

  const DONE = 'data: [DONE]\n\n';

  test.each<[Protocol, string, Replay['pieces']]>([
    ['openai', 'bare JSON', [JSON.stringify(badKey)]],
    ['openai', 'a list, a line at a time', JSON.stringify([badKey], null, 2).split(/(?<=\n)/)],
    ['openai', 'a field named "error"', [`error: ${JSON.stringify(badKey.error)}\n\n`, DONE]],
    ['anthropic', 'an unnamed event before a closing line', [...sse(badKey).pieces, DONE]],
    ['gemini', 'an event before a comment', [...sse(badKey).pieces, ': ping\n\n']],
  ])('is free and final when a stream of %s holds it as %s', async (protocol, _form, pieces) => {
    await expect(call(protocol, { pieces })).rejects.toMatchObject({
      message: expect.stringContaining('error in the stream: Bad key'),
      options: { passing: false },
    });
    expect(context.calls).toMatchObject([{ input_tokens: 0, cost_usd: 0 }]);
  });

  test('is billed once the model has written', async () => {
    const replay = sse(...OPENINGS['openai-responses'], failed('rate_limit_exceeded'));
    await expect(call('openai-responses', replay)).rejects.toThrow('in the stream: No');
    expect(context.calls).toMatchObject([{ input_tokens: 5, output_tokens: 1, estimated: true }]);
  });
});

test.each([
  ['zeros', { input_tokens: 0, cache_read_input_tokens: 0 }, { input_tokens: 120, cached_input_tokens: 20 }],
  ['a new split', { input_tokens: 0, cache_read_input_tokens: 120 }, { input_tokens: 120, cached_input_tokens: 120 }],
])('the input of a Messages call is counted once when its last event has %s', async (_, counts, billed) => {
  const start = anthropicStart({ input_tokens: 100, cache_read_input_tokens: 20, output_tokens: 1 });
  const end = { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { ...counts, output_tokens: 7 } };
  await call('anthropic', sse(...start, end, { type: 'message_stop' }));
  expect(context.calls).toMatchObject([{ ...billed, output_tokens: 7 }]);
});

test.each([
  [
    { prompt_tokens: 0, completion_tokens: 40 },
    { input_tokens: 5, output_tokens: 40 },
  ],
  [
    { prompt_tokens: 40, completion_tokens: 0 },
    { input_tokens: 40, output_tokens: 3 },
  ],
])('the side that %j leaves at zero is estimated', async (usage, billed) => {
  await call('openai', sse(chunk({ content: 'one two three' }, 'stop'), { usage }));
  expect(context.calls).toMatchObject([{ ...billed, estimated: true }]);
});

test('text that comes whole, and not in deltas, is the answer', async () => {
  const said = (phase: string, text: string) => ({ type: 'message', phase, content: [{ type: 'output_text', text }] });
  const output = [said('commentary', 'Checking.'), said('final_answer', 'Hi')];
  const completed = { type: 'response.completed', response: { status: 'completed', output } };
  const block = { type: 'content_block_start', index: 0, content_block: { type: 'text', text: 'Hi' } };
  for (const [protocol, replay] of [
    ['openai-responses', sse(completed)],
    ['openai-responses', sse(...OPENINGS['openai-responses'], completed)],
    ['anthropic', sse(block, ...CLOSINGS.anthropic)],
  ] as const)
    expect([(await call(protocol, replay)).message.content, context.text]).toEqual(['Hi', 'Hi']);
});

test.each<[string, Protocol, object[]]>([
  ['sent no call', 'openai', [chunk({ tool_calls: [] }, 'tool_calls')]],
  ['sent no call', 'anthropic', [...OPENINGS.anthropic, ...anthropicEnd('tool_use')]],
  ['wrote no answer', 'openai', [chunk({ content: '' }, 'stop')]],
  ['wrote no answer', 'openai', [chunk({ content: '<think>It is 4.' }, 'stop')]],
  ['wrote no answer', 'openai', [chunk({ reasoning_content: 'It is 4.', content: '\n' }, 'stop')]],
])('a model that %s gives a warning (%s)', async (words, protocol, events) => {
  expect((await call(protocol, sse(...events))).finish_reason).toBe('stop');
  expect(context.warnings).toEqual([expect.stringContaining(words)]);
});

test('thinking that leads to a call or to text gives no warning', async () => {
  for (const delta of [{ tool_calls: [{ id: 'a', function: { name: 'look' } }] }, { content: 'Hi' }]) {
    await call('openai', sse(chunk({ content: '<think>Hm.</think>' }), chunk(delta, 'stop')));
    expect(context.warnings).toEqual([]);
  }
});

test('an ending that we do not know is no success', async () => {
  await expect(call('anthropic', sse(...OPENINGS.anthropic, ...anthropicEnd('pause_turn')))).rejects.toThrow(
    /pause_turn/,
  );
  await expect(call('openai', sse(chunk({ content: 'Hi' }, 'insufficient_system_resource')))).rejects.toThrow(
    /insufficient_system/,
  );
  await expect(call('gemini', sse({ candidates: [{ finishReason: 'MALFORMED_FUNCTION_CALL' }] }))).rejects.toThrow(
    /MALFORMED/,
  );
});

test('Gemini embeds each text by itself', async () => {
  vendor.replay = json(200, { embeddings: [{ values: [1, 0] }, { values: [0, 1] }] });
  const models = [{ name: 'gemini-embedding-2', kind: 'embedding' as const }];
  context = new CallRecorder(snapshotWith({ p: { protocol: 'gemini', base_url: vendor.origin, models } }));
  const vectors = await gateway.embed('gemini-embedding-2', ['a', 'b'], context);
  expect(vectors.map((vector) => [...vector])).toEqual([
    [1, 0],
    [0, 1],
  ]);
  expect(vendor.requests.at(-1)?.body).toMatchObject({
    requests: [{ content: { parts: [{ text: 'a' }] } }, { content: { parts: [{ text: 'b' }] } }],
  });
  expect(context.calls).toMatchObject([{ operation: 'embeddings', estimated: true }]);
});
