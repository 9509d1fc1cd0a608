import { request as httpRequest } from 'node:http';
import { Api, type Body } from './support/api';
import { api, model, stack, useStack } from './support/fixtures';
import { never } from './support/gate';
import { llm, say } from './support/nodes';
import { until } from './support/processes';

useStack();

const graph = { nodes: [say('a', 'A')] };
const JSON_TYPE = { 'content-type': 'application/json' };

describe('problem documents', () => {
  test.each([
    ['bad JSON', '{"app": ', 400, 'bad_request', /not valid JSON/],
    ['bytes that are not text', new Uint8Array([0xff, 0xfe, 0x7b, 0]), 400, 'bad_request', /UTF-8/],
    ['an unknown app', { app: 'ghost' }, 404, 'not_found', /ghost/],
    [
      'an unknown field',
      { graph: { nodes: [{ ...say('a', 'A'), promt: 'x' }] } },
      422,
      'invalid_request',
      /graph\.nodes\.0.*promt/,
    ],
    [
      'a value of no allowed type',
      { graph: { nodes: [say('a', 'A', [], { model: 3 })] } },
      422,
      'invalid_request',
      /model: .*string or array or object/,
    ],
    [
      'a misspelt field among alternatives',
      { graph: { nodes: [say('a', 'A', [], { model: { stratgy: 'cost' } })] } },
      422,
      'invalid_request',
      /stratgy/,
    ],
    [
      'a million faults, of which the first is named',
      { graph: { nodes: Array(1e6).fill(1) } },
      422,
      'invalid_request',
      /^[^;]*nodes\.0: [^;]*$/,
    ],
    ['neither app nor graph', {}, 422, 'invalid_request', /"app" or "graph"/],
    ['a graph with a cycle', { graph: { nodes: [say('a', 'A', ['a'])] } }, 422, 'invalid_graph', /a -> a/],
    [
      'an input that does not fit',
      { graph: { ...graph, input_schema: { required: ['q'] } }, input: {} },
      422,
      'invalid_arguments',
      /'q'/,
    ],
    ['endless nesting', `{"input": ${'['.repeat(100_000)}${']'.repeat(100_000)}}`, 422, 'limit_exceeded', /nest/],
    ['an oversized body', { graph, input: 'x'.repeat(9 * 1024 * 1024) }, 413, 'too_large', /8388608 bytes/],
  ])('for %s', async (_name, body, status, code, detail) => {
    const response = await api.request('POST', '/v1/runs', body, JSON_TYPE);
    expect(response.headers.get('content-type')).toMatch(/^application\/problem\+json/);
    expect([response.status, response.body]).toMatchObject([
      status,
      { status, code, detail: expect.stringMatching(detail) },
    ]);
  });

  test('for a missing key, before the body is read', async () => {
    const status = await new Promise((resolve) => {
      const pending = httpRequest(
        `${stack.url}/v1/runs`,
        { method: 'POST', headers: { 'content-length': 1000 } },
        (response) => resolve(pending.destroy() && response.statusCode),
      );
      pending.flushHeaders();
    });
    expect(status).toBe(401);
    expect((await new Api(stack.url, 'wrong').request('GET', '/v1/runs')).body).toMatchObject({
      status: 401,
      code: 'unauthorized',
    });
  });

  test('for an unknown route, a broken URL and a bad query', async () => {
    const codes = await Promise.all(
      ['/v1/nothing', '/v1/runs/%E0%A4%A', '/v1/runs?limit=0', '/v1/runs?from=yesterday', '/v1/runs/x:events'].map(
        async (path) => (await api.request('GET', path)).body.code,
      ),
    );
    expect(codes).toEqual(['not_found', 'bad_request', 'invalid_request', 'invalid_request', 'not_found']);
  });

  test('for an llm node where no model is configured', async () => {
    expect((await stack.workspace().request('POST', '/v1/runs', { graph })).body.errors).toEqual([
      { code: 'unknown_model', node: 'a', message: expect.stringContaining('GEARBOX_MODEL') },
    ]);
  });
});

test('a run is 202 at once, 200 after a wait that it ends within, and 202 after one that it does not', async () => {
  const accepted = await api.request('POST', '/v1/runs', { graph });
  expect([accepted.status, accepted.body.id]).toEqual([202, expect.any(String)]);
  expect(await api.request('POST', '/v1/runs?wait=30', { graph, input: 1 })).toMatchObject({
    status: 200,
    body: { status: 'succeeded', output: 'A', input: 1, app: null },
  });
  model.reply = () => never;
  expect(await api.request('POST', '/v1/runs?wait=0.3', { graph })).toMatchObject({
    status: 202,
    body: { status: 'running', finished_at: null },
  });
});

test('JSON and YAML read the same with a BOM, CRLF and any content type that curl might send', async () => {
  const yaml = '\ufeff\r\nnodes:\r\n  - id: a\r\n    type: llm\r\n    prompt: |\r\n      one\r\n      two\r\n';
  await api.put('/v1/apps/a', yaml, { 'content-type': 'Application/X-YAML; charset=utf-8' });
  const json = `\ufeff${JSON.stringify({ nodes: [llm('a', 'one\ntwo\n')] })}`;
  expect(await api.put('/v1/apps/a', json, { 'content-type': 'application/x-www-form-urlencoded' })).toMatchObject({
    name: 'a',
    version: 1,
  });
  expect((await api.request('PUT', '/v1/apps/a', 'nodes: [', { 'content-type': 'text/yaml' })).status).toBe(400);
});

test('only routes that take definitions read YAML', async () => {
  const statusOf = async (path: string, yaml: string) =>
    (await api.request('POST', path, yaml, { 'content-type': 'application/yaml' })).status;
  expect(await statusOf('/v1/runs?wait=30', 'graph: {nodes: [{id: a, type: llm, prompt: A}]}')).toBe(200);
  expect(await statusOf('/v1/ask', 'q: Why?')).toBe(415);
});

test('aliases cannot make a YAML body larger than a JSON one may be', async () => {
  const yaml = `input: [&long ${'x'.repeat(200_000)}${', *long'.repeat(50)}]`;
  expect((await api.request('POST', '/v1/runs', yaml, { 'content-type': 'text/yaml' })).status).toBe(413);
});

test.each([10, 30_000])('YAML with %d keys is read whole, and one that comes twice is refused', async (count) => {
  const keys = Array.from({ length: count }, (_, index) => `  k${index}: ${index}\n`).join('');
  const yaml = `graph: {nodes: [{id: b, type: branch, if: 'true', then: []}], output: '{{ size(input) }}'}\ninput:\n${keys}`;
  const post = (text: string) => api.request('POST', '/v1/runs?wait=30', text, { 'content-type': 'text/yaml' });
  expect((await post(yaml)).body.output).toBe(count);
  expect((await post(`${yaml}  k1: again`)).body).toMatchObject({
    status: 400,
    detail: expect.stringContaining(`unique at line ${count + 3}`),
  });
});

test('an Idempotency-Key gives one run, however many ask at once, and belongs to its key', async () => {
  const post = (body: object, as = api) => as.request('POST', '/v1/runs?wait=30', body, { 'idempotency-key': 'k' });
  const answers = await Promise.all(Array.from({ length: 10 }, () => post({ graph })));
  expect(new Set(answers.map(({ body }) => `${body.id} ${body.output}`)).size).toBe(1);
  expect(model.requests).toHaveLength(1);
  expect((await post({ graph, input: 'other' })).status).toBe(409);
  expect((await post({ graph }, await api.withKey({ role: 'runner' }))).body.id).not.toBe(answers[0]!.body.id);
});

test('runs are listed newest first, filtered and paged', async () => {
  model.reply = ({ prompt }) => (prompt === 'bad' ? { status: 400 } : prompt);
  await api.put('/v1/apps/echo', { nodes: [llm('a', '{{ input }}')] });
  const ids: string[] = [];
  for (const [input, conversation] of [['ok', 'a b'], ['bad'], ['ok'], ['ok']])
    ids.unshift((await api.run({ app: 'echo', input, conversation })).id);
  await api.run({ graph });
  const listed = async (query: string) =>
    (await api.get(`/v1/runs?app=echo&${query}`)).items.map(({ id }: { id: string }) => id);

  expect(await listed('status=&version=1')).toEqual(ids);
  expect([
    await listed('status=failed'),
    await listed('conversation=a+b'),
    await listed('to=2020-01-01'),
    await listed('version=2'),
  ]).toEqual([[ids[2]], [ids[3]], [], []]);
  const today = new Date().toISOString().slice(0, 10);
  const { next } = await api.get(`/v1/runs?app=echo&status=succeeded&limit=2&from=2020-01-01&to=${today}`);
  expect(await listed(`status=succeeded&cursor=${next}`)).toEqual([ids[3]]);
});

test("a trace has every hop, continues the caller's, and /steps has each attempt in full", async () => {
  const traceId = '4bf92f3577b34da6a3ce929d0e0e4736';
  const long = 'x'.repeat(5000);
  model.reply = ({ prompt }) => (model.requests.length === 1 ? { status: 500 } : prompt);
  const nodes = [{ id: 'l', type: 'loop', each: '[1]', nodes: [llm('n', '{{ input }}')] }];
  const run = await api.call(
    'POST',
    '/v1/runs?wait=30',
    { graph: { nodes }, input: long },
    { traceparent: `00-${traceId}-00f067aa0ba902b7-01` },
  );
  expect(model.requests[0]!.headers.traceparent).toContain(traceId);
  const logLine = await until(() =>
    stack.log.split('\n').find((line) => line.includes(run.id) && line.includes('run finished')),
  );
  expect(JSON.parse(logLine)).toMatchObject({ trace_id: traceId, status: 'succeeded' });

  const { spans } = await api.get(`/v1/traces/${traceId}`);
  const byId = new Map(spans.map((span: { id: string }) => [span.id, span]));
  const described = spans.map(({ node, parent_id, status }: Record<string, string>) => [
    node,
    (byId.get(parent_id) as { node: string } | undefined)?.node,
    status,
  ]);
  expect(described).toEqual([
    [null, undefined, 'succeeded'],
    ['l', null, 'succeeded'],
    ['l/0', 'l', 'succeeded'],
    ['l/0/n', 'l/0', 'failed'],
    ['l/0/n', 'l/0', 'succeeded'],
  ]);
  expect(spans.at(-1)).toMatchObject({
    attempt: 2,
    usage: { output_tokens: run.usage.output_tokens },
    queue_wait_ms: expect.any(Number),
  });
  expect(spans.at(-1).output.length).toBeLessThan(long.length);
  expect((await api.get(`/v1/runs/${run.id}/steps?node=l`)).items[1]).toMatchObject({
    request: { messages: [{ content: long }] },
    response: long,
  });
});

test('usage adds up to the runs, by each dimension, and its CSV stays text', async () => {
  await api.addModels(model.url, [{ name: '=cmd()', usd_per_million: { input: 1, output: 2 } }, { name: 'free' }]);
  await api.put('/v1/apps/two', { nodes: ['a', 'b'].map((id) => say(id, 'some words', [], { model: '=cmd()' })) });
  const runs = await Promise.all([1, 2, 3].map(() => api.run({ app: 'two' })));
  const { input_tokens, output_tokens, cost_usd } = runs[0]!.usage;
  const total = {
    runs: 3,
    input_tokens: 3 * input_tokens,
    output_tokens: 3 * output_tokens,
    cost_usd: expect.closeTo(3 * cost_usd!, 12),
  };
  expect(cost_usd).toBeCloseTo((input_tokens + 2 * output_tokens) / 1e6, 12);
  for (const [by, key] of Object.entries({
    app: 'two',
    model: '=cmd()',
    key: 'operator',
    day: runs[0]!.created_at.slice(0, 10),
  })) {
    expect((await api.get(`/v1/usage?by=${by}`)).items).toMatchObject([{ key, ...total }]);
  }
  expect((await api.get('/v1/usage?to=2020-01-01')).items).toEqual([]);
  expect(await api.call('GET', '/v1/usage?by=model', undefined, { accept: 'text/csv' })).toContain("\n'=cmd(),3,");

  await api.runGraph([say('a', 'A', [], { model: 'free' })]);
  expect((await api.get('/v1/usage?by=day')).items).toMatchObject([
    { runs: 4, cost_usd: null, priced_cost_usd: total.cost_usd },
  ]);
});

test('the open routes need no key, name no tenant, and every reference of the OpenAPI document resolves', async () => {
  await api.run({ graph });
  const anyone = new Api(stack.url, '');
  expect(await anyone.get('/readyz')).toEqual({ ok: true });
  expect(await anyone.get('/docs')).toContain('swagger-ui');
  const metrics = await anyone.get('/metrics');
  expect(metrics).toContain('gearbox_backlog_steps{pool="llm"}');
  expect(metrics).not.toContain(`"${api.headers['gearbox-workspace']}`);

  const document = await anyone.get('/openapi.json');
  expect(document.paths['/v1/runs'].post.requestBody.content['application/json'].schema.properties).toHaveProperty(
    'graph',
  );
  const references = [...JSON.stringify(document).matchAll(/"\$ref":"([^"]*)"/g)].map(([, reference]) =>
    reference!.replace('#/components/schemas/', ''),
  );
  expect(references).toContain('GraphNode');
  expect(references.filter((name) => !document.components.schemas[name])).toEqual([]);
});

test('the OpenAPI document declares parameters of paths and headers, and the statuses of a wait and a proposal', async () => {
  const paths: Record<string, Record<string, Body>> = (await api.get('/openapi.json')).paths;
  for (const [path, operations] of Object.entries(paths)) {
    const named = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => name!).sort();
    for (const { parameters } of Object.values(operations)) {
      const declared = parameters.flatMap((parameter: Body) => (parameter.in === 'path' ? [parameter.name] : []));
      expect([path, declared.sort()]).toEqual([path, named]);
    }
  }

  const headersOf = ({ parameters }: Body) =>
    parameters.filter((one: Body) => one.in === 'header' && !one.required).map(({ name }: Body) => name);
  expect(headersOf(paths['/v1/runs']!.post).sort()).toEqual([
    'Gearbox-Environment',
    'Gearbox-Workspace',
    'Idempotency-Key',
  ]);
  expect(headersOf(paths['/v1/apps/{name}']!.put)).toContain('If-Match');
  expect(headersOf(paths['/v1/runs/{id}/events']!.get)).toContain('Last-Event-ID');

  const waited = await api.request('POST', '/v1/runs?wait=50', { graph });
  expect(paths['/v1/runs']!.post.responses).toHaveProperty([waited.status, 'content']);
  const admin = await stack.workspace('prod').withKey({ role: 'admin' });
  const proposed = await admin.request('PUT', '/v1/apps/a', { nodes: [{ id: 'a', type: 'value', value: 1 }] });
  expect(paths['/v1/apps/{name}']!.put.responses).toHaveProperty([proposed.status, 'content']);
});
