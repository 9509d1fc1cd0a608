import { Api, collect, framesOf, textsOf } from './support/api';
import { api, model, stack, useStack } from './support/fixtures';
import { never } from './support/gate';
import { llm, say } from './support/nodes';
import { until } from './support/processes';

useStack();

const SHOP = 'https://shop.example';
const ANN = { user: 'ann', apps: ['bot'] };
const statusOf = async (as: Api, method: string, path: string, body?: object) =>
  (await as.request(method, path, body)).status;

beforeEach(() =>
  api.put('/v1/apps/bot', {
    nodes: [
      say('margin', 'internal-margin'),
      llm('reply', '{{ input.customer }} says {{ input.message }}', ['margin']),
    ],
    output: { reply: '{{ reply }}', margin: '{{ margin }}' },
  }),
);

test('a token runs as its user with its fields fixed, and sees the answer and nothing else', async () => {
  const ann = await api.withToken({ ...ANN, input: { customer: 'c1' } });
  const request = {
    app: 'bot',
    input: { customer: 'c2', message: 'hi' },
    metadata: { page: '/cart' },
    conversation: 'c',
  };
  const run = await ann.run(request);
  const text = expect.any(String);
  expect(run).toEqual({
    id: text,
    status: 'succeeded',
    app: 'bot',
    conversation: 'c',
    user: 'ann',
    output: 'c1 says hi',
    error: null,
    citations: [],
    created_at: text,
    finished_at: text,
    events_url: text,
  });
  const whole = await api.get(`/v1/runs/${run.id}`);
  expect(whole).toMatchObject({ user: 'ann', metadata: { page: '/cart' }, output: { margin: 'internal-margin' } });

  const page = new Api(stack.url, '');
  const streams = [
    await ann.events(run.id),
    await ann.stream('/v1/runs', request),
    await collect(framesOf(await page.fetch('GET', run.events_url!))),
    await collect(framesOf(await page.fetch('GET', whole.events_url))),
  ];
  for (const events of streams)
    expect([textsOf(events), events.at(-1)!.data.output]).toEqual([{ reply: 'c1 says hi' }, 'c1 says hi']);
  const lists = [await ann.get('/v1/runs'), await ann.get('/v1/conversations/c/messages')];
  expect(lists.map(({ items }) => items.length)).toEqual([2, 4]);
  expect(JSON.stringify([streams, lists])).not.toMatch(/margin|usage|trace_id/);
  expect(await statusOf(new Api(stack.url, run.events_url!.split('=')[1]!), 'GET', '/v1/runs')).toBe(401);

  model.reply = () => ({ status: 400, error: { message: 'vendor words' } });
  const failed = await ann.stream('/v1/runs', request);
  expect(failed.at(-1)!.data.error).toEqual({ code: 'model_failed' });
  expect(JSON.stringify(failed)).not.toContain('vendor words');
});

test('a token has no more rights than its maker, and loses what its maker loses', async () => {
  const runner = await api.withKey({ role: 'runner', apps: ['bot'], groups: ['hr'] });
  for (const more of [{ apps: ['ask-fast'] }, { groups: ['finance'] }])
    expect(await statusOf(runner, 'POST', '/v1/tokens', { ...ANN, ...more })).toBe(403);
  expect(await statusOf(runner, 'POST', '/v1/tokens', { ...ANN, input: { long: 'x'.repeat(6000) } })).toBe(422);
  expect(await statusOf(runner, 'POST', '/v1/tokens', { ...ANN, user: '..' })).toBe(422);
  const ann = await runner.withToken(ANN);
  const input = { customer: 'c', message: 'm' };
  for (const more of [{ user: 'bob' }, { webhook: 'https://shop.example/hook' }, { app: 'ask-fast' }, { version: 9 }])
    expect(await statusOf(ann, 'POST', '/v1/runs', { app: 'bot', input, ...more })).toBe(403);
  const foreign = await api.run({ app: 'bot', input, user: 'ann' });
  expect(await statusOf(ann, 'GET', `/v1/runs/${foreign.id}`)).toBe(404);
  expect(await statusOf(new Api(stack.url, ann.key.replace('gbt_e', 'gbt_f')), 'GET', '/v1/runs')).toBe(401);

  model.reply = () => never;
  const { id } = await ann.start({ app: 'bot', input });
  const stream = ann.follow(id);
  await stream.next();
  const closed = collect(stream).catch(() => []);
  await api.call('PATCH', `/v1/keys/${runner.id}`, { apps: [] });
  await closed;
  expect(await statusOf(ann, 'POST', '/v1/runs', { app: 'bot', input })).toBe(403);
  await api.post(`/v1/keys/${runner.id}/rotate`);
  expect(await statusOf(ann, 'GET', '/v1/runs')).toBe(401);
});

test("a token answers pages of its origins and Gearbox's own, also to say that it has expired", async () => {
  const ann = await api.withToken({ ...ANN, origins: [`${SHOP}/cart`] });
  const from = async (origin: string, as = ann) => {
    const { status, headers } = await as.request('GET', '/v1/conversations', undefined, { origin });
    return [status, headers.get('access-control-allow-origin')];
  };
  expect([await from(SHOP), await from('https://other.example'), await from(stack.url)]).toEqual([
    [200, SHOP],
    [403, null],
    [200, null],
  ]);
  const preflight = (path: string) => new Api(stack.url, '').request('OPTIONS', path, undefined, { origin: SHOP });
  expect([(await preflight('/v1/conversations/c')).status, (await preflight('/v1/keys')).status]).toEqual([204, 404]);

  const brief = await api.withToken({ ...ANN, origins: [SHOP], ttl_seconds: 0.01 });
  await until(async () => (await from(SHOP, brief))[0] === 401);
  expect(await from(SHOP, brief)).toEqual([401, SHOP]);
});

test("a user's rate, daily spend and idempotency keys are that user's, whichever token is used", async () => {
  const [first, second, bob] = await Promise.all(
    ['ann', 'ann', 'bob'].map((user) => api.withToken({ ...ANN, user, rate_limit_per_minute: 2 })),
  );
  const start = (as: Api) =>
    as.request(
      'POST',
      '/v1/runs?wait=50',
      { app: 'bot', input: { customer: 'c', message: 'm' } },
      { 'idempotency-key': 'k' },
    );
  const answers = [await start(first!), await start(second!), await start(second!), await start(bob!)];
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 429, 200]);
  expect(answers.map(({ body }) => body.id === answers[0]!.body.id)).toEqual([true, true, false, false]);

  await api.addModels(model.url, [{ name: 'm', usd_per_million: { input: 1, output: 1 } }]);
  await api.put('/v1/apps/bot', { nodes: [say('a', 'A')] });
  model.reply = () => ({ text: 'A', usage: { input: 1_500_000, output: 1 } });
  const errorsOf = async (fields: object) => {
    const errors = [];
    for (let turn = 0; turn < 3; turn++)
      errors.push((await (await api.withToken({ ...ANN, ...fields })).run({ app: 'bot' })).error?.code);
    return errors;
  };
  expect(await errorsOf({ user: 'cy' })).toEqual([undefined, undefined, 'budget_exceeded']);
  expect(await errorsOf({ user: 'di', budget_usd_per_day: 1 })).toEqual([
    undefined,
    'budget_exceeded',
    'budget_exceeded',
  ]);
});

test("a user's conversation gives no key the passages that its groups do not allow", async () => {
  await api.put('/v1/knowledge-bases/kb', {});
  await api.put('/v1/knowledge-bases/kb/documents/pay.txt?groups=hr&wait=30', 'Salary bands are secret.');
  await api.put('/v1/apps/bot', {
    nodes: [{ id: 'found', type: 'retrieve', query: 'salary' }, llm('reply', 'Answer.', ['found'])],
  });
  const [insider, outsider] = [await api.withToken({ ...ANN, groups: ['hr'] }), await api.withToken(ANN)];
  const turn = { app: 'bot', input: 'Pay?', conversation: 'c' };
  expect((await insider.run(turn)).output).toContain('bands');
  expect((await outsider.run({ ...turn, conversation: 'd' })).output).not.toContain('bands');
  expect((await outsider.run(turn)).error).toEqual({ code: 'forbidden' });
  expect(await statusOf(outsider, 'GET', '/v1/conversations/c/messages')).toBe(403);
});

test("a token's stream of a run that has more groups ends before a passage of them", async () => {
  await api.put('/v1/knowledge-bases/kb', {});
  await api.put('/v1/knowledge-bases/kb/documents/pay.txt?groups=hr&wait=30', 'Salary bands are secret.');
  const found = { id: 'found', type: 'retrieve', query: 'salary', depends: ['go'] };
  await api.put('/v1/apps/bot', {
    nodes: [{ id: 'go', type: 'approval', prompt: 'Go?' }, found, llm('reply', 'Answer.', ['found'])],
  });
  const { id } = await api.run({ app: 'bot', user: 'ann' });
  const stream = (await api.withToken(ANN)).follow(id);
  await stream.next();
  await api.post(`/v1/runs/${id}/approvals/go`, { approved: true });
  expect(JSON.stringify(await collect(stream))).not.toContain('bands');
  expect((await api.wait(id)).output).toContain('bands');
});

test("a user's own limits and spent budget do not count against the app's version", async () => {
  await api.addModels(model.url, [{ name: 'm', usd_per_million: { input: 1, output: 1 } }]);
  const request = { app: 'bot', input: { customer: 'c', message: 'm' } };
  const [ann, poor] = [await api.withToken(ANN), await api.withToken({ ...ANN, budget_usd_per_day: 0 })];
  const failures = [await ann.run({ ...request, max_steps: 1 }), await poor.run(request)];
  expect(failures.map(({ error }) => error?.code)).toEqual(['limit_exceeded', 'budget_exceeded']);
  expect(
    stack.redis.command('HKEYS', stack.redis.command('KEYS', `*${api.headers['gearbox-workspace']}*figures:bot`)),
  ).not.toContain('failed');
  expect((await api.get('/v1/apps/bot/release')).stable.runs).toBe(1);
});

test("a user's budget counts against a version only where the version's model has no price", async () => {
  const usd_per_million = { input: 1, output: 1 };
  await api.addModels(model.url, [
    { name: 'm', usd_per_million },
    { name: 'spare', usd_per_million },
    { name: 'free' },
  ]);
  model.reply = () => ({ text: 'It is', finishReason: 'length' });
  async function failWith(name: string | string[], budget_usd_per_day: number) {
    await api.put('/v1/apps/bot', { nodes: [llm('a', 'hi', undefined, { model: name })] });
    const { error } = await (await api.withToken({ ...ANN, budget_usd_per_day })).run({ app: 'bot' });
    return [error?.code, (await api.get('/v1/apps/bot/release')).stable.completion_rate];
  }
  const [cutOff, withFallback] = [await failWith('m', 0.0001), await failWith(['m', 'spare'], 0)];
  expect([cutOff, withFallback]).toEqual(Array(2).fill(['budget_exceeded', null]));
  expect(await failWith('free', 1)).toEqual(['budget_exceeded', 0]);
});

test("an end user gets the passages that the answer cites, and not those of the run's output", async () => {
  await api.put('/v1/knowledge-bases/kb', {});
  for (const text of ['Returns take 30 days.', 'Staff may waive fees.'])
    await api.put(`/v1/knowledge-bases/kb/documents/${text.length}${text[0]}.txt?wait=30`, text);
  await api.put('/v1/apps/bot', {
    nodes: [
      { id: 'policy', type: 'retrieve', query: 'returns' },
      { id: 'playbook', type: 'retrieve', query: 'waive', depends: ['policy'] },
      say('note', 'Offer it [2].', ['playbook']),
      say('reply', '30 days [1].', ['note']),
    ],
    output: { note: '{{ note }}' },
  });
  const ann = await api.withToken(ANN);
  const run = await ann.run({ app: 'bot', conversation: 'c' });
  const [, stored] = (await ann.get('/v1/conversations/c/messages')).items;
  for (const { citations } of [run, stored]) expect(citations).toMatchObject([{ text: 'Returns take 30 days.' }]);
  expect((await api.wait(run.id)).citations).toMatchObject([{ text: 'Staff may waive fees.' }]);
});
