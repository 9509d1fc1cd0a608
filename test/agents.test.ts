import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { TestMcpServer, type TestTool } from './doubles/mcp-server';
import { type ModelRequest, textOf } from './doubles/model-server';
import { type Body, textsOf } from './support/api';
import { api, model, useStack } from './support/fixtures';
import { gate, never } from './support/gate';
import { TestBase } from './support/knowledge';
import { llm, tool } from './support/nodes';
import { freePort, until } from './support/processes';
import { decide } from './support/shop-bot';
import { call, inTurns, resultsIn, systemOf, toolsIn, wholeText } from './support/turns';

const servers: TestMcpServer[] = [];

useStack({ models: [{ name: 'm' }, { name: 'light' }] });
afterAll(() => Promise.all(servers.map((server) => server.stop())));
beforeEach(async () => {
  await api.put('/v1/settings/defaults', { chat_model: 'm', light_model: 'light' });
});

async function serve(tools: Record<string, TestTool>, name = 'shop', definition = {}) {
  const server = await TestMcpServer.start({ tools });
  servers.push(server);
  await api.put(`/v1/mcp-servers/${name}`, { transport: 'http', endpoint: server.url, ...definition });
  return server;
}

const agent = (fields: object = {}) => [{ id: 'a', type: 'agent', prompt: '{{ input }}', ...fields }];
const order: TestTool = {
  inputSchema: { properties: { id: { type: 'string' }, customer: { type: 'string' } }, required: ['id', 'customer'] },
  handler: ({ id, customer }) => `order ${String(id)} of ${String(customer)}`,
};
const echo: TestTool = { handler: (args) => args };
const sentTo = (name: string) => model.requests.filter((request) => request.model === name);
const tokensOf = (request: ModelRequest) =>
  countTokens(wholeText(request)) +
  countTokens(
    JSON.stringify([
      request.body.tools,
      request.body.messages.flatMap(({ tool_calls }) => tool_calls?.map((made) => made.function) ?? []),
    ]),
  );
/** About `tokens` tokens. */
const filler = (tokens: number) => 'the quick brown fox jumps over the lazy dog\n'.repeat(tokens / 10);

describe('the tool loop', () => {
  test('runs the calls of a turn side by side, even when they are streamed under one index', async () => {
    const both = gate();
    const shop = await serve({
      first: { handler: () => both.opened.then(() => 'one') },
      second: { handler: ({ n }) => (both.open(), `two ${String(n)}`) },
      unlisted: echo,
    });
    model.reply = inTurns({
      text: 'Let me look.',
      toolCalls: [
        { name: 'first', index: 0 },
        { name: 'second', arguments: { n: 2 }, index: 0 },
      ],
    });
    const run = await api.runGraph(agent({ instructions: 'Be kind.', tools: ['first', 'shop.second'] }), 'hi');
    expect(run).toMatchObject({ status: 'succeeded', output: 'one | two 2' });
    expect(run.nodes!.a!.stop_reason).toBeUndefined();
    expect(shop.calls).toHaveLength(2);
    expect([systemOf(model.requests[0]!), toolsIn(model.requests[0]!)]).toEqual(['Be kind.', ['first', 'second']]);
    expect(textsOf(await api.events(run.id)).a).toBe('one | two 2');
    const { items } = await api.get(`/v1/runs/${run.id}/steps?node=a/turn-2`);
    expect(items[0].request).toMatchObject({ tools: [{ name: 'first' }, { name: 'second' }], messages: { length: 5 } });
  });

  test('with an output_schema, never shows an append-only face the text of a turn that ended in calls', async () => {
    await serve({ echo });
    await api.put('/v1/apps/ask-fast', { nodes: agent({ tools: ['echo'], output_schema: { type: 'object' } }) });
    model.reply = inTurns({ text: 'Let me look.', ...call('echo', { n: 1 }) });
    const frames = await api.stream('/v1/ask', { q: 'q' });
    expect(frames.map(({ data }) => data.content ?? data.error)).toEqual(['{"n":1}', undefined]);
  });

  test("gives wrong arguments, an unlisted tool and a tool's own error back to the model", async () => {
    const shop = await serve({ order, secret: echo, broken: { handler: () => Promise.reject(new Error('no stock')) } });
    model.reply = inTurns(call('order', { id: 7 }), call('order', '{"id'), call('secret'), call('broken'));
    const run = await api.runGraph(agent({ tools: ['order', 'broken'] }), 'hi');
    expect(run.output).toMatch(/customer.*id must be string.*\|.*one JSON object.*\|.*no tool "secret".*\|.*no stock/);
    expect(shop.calls.map(({ name }) => name)).toEqual(['broken']);
  });

  test('fails on a call of unknown outcome, and goes on from there once a person has settled it', async () => {
    const shop = await serve({ pay: { handler: () => never } }, 'shop', { timeout_seconds: 1 });
    model.reply = inTurns(call('pay'));
    const run = await api.runGraph(agent({ tools: ['pay'], on_error: 'continue' }), 'hi');
    expect(run.error).toMatchObject({ code: 'outcome_unknown', node: 'a/call-1-1' });
    await api.post(`/v1/runs/${run.id}/retry`, { node: 'a', output: 'paid' });
    expect((await api.wait(run.id)).output).toBe('paid');
    expect([shop.calls.length, model.requests.length]).toEqual([1, 2]);
  });

  test('hides fixed arguments from the model and lets them win', async () => {
    await serve({ order });
    model.reply = inTurns(call('order', { id: '{{ input }}', customer: 'someone else' }));
    const run = await api.runGraph(agent({ tools: [{ name: 'order', arguments: { customer: '{{ input }}' } }] }), 'c1');
    expect(run.output).toBe('order {{ input }} of c1');
    expect(JSON.stringify(model.requests[0]!.body.tools)).not.toContain('customer');
  });

  test.each([true, false])('waits for approval before a call, and the answer %s decides it', async (approved) => {
    const shop = await serve({ refund: echo });
    model.reply = inTurns(call('refund', { amount: 5 }));
    const { id, status } = await api.runGraph(agent({ tools: [{ name: 'refund', approval: true }] }), 'hi');
    const [asked] = (await api.get('/v1/approvals')).items;
    expect([status, asked.prompt, shop.calls]).toEqual(['waiting', 'Call shop.refund with {"amount":5}?', []]);
    await api.post(`/v1/runs/${id}/approvals/${asked.node}`, { approved, comment: 'because' });
    expect((await api.wait(id)).output).toMatch(approved ? '{"amount":5}' : 'refused: because');
    expect(shop.calls).toHaveLength(approved ? 1 : 0);
  });

  test('answers without tools at max_turns, and says why it stopped', async () => {
    const shop = await serve({ echo });
    model.reply = (request) => (request.body.tools ? call('echo', { n: model.requests.length }) : 'so far');
    const run = await api.runGraph(agent({ tools: ['echo'], max_turns: 4 }), 'hi');
    expect(run.nodes!.a).toMatchObject({ output: 'so far', stop_reason: 'max_turns' });
    expect([shop.calls.length, model.requests.length]).toEqual([4, 5]);
  });

  test('stops polling at the third identical call, and is never an empty success', async () => {
    const shop = await serve({ echo });
    model.reply = () => call('echo', model.requests.length % 2 ? { a: 1, b: 2 } : { b: 2, a: 1 });
    const run = await api.runGraph(agent({ tools: ['echo'] }), 'hi');
    expect(run.nodes!.a).toMatchObject({ output: expect.stringContaining('stopped'), stop_reason: 'repeated_call' });
    expect(shop.calls).toHaveLength(3);
  });

  test('fails on an empty answer, and asks again when retried', async () => {
    model.reply = () => (model.requests.length === 1 ? '' : 'better');
    const run = await api.runGraph(agent(), 'hi');
    expect(run.error?.code).toBe('model_failed');
    await api.post(`/v1/runs/${run.id}/retry`, {});
    expect((await api.wait(run.id)).output).toBe('better');
  });

  test('never runs a call that broke off halfway, and keeps one attempt of the text', async () => {
    const shop = await serve({ echo });
    const whole = inTurns(call('echo', { n: 2 }));
    model.reply = (request) =>
      model.requests.length === 1 ? { text: 'half', ...call('echo', { n: 1 }), breakAfterText: true } : whole(request);
    const run = await api.runGraph(agent({ tools: ['echo'], retries: 1 }), 'hi');
    expect(shop.calls.map((made) => made.arguments)).toEqual([{ n: 2 }]);
    expect([run.output, textsOf(await api.events(run.id)).a]).toEqual(['{"n":2}', '{"n":2}']);
  });

  test('shows a schema with its references, and passes nested arguments unchanged', async () => {
    const $defs = { address: { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] } };
    await serve({ ship: { ...echo, inputSchema: { $defs, properties: { to: { $ref: '#/$defs/address' } } } } });
    model.reply = inTurns(call('ship', { to: {} }), call('ship', { to: { city: 'Oslo' } }));
    expect((await api.runGraph(agent({ tools: ['ship'] }), 'hi')).output).toMatch(/city.* \| {"to":{"city":"Oslo"}}$/);
    expect(model.requests[0]!.body.tools![0]!.function.parameters.$defs).toEqual($defs);
  });

  test('gives clashing and overlong names distinct, stable forms that reach the right server', async () => {
    const long = 'x'.repeat(80);
    await serve({ search: { handler: () => 'north' }, [long]: { handler: () => 'long' } }, 'north');
    await serve({ search: { handler: () => 'south' } }, 'south');
    model.reply = (request) => inTurns({ toolCalls: toolsIn(request).map((name) => ({ name })) })(request);
    const nodes = agent({ tools: ['north.search', 'south.search', long] });
    expect((await api.runGraph(nodes, 'hi')).output).toBe('north | south | long');
    await api.runGraph(nodes, 'hi');
    expect(toolsIn(model.requests[2]!)).toEqual(toolsIn(model.requests[0]!));
  });

  test('learns the schemas of a server that was down when it was registered', async () => {
    const port = await freePort();
    await api.put('/v1/mcp-servers/late', { transport: 'http', endpoint: `http://127.0.0.1:${port}/mcp` });
    servers.push(await TestMcpServer.start({ tools: { order }, port }));
    await api.runGraph(agent({ tools: ['late.order'] }), 'hi');
    expect(model.requests[0]!.body.tools![0]!.function.parameters.required).toEqual(['id', 'customer']);
  });

  test('searches knowledge when it chooses to, and its citation resolves', async () => {
    await (await new TestBase(api).define()).upload('policy.md', 'Refunds take five days.');
    model.reply = inTurns(call('search_knowledge', { query: 'refunds' }));
    const run = await api.runGraph(agent({ knowledge: 'kb' }), 'hi');
    expect(run.citations).toMatchObject([{ n: 1, document_id: 'policy.md' }]);
  });

  test('hands a task to a sub-agent, whose memory is its own', async () => {
    await api.put('/v1/apps/expert', {
      description: 'Knows tax.',
      nodes: agent({ prompt: '{{ input.message }}', model: 'light' }),
    });
    model.reply = (request) =>
      request.model === 'light' ? 'ten percent' : inTurns(call('agent_expert', { message: 'tax?' }))(request);
    const ask = (input: string) => api.runGraph(agent({ agents: ['expert'] }), input, { conversation: 'c' });
    await ask('private');
    expect((await ask('again')).output).toBe('ten percent');
    expect(sentTo('light').map(wholeText)).toEqual(['tax?', 'tax?']);
  });

  test.each([
    ['pay', true],
    ['declined', false],
    ['look', false],
  ])('when a sub-agent fails after calling %s, hears of a side effect: %s', async (name, isTold) => {
    await serve({
      pay: echo,
      declined: { handler: () => Promise.reject(new Error('no funds')) },
      look: { ...echo, annotations: { readOnlyHint: true } },
    });
    await api.put('/v1/apps/clerk', { nodes: agent({ tools: ['shop.*'], model: 'light' }) });
    model.reply = (request) => {
      if (request.model !== 'light') return inTurns(call('agent_clerk', { message: 'go' }))(request);
      return resultsIn(request).length === 0 ? call(name, {}) : { status: 400 };
    };
    const { output } = await api.runGraph(agent({ agents: ['clerk'] }), 'hi');
    expect(output).toMatch(/^Error: /);
    expect((output as string).includes(`had called shop.${name}`)).toBe(isTold);
  });

  test("a conversation's later turns hear of a failed turn's call that only its key makes safe to repeat", async () => {
    const tools = { pay: { idempotent: true }, look: { idempotent: true, read_only: true } };
    await serve({ pay: echo, look: echo }, 'shop', { tools });
    const say = (input: string) => api.runGraph(agent({ tools: ['shop.*'] }), input, { conversation: 'c' });
    model.reply = (request) =>
      request.prompt === 'well?' ? wholeText(request) : inTurns(call('look'), call('pay'), { status: 400 })(request);
    expect((await say('pay')).status).toBe('failed');
    const { output } = await say('well?');
    expect(output).toContain('shop.pay was called with {} and took effect');
    expect(output).not.toContain('shop.look');
  });

  test.each([
    ['stalls', true],
    ['declines', false],
  ])('hears whether a call that only its key makes safe to repeat may have run, when it %s', async (name, isTold) => {
    const tools = { stalls: { idempotent: true }, declines: { idempotent: true } };
    await serve(
      { stalls: { handler: () => never }, declines: { handler: () => Promise.reject(new Error('no')) } },
      'shop',
      {
        tools,
        timeout_seconds: 0.2,
      },
    );
    model.reply = inTurns(call(name));
    const { output } = await api.runGraph(agent({ tools: ['shop.*'] }), 'pay');
    expect(output).toMatch(/^Error: /);
    expect((output as string).includes(`had called shop.${name}, which took effect or may have`)).toBe(isTold);
  });

  test.each([
    ['an unsafe call', {}, true],
    ['a read', { readOnlyHint: true }, false],
  ])('hears whether %s whose result is too large must not be made again', async (_what, annotations, isTold) => {
    await serve({ big: { annotations, handler: () => 'x'.repeat(17 * 2 ** 20) } });
    model.reply = inTurns(call('big'));
    const { output } = await api.runGraph(agent({ tools: ['big'] }), 'go');
    expect(output).toMatch(/^Error: .*16 MB/);
    expect((output as string).includes('must not be done again')).toBe(isTold);
  });

  test("a conversation's later turns hear that an unsafe call whose result was too large may have run", async () => {
    await serve({ big: { handler: () => 'x'.repeat(17 * 2 ** 20) } });
    const { error } = await api.runGraph([tool('t', 'shop.big')], 'go', { conversation: 'c' });
    expect(error).toMatchObject({ code: 'limit_exceeded', message: expect.stringContaining('may have taken effect') });
    model.reply = wholeText;
    const { output } = await api.runGraph(agent(), 'well?', { conversation: 'c' });
    expect(output).toContain('shop.big was called with {} and may have taken effect');
  });

  test('hears that an unsafe call whose result is malformed must not be made again', async () => {
    const shop = await serve({ pay: echo });
    shop.rawResult = { content: [{ type: 'text', text: 5 }] };
    model.reply = inTurns(call('pay'));
    expect((await api.runGraph(agent({ tools: ['pay'] }), 'go')).output).toMatch(/^Error: .*must not be done again/s);
  });

  test("a conversation's later turns hear of such a call that a cancel cut off", async () => {
    const shop = await serve({ pay: { handler: () => never } }, 'shop', { tools: { pay: { idempotent: true } } });
    const request = (input: string) => ({ graph: { nodes: agent({ tools: ['shop.*'] }) }, input, conversation: 'c' });
    model.reply = (asked) => (asked.prompt === 'pay' ? call('pay') : wholeText(asked));
    const { id } = await api.post('/v1/runs', request('pay'));
    await until(() => shop.calls.length > 0);
    await api.post(`/v1/runs/${id}/cancel`);
    expect((await api.run(request('well?'))).output).toContain('shop.pay was called with {} and may have taken effect');
  });

  test("a conversation's later turns are not shown the fixed arguments of a pending or a finished call", async () => {
    await serve({ pay: { handler: () => 'paid' } });
    const nodes = agent({ tools: [{ name: 'pay', approval: true, arguments: { account: 'fixed-account' } }] });
    const say = (input: string) => api.runGraph(nodes, input, { conversation: 'c' });
    model.reply = (request) => {
      if (resultsIn(request).length > 0) return { status: 400 };
      return request.prompt === 'pay' ? call('pay', { amount: 5 }) : wholeText(request);
    };
    await say('pay');
    expect((await say('well?')).output).toContain('approval of: shop.pay with {"amount":5}');
    expect((await decide(api)).status).toBe('failed');
    expect((await say('and now?')).output).toContain('shop.pay was called with {"amount":5} and took effect');
  });

  test('stops at the step limit when it delegates for ever', async () => {
    const nodes = agent({ prompt: 'Delegate.', agents: ['boss'], max_turns: 1000 });
    await api.put('/v1/apps/boss', { nodes: agent() });
    await api.put('/v1/apps/boss', { nodes });
    model.reply = () => call('agent_boss', { message: `again ${model.requests.length}` });
    expect((await api.run({ app: 'boss', input: 'go', max_steps: 15 })).error?.code).toBe('limit_exceeded');
    expect(model.requests.length).toBeLessThanOrEqual(15);
  });
});

describe('skills', () => {
  const EXPEDITE = {
    name: 'expedite',
    description: 'Hurries an order',
    triggers: ['hurry', '催办', "where's"],
    steps: [{ push: { tool: 'shop.push', param_from_user: ['id'] } }],
  };
  const say = (message: string) =>
    api.runGraph(
      agent({ prompt: '{{ input.message }}', skills: ['expedite'] }),
      { message, customer: 'c1' },
      { conversation: 'c' },
    );
  let shop: TestMcpServer;
  let loop: (request: ModelRequest) => Body;

  beforeEach(async () => {
    shop = await serve({ push: order });
    await api.put('/v1/skills/expedite', EXPEDITE);
    loop = () => 'chatting';
    model.reply = (request) => {
      if (request.body.tools) return loop(request);
      return systemOf(request).includes('Extract')
        ? JSON.stringify({ id: /A\d/.exec(request.prompt)?.[0] ?? null })
        : 'pushed';
    };
  });

  test.each([
    ['Please HURRY A1', 'pushed'],
    ['帮我催办A1', 'pushed'],
    ['Where’s A1?', 'pushed'],
    ['no hurrying for A1', 'chatting'],
  ])('a trigger selects one outright, but not from inside a word: %s', async (message, output) => {
    expect((await say(message)).output).toBe(output);
  });

  test('a parameter that a skill asked for is picked up in the next turn', async () => {
    expect((await say('hurry')).nodes!.a!.stop_reason).toBe('needs_input');
    expect((await say('it is A2')).output).toBe('pushed');
    expect((await say('thanks, A2')).output).toBe('chatting');
    expect(shop.calls.map((made) => made.arguments)).toEqual([{ id: 'A2', customer: 'c1' }]);
  });

  test('a user who changes the subject is answered, and the skill is dropped', async () => {
    await say('hurry');
    const run = await say('never mind');
    expect([run.output, textsOf(await api.events(run.id)).a]).toEqual(['chatting', 'chatting']);
    expect((await say('what is in A3?')).output).toBe('chatting');
    expect(shop.calls).toEqual([]);
  });

  test('a dropped skill leaves no question in the stream, and no stop_reason, in whatever language', async () => {
    await api.put('/v1/apps/ask-fast', { nodes: agent({ prompt: '{{ input.q }}', skills: ['expedite'] }) });
    await api.stream('/v1/ask', { q: 'hurry', conversation: 'asked' });
    const frames = await api.stream('/v1/ask', { q: 'never mind', conversation: 'asked' });
    expect(frames.map(({ data }) => data.content ?? data.stop_reason)).toEqual(['chatting', undefined]);
    await say('hurry');
    const run = await say('今天天气怎么样');
    expect([run.output, run.stop_reason, run.warnings]).toEqual(['chatting', undefined, undefined]);
  });

  test('a dropped skill lends nothing that it was given to a call of the same turn', async () => {
    const steps = [{ push: { tool: 'shop.push', param_from_user: ['id', 'reason'] } }];
    await api.put('/v1/skills/expedite', { ...EXPEDITE, steps });
    expect((await say('hurry A1')).output).toBe('Could you give me the reason?');
    loop = inTurns(call('skill_expedite', { reason: 'late' }));
    expect((await say('No, leave that one. I mean another order.')).output).toMatch(/give me the id\?$/);
    expect(shop.calls).toEqual([]);
  });

  test.each([null, ' '])('the model can set a parameter that the input gives as %j', async (id) => {
    loop = inTurns(call('skill_expedite', { id: 'A4' }));
    await api.runGraph(agent({ skills: ['expedite'] }), { message: 'the last one', customer: 'c1', id });
    expect(shop.calls.map((made) => made.arguments)).toEqual([{ id: 'A4', customer: 'c1' }]);
  });

  test("its tools are granted inside it only, and the model cannot overrule the caller's input", async () => {
    loop = inTurns(
      call('push', { id: 'A1', customer: 'c1' }),
      call('skill_expedite'),
      call('skill_expedite', { id: 'A4', customer: 'c2' }),
    );
    expect((await say('be quick')).output).toMatch(/no tool "push".*\|.*needs an answer.*\| pushed$/);
    expect(toolsIn(model.requests[0]!)).toEqual(['skill_expedite']);
    loop = () => 'chatting';
    await say('so A4 is on its way?');
    expect(shop.calls.map((made) => made.arguments)).toEqual([{ id: 'A4', customer: 'c1' }]);
  });

  test("a folder skill's instructions and files are loaded on demand, or by a trigger", async () => {
    const files = {
      'SKILL.md': '---\nname: tone\ndescription: House style\ntriggers: [rewrite]\n---\nBe terse.',
      'words.md': 'Avoid very.',
    };
    await api.put('/v1/skills/tone', { files });
    loop = inTurns(
      call('skill_tone'),
      call('skill_tone', { file: 'words.md' }),
      call('skill_tone', { file: 'constructor' }),
    );
    expect((await api.runGraph(agent({ skills: ['tone'] }), 'hi')).output).toMatch(
      /Be terse.*words\.md.*\| Avoid very\. \|.*no file/s,
    );
    expect(JSON.stringify(model.requests[0]!.body)).toMatch(/^(?!.*Be terse).*House style/);
    await api.runGraph(agent({ skills: ['tone'] }), 'rewrite this');
    expect(systemOf(model.requests.at(-1)!)).toContain('Be terse');
  });
});

describe('memory', () => {
  const readPages = (pages: number) => (request: ModelRequest) => {
    if (request.model === 'light') return `summary ${sentTo('light').length}`;
    const page = sentTo('m').length;
    return page <= pages && request.body.tools ? call('read', { page }) : 'done';
  };

  test('a huge result reaches the model as a bounded part with a note', async () => {
    await serve({ read: { handler: () => `start ${filler(1_200_000)}` } });
    model.reply = readPages(1);
    expect((await api.runGraph(agent({ tools: ['read'] }), 'hi')).output).toBe('done');
    expect(resultsIn(model.requests[1]!)[0]).toMatch(/^start the quick.*\[cut: \d+ more characters\]$/s);
    expect(tokensOf(model.requests[1]!)).toBeLessThan(41_000);
  });

  test('above 50,000 tokens the older part is summarised once, and then the summary with what followed', async () => {
    await serve({ read: { handler: ({ page }) => `page-${String(page)} ${filler(9000)}` } });
    model.reply = readPages(10);
    const run = await api.runGraph(agent({ instructions: 'Be kind.', tools: ['read'], max_turns: 20 }), 'my question');
    expect(run.output).toBe('done');
    expect(resultsIn(sentTo('m')[5]!)).toHaveLength(5);
    expect(Math.max(...sentTo('m').map(tokensOf))).toBeLessThan(50_000);
    const summarised = sentTo('light')
      .map(({ prompt }) => prompt)
      .join();
    expect(summarised.match(/page-\d+/g)!.sort()).toEqual([1, 2, 3, 4, 5, 6, 7, 8].map((page) => `page-${page}`));
    expect(summarised).toContain('summary 1');
    expect(wholeText(sentTo('m').at(-1)!)).toMatch(/^Be kind\.\nmy question\nA summary.*page-9.*page-10/s);
  });

  test.each([150, 220, 300, 450, 700, 1100])(
    'a cap of %i holds in Chinese too, and parts no call from its result',
    async (cap) => {
      await serve({
        read: { handler: ({ page }) => `第${String(page)}页：${'退款需要五个工作日，龘靐齉。'.repeat(12)}` },
      });
      model.reply = (request) =>
        request.body.tools
          ? { toolCalls: [1, 2].map((n) => ({ name: 'read', arguments: { page: model.requests.length * 2 + n } })) }
          : 'done';
      const fields = { instructions: 'Be kind.', tools: ['read'], max_turns: 4, context_tokens: cap };
      expect((await api.runGraph(agent(fields), 'my question')).output).toBe('done');
      for (const request of model.requests) {
        expect(tokensOf(request)).toBeLessThanOrEqual(cap);
        expect(request.body.messages.slice(0, 2).map(textOf)).toEqual(['Be kind.', 'my question']);
      }
      if (cap >= 300) expect(resultsIn(model.requests.at(-1)!).at(-1)).toContain('第10页');
    },
  );

  test("a model's window is the cap where it is smaller", async () => {
    await api.addModels(model.url, [{ name: 'm', context_tokens: 2000 }, { name: 'light' }]);
    await serve({ read: { handler: () => filler(600) } });
    model.reply = readPages(6);
    expect((await api.runGraph(agent({ tools: ['read'] }), 'hi')).output).toBe('done');
    expect(Math.max(...model.requests.map(tokensOf))).toBeLessThan(2000);
  });

  test.each([
    ['one call with long arguments', [{ note: filler(2000) }]],
    ['many calls', Array.from({ length: 60 }, (_, id) => ({ id }))],
  ])('%s that cannot fit: the model is told in short, and does not call again', async (_name, calls) => {
    const shop = await serve({ pay: { handler: () => 'receipt-7' } });
    model.reply = (request) =>
      wholeText(request).includes('receipt-7')
        ? 'done'
        : { toolCalls: calls.map((args) => ({ name: 'pay', arguments: args })) };
    const run = await api.runGraph(agent({ tools: ['pay'], context_tokens: 1000 }), 'hi');
    expect([run.output, shop.calls.length]).toEqual(['done', calls.length]);
    expect(tokensOf(model.requests[1]!)).toBeLessThanOrEqual(1000);
  });

  test('a long result does not crowd a later call out of the retelling', async () => {
    const shop = await serve({ find: { handler: () => filler(2000) }, pay: { handler: () => 'receipt-7' } });
    const toolCalls = [
      { name: 'find', arguments: {} },
      { name: 'pay', arguments: { note: filler(2000) } },
    ];
    model.reply = (request) => (wholeText(request).includes('receipt-7') ? 'done' : { toolCalls });
    const run = await api.runGraph(agent({ tools: ['find', 'pay'], context_tokens: 1000 }), 'hi');
    expect([run.output, shop.calls.length]).toEqual(['done', 2]);
    expect(tokensOf(model.requests[1]!)).toBeLessThanOrEqual(1000);
  });

  test('a question that cannot fit is refused, never cut', async () => {
    const run = await api.runGraph(agent({ context_tokens: 100 }), filler(500));
    expect(run.error).toMatchObject({ code: 'limit_exceeded', message: expect.stringContaining('context_tokens') });
    expect(model.requests).toEqual([]);
  });

  test.each(['llm', 'agent'])(
    "an %s node's oversized upstream data is summarised in layers, and the trace shows it",
    async (type) => {
      await api.addModels(model.url, [
        { name: 'm', context_tokens: 3000 },
        { name: 'light', context_tokens: 12_000 },
      ]);
      await serve({ read: { handler: () => `${filler(60_000)}the end` }, small: { handler: () => 'small print' } });
      model.reply = ({ model: name, prompt }) => (name === 'm' ? 'done' : `${filler(500)}${prompt.slice(-7)}`);
      const nodes = [tool('big', 'read'), tool('small', 'small'), llm('a', 'Sum up.', ['big', 'small'], { type })];
      const run = await api.runGraph(nodes, { message: 'my question' });
      expect(sentTo('m')[0]!.prompt).toMatch(/^Sum up\..*my question.*\[summarised\].*the end.*small print$/s);
      expect(tokensOf(sentTo('m')[0]!)).toBeLessThan(3000);
      const { spans } = await api.get(`/v1/traces/${run.trace_id}`);
      expect(spans.map(({ node }: Body) => node)).toContain('a/summarise-upstream-1/layer-2-1');
    },
  );

  test('upstream data under 50,000 tokens is sent whole', async () => {
    await serve({ read: { handler: () => filler(45_000) } });
    model.reply = () => 'done';
    await api.runGraph([tool('big', 'read'), llm('a', '{{ big }}')]);
    expect(model.requests.map(({ prompt }) => prompt.length)).toEqual([filler(45_000).length]);
  });

  test('an empty summary never stands for its text: it is asked for again, and then fails until a retry', async () => {
    await serve({ read: { handler: () => filler(1000) } });
    model.reply = ({ model: name, prompt }) => (name === 'm' ? prompt : sentTo('light').length > 2 ? 'A fox.' : ' ');
    const run = await api.runGraph([tool('big', 'read'), ...agent({ prompt: '{{ big }}', context_tokens: 500 })]);
    expect(run.error).toMatchObject({ code: 'model_failed', message: expect.stringContaining('empty summary') });
    await api.post(`/v1/runs/${run.id}/retry`, {});
    expect((await api.wait(run.id)).output).toBe('[summarised]\nA fox.');
  });

  test('a summary that is no shorter than its text is cut, not summarised for ever', async () => {
    await serve({ read: { handler: () => filler(70_000) } });
    const run = await api.runGraph([tool('big', 'read'), ...agent({ prompt: '{{ big }}' })]);
    expect(run.output).toMatch(/\[cut: \d+ more characters\]$/);
    expect(sentTo('light').length).toBeLessThan(5);
  });
});

describe('sampling and schemas', () => {
  const sampling = { temperature: 0.3, top_p: 0.9, seed: 7, stop: ['END'], reasoning_effort: 'low' };
  const output_schema = { type: 'object', required: ['n'], properties: { n: { type: 'number' } } };

  test('reach the model from a node, an agent and a member', async () => {
    const team = { id: 't', type: 'team', mode: 'relay', prompt: 'go', members: [{ name: 'one', ...sampling }] };
    await api.runGraph([llm('l', 'go', [], { ...sampling, stop: 'END' }), ...agent(sampling), team], 'go');
    expect(model.requests.map(({ body }) => body)).toMatchObject([sampling, sampling, sampling]);
  });

  test("an agent's answer is checked after its calls, and repaired once", async () => {
    await serve({ echo });
    model.reply = () => [call('echo'), 'three', '{"n":3}'][model.requests.length - 1]!;
    const run = await api.runGraph(agent({ tools: ['echo'], output_schema }), 'go');
    expect([run.output, textsOf(await api.events(run.id)).a]).toEqual([{ n: 3 }, '{"n":3}']);
    model.reply = () => 'three';
    expect((await api.runGraph(agent({ output_schema }), 'go')).error).toMatchObject({ code: 'model_failed' });
  });
});

describe('conversations', () => {
  test('carry history for the key that began them, also into an app that takes over', async () => {
    model.reply = ({ prompt }) => `re ${prompt}`;
    await api.put('/v1/apps/inner', { nodes: agent() });
    const request = (input: string) => ({
      graph: { nodes: [{ id: 'a', type: 'agent', app: 'inner' }] },
      input,
      conversation: 'c',
    });
    await api.run(request('one'));
    await api.run(request('two'));
    await (await api.withKey({ role: 'runner' })).run(request('three'));
    expect(model.requests.map(wholeText)).toEqual(['one', 'one\nre one\ntwo', 'three']);
  });

  test.each(['llm', 'agent'])('are summarised once for an %s node, and the summary is kept', async (type) => {
    model.reply = ({ model: name, prompt }) =>
      name === 'light' ? 'the gist' : prompt === 'long' ? filler(18_000) : 'ok';
    for (const input of ['long', 'long', 'long', 'four', 'five'])
      await api.runGraph(agent({ type }), input, { conversation: 'c' });
    expect(sentTo('light')).toHaveLength(2);
    expect(wholeText(sentTo('m').at(-1)!)).toMatch(/^A summary.*the gist\nlong\n.*four\nok\nfive$/s);
    expect(tokensOf(sentTo('m').at(-1)!)).toBeLessThan(20_000);
  });

  test('do not stop a replay, which has less to count than its recording had', async () => {
    await serve({ read: { handler: () => filler(100) } });
    model.reply = (request) => (request.prompt === 'first' ? filler(100) : inTurns(call('read'))(request));
    const say = (input: string) =>
      api.runGraph(agent({ tools: ['read'], context_tokens: 300 }), input, { conversation: 'c' });
    await say('first');
    const { id, output } = await say('second');
    const replay = await api.wait((await api.post(`/v1/runs/${id}/replay`, {})).id);
    expect([replay.output, model.requests.length]).toEqual([output, 3]);
    const { items } = await api.get(`/v1/runs/${replay.id}/steps`);
    const counts = items.filter(({ kind }: Body) => kind === 'measure');
    expect(counts.at(-1).response.notes).toHaveLength(3);
  });

  test('lose their oldest turns to a small cap', async () => {
    model.reply = () => filler(100);
    for (const input of ['one', 'two', 'three', 'four'])
      await api.runGraph(agent({ context_tokens: 250 }), input, { conversation: 'c' });
    expect(wholeText(model.requests.at(-1)!).match(/one|two|three|four/g)).toEqual(['two', 'three', 'four']);
  });

  test('give a client that reconnects in the second answer exactly the rest of it', async () => {
    const rest = gate();
    async function* second() {
      yield 'second ';
      await rest.opened;
      yield 'answer';
    }
    model.reply = ({ prompt }) => (prompt === 'one' ? 'first answer' : { text: second() });
    const start = (input: string) => api.start({ graph: { nodes: agent() }, input, conversation: 'c' });
    const [first, { id }] = [await start('one'), await start('two')];
    let lastId: string | undefined;
    for await (const frame of api.follow(id))
      if (frame.data.text === 'second ') {
        lastId = frame.id;
        break;
      }
    rest.open();
    expect(textsOf(await api.events(id, lastId))).toEqual({ a: 'answer' });
    expect(textsOf(await api.events(first.id))).toEqual({ a: 'first answer' });
  });
});

test('agents in a loop that has timed out do not go on to their last turn', async () => {
  const [agents, max_turns] = [32, 500];
  model.reply = () => call('missing', { n: model.requests.length });
  await serve({ order });
  const nodes = agent({ prompt: 'Go on.', tools: ['order'], max_turns });
  const limits = { concurrency: agents, timeout_seconds: 1, on_error: 'continue' };
  const run = await api.runGraph([{ id: 'all', type: 'loop', each: 'input', nodes, ...limits }], Array(agents).fill(0));
  expect(run.nodes?.all?.error?.code).toBe('timeout');
  expect(model.requests.length).toBeLessThan((agents * max_turns) / 2);
});
