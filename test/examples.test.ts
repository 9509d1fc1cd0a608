import { execFile, spawn } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { sendJson, startWireServer } from './doubles/wire-server';
import type { Body } from './support/api';
import { model, stack, useStack } from './support/fixtures';
import { blocksOf, readPage } from './support/manual';
import { freePort, stopProcess, until } from './support/processes';
import { ROOT } from './support/programs';
import { CLI } from './support/stack';
import { call, resultsIn, systemOf, wholeText } from './support/turns';

useStack({ models: [] });
beforeAll(() => stack.addModels(model.url));

async function gearbox(...args: string[]) {
  const env = { ...stack.env, GEARBOX_URL: stack.url, GEARBOX_KEY: stack.key };
  return (await promisify(execFile)(process.execPath, [CLI, ...args], { env })).stdout;
}

test('a small quote goes out at once, and a large one only when it is approved', async () => {
  await gearbox('apply', 'examples/quote');
  model.reply = ({ prompt }) =>
    JSON.stringify({ product: 'laptop', quantity: Number(/(\d+) laptops/.exec(prompt)![1]) });
  const quote = (count: number) => stack.run({ app: 'quote', input: { customer: 'c1', message: `${count} laptops` } });
  expect((await quote(2)).output).toEqual({ sent_to: 'c1', total: 2400 });

  const [approved, refused] = [await quote(20), await quote(30)];
  expect(approved).toMatchObject({ status: 'waiting', nodes: { send: { status: 'pending' } } });
  await stack.post(`/v1/runs/${approved.id}/approvals/sign_off`, { approved: true });
  await stack.post(`/v1/runs/${refused.id}/approvals/sign_off`, { approved: false });
  expect((await stack.wait(approved.id)).output).toEqual({ sent_to: 'c1', total: 24_000 });
  expect((await stack.wait(refused.id)).error?.code).toBe('rejected');
});

test('three roles review a product, and the judge hears them all', async () => {
  await gearbox('apply', 'examples/product-review');
  model.reply = (request) => /You are the ([\w ]+)/.exec(systemOf(request))?.[1] ?? request.prompt;
  expect(await gearbox('run', 'product-review', 'An offline mode')).toMatch(
    /An offline mode.*product manager.*lead engineer.*risk reviewer.*You are the judge/s,
  );
  expect(model.requests).toHaveLength(7);
});

test('after-sales support looks a refund up, chases a stuck one and cites the policy, in one conversation', async () => {
  await gearbox('apply', 'examples/after-sales');
  await gearbox('ingest', 'policies', 'examples/after-sales/documents');
  model.reply = (request) => {
    if (!request.body.tools) return request.prompt;
    const order_id = /[AB]\d00/.exec(request.prompt)?.[0];
    const result = resultsIn(request).at(-1);
    if (!result)
      return order_id ? call('query_refund', { order_id }) : call('search_knowledge', { query: 'refund policy' });
    return resultsIn(request).length === 1 && result.includes('stuck')
      ? call('skill_refund_follow_up', { order_id })
      : result;
  };
  const say = (message: string) =>
    stack.run({ app: 'support', input: { customer_id: 'c1', message }, conversation: 'c' });

  expect((await say('Where is the refund for my order A100?')).output).toContain('"status":"paid"');
  expect((await say('And for B300?')).output).toContain('no refund for the order B300');
  const stuck = await say('And for A200?');
  expect(stuck.output).toContain('T-A200');
  const { items } = await stack.get(`/v1/runs/${stuck.id}/steps`);
  expect(items.flatMap(({ request }: Body) => request.tool ?? [])).toEqual([
    'query_refund',
    'query_refund',
    'escalate_refund',
  ]);

  const policy = await say('What is your refund policy?');
  expect(policy.citations[0]).toMatchObject({
    document_id: 'refund-policy.md',
    text: expect.stringContaining('30 days'),
  });
  expect(wholeText(model.requests.at(-1)!)).toMatch(/A100.*B300.*A200.*refund policy/s);
});

describe('the guide to a nightly pipeline', () => {
  const GUIDE = 'docs/guides/nightly-pipeline.md';

  test("quotes the example's files", () => {
    const unindented = (text: string) => text.replace(/^ +/gm, '');
    const files = ['apis/helpdesk', 'apps/nightly', 'triggers/every-night'];
    const source = unindented(files.map((file) => readPage(`examples/nightly/${file}.yaml`)).join('\n'));
    expect(blocksOf(GUIDE, 'yaml').map((block) => source.includes(unindented(block)))).toEqual([
      true,
      true,
      true,
      true,
    ]);
  });

  test('its help desk calls back until Gearbox is there to hear it', async () => {
    const port = await freePort();
    const helpdesk = spawn(process.execPath, ['examples/nightly/helpdesk.mjs'], { env: { PORT: `${port}` } });
    const calls: unknown[] = [];
    const restarting = await startWireServer(({ body }, response) =>
      calls.push(body) === 1 ? response.destroy() : sendJson(response, calls.length === 2 ? 503 : 200, {}),
    );
    try {
      const body = JSON.stringify({ callback_url: restarting.origin });
      await until(() => fetch(`http://127.0.0.1:${port}/reviews`, { method: 'POST', body }).catch(() => undefined));
      expect(await until(() => calls[2])).toEqual({ note: 'These look right.' });
    } finally {
      await Promise.all([stopProcess(helpdesk), restarting.stop()]);
    }
  });

  test('works as it is written: 2,000 tickets through a killed worker, and one report', async () => {
    const port = await freePort();
    const localised = (text: string) =>
      text.replaceAll(':8099', `:${port}`).replaceAll('npx gearbox', `"${process.execPath}" "${CLI}"`);
    const cwd = join(stack.redis.folder, 'guide');
    cpSync(join(ROOT, 'examples/nightly'), join(cwd, 'examples/nightly'), { recursive: true });
    const apiFile = join(cwd, 'examples/nightly/apis/helpdesk.yaml');
    writeFileSync(apiFile, localised(readFileSync(apiFile, 'utf8')));
    const env = { PATH: process.env.PATH, GEARBOX_URL: stack.url, GEARBOX_KEY: stack.key, PORT: `${port}` };
    const follow = async (block = '') =>
      (await promisify(execFile)('sh', ['-ec', localised(block)], { cwd, env })).stdout;
    const reports = async () => (await fetch(`http://127.0.0.1:${port}/reports`)).json();
    const [serve, setUp, quietDay, schedule, fullDay, turnOff] = blocksOf(GUIDE, 'sh');

    const helpdesk = spawn('sh', ['-c', `exec ${serve}`], { cwd, env });
    try {
      await until(() => reports().catch(() => undefined));
      await stack.addModels(model.url, [{ name: 'm', rate_limit_per_minute: 30_000 }]);
      await follow(setUp);
      model.reset();
      model.reply = (request) =>
        /Ticket (70|77|700)\n/.test(wholeText(request))
          ? 'No idea.'
          : JSON.stringify({ topic: request.prompt.includes('charged') ? 'billing' : 'delivery' });
      const [sunday] = JSON.parse(blocksOf(GUIDE, 'json')[0]!);
      expect(await follow(quietDay)).toContain(JSON.stringify([sunday]));

      const { next_at } = JSON.parse(await follow(schedule));
      expect(new Date(next_at).toLocaleTimeString('de', { timeZone: 'Europe/Berlin' })).toMatch(/^0[23]:00:00$/);

      const { run_id } = JSON.parse(await follow(fullDay));
      await until(() => model.requests.length > 500, 60_000);
      await stopProcess(stack.workers[0]!);
      await stack.startWorker();
      expect(JSON.parse(await follow(fullDay))).toEqual({ run_id });

      const run = await until(
        () => stack.get(`/v1/runs/${run_id}?wait=10`).then((now) => now.finished_at && now),
        120_000,
      );
      expect([run.error, run.trigger]).toEqual([null, 'on-demand']);
      expect(await reports()).toEqual([
        sunday,
        { day: '2027-02-01', counts: { billing: 998, delivery: 999, unsorted: 3 }, note: 'These look right.' },
      ]);

      await follow(turnOff);
      expect((await stack.get('/v1/triggers/every-night/firings')).next_at).toBeNull();
    } finally {
      await stopProcess(helpdesk);
    }
  }, 240_000);
});
