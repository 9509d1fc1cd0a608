import { XMLParser } from 'fast-xml-parser';
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { keys } from '../libs/runs/src/store/keys';
import { clusterPrefixes } from '../libs/runs/src/store/partitions';
import { Api, type Body } from './support/api';
import { runCli } from './support/cli';
import { api, model, stack, useStack } from './support/fixtures';
import { never } from './support/gate';
import { blocksOf } from './support/manual';
import { llm } from './support/nodes';
import { until } from './support/processes';
import { ROOT } from './support/programs';
import { CLI, IS_ON_CLUSTER } from './support/stack';
import { call, resultsIn, systemOf } from './support/turns';

useStack();

const saying = (value: string, description?: string) => ({ description, nodes: [{ id: 'a', type: 'value', value }] });
const SET = { app: 'bot', min_score: 1, checks: [{ name: 'good', expect: "output == 'good'" }], cases: [{ id: 'a' }] };
const runTest = (as = api, body: object = {}) => as.post('/v1/apps/bot/tests?wait=50', { test_set: 'set', ...body });
const answer = async (as = api) => (await as.run({ app: 'bot' })).output;
const inEnvironment = (name: string) => new Api(api.url, api.key, { ...api.headers, 'gearbox-environment': name });

async function codeOf(method: string, path: string, body?: unknown, as = api) {
  const response = await as.request(method, path, body);
  return response.status < 300 ? response.status : `${response.status} ${response.body.code}`;
}
const BLOCKED = '409 release_blocked';

test('a draft gets no traffic, leaves a canary alone, and is promoted as the caller saw it', async () => {
  expect((await api.put('/v1/apps/bot?draft=true', saying('one'))).version).toBe(1);
  expect(await codeOf('POST', '/v1/runs', { app: 'bot' })).toBe('404 not_found');
  await api.post('/v1/apps/bot/promote');
  await api.put('/v1/apps/bot?draft=true', saying('two'));
  await api.put('/v1/apps/bot?draft=true', saying('three'));
  expect(await answer()).toBe('one');
  expect((await api.get('/v1/changes')).items[0].items).toMatchObject([
    { track: 'draft', from_version: 1, version: 3 },
  ]);
  expect(await codeOf('POST', '/v1/apps/bot/promote', { version: 2 })).toBe('409 conflict');
  await api.post('/v1/apps/bot/promote', { version: 3 });
  expect(await answer()).toBe('three');
  await api.post('/v1/apps/bot/rollback');
  expect(await codeOf('POST', '/v1/apps/bot/promote')).toBe('409 conflict');
  const saveDraft = async (value: string) => (await api.put('/v1/apps/bot?draft=true', saying(value))).version;
  expect([await saveDraft('three'), await saveDraft('three'), await saveDraft('one')]).toEqual([4, 4, 5]);

  await api.put('/v1/apps/bot?canary=5', saying('four'));
  await api.put('/v1/apps/bot?draft=true', saying('five'));
  expect(await api.get('/v1/apps/bot/release')).toMatchObject({ canary: { version: 6 }, draft: 7 });
  expect(await codeOf('PUT', '/v1/apps/bot?draft=true&canary=5', saying('six'))).toBe('422 invalid_request');
  const broken = { nodes: [llm('a', 'x', undefined, { model: 'none' })] };
  expect(await codeOf('PUT', '/v1/apps/bot?draft=true', broken)).toBe('422 invalid_graph');
});

test("a draft can be tried by its version, a new app's too, and such runs are in no version's figures", async () => {
  await api.put('/v1/apps/bot?draft=true', saying('one'));
  expect((await api.run({ app: 'bot', version: 1 })).output).toBe('one');
  await expect(answer()).rejects.toThrow('has only a draft');
  for (const path of ['/v1/apps/bot', '/v1/apps/bot/release'])
    await expect(api.get(path)).rejects.toThrow('has only a draft');
  await expect(api.post('/v1/apps/bot/rollback')).rejects.toThrow('has only a draft');
  const limited = await api.withKey({ role: 'runner', apps: ['bot'] });
  expect(await codeOf('POST', '/v1/runs', { app: 'bot', version: 1 }, limited)).toBe('403 forbidden');
  await api.post('/v1/apps/bot/promote');
  await api.run({ app: 'bot', version: 1 });

  await api.put('/v1/apps/bot?draft=true', saying('two'));
  const tried = await api.run({ app: 'bot', version: 2 });
  await api.post(`/v1/runs/${tried.id}/feedback`, { score: 0 });
  await api.put('/v1/apps/bot?canary=5', saying('two'));
  expect(await api.get('/v1/apps/bot/release')).toMatchObject({
    stable: { runs: 1 },
    canary: { version: 2, runs: 0, score: null },
  });
  await api.call('DELETE', '/v1/apps/bot');
  expect(await codeOf('POST', '/v1/runs', { app: 'bot', version: 1 })).toBe('404 not_found');
});

test('a newer draft changes nothing for a canary that is saved again, or for what a deleted app was', async () => {
  await api.put('/v1/apps/bot', saying('stable'));
  await api.put('/v1/apps/bot?canary=20', saying('canary'));
  await api.put('/v1/apps/bot?draft=true', saying('draft'));
  await api.put('/v1/test-sets/set', SET);
  for (const share of [20, 5])
    expect(await api.put(`/v1/apps/bot?canary=${share}`, saying('canary'))).toMatchObject({ version: 2, warnings: [] });
  expect(await api.get('/v1/apps/bot/release')).toMatchObject({ canary: { version: 2, percent: 5 }, draft: 3 });
  expect(await codeOf('PUT', '/v1/apps/bot?canary=6', saying('canary'))).toBe(BLOCKED);

  await api.call('DELETE', '/v1/test-sets/set');
  const deletedVersions = async () => {
    await api.call('DELETE', '/v1/apps/bot');
    return (await api.get('/v1/apps?deleted=true')).items.map(({ version }: Body) => version);
  };
  expect(await deletedVersions()).toEqual([1]);
  const { version } = await api.put('/v1/apps/bot?draft=true', saying('only a draft'));
  expect(await deletedVersions()).toEqual([version]);
});

test('every route to traffic meets the gate, on the set as it is now, and a rollback does not', async () => {
  await api.put('/v1/apps/bot', saying('first'));
  await api.put('/v1/apps/bot', saying('bad'));
  await api.put('/v1/test-sets/set', SET);
  const item = { kind: 'apps', name: 'bot', body: saying('worse') };
  const staging = inEnvironment('staging');
  await staging.put('/v1/apps/bot', item.body);
  await api.put('/v1/apps/bot?draft=true', item.body);
  expect((await runTest()).output.score).toBe(0);
  expect([
    await codeOf('PUT', '/v1/apps/bot', item.body),
    await codeOf('PUT', '/v1/apps/bot?canary=1', item.body),
    await codeOf('POST', '/v1/changes', { items: [item], dry_run: true }),
    await codeOf('POST', '/v1/apps/bot/promote'),
    await codeOf('POST', '/v1/apps/bot/restore', { version: 1 }),
    await codeOf('POST', '/v1/changes/copy', { from: 'staging' }),
  ]).toEqual(Array(6).fill(BLOCKED));
  expect(await codeOf('PUT', '/v1/apps/bot', saying('bad'))).toBe(200);

  await api.put('/v1/apps/bot?draft=true', saying('good'));
  await runTest();
  await api.put('/v1/apps/bot?canary=10', saying('good'));
  await api.put('/v1/test-sets/set', { ...SET, cases: [{ id: 'a' }, { id: 'b' }] });
  expect((await api.get('/v1/apps/bot/tests')).items[0].is_stale).toBe(true);
  expect([
    await codeOf('PUT', '/v1/apps/bot?canary=20', saying('good')),
    await codeOf('PUT', '/v1/apps/bot?canary=5', saying('good')),
  ]).toEqual([BLOCKED, 200]);
  expect((await api.request('POST', '/v1/apps/bot/promote')).body.detail).toContain('the set as it is now');
  await runTest();
  await api.post('/v1/apps/bot/promote');
  await api.post('/v1/apps/bot/rollback');
  expect(await answer()).toBe('bad');
});

test('a score from staging counts in prod and one from dev does not, and an approval meets the gate again', async () => {
  const [staging, prod] = [inEnvironment('staging'), inEnvironment('prod')];
  const approver = await prod.withKey({ role: 'admin' });
  const approve = ({ change_id }: Body) => codeOf('POST', `/v1/changes/${change_id}/approve`, undefined, approver);
  const items = [
    { kind: 'apps', name: 'bot', body: saying('good') },
    { kind: 'test-sets', name: 'set', body: SET },
  ];
  for (const as of [api, staging]) expect((await as.post('/v1/changes', { items })).warnings[0]).toContain('untested');
  await runTest();
  expect([
    await codeOf('POST', '/v1/changes/copy', { from: 'dev' }, prod),
    await codeOf('POST', '/v1/changes', { items }, prod),
  ]).toEqual([BLOCKED, BLOCKED]);
  await runTest(staging);
  expect(await approve(await prod.post('/v1/changes/copy', { from: 'staging' }))).toBe(200);
  expect(await answer(prod)).toBe('good');

  await staging.put('/v1/apps/bot?draft=true', saying('good', 'better'));
  await runTest(staging);
  const proposed = await prod.put('/v1/apps/bot', saying('good', 'better'));
  expect(await approve(await prod.put('/v1/test-sets/set', { ...SET, cases: [{ id: 'new' }] }))).toBe(200);
  expect(await approve(proposed)).toBe(BLOCKED);

  expect(await approve(await prod.put('/v1/apps/bot?draft=true', saying('good', 'best')))).toBe(200);
  await runTest(prod);
  expect(await approve(await prod.post('/v1/apps/bot/promote'))).toBe(200);
});

test('in prod, erasure takes a case out of a gate, a proposal and a test under way, and waits for nobody', async () => {
  const prod = inEnvironment('prod');
  const approver = await prod.withKey({ role: 'admin' });
  const approve = ({ change_id }: Body) => approver.post(`/v1/changes/${change_id}/approve`);
  await approve(await prod.put('/v1/providers/p', (await api.get('/v1/providers')).items[0].body));
  await approve(await prod.put('/v1/apps/bot', { nodes: [llm('a', '{{ input }}')] }));
  await approve(await prod.put('/v1/test-sets/set', SET));
  const addCase = async (user: string) =>
    prod.post('/v1/test-sets/set/cases', {
      run_id: (await prod.run({ app: 'bot', input: 'private', user })).id,
      id: user,
    });
  await approve(await addCase('ann'));
  await addCase('bob');
  expect((await prod.put('/v1/test-sets/set', SET)).warnings).toEqual([expect.stringContaining('from runs: "ann"')]);
  model.reply = () => never;
  const { id } = await prod.post('/v1/apps/bot/tests', { test_set: 'set' });

  for (const user of ['ann', 'bob']) await prod.call('DELETE', `/v1/users/${user}`);
  expect((await prod.get('/v1/test-sets/set')).body).toEqual(SET);
  expect(JSON.stringify(await prod.get('/v1/changes'))).not.toContain('private');
  expect(await codeOf('GET', `/v1/runs/${id}`, undefined, prod)).toBe('404 not_found');
  expect((await prod.get('/v1/audit')).items.slice(0, 2)).toMatchObject([
    { action: 'cases_erased', objects: ['test-sets/set'] },
    { action: 'proposed' },
  ]);
});

test('an export and a copy leave out the set of an app that has only drafts', async () => {
  await api.put('/v1/apps/bot?draft=true', saying('good'));
  await api.put('/v1/test-sets/set', SET);
  const { stdout, stderr } = await runCli(api, ['export', join(stack.redis.folder, 'drafts')]);
  expect([stdout.includes('test-sets'), stderr]).toEqual([false, expect.stringContaining('test-sets/set is left out')]);
  const { items } = await inEnvironment('staging').post('/v1/changes/copy', { from: 'dev' });
  expect(items.map(({ kind }: Body) => kind)).toEqual(['providers']);
});

test("an app's figures keep each version's last seven days with traffic", async () => {
  await api.put('/v1/apps/bot', saying('good'));
  const partition = IS_ON_CLUSTER ? clusterPrefixes()[5]! : '';
  const key = partition + keys.appFigures(`${api.headers['gearbox-workspace']}/dev`, 'bot');
  const names = [1, 2, 3, 4, 5, 6, 7, 8].map((day) => `9 2020-01-0${day} daily:failed`);
  const others = ['9  failed', '8 2019-01-01 daily:failed'];
  stack.redis.command('HSET', key, ...[...names, ...others].flatMap((name) => [name, '1']));
  await answer();
  const stored = () => stack.redis.command('HKEYS', key).split('\n');
  await until(() => !stored().includes(names[0]!));
  expect(stored()).toEqual(expect.arrayContaining([...names.slice(1), ...others]));
});

test('a change to a skill, a sub-app or the default model names the gate that it makes stale', async () => {
  const skill = (prompt: string) => ({ description: 'Helps', steps: [{ a: { llm: 'm', prompt } }] });
  const inner = (description: string) => ({ description, nodes: [{ id: 's', type: 'skill', skill: 'help' }] });
  await api.addModels(model.url, [{ name: 'm' }, { name: 'n' }]);
  await api.put('/v1/settings/defaults', { chat_model: 'm' });
  await api.put('/v1/skills/help', skill('one'));
  await api.put('/v1/apps/inner', inner('one'));
  await api.put('/v1/apps/bot', { nodes: [{ id: 'a', type: 'agent', app: 'inner' }] });
  await api.put('/v1/test-sets/set', SET);
  await runTest();
  const stale = (id: string) => [`This makes the gate test-sets/set stale: apps/bot uses ${id}. Test it again.`];
  expect((await api.put('/v1/skills/other', skill('one'))).warnings).toEqual([]);
  expect((await api.put('/v1/apps/inner?draft=true', inner('two'))).warnings).toEqual([]);
  expect((await api.get('/v1/apps/bot/tests')).items[0].is_stale).toBe(false);
  expect((await api.post('/v1/apps/inner/promote')).warnings).toEqual(stale('apps/inner'));
  expect((await api.post('/v1/apps/inner/rollback')).warnings).toEqual(stale('apps/inner'));
  expect((await api.put('/v1/skills/help', skill('two'))).warnings).toEqual(stale('skills/help'));
  expect((await api.put('/v1/settings/defaults', { chat_model: 'n' })).warnings).toEqual(stale('settings/defaults'));
  expect((await api.get('/v1/apps/bot/tests')).items[0].is_stale).toBe(true);
});

test("a canary at 100% rolls itself back on feedback that is worse than the stable version's was", async () => {
  async function rate(score: number) {
    const runs = await Promise.all(Array.from({ length: 12 }, () => api.run({ app: 'bot' })));
    for (const { id } of runs) await api.post(`/v1/runs/${id}/feedback`, { score });
  }
  await api.put('/v1/apps/bot', saying('good'));
  await rate(1);
  await api.put('/v1/apps/bot?canary=100', saying('bad'));
  await rate(0);
  await until(async () => (await api.get('/v1/apps/bot/release')).canary === null);
  expect((await api.get('/v1/audit')).items[0].reason).toMatch(
    /mean feedback of 0.00 in \d+ scores, against 1.00 in 12/,
  );
});

test("the command line reads a CSV file, exits 1 on a failure without a gate, and keeps users' text as text in JUnit", async () => {
  const folder = join(stack.redis.folder, 'cli');
  mkdirSync(join(folder, 'test-sets'), { recursive: true });
  const checks = "checks: [{name: '<a>', expect: output == expected}]";
  writeFileSync(join(folder, 'test-sets/set.yaml'), `app: bot\n${checks}\ncases_file: set.csv`);
  writeFileSync(join(folder, 'test-sets/set.csv'), 'id,input,expected\ntrue,a,a\n"<&""",]]>&lt;\x1b,b\n');
  await api.put('/v1/apps/bot', { nodes: [llm('a', '{{ input }}')] });
  expect(await runCli(api, ['apply', folder])).toMatchObject({ code: 0, stderr: '' });
  const file = join(folder, 'out/junit.xml');
  expect((await runCli(api, ['test', 'bot', '--junit', file])).code).toBe(1);
  const parser = new XMLParser({ ignoreAttributes: false, attributeNamePrefix: '' });
  expect(parser.parse(readFileSync(file), true).testsuites.testsuite).toMatchObject({
    tests: '2',
    failures: '1',
    testcase: [
      { name: 'true' },
      { name: '<&"', failure: { message: '<a>: does not hold' }, 'system-out': ']]>&lt;\ufffd' },
    ],
  });
  expect((await runCli(api, ['report'])).stdout).toMatch(/App on model.*\nbot on m +1 /);
});

test('a set that cannot be run is an error in JUnit, and keeps no other set from its result', async () => {
  await api.put('/v1/apps/bot', saying('good'));
  for (const name of ['first', 'last']) await api.put(`/v1/test-sets/${name}`, SET);
  await api.put('/v1/test-sets/hollow', { ...SET, min_score: undefined, cases: [] });
  const file = join(stack.redis.folder, 'hollow.xml');
  const suites = () =>
    new XMLParser({ ignoreAttributes: false, attributeNamePrefix: '' }).parse(readFileSync(file)).testsuites.testsuite;
  const { code, stdout, stderr } = await runCli(api, ['test', 'bot', '--junit', file, '--json']);
  expect([code, stderr]).toEqual([4, expect.stringContaining('"hollow" has no cases')]);
  expect(suites()).toMatchObject([
    { name: 'first', errors: '0' },
    { name: 'last', errors: '0' },
    { name: 'hollow', tests: '1', errors: '1', testcase: { error: { message: expect.stringContaining('no cases') } } },
  ]);
  expect(JSON.parse(stdout)).toMatchObject({ passed: false, results: [{ score: 1 }, { score: 1 }] });

  await api.put('/v1/apps/bot?draft=true', { nodes: [llm('a', 'Say good')] });
  model.reply = () => never;
  const testing = runCli(api, ['test', 'bot', '--junit', file]);
  await until(() => model.requests.length);
  await api.post(`/v1/runs/${(await api.get('/v1/runs')).items[0].id}/cancel`);
  expect((await testing).code).toBe(1);
  expect(suites()).toMatchObject({ name: 'first', errors: '1' });
  expect(model.requests).toHaveLength(1);
});

test.each([
  ['triggers', { app: 'bot', cron: '0 3 * * *' }],
  ['apps', { nodes: [{ id: 'a', type: 'agent', app: 'bot' }] }],
])('one of the %s that names an app with only a draft is told to promote it', async (kind, body) => {
  const items = [
    { kind: 'apps', name: 'bot', body: saying('good'), draft: true },
    { kind, name: 'user', body },
  ];
  expect((await api.request('POST', '/v1/changes', { items })).body).toMatchObject({
    status: 422,
    detail: expect.stringMatching(/"bot".*draft.*promote/),
  });
  await api.post('/v1/changes', { items: items.slice(0, 1) });
  await api.post('/v1/apps/bot/promote');
  await api.post('/v1/changes', { items });
});

test('the guide to shipping a prompt change works as it is written', async () => {
  const GUIDE = 'docs/guides/prompt-change.md';
  const cwd = join(stack.redis.folder, 'guide');
  cpSync(join(ROOT, 'examples/after-sales'), join(cwd, 'examples/after-sales'), { recursive: true });
  const appFile = join(cwd, 'examples/after-sales/apps/support.yaml');
  const original = readFileSync(appFile, 'utf8');
  const edit = (sentence = '') =>
    writeFileSync(appFile, original.replace(/(instructions: >-\n(?: {6}.*\n)+)/, `$1      ${sentence}\n`));
  const env = { PATH: process.env.PATH, GEARBOX_URL: stack.url, GEARBOX_KEY: stack.key, RUN_ID: '' };
  const shell = (block = '') =>
    new Promise<{ code: unknown; text: string }>((resolve) => {
      const script = block.replaceAll('npx gearbox', `"${process.execPath}" "${CLI}"`);
      execFile('sh', ['-ec', script], { cwd, env }, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, text: stdout + stderr }),
      );
    });
  await stack.addModels(model.url);
  model.reply = (request) => {
    if (systemOf(request).includes('You are a judge')) return '{"reason": "It is polite.", "pass": true}';
    if (!request.body.tools) return request.prompt;
    const order_id = /[AB]\d00/.exec(request.prompt)?.[0];
    const [first, second] = resultsIn(request);
    if (!first) return order_id ? call('query_refund', { order_id }) : call('search_knowledge', { query: 'refund' });
    const chases = first.includes('stuck') && order_id && !systemOf(request).includes('Never open');
    return second ?? (chases ? call('skill_refund_follow_up', { order_id }) : first);
  };
  const [setUp, firstTest, refused, release, staging, complaint] = blocksOf(GUIDE, 'sh');
  const [careless, report, careful] = blocksOf(GUIDE, 'text');

  expect(await shell(setUp)).toMatchObject({ code: 0 });
  edit(careless);
  expect(await shell(firstTest)).toEqual({ code: 1, text: expect.stringContaining(report!) });
  expect(await shell(refused)).toEqual({ code: 4, text: expect.stringContaining('has reached 0.75') });
  edit(careful);
  expect(await shell(release)).toEqual({ code: 0, text: expect.stringContaining('Version 3 of support is stable') });

  const provider = { protocol: 'openai', base_url: model.url, models: [{ name: 'm' }] };
  await new Api(stack.url, stack.key, { 'gearbox-environment': 'staging' }).put('/v1/providers/test', provider);
  const [key] = /gbx_\S+/.exec((await shell(staging)).text)!;
  const job = blocksOf(GUIDE, 'yaml')[0]!.match(/npx gearbox .*/g)!;
  edit(`${careful} Be kind.`);
  expect(await shell([`export GEARBOX_KEY=${key}`, ...job].join('\n'))).toEqual({
    code: 0,
    text: expect.stringMatching(/Version 2 of support passes the gate.*updated +apps\/support/s),
  });

  ({ id: env.RUN_ID } = await stack.run({ app: 'support', input: { customer_id: 'c1', message: 'A100?' } }));
  await stack.post(`/v1/runs/${env.RUN_ID}/feedback`, { score: 0, comment: 'Too curt' });
  expect(await shell(complaint)).toEqual({ code: 0, text: expect.stringContaining('Too curt') });
  expect(readFileSync(join(cwd, 'gearbox-export/test-sets/support.yaml'), 'utf8')).toContain(env.RUN_ID);
});
