import { strToU8, zipSync } from 'fflate';
import { TestMcpServer } from './doubles/mcp-server';
import { startWireServer, sendJson } from './doubles/wire-server';
import { Api } from './support/api';
import {
  ask,
  browser,
  button,
  choose,
  dialogOf,
  field,
  go,
  lastTurn,
  nodeOn,
  sees,
  useBrowser,
} from './support/browser';
import { api, model, stack, useStack } from './support/fixtures';
import { gate, never } from './support/gate';
import { until } from './support/processes';

jest.setTimeout(180_000);
const PUBLIC_URL = 'https://gearbox.example';
useStack({ env: { GEARBOX_PUBLIC_URL: PUBLIC_URL } });
useBrowser();

const textFile = (name: string, text: string) => ({ name, mimeType: 'text/plain', buffer: Buffer.from(text) });

test('an empty workspace gets a model, tests it, and runs an example', async () => {
  const empty = stack.workspace();
  const page = await browser.open(empty, '/');
  await page.getByRole('link', { name: 'Add a model' }).click();
  await page.getByRole('combobox', { name: 'Vendor' }).selectOption('DeepSeek');
  await field(page, 'Model').fill('m');
  await field(page, 'API key').fill('key-123456');
  await field(page, 'Base URL').fill(model.url);
  await button(page, 'Save').click();
  await button(page, 'Test').click();
  await sees(page, 'Answered in');
  expect(model.requests[0]!.headers.authorization).toBe('Bearer key-123456');

  model.reply = () => '{"summary": "The site is down.", "is_urgent": true}';
  await page.getByRole('link', { name: 'Start from an example' }).click();
  await page.getByRole('button', { name: /^triage/ }).click();
  await field(page, 'From page to declined').waitFor({ state: 'attached' });
  await sees(page, 'No problems');
  await button(page, 'Run').click();
  await field(page, 'message').fill('Help');
  await button(page, 'Start the run').click();
  await button(page, 'Reject').click();
  await field(nodeOn(page, 'declined'), 'Succeeded').waitFor();
  await sees(page.getByRole('region', { name: 'Output' }), '"queue"');
});

test("a model's test shows the failure of a provider that a backup stood in for", async () => {
  const backedUp = stack.workspace();
  await backedUp.addModels(model.url, [{ name: 'm', id: 'retired' }], 'main');
  await backedUp.addModels(model.url, [{ name: 'm' }], 'backup');
  model.reply = ({ body }) => (body.model === 'retired' ? { status: 404 } : 'OK');
  const page = await browser.open(backedUp, '/operate/providers');
  await button(page, 'Test').click();
  await sees(page, 'Answered in');
  await sees(page, /main\/m: .*404/);
});

test('the first model stays the default beside a second, which says so and can take its place', async () => {
  const mistyped = stack.workspace();
  await mistyped.addModels(model.url, [{ name: 'lama' }]);
  const page = await browser.open(mistyped, '/operate/providers?add=model');
  const row = (name: string) => page.getByRole('region', { name, exact: true });
  await page.getByRole('combobox', { name: 'Vendor' }).selectOption('Ollama');
  await field(page, 'Model').fill('llama');
  await field(page, 'Base URL').fill(model.url);
  await button(page, 'Save').click();
  await sees(row('lama'), /^Default$/);
  await button(row('llama'), 'Make default').click();
  await sees(row('llama'), /^Default$/);
  await mistyped.run({ graph: { nodes: [{ id: 'a', type: 'llm', prompt: 'Hi' }] } });
  expect(model.requests.at(-1)!.body.model).toBe('llama');
});

test("an API's operations are ticked and tried, and unticking the last allows none", async () => {
  const server = await startWireServer(({ path }, response) => sendJson(response, 200, { asked: path }));
  try {
    const page = await browser.open(api, '/operate/apis');
    await button(page, 'Add an API').click();
    await field(page, 'Name').first().fill('orders');
    await field(page, 'OpenAPI document').fill(`openapi: 3.1.0
servers: [{ url: '${server.origin}' }]
paths:
  /orders/{id}:
    parameters: [{ name: id, in: path, required: true, schema: { type: string } }]
    get: { operationId: read }
    delete: { operationId: erase }`);
    await field(page, 'erase').uncheck();
    await button(page, 'Save').click();
    await button(page, 'orders.read').click();
    await field(page, 'id').fill('7');
    await button(page, 'Call it').click();
    await sees(page.getByRole('region', { name: 'Output' }), '/orders/7');
    await page.keyboard.press('Escape');

    await button(page, 'orders').click();
    await field(page, 'erase').waitFor();
    await field(page, 'read').uncheck();
    await button(page, 'Save').click();
    await until(async () => (await api.get('/v1/apis/orders')).version === 2);
    expect((await api.get('/v1/tools')).items).toEqual([]);
  } finally {
    await server.stop();
  }
});

test('a schedule is told in words, and a hook shows its address and its firing', async () => {
  await api.put('/v1/apps/a', { nodes: [{ id: 'v', type: 'value', value: 1 }] });
  await api.put('/v1/secrets/hook', { value: 'token-123456' });
  const page = await browser.open(api, '/operate/triggers');
  await button(page, 'Add a trigger').click();
  await field(page, 'Name').fill('in');
  await field(page, 'App').selectOption('a');
  await field(page, 'Schedule').fill('30 9 * * 1');
  await sees(page, 'At 09:30, only on Monday');
  await sees(page.getByRole('region', { name: 'Next firings' }), /Monday, .* 09:30:00/);
  await field(page, 'Schedule').fill('@Daily');
  await sees(page.getByRole('region', { name: 'Next firings' }), /At 00:00[^]*00:00:00/);
  await choose(page, 'By a webhook');
  await field(page, 'Secret that holds the key').selectOption('hook');
  await button(page, 'Save').click();
  await page.getByRole('link', { name: 'in', exact: true }).click();
  const url = await page.getByRole('region', { name: 'Address to post to' }).locator('pre').textContent();
  expect(url).toBe(`${PUBLIC_URL}/hooks/${api.headers['gearbox-workspace']}/dev/in`);
  const { run_id } = await new Api(stack.url, 'token-123456').post(url!.slice(PUBLIC_URL.length), {});
  await page.reload();
  await sees(page, run_id);
  await button(page, 'Switch off').click();
  await sees(page, 'It is switched off');
});

test('an approver edits the arguments of a call, and is offered only what the key may do', async () => {
  const server = await TestMcpServer.start({ tools: { pay: { handler: () => 'paid' } } });
  try {
    await api.put('/v1/mcp-servers/bank', { transport: 'http', endpoint: server.url });
    const { id } = await api.runGraph([
      { id: 'pay', type: 'tool', tool: 'bank.pay', arguments: { sum: 90 }, approval: { groups: ['finance'] } },
    ]);
    await sees(await browser.open(await api.withKey({ role: 'viewer' }), '/approvals'), 'This key may not decide it.');
    const page = await browser.open(await api.withKey({ role: 'runner', groups: ['finance'] }), '/approvals');
    await button(page, 'Edit the arguments').click();
    expect(await page.getByRole('main').getByRole('link').count()).toBe(0);
    await field(page, 'sum').fill('60');
    await button(page, 'Approve').click();
    await until(async () => (await api.get(`/v1/runs/${id}`)).status === 'succeeded');
    expect(server.calls).toMatchObject([{ arguments: { sum: 60 } }]);
  } finally {
    await server.stop();
  }
});

test('a cancelled run shows the call that it stopped, and its webhook is sent again', async () => {
  let deliveries = 0;
  const receiver = await startWireServer((_request, response) => sendJson(response, 200, ++deliveries));
  try {
    model.reply = () => never;
    const graph = { nodes: [{ id: 'write', type: 'llm', prompt: 'Write' }] };
    const { id } = await api.post('/v1/runs', { graph, webhook: receiver.origin });
    await until(() => model.requests.length === 1);
    const page = await browser.open(api, `/runs/${id}`);
    await button(page, 'Cancel the run').click();
    await button(dialogOf(page), 'Cancel the run').click();
    await sees(page.getByRole('tree'), 'write');
    await sees(page, 'The webhook was delivered.');
    const before = deliveries;
    await button(page, 'Send again').click();
    await until(() => deliveries > before);
  } finally {
    await receiver.stop();
  }
});

test('a zipped skill is saved unharmed, a deleted provider comes back, and a silent server is reported', async () => {
  const skill = '---\ndescription: Talks like a pirate\n---\nSay arr.';
  const server = await TestMcpServer.start({ tools: { lookup: { handler: () => 'ok' } } });
  await api.put('/v1/mcp-servers/shop', { transport: 'http', endpoint: server.url }).finally(() => server.stop());
  await api.put('/v1/skills/pirate', Buffer.from(zipSync({ 'pirate/SKILL.md': strToU8(skill) })), {
    'content-type': 'application/zip',
  });
  await api.call('DELETE', '/v1/providers/test');
  const page = await browser.open(api, '/operate/skills');
  await button(page, 'pirate').click();
  await button(page, 'Save').click();
  await sees(page, 'pirate is saved.');
  expect((await api.get('/v1/skills/pirate')).body).toEqual({ files: { 'pirate/SKILL.md': skill } });

  await go(page, 'Providers');
  await page.getByText('Deleted · 1').click();
  await button(page, 'test').click();
  await button(page, 'Restore').click();
  await button(page, 'Delete test').waitFor();

  await go(page, 'MCP servers');
  await button(page, 'shop.lookup').waitFor();
  await button(page, 'Ask the servers again').click();
  await sees(page, 'mcp-servers/shop: its tools could not be listed');
  await button(page, 'shop.lookup').waitFor({ state: 'detached' });
  await button(page, '中文').click();
  await button(page, '重新获取工具').click();
  await sees(page, 'mcp-servers/shop: 无法列出它的工具。');
});

test('a copy leaves out what this admin may not bring, and what is unticked', async () => {
  await api.put('/v1/mcp-servers/local', {
    transport: 'stdio',
    command: 'node',
    args: ['test/doubles/stdio-server.mjs'],
  });
  for (const name of ['one', 'two']) await api.put(`/v1/knowledge-bases/${name}`, {});
  const admin = await api.withKey({ role: 'admin', environment: 'prod' });
  const page = await browser.open(admin, '/operate/changes');
  await button(page, 'Copy from another environment').click();
  await sees(page, 'only the operator may register');
  await field(page, 'knowledge-bases/two').uncheck();
  await field(page, 'providers/test').setChecked(false);
  await button(dialogOf(page), 'Copy').click();
  await sees(page, 'Another admin must approve it.');
  expect((await admin.get('/v1/changes')).items[0].items).toMatchObject([{ name: 'one' }]);
});

test('Ask says which base it searches, and the citations of a stopped answer open, in Chinese', async () => {
  for (const name of ['one', 'two']) await api.put(`/v1/knowledge-bases/${name}`, {});
  await api.put('/v1/knowledge-bases/two/documents/tea.txt?wait=50', 'Tea is served at four.');
  model.reply = () => ({
    text: (async function* () {
      yield 'At four [1], and';
      await never;
    })(),
  });
  const page = await browser.open(api, '/');
  await page.getByRole('combobox').selectOption('two');
  await sees(page, 'Searches two');
  await choose(page, 'Expert');
  await ask(page, 'When is tea served?');
  await sees(page, 'At four');
  await button(page, 'Stop').click();
  await sees(page, 'Cancelled');
  await button(page, 'Source 1').click();
  await sees(dialogOf(page), 'Tea is served at four.');
  await page.keyboard.press('Escape');
  await button(page, '中文').click();
  await lastTurn(page).getByText('第一步，知识库：找到 [1]').waitFor({ state: 'attached' });
});

test('two files with one name are both kept, and uploads end at signing out', async () => {
  await api.addModels(model.url, [{ name: 'vectors', kind: 'embedding' }], 'embedder');
  await api.put('/v1/knowledge-bases/kb', { embedding_model: 'vectors' });
  const embedding = gate();
  model.embed = () => embedding.opened;
  const page = await browser.open(api, '/knowledge/kb');
  const names = ['notes.txt', 'notes.txt', 'b.txt', 'c.txt', 'd.txt'];
  await page.locator('input[type=file]').setInputFiles(names.map((name, index) => textFile(name, `Text ${index}.`)));
  await until(async () => (await api.get('/v1/runs')).items.length === 2);
  await button(page, 'Sign out').click();
  embedding.open();
  await until(async () => (await api.get('/v1/runs?status=succeeded')).items.length === 2);
  await field(page, 'Key').fill(api.key);
  await page.keyboard.press('Enter');
  for (const id of ['notes.txt', 'notes (2).txt']) await sees(page, id);
  expect(await page.getByRole('region', { name: 'Uploads' }).count()).toBe(0);
  expect((await api.get('/v1/runs')).items).toHaveLength(2);
});
