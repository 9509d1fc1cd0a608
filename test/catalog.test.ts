import type { Api } from './support/api';
import { api, model, stack, useStack } from './support/fixtures';
import { gate } from './support/gate';
import { llm, say } from './support/nodes';
import { stopProcess, until } from './support/processes';

useStack({ env: { GEARBOX_MASTER_KEY: 'first' } });

const saying = (text: string) => ({ nodes: [say('a', text)] });
/** An app that needs no model. */
const constant = (output: string) => ({ nodes: [{ id: 'b', type: 'branch', if: 'true', then: [] }], output });

describe('versions', () => {
  test('only a change makes a version, which has an author and a diff and can be restored', async () => {
    const versions = [];
    for (const text of ['one', 'one', 'two']) versions.push((await api.put('/v1/apps/x', saying(text))).version);
    expect(versions).toEqual([1, 1, 2]);
    expect((await api.get('/v1/apps/x/versions')).items[0]).toMatchObject({
      version: 2,
      author: 'operator',
      diff: expect.stringMatching(/^-.*one.*\n\+.*two/m),
    });
    expect((await api.run({ app: 'x', version: 1 })).output).toBe('one');
    expect((await api.post('/v1/apps/x/restore', { version: 1 })).version).toBe(3);
    expect(await api.run({ app: 'x' })).toMatchObject({ output: 'one', version: 3 });
  });

  test('If-Match lets one of two writers through', async () => {
    await api.put('/v1/apps/x', saying('one'));
    const tag = (await api.request('GET', '/v1/apps/x')).headers.get('etag')!;
    const answers = await Promise.all(
      ['a', 'b'].map((text) => api.request('PUT', '/v1/apps/x', saying(text), { 'if-match': tag })),
    );
    expect(answers.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 412]);
  });

  test('If-Match: * replaces an object, and creates none', async () => {
    const replace = async () => (await api.request('PUT', '/v1/apps/x', saying('two'), { 'if-match': '*' })).status;
    expect(await replace()).toBe(412);
    await api.put('/v1/apps/x', saying('one'));
    expect(await replace()).toBe(200);
    await api.request('DELETE', '/v1/apps/x');
    expect(await replace()).toBe(412);
  });

  test('a running run keeps its versions, and the next one sees the change on any API process', async () => {
    const other = Object.assign(await stack.startAnotherApi(), { headers: api.headers });
    const held = gate();
    model.reply = ({ prompt }) => held.opened.then(() => prompt);
    await api.put('/v1/apps/inner', saying('old'));
    await api.put('/v1/apps/outer', {
      nodes: [say('a', 'wait'), { id: 'sub', type: 'agent', app: 'inner', depends: ['a'] }],
    });
    const { id } = await other.start({ app: 'outer' });
    await api.put('/v1/apps/inner', saying('new'));
    held.open();
    expect([(await other.run({ app: 'outer' })).output, (await api.wait(id)).output]).toEqual(['new', 'old']);
  });

  test('several changes apply together or not at all', async () => {
    const items = [
      { kind: 'apps', name: 'outer', body: { nodes: [{ id: 's', type: 'agent', app: 'inner' }] } },
      { kind: 'apps', name: 'inner', body: saying('in') },
    ];
    const broken = { kind: 'apps', name: 'broken', body: { nodes: [say('a', 'x', ['ghost'])] } };
    expect((await api.request('POST', '/v1/changes', { items: [...items, broken] })).body.errors).toMatchObject([
      { code: 'missing_dependency' },
    ]);
    expect((await api.post('/v1/changes', { items, dry_run: true })).items).toMatchObject([
      { action: 'created' },
      { action: 'created' },
    ]);
    expect((await api.request('GET', '/v1/apps/inner')).status).toBe(404);
    await api.post('/v1/changes', { items });
    expect((await api.run({ app: 'outer' })).output).toBe('in');
  });

  test('what is in use cannot be deleted, and its users are named', async () => {
    await api.put('/v1/secrets/key', { value: 'secret-value' });
    await api.put('/v1/providers/test', {
      protocol: 'openai',
      base_url: model.url,
      key_alias: 'key',
      models: [{ name: 'm' }],
    });
    await api.put('/v1/apps/x', saying('x'));
    expect((await api.request('DELETE', '/v1/providers/test')).body).toMatchObject({ status: 409, users: ['apps/x'] });
    expect((await api.request('DELETE', '/v1/secrets/key')).body).toMatchObject({
      status: 409,
      users: ['providers/test'],
    });
    for (const path of ['apps/x', 'providers/test', 'secrets/key']) await api.call('DELETE', `/v1/${path}`);
    expect((await api.request('POST', '/v1/runs', { app: 'x' })).status).toBe(404);
  });

  test('an ambiguous default is refused by the name of its setting', async () => {
    await api.addModels(model.url, [{ name: 'm' }, { name: 'n' }]);
    expect((await api.request('POST', '/v1/runs', { graph: saying('x') })).body).toMatchObject({
      status: 422,
      detail: expect.stringContaining('chat_model'),
    });
    await api.put('/v1/settings/defaults', { chat_model: 'n' });
    await api.run({ graph: saying('x') });
    expect(model.requests[0]!.model).toBe('n');
  });
});

describe('prod', () => {
  let first: Api;
  let second: Api;
  beforeEach(
    async () =>
      ([first, second] = [
        await api.withKey({ role: 'admin', environment: 'prod' }),
        await api.withKey({ role: 'admin', environment: 'prod' }),
      ]),
  );
  const approved = async (proposal: Promise<{ change_id: string }>) =>
    second.post(`/v1/changes/${(await proposal).change_id}/approve`);

  test('a change waits for a different admin, is decided once, and leaves an audit trail', async () => {
    const { status, body } = await first.request('PUT', '/v1/apps/x', constant('one'));
    expect([status, (await first.request('GET', '/v1/apps/x')).status]).toEqual([202, 404]);
    expect((await second.get('/v1/changes?status=pending')).items).toMatchObject([
      { id: body.change_id, items: [{ kind: 'apps', diff: expect.stringContaining('+output: one') }] },
    ]);
    const decide = async (key: Api, verb: string) =>
      (await key.request('POST', `/v1/changes/${body.change_id}/${verb}`)).status;
    expect([await decide(first, 'approve'), await decide(second, 'approve'), await decide(second, 'reject')]).toEqual([
      403, 200, 409,
    ]);
    expect((await first.run({ app: 'x' })).output).toBe('one');
    expect((await first.get('/v1/audit')).items.map(({ action }: { action: string }) => action)).toEqual([
      'approved',
      'proposed',
      'key_created',
      'key_created',
    ]);
  });

  test('a change that another has overtaken is not applied', async () => {
    const slow = await first.put('/v1/apps/x', constant('slow'));
    await approved(first.put('/v1/apps/x', constant('quick')));
    expect((await second.request('POST', `/v1/changes/${slow.change_id}/approve`)).status).toBe(409);
  });

  test('promotion waits for approval, and rollback never does', async () => {
    await approved(first.put('/v1/apps/x', constant('one')));
    await approved(first.put('/v1/apps/x?canary=5', constant('two')));
    await approved(first.post('/v1/apps/x/promote'));
    expect((await first.run({ app: 'x' })).output).toBe('two');
    expect((await first.request('POST', '/v1/apps/x/rollback')).status).toBe(200);
    expect((await first.run({ app: 'x' })).output).toBe('one');
  });

  test('objects are copied from the environment before, and a proposed secret is stored only encrypted', async () => {
    await api.put('/v1/apps/x', constant('from dev'));
    await approved(first.post('/v1/changes/copy', { from: 'dev', items: [{ kind: 'apps', name: 'x' }] }));
    expect((await first.run({ app: 'x' })).output).toBe('from dev');

    const proposal = await first.put('/v1/secrets/s', { value: 'proposed-value' });
    expect(
      stack.redis.command('LRANGE', `gb:{${api.headers['gearbox-workspace']}}:prod:catalog:log`, '0', '-1'),
    ).toMatch(/^(?!.*proposed-value).*"proposed"/s);
    await approved(Promise.resolve(proposal));
    expect(await first.put('/v1/secrets/s', { value: 'proposed-value' })).toEqual({
      name: 's',
      version: 1,
      warnings: [],
    });
  });
});

describe('canaries', () => {
  test('both versions are compared, and a conversation stays with one', async () => {
    await api.put('/v1/apps/x', saying('one'));
    await api.put('/v1/apps/x?canary=50', saying('two'));
    const runs = await Promise.all(
      Array.from({ length: 40 }, (_, index) => api.run({ app: 'x', conversation: `c${index % 20}` })),
    );
    expect(runs.slice(20).map(({ version }) => version)).toEqual(runs.slice(0, 20).map(({ version }) => version));
    const onCanary = runs.filter(({ version }) => version === 2);
    for (const score of [0, 0.5]) await api.post(`/v1/runs/${onCanary[0]!.id}/feedback`, { score });
    expect(await api.get('/v1/apps/x/release')).toMatchObject({
      stable: { version: 1, runs: 40 - onCanary.length, completion_rate: 1, score: null },
      canary: {
        version: 2,
        runs: onCanary.length,
        latency_ms: { p50: expect.any(Number), p95: expect.any(Number) },
        score: 0.5,
      },
    });
  });

  test("users' conversations are shared out although they all have one id", async () => {
    await api.put('/v1/apps/x', saying('one'));
    await api.put('/v1/apps/x?canary=50', saying('two'));
    const runs = await Promise.all(
      Array.from({ length: 30 }, (_, index) => api.start({ app: 'x', user: `u${index}`, conversation: 'main' })),
    );
    expect(new Set(runs.map(({ version }) => version))).toEqual(new Set([1, 2]));
  });

  test("a version's mean cost leaves out runs that have not ended, and counts a retried one once", async () => {
    await api.addModels(model.url, [{ name: 'm', usd_per_million: { input: 1, output: 1 } }]);
    await api.put('/v1/apps/x', {
      nodes: [say('a', 'one'), { id: 'ok', type: 'approval', prompt: 'p', depends: ['a'] }],
    });
    const [{ id, usage }] = [await api.run({ app: 'x' }), await api.run({ app: 'x' })];
    await api.post(`/v1/runs/${id}/approvals/ok`, { approved: false });
    await api.post(`/v1/runs/${id}/retry`);
    await api.post(`/v1/runs/${id}/approvals/ok`, { approved: true });
    expect((await api.get('/v1/apps/x/release')).stable).toMatchObject({ runs: 1, cost_usd: usage.cost_usd });
  });

  test('a canary that fails rolls itself back, and the audit log says why', async () => {
    model.reply = ({ prompt }) => (prompt === 'bad' ? { status: 400 } : prompt);
    await api.put('/v1/apps/x', saying('good'));
    await api.put('/v1/apps/x?canary=30', saying('bad'));
    await until(async () => (await api.run({ app: 'x' })) && (await api.get('/v1/apps/x/release')).canary === null);
    expect((await api.get('/v1/audit')).items[0]).toMatchObject({
      author: 'gearbox',
      action: 'rolled_back',
      objects: ['apps/x'],
      reason: expect.stringMatching(/completed 0 of \d+ runs/),
    });
  });
});

describe('secrets and trust', () => {
  test.each([
    ['providers', { protocol: 'openai', base_url: 'https://user:pass@example.test', models: [{ name: 'm' }] }],
    ['providers', { protocol: 'openai', api_key: 'abc', models: [{ name: 'm' }] }],
    ['mcp-servers', { transport: 'http', endpoint: 'https://example.test/mcp?api_key=abc' }],
    ['mcp-servers', { transport: 'stdio', command: 'server', env: { GITHUB_TOKEN: 'abc' } }],
    ['mcp-servers', { transport: 'stdio', command: 'server', args: ['--api-key', 'abc'] }],
  ])('a literal credential is refused in %s %j', async (kind, body) => {
    expect((await api.request('PUT', `/v1/${kind}/x`, body)).status).toBe(422);
  });

  test('only the operator registers a process or a private address', async () => {
    const admin = await api.withKey({ role: 'admin' });
    expect((await admin.request('PUT', '/v1/mcp-servers/x', { transport: 'stdio', command: 'server' })).status).toBe(
      403,
    );
    expect(
      (
        await admin.request('PUT', '/v1/providers/x', {
          protocol: 'openai',
          base_url: model.url,
          models: [{ name: 'm' }],
        })
      ).status,
    ).toBe(403);
  });

  test('a changed secret reaches the next run, and survives a rotation of the master key', async () => {
    await api.put('/v1/providers/test', {
      protocol: 'openai',
      base_url: model.url,
      key_alias: 'key',
      models: [{ name: 'm' }],
    });
    const sentKey = async () => (await api.runGraph([llm('a', 'x')])) && model.requests.at(-1)!.headers.authorization;
    for (const value of ['first-value', 'second-value']) {
      await api.put('/v1/secrets/key', { value });
      expect(await sentKey()).toBe(`Bearer ${value}`);
    }
    expect(JSON.stringify([await api.get('/v1/secrets/key'), await api.get('/v1/secrets/key/versions')])).not.toContain(
      '-value',
    );

    await expect(stack.startWorker('llm', { GEARBOX_MASTER_KEY: 'second' })).rejects.toThrow(
      /^GEARBOX_MASTER_KEY is not the key/m,
    );
    await stopProcess(stack.workers[0]!);
    await stack.startWorker(undefined, { GEARBOX_MASTER_KEY: 'second', GEARBOX_PREVIOUS_MASTER_KEY: 'first' });
    expect(await sentKey()).toBe('Bearer second-value');
    await expect(stack.startWorker('llm')).rejects.toThrow(/GEARBOX_MASTER_KEY/);
  });

  test('a process refuses a Redis that evicts, or that holds a later format', async () => {
    await Promise.all([stack.api, ...stack.workers].map((child) => stopProcess(child)));
    stack.redis.command('HSET', 'gb:meta', 'format', '99');
    await expect(stack.startWorker('llm')).rejects.toThrow(/format 99/);
    stack.redis.command('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru');
    await expect(stack.startWorker('llm')).rejects.toThrow(/noeviction/);
  });
});
