import { writeFileSync } from 'node:fs';
import { TestMcpServer } from './doubles/mcp-server';
import type { Api, Body } from './support/api';
import { runCli } from './support/cli';
import { api, model, useStack } from './support/fixtures';
import { llm, say, tool } from './support/nodes';
import { until } from './support/processes';
import { Scratch } from './support/programs';

let shop: TestMcpServer;
let ann: Api & { id: string };
let bo: Api & { id: string };

useStack();
beforeAll(async () => {
  shop = await TestMcpServer.start({ tools: { look: { handler: () => 'seen' }, pay: { handler: () => 'paid' } } });
});
afterAll(() => shop.stop());
beforeEach(async () => {
  ann = await api.withKey({ name: 'Ann', role: 'admin', environment: 'prod' });
  bo = await api.withKey({ name: 'Bo', role: 'admin', environment: 'prod' });
});

/** An app that needs no model. */
const app = (output: string, description = 'plain') => ({
  description,
  nodes: [{ id: 'b', type: 'branch', if: 'true', then: [] }],
  output,
});
const approved = async (proposal: Promise<{ change_id: string }>) =>
  bo.post(`/v1/changes/${(await proposal).change_id}/approve`);
const pending = async () => (await bo.get('/v1/changes?status=pending')).items;
const statusOf = async (as: Api, method: string, path: string, body?: unknown) =>
  (await as.request(method, path, body)).status;

describe('a change is shown against what is served', () => {
  test('after a rollback, the diff holds what the version that was rolled back had changed', async () => {
    await approved(ann.put('/v1/apps/x', app('one', 'careful')));
    await approved(ann.put('/v1/apps/x', app('one', 'reckless')));
    await ann.post('/v1/apps/x/rollback');
    expect((await ann.request('PUT', '/v1/apps/x', app('3'), { 'if-match': '"2"' })).status).toBe(412);
    const proposal = ann.put('/v1/apps/x', app('three', 'reckless'));
    await proposal;
    const shown = {
      from_version: 1,
      to_version: 3,
      diff: expect.stringMatching(/-description: careful.*\+output: three/s),
    };
    expect(await pending()).toMatchObject([{ author_name: 'Ann', items: [shown] }]);
    expect((await approved(proposal)).items).toMatchObject([shown]);
    expect((await bo.get('/v1/changes')).items[0]).toMatchObject({ decided_by_name: 'Bo', items: [shown] });
    expect(await bo.get('/v1/apps/x')).toMatchObject({ author: ann.id, author_name: 'Ann' });
  });

  test('a canary, a stable release and a promotion each show their track, their share and what goes live', async () => {
    await approved(ann.put('/v1/apps/x', app('one')));
    const canary = ann.put('/v1/apps/x?canary=5', app('two'));
    await canary;
    await ann.put('/v1/apps/x', app('two'));
    expect(await pending()).toMatchObject([
      { items: [{ track: 'stable', percent: 100 }] },
      { items: [{ track: 'canary', percent: 5 }] },
    ]);
    await approved(canary);
    await ann.post('/v1/apps/x/promote');
    expect((await pending())[0].items).toMatchObject([
      { from_version: 1, to_version: 2, track: 'stable', diff: expect.stringContaining('-output: one\n+output: two') },
    ]);
  });

  test("saving the stable version's body ends the canary, and says so", async () => {
    await api.put('/v1/apps/x', app('one'));
    await api.put('/v1/apps/x?canary=50', app('two'));
    const scratch = new Scratch();
    writeFileSync(scratch.path('x.json'), JSON.stringify(app('one')));
    const { stdout, stderr } = await runCli(api, ['apply', scratch.path('x.json')]).finally(() => scratch.stop());
    expect([stdout, stderr]).toEqual([
      'updated   apps/x (version 1, after 2)\n',
      'warning: apps/x: this ends the canary, version 2.\n',
    ]);
    expect(await api.get('/v1/apps/x/release')).toMatchObject({ stable: { version: 1 }, canary: null });
  });

  test('a share that cannot be honoured is never passed over in silence', async () => {
    expect((await api.put('/v1/apps/x?canary=5', app('one'))).warnings).toEqual([expect.stringContaining('every run')]);
    expect(await statusOf(api, 'PUT', '/v1/apps/ask-fast?canary=5', app('mine'))).toBe(409);
    for (const query of ['canary=', 'draft='])
      expect(await statusOf(api, 'PUT', `/v1/apps/x?${query}`, app('untried'))).toBe(422);
    const items = [{ kind: 'apps', name: 'ask-fast', body: app('mine') }];
    expect((await api.post('/v1/changes', { items, dry_run: true })).items[0].diff).toMatch(/^-.*type: llm/m);
  });

  test('an item that changed nothing when it was proposed cannot undo what came after', async () => {
    await approved(ann.put('/v1/apps/x', app('one')));
    const items = ['x', 'y'].map((name) => ({ kind: 'apps', name, body: app('one') }));
    const { change_id } = await ann.post('/v1/changes', { items });
    await approved(ann.put('/v1/apps/x', app('mended')));
    expect(await statusOf(bo, 'POST', `/v1/changes/${change_id}/approve`)).toBe(409);
    expect((await bo.run({ app: 'x' })).output).toBe('mended');
  });
});

describe('an action names the version that its caller saw', () => {
  test('promotion and rollback', async () => {
    for (const [query, output] of Object.entries({ '': 'one', '?canary=5': 'two', '?canary=6': 'three' }))
      await api.put(`/v1/apps/x${query}`, app(output));
    for (const action of ['promote', 'rollback'])
      expect(await statusOf(api, 'POST', `/v1/apps/x/${action}`, { version: 2 })).toBe(409);
    await api.post('/v1/apps/x/promote', { version: 3 });
    expect((await api.post('/v1/apps/x/rollback', { version: 3 })).version).toBe(1);
    expect(await statusOf(api, 'POST', '/v1/apps/x/rollback', { version: 3 })).toBe(409);
  });

  test('a rollback just after the canary has rolled itself back leaves the stable version alone', async () => {
    model.reply = ({ prompt }) => (prompt === 'bad' ? { status: 400 } : prompt);
    for (const text of ['old', 'good']) await api.put('/v1/apps/x', { nodes: [say('a', text)] });
    await api.put('/v1/apps/x?canary=40', { nodes: [say('a', 'bad')] });
    await until(async () => (await api.run({ app: 'x' })) && (await api.get('/v1/apps/x/release')).canary === null);
    for (const body of [undefined, { version: 3 }])
      expect(await statusOf(api, 'POST', '/v1/apps/x/rollback', body)).toBe(409);
    expect((await api.get('/v1/apps/x')).version).toBe(2);
    expect((await api.post('/v1/apps/x/rollback', { version: 2 })).version).toBe(1);
  });

  test('a copy, on both sides', async () => {
    await api.put('/v1/apps/x', app('one'));
    const copy = (item: object, dry_run = false) =>
      ann.request('POST', '/v1/changes/copy', { from: 'dev', items: [{ kind: 'apps', name: 'x', ...item }], dry_run });
    expect((await copy({}, true)).body.items).toMatchObject([{ source_version: 1, from_version: null }]);
    await api.put('/v1/apps/x', app('two'));
    const answers = [{ version: 1 }, { version: 2, if_version: 1 }, { version: 2, if_version: 0 }].map((item) =>
      copy(item),
    );
    expect((await Promise.all(answers)).map(({ status }) => status)).toEqual([409, 412, 202]);
  });
});

test('only the operator copies from an environment that comes later', async () => {
  await approved(ann.put('/v1/apps/x', app('confidential')));
  for (const environment of ['dev', 'staging']) {
    const admin = await api.withKey({ role: 'admin', environment });
    expect(await statusOf(admin, 'POST', '/v1/changes/copy', { from: 'prod', dry_run: true })).toBe(403);
  }
  expect((await api.post('/v1/changes/copy', { from: 'prod' })).items).toMatchObject([{ name: 'x' }]);
});

describe('a change names what it breaks', () => {
  test('a renamed model', async () => {
    await api.put('/v1/settings/defaults', { chat_model: 'm' });
    await api.put('/v1/apps/x', { nodes: [llm('a', 'x', [], { model: 'm' })] });
    const { warnings } = await api.addModels(model.url, [{ name: 'renamed' }]);
    for (const object of ['settings/defaults', 'apps/x'])
      expect(warnings).toContainEqual(expect.stringMatching(`^This breaks ${object}: .*"m"`));
  });

  test('a second model, which makes the default ambiguous', async () => {
    expect((await api.addModels(model.url, [{ name: 'n' }], 'other')).warnings).toContainEqual(
      expect.stringMatching(/^This breaks apps\/ask-fast: .*chat_model/),
    );
  });

  test('a tool that leaves the whitelist, or that its server turns out not to have', async () => {
    const server = { transport: 'http', endpoint: shop.url };
    await api.put('/v1/mcp-servers/shop', server);
    await api.put('/v1/apps/x', { nodes: [tool('t', 'shop.pay')] });
    expect((await api.put('/v1/mcp-servers/shop', { ...server, tool_whitelist: ['look'] })).warnings).toEqual([
      expect.stringMatching(/^This breaks apps\/x: .*"shop.pay"/),
    ]);
    const items = [
      { kind: 'mcp-servers', name: 'second', body: server },
      { kind: 'apps', name: 'y', body: { nodes: [tool('t', 'second.ghost')] } },
    ];
    expect((await api.post('/v1/changes', { items })).warnings).toEqual([
      expect.stringMatching(/^This breaks apps\/y: .*"second.ghost"/),
    ]);
  });

  test('the stable version of an app whose draft comes with the change', async () => {
    const skill = { files: { 'SKILL.md': '---\ndescription: Helps\n---\n' } };
    for (const name of ['used', 'spare']) await api.put(`/v1/skills/${name}`, skill);
    await api.put('/v1/apps/x', { nodes: [{ id: 'a', type: 'skill', skill: 'used' }] });
    const draft = { kind: 'apps', name: 'x', draft: true, body: { nodes: [{ id: 'a', type: 'value', value: 1 }] } };
    const preview = async (...items: object[]) =>
      (await api.request('POST', '/v1/changes', { items: [draft, ...items], dry_run: true })).body;
    const deletion = (name: string) => ({ kind: 'skills', name, body: null });
    expect(await preview(deletion('used'))).toMatchObject({ code: 'conflict', users: ['apps/x'] });
    const disabling = { kind: 'skills', name: 'used', body: { ...skill, enabled: false } };
    expect((await preview(disabling, deletion('spare'))).warnings).toEqual([
      expect.stringMatching(/apps\/x: The skill "used" is not enabled/),
    ]);
  });

  test("a test set's judge", async () => {
    await api.put('/v1/apps/x', { nodes: [{ id: 'a', type: 'value', value: 1 }] });
    await api.put('/v1/test-sets/set', { app: 'x', checks: [{ name: 'kind', judge: 'Kind' }], cases: [] });
    expect((await api.request('DELETE', '/v1/providers/test')).body.users).toEqual(['test-sets/set']);
    expect((await api.addModels(model.url, [{ name: 'm' }, { name: 'n' }])).warnings).toContainEqual(
      expect.stringMatching(/^This breaks test-sets\/set: .*"kind".*chat_model/),
    );
  });

  test('to its approver too', async () => {
    await approved(ann.put('/v1/knowledge-bases/kb', {}));
    await approved(ann.put('/v1/apps/x', { nodes: [{ id: 'r', type: 'retrieve', query: 'q' }] }));
    await ann.put('/v1/knowledge-bases/second', {});
    expect((await pending())[0].warnings).toContainEqual(expect.stringContaining('This breaks apps/x'));
  });
});

test('a list that limits access stays when it is left out, until null or a restore removes it', async () => {
  const server = { transport: 'http', endpoint: shop.url };
  const offered = async () => (await api.get('/v1/tools')).items.map((item: Body) => item.tool);
  await api.put('/v1/mcp-servers/shop', server);
  await api.put('/v1/mcp-servers/shop', { ...server, tool_whitelist: ['look'] });
  expect((await api.put('/v1/mcp-servers/shop', { ...server, timeout_seconds: 5 })).warnings).toEqual([
    expect.stringContaining('"tool_whitelist" is kept'),
  ]);
  expect(await offered()).toEqual(['look']);
  await api.post('/v1/mcp-servers/shop/restore', { version: 1 });
  expect(await offered()).toEqual(['look', 'pay']);

  const askServersAfter = async (body: object) =>
    (await api.put('/v1/settings/defaults', body)) && (await api.get('/v1/settings/defaults')).body.ask_servers;
  expect(await askServersAfter({ ask_servers: [] })).toEqual([]);
  expect(await askServersAfter({ chat_model: 'm' })).toEqual([]);
  expect(await askServersAfter({ ask_servers: null })).toBeUndefined();
});

describe('a key pasted in place of an alias', () => {
  const provider = (key_alias: string) => ({ protocol: 'openai', key_alias, models: [{ name: 'p' }] });

  test.each([
    `gsk_${'aB3d'.repeat(13)}`,
    `hf_${'abcd'.repeat(9)}`,
    '0f3c9a71d2e84b56a1c7e90b4d3f6a28',
    '5b1e7c2a-94d3-4f68-a0b7-3e9c1d2f8a46',
    'Zk3_q9Xw-T7mB2_vLp8R-n4Yc6',
  ])('is refused and not repeated: %s', async (key) => {
    const server = { transport: 'stdio', command: 'server', env: { A: { key_alias: key } } };
    for (const [path, body] of Object.entries({ 'providers/p': provider(key), 'mcp-servers/s': server })) {
      const { status, body: problem } = await api.request('PUT', `/v1/${path}`, body);
      expect([status, problem.detail]).toEqual([422, expect.stringContaining('key_alias')]);
      expect(problem.detail).not.toContain(key);
    }
  });

  test("is refused as a secret's name, while names pass, and any that a secret has", async () => {
    expect(await statusOf(api, 'PUT', `/v1/secrets/gsk_${'aB3d'.repeat(13)}`, { value: 'v' })).toBe(422);
    const odd = '5b1e7c2a-94d3-4f68-a0b7-3e9c1d2f8a46';
    expect((await api.put(`/v1/secrets/${odd}`, { value: 'v' })).warnings).toEqual([
      expect.stringContaining('too short'),
    ]);
    for (const alias of [odd, 'secret.mcp.order', 'OpenAiProductionKey', 'gpt4o-eu-west-1-2027', 'hf_token']) {
      await api.put('/v1/providers/p', provider(alias));
      expect((await api.get('/v1/providers/p')).body.key_alias).toBe(alias);
    }
  });
});

test('the audit log tells who did what, from which version to which, after the author is gone', async () => {
  const cy = await api.withKey({ name: 'Cy', role: 'admin' });
  for (const output of ['one', 'two']) await cy.put('/v1/apps/x', app(output));
  await cy.post('/v1/apps/x/restore', { version: 1 });
  await cy.call('DELETE', '/v1/apps/x');
  await cy.post('/v1/keys', { name: 'shop', role: 'runner', apps: ['x'] });
  await api.call('DELETE', `/v1/keys/${cy.id}`);
  const byCy = { author: cy.id, author_name: 'Cy' };
  expect((await api.get('/v1/audit?limit=5')).items).toMatchObject([
    { author: 'operator', action: 'key_revoked', key: { name: 'Cy', role: 'admin' } },
    { ...byCy, action: 'key_created', key: { name: 'shop', role: 'runner', apps: ['x'] } },
    { ...byCy, action: 'deleted', items: [{ name: 'x', from_version: 3, to_version: null }] },
    { ...byCy, action: 'restored', restored_version: 1, items: [{ from_version: 2, to_version: 3 }] },
    { ...byCy, action: 'applied', items: [{ action: 'updated', from_version: 1, to_version: 2 }] },
  ]);

  const { change_id } = await ann.put('/v1/apps/y', app('one'));
  await bo.post(`/v1/changes/${change_id}/reject`);
  expect((await bo.get('/v1/audit')).items[0]).toMatchObject({
    author_name: 'Bo',
    action: 'rejected',
    change_id,
    items: [{ name: 'y', to_version: 1 }],
  });
});

test("a revoked key's proposals end with it", async () => {
  const { change_id } = await ann.put('/v1/secrets/s', { value: 'planted' });
  await bo.call('DELETE', `/v1/keys/${ann.id}`);
  expect(await statusOf(bo, 'POST', `/v1/changes/${change_id}/approve`)).toBe(409);
  expect((await bo.get('/v1/changes')).items).toMatchObject([
    { status: 'rejected', author_name: 'Ann', decided_by_name: 'Bo' },
  ]);
});
