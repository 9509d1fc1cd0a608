import { Api, collect } from './support/api';
import { api, model, stack, useStack } from './support/fixtures';
import { never } from './support/gate';
import { llm, say } from './support/nodes';
import { until } from './support/processes';
import { storedKey } from './support/redis';

useStack();

const statusOf = async (as: Api, method = 'GET', path = '/v1/me', body?: unknown) =>
  (await as.request(method, path, body)).status;
const rotated = async (id: string, body?: object, as = api) =>
  new Api(stack.url, (await as.post(`/v1/keys/${id}/rotate`, body)).key);

/** Resolves with a stream that is open, and that only its key's fate can end. */
async function openStream(as: Api) {
  model.reply = () => never;
  const { id, events_url } = await as.start({ graph: { nodes: [say('a', 'A')] } });
  const stream = as.follow(id);
  await stream.next();
  return { events_url: events_url!, closed: collect(stream).catch(() => []) };
}

test.each(['https://*.shop.example', 'shop.example', '*'])('the origin %s, which no page has, is refused', (origin) =>
  expect(api.withKey({ role: 'runner', origins: [origin] })).rejects.toThrow('write each origin in full'),
);

test('a key is refused where its headers ask for another place, and served where they name its own', async () => {
  const { key } = await api.withKey({ role: 'admin', environment: 'prod' });
  const asking = (headers: Record<string, string>) => new Api(stack.url, key, headers);
  expect(await statusOf(asking({ 'gearbox-environment': 'dev' }))).toBe(403);
  expect(await statusOf(asking({ 'gearbox-workspace': 'default' }))).toBe(403);
  expect(await statusOf(asking({ ...api.headers, 'gearbox-environment': 'prod' }))).toBe(200);
});

describe('changing a key', () => {
  test('keeps what is absent, removes what is null, takes effect and is audited', async () => {
    for (const app of ['a', 'b']) await api.put(`/v1/apps/${app}`, { nodes: [say('a', 'A')] });
    const runner = await api.withKey({ name: 'old', role: 'runner', apps: ['a'], budget_tokens_per_day: 0 });
    const { keys } = stack.sdk(api);
    const updated = await keys.update(runner.id, { name: 'new', budget_tokens_per_day: null });
    expect(updated).toMatchObject({ id: runner.id, name: 'new', apps: ['a'] });
    expect((await keys.list()).items).toEqual([updated]);
    expect((await runner.run({ app: 'a' })).status).toBe('succeeded');
    expect(await statusOf(runner, 'POST', '/v1/runs', { app: 'b' })).toBe(403);
    expect((await api.get('/v1/audit')).items[0]).toMatchObject({
      action: 'key_updated',
      key_before: { name: 'old', budget_tokens_per_day: 0 },
      key: updated,
    });

    await keys.revoke(runner.id);
    expect(await statusOf(api, 'PATCH', `/v1/keys/${runner.id}`, { name: 'back' })).toBe(404);
    expect((await api.get('/v1/usage?by=key')).items).toMatchObject([{ key: runner.id, name: 'new' }]);
    expect(await api.get('/v1/usage?by=key&format=csv')).toMatch(/,name\n.*,new\n$/);
  });

  test("cannot change its role, take away a public key's limits, or be an admin's doing to an admin", async () => {
    const admin = await api.withKey({ role: 'admin', rate_limit_per_minute: 1000 });
    const visitor = await api.withKey({ role: 'public', rate_limit_per_minute: 5, budget_usd_per_day: 1 });
    expect(await statusOf(admin, 'PATCH', `/v1/keys/${visitor.id}`, { role: 'admin' })).toBe(422);
    expect(await statusOf(admin, 'PATCH', `/v1/keys/${visitor.id}`, { budget_usd_per_day: null })).toBe(422);
    expect(await statusOf(admin, 'PATCH', `/v1/keys/${admin.id}`, { rate_limit_per_minute: null })).toBe(403);
  });

  test('loses none of several changes that come at once', async () => {
    const { id } = await api.withKey({ role: 'runner' });
    const changes = [{ name: 'n' }, { apps: ['a'] }, { groups: ['g'] }, { rate_limit_per_minute: 9 }];
    await Promise.all(changes.map((change) => api.call('PATCH', `/v1/keys/${id}`, change)));
    expect((await api.get('/v1/keys')).items).toMatchObject([Object.assign({}, ...changes)]);
  });

  test('ends the streams that were opened under its earlier lists', async () => {
    const runner = await api.withKey({ role: 'runner', groups: ['hr'] });
    const { closed } = await openStream(runner);
    await api.call('PATCH', `/v1/keys/${runner.id}`, { groups: [] });
    expect((await closed).map(({ event }) => event)).not.toContain('run.finished');
  });
});

describe('rotating a key', () => {
  test('keeps its runs and conversations, and ends the old secret with its streams and tokens', async () => {
    const old = await api.withKey({ role: 'runner' });
    const turn = { graph: { nodes: [llm('a', '{{ input }}')] }, input: 'hello', conversation: 'c' };
    const { id } = await old.run(turn);
    const { closed, events_url } = await openStream(old);
    const fresh = await rotated(old.id);
    await closed;
    expect([await statusOf(old), await statusOf(new Api(stack.url, ''), 'GET', events_url)]).toEqual([401, 401]);

    model.reset();
    const run = await fresh.get(`/v1/runs/${id}`);
    expect(await statusOf(new Api(stack.url, ''), 'GET', run.events_url)).toBe(200);
    await fresh.run(turn);
    expect(model.requests.at(-1)!.body.messages).toHaveLength(3);
    expect(storedKey(stack.redis, old.id)).not.toContain(fresh.key.slice(-43));
  });

  test('leaves the old secret its grace, which the next rotation and a revocation cut short', async () => {
    const first = await api.withKey({ role: 'viewer' });
    const second = await rotated(first.id, { grace_seconds: 3600 });
    expect([await statusOf(first), await statusOf(second)]).toEqual([200, 200]);
    const third = await rotated(first.id, { grace_seconds: 0.3 });
    expect(await statusOf(first)).toBe(401);
    await until(async () => (await statusOf(second)) === 401);
    const fourth = await rotated(first.id, { grace_seconds: 3600 });
    await api.call('DELETE', `/v1/keys/${first.id}`);
    expect([await statusOf(third), await statusOf(fourth)]).toEqual([401, 401]);
  });

  test("gives an admin its own new secret, but never another admin's, nor one for a secret that is replaced", async () => {
    const [admin, other] = [await api.withKey({ role: 'admin' }), await api.withKey({ role: 'admin' })];
    expect(await statusOf(admin, 'POST', `/v1/keys/${other.id}/rotate`)).toBe(403);
    expect((await (await rotated(admin.id, { grace_seconds: 3600 }, admin)).get('/v1/me')).id).toBe(admin.id);
    expect(await statusOf(admin, 'POST', `/v1/keys/${admin.id}/rotate`)).toBe(403);
  });
});
