import {
  type ChatMessage,
  type ChatRequest,
  GearboxError,
  type JsonObject,
  Postponed,
  type Snapshot,
} from '@gearbox/contracts';
import fc from 'fast-check';
import { startClaudeServer } from '../../../test/doubles/claude-server';
import { bagOfWords, type ModelRequest, ModelServer, textOf } from '../../../test/doubles/model-server';
import { json, type Replay, sse, startReplayServer } from '../../../test/doubles/replay-server';
import { startWireServer } from '../../../test/doubles/wire-server';
import type { Body } from '../../../test/support/api';
import { ask, CallRecorder, snapshotWith, type TestProvider, VENDOR_KEY } from '../../../test/support/model-calls';
import { startPlatform } from '../../../test/support/redis';
import { ModelGateway } from '.';

let gateway: ModelGateway;
let model: ModelServer;
let vendor: Awaited<ReturnType<typeof startReplayServer>>;
let stop: () => Promise<void>;
let snapshot: Snapshot;
let context: CallRecorder;

beforeAll(async () => {
  const started = await startPlatform();
  [gateway, model, vendor, stop] = [
    new ModelGateway(started.platform),
    await ModelServer.start(),
    await startReplayServer(),
    started.stop,
  ];
});
beforeEach(() => {
  model.reset();
  vendor.requests.length = 0;
});
afterAll(() => Promise.all([model.stop(), vendor.stop(), stop()]));

function register(provider: TestProvider = {}, backup?: TestProvider) {
  snapshot = snapshotWith({ p: { base_url: model.url, ...provider }, ...(backup && { backup }) });
  context = new CallRecorder(snapshot);
}
const replaying = (protocol: TestProvider['protocol'], replay: typeof vendor.replay, provider: TestProvider = {}) => {
  vendor.replay = replay;
  register({ protocol, base_url: vendor.origin, ...provider });
};
const chat = (request: Partial<ChatRequest> = {}) =>
  gateway.chat({ ...ask('hello'), ...request }, (context = new CallRecorder(snapshot)));
const bodies = (): Body[] => vendor.requests.map(({ body }) => body);
const refuse = (message: string, more = {}) => ({ status: 400, error: { message, ...more } });

const chunk = (delta: object, finish_reason?: string) => ({ choices: [{ delta, finish_reason }] });
const ANSWERS = {
  openai: sse(chunk({ content: 'Hi' }, 'stop')),
  'openai-responses': sse({ type: 'response.completed', response: { status: 'completed', output: [] } }),
  anthropic: sse({ type: 'message_delta', delta: { stop_reason: 'end_turn' } }, { type: 'message_stop' }),
  gemini: sse({ candidates: [{ finishReason: 'STOP' }] }),
};
const PROTOCOLS = Object.keys(ANSWERS) as (keyof typeof ANSWERS)[];
const tools = [{ name: 'look', description: '', input_schema: {} }];
const resultsOf = ({ tool_calls = [] }: Body): ChatMessage[] =>
  tool_calls.map(({ tool_call_id, tool_name }: Body) => ({ role: 'tool', tool_call_id, tool_name, content: 'seen' }));

describe('a field that the vendor refuses', () => {
  const refusing =
    (...fields: string[]) =>
    ({ body }: ModelRequest) => {
      const sent = fields.find((field) => field in body);
      return sent ? refuse(`Unsupported parameter: '${sent}' is not supported with this model.`) : 'Hi';
    };

  test('is left out with a warning, and not sent again', async () => {
    register();
    model.reply = refusing('temperature', 'top_p');
    for (const temperature of [0, 0.5]) {
      await chat({ temperature, top_p: 0.9, seed: 1 });
      expect(context.warnings).toEqual(['m at p does not take temperature or top_p, which was left out.']);
    }
    expect(model.requests.map(({ body }) => [body.temperature, body.top_p, body.seed])).toEqual([
      [0, 0.9, 1],
      [undefined, 0.9, 1],
      [undefined, undefined, 1],
      [undefined, undefined, 1],
    ]);
  });

  test('is still sent with another value, if the value was the trouble', async () => {
    register();
    model.reply = ({ body }) => (body.temperature === 2 ? refuse('temperature must be at most 1') : 'Hi');
    await chat({ temperature: 2 });
    await chat({ temperature: 1 });
    expect(model.requests.map(({ body }) => body.temperature)).toEqual([2, undefined, 1]);
  });

  test('is not remembered when leaving it out did not help', async () => {
    register();
    model.reply = ({ prompt }) => (prompt === 'bad' ? refuse('Unknown role in {"temperature":0}') : 'Hi');
    await expect(chat({ ...ask('bad'), temperature: 0 })).rejects.toThrow(/Unknown role/);
    await chat({ temperature: 0 });
    expect(model.requests.map(({ body }) => body.temperature)).toEqual([0, undefined, 0]);
  });

  test.each([
    ['anthropic', 'Circular reference detected in schema definitions: node -> node.'],
    ['anthropic', 'The compiled grammar is too large, which would cause performance issues.'],
    ['gemini', 'The specified schema produces a constraint that has too many states for serving.'],
    ['openai', 'This response_format type is unavailable now'],
  ] as const)('is asked for in words if it is the output schema (%s: %s)', async (protocol, message) => {
    const isInWords = (body: object) => JSON.stringify(body).includes('matching this JSON Schema');
    replaying(protocol, (body) => (isInWords(body) ? ANSWERS[protocol] : json(400, { error: { message } })), {
      models: [{ name: 'm', capabilities: ['json_schema'] }],
    });
    for (const name of ['first', 'second'])
      await chat({ output_schema: { type: 'object', properties: { [name]: { type: 'string' } } } });
    expect(bodies().map(isInWords)).toEqual([false, true, false, true]);
  });

  test('is not the setting that a property of a refused schema is named after', async () => {
    const message =
      "Invalid schema for response_format 'output': In context=('temperature'), 'oneOf' is not permitted.";
    replaying('openai', (body) => (body.response_format ? json(400, { error: { message } }) : ANSWERS.openai), {
      models: [{ name: 'm', capabilities: ['json_schema'] }],
    });
    await chat({ temperature: 0, output_schema: { type: 'object', properties: { temperature: {} } } });
    await chat({ temperature: 0 });
    expect(bodies().map((body) => body.temperature)).toEqual([0, 0, 0]);
  });

  test('is replaced where it has another name, whatever a deployment is called', async () => {
    register();
    model.reply = ({ body }) =>
      body.max_tokens
        ? refuse("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
        : 'Hi';
    await chat({ max_tokens: 9 });
    expect([model.requests[1]!.body.max_completion_tokens, context.warnings]).toEqual([9, []]);

    replaying('openai-responses', ({ include }) =>
      include
        ? json(400, { error: { message: 'Encrypted content is not supported with this model.' } })
        : ANSWERS['openai-responses'],
    );
    await chat();
    expect(bodies().map(({ include }) => include)).toEqual([['reasoning.encrypted_content'], undefined]);
  });
});

describe("a tool's schema", () => {
  const offer = (properties: JsonObject, more: Partial<ChatRequest> = {}) =>
    chat({ tools: [{ name: 'look', description: '', input_schema: { type: 'object', properties } }], ...more });

  test('goes out in draft 2020-12, whichever draft it is written in', async () => {
    replaying('anthropic', ANSWERS.anthropic);
    const above = { type: 'number', minimum: 0, exclusiveMinimum: true };
    const again = { $ref: '#/properties/items/items/0' };
    const list = { type: 'array', default: [{ items: [] }] };
    await offer({ items: { ...list, items: [above, again] }, closed: { ...list, prefixItems: [{}], items: false } });
    expect(bodies()[0].tools[0].input_schema.properties).toEqual({
      items: {
        ...list,
        description: expect.stringContaining('Its items, in order: [{"type":"number"'),
        prefixItems: [{ ...above, exclusiveMinimum: 0 }, { $ref: '#/properties/items/prefixItems/0' }],
      },
      closed: { ...list, prefixItems: [{}], maxItems: 1 },
    });
  });

  test('has `items` in every array once the vendor has asked for that', async () => {
    register();
    const sent = ({ body }: ModelRequest): Body => body.tools![0]!.function.parameters.properties;
    model.reply = (request) =>
      sent(request).tags.items
        ? 'Hi'
        : refuse("Invalid schema for function 'look': In context=('properties', 'tags'), array schema missing items.");
    const [tags, pair] = [{ type: ['array', 'null'] }, { type: 'array', prefixItems: [{ type: 'string' }] }];
    for (const _ of ['first', 'second']) await offer({ tags, either: { anyOf: [pair] } });
    const filled = { tags: { ...tags, items: {} }, either: { anyOf: [{ ...pair, items: {} }] } };
    expect(model.requests.map(sent)).toEqual([{ tags, either: { anyOf: [pair] } }, filled, filled]);
  });

  test('costs no setting and no output schema when its refusal happens to name them', async () => {
    register({ models: [{ name: 'm', capabilities: ['tools', 'json_schema'] }] });
    model.reply = ({ body }: Body) =>
      body.tools[0].function.parameters.properties.temperatures.items
        ? '{}'
        : refuse("Invalid schema for function 'look': In context=('temperatures'), array schema missing items.");
    await offer({ temperatures: { type: 'array' } }, { temperature: 0, output_schema: { type: 'object' } });
    const kept = { temperature: 0, response_format: { type: 'json_schema' } };
    expect(model.requests.map(({ body }) => body)).toMatchObject([kept, kept]);
  });

  test('has plain names for its arguments once the vendor has asked for that, and calls get their own back', async () => {
    register();
    const sent = ({ body }: ModelRequest): Body => body.tools![0]!.function.parameters;
    model.reply = (request) => {
      const { properties, required } = sent(request);
      if (Object.keys(properties).some((name) => !/^[\w.-]{1,64}$/.test(name)))
        return refuse(
          "tools.0.custom.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'",
        );
      const titled = required.map((name: string) => [name, properties[name].title ?? name]);
      return { toolCalls: [{ name: 'shop_find', arguments: Object.fromEntries(titled) }] };
    };
    const required = ['$top', '_top', 'page[size]', '订单', '客户'];
    const properties = {
      ...Object.fromEntries(required.map((name) => [name, { type: 'string' }])),
      sizes: { anyOf: [{ $ref: '#/properties/page[size]' }, { $ref: '#/properties/page%5Bsize%5D' }] },
    };
    const offered = [{ name: 'shop.find', description: '', input_schema: { properties, required } }];
    const { message } = await chat({ tools: offered });
    expect(message.tool_calls?.[0]?.arguments).toEqual(Object.fromEntries(required.map((name) => [name, name])));

    await chat({ tools: offered, messages: [...ask('hello').messages, message, ...resultsOf(message)] });
    const [, , next] = model.requests;
    const earlier = JSON.parse(next!.body.messages[1]!.tool_calls![0]!.function.arguments);
    expect(Object.keys(earlier)).toEqual(sent(next!).required);
    const size = { $ref: `#/properties/${sent(next!).required[2]}` };
    expect(sent(next!).properties.sizes.anyOf).toEqual([size, size]);
  });
});

describe('a Messages server that adds the cap to the prompt', () => {
  const PROMPT_TOKENS = 11_000;
  const prompt = ask('word '.repeat(10_000));
  const caps = () => bodies().map((body) => body.max_tokens);
  function serve(window: number, message: string, limits: object) {
    replaying(
      'anthropic',
      (body) =>
        PROMPT_TOKENS + Number(body.max_tokens) > window ? json(400, { error: { message } }) : ANSWERS.anthropic,
      { models: [{ name: 'm', ...limits }] },
    );
  }
  const OVER_LIMIT = 'input length and `max_tokens` exceed context limit, decrease input length or `max_tokens`';

  test.each([
    [16_000, OVER_LIMIT, { context_tokens: 16_000, max_output_tokens: 12_000 }, [12_000, 2995]],
    [
      16_000,
      'The maximum context length is 16000. You requested 8192 output tokens.',
      { context_tokens: 16_000 },
      [8192, 2995],
    ],
    [20_000, OVER_LIMIT, {}, [32_000, 8192]],
  ])('is asked again with a cap that fits, for that call alone (%d: %s)', async (window, message, limits, sent) => {
    serve(window, message, limits);
    await chat(prompt);
    await chat(prompt);
    expect(caps()).toEqual([...sent, ...sent]);
  });

  test('is sent half of the room under a budget, when the margin on a long prompt would leave none', async () => {
    serve(12_000, OVER_LIMIT, { context_tokens: 11_900 });
    context.reserve = ({ outputTokens }) => Promise.resolve({ outputTokens, settle: () => Promise.resolve() });
    await gateway.chat(prompt, context);
    expect(caps()).toEqual([945]);
  });

  test("still refuses the caller's own cap, and a prompt that leaves no room", async () => {
    serve(11_000, OVER_LIMIT, {});
    for (const max_tokens of [5000, undefined])
      await expect(chat({ ...prompt, max_tokens, truncation: 'disabled' })).rejects.toMatchObject({
        code: 'context_length_exceeded',
      });
    expect(caps()).toEqual([5000, 32_000, 8192]);
  });
});

describe('reasoning', () => {
  test("Claude's thinking goes back only after the very prefix that it was signed over", async () => {
    const claude = await startClaudeServer();
    try {
      register({ protocol: 'anthropic', base_url: claude.origin });
      let messages: ChatMessage[] = ask('hello').messages;
      async function takeTurn(request: Partial<ChatRequest> = { tools }) {
        const { message } = await chat({ messages, ...request });
        messages = [...messages, message, ...resultsOf(message)];
      }
      for (let turn = 0; turn < 3; turn++) await takeTurn();
      // The oldest round is dropped, as an agent's memory does.
      messages = messages.toSpliced(1, 2);
      for (let turn = 0; turn < 2; turn++) await takeTurn();
      await takeTurn({});
      expect([claude.thinkingSent(), claude.refusals]).toEqual([[0, 1, 2, 0, 1, 0], []]);

      // A turn that was stored without a digest is tried, and then left out.
      const { message } = await chat({ tools });
      const undigested = { ...message, native: { ...message.native!, prefix: undefined } };
      await chat({ messages: [...ask('edited').messages, undigested, ...resultsOf(message)] });
      expect(claude.thinkingSent().slice(-2)).toEqual([1, 0]);
    } finally {
      await claude.stop();
    }
  });

  test.each([
    [
      'openai-responses',
      { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'sealed' },
      'The encrypted content for item rs_1 could not be verified. Reason: Encrypted content could not be decrypted or parsed.',
    ],
    [
      'anthropic',
      { type: 'redacted_thinking', data: 'sealed' },
      'messages.1.content.0: Invalid `data` in `redacted_thinking` block',
    ],
  ] as const)('that %s can no longer read is left out, and nothing else is', async (protocol, item, message) => {
    replaying(protocol, (body) =>
      JSON.stringify(body).includes('sealed') ? json(400, { error: { message } }) : ANSWERS[protocol],
    );
    const turn: ChatMessage = {
      role: 'assistant',
      content: '',
      tool_calls: [{ tool_call_id: 'a', tool_name: 'look', arguments: {} }],
      native: { origin: `${protocol}:p:m`, value: [item as Body] },
    };
    await chat({ tools, messages: [...ask('hello').messages, turn, ...resultsOf(turn)] });
    expect(bodies()).toHaveLength(2);
    expect(bodies()[1].include).toEqual(bodies()[0].include);
  });

  test('between think tags is thinking, however the stream is cut', async () => {
    register();
    const text = '\n<think>Is a < b? </thin k></think>\n\nescalate <think>';
    for (const cuts of fc.sample(fc.array(fc.nat(text.length), { maxLength: 30 }), { seed: 5, numRuns: 25 })) {
      const edges = [0, ...cuts].sort((a, b) => a - b);
      model.reply = () => ({ text: edges.map((start, index) => text.slice(start, edges[index + 1])) });
      expect([(await chat()).message.content, context.text, context.thinking]).toEqual([
        'escalate <think>',
        'escalate <think>',
        'Is a < b? </thin k>',
      ]);
    }
    model.reset();
    for (const plain of [' <thi', '<b>bold</b>', 'Write <think> tags'])
      expect((await chat(ask(plain))).message.content).toBe(plain);
  });

  test("OpenRouter's details go back as whole blocks, and its provider's own error is shown", async () => {
    const details = [
      { type: 'reasoning.text', text: 'Let', index: 0 },
      { type: 'reasoning.text', text: ' me', index: 0 },
      { type: 'reasoning.text', signature: 'sig', index: 0 },
      { type: 'reasoning.encrypted', data: 'abc', index: 0 },
    ];
    const call = { tool_calls: [{ id: 'a', function: { name: 'look', arguments: '{}' } }] };
    replaying(
      'openai',
      sse(...details.map((detail) => chunk({ reasoning_details: [detail] })), chunk(call, 'tool_calls')),
    );
    const { message } = await chat({ tools });
    const raw = JSON.stringify({ error: { message: 'The region is closed' } });
    vendor.replay = json(400, { error: { message: 'Provider returned error', metadata: { raw } } });
    await expect(chat({ tools, messages: [...ask('hello').messages, message, ...resultsOf(message)] })).rejects.toThrow(
      'Provider returned error: The region is closed',
    );
    expect(bodies()[1].messages[1].reasoning_details).toEqual([
      { type: 'reasoning.text', text: 'Let me', signature: 'sig', index: 0 },
      details[3],
    ]);
  });

  test.each(['deepseek-v4-flash', 'my-deployment'])(
    '%s gets reasoning_content on every earlier turn, once it asks',
    async (id) => {
      register({ models: [{ name: 'm', id }] });
      model.reply = ({ body }) =>
        body.messages[1]!.reasoning_content === undefined
          ? refuse('The `reasoning_content` in the thinking mode must be passed back to the API.')
          : 'Hi';
      await chat({
        tools,
        messages: [...ask('one').messages, { role: 'assistant', content: 'One.' }, ...ask('two').messages],
      });
      expect(model.requests).toHaveLength(id === 'my-deployment' ? 2 : 1);
    },
  );

  test('an effort reaches Anthropic and Gemini, as a budget for a model that takes no other form', async () => {
    const refusingNew = (pattern: RegExp, message: string, answer: Replay) => (body: object) =>
      pattern.test(JSON.stringify(body)) ? json(400, { error: { message } }) : answer;
    replaying(
      'anthropic',
      refusingNew(/adaptive/, 'adaptive thinking is not supported on this model', ANSWERS.anthropic),
    );
    await chat({ reasoning_effort: 'low' });
    replaying(
      'gemini',
      refusingNew(/thinkingLevel/, 'Thinking level is not supported for this model.', ANSWERS.gemini),
    );
    await chat({ reasoning_effort: 'low' });
    expect(bodies()).toMatchObject([
      { thinking: { type: 'adaptive' }, output_config: { effort: 'low' }, max_tokens: 32_000 },
      { thinking: { type: 'enabled', budget_tokens: 2048 } },
      { generationConfig: { thinkingConfig: { includeThoughts: true, thinkingLevel: 'LOW' } } },
      { generationConfig: { thinkingConfig: { includeThoughts: true, thinkingBudget: 2048 } } },
    ]);
  });

  test("that extra_body asks of Claude gives way to the call's cap and to a forced call", async () => {
    const thinking = { type: 'enabled', budget_tokens: 10_000 };
    replaying('anthropic', ANSWERS.anthropic, { models: [{ name: 'm', extra_body: { thinking } }] });
    context.reserve = ({ outputTokens }) => Promise.resolve({ outputTokens, settle: () => Promise.resolve() });
    await gateway.chat(ask('hello'), context);
    await chat({ max_tokens: 500 });
    await chat({ tools, tool_choice: 'required' });
    await chat({ max_tokens: 11_000 });
    expect(bodies().map((body) => [body.max_tokens, body.thinking])).toEqual([
      [4096, { type: 'enabled', budget_tokens: 2048 }],
      [500, undefined],
      [32_000, undefined],
      [11_000, thinking],
    ]);
  });

  test('that Claude interleaves with tools keeps a budget above the cap', async () => {
    const thinking = { type: 'enabled', budget_tokens: 10_000 };
    replaying('anthropic', ANSWERS.anthropic, {
      headers: { 'Anthropic-Beta': 'other,interleaved-thinking-2025-05-14' },
      models: [{ name: 'm', extra_body: { thinking } }],
    });
    await chat({ tools, max_tokens: 4000 });
    await chat({ max_tokens: 4000 });
    expect(bodies().map((body) => body.thinking.budget_tokens)).toEqual([10_000, 2000]);
  });

  test('under a budget, thinking that uses up the plain cap gets a larger one', async () => {
    register();
    model.reply = ({ body }) => (body.max_tokens! > 4096 ? 'Hi' : { thinking: 'Hm.', finishReason: 'length' });
    for (let calls = 0; calls < 2; calls++) {
      context.reserve = ({ outputTokens }) => Promise.resolve({ outputTokens, settle: () => Promise.resolve() });
      expect((await gateway.chat(ask('hello'), context)).message.content).toBe('Hi');
    }
    expect(model.requests.map(({ body }) => body.max_tokens)).toEqual([4096, 32_000, 32_000]);
  });

  test("Responses' commentary is thinking, and no part of the answer", async () => {
    const said = (phase: string, delta: string) => [
      { type: 'response.output_item.added', item: { type: 'message', phase } },
      { type: 'response.output_text.delta', delta },
    ];
    replaying('openai-responses', {
      pieces: [
        ...sse(...said('commentary', 'Checking.'), ...said('final_answer', 'yes')).pieces,
        ...ANSWERS['openai-responses'].pieces,
      ],
    });
    expect([(await chat()).message.content, context.thinking]).toEqual(['yes', 'Checking.']);
  });
});

describe('a vendor that does not answer', () => {
  const OPENINGS = {
    openai: chunk({ role: 'assistant', content: '' }),
    'openai-responses': { type: 'response.created' },
    anthropic: { type: 'ping' },
    gemini: { usageMetadata: {} },
  };

  test.each(PROTOCOLS)('%s: keep-alives do not keep the backup waiting', async (protocol) => {
    vendor.replay = { pieces: [': keep-alive\n\n', ...sse(OPENINGS[protocol]).pieces], hangs: true };
    register({ protocol, base_url: vendor.origin, first_byte_seconds: 0.2 }, { base_url: model.url });
    expect((await chat()).message.content).toBe('hello');
  });

  test('is marked as failing by calls that time out on it', async () => {
    vendor.replay = { pieces: [': keep-alive\n\n'], hangs: true };
    register({ base_url: vendor.origin, first_byte_seconds: 60 }, { base_url: model.url });
    for (let calls = 0; calls < 3; calls++) {
      const calling = chat();
      setTimeout(() => context.aborter.abort(new GearboxError('timeout', 'Out of time.')), 100);
      await expect(calling).rejects.toThrow('Out of time.');
    }
    await chat();
    expect(context.calls).toMatchObject([{ provider: 'backup' }]);
  });

  test.each([
    ['text', `data: ${JSON.stringify(chunk({ content: 'more words '.repeat(6000) }))}\n\n`],
    ['one line', 'x'.repeat(65_536)],
  ])('is hung up on when its %s never ends', async (_, piece) => {
    let sent = 0;
    const endless = await startWireServer(async (_request, response) => {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      for (; !response.destroyed; sent += piece.length) await new Promise((resolve) => response.write(piece, resolve));
    });
    try {
      register({ base_url: endless.origin });
      await expect(chat()).rejects.toMatchObject({
        message: expect.stringContaining('longer than any answer'),
        options: { passing: false },
      });
      expect(sent).toBeLessThan(32 * 2 ** 20);
    } finally {
      await endless.stop();
    }
  });

  test("is waited for when its quota is DashScope's throttle", async () => {
    register();
    const message =
      'You exceeded your current quota. For details, see: https://help.aliyun.com/zh/model-studio/error-code#token-limit';
    model.reply = () => ({ status: 429, error: { message, type: 'insufficient_quota', code: 'insufficient_quota' } });
    await expect(chat()).rejects.toBeInstanceOf(Postponed);
  });
});

describe('a prompt that the server cuts', () => {
  const words = (count: number) => 'word '.repeat(count);
  const cuttingAt =
    (window: number) =>
    ({ body }: ModelRequest) => ({
      text: 'Hi',
      usage: { input: Math.min(window, body.messages.map(textOf).join('').split(' ').length), output: 1 },
    });

  test('goes to a candidate that reads all of it', async () => {
    vendor.replay = ANSWERS.openai;
    register({}, { base_url: vendor.origin });
    model.reply = cuttingAt(4096);
    await chat(ask(words(12_000)));
    expect([context.calls.map(({ provider }) => provider), context.warnings, context.text]).toEqual([
      ['p', 'backup'],
      [],
      'Hi',
    ]);
  });

  test('else loses old rounds and then its middle, and keeps its instructions and its ends', async () => {
    register();
    model.reply = cuttingAt(3000);
    const round = (id: string): ChatMessage[] => [
      { role: 'assistant', content: '', tool_calls: [{ tool_call_id: id, tool_name: 'look', arguments: {} }] },
      { role: 'tool', tool_call_id: id, tool_name: 'look', content: `${id} ${words(9000)}end` },
    ];
    await chat({
      messages: [{ role: 'system', content: 'Be brief.' }, ...ask('What?').messages, ...round('old'), ...round('new')],
    });
    expect(model.requests[1]!.body.messages.map(textOf)).toEqual([
      'Be brief.',
      'What?',
      '',
      expect.stringMatching(/^new word.*cut to fit.*word end$/s),
    ]);
    expect(context.warnings).toEqual([expect.stringMatching(/only 3000 tokens.*OLLAMA_CONTEXT_LENGTH/)]);
  });

  test('fails when the instructions alone are too long', async () => {
    register();
    model.reply = cuttingAt(2048);
    await expect(
      chat({ messages: [{ role: 'system', content: words(9000) }, ...ask('What?').messages] }),
    ).rejects.toThrow(/too long.*OLLAMA_CONTEXT_LENGTH/);
  });

  test('is not suspected of a tokenizer that is merely thriftier than ours', async () => {
    register();
    for (const text of [words(9000), '退款政策如下。'.repeat(3000), '8301 5527 '.repeat(3000)]) {
      model.reply = () => ({ text: 'Hi', usage: { input: Math.ceil(text.length / 6), output: 1 } });
      await chat(ask(text));
      expect([context.calls.length, context.warnings]).toEqual([1, []]);
    }
  });
});

describe('the cache', () => {
  const usage = {
    input_tokens: 1000,
    output_tokens: 0,
    input_tokens_details: { cached_tokens: 100, cache_write_tokens: 800 },
  };

  test.each([
    [undefined, 2.5],
    [4, 4],
  ])('a write is priced at %s, or else at 1.25 times input', async (cache_write, price) => {
    const models = [{ name: 'm', usd_per_million: { input: 2, output: 1, cached_input: 1, cache_write } }];
    replaying('openai-responses', sse({ type: 'response.completed', response: { status: 'completed', usage } }), {
      models,
    });
    await chat();
    expect(context.calls[0]!.cost_usd).toBeCloseTo((100 * 2 + 100 * 1 + 800 * price) / 1e6, 12);
  });

  test("Anthropic's is used for a tool loop and where the caller asks, and not for a lone question", async () => {
    replaying('anthropic', ANSWERS.anthropic);
    await chat();
    await chat({ tools });
    await chat({
      messages: [{ role: 'system', content: 'Be brief.' }, ...ask('hello').messages],
      cache: { system: true },
    });
    expect(bodies().map(({ cache_control, system }) => [cache_control?.type, system?.[0].cache_control.type])).toEqual([
      [undefined, undefined],
      ['ephemeral', undefined],
      [undefined, 'ephemeral'],
    ]);
  });
});

describe.each(PROTOCOLS)('a request in the %s protocol', (protocol) => {
  test("keeps base_url's query, and takes auth and headers", async () => {
    const access: TestProvider = {
      auth: { type: 'header', name: 'Api-Key', key_alias: 'key' },
      headers: { 'X-Title': 'Shop' },
    };
    replaying(protocol, ANSWERS[protocol], { base_url: `${vendor.origin}/openai?api-version=1`, ...access });
    await chat();
    expect(vendor.requests).toMatchObject([
      {
        path: expect.stringMatching(/^\/openai\/[^?]+\?(alt=sse&)?api-version=1$/),
        headers: { 'api-key': VENDOR_KEY, 'x-title': 'Shop' },
      },
    ]);
    expect(vendor.requests[0]!.headers.authorization).toBeUndefined();
  });

  test('holds no half of an emoji', async () => {
    replaying(protocol, ANSWERS[protocol]);
    await chat(ask('😀 \\ud83d \ud83d'));
    expect(JSON.stringify(bodies())).toContain('😀 \\\\ud83d \ufffd"');
  });
});

test('a key that the vendor repeats is masked in text, thinking and calls, however the stream is cut', async () => {
  register({ key_alias: 'key' });
  const text = `sk-t ${VENDOR_KEY} and ${encodeURIComponent(VENDOR_KEY)} sk-`;
  for (const size of [1, 3, 7, 100]) {
    model.reply = () => ({
      text: text.match(new RegExp(`.{1,${size}}`, 'g'))!,
      thinking: VENDOR_KEY,
      toolCalls: [{ name: 'look', arguments: { key: VENDOR_KEY } }],
    });
    const turn = await chat({ tools });
    expect([context.text, turn.message.content, context.thinking]).toEqual([
      ...Array(2).fill('sk-t [secret] and [secret] sk-'),
      '[secret]',
    ]);
    expect(JSON.stringify(turn)).not.toContain(VENDOR_KEY);
  }
});

describe('embedding and rerank models', () => {
  const long = `${'tea '.repeat(600)}coffee`;
  const tooLarge = (texts: string[]) =>
    texts.some((text) => text.length > 1000)
      ? { status: 500, error: { message: 'input is too large to process' } }
      : undefined;

  test.each([
    [undefined, 2],
    [250, 0],
  ])('read all of a long text in pieces (context_tokens: %s)', async (context_tokens, refusals) => {
    register({
      models: [
        { name: 'e', kind: 'embedding', context_tokens },
        { name: 'r', kind: 'rerank', context_tokens },
      ],
    });
    model.embed = ({ body }) => tooLarge(body.input);
    model.rerank = ({ body }) => tooLarge(body.documents);
    for (let calls = 0; calls < 2; calls++) {
      const [short, whole] = await gateway.embed('e', ['hen', long], context);
      expect(short).toEqual(Float32Array.from(bagOfWords('hen', 64)));
      expect(Math.hypot(...whole!)).toBeCloseTo(1);
      expect(whole![bagOfWords('coffee', 64).indexOf(1)]).toBeGreaterThan(0);
    }
    expect(context.calls.filter(({ error }) => error)).toHaveLength(refusals);
    expect(await gateway.rerank('r', 'coffee', ['hen', long], context)).toEqual([0, 1]);
  });

  test('get a long text alone, so that short ones cannot hide a cut', async () => {
    register({ models: [{ name: 'e', kind: 'embedding' }] });
    await gateway.embed('e', ['a', 'b', 'hen '.repeat(1500), 'c'], context);
    expect(model.embeddingRequests.map(({ body }) => body.input.length)).toEqual([2, 1, 1]);
  });

  test('are told a query from a passage', async () => {
    register({ models: [{ name: 'e', kind: 'embedding', query_prefix: 'query: ', document_prefix: 'passage: ' }] });
    for (const purpose of ['query', 'document', undefined] as const)
      await gateway.embed('e', ['tea'], context, { purpose });
    expect(model.embeddingRequests.map(({ body }) => body.input[0])).toEqual(['query: tea', 'passage: tea', 'tea']);

    replaying('gemini', json(200, { embeddings: [{ values: [1] }] }), {
      models: [{ name: 'e', kind: 'embedding', extra_body: { outputDimensionality: 1 } }],
    });
    await gateway.embed('e', ['tea'], context, { purpose: 'query' });
    expect(vendor.requests).toMatchObject([
      {
        path: '/v1beta/models/e:batchEmbedContents',
        body: { requests: [{ model: 'models/e', taskType: 'RETRIEVAL_QUERY', outputDimensionality: 1 }] },
      },
    ]);
  });
});
