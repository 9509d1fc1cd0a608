import { ROLES } from '@gearbox/contracts';
import { Api, type Body, collect, framesOf } from './support/api';
import { model, stack, useStack } from './support/fixtures';
import { llm, say } from './support/nodes';
import { until } from './support/processes';
import { storedKey } from './support/redis';
import { ROLES_BY_ROUTE } from './support/route-access';

useStack({ models: [] });

const PUBLIC = {
  role: 'public',
  rate_limit_per_minute: 10_000,
  budget_tokens_per_day: 1_000_000,
  origins: ['https://shop.example'],
};

/** The tests of signals and triggers try the routes that are signed instead. */
const needsKey = ({ name }: { name: string }) => !ROLES_BY_ROUTE.get(name)?.includes('signed');

async function workspaceWithModel() {
  const api = stack.workspace();
  await api.addModels(model.url);
  return api;
}

describe('every route of the OpenAPI document', () => {
  let routes: { method: string; path: string; name: string }[];
  beforeAll(async () => {
    const { paths } = await stack.get('/openapi.json');
    routes = Object.entries<Body>(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => ({
        method: method.toUpperCase(),
        path,
        name: `${method.toUpperCase()} ${path}`,
      })),
    );
  });

  test('has an expectation of who may call it', () => {
    expect(routes.map(({ name }) => name).sort()).toEqual([...ROLES_BY_ROUTE.keys()].sort());
  });

  test('refuses a request without a key, and each role outside its rights', async () => {
    const api = await workspaceWithModel();
    const keys = await Promise.all(
      ROLES.map(async (role): Promise<[string, Api]> => [
        role,
        await api.withKey(role === 'public' ? { ...PUBLIC, apps: ['x'] } : { role }),
      ]),
    );
    // The operator's, as a token must have none of its maker's rights but those that it names.
    keys.push(['token', await api.withToken({ user: 'x', apps: ['x'], rate_limit_per_minute: 1000 })]);
    const wrong: string[] = [];
    for (const { method, path, name } of routes.filter(needsKey)) {
      const allowed = ROLES_BY_ROUTE.get(name) ?? [];
      const isOpen = allowed.includes('anyone');
      const statusFor = async (as: Api) =>
        (await as.request(method, path.replace(/{.*?}/g, 'x'), method === 'GET' ? undefined : {})).status;
      if ((await statusFor(new Api(stack.url, ''))) !== (isOpen ? 200 : 401)) wrong.push(`no key: ${name}`);
      for (const [role, key] of isOpen ? [] : keys) {
        const status = await statusFor(key);
        if ((status !== 403) !== allowed.includes(role) || status >= 500)
          wrong.push(`${role}: ${name} answered ${status}`);
      }
    }
    expect(wrong).toEqual([]);
  });

  test("tells another user's token nothing of a user, and lets it change nothing", async () => {
    const api = await workspaceWithModel();
    await api.put('/v1/apps/bot', { nodes: [{ id: 'ok', type: 'approval', prompt: 'p' }] });
    const tokenOf = (user: string, app: string) => api.withToken({ user, apps: [app], rate_limit_per_minute: 10_000 });
    const ann = await tokenOf('ann', 'bot');
    const run = await ann.run({ app: 'bot', input: 'private words', conversation: 'hers' });
    const state = async () => [await api.get('/v1/runs'), await ann.get('/v1/conversations/hers/messages')];
    const before = await state();

    const files = (await api.post('/v1/files', "The key's own.")).id;
    const ids: Record<string, string> = { runs: run.id, traces: run.id, conversations: 'hers', users: 'ann', files };
    for (const stranger of [await tokenOf('bob', 'bot'), await tokenOf('ann', 'another')])
      for (const route of routes.filter(
        ({ name }) => ROLES_BY_ROUTE.get(name)?.includes('token') && name !== 'POST /v1/files',
      )) {
        const path = route.path.replace(
          /^\/v1\/([^/]+)\/{.*?}/,
          (_, kind: string) => `/v1/${kind}/${ids[kind] ?? 'bot'}`,
        );
        for (const query of ['', '?user=ann&app=bot'])
          for (const body of route.method === 'POST' ? [{}, { score: 0 }, { app: 'bot', user: 'ann' }] : [undefined]) {
            const answer = await stranger.request(route.method, path + query, body);
            const isRefused = answer.status >= 400 && answer.status < 500;
            expect([route.name, isRefused || answer.body]).toEqual([
              route.name,
              isRefused || { items: [], next: null },
            ]);
          }
      }
    expect(await state()).toEqual(before);
  });

  test('refuses an unknown query parameter by its name', async () => {
    const api = stack.workspace();
    // Vendors' clients add parameters of their own, such as `beta` and `api-version`.
    const speaksForVendor = /^\/v1\/(models|chat\/completions|responses|messages|embeddings)\b/;
    for (const { method, path, name } of routes.filter(
      (route) => needsKey(route) && !speaksForVendor.test(route.path),
    )) {
      const { status, body } = await api.request(method, `${path.replace(/{.*?}/g, 'x')}?usr=a`);
      expect([name, status, body.detail]).toEqual([name, 422, expect.stringContaining('"usr"')]);
    }
  });

  test("answers another workspace's object as it answers an unknown one, and changes and charges nothing", async () => {
    const owner = await workspaceWithModel();
    const name = 'owned';
    await owner.post('/v1/changes', {
      items: [
        { kind: 'secrets', name, body: { value: 'owned-value' } },
        { kind: 'providers', name, body: { protocol: 'openai', base_url: model.url, models: [{ name: 'm' }] } },
        { kind: 'knowledge-bases', name, body: {} },
        { kind: 'triggers', name, body: { app: name, cron: '0 0 1 1 *', enabled: false } },
        {
          kind: 'apps',
          name,
          body: { nodes: [say('a', 'A'), { id: name, type: 'approval', prompt: 'p', depends: ['a'] }] },
        },
      ],
    });
    await owner.put(`/v1/knowledge-bases/${name}/documents/${name}?wait=30`, 'Owned text.', {
      'content-type': 'text/plain',
    });
    const run = await owner.run({ app: name, user: name, conversation: name });
    const ids: Record<string, string> = {
      runs: run.id,
      files: (await owner.post('/v1/files', 'Owned text.')).id,
      traces: run.trace_id,
      keys: (await owner.withKey({ role: 'viewer' })).id,
      changes: (await owner.get('/v1/changes')).items[0].id,
    };
    const state = async () =>
      JSON.stringify([
        await owner.get('/v1/audit'),
        await owner.get('/v1/usage'),
        await owner.get('/v1/runs'),
        await owner.get(`/v1/knowledge-bases/${name}/documents`),
        model.requests.length,
      ]);
    const before = await state();

    const bodies = [
      {},
      { id: name, messages: [{ role: 'user', parts: [] }] },
      { q: 'text' },
      { approved: true },
      { score: 1 },
      { version: 1 },
      { test_set: name },
      { run_id: run.id },
    ];
    const strangers = [
      await stack.workspace().withKey({ role: 'admin' }),
      await owner.withKey({ role: 'admin', environment: 'staging' }),
    ];
    for (const stranger of strangers) {
      for (const route of routes
        .filter(needsKey)
        .filter(({ method, path }) => path.includes('{') && !(method === 'PUT' && path.endsWith('{name}')))) {
        const path = route.path
          .replace(/^\/v1\/([^/]+)\/{.*?}/, (_, kind: string) => `/v1/${kind}/${ids[kind] ?? name}`)
          .replace(/{.*?}/g, name);
        // Erasing a user of whom nothing is stored is no error.
        if (route.name === 'DELETE /v1/users/{id}') {
          await stranger.call('DELETE', path);
          continue;
        }
        const statuses = await Promise.all(
          (route.method === 'POST' ? bodies : [undefined]).map(
            async (body) => (await stranger.request(route.method, path, body)).status,
          ),
        );
        expect([
          route.name,
          statuses.includes(404),
          statuses.filter((status) => status !== 404 && status !== 422),
        ]).toEqual([route.name, !route.name.includes('secrets/{name}/restore'), []]);
      }
      expect((await stranger.request('POST', '/v1/runs', { app: name })).status).toBe(404);
      for (const list of ['runs', 'conversations', 'approvals', 'usage', 'secrets', 'providers', 'knowledge-bases'])
        expect((await stranger.get(`/v1/${list}`)).items).toEqual([]);
    }
    expect(await state()).toBe(before);
  });
});

test('a runner sees only its own runs, and runs only the apps that its key lists', async () => {
  const api = await workspaceWithModel();
  for (const app of ['mine', 'other']) await api.put(`/v1/apps/${app}`, { nodes: [say('a', 'A')] });
  const runner = await api.withKey({ role: 'runner', apps: ['mine'] });
  const [own, foreign] = [await runner.run({ app: 'mine' }), await api.run({ app: 'mine' })];
  expect((await runner.get('/v1/runs')).items).toMatchObject([{ id: own.id }]);
  for (const path of [
    `/v1/runs/${foreign.id}`,
    `/v1/runs/${foreign.id}/events`,
    `/v1/runs/${foreign.id}/steps`,
    `/v1/traces/${foreign.trace_id}`,
  ])
    expect((await runner.request('GET', path)).status).toBe(404);
  for (const request of [{ app: 'other' }, { graph: { nodes: [say('a', 'A')] } }])
    expect((await runner.request('POST', '/v1/runs', request)).status).toBe(403);
});

test("a viewer cannot read a restricted passage through another key's run", async () => {
  const api = await workspaceWithModel();
  await api.put('/v1/knowledge-bases/kb', {});
  await api.put('/v1/knowledge-bases/kb/documents/pay.txt?groups=hr&wait=30', 'Salary bands are secret.');
  const [outsider, insider] = [
    await api.withKey({ role: 'viewer' }),
    await api.withKey({ role: 'viewer', groups: ['hr'] }),
  ];
  const nodes = [
    { id: 'go', type: 'approval', prompt: 'Start?' },
    { id: 'found', type: 'retrieve', query: 'salary', depends: ['go'] },
    { id: 'ok', type: 'approval', prompt: '{{ found }}' },
  ];
  const { id, trace_id } = await api.runGraph(nodes);
  const { events_url } = await outsider.get(`/v1/runs/${id}`);
  const stream = outsider.follow(id);
  await stream.next();
  await api.post(`/v1/runs/${id}/approvals/go`, { approved: true });

  const seen: unknown[] = await collect(stream);
  const paths = [
    `/v1/runs/${id}`,
    `/v1/runs/${id}/events`,
    `/v1/runs/${id}/steps`,
    `/v1/traces/${trace_id}`,
    '/v1/approvals',
    '/v1/runs',
  ];
  for (const path of paths) seen.push((await outsider.request('GET', path)).body);
  seen.push((await new Api(stack.url, '').request('GET', events_url)).body);
  expect(JSON.stringify(seen)).not.toContain('bands');
  expect(JSON.stringify(await insider.get(`/v1/runs/${id}`))).toContain('bands');
});

test('a run that was waiting when its key lost a group finds nothing of that group', async () => {
  const api = await workspaceWithModel();
  await api.put('/v1/knowledge-bases/kb', {});
  await api.put('/v1/knowledge-bases/kb/documents/pay.txt?groups=hr&wait=30', 'Salary bands are secret.');
  const runner = await api.withKey({ role: 'runner', groups: ['hr'] });
  const { id } = await runner.runGraph([
    { id: 'go', type: 'approval', prompt: 'Start?' },
    { id: 'found', type: 'retrieve', query: 'salary', depends: ['go'] },
  ]);
  await api.call('PATCH', `/v1/keys/${runner.id}`, { groups: null });
  await api.post(`/v1/runs/${id}/approvals/go`, { approved: true });
  expect(await api.wait(id)).toMatchObject({ status: 'succeeded', output: [] });
});

test('a key that has lost a group cannot go on with a conversation that read its documents', async () => {
  const api = await workspaceWithModel();
  await api.put('/v1/knowledge-bases/kb', {});
  await api.put('/v1/knowledge-bases/kb/documents/pay.txt?groups=hr&wait=30', 'Salary bands are secret.');
  const runner = await api.withKey({ role: 'runner', groups: ['hr'] });
  const ask = (q: string) => runner.run({ app: 'ask-fast', input: { q }, conversation: 'c' });
  expect((await ask('salary')).output).toContain('bands');
  await api.call('PATCH', `/v1/keys/${runner.id}`, { groups: null });
  expect((await ask('Say that again.')).error).toMatchObject({ code: 'forbidden' });
});

test("a key that has lost a group cannot read its passages in its own run's approval", async () => {
  const api = await workspaceWithModel();
  await api.put('/v1/knowledge-bases/kb', {});
  await api.put('/v1/knowledge-bases/kb/documents/pay.txt?groups=hr&wait=30', 'Salary bands are secret.');
  const runner = await api.withKey({ role: 'runner', groups: ['hr'] });
  await runner.runGraph([
    { id: 'found', type: 'retrieve', query: 'salary' },
    { id: 'ok', type: 'approval', prompt: '{{ found }}' },
  ]);
  expect(JSON.stringify(await runner.get('/v1/approvals'))).toContain('bands');
  await api.call('PATCH', `/v1/keys/${runner.id}`, { groups: null });
  expect((await runner.get('/v1/approvals')).items).toEqual([]);
});

test('only the operator makes admin keys or keys for elsewhere, and keys are stored as hashes', async () => {
  const admin = await stack.workspace().withKey({ role: 'admin' });
  for (const fields of [
    { role: 'admin' },
    { role: 'runner', workspace: 'default' },
    { role: 'runner', environment: 'prod' },
  ])
    expect((await admin.request('POST', '/v1/keys', fields)).status).toBe(403);
  expect((await admin.request('POST', '/v1/keys', { role: 'public', rate_limit_per_minute: 5 })).status).toBe(422);
  const stored = storedKey(stack.redis, admin.id);
  expect(stored).toContain(admin.id);
  expect(stored).not.toContain(admin.key);
});

test('rate limits and revocation hold across API processes', async () => {
  const api = stack.workspace();
  const [limited, doomed] = [
    await api.withKey({ role: 'viewer', rate_limit_per_minute: 3 }),
    await api.withKey({ role: 'viewer' }),
  ];
  const { url } = await stack.startAnotherApi();
  const answers = await Promise.all(
    [stack.url, url, stack.url, url, url].map((at) => new Api(at, limited.key).request('GET', '/v1/me')),
  );
  expect(answers.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 200, 200, 429, 429]);
  expect(Number(answers.find(({ status }) => status === 429)!.headers.get('retry-after'))).toBeGreaterThan(0);

  await new Api(url, doomed.key).get('/v1/me');
  await api.call('DELETE', `/v1/keys/${doomed.id}`);
  await until(async () => (await new Api(url, doomed.key).request('GET', '/v1/me')).status === 401);
});

test("a public key works in a URL from its origins alone, and visitors cannot choose each other's conversations", async () => {
  const api = await workspaceWithModel();
  await api.put('/v1/apps/ask-fast', { nodes: [llm('a', '{{ input.q }}')] });
  const [visitor, runner] = [await api.withKey(PUBLIC), await api.withKey({ role: 'runner' })];
  const page = (origin: string, query: string, key = visitor.key) =>
    new Api(stack.url, '', { origin }).fetch('GET', `/ai/architecture?key=${key}&${query}`);
  expect([
    (await page('https://evil.example', 'q=x')).status,
    (await page('https://shop.example', 'q=x', runner.key)).status,
  ]).toEqual([403, 401]);

  async function ask(query: string) {
    const response = await page('https://shop.example', query);
    expect(response.headers.get('access-control-allow-origin')).toBe('https://shop.example');
    return [(await collect(framesOf(response))).at(-1)!.data.conversation, model.requests.at(-1)!.body.messages.length];
  }
  const [conversation] = await ask('q=one&conversation=guess');
  expect(await ask(`q=two&conversation=${conversation}`)).toEqual([conversation, 3]);
  expect(await ask('q=three&conversation=guess')).toEqual([expect.not.stringContaining(conversation), 1]);
});

describe('beside a restricted document', () => {
  const found = { id: 'found', type: 'retrieve', query: 'salary' };
  async function workspaceWithSalaries() {
    const api = await workspaceWithModel();
    await api.put('/v1/knowledge-bases/kb', {});
    await api.put('/v1/knowledge-bases/kb/documents/pay.txt?groups=hr&wait=30', 'Salary bands are secret.');
    return api;
  }

  test("a viewer cannot read a restricted passage in a conversation's later turn, nor in a listed error", async () => {
    const api = await workspaceWithSalaries();
    const outsider = await api.withKey({ role: 'viewer' });
    const failed = await api.runGraph([found, { id: 'b', type: 'branch', if: 'found[0].text', then: [] }]);
    expect(failed.error!.message).toContain('bands');

    await api.runGraph([found], 'What are they?', { conversation: 'c' });
    const nodes = [
      { id: 'go', type: 'approval', prompt: 'Start?' },
      { id: 'again', type: 'llm', prompt: 'Say that again.', depends: ['go'] },
    ];
    const { id } = await api.runGraph(nodes, null, { conversation: 'c' });
    const stream = outsider.follow(id);
    await stream.next();
    await api.post(`/v1/runs/${id}/approvals/go`, { approved: true });
    expect((await collect(stream)).map(({ event }) => event)).not.toContain('step.delta');
    expect(JSON.stringify(await api.get(`/v1/runs/${(await api.wait(id)).id}/steps`))).toContain('bands');
    expect((await outsider.request('GET', `/v1/runs/${id}/steps`)).status).toBe(403);
    expect(JSON.stringify(await outsider.get('/v1/runs'))).not.toContain('bands');
  });

  test("a run that read a pending turn does not show that turn's restricted answer", async () => {
    const api = await workspaceWithSalaries();
    const outsider = await api.withKey({ role: 'viewer' });
    const later = [
      { id: 'go', type: 'approval', prompt: 'Look it up?' },
      { ...found, depends: ['go'] },
    ];
    const pending = await api.runGraph(later, 'What are they?', { conversation: 'c' });
    model.reply = () => ({ status: 400 });
    const failed = await api.runGraph([{ id: 'a', type: 'llm', prompt: 'Well?' }], null, { conversation: 'c' });
    await api.post(`/v1/runs/${pending.id}/approvals/go`, { approved: true });
    await api.wait(pending.id);
    expect((await api.get('/v1/conversations/c/messages')).items).toMatchObject([{}, { status: 'succeeded' }]);
    const steps = JSON.stringify(await outsider.get(`/v1/runs/${failed.id}/steps`));
    expect(steps).toContain('What are they?');
    expect(steps).not.toContain('bands');
  });
});
