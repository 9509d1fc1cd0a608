import { openDatabase } from '@gearbox/platform';
import { everyItem } from '@gearbox/sdk';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Client } from 'pg';
import type { Tables } from '../libs/runs/src/store/history/schema';
import type { TestMcpServer } from './doubles/mcp-server';
import { ModelServer } from './doubles/model-server';
import type { Api, Body } from './support/api';
import { gate, never } from './support/gate';
import { TestPostgres } from './support/postgres';
import { until } from './support/processes';
import { addBot, decide, startShop } from './support/shop-bot';
import { Stack } from './support/stack';
import { call, resultsIn, systemOf, wholeText } from './support/turns';

let postgres: TestPostgres;
let model: ModelServer;
let shop: TestMcpServer;

beforeAll(
  async () => ([postgres, model, shop] = await Promise.all([TestPostgres.start(), ModelServer.start(), startShop()])),
);
afterAll(() => Promise.all([postgres.stop(), model.stop(), shop.stop()]));
beforeEach(() => {
  model.reset();
  model.reply = (request) => {
    const [word, amount] = request.prompt.split(' ');
    if (resultsIn(request).length > 0) return amount === '13' ? { status: 400 } : `Done: ${resultsIn(request)[0]}`;
    if (word === 'refund' || word === 'stall') return call(word, { amount: Number(amount) });
    return word === 'hang' ? never : word === 'fail' ? { status: 400 } : `Re: ${request.prompt}`;
  };
});

/** It waits before it has read its conversation. */
const ASKS_FIRST = {
  nodes: [
    { id: 'ok', type: 'approval', prompt: 'Go?' },
    { id: 'reply', type: 'agent', depends: ['ok'], prompt: '{{ input }}' },
  ],
};
const say = (as: Api, input: string, conversation = 'c', rest = {}) =>
  as.run({ app: 'bot', input, conversation, ...rest });
const storyOf = async (as: Api, query = '') =>
  (await as.get(`/v1/conversations/c/messages${query}`)).items.map(({ text, status }: Body) => `${status}: ${text}`);
const lastPrompt = () => wholeText(model.requests.at(-1)!);

/** Every byte of Redis's values, the data folder and the database. */
async function everythingIn({ redis, env }: Stack) {
  const dump = `local all = {} for _, key in ipairs(redis.call('KEYS', '*')) do
    local read = ({ string = { 'GET', key }, hash = { 'HGETALL', key }, list = { 'LRANGE', key, 0, -1 }, set = { 'SMEMBERS', key },
      zset = { 'ZRANGE', key, 0, -1 }, stream = { 'XRANGE', key, '-', '+' } })[redis.call('TYPE', key).ok]
    if read then table.insert(all, { key, redis.call(unpack(read)) }) end
  end return all`;
  const texts = [redis.command('EVAL', dump, '0')];
  for (const entry of readdirSync(env.GEARBOX_DATA_DIR!, { recursive: true, withFileTypes: true }).filter((one) =>
    one.isFile(),
  )) {
    const bytes = readFileSync(join(entry.parentPath, entry.name));
    texts.push((entry.name.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString('latin1'));
  }
  if (!env.DATABASE_URL) return texts.join();
  const client = new Client(env.DATABASE_URL);
  await client.connect();
  const { rows } = await client.query("SELECT schema_to_xml('public', false, false, '')::text AS everything");
  await client.end();
  return texts.join() + rows[0].everything;
}

describe.each(['SQLite', 'PostgreSQL'])("users' conversations in %s", (database) => {
  let stack: Stack;
  let api: Api;
  let ann: Api;
  const tokenOf = (user: string, apps = ['bot']) => api.withToken({ user, apps, rate_limit_per_minute: 100_000 });
  const archived = (id: string) => until(() => stack.redis.command('KEYS', `*run:${id}`) === '');

  beforeAll(async () => {
    const history = database === 'PostgreSQL' ? { DATABASE_URL: await postgres.newDatabase() } : undefined;
    stack = await Stack.start({ env: { GEARBOX_ARCHIVE_AFTER_SECONDS: '0.2', ...history } });
  });
  afterAll(() => stack.stop());
  beforeEach(async () => {
    await (api = stack.workspace()).addModels(model.url);
    await addBot(api, shop);
    ann = await tokenOf('ann');
  });

  test('one belongs to its user and app whichever key is used, and is listed, read and deleted', async () => {
    const runner = await api.withKey({ role: 'runner' });
    await api.put('/v1/apps/other', (await api.get('/v1/apps/bot')).body);
    const first = await say(ann, 'one\0');
    await say(await tokenOf('bob'), 'his');
    await say(api, 'elsewhere', 'c', { user: 'ann', app: 'other' });
    await say(ann, 'fail');
    await say(runner, 'two', 'c', { user: 'ann' });
    expect(lastPrompt()).toBe('one\0\nRe: one\0\ntwo');
    await ann.start({ app: 'bot', input: 'hang on', conversation: 'd' });

    const client = stack.sdk(ann).conversations;
    expect(await everyItem((page) => client.list({ ...page, limit: 1 }))).toMatchObject([
      { id: 'd', app: 'bot', user: 'ann', title: 'hang on' },
      { id: 'c', title: 'one\0' },
    ]);
    const messages = await everyItem((page) => client.messages('c', { ...page, limit: 3 }));
    expect(messages.map(({ role, text }) => `${role} ${text}`)).toEqual([
      'user one\0',
      'assistant Re: one\0',
      'user two',
      'assistant Re: two',
    ]);
    expect((await client.messages('d')).items).toMatchObject([
      { text: 'hang on' },
      { text: '', status: expect.stringMatching(/queued|running/) },
    ]);
    expect(await storyOf(runner, '?user=ann&app=other')).toHaveLength(2);
    for (const path of ['', '/c/messages?user=ann', '?user=ann&cursor=x'])
      expect((await runner.request('GET', `/v1/conversations${path}`)).status).toBe(422);
    for (const list of ['conversations', 'runs'])
      await expect(api.get(`/v1/${list}?user=`)).rejects.toThrow(/user.* is empty/);
    await archived(first.id);
    expect((await api.get('/v1/runs?user=ann&app=bot')).items).toHaveLength(4);

    await client.delete('c');
    await client.delete('d');
    expect((await client.list()).items).toEqual([]);
    const ofAllUsers = await until(async () => {
      const { items } = await api.get('/v1/conversations?app=bot');
      return items.length > 0 && items;
    });
    expect(ofAllUsers).toMatchObject([{ user: 'bob' }]);
    await say(ann, 'afresh');
    expect([lastPrompt(), await storyOf(ann)]).toEqual(['afresh', ['succeeded: afresh', 'succeeded: Re: afresh']]);
  });

  test('later turns go on while a run waits, and are told what is pending and then how it ended', async () => {
    expect((await say(ann, 'refund 500')).status).toBe('waiting');
    await say(ann, 'well?');
    expect(lastPrompt()).toMatch(/pending.*approval of: shop\.refund with {"amount":500}.*well\?$/s);
    expect(await storyOf(ann)).toEqual([
      'waiting: refund 500',
      'waiting: ',
      'succeeded: well?',
      'succeeded: Re: well?',
    ]);

    await decide(api);
    expect(lastPrompt()).not.toMatch(/pending|well\?/);
    await say(ann, 'and now?');
    expect(lastPrompt()).toMatch(/Re: well\?.*refund 500.*Done: refund-77.*and now\?$/s);
    expect((await storyOf(ann)).slice(0, 3)).toEqual([
      'succeeded: refund 500',
      'succeeded: Done: refund-77',
      'succeeded: well?',
    ]);

    await say(ann, 'refund 600', 'alone');
    await decide(api);
    await say(ann, 'thanks', 'alone');
    expect(lastPrompt()).toBe('refund 600\nDone: refund-77\nthanks');
  });

  test('a run that waits before it reads its conversation is not told of itself, and a no is told without its comment', async () => {
    await api.put('/v1/apps/bot', ASKS_FIRST);
    await say(ann, 'one');
    await decide(api, false);
    await say(ann, 'two');
    await decide(api);
    expect(lastPrompt()).toMatch(/^one\n\[[^\n]*was not approved[^\n]*\]\ntwo$/);
    expect(lastPrompt()).not.toContain('staff-only');
  });

  test('a turn that failed or was cancelled after an unsafe call is in the history, with that call', async () => {
    const failed = await say(ann, 'refund 13');
    const calls = shop.calls.length;
    const { id } = await ann.start({ app: 'bot', input: 'stall 7', conversation: 'c' });
    await until(() => shop.calls.length > calls);
    await ann.post(`/v1/runs/${id}/cancel`);
    await say(ann, 'well?');
    expect(lastPrompt()).toMatch(
      /shop\.refund was called with {"amount":13} and took effect.*refund-77.*shop\.stall.*may have taken effect/s,
    );
    expect((await storyOf(ann)).slice(0, 4)).toEqual([
      'failed: refund 13',
      'failed: ',
      'cancelled: stall 7',
      'cancelled: ',
    ]);

    model.reply = () => 'Refunded after all.';
    await api.post(`/v1/runs/${failed.id}/retry?wait=50`);
    expect((await storyOf(ann)).slice(0, 3)).toEqual([
      'succeeded: refund 13',
      'succeeded: Refunded after all.',
      'cancelled: stall 7',
    ]);
  });

  test('a run that was waiting does not bring its deleted conversation back', async () => {
    await say(ann, 'refund 500');
    await ann.call('DELETE', '/v1/conversations/c');
    expect((await decide(api)).status).toBe('succeeded');
    expect((await ann.get('/v1/conversations')).items).toEqual([]);
  });

  test('the runs of a deleted conversation read nothing of a new one that has its id', async () => {
    await say(ann, 'old');
    const waiting = await say(ann, 'refund 500');
    await ann.call('DELETE', '/v1/conversations/c');
    await say(ann, 'fresh');
    await say(ann, 'next');
    expect(lastPrompt()).toBe('fresh\nRe: fresh\nnext');
    expect(await storyOf(ann, '?limit=2')).toEqual(['succeeded: fresh', 'succeeded: Re: fresh']);
    expect(JSON.stringify(await api.get(`/v1/runs/${waiting.id}/steps`))).not.toContain('fresh');
    await decide(api);
    expect(lastPrompt()).toMatch(/^refund 500/);

    await ann.call('DELETE', '/v1/conversations/c');
    expect((await ann.request('GET', '/v1/conversations/c/messages')).status).toBe(404);
    const { id } = await ann.start({ app: 'bot', input: 'hang', conversation: 'c' });
    expect((await ann.get('/v1/conversations')).items).toMatchObject([{ title: 'hang' }]);
    await ann.post(`/v1/runs/${id}/cancel`);
  });

  test('nor does one that had not yet read its conversation when that was deleted', async () => {
    await api.put('/v1/apps/bot', ASKS_FIRST);
    await say(ann, 'old');
    await ann.call('DELETE', '/v1/conversations/c');
    await addBot(api, shop);
    await say(ann, 'fresh');
    await decide(api);
    expect(lastPrompt()).toBe('old');
  });

  test('a run that waits before it reads its conversation is given no summary of later turns', async () => {
    model.reply = (request) => (request.prompt === 'long' ? 'word '.repeat(26_000) : 'Fine.');
    await say(ann, 'one');
    await api.put('/v1/apps/bot', ASKS_FIRST);
    await say(ann, 'two');
    await addBot(api, shop);
    for (const input of ['long', 'long', 'later']) await say(ann, input);
    expect(lastPrompt()).toMatch(/^A summary/);
    await decide(api);
    expect(lastPrompt()).toBe('one\nFine.\ntwo');
  });

  test('a run that was waiting does not bring back a summary of a turn that has been erased', async () => {
    const { reply } = model;
    model.reply = (request) => {
      if (systemOf(request).startsWith('Summarise')) return request.prompt.includes('my-card') ? 'my-card' : 'Talk.';
      return request.prompt === 'long' ? 'word '.repeat(26_000) : reply(request);
    };
    const mistake = await say(ann, 'my-card');
    for (const input of ['long', 'long', 'refund 500']) await say(ann, input);
    expect(lastPrompt()).toMatch(/^A summary.*my-card/s);
    await stack.sdk(api).runs.erase(mistake.id);
    await decide(api);
    await say(ann, 'next');
    expect(lastPrompt()).toMatch(/^A summary/);
    expect(lastPrompt()).not.toContain('my-card');
  });

  test('a retried run brings back neither its message nor a summary of a conversation that has been deleted', async () => {
    const { reply } = model;
    model.reply = (request) => {
      if (systemOf(request).startsWith('Summarise')) return request.prompt.includes('my-card') ? 'my-card' : 'Talk.';
      return request.prompt === 'long' ? 'word '.repeat(26_000) : reply(request);
    };
    for (const input of ['my-card', 'long', 'long']) await say(ann, input);
    const failed = await say(ann, 'fail');
    expect(lastPrompt()).toMatch(/^A summary.*my-card/s);
    await ann.call('DELETE', '/v1/conversations/c');
    model.reply = () => 'Fine.';
    expect((await api.post(`/v1/runs/${failed.id}/retry?wait=50`)).status).toBe('succeeded');
    await say(ann, 'next');
    expect(lastPrompt()).toBe('next');
  });

  test("an erased run leaves its conversation, and an erased user's words are in no store", async () => {
    const planted = `planted-${database}`;
    const user = await tokenOf(`${planted}-name`);
    const kept = await say(ann, 'kept-words');
    const mistake = await say(user, `${planted}-card`);
    const large = await say(user, `${planted} ${'x'.repeat(70_000)}`, 'large', { metadata: { planted } });
    const file = await user.post(`/v1/files?name=${planted}.txt`, `${planted} receipt`);
    const second = await say(user, `${planted} second`, 'c', { attachments: [file.id] });
    expect(lastPrompt()).toContain(`${planted} receipt`);
    await api.put('/v1/test-sets/set', { app: 'bot', checks: [], cases: [{ id: 'own', input: 'written' }] });
    for (const { id } of [mistake, kept, large]) await api.post('/v1/test-sets/set/cases', { run_id: id });
    const caseIds = async () => (await api.get('/v1/test-sets/set')).body.cases.map(({ id }: Body) => id);
    await stack.sdk(api).runs.erase(mistake.id);
    expect(await caseIds()).toEqual(['own', kept.id, large.id]);
    expect((await user.request('GET', `/v1/runs/${mistake.id}`)).status).toBe(404);
    expect((await user.get('/v1/conversations')).items[0].title).toBe(`${planted} second`);
    await say(user, 'third');
    expect(lastPrompt()).not.toContain('-card');

    const tested = await api.post('/v1/apps/bot/tests?wait=50', { test_set: 'set' });
    await archived(tested.id);
    await archived(second.id);
    await user.post(`/v1/runs/${second.id}/feedback`, { score: 0, comment: planted });
    await api.post(`/v1/runs/${second.id}/replay?wait=50`);
    await say(user, `refund 500 ${planted}`);
    const late = gate();
    model.reply = () => late.opened.then(() => planted);
    const asked = model.requests.length;
    for (const input of [planted, `${planted} queued`]) await user.start({ app: 'bot', input, conversation: 'c' });
    await until(() => model.requests.length > asked);
    const usage = (await api.get('/v1/usage')).items;
    const byUser = async (by = 'user') => (await api.get(`/v1/usage?by=${by}`)).items;
    expect(await byUser()).toMatchObject([
      { key: 'ann', runs: 1, input_tokens: expect.any(Number) },
      { key: `${planted}-name`, runs: 7 },
    ]);
    await until(async () => (await everythingIn(stack)).includes(planted));

    await stack.sdk(api).users.erase(`${planted}-name`);
    late.open();
    await until(async () => !(await everythingIn(stack)).includes(planted));
    await until(async () => (await everythingIn(stack)).includes('kept-words'));
    await until(async () => (await api.get('/v1/runs')).items.length === 1);
    expect(await caseIds()).toEqual(['own', kept.id]);
    expect(JSON.stringify(await api.get('/v1/test-sets/set/versions'))).not.toContain(planted);
    expect((await api.get('/v1/runs')).items).toMatchObject([{ id: kept.id }]);
    expect((await api.get('/v1/approvals')).items).toEqual([]);
    expect((await api.get('/v1/usage')).items).toMatchObject([{ runs: usage[0].runs }]);
    const [erased, left] = await byUser('user,app');
    expect([erased.key, erased.runs, left.key]).toEqual([['(erased)', 'bot'], 7, ['ann', 'bot']]);
    expect(erased.input_tokens + left.input_tokens).toBeGreaterThanOrEqual(
      usage[0].input_tokens - tested.usage.input_tokens,
    );
  });
});

test("a user's conversation outlives its runs, and expires in its own time", async () => {
  const stack = await Stack.start({ env: { GEARBOX_ARCHIVE_AFTER_SECONDS: '0.1', GEARBOX_RETENTION_SECONDS: '0.5' } });
  try {
    await stack.addModels(model.url);
    await addBot(stack, shop);
    const { id } = await say(stack, 'one', 'c', { user: 'ann' });
    await until(async () => (await stack.request('GET', `/v1/runs/${id}`)).status === 404);
    expect(await storyOf(stack, '?user=ann')).toHaveLength(2);
    await stack.startWorker('llm', { GEARBOX_CONVERSATION_RETENTION_SECONDS: '0.1' });
    await until(async () => (await stack.get('/v1/conversations')).items.length === 0);
  } finally {
    await stack.stop();
  }
});

describe("a deleted conversation's count of turns", () => {
  const SHORT_RETENTION = { GEARBOX_RETENTION_SECONDS: '0.3' };
  let stack: Stack;
  let history: Awaited<ReturnType<typeof openDatabase<Tables>>>;
  const stored = async () => (await history.selectFrom('conversations').select('id').execute()).length;
  afterEach(() => Promise.all([history.destroy(), stack.stop()]));

  async function startWithOldTurn(env = {}) {
    stack = await Stack.start({ env: { GEARBOX_ARCHIVE_AFTER_SECONDS: '0.1', ...env } });
    history = await openDatabase<Tables>({ GEARBOX_DATA_DIR: stack.env.GEARBOX_DATA_DIR! });
    await stack.addModels(model.url);
    await addBot(stack, shop);
    await say(stack, 'old', 'c', { user: 'ann' });
  }

  /** What the waiting run is shown once the retention has passed, and a new conversation has taken the id. */
  async function promptAfterRetention() {
    await say(stack, 'later', 'idle');
    await until(async () => (await stack.request('GET', '/v1/conversations/idle/messages')).status === 404);
    await until(async () => (await stored()) < 2);
    await say(stack, 'fresh', 'c', { user: 'ann' });
    await decide(stack);
    return lastPrompt();
  }

  test('stays while one of its runs waits, and then goes', async () => {
    await startWithOldTurn(SHORT_RETENTION);
    await say(stack, 'refund 500', 'c', { user: 'ann' });
    await stack.call('DELETE', '/v1/conversations/c?user=ann');
    expect(await promptAfterRetention()).toMatch(/^refund 500/);
    await stack.call('DELETE', '/v1/conversations/c?user=ann');
    await until(async () => (await stored()) === 0);
  });

  test('stays for a run that was retried after the deletion, and then waits', async () => {
    await startWithOldTurn();
    const { reply } = model;
    model.reply = () => ({ status: 400 });
    const failed = await say(stack, 'refund 500', 'c', { user: 'ann' });
    model.reply = reply;
    await stack.call('DELETE', '/v1/conversations/c?user=ann');
    expect((await stack.post(`/v1/runs/${failed.id}/retry?wait=50`)).status).toBe('waiting');
    await stack.startWorker('llm', SHORT_RETENTION);
    expect(await promptAfterRetention()).toMatch(/^refund 500/);
  });
});
