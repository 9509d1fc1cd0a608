import { readFileSync } from 'node:fs';
import type { Page } from 'playwright-core';
import { parse } from 'yaml';
import {
  ask,
  becomes,
  browser,
  button,
  centreOf,
  choose,
  drag,
  field,
  lastTurn,
  nodeOn,
  sees,
  useBrowser,
} from './support/browser';
import { api, model, useStack } from './support/fixtures';
import { gate } from './support/gate';
import { until } from './support/processes';

jest.setTimeout(180_000);
useStack({ models: [{ name: 'm', usd_per_million: { input: 1000, output: 2000 } }] });
useBrowser();

const panelOf = (page: Page) => page.getByRole('complementary', { name: 'Settings' });
const offer = (page: Page, name: string) => button(page.getByRole('complementary', { name: 'Add a node' }), name);
const llm = (id: string, fields: object = {}) => ({ id, type: 'llm', prompt: id, ...fields });

async function dropNode(page: Page, name: string, x: number, y: number, id: string) {
  await offer(page, name).dragTo(page.locator('.canvas'), { targetPosition: { x, y } });
  await field(page, 'Node id').fill(id);
  await page.keyboard.press('Enter');
  await page.locator(`.react-flow__node[data-id$="${id}"]`).waitFor();
}

async function link(page: Page, source: string, target: string, handle = 'depends') {
  await drag(
    page,
    await centreOf(nodeOn(page, source).locator(`[data-handleid="${handle}"]`)),
    await centreOf(nodeOn(page, target)),
  );
  await field(page, `From ${source} to ${target}`).waitFor({ state: 'attached' });
}

async function addField(page: Page, name: string, type = 'Text') {
  await button(page, 'Add a field').click();
  await field(page, 'Field name').last().fill(name);
  await field(page, 'Kind').last().selectOption(type);
}

async function graphOn(page: Page) {
  await button(page, 'The graph as JSON').click();
  const graph = JSON.parse(await field(page, 'JSON or YAML').inputValue());
  await page.keyboard.press('Escape');
  return graph;
}

async function paste(page: Page, text: string) {
  await button(page, 'The graph as JSON').click();
  await field(page, 'JSON or YAML').fill(text);
  await button(page, 'Apply').click();
}

async function publish(page: Page, action = 'Publish') {
  await button(page, 'Publish').click();
  await button(page.getByRole('dialog'), action).click();
}

test("a field's name that begins with a digit is typed into that field alone", async () => {
  const properties = { message: { type: 'string' }, other: { type: 'number' } };
  await api.put('/v1/apps/a', { input_schema: { type: 'object', properties }, nodes: [llm('a')] });
  const page = await browser.open(api, '/apps/a');
  await field(page, 'Field name').last().selectText();
  await page.keyboard.type('2nd_line');
  const renamed = { message: properties.message, '2nd_line': properties.other };
  expect((await graphOn(page)).input_schema.properties).toEqual(renamed);
});

test('the quote graph is built by mouse, has its cycle flagged, and is run, approved and traced', async () => {
  await api.put('/v1/mcp-servers/sales', parse(readFileSync('examples/quote/mcp-servers/sales.yaml', 'utf8')));
  const page = await browser.open(api, '/apps');
  await button(page, 'New app').click();
  await field(page, 'Name').fill('quote');
  await button(page, 'Create').click();
  await addField(page, 'customer');
  await addField(page, 'message');

  await dropNode(page, 'sales.send_quote', 400, 620, 'send');
  await field(page, 'customer').click();
  await field(page, 'Insert a variable').first().selectOption('input.customer');
  await field(page, 'total').fill('{{ price.total }}');
  await panelOf(page).getByText('More options').click();
  await field(page, 'Only when').fill('!is_large || sign_off.approved');
  await dropNode(page, 'Model', 400, 80, 'request');
  await sees(nodeOn(page, 'request'), 'Fill in "Prompt".');
  await field(page, 'Prompt').fill('What is wanted? {{ input.message }}');
  await addField(page, 'product');
  await addField(page, 'quantity', 'Whole number');
  await dropNode(page, 'sales.price', 400, 210, 'price');
  await dropNode(page, 'Branch', 400, 340, 'is_large');
  await field(page, 'Condition').fill('price.total > 10000');
  await dropNode(page, 'Approval', 240, 480, 'sign_off');
  await field(page, 'Question for the approver').fill('Quote {{ price.total }} to {{ input.customer }}?');
  await link(page, 'request', 'price');
  await link(page, 'is_large', 'sign_off', 'then');
  await sees(page, 'No problems');

  await link(page, 'send', 'request');
  await sees(page.locator('.node[data-remark="danger"]'), /request.*->/);
  await button(page, 'Undo').click();
  await sees(page, 'No problems');

  const rest = gate();
  model.reply = () => ({
    text: (async function* () {
      yield '{"product": "laptop"';
      await rest.opened;
      yield ', "quantity": 20}';
    })(),
  });
  await button(page, 'Run').click();
  await field(page, 'customer').fill('c1');
  await field(page, 'message').fill('20 laptops');
  await page.keyboard.press('Enter');
  await sees(nodeOn(page, 'request').locator('[data-status="running"]'), '{"product": "laptop"');
  rest.open();
  await field(nodeOn(page, 'sign_off'), 'Waiting').waitFor();
  await sees(panelOf(page), 'Quote 24000 to c1?');
  await button(page, 'Approve').click();
  await sees(page.getByRole('region', { name: 'Output' }), '"sent_to"');
  await becomes(() => page.locator('.node[data-status="succeeded"]').count(), 5);

  await publish(page);
  await sees(page, 'Version 1 is published.');
  const published = await api.run({ app: 'quote', input: { customer: 'c2', message: '20 laptops' } });
  expect(published).toMatchObject({ status: 'waiting', nodes: { price: { output: { total: 24_000 } } } });

  await page.getByRole('link', { name: 'Trace' }).click();
  const details = page.getByRole('complementary', { name: 'Step details' });
  await page.getByRole('treeitem').filter({ hasText: 'send_quote' }).click();
  await sees(details.getByRole('region', { name: 'Input' }), '24000');
  await field(page, 'Find a step').fill('request');
  await page.getByRole('treeitem').last().click();
  await sees(details, 'What is wanted? 20 laptops');
  await sees(details, /^\$0\.\d+/);
});

test('JSON goes in and comes out the same, and an edit changes only its own field', async () => {
  const graph = {
    description: 'All of it',
    budget: { usd: 0 },
    input_schema: {
      type: 'object',
      additionalProperties: false,
      properties: { n: { type: ['integer', 'null'], maximum: 3 } },
    },
    nodes: [
      llm('log', { depends: ['draft'], model: { strategy: 'cost', needs: ['tools'] }, temperature: 0, system: '' }),
      { id: 'each', type: 'loop', each: '[1]', output: '12', nodes: [llm('inner', { model: ['m'] })] },
      { id: 'crew', type: 'team', mode: 'debate', prompt: 'p', members: [{ name: 'a', knowledge: [] }], judge: {} },
      { id: 'helper', type: 'agent', prompt: 'p', tools: [{ name: 'gearbox.quote', approval: true, arguments: {} }] },
      llm('draft', { position: { x: -400.5, y: 3 } }),
    ],
    output: { list: ['{{ each }}', null, false] },
  };
  const page = await browser.open(api, '/apps/all');
  await paste(page, JSON.stringify({ nodes: [llm('a'), llm('a')] }));
  await sees(page, 'Two nodes have the id "a".');
  await field(page, 'JSON or YAML').fill(JSON.stringify(graph));
  await button(page, 'Apply').click();
  for (const path of ['each', 'each/inner', 'crew', 'helper', 'draft', 'log'])
    await nodeOn(page, path).locator('header').click();
  expect(JSON.stringify(await graphOn(page))).toBe(JSON.stringify(graph));

  await field(page, 'Prompt').fill('changed');
  const edited = await graphOn(page);
  const withoutPositions = (value: object) =>
    JSON.stringify(value, (key, inner) => (key === 'position' ? undefined : inner));
  expect(withoutPositions(edited)).toBe(withoutPositions(graph).replace('"prompt":"log"', '"prompt":"changed"'));
  expect(edited.nodes[4].position).toEqual({ x: -400.5, y: 3 });
  await button(page, 'Undo').click();
  expect(await graphOn(page)).toEqual(graph);
});

test('a loop takes the nodes and skills that are dropped on it, and the keyboard adds, moves and removes', async () => {
  await api.put('/v1/skills/greet', '---\ndescription: Greets\n---\nSay hello.', { 'content-type': 'text/markdown' });
  const page = await browser.open(api, '/apps/looping');
  await dropNode(page, 'Loop', 400, 120, 'all');
  await field(page, 'For each item of').fill('input');
  await sees(nodeOn(page, 'all'), 'Drag a node into this loop.');
  await dropNode(page, 'greet', 420, 190, 'hello');
  await sees(page, 'No problems');
  expect((await graphOn(page)).nodes).toMatchObject([
    { id: 'all', nodes: [{ id: 'hello', type: 'skill', skill: 'greet' }] },
  ]);

  await dropNode(page, 'Value', 420, 190, 'beside');
  expect(await centreOf(nodeOn(page, 'all/beside'))).not.toEqual(await centreOf(nodeOn(page, 'all/hello')));
  await button(page, 'Delete').click();
  await nodeOn(page, 'all/hello').click();

  await offer(page, 'Approval').press('Enter');
  await nodeOn(page, 'all/approval').waitFor();
  expect((await graphOn(page)).nodes[0].nodes[1]).toMatchObject({ depends: ['hello'] });
  const from = await centreOf(nodeOn(page, 'all/approval'));
  await drag(page, from, { x: from.x, y: from.y + 300 });
  const { position } = (await graphOn(page)).nodes[1];
  await nodeOn(page, 'approval').press('ArrowRight');
  expect((await graphOn(page)).nodes[1].position.x).toBeGreaterThan(position.x);
  await nodeOn(page, 'approval').press('Delete');
  await nodeOn(page, 'approval').waitFor({ state: 'detached' });
  await page.keyboard.press('Control+z');
  await nodeOn(page, 'approval').waitFor();
});

test('a draft survives a reload and a second tab, and replaces no newer version unasked', async () => {
  await api.put('/v1/apps/a', { nodes: [llm('one')] });
  const page = await browser.open(api, '/apps/a');
  await nodeOn(page, 'one').click();
  const other = await page.context().newPage();
  await other.goto('/apps/a');
  await nodeOn(other, 'one').waitFor();
  await field(page, 'Prompt').fill('mine');
  await sees(nodeOn(other, 'one'), 'mine');
  await other.close();
  await api.put('/v1/apps/a', { nodes: [llm('theirs')] });
  await page.reload();
  await sees(nodeOn(page, 'one'), 'mine');

  await publish(page);
  await sees(page, 'Your draft did not begin from v2, which you published');
  expect((await api.get('/v1/apps/a')).body.nodes[0].id).toBe('theirs');
  await button(page, 'Publish anyway').click();
  await sees(page, 'Version 3 is published.');
  await button(page, '中文').click();
  await sees(page, 'v3');
  await sees(nodeOn(page, 'one'), 'mine');
});

test('a canary is published from the canvas, compared, promoted and rolled back', async () => {
  await api.put('/v1/apps/a', { nodes: [llm('one')] });
  const page = await browser.open(api, '/apps/a');
  await paste(
    page,
    'nodes: [{ id: b, type: branch, if: has(input.n), then: [one], else: [two] }, { id: one, type: value, value: 1 }, { id: two, type: llm, prompt: two }]',
  );
  await button(page, 'Publish').click();
  await sees(page, '+    type: branch');
  expect(await page.getByText('It runs only when').count()).toBe(0);
  await choose(page, 'Canary');
  await field(page, 'Share of runs, in percent').fill('25');
  // Nothing is published until the change has been shown for this track.
  await button(page.getByRole('dialog'), 'Publish').waitFor();
  await page.keyboard.press('Enter');
  await sees(page, 'Version 2 is published.');

  await page.getByRole('link', { name: 'Releases' }).click();
  await sees(page, '25% of runs');
  await button(page, 'Promote').click();
  await sees(page, 'Version 2 gets every run.');
  await button(page, 'Roll back').click();
  await button(page.getByRole('dialog'), 'Roll back').click();
  await until(async () => (await api.get('/v1/apps/a')).version === 1);
});

test('code, a wait and a value are built and run, and the faults of an unfinished graph name their nodes', async () => {
  const page = await browser.open(api, '/apps/sums');
  await addField(page, 'n', 'Number');
  await offer(page, 'Code').click();
  await sees(page.locator('.code-input'), 'export');
  await page.getByRole('textbox', { name: 'Code' }).press('Control+a');
  await page.keyboard.insertText('export default ({ input }) => input.n * 2;');
  await offer(page, 'Wait').click();
  await field(page, 'Or for a signal').fill('go');
  await offer(page, 'Value').click();
  await button(page, 'Publish').click();
  await sees(page.getByRole('dialog'), /^value: Fill in "Value"\.$/);
  await page.keyboard.press('Escape');
  await field(panelOf(page), 'Value').fill('{{ code + wait.more + input.n }}');

  await button(page, 'Run').click();
  await field(page, 'n').fill('4');
  await button(page, 'Start the run').dblclick();
  await field(page, 'Its body, as JSON').fill('{"more": 100}');
  await button(page, 'Send the signal').click();
  await sees(page.getByRole('region', { name: 'Output' }), '112');
  expect((await api.get('/v1/runs?app=sums')).items).toMatchObject([{ app: 'sums', version: null }]);

  await page.locator('.verdict').click();
  await field(page, 'Field name').fill('m');
  await sees(panelOf(page), 'The input has no field "n".');
  await button(page, 'Run').click();
  await field(page, 'm').fill('1');
  await button(page, 'Start the run').click();
  await until(async () => (await api.get('/v1/runs')).items.length === 2);
  expect((await api.get(`/v1/runs/${(await api.get('/v1/runs')).items[0].id}`)).input).toEqual({ m: 1 });
});

test("an old version's run is not painted on a new one, and can be run again on it; Discard gives the newest", async () => {
  const giving = (value: string) => ({ nodes: [{ id: 'v', type: 'value', value }] });
  await api.put('/v1/apps/a', giving('{{ input.missing }}'));
  const failed = await api.run({ app: 'a', input: { n: 7 } });
  await api.put('/v1/apps/a', giving('{{ input.n }}'));
  const page = await browser.open(api, `/apps/a?run=${failed.id}`);
  await sees(page, 'That run is of v1');
  expect(await page.locator('.node[data-status]').count()).toBe(0);
  await button(page, 'Open as a draft').click();
  await field(nodeOn(page, 'v'), 'Failed').waitFor();

  await api.put('/v1/apps/a?canary=1', giving('{{ input.n + 0 }}'));
  await button(page, 'Discard the draft').click();
  await button(page, 'Discard').click();
  await sees(nodeOn(page, 'v'), 'input.n + 0');
  await sees(page.locator('.toolbar'), 'Canary');
  await page.locator('.node[data-status]').waitFor({ state: 'detached' });

  await page.goto(`/runs/${failed.id}`);
  await button(page, 'Retry').click();
  await button(page, "Run on today's version").click();
  await sees(page.getByRole('region', { name: 'Output' }), '7');
});

test('a version that a gate holds back is saved without traffic, tested, and then published', async () => {
  await api.put('/v1/apps/a', { nodes: [{ id: 'v', type: 'value', value: 'old' }] });
  const checks = [{ name: 'new', expect: "output == 'new'" }];
  await api.put('/v1/test-sets/gate', { app: 'a', min_score: 1, checks, cases: [{ id: 'one', input: {} }] });
  const page = await browser.open(api, '/apps/a');
  await paste(page, 'nodes: [{ id: v, type: value, value: new }]');
  await button(page, 'Publish').click();
  await sees(page, 'needs a score of 1');
  await choose(page, 'No traffic');
  await button(page, 'Save').click();
  await button(page, 'Test').click();
  await button(page, 'Run the test').click();
  await until(async () => (await api.get('/v1/apps/a/tests')).items.length === 1);
  expect((await api.get('/v1/apps/a')).version).toBe(1);
  expect((await api.get('/v1/apps?drafts=true')).items).toMatchObject([{ name: 'a', version: 2 }]);

  await page.goto('/apps/a');
  await sees(page.locator('.toolbar'), 'No traffic');
  await publish(page);
  await sees(page, 'Version 2 is published.');
});

test('a draft is tried as a conversation, with a file', async () => {
  model.reply = () => `Answer ${model.requests.length}`;
  const page = await browser.open(api, '/apps/helper');
  await paste(page, 'nodes: [{ id: reply, type: llm, prompt: "{{ input.message }}" }]');
  await choose(page, 'Chat');
  await page
    .locator('.chat-panel input[type=file]')
    .setInputFiles({ name: 'tea.txt', mimeType: 'text/plain', buffer: Buffer.from('Tea is at four.') });
  await button(page, 'tea.txt').waitFor();
  await ask(page, 'When is tea?');
  await button(lastTurn(page), 'Good answer').waitFor();
  await page.locator('.composer textarea:not([readonly])').waitFor();
  await ask(page, 'And then?');
  await sees(lastTurn(page), 'Answer 2');
  expect(JSON.stringify(model.requests[1]!.body)).toMatch(/Tea is at four.*Answer 1.*And then/);
});
