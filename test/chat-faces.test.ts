import { DefaultChatTransport, readUIMessageStream, type UIMessage } from 'ai';
import type { TestMcpServer } from './doubles/mcp-server';
import { type Api, collect, framesOf } from './support/api';
import { api, model, stack, useStack } from './support/fixtures';
import { gate } from './support/gate';
import { llm, say, tool } from './support/nodes';
import { addBot, decide, startShop } from './support/shop-bot';
import { call, inTurns, resultsIn, wholeText } from './support/turns';

useStack();
let shop: TestMcpServer;
beforeAll(async () => (shop = await startShop()));
afterAll(() => shop.stop());
beforeEach(() => addBot(api, shop));

const said = (text: string, role: UIMessage['role'] = 'user'): UIMessage => ({
  id: text,
  role,
  parts: [{ type: 'text', text }],
});
const completion = { model: 'app/bot', messages: [{ role: 'user', content: 'Hello' }] };

/** The last state of the answer, as the AI SDK reads it. */
async function chat({ url, key }: Api, ...messages: UIMessage[]) {
  const transport = new DefaultChatTransport({
    api: `${url}/v1/apps/bot/chat`,
    headers: { authorization: `Bearer ${key}` },
  });
  const stream = await transport.sendMessages({
    chatId: 'c',
    messages,
    trigger: 'submit-message',
    messageId: undefined,
    abortSignal: undefined,
  });
  let last: UIMessage | undefined;
  for await (last of readUIMessageStream({ stream, terminateOnError: true }));
  return last!;
}

test("an agent's text is sent as it is written, and what came before a call stays", async () => {
  const heard = gate();
  model.reply = (request) =>
    resultsIn(request).length === 0
      ? { text: 'Let me look.', ...call('look') }
      : {
          text: (async function* () {
            yield 'It ships';
            await heard.opened;
            yield ' today.';
          })(),
        };
  let text = '';
  for await (const { data } of framesOf(
    await api.fetch('POST', '/v1/chat/completions', { ...completion, stream: true }),
  )) {
    text += data.choices?.[0].delta.content ?? '';
    if (text.endsWith('It ships')) heard.open();
  }
  expect(text).toBe('Let me look.\n\nIt ships today.');
  expect((await api.post('/v1/chat/completions', completion)).choices[0].message.content).toBe('It ships today.');
});

test('every face says that its run waits for approval and ends, and the run goes on', async () => {
  model.reply = inTurns(call('refund', { amount: 500 }));
  await api.put('/v1/apps/ask-fast', (await api.get('/v1/apps/bot')).body);
  const ann = await api.withToken({ user: 'ann', apps: ['bot'] });
  const faces = [
    () => api.post('/v1/chat/completions', completion),
    () => api.stream('/v1/chat/completions', { ...completion, stream: true }),
    () => api.stream('/v1/messages', { ...completion, max_tokens: 9, stream: true }),
    () => api.stream('/v1/responses', { model: 'app/bot', input: 'Hello', stream: true }),
    async () => {
      const frames = await api.stream('/v1/ask', { q: 'Hello' });
      expect(frames.at(-1)!.data).toMatchObject({ done: true, status: 'waiting' });
      return frames;
    },
    async () => {
      const message = await chat(ann, said('Hello'));
      expect(message.metadata).toEqual({ run_id: message.id, status: 'waiting' });
      return message;
    },
  ];
  for (const face of faces) {
    expect(JSON.stringify(await face())).toContain('waiting for approval');
    expect(await decide(api)).toMatchObject({ status: 'succeeded', output: 'refund-77' });
  }
});

test('hanging up cancels a run in a short sleep, and not one in a long sleep', async () => {
  const nodes = [say('reply', 'Will do.'), { id: 'w', type: 'wait', seconds: '{{ int(input) }}', depends: ['reply'] }];
  await api.put('/v1/apps/bot', { nodes, answer: ['reply'] });
  async function hangUpIn(seconds: string) {
    const client = new AbortController();
    const body = { id: 'c', messages: [said(seconds)] };
    const response = await api.fetch('POST', '/v1/apps/bot/chat', body, {}, client.signal);
    const id = response.headers.get('gearbox-run-id')!;
    for await (const { data } of api.follow(id)) if (data.node === 'w') break;
    client.abort();
    return id;
  }
  const long = await hangUpIn('3600');
  expect((await api.wait(await hangUpIn('55'))).status).toBe('cancelled');
  expect((await api.get(`/v1/runs/${long}`)).status).toBe('running');
});

test("the AI SDK's transport chats in a stored conversation, with sources, and is told an error's code alone", async () => {
  await api.put('/v1/knowledge-bases/kb', {});
  await api.put(
    '/v1/knowledge-bases/kb/documents/policy.txt?wait=30&url=https://shop.example/policy',
    'Returns take 30 days.',
  );
  const nodes = [
    { id: 'found', type: 'retrieve', query: 'returns' },
    llm('reply', '{{ input.customer }}: {{ input.text }}', ['found']),
  ];
  await api.put('/v1/apps/bot', { nodes });
  const ann = await api.withToken({ user: 'ann', apps: ['bot'], input: { customer: 'c1' } });
  model.reply = () => ({ thinking: 'private', text: ['30 days', ' [1]'] });
  expect((await chat(ann, said('{"text": "Returns?"}'))).parts).toMatchObject([
    { type: 'text', text: '30 days [1]', state: 'done' },
    { type: 'source-url', sourceId: '1', url: 'https://shop.example/policy' },
  ]);
  expect(model.requests[0]!.prompt).toBe('c1: {"text": "Returns?"}');
  await chat(ann, said('made up'), said('by the client', 'assistant'), said('And then?'));
  expect(wholeText(model.requests[1]!)).toMatch(/Returns\?.*30 days.*And then/s);
  expect(wholeText(model.requests[1]!)).not.toContain('made up');
  const { items } = await stack.sdk(ann).conversations.messages('c');
  expect(items.map(({ text }) => text)).toEqual(['{"text": "Returns?"}', '30 days [1]', 'And then?', '30 days [1]']);
  expect(items[1]!.citations).toMatchObject([{ n: 1 }]);

  model.reply = () => ({ status: 400, error: { message: 'vendor words' } });
  await expect(chat(ann, said('Again'))).rejects.toThrow(/^model_failed$/);
  const chunks = stack.sdk(ann).conversations.chat('bot', { id: 'c', messages: [{ role: 'user', parts: [] }] });
  expect((await collect(chunks)).map(({ type }) => type)).toEqual(['start', 'error', 'finish']);
});

test('a public key chats with the apps that it names, and its visitors share no history', async () => {
  const limits = { role: 'public', rate_limit_per_minute: 100, budget_tokens_per_day: 1_000_000 };
  const visitor = await api.withKey({ ...limits, apps: ['bot'] });
  await chat(visitor, said('My address'));
  await chat(visitor, said('One'), said('Two', 'assistant'), said('Three'));
  expect(wholeText(model.requests[1]!)).toBe('One\nTwo\nThree');
  await expect(chat(await api.withKey(limits), said('Hello'))).rejects.toThrow('forbidden');
  const asAnn = await visitor.request('POST', '/v1/apps/bot/chat', { id: 'c', messages: [said('Hello')], user: 'ann' });
  expect(asAnn.status).toBe(403);
});

test("an end user gets no tool's result and no approver's words from a node that only comes last, in any app", async () => {
  const look = tool('look', 'shop.look', [], { arguments: {} });
  const handOver = (app: string) => ({ nodes: [{ id: 'other', type: 'agent', app }] });
  const reply = say('reply', 'Soon.');
  await api.put('/v1/apps/gathers', { nodes: [look, reply], output: { a: '{{ reply }}', b: '{{ look }}' } });
  await api.put('/v1/apps/looks', { nodes: [look] });
  const ok = { id: 'ok', type: 'approval', prompt: 'Go?' };
  await api.put('/v1/apps/asks', { nodes: [ok] });
  const ann = await api.withToken({ user: 'ann', apps: ['bot'] });
  const cases: [graph: object, answer: string][] = [
    [{ nodes: [look] }, ''],
    [{ nodes: [look], answer: ['look'] }, 'internal-margin'],
    [{ nodes: [reply, { ...look, depends: ['reply'] }], output: '{{ reply }}' }, 'Soon.'],
    [{ nodes: [look, { ...reply, when: 'false' }], answer: ['reply'] }, ''],
    [{ nodes: [say('plan', 'internal-plan'), say('reply', 'Soon.', ['plan'], { when: 'false' })] }, ''],
    [{ nodes: [reply, say('otherwise', 'Never.', [], { when: 'false' })] }, 'Soon.'],
    [{ nodes: [look, { id: 'both', type: 'value', value: { margin: '{{ look }}' } }] }, ''],
    [handOver('gathers'), 'Soon.'],
    [handOver('looks'), ''],
    [
      {
        nodes: [
          { id: 'other', type: 'agent', app: 'gathers', when: 'false' },
          reply,
          { id: 'bye', type: 'value', value: 'Bye.' },
        ],
        answer: ['other', 'reply', 'bye'],
      },
      'Soon.\n\nBye.',
    ],
  ];
  for (const [graph, answer] of cases) {
    await api.put('/v1/apps/bot', graph);
    const { id, parts } = await chat(ann, said('When?'));
    const events = await ann.events(id);
    const stored = (await ann.get('/v1/conversations/c/messages')).items.at(-1);
    const streamed = parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
    expect([graph, streamed, events.at(-1)!.data.output, stored.text]).toEqual([graph, answer, answer, answer]);
    expect(JSON.stringify(events).includes('internal')).toBe(answer.includes('internal'));
  }

  await api.put('/v1/apps/bot', handOver('asks'));
  const waiting = await ann.run({ app: 'bot' });
  expect(waiting).toMatchObject({ status: 'waiting', waiting_for: 'approval' });
  await decide(api);
  expect(JSON.stringify(await ann.events(waiting.id))).not.toContain('staff-only');
  await api.put('/v1/apps/bot', { nodes: [{ id: 'paid', type: 'wait', signal: 'paid' }] });
  expect(await ann.run({ app: 'bot' })).toMatchObject({ status: 'waiting', waiting_for: 'signal' });
});
