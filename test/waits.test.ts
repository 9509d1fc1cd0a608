import { gzipSync } from 'node:zlib';
import { Api } from './support/api';
import { runCli } from './support/cli';
import { api, model, stack, useStack } from './support/fixtures';
import { gate } from './support/gate';
import { llm, say } from './support/nodes';
import { stopProcess, until } from './support/processes';
import { wholeText } from './support/turns';

useStack();

const wait = (id: string, fields: object) => ({ id, type: 'wait', ...fields });
const value = (id: string, template: unknown, rest: object = {}) => ({ id, type: 'value', value: template, ...rest });
const each = (items: string, nodes: object[], rest: object = {}) => ({
  id: 'each',
  type: 'loop',
  each: items,
  nodes,
  ...rest,
});
const signal = (id: string, name: string, body: unknown, headers?: Record<string, string>, as = api) =>
  as.request('POST', `/v1/runs/${id}/signals/${encodeURIComponent(name)}`, body, headers);
const ended = (id: string) => until(() => api.get(`/v1/runs/${id}`).then((run) => run.finished_at && run));
const errorsOf = async (...nodes: object[]) =>
  (await api.post('/v1/graphs/validate', { nodes })).errors.map(({ code }: { code: string }) => code);

test('a value needs no job, and sees its run unless a node has that name', async () => {
  const run = await api.runGraph([value('v', { run: '{{ run }}', n: '{{ input + 1 }}' })], 1, { user: 'ann' });
  expect(run.output).toEqual({ run: { id: run.id, started_at: run.created_at, user: 'ann' }, n: 2 });
  expect((await api.get(`/v1/runs/${run.id}/steps`)).items).toEqual([]);
  expect((await api.runGraph([value('run', null), each('[1]', [value('v', '{{ [run] }}')])])).output).toEqual([[null]]);
  expect(await errorsOf(each('[1]', [value('v', 1, { depends: ['run'] })]))).toEqual(['missing_dependency']);
});

test('a sleep leaves the run running, spends none of its time, and outlasts its worker', async () => {
  const nodes = [
    wait('nap', { seconds: '{{ input }}' }),
    wait('past', { until: '2020-01-01T00:00:00+01:00', depends: ['nap'] }),
  ];
  const { id, status } = await api.start({ graph: { nodes }, input: 2, timeout_seconds: 1 });
  await stopProcess(stack.workers[0]!);
  expect([status, (await api.get(`/v1/runs/${id}`)).finished_at]).toEqual(['running', null]);
  await stack.startWorker();
  const run = await ended(id);
  expect([run.status, run.output, Date.parse(run.finished_at) - Date.parse(run.created_at) >= 2000]).toEqual([
    'succeeded',
    null,
    true,
  ]);
});

test('a wait that makes no sense is refused', async () => {
  const wrong = [
    {},
    { seconds: 1, signal: 'a' },
    { seconds: 1, schema: {} },
    { until: '2027-01-31T09:00:00' },
    { seconds: 'soon' },
  ];
  expect(await Promise.all(wrong.map((fields) => errorsOf(wait('w', fields))))).toEqual([
    ...Array(3).fill(['invalid_node']),
    ...Array(2).fill(['invalid_expression']),
  ]);
  expect((await api.runGraph([wait('w', { seconds: '{{ input }}' })], -1)).error).toMatchObject({
    code: 'invalid_expression',
  });
  const tooMany = [
    each('lists.range(2)', [each('lists.range(600)', [wait('w', { seconds: 60 })], { concurrency: 1000 })]),
  ];
  expect((await api.runGraph(tooMany)).error).toMatchObject({ code: 'limit_exceeded' });
});

test.each([
  ['application/x-www-form-urlencoded', 'tag=a&id=1&tag=b&tag=c', { tag: ['a', 'b', 'c'], id: '1' }],
  ['application/x-www-form-urlencoded', 'a=caf%C3%A9+%2B&b=é&c=100%', { a: 'café +', b: 'é', c: '100%' }],
  ['application/x-www-form-urlencoded; charset=windows-1252', 'a=caf%E9+%80', { a: 'café €' }],
  ['application/x-www-form-urlencoded; charset="GBK"', '%C3%FB=%D5%C5', { 名: '张' }],
  ['text/plain; charset=iso-8859-1', Buffer.from('café', 'latin1'), 'café'],
  ['text/plain', '[INFO] done', '[INFO] done'],
  ['text/plain', '{"n": 1}', { n: 1 }],
])('a signal sent as %s keeps all of %s', async (type, body, expected) => {
  const { id } = await api.start({ graph: { nodes: [wait('w', { signal: 'go' })] } });
  expect((await signal(id, 'go', body, { 'content-type': type })).status).toBe(202);
  expect((await ended(id)).output).toEqual(expected);
});

test('a multipart form gives its fields, and is refused if it has a file or is cut short', async () => {
  const { id } = await api.start({ graph: { nodes: [wait('w', { signal: 'go' })] } });
  const part = (head: string, value: string) => `--X\r\nContent-Disposition: form-data; ${head}\r\n\r\n${value}\r\n`;
  const send = (body: string) => signal(id, 'go', body, { 'content-type': 'multipart/form-data; boundary=X' });
  const tags = part('name="tag"', 'é') + part('name="tag"', 'b');
  expect((await send(`${part('name="scan"; filename="a.pdf"', 'x')}--X--`)).body.detail).toContain('"scan" is a file');
  expect((await send(tags)).body.detail).toContain('not valid multipart');
  expect((await send(`${tags}--X--\r\n`)).status).toBe(202);
  expect((await ended(id)).output).toEqual({ tag: ['é', 'b'] });
});

test.each(['application/json', 'text/plain; charset=iso-8859-1'])('compressed %s is refused as that', async (type) => {
  const { id } = await api.start({ graph: { nodes: [wait('w', { signal: 'go' })] } });
  const { status, body } = await signal(id, 'go', gzipSync('{}'), { 'content-type': type, 'content-encoding': 'gzip' });
  expect([status, body.detail]).toEqual([415, expect.stringContaining('compressed')]);
});

test('signals are kept when early, taken in order, counted once by key, and given again in a replay', async () => {
  const first = gate();
  model.reply = () => first.opened.then(() => 'ok');
  const nodes = [
    say('a', 'x'),
    each('lists.range(4)', [wait('w', { signal: '付款 1/2' })], { concurrency: 1, depends: ['a'] }),
  ];
  const { id } = await api.start({ graph: { nodes } });
  const once = { 'idempotency-key': 'k' };
  const statuses = [];
  for (const [body, headers] of [[{ n: 1 }, once], [{ n: 1 }, once], [{ n: 9 }, once], ['null'], ['false']] as const)
    statuses.push((await signal(id, '付款 1/2', body, { 'content-type': 'application/json', ...headers })).status);
  expect(statuses).toEqual([202, 202, 409, 202, 202]);
  first.open();
  expect((await api.wait(id)).status).toBe('waiting');
  expect((await api.get('/v1/approvals')).items).toEqual([]);
  await stack.sdk(api).runs.signal(id, '付款 1/2', [4]);
  const output = [{ n: 1 }, null, false, [4]];
  expect((await ended(id)).output).toEqual(output);
  expect((await signal(id, '付款 1/2', {})).status).toBe(409);
  expect((await api.post(`/v1/runs/${id}/replay?wait=30`)).output).toEqual(output);
});

test("a signal is checked against its schema and its sender's rights, and decides no approval", async () => {
  const schema = { type: 'object', required: ['paid'] };
  const { id } = await api.runGraph([{ id: 'ok', type: 'approval', prompt: '?' }, wait('w', { signal: 's', schema })]);
  const [runner, viewer] = [await api.withKey({ role: 'runner' }), await api.withKey({ role: 'viewer' })];
  const answers = [
    await signal(id, 's', {}),
    await signal(id, 's', { paid: 1 }, {}, runner),
    await signal(id, 's', { paid: 1 }, {}, viewer),
    await signal(id, 'approval ok', { approved: true }),
    await signal(id, 's', { paid: 1 }),
  ];
  expect(answers.map(({ status }) => status)).toEqual([422, 404, 403, 202, 202]);
  expect((await api.get(`/v1/runs/${id}`)).nodes).toMatchObject({
    ok: { status: 'waiting' },
    w: { output: { paid: 1 } },
  });
});

test('an early signal that does not fit fails its node, and fails a replay in the same way', async () => {
  const strict = wait('b', { signal: 'b', schema: { required: ['paid'] }, depends: ['a'] });
  const { id } = await api.runGraph([wait('a', { signal: 'a' }), strict]);
  for (const name of ['b', 'a']) await signal(id, name, {});
  const { error } = await ended(id);
  expect(error).toMatchObject({ code: 'invalid_request', node: 'b' });
  expect((await api.post(`/v1/runs/${id}/replay?wait=30`)).error).toEqual(error);
});

test.each(['.', '..'])('no wait opens for the signal "%s", which no URL could name', async (name) => {
  const { error } = await api.runGraph([wait('w', { signal: '{{ input }}' })], name);
  expect(error).toMatchObject({ code: 'invalid_expression', message: expect.stringContaining('other than') });
});

test('a signal that does not come is a timeout, and a retry waits again', async () => {
  const { id } = await api.runGraph([wait('w', { signal: 's', timeout_seconds: 2 })]);
  expect((await ended(id)).error).toMatchObject({ code: 'timeout', node: 'w' });
  expect((await runCli(api, ['retry', id])).stdout).toContain('waiting');
  await signal(id, 's', { late: true });
  expect((await ended(id)).output).toEqual({ late: true });
});

test("a signal's URL takes that signal without a key, and no other", async () => {
  const { id, nodes } = await api.runGraph(
    [
      llm('url', "{{ run.signal_url('a' + input) }}"),
      llm('later', "{{ url }} {{ run.signal_url('a b') }}"),
      wait('w', { signal: 'a b', depends: ['later'] }),
    ],
    ' b',
  );
  const url = nodes!.url!.output as string;
  expect(nodes!.later!.output).toBe(`${url} ${url}`);
  const post = async (to: string) =>
    (await fetch(to, { method: 'POST', body: new URLSearchParams({ state: 'done' }) })).status;
  expect([await post(`${url}c`), await post(url.replace(id, '0'.repeat(32))), await post(`${url}?job=1`)]).toEqual([
    401, 401, 202,
  ]);
  expect((await ended(id)).output).toEqual({ state: 'done' });
  expect((await new Api(stack.url, '').request('POST', `/v1/runs/${id}/signals/a`, {})).status).toBe(401);
});

test("a long sleep lets its conversation's later turns go on, and they are told of it", async () => {
  const end = new Date(Date.now() + 3_600_000).toISOString();
  const { id } = await api.start({
    graph: { nodes: [wait('w', { until: end })] },
    input: 'remind me',
    conversation: 'c',
  });
  expect((await api.runGraph([llm('a', 'well?')], null, { conversation: 'c' })).status).toBe('succeeded');
  expect(wholeText(model.requests.at(-1)!)).toContain(`It sleeps until ${end}.`);
  expect((await api.get(`/v1/runs/${id}`)).status).toBe('running');
});

test("neither a conversation's queue nor a rate limit spends a run's time", async () => {
  await api.start({ graph: { nodes: [wait('w', { seconds: 4 })] }, conversation: 'c' });
  const queued = api.runGraph([value('v', 1)], null, { conversation: 'c', timeout_seconds: 2 });
  await api.addModels(model.url, [{ name: 'm', rate_limit_per_minute: 40 }]);
  const limited = api.runGraph([each('lists.range(5)', [llm('a', '{{ item }}')])], null, {
    priority: 'batch',
    timeout_seconds: 3,
  });
  expect((await Promise.all([queued, limited])).map(({ status }) => status)).toEqual(['succeeded', 'succeeded']);
});

test('a loop whose rounds fail together is announced as failed once', async () => {
  const rounds = Array.from({ length: 24 }, (_, index) => index);
  const all = gate();
  model.reply = async () => {
    if (model.requests.length === rounds.length) all.open();
    await all.opened;
    return { status: 400 };
  };
  const loop = each('input', [llm('a', '{{ item }}')], { concurrency: rounds.length, max_failures: 4 });
  const { id } = await api.runGraph([loop], rounds);
  const finished = (await api.events(id)).filter(({ event }) => event === 'step.finished').map(({ data }) => data.node);
  expect(finished).toContain('each');
  expect(finished).toEqual([...new Set(finished)]);
});

test('a loop tolerates as many failed rounds as it says, and a retry redoes only the one too many', async () => {
  model.reply = ({ prompt }) => (prompt === 'bad' ? { status: 400 } : prompt);
  const nodes = [each('input', [llm('a', '{{ item }}')], { max_failures: 1, concurrency: 1 })];
  const error = { error: expect.objectContaining({ code: 'model_failed' }) };
  expect((await api.runGraph(nodes, ['a', 'bad'])).output).toEqual(['a', error]);
  const { id, error: cause } = await api.runGraph(nodes, ['bad', 'bad', 'c']);
  expect(cause).toMatchObject({ node: 'each/1/a' });
  model.reset();
  expect((await api.post(`/v1/runs/${id}/retry?wait=30`)).output).toEqual([error, 'bad', 'c']);

  const asked = await api.runGraph([each('[1]', [{ id: 'ok', type: 'approval', prompt: '?' }], { max_failures: 5 })]);
  expect((await runCli(api, ['reject', asked.id, '--comment', 'no'])).stdout).toContain('Rejected each/0/ok');
  expect((await ended(asked.id)).error).toMatchObject({ code: 'rejected' });
});

test('retries can keep a delay of their own', async () => {
  model.reply = () => ({ status: 500 });
  const { id } = await api.runGraph([say('a', 'x', [], { retries: { count: 1, delay_seconds: 1.5 } })]);
  const [first, second, third] = (await api.get(`/v1/runs/${id}/steps`)).items;
  expect([Date.parse(second.started_at) - Date.parse(first.started_at) >= 1500, third]).toEqual([true, undefined]);

  const atOnce = await api.runGraph([say('a', 'x', [], { retries: { count: 3, delay_seconds: 0 } })]);
  expect((await api.get(`/v1/runs/${atOnce.id}/steps`)).items).toHaveLength(4);
});

test('a timeout inside a node that a retry gave its output no longer fires', async () => {
  const inner = each('[0]', [value('bad', '{{ item.missing }}')], { id: 'inner', timeout_seconds: 1 });
  const { id } = await api.runGraph([
    each('[0]', [inner], { id: 'outer' }),
    wait('later', { seconds: 1.3, depends: ['outer'] }),
  ]);
  const retried = await api.post(`/v1/runs/${id}/retry?wait=30`, { node: 'outer', output: [] });
  expect(retried).toMatchObject({ status: 'succeeded', error: null });
});

test('sleeps of one run that end together share their reads', async () => {
  const sleeps = 60;
  const reads = () =>
    [...stack.redis.command('INFO', 'commandstats').matchAll(/cmdstat_hmget:calls=(\d+)/g)].reduce(
      (sum, [, calls]) => sum + Number(calls),
      0,
    );
  const before = reads();
  const nodes = [each('input', [wait('w', { seconds: 1 })], { concurrency: sleeps })];
  const { id } = await api.start({ graph: { nodes }, input: Array(sleeps).fill(0) });
  expect((await api.get(`/v1/runs/${id}?wait=30`)).status).toBe('succeeded');
  expect(reads() - before).toBeGreaterThan(0);
  expect(reads() - before).toBeLessThan(sleeps * 3);
});
