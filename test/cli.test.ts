import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Api } from './support/api';
import { runCli } from './support/cli';
import { api, model, stack, useStack } from './support/fixtures';
import { gate, never } from './support/gate';
import { llm, say } from './support/nodes';
import { freePort, stopProcess, until } from './support/processes';

const scratch = mkdtempSync(join(tmpdir(), 'gearbox-cli-'));

useStack({ models: [{ name: 'm', usd_per_million: { input: 1000, output: 1000 } }] });
afterAll(() => rmSync(scratch, { recursive: true }));
beforeEach(async () => {
  await api.put('/v1/apps/echo', {
    nodes: [llm('first', '{{ input }}'), { id: 'l', type: 'loop', each: '[1]', nodes: [llm('n', '{{ first }}')] }],
    output: '{{ l[0] }}',
  });
});

const gearbox = (...args: string[]) => runCli(api, args);

function folderOf(files: Record<string, string | Buffer>) {
  const folder = mkdtempSync(join(scratch, 'catalog-'));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

test('apply and export round-trip a folder, as people save one', async () => {
  const folder = folderOf({
    'Apps/问候.YML': '\ufeff\r\nnodes:\r\n  - id: a\r\n    type: llm\r\n    prompt: |\r\n      no: "yes"\r\n',
    'knowledge-bases/docs.json': '{}',
    'skills/polite/SKILL.md': '---\r\nname: polite\r\ndescription: Answers: politely\r\n---\r\nBe polite.\r\n',
    'skills/polite/references/tone.md': 'Warm.',
    'apps/odd.json': JSON.stringify({
      nodes: [
        { id: 'v', type: 'value', value: { '<<': ' \n', large: 'LARGE', mail: `${'Hello. '.repeat(9)}\r\n \nBye.` } },
      ],
    }).replace('"LARGE"', '7.3e18'),
    'README.md': 'Not a definition.',
  });
  expect((await gearbox('apply', folder, '--dry-run')).stdout).toMatch(
    /created +apps\/问候.*\+.*no: "yes".*Nothing was saved/s,
  );
  expect((await api.get('/v1/skills')).items).toEqual([]);
  expect((await gearbox('apply', folder)).code).toBe(0);

  const exported = join(scratch, 'exported');
  await gearbox('export', exported);
  expect(readdirSync(join(exported, 'apps'))).toEqual(['echo.yaml', 'odd.yaml', '问候.yaml']);
  const actionsIn = async (target: Api) =>
    JSON.parse((await runCli(target, ['apply', exported, '--json'])).stdout).items.map(
      ({ action }: { action: string }) => action,
    );
  expect(await actionsIn(api)).toEqual(Array(6).fill('unchanged'));
  const other = stack.workspace();
  expect(await actionsIn(other)).toEqual(Array(6).fill('created'));
  expect((await other.get('/v1/skills/polite')).body).toEqual((await api.get('/v1/skills/polite')).body);
});

test('an empty or broken file is named, and nothing is saved or deleted', async () => {
  for (const text of ['', 'nodes: [']) {
    expect(await gearbox('apply', folderOf({ 'apps/echo.yaml': text, 'knowledge-bases/kb.yaml': '{}' }))).toMatchObject(
      { code: 1, stderr: expect.stringContaining('echo.yaml') },
    );
  }
  expect([(await api.get('/v1/apps/echo')).version, (await api.get('/v1/knowledge-bases')).items]).toEqual([1, []]);
});

test("a skill's file that is not UTF-8 is named, whether or not it holds a NUL", async () => {
  const folder = folderOf({
    'skills/polite/SKILL.md': '---\nname: polite\ndescription: Polite\n---\nBe polite.\n',
    'skills/polite/logo.png': Buffer.from([0x89, 0]),
    'skills/polite/menu.txt': Buffer.from('café au lait', 'latin1'),
  });
  expect(await gearbox('apply', folder)).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/logo\.png is left out.*menu\.txt is left out: it is not UTF-8/s),
  });
});

test("a skill's folder is the same from any system and with its packages installed", async () => {
  const text = '---\ndescription: Polite\n---\nBe polite.\n';
  await api.put('/v1/skills/café', { files: { 'SKILL.md': text } });
  const skill = 'skills/café'.normalize('NFD');
  const folder = folderOf({ [`${skill}/SKILL.md`]: text.replaceAll('\n', '\r\n'), [`${skill}/node_modules/a.js`]: '' });
  expect((await gearbox('apply', folder)).stdout).toBe('unchanged skills/café (version 1)\n');
});

test('a refusal names the skill, or the name, that is wrong among many', async () => {
  const files = {
    'skills/steps.yaml': 'description: Steps\nsteps: [{ a: { lm: m } }]',
    'skills/bare/SKILL.md': 'No front matter.',
    'knowledge-bases/my docs.json': '{}',
  };
  const results = await Promise.all(
    Object.entries(files).map(([name, text]) => gearbox('apply', folderOf({ [name]: text }))),
  );
  expect(results.map(({ stderr }) => stderr)).toEqual(
    ['skills/steps: ', 'skills/bare: ', '"my docs"'].map((name) => expect.stringContaining(name)),
  );
});

test("ingest lets neither a file's name nor its text steer the terminal", async () => {
  await api.put('/v1/knowledge-bases/kb', {});
  const folder = folderOf({ 'a\x1b[2J.bin': 'x', 'b\x1b[2J.txt': 'x', 'c.json': '\x1b[2J' });
  const { stderr } = await gearbox('ingest', 'kb', folder);
  expect(stderr).toMatch(/^(?=.*skipped: a\.bin)(?=.*failed: b\.txt)(?=.*failed: c\.json)/s);
  expect(stderr).not.toContain('\x1b');
});

test('run prints the output alone on stdout, and trace shows its tree', async () => {
  const { stdout, stderr } = await gearbox('run', 'echo', 'hello');
  expect([stdout, stderr]).toEqual([
    'hello\n',
    expect.stringMatching(/^✓ first succeeded.*\n✓ l succeeded.*\nRun \w+: succeeded, \d+ \+ \d+ tokens, \$/),
  ]);
  const tree = (await gearbox('trace', /Run (\w+)/.exec(stderr)![1]!)).stdout.replace(/ \(.*/g, '');
  expect(tree).toBe('run echo\n├─ text first\n└─ each l\n   └─ graph l/0\n      └─ text l/0/n\n');
  expect(JSON.parse((await runCli(api, ['run', 'echo', '-', '--json'], '\ufeff{"a": 1}\r\n')).stdout)).toMatchObject({
    status: 'succeeded',
    input: { a: 1 },
  });
});

test('run says once why a node failed, also when the run carries on', async () => {
  model.reply = () => ({ status: 401, error: { message: 'No such key' } });
  await api.put('/v1/apps/lenient', {
    nodes: [{ id: 'l', type: 'loop', each: '[1, 2]', concurrency: 1, max_failures: 2, nodes: [llm('n', 'Hi')] }],
  });
  const { code, stderr } = await gearbox('run', 'lenient');
  expect([code, stderr]).toEqual([
    0,
    expect.stringMatching(/^✗ l\/0\/n failed.*No such key.*\n✗ l\/1\/n failed.*No such key.*\n✓ l succeeded/),
  ]);
});

test('spaces and line breaks around the address, the key and the workspace are ignored', async () => {
  const loose = (text: string) => ` ${text} \r\n`;
  const headers = Object.fromEntries(Object.entries(api.headers).map(([name, value]) => [name, loose(value)]));
  const typed = { url: loose(api.url), key: `\n${loose(api.key)}`, headers } as Api;
  expect(await runCli(typed, ['run', 'echo', 'hi'])).toMatchObject({ code: 0 });
});

test('the exit code says how it went', async () => {
  model.reply = () => ({ status: 400 });
  await api.put('/v1/apps/gate', { nodes: [{ id: 'ok', type: 'approval', prompt: 'p' }] });
  const elsewhere = Object.assign(stack.workspace(), { url: `http://127.0.0.1:${await freePort()}` });
  const results = await Promise.all([
    gearbox('run', '--help'),
    gearbox('run', 'echo', 'x'),
    gearbox('run'),
    gearbox('run', 'echo', '{oops'),
    gearbox('run', 'gate'),
    gearbox('run', 'ghost'),
    runCli(elsewhere, ['report']),
  ]);
  expect(results.map(({ code }) => code)).toEqual([0, 1, 2, 2, 3, 4, 5]);
  expect(results[5].stderr).toBe('There is no app "ghost".\n');
});

test('Ctrl-C cancels the run', async () => {
  model.reply = ({ prompt }) => (model.requests.length === 1 ? prompt : never);
  const running = gearbox('run', 'echo', 'x');
  let progress = '';
  running.child.stderr!.on('data', (text: string) => (progress += text));
  await until(() => progress.includes('first'));
  running.child.kill('SIGINT');
  expect((await running).code).not.toBe(0);
  expect((await api.get('/v1/runs')).items).toMatchObject([{ status: 'cancelled' }]);
});

test('ask gives its frames as one JSON value', async () => {
  await api.put('/v1/apps/ask-think', { nodes: [say('a', 'The answer', [], { thinking: 'Thought' })] });
  expect(JSON.parse((await gearbox('ask', 'why', '--mode', 'think', '--json')).stdout)).toMatchObject({
    content: 'The answer',
    thinking: 'Thought\n',
    done: true,
    citations: [],
  });
});

test('report sets a week against the one before', async () => {
  const { usage, created_at } = await api.run({ app: 'echo', input: 'hello' });
  expect((await gearbox('report')).stdout).toMatch(/\necho +1 +new +\d+ +new +\$0\.\d+ +new\n.*\nm +1 /s);
  const nextWeek = new Date(Date.parse(created_at) + 7 * 86_400_000).toISOString().slice(0, 10);
  expect(JSON.parse((await gearbox('report', '--to', nextWeek, '--json')).stdout).apps).toMatchObject([
    { key: 'echo', runs: 0, week_before: { runs: 1, cost_usd: usage.cost_usd } },
  ]);
});

test('export names files that are left from before, and apply those that it does not read', async () => {
  const folder = join(scratch, 'mixed');
  for (const file of ['apps/gone.yaml', 'apps/notes.txt', 'mcp_servers/shop.yaml']) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), 'nodes: [{id: a, type: llm, prompt: A}]');
  }
  expect((await runCli(api, ['export', folder])).stderr).toMatch(/gone.yaml is not from this export/);
  const { code, stderr } = await runCli(api, ['apply', folder, '--dry-run']);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/mcp_servers is left out.*notes.txt is left out/s)]);
});

test('approve, signal and cancel steer a run', async () => {
  const nodes = [
    { id: 'ok', type: 'approval', prompt: '?' },
    { id: 'w', type: 'wait', signal: 'go', depends: ['ok'] },
  ];
  const [{ id }, other] = [await api.runGraph(nodes), await api.runGraph(nodes)];
  const answers = await Promise.all([
    gearbox('approve', id),
    gearbox('signal', id, 'go', '{"n":1}'),
    gearbox('cancel', other.id),
  ]);
  expect(answers.map(({ stdout }) => stdout)).toEqual([
    'Approved ok.\n',
    'Sent go.\n',
    `Run ${other.id}: cancelled.\n`,
  ]);
  expect((await api.wait(id)).output).toEqual({ n: 1 });
  expect((await gearbox('approve', id)).stderr).toContain('waits for no approval');
});

test('keys are made, listed, rotated and revoked', async () => {
  const { id, key } = JSON.parse((await gearbox('keys', 'create', 'shop', '--apps', 'echo', '--json')).stdout);
  expect((await gearbox('keys')).stdout).toBe(`${id}  runner  shop\n`);
  const rotated = (await gearbox('keys', 'rotate', id)).stdout.trim();
  const statusOf = async (secret: string) =>
    (await api.request('GET', '/v1/me', undefined, { authorization: `Bearer ${secret}` })).status;
  expect([rotated === key, await statusOf(rotated)]).toEqual([false, 200]);
  await gearbox('keys', 'revoke', id);
  expect(await statusOf(rotated)).toBe(401);
});

test('apply --canary gives a changed app a share of its runs', async () => {
  const folder = folderOf({ 'apps/echo.yaml': 'nodes: [{ id: v, type: value, value: 1 }]' });
  expect((await gearbox('apply', folder, '--canary', '10')).stdout).toContain('as a canary with 10% of runs');
});

test('text in UTF-16 is read by its mark, and text in another encoding is refused', async () => {
  const utf16 = (text: string) => Buffer.from(`\ufeff${text}\r\n`, 'utf16le');
  await api.put('/v1/apps/name', { nodes: [{ id: 'v', type: 'value', value: '{{ input.name }}' }] });
  const input = '{"name": "Müller"}';
  expect(await runCli(api, ['run', 'name', '-'], Buffer.from(input, 'latin1'))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('not UTF-8'),
  });
  expect((await runCli(api, ['run', 'name', '-'], utf16(input))).stdout).toBe('Müller\n');
  await gearbox('apply', folderOf({ 'apps/name.yaml': utf16('nodes: [{ id: v, type: value, value: Grüße }]') }));
  expect((await gearbox('run', 'name')).stdout).toBe('Grüße\n');
});

test.each([
  ['true', true],
  ['21', 21],
  ['"21"', '21'],
  ['paid', 'paid'],
])('retry --output %s settles a node with that value', async (written, value) => {
  const { id } = await api.runGraph([{ id: 'v', type: 'value', value: '{{ input.missing }}' }], {});
  await gearbox('retry', id, '--node', 'v', '--output', written);
  expect((await api.wait(id)).output).toBe(value);
});

test.each([
  [{ budget: { usd: 0.000001 } }, 'budget_exceeded', '--usd'],
  [{ budget: { tokens: 1 } }, 'budget_exceeded', '--tokens'],
  [{ max_steps: 1 }, 'limit_exceeded', '--max-steps'],
])('retry gives a run that has used up %j a larger limit', async (limit, code, option) => {
  const { id, error } = await api.run({ app: 'echo', input: 'Hi', ...limit });
  expect(error).toMatchObject({ code });
  await gearbox('retry', id, option, '100000');
  expect((await api.wait(id)).status).toBe('succeeded');
});

test('ask exits 3 when its run waits, and names the run', async () => {
  await api.put('/v1/apps/ask-fast', { nodes: [{ id: 'ok', type: 'approval', prompt: '?' }, say('a', 'Yes', ['ok'])] });
  const { code, stderr } = await gearbox('ask', 'why');
  expect([code, stderr]).toEqual([3, expect.stringContaining((await api.get('/v1/runs')).items[0].id)]);
  expect((await gearbox('ask', 'why', '--json')).code).toBe(3);
});

test.each([
  ['secrets/orders.yaml', 'value: "hunter2-hunter2'],
  ['secrets/orders.json', '{"value": hunter2-hunter2}'],
])('a fault in %s is told without the secret', async (name, text) => {
  const { code, stderr } = await gearbox('apply', folderOf({ [name]: text }));
  expect([code, stderr]).toEqual([1, expect.stringContaining(name)]);
  expect(stderr).not.toContain('hunter2');
});

test('run, test and ingest stay with their runs while the API is away', async () => {
  const { opened, open } = gate();
  model.reply = () => opened.then(() => 'Done');
  model.embed = () => opened;
  await api.addModels(model.url, [{ name: 'e', kind: 'embedding' }], 'vectors');
  await api.put('/v1/knowledge-bases/docs', { embedding_model: 'e' });
  const checks = [{ name: 'done', expect: "output == 'Done'" }];
  await api.put('/v1/test-sets/one', { app: 'echo', checks, cases: [{ id: 'a', input: 'x' }] });
  const commands = [
    gearbox('run', 'echo', 'x'),
    gearbox('test', 'echo'),
    gearbox('ingest', 'docs', folderOf({ 'a.md': 'Pumps' })),
  ];
  await until(() => model.requests.length === 2 && model.embeddingRequests.length > 0);
  await stopProcess(stack.api, 'SIGKILL');
  // For as long as a command that has started nothing goes on trying.
  expect((await gearbox('report')).code).toBe(5);
  await stack.startApi();
  open();
  expect((await Promise.all(commands)).map(({ code }) => code)).toEqual([0, 0, 0]);
});

test('when the API stays away, run names its run and ingest stops', async () => {
  model.reply = model.embed = () => never;
  await api.addModels(model.url, [{ name: 'e', kind: 'embedding' }], 'vectors');
  await api.put('/v1/knowledge-bases/docs', { embedding_model: 'e' });
  const commands = [gearbox('run', 'echo', 'x'), gearbox('ingest', 'docs', folderOf({ 'a.md': 'Pumps' }))];
  await until(() => model.requests.length > 0 && model.embeddingRequests.length > 0);
  const [{ id }] = (await api.get('/v1/runs?app=echo')).items;
  await stopProcess(stack.api, 'SIGKILL');
  const results = await Promise.all(commands);
  await stack.startApi();
  for (const run of (await api.get('/v1/runs')).items) await api.request('POST', `/v1/runs/${run.id}/cancel`);
  expect(results).toMatchObject([{ code: 5, stderr: expect.stringContaining(id) }, { code: 5 }]);
}, 120_000);

test('a folder of over 8 MB is refused whole, with an order in which its parts apply', async () => {
  const cases = Array.from({ length: 50 }, (_, index) => ({ id: `c${index}`, input: 'x'.repeat(100_000) }));
  const set = JSON.stringify({ app: 'new', checks: [{ name: 'any', expect: 'true' }], cases });
  const folder = folderOf({
    'apps/new.yaml': 'nodes: [{ id: v, type: retrieve, query: q }]',
    'knowledge-bases/docs.yaml': '{}',
    'test-sets/a.json': set,
    'test-sets/b.json': set,
  });
  expect(await gearbox('apply', folder)).toMatchObject({
    code: 4,
    stderr: expect.stringContaining('knowledge-bases (0.0 MB), apps (0.0 MB), test-sets (9.5 MB)'),
  });
  expect((await api.get('/v1/knowledge-bases')).items).toEqual([]);
  for (const part of ['knowledge-bases', 'apps', 'test-sets/a.json', 'test-sets/b.json'])
    expect((await gearbox('apply', join(folder, part))).code).toBe(0);
});
