import { Gearbox } from '@gearbox/sdk';
import { Api } from './support/api';
import { ask, becomes, browser, button, field, go, lastTurn, sees, useBrowser } from './support/browser';
import { api, model, stack, useStack } from './support/fixtures';
import { gate } from './support/gate';
import { TestBase } from './support/knowledge';
import { until } from './support/processes';

jest.setTimeout(180_000);
useStack();
useBrowser();

test('an answer keeps the characters that only look like Markdown', async () => {
  model.reply = () =>
    [
      'It takes 3~5 days, or 10~20 days. Call __init__ with 2*3*4. ~~Gone~~ and *so* on.',
      '**注意：**这是重点',
      '| a |\n|---|\n| one<br>two |',
      '[1]: first.md\n[2]: second.md',
    ].join('\n\n');
  const page = await browser.open(api, '/');
  await ask(page, 'How long?');
  await button(page, 'Good answer').waitFor();
  const answer = page.locator('.markdown');
  await sees(answer, 'It takes 3~5 days, or 10~20 days. Call __init__ with 2*3*4.');
  await becomes(() => answer.locator('del, em, strong').allTextContents(), ['Gone', 'so', '注意：']);
  await becomes(() => answer.locator('td').innerText(), 'one\ntwo');
  await becomes(() => answer.locator('p').last().innerText(), '[1]: first.md\n[2]: second.md');
});

describe('on the chat page', () => {
  /** Gives a function that has the app say a text, and gives that answer. */
  async function openEcho() {
    await api.put('/v1/apps/echo', { nodes: [{ id: 'v', type: 'value', value: '{{ input }}' }] });
    const { key } = await api.withToken({ user: 'ann', apps: ['echo'] });
    const page = await browser.visit(`${api.url}/chat/echo#token=${key}`);
    return async (text: string) => {
      const turn = page.getByRole('article').nth(await page.getByRole('article').count());
      await page.getByRole('textbox').fill(text);
      await button(page, 'Send').click();
      await button(turn, 'Good answer').waitFor();
      return turn.locator('.markdown');
    };
  }

  test('masks, globs, paths, calls and notes lose no character', async () => {
    const echo = await openEcho();
    const texts = [
      'Call 138****5678 or 139****1234.',
      'Cards ****1234 and 5678****.',
      'Write to j***n@x.test or m***y@x.test.',
      'Lint src/*.ts and lib/*.js, then src/**/*.ts and lib/**/*.js.',
      String.raw`Open C:\Users\ann\.ssh\_old or \\files\share\#1.`,
      'Call handlers[name](event).',
      'See[^b].\n\n[^a]: Unused.\n\n[^b]: Used.',
    ];
    const shown = [];
    for (const text of texts) shown.push(await (await echo(text)).innerText());
    expect(shown).toEqual(texts);
    const marked = await echo(String.raw`***Both***, *a*/*b*, **138****5678**, snake\_case and C:\\Temp`);
    expect(await marked.innerText()).toBe(String.raw`Both, a/b, 138****5678, snake_case and C:\Temp`);
  });

  test('a list keeps its numbers, a table its cells, and an address ends with its clause', async () => {
    const echo = await openEcho();
    const numbersIn = async (text: string) =>
      (await echo(text)).locator('li').evaluateAll((items) => items.map((item) => item.getAttribute('value')));
    expect(await numbersIn('3. Rinse\n7. Dry')).toEqual(['3', '7']);
    expect(await numbersIn('1. Rinse\n1. Dry')).toEqual([null, null]);
    const table = await echo('| a | b |\n|---|---|\n| x | y | z |');
    expect(await table.locator('td').allInnerTexts()).toEqual(['x', 'y', 'z']);
    const sentence = await echo('访问https://shop.test/a，然后点击。');
    expect(await sentence.getByRole('link').getAttribute('href')).toBe('https://shop.test/a');
    expect(await sentence.innerText()).toBe('访问https://shop.test/a，然后点击。');
  });

  test('an answer that nests too deep is shown plain, and the chat goes on', async () => {
    const echo = await openEcho();
    for (const depth of [1500, 5000]) {
      const deep = `${'>'.repeat(depth)} Deep`;
      expect(await (await echo(deep)).innerText()).toBe(deep);
    }
    expect(await (await echo('**Next**')).innerText()).toBe('Next');
  });
});

test('a range or a footnote mark leads to its passages, and other numbers in brackets stay as they are', async () => {
  const base = await new TestBase(api).define();
  await base.uploadLines(['a', 'b'].map((id) => ({ id, text: `The pump ${id}.` })));
  await api.put('/v1/settings/defaults', { knowledge_base: 'kb' });
  model.reply = () => 'Oil it [1-2], often[^2]. Sizes [10, 20] were sold in [2020-2024].';
  const page = await browser.open(api, '/');
  await ask(page, 'pump');
  await button(page, 'Good answer').waitFor();
  await becomes(() => page.locator('.markdown .marker').allTextContents(), ['1', '2', '2']);
  await sees(page.locator('.markdown'), 'Sizes [10, 20] were sold in [2020-2024].');
});

test('a double click, or two submits at once, make one key; a refusal stands at its field', async () => {
  const page = await browser.open(api, '/operate/keys');
  await button(page, 'Make a key').dblclick();
  await page.getByText('More options').click();
  await field(page, 'Pages that may use a public key').fill('nowhere');
  await page.keyboard.press('Enter');
  await page.getByText('More options').click();
  await button(page, 'Create').click();
  await sees(page.locator('[data-refused="true"]').filter({ hasText: 'Pages that may' }), 'each origin in full');
  await button(page, 'Remove nowhere').click();
  await page.evaluate("[1, 2].forEach(() => document.querySelector('dialog form').requestSubmit())");
  await button(page, 'Done').click();
  await button(page, 'Make a key').click();
  await button(page, 'Create').dblclick();
  await until(async () => (await page.locator('tbody tr').count()) >= 2);
  expect((await api.get('/v1/keys')).items).toHaveLength(2);
});

test('eight answers that are under way share one connection, and the console goes on', async () => {
  const rest = gate();
  model.reply = () => rest.opened.then(() => 'Done.');
  const page = await browser.open(api, '/');
  for (let count = 1; count <= 8; count++) await ask(page, `Question ${count}`);
  await go(page, 'Runs');
  await until(async () => (await page.locator('tbody tr').count()) === 8);
  await page.goBack();
  await sees(lastTurn(page), 'Question 8');
  rest.open();
  await until(async () => (await page.getByText('Done.').count()) === 8);
});

test("a key's conversations outlast signing out, and one is erased", async () => {
  const admin = await api.withKey({ role: 'admin' });
  const asking = (question: string) => ({
    app: 'ask-fast',
    input: { q: question },
    conversation: question,
    metadata: { question },
  });
  await Promise.all([admin.run(asking('Earlier')), api.run(asking('Foreign'))]);
  const page = await browser.open(admin, '/');
  await ask(page, 'Mine');
  await button(page, 'Sign out').click();
  await field(page, 'Key').fill(admin.key);
  await page.keyboard.press('Enter');
  const list = page.getByRole('navigation', { name: 'Conversations' });
  await sees(list, 'Mine');
  await becomes(() => list.getByRole('link').allTextContents(), ['New conversation', 'Mine', 'Earlier']);
  await button(page, 'Delete Earlier').click();
  await button(page, 'Delete').click();
  await list.getByText('Earlier').waitFor({ state: 'detached' });
  expect((await api.get('/v1/runs')).items).toHaveLength(2);
});

test('a link with a stale key leaves a good session signed in', async () => {
  const page = await browser.open(api, '/runs');
  await sees(page, 'No runs yet');
  await page.goto('/approvals#key=stale');
  await sees(page, 'still signed in as before');
  await sees(page, 'Nothing to decide');
});

test("one stream gives each run's events after its cursor, and refuses another key's run alone", async () => {
  const { key } = await api.withKey({ role: 'runner' });
  const nodes = [{ id: 'v', type: 'value', value: 1 }];
  const runner = new Api(stack.url, key);
  const [first, second, foreign] = [
    await runner.runGraph(nodes),
    await runner.runGraph(nodes),
    await api.runGraph(nodes),
  ];
  const seen: Record<string, string[]> = {};
  const cursors = { [first.id]: '0', [second.id]: '1', [foreign.id]: '0' };
  for await (const { run_id, event } of new Gearbox({ url: stack.url, key }).runs.watch(cursors))
    (seen[run_id] ??= []).push(event);
  expect([seen[first.id]![0], seen[first.id]!.at(-1)]).toEqual(['run.started', 'run.finished']);
  expect(seen[second.id]).toEqual(seen[first.id]!.slice(1));
  expect(seen[foreign.id]).toEqual(['refused']);
});

test("only an admin runs a draft under an app's name, and it does not count in the app's figures", async () => {
  const request = { graph: { nodes: [{ id: 'v', type: 'value', value: 1 }] }, draft_of: 'ask-fast' };
  expect(await api.run(request)).toMatchObject({ status: 'succeeded', app: 'ask-fast', version: null });
  expect((await api.get('/v1/apps/ask-fast/release')).stable.runs).toBe(0);
  expect((await (await api.withKey({ role: 'runner' })).request('POST', '/v1/runs', request)).status).toBe(403);
});

test("a run that is started again on today's version has its files", async () => {
  await api.put('/v1/apps/a', { nodes: [{ id: 'v', type: 'value', value: '{{ input.missing }}' }] });
  const file = await api.post('/v1/files?name=order.txt', 'Two kettles');
  const failed = await api.run({ app: 'a', input: {}, attachments: [file.id] });
  await api.put('/v1/apps/a', { nodes: [{ id: 'v', type: 'value', value: 'Mended' }] });
  const page = await browser.open(api, `/runs/${failed.id}`);
  await button(page, 'Retry').click();
  await button(page, "Run on today's version").click();
  await sees(page.getByRole('region', { name: 'Output' }), 'Mended');
  const [latest] = (await api.get('/v1/runs')).items;
  expect(await api.wait(latest.id)).toMatchObject({ version: 2, attachments: [file] });
});

test.each([
  ['/operate/skills', 'Add a skill', 'SKILL.md'],
  ['/apps/a', 'The graph as JSON', 'JSON or YAML'],
])('on %s a file in another encoding is refused, and one in UTF-16 opens', async (path, opener, label) => {
  await api.put('/v1/apps/a', { nodes: [{ id: 'v', type: 'value', value: 1 }] });
  const page = await browser.open(api, path);
  await button(page, opener).first().click();
  const open = (buffer: Buffer) =>
    page.locator('dialog input[type=file]').setInputFiles({ name: 'a.md', mimeType: 'text/plain', buffer });
  await open(Buffer.from('Grüße', 'latin1'));
  await sees(page, 'a.md is not UTF-8 text.');
  await open(Buffer.from('\ufeffGrüße', 'utf16le'));
  await becomes(() => field(page, label).inputValue(), 'Grüße');
});
