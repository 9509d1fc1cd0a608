import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { TestMcpServer } from './doubles/mcp-server';
import { RestServer } from './doubles/rest-server';
import { sendJson } from './doubles/wire-server';
import type { Body } from './support/api';
import { runCli } from './support/cli';
import { actAs, api, model, stack, useStack } from './support/fixtures';
import { tool } from './support/nodes';
import { freePort, stopProcess, until } from './support/processes';
import { describeWithSharedData, SHARED_DATA } from './support/shared-data';

useStack({ env: { GEARBOX_ALLOW_HOSTS: 'localhost' } });
let service: RestServer;
let other: RestServer;
beforeEach(async () => ([service, other] = await Promise.all([RestServer.start(), RestServer.start()])));
afterEach(() => Promise.all([service.stop(), other.stop()]));

const operations = {
  get_order: { method: 'GET', path: '/orders/{id}' },
  refund: {
    method: 'POST',
    path: '/orders/{id}/refunds',
    input_schema: { type: 'object', required: ['id', 'amount'] },
  },
};
const register = (fields = {}) => api.put('/v1/apis/shop', { base_url: `${service.url}/v2/`, operations, ...fields });
const importing = (openapi: unknown, fields = {}) =>
  api.put('/v1/apis/shop', { base_url: service.url, openapi, ...fields });
const call = (name: string, input: object, rest = {}): Promise<Body> =>
  api.runGraph([tool('call', `shop.${name}`, undefined, { arguments: '{{ input }}', retries: 0, ...rest })], input);
const ref = (name: string) => ({ $ref: `#/components/schemas/${name}` });
const offered = async (): Promise<Body[]> => (await api.get('/v1/tools?limit=200')).items;
const secret = (name: string, value: string) => api.put(`/v1/secrets/${name}`, { value });

test('arguments go to the path, the query or the body, and stay there', async () => {
  await register();
  expect((await call('get_order', { id: '../a b?c#d', q: 'x&y=z', tag: [1, 2] })).output).toEqual({ ok: true });
  expect(service.last.url).toBe('/v2/orders/..%2Fa%20b%3Fc%23d?q=x%26y%3Dz&tag=1&tag=2');

  await api.runGraph([tool('pay', 'shop.refund')], { id: 7, amount: 20, private: 'no' });
  expect(service.last).toMatchObject({ method: 'POST', url: '/v2/orders/7/refunds', body: '{"amount":20}' });
  expect(service.last.headers['idempotency-key']).toBeTruthy();

  for (const id of ['..', '.', '']) expect((await call('get_order', { id })).error.code).toBe('invalid_arguments');
  expect((await call('refund', { id: 1 })).error.code).toBe('invalid_arguments');
  expect(service.requests).toHaveLength(2);
});

test('an operation whose schema is a list sends the argument "body"', async () => {
  const input_schema = { type: 'array', items: { $ref: '#/$defs/tag' }, $defs: { tag: { type: 'string' } } };
  await register({ operations: { tag: { method: 'PUT', path: '/orders/{id}/tags', input_schema } } });
  expect((await call('tag', { id: 7, body: ['late'] })).error).toBeNull();
  expect(service.last).toMatchObject({ url: '/v2/orders/7/tags', body: '["late"]' });
  expect((await call('tag', { id: 7, body: [1] })).error.code).toBe('invalid_arguments');
});

test('arguments whose names would be written out to many megabytes are refused, unless they go as JSON', async () => {
  await register({ operations: { ...operations, form: { method: 'POST', path: '/form', encoding: 'form' } } });
  const input = { id: 1, amount: 1, ['name'.repeat(1000)]: Array(3000).fill(1) };
  for (const name of ['get_order', 'form']) expect((await call(name, input)).error.message).toContain('names may take');
  expect(service.requests).toEqual([]);
  expect((await call('refund', input)).status).toBe('succeeded');
});

test('an answer is JSON with its long integers, text, null or bytes', async () => {
  await register();
  const answered = (type: string, body: string | Buffer) => {
    service.answer = (_request, response) => response.writeHead(200, { 'content-type': type }).end(body);
    return call('get_order', { id: 1 });
  };
  const { id } = await answered('application/json', '\uFEFF{"id":9007199254740993}');
  expect(await (await api.fetch('GET', `/v1/runs/${id}`)).text()).toContain('{"id":9007199254740993}');
  expect((await answered('text/plain; charset=latin1', Buffer.from([0xe9]))).output).toBe('é');
  const sentTwice = 'text/plain; charset=latin1, text/plain; charset=latin1';
  expect((await answered(sentTwice, Buffer.from([0xe9]))).output).toBe('é');
  expect((await answered('text/csv; charset=windows-1252', Buffer.from([0x80, 0x92]))).output).toBe('€’');
  expect((await answered('text/plain', '')).output).toBeNull();
  expect((await answered('image/png', Buffer.from([0xff]))).output).toEqual({
    media_type: 'image/png',
    base64: '/w==',
  });
  for (const type of ['image/png;charset=UTF-8', 'application/pdf; charset=ISO-8859-1'])
    expect((await answered(type, Buffer.from([0x89, 0, 0xff]))).output).toEqual({ media_type: type, base64: 'iQD/' });
  expect((await answered('application/csv; charset=latin1', Buffer.from([0xe9]))).output).toBe('é');
  expect((await answered('application/json; charset=utf8mb4', '{"a":"é"}')).output).toEqual({ a: 'é' });
  expect((await answered('text/plain', Buffer.alloc(17 * 2 ** 20, 'a'))).error.code).toBe('limit_exceeded');
});

test('a compressed answer is unpacked, within the limit on a result', async () => {
  await register();
  const answered = (encoding: string, body: Buffer, status = 200) => {
    service.answer = (_request, response) => response.writeHead(status, { 'content-encoding': encoding }).end(body);
    return call('get_order', { id: 1 }, { retries: 0 });
  };
  for (const [encoding, pack] of Object.entries({
    gzip: gzipSync,
    'x-gzip': gzipSync,
    deflate: deflateSync,
    br: brotliCompressSync,
  })) {
    expect((await answered(encoding, pack('{"id":1}'))).output).toEqual({ id: 1 });
    const { error } = await answered(
      encoding,
      pack(Array.from({ length: 500 }, (_, at) => at).join()).subarray(0, -40),
    );
    expect(error).toMatchObject({ code: 'tool_failed', message: expect.stringContaining('unexpected end') });
    expect(await answered(encoding, Buffer.alloc(0))).toMatchObject({ status: 'succeeded', output: null });
  }
  expect((await answered('gzip', gzipSync('no such order'), 404)).error.message).toContain('404 no such order');
  expect((await answered('gzip', Buffer.from('not packed'))).error.code).toBe('tool_failed');
  expect((await answered('gzip', gzipSync(Buffer.alloc(17 * 2 ** 20)))).error.code).toBe('limit_exceeded');
});

test('a read is retried under one key, and a write whose answer is lost is not', async () => {
  await register({ timeout_seconds: 1 });
  service.answer = (_request, response) => sendJson(response, service.requests.length === 1 ? 503 : 200, 'fine');
  expect((await call('get_order', { id: 1 }, { retries: 1 })).output).toBe('fine');
  expect(new Set(service.requests.map(({ headers }) => headers['idempotency-key'])).size).toBe(1);

  const refund = async () => (await call('refund', { id: 1, amount: 1 }, { retries: 1 })).error;
  service.answer = (_request, response) => response.destroy();
  expect((await refund()).code).toBe('outcome_unknown');
  service.answer = () => {};
  expect((await refund()).code).toBe('outcome_unknown');
  service.answer = (_request, response) => sendJson(response, 404, { why: 'no such order' });
  expect(await refund()).toMatchObject({ code: 'tool_failed', message: expect.stringMatching(/404.*no such order/) });
  expect(service.requests).toHaveLength(5);
  service.answer = (_request, response) => sendJson(response, 429, {});
  expect((await refund()).code).toBe('tool_failed');
  expect(service.requests).toHaveLength(7);
});

test('an approval, the whitelist, cancel and replay hold', async () => {
  await register();
  const waiting = await call('refund', { id: 1, amount: 5 }, { approval: true });
  expect([waiting.status, service.requests.length]).toEqual(['waiting', 0]);

  const done = await call('refund', { id: 1, amount: 5 });
  const replay = await api.post(`/v1/runs/${done.id}/replay?wait=30`, {});
  expect([replay.output, service.requests.length]).toEqual([{ ok: true }, 1]);

  let isClosed = false;
  service.answer = (_request, response) => response.on('close', () => (isClosed = true));
  const { id } = await api.start({ graph: { nodes: [tool('read', 'shop.get_order')] }, input: { id: 1 } });
  await until(() => service.requests.length === 2);
  await api.post(`/v1/runs/${id}/cancel`);
  await until(() => isClosed);

  await register({ tool_whitelist: ['get_order'] });
  await register();
  expect((await offered()).map(({ name }) => name)).toEqual(['shop.get_order']);
});

test('one OAuth token serves all calls, is renewed after a 401, and is masked', async () => {
  await secret('client', 'client-secret');
  other.answer = (_request, response) =>
    sendJson(response, 200, { access_token: `token-number-${other.requests.length}` });
  let valid = 'Bearer token-number-1';
  service.answer = ({ headers }, response) => sendJson(response, headers.authorization === valid ? 200 : 401, valid);
  const auth = { type: 'oauth2', token_url: other.url, client_id: 'me', key_alias: 'client' };
  await register({ auth });
  const runs = await Promise.all([1, 2, 3].map((id) => call('get_order', { id })));
  expect(runs.map(({ output }) => output)).toEqual(Array(3).fill('Bearer [secret]'));
  expect(other.requests).toHaveLength(1);
  valid = 'Bearer token-number-2';
  expect((await call('refund', { id: 1, amount: 1 })).status).toBe('succeeded');

  const mcp = await TestMcpServer.start({ token: 'token-number-3', tools: { ping: { handler: () => 'pong' } } });
  try {
    await api.put('/v1/mcp-servers/peer', { transport: 'http', endpoint: mcp.url, auth });
    expect((await api.runGraph([tool('ping', 'peer.ping')])).output).toBe('pong');
    expect(other.requests).toHaveLength(3);
  } finally {
    await mcp.stop();
  }
});

test('credentials do not follow a redirect to another origin', async () => {
  await secret('key', 'the-api-key');
  const access = { auth: { type: 'header', name: 'X-API-Key', key_alias: 'key' }, headers: { 'X-Team': 'a' } };
  let location = other.url;
  service.answer = (_request, response) => response.writeHead(307, { location }).end();
  await register(access);
  expect((await call('get_order', { id: 1 })).error.code).toBe('address_refused');
  location = other.url.replace('127.0.0.1', 'localhost');
  expect((await call('get_order', { id: 1 })).output).toEqual({ ok: true });
  expect((await call('refund', { id: 1, amount: 1 })).error.message).toContain('moved to');
  await api.put('/v1/mcp-servers/peer', { transport: 'http', endpoint: service.url, timeout_seconds: 2, ...access });
  expect(service.requests.length).toBeGreaterThan(3);
  for (const { headers } of service.requests)
    expect(headers).toMatchObject({ 'x-api-key': 'the-api-key', 'x-team': 'a' });
  expect(JSON.stringify(other.requests)).not.toContain('the-api-key');
});

test('what cannot be saved is refused with its cause', async () => {
  const refusal = async (body: object, client = api) =>
    (await client.request('PUT', '/v1/apis/shop', body)).body.detail;
  const base_url = service.url;
  expect(await refusal({ operations })).toContain('either "operations" with "base_url"');
  expect(await refusal({ openapi: 'https://example.com/openapi.json' })).toContain('not its address');
  expect(await refusal({ openapi: { openapi: '3.0.0', servers: [{ url: '/v1' }] } })).toContain('Add "base_url"');
  expect(await refusal({ base_url, operations, headers: { 'X-API-Key': 'abc' } })).toContain('credential');
  const admin = await api.withKey({ name: 'admin', role: 'admin' });
  expect(await refusal({ openapi: { openapi: '3.0.0', servers: [{ url: base_url }] } }, admin)).toContain(
    'private network',
  );

  await register();
  expect((await api.request('PUT', '/v1/mcp-servers/shop', { transport: 'http', endpoint: base_url })).status).toBe(
    409,
  );
  await api.put('/v1/apps/reader', { nodes: [tool('read', 'shop.get_order')] });
  expect((await api.request('DELETE', '/v1/apis/shop')).body.detail).toContain('in use by apps/reader');
});

test('in prod an API waits for approval', async () => {
  actAs(stack.workspace('prod'));
  const { change_id } = await register();
  expect(await offered()).toEqual([]);
  const admin = await api.withKey({ name: 'second', role: 'admin' });
  await admin.post(`/v1/changes/${change_id}/approve`, {});
  expect((await call('get_order', { id: 1 })).output).toEqual({ ok: true });
});

test('an OpenAPI document gives parameters, bodies and cycles, and warns of the rest', async () => {
  const json = (schema: object) => ({ required: true, content: { 'application/json': { schema } } });
  const node = { $ref: '#/components/schemas/Node' };
  const file = { schema: { properties: { file: { type: 'string', format: 'binary' } } } };
  const { warnings } = await importing({
    openapi: '3.0.3',
    paths: {
      '/nodes/{id}': {
        parameters: [{ name: 'id', in: 'path', required: true, schema: { type: 'integer' } }],
        get: {
          parameters: [
            { name: 'X-Region', in: 'header', schema: { type: 'string' } },
            { name: 'ids', in: 'query', explode: false, schema: { type: 'array' } },
          ],
        },
        put: { operationId: 'save', requestBody: json(node) },
      },
      '/batch': { post: { operationId: 'batch', requestBody: json({ type: 'array', items: node }) } },
      '/untyped': { post: { operationId: 'untyped', requestBody: json({ items: node }) } },
      '/files': { post: { operationId: 'upload', requestBody: { content: { 'multipart/form-data': file } } } },
      '/far': { post: { operationId: 'far', requestBody: json({ $ref: `${other.url}/schema.json` }) } },
      '/loop': { post: { operationId: 'loop', requestBody: { $ref: '#/paths/~1loop/post/requestBody' } } },
    },
    components: {
      schemas: {
        Node: { required: ['name'], properties: { id: {}, name: { type: 'string', nullable: true }, next: node } },
      },
    },
  });
  expect(warnings).toEqual([
    expect.stringMatching(/"far".*outside the document/),
    expect.stringMatching(/"loop".*circle/),
  ]);
  expect(other.requests).toEqual([]);

  await call('get_nodes_id', { id: 1, 'X-Region': 'eu', ids: [1, 2] });
  expect(service.last).toMatchObject({ url: '/nodes/1?ids=1%2C2', headers: { 'x-region': 'eu' } });
  expect((await call('get_nodes_id', { id: 1, 'X-Region': 'a\r\nX: b' })).error.code).toBe('invalid_arguments');
  await call('save', { id: 1, name: null, next: { name: 'b' } });
  expect(JSON.parse(service.last.body)).toEqual({ id: 1, name: null, next: { name: 'b' } });
  expect((await call('save', { id: 1, name: 'a', next: { name: 3 } })).error.message).toContain('next/name');
  for (const name of ['batch', 'untyped']) {
    await call(name, { body: [{ name: 'a' }] });
    expect(service.last).toMatchObject({ url: `/${name}`, body: '[{"name":"a"}]' });
  }
  await call('upload', { file: 'hello', note: 'n', about: { pages: 2 } });
  expect(service.last.headers['content-type']).toMatch(/^multipart\/form-data; boundary=/);
  expect(service.last.body).toMatch(/filename="file"[^]*hello[^]*name="note"/);
  expect(service.last.body).toContain('name="about"\r\nContent-Type: application/json\r\n\r\n{"pages":2}');
});

test('a schema that its own variants extend can be checked', async () => {
  const schema = { properties: { animal: ref('Animal'), cat: ref('Cat') } };
  await importing({
    openapi: '3.0.3',
    paths: {
      '/homes': { post: { operationId: 'adopt', requestBody: { content: { 'application/json': { schema } } } } },
    },
    components: {
      schemas: {
        Animal: { required: ['kind'], oneOf: [ref('Pet')], discriminator: { propertyName: 'kind' } },
        Pet: { allOf: [ref('Animal')], oneOf: [ref('Cat'), ref('Dog')] },
        Cat: { allOf: [ref('Pet'), { required: ['lives'] }] },
        Dog: { allOf: [ref('Pet'), { required: ['tricks'] }] },
      },
    },
  });
  const home = { animal: { kind: 'Dog', tricks: 2 }, cat: { kind: 'Cat', lives: 9 } };
  expect((await call('adopt', home)).error).toBeNull();
  expect(JSON.parse(service.last.body)).toEqual(home);
  expect((await call('adopt', { cat: { lives: 9 } })).error.message).toContain(
    "cat must have required property 'kind'",
  );
  expect((await call('adopt', { animal: { kind: 'Dog' } })).error.message).toContain("'tricks'");
});

test('a file goes as its bytes, and under its name, where the service takes a file', async () => {
  const taking = (operationId: string, content: object) => ({ post: { operationId, requestBody: { content } } });
  const file = { type: 'string', format: 'binary' };
  const shared = { $ref: '#/components/schemas/File' };
  const fileFields = {
    file,
    shared,
    wrapped: { allOf: [shared] },
    optional: { anyOf: [file, { type: 'null' }] },
    several: { oneOf: [shared, { type: 'array', items: shared }] },
  };
  const schema = { properties: { ...fileFields, either: { anyOf: [file, { type: 'string' }] } } };
  await importing({
    openapi: '3.0.3',
    components: { schemas: { File: file } },
    paths: {
      '/form': taking('form', { 'multipart/form-data': { schema } }),
      '/raw': taking('raw', { 'application/octet-stream': {} }),
      '/csv': taking('csv', { 'text/csv': {} }),
      '/yaml': taking('yaml', { 'application/x-yaml': {} }),
      '/any': taking('any', { '*/*': { schema: shared } }),
      '/scan': { get: { operationId: 'scan' } },
    },
  });
  const link = `gearbox://files/${(await api.post('/v1/files?name=orders.csv', 'id,amount')).id}`;
  for (const name of Object.keys(fileFields)) {
    await call('form', { [name]: link });
    expect(service.last.body).toContain(
      `"${name}"; filename="orders.csv"\r\nContent-Type: text/csv\r\n\r\nid,amount\r\n`,
    );
  }
  await call('form', { either: 'an id' });
  expect(service.last.body).toContain('name="either"\r\n\r\nan id');
  for (const name of ['raw', 'csv', 'yaml', 'any']) {
    await call(name, { body: link });
    expect(service.last).toMatchObject({ url: `/${name}`, body: 'id,amount' });
  }

  const pdf = '%PDF-1.7\n\0 as another operation gave it';
  service.answer = (_request, response) => response.writeHead(200, { 'content-type': 'application/pdf' }).end(pdf);
  const send = tool('send', 'shop.form', undefined, { arguments: { file: '{{ scan.base64 }}' } });
  await api.runGraph([tool('scan', 'shop.scan'), send]);
  expect(service.last.body).toContain(`Content-Type: application/pdf\r\n\r\n${pdf}\r\n`);
});

test('a field that only the service sets is not required, however the document says so', async () => {
  const required = ['id', 'name'];
  const pets = {
    referring: { required, properties: { id: ref('Id') } },
    wrapping: { required, properties: { id: { allOf: [ref('Id')] } } },
    extending: { required, allOf: [ref('Stored')] },
    joining: { allOf: [ref('Stored'), { required }] },
  };
  const paths = Object.keys(pets).map((operationId) => {
    const schema = { allOf: [ref(operationId), { properties: { friend: ref(operationId) } }] };
    const requestBody = { required: true, content: { 'application/json': { schema } } };
    return [`/${operationId}`, { post: { operationId, requestBody } }];
  });
  const schemas = { ...pets, Id: { readOnly: true }, Stored: { properties: { id: { readOnly: true } } } };
  await importing({ openapi: '3.0.3', paths: Object.fromEntries(paths), components: { schemas } });
  for (const name of Object.keys(pets)) {
    expect((await call(name, { name: 'a', friend: { name: 'b' } })).error).toBeNull();
    expect((await call(name, { name: 'a', friend: {} })).error.message).toContain("property 'name'");
  }
  for (const { input_schema } of await offered()) expect(Object.keys(input_schema.properties)).toEqual(['friend']);
});

test('a body whose parts double at each level, and lead back to it, is read once', async () => {
  const level = (n: number) => ({ $ref: `#/components/schemas/L${n % 60}` });
  const schemas = Array.from({ length: 60 }, (_, n) => [
    `L${n}`,
    { allOf: [level(n + 1), level(n + 1)], properties: { [`f${n}`]: {} } },
  ]);
  const requestBody = { content: { 'application/json': { schema: level(0) } } };
  await importing({
    openapi: '3.1.0',
    paths: { '/': { post: { requestBody } } },
    components: { schemas: Object.fromEntries(schemas) },
  });
  expect(Object.keys((await offered())[0].input_schema.properties)).toHaveLength(60);
});

test('a Swagger 2 document in YAML is applied from a folder, and applying it again changes nothing', async () => {
  const openapi = `\uFEFFswagger: 2.0
host: ${new URL(service.url).host}
basePath: /v1
schemes: [http]
parameters:
  pet: { name: pet, in: body, required: true, schema: { $ref: '#/definitions/Pet' } }
definitions:
  Pet: { required: [name], properties: { name: { type: string } } }
paths:
  /pets:
    post: { operationId: add, parameters: [{ $ref: '#/parameters/pet' }] }
  /login:
    post:
      operationId: login
      consumes: [application/x-www-form-urlencoded]
      parameters:
        - { name: user, in: formData, type: string, required: true }
        - { name: scopes, in: formData, type: array, items: { type: string, enum: [read, write] }, enum: [read, write] }
        - { name: ids, in: formData, type: array, items: { type: integer }, collectionFormat: multi }
  /photos:
    post:
      operationId: photo
      consumes: [multipart/form-data]
      parameters:
        - { name: photo, in: formData, type: file, format: file }
        - { name: more, in: formData, type: array, items: { type: file } }
  /pets/{ids}:
    get:
      operationId: find
      parameters:
        - { name: ids, in: path, type: array, collectionFormat: pipes }
        - { name: tags, in: query, type: array, collectionFormat: tsv }
        - { name: scopes, in: header, type: array, collectionFormat: ssv }
`.replaceAll('\n', '\r\n');
  const folder = mkdtempSync(join(tmpdir(), 'gearbox-apis-'));
  try {
    mkdirSync(join(folder, 'apis'));
    writeFileSync(join(folder, 'apis/shop.json'), JSON.stringify({ openapi }));
    for (const _time of [1, 2]) expect(await runCli(api, ['apply', folder])).toMatchObject({ code: 0, stderr: '' });
  } finally {
    rmSync(folder, { recursive: true });
  }
  const { version, body } = await stack.sdk(api).catalog('apis').get('shop');
  expect([version, body]).toEqual([1, { openapi }]);
  await call('add', { name: 'Rex' });
  expect(service.last).toMatchObject({ url: '/v1/pets', body: '{"name":"Rex"}' });
  await call('login', { user: 'a&b' });
  expect(service.last.body).toBe('user=a%26b');
  await call('login', { user: 'a', scopes: ['read', 'write'], ids: [1, 2] });
  expect(service.last.body).toBe('user=a&scopes=read%2Cwrite&ids=1&ids=2');
  await call('photo', { photo: 'bytes', more: ['a', 'b'] });
  expect(service.last.body.match(/(?<=filename=")\w+/g)).toEqual(['photo', 'more', 'more']);
  await call('find', { ids: [1, 2], tags: ['a', 'b'], scopes: ['c', 'd'] });
  expect(service.last).toMatchObject({ url: '/v1/pets/1%7C2?tags=a%09b', headers: { scopes: 'c d' } });
  for (const args of [{}, { user: 'a', scopes: ['own'] }])
    expect((await call('login', args)).error.code).toBe('invalid_arguments');
});

test('a Swagger 2 field named "__proto__" changes no other definition', async () => {
  const parameters = [
    { name: 'pet', in: 'body', schema: { type: 'object' } },
    { name: '__proto__', in: 'formData', type: 'string', description: 'A field.' },
  ];
  await importing({ swagger: '2.0', paths: { '/': { post: { consumes: ['application/json'], parameters } } } });
  actAs(stack.workspace());
  await expect(register()).resolves.toMatchObject({ version: 1 });
});

test("a form's lists are written as its document says", async () => {
  const list = { type: 'array', items: { type: 'string' } };
  const form = {
    schema: { properties: { commas: list, pipes: list, repeated: list } },
    encoding: { commas: { explode: false }, pipes: { style: 'pipeDelimited' }, repeated: { style: 'form' } },
  };
  const post = { operationId: 'tag', requestBody: { content: { 'application/x-www-form-urlencoded': form } } };
  await api.put('/v1/apis/shop', {
    base_url: service.url,
    openapi: { openapi: '3.0.3', paths: { '/tags': { post } } },
  });
  await call('tag', { commas: ['a', 'b'], pipes: ['a', 'b'], repeated: ['a', 'b'] });
  expect(service.last.body).toBe('commas=a%2Cb&pipes=a%7Cb&repeated=a&repeated=b');
});

test('a list in the style deepObject is numbered, in a query and in a form', async () => {
  const deep = { style: 'deepObject', explode: true };
  const form = { schema: { type: 'object' }, encoding: { methods: deep, shipping: deep } };
  const post = {
    operationId: 'pay',
    parameters: [{ name: 'expand', in: 'query', ...deep }],
    requestBody: { content: { 'application/x-www-form-urlencoded': form } },
  };
  await importing({ openapi: '3.0.3', paths: { '/pay': { post } } });
  await call('pay', { expand: ['customer'], methods: ['card'], shipping: { to: ['DE', 'FR'] } });
  expect([service.last.url, service.last.body].map(decodeURIComponent)).toEqual([
    '/pay?expand[0]=customer',
    'methods[0]=card&shipping[to][0]=DE&shipping[to][1]=FR',
  ]);
});

test('a query parameter that the address or the path sets is not asked for twice', async () => {
  const parameters = ['api-version', 'kind', 'q'].map((name) => ({ name, in: 'query', required: true }));
  const paths = { '/find?kind=pet&q={q}': { get: { operationId: 'find', parameters } } };
  await importing({ openapi: '3.0.3', paths }, { base_url: `${service.url}/v1?api-version=7` });
  expect((await call('find', { q: 'a&b' })).error).toBeNull();
  expect(service.last.url).toBe('/v1/find?api-version=7&kind=pet&q=a%26b');
  expect((await call('find', { q: 'a', kind: 'user' })).error.code).toBe('invalid_arguments');
});

test('an agent takes SERVER.*, and an entry for one tool takes its place', async () => {
  await register();
  model.reply = () => ({ toolCalls: [{ name: 'refund', arguments: { id: 1, amount: 5 } }] });
  const agent = (tools: unknown[]) => ({ graph: { nodes: [{ id: 'a', type: 'agent', prompt: 'Refund it', tools }] } });
  for (const tools of [['shop.*', { name: 'shop.refund', approval: true }], [{ name: 'shop.*', approval: true }]]) {
    expect((await api.run(agent(tools))).status).toBe('waiting');
    const names = (model.requests.at(-1)!.body as Body).tools.map((each: Body) => each.function.name);
    expect(names.sort()).toEqual(['get_order', 'refund']);
  }
  expect(service.requests).toEqual([]);
  expect((await api.request('POST', '/v1/runs', agent(['nowhere.*']))).body.errors[0].code).toBe('unknown_tool');
});

test('an entry for one tool keeps the guard and the fixed arguments of SERVER.* that it does not set', async () => {
  await register();
  model.reply = () => ({ toolCalls: [{ name: 'refund', arguments: { id: 1, amount: 5 } }] });
  const tools = [
    { name: 'shop.*', approval: true, arguments: { id: 7 } },
    { name: 'shop.refund', arguments: { amount: 2 } },
  ];
  await api.runGraph([{ id: 'a', type: 'agent', prompt: 'Refund it', tools }]);
  expect((await api.get('/v1/approvals')).items).toMatchObject([{ arguments: { id: 7, amount: 2 } }]);
  expect(service.requests).toEqual([]);
});

test('SERVER.* finds the tools of a server that was down when it was saved, and guards them', async () => {
  const port = await freePort();
  await api.put('/v1/mcp-servers/late', { transport: 'http', endpoint: `http://127.0.0.1:${port}/mcp` });
  const mcp = await TestMcpServer.start({ port, tools: { erase: { handler: () => 'erased' } } });
  try {
    model.reply = () => ({ toolCalls: [{ name: 'erase', arguments: {} }] });
    const tools = [{ name: 'late.*', approval: true }];
    expect((await api.runGraph([{ id: 'a', type: 'agent', prompt: 'Erase it', tools }])).status).toBe('waiting');
    expect(mcp.calls).toEqual([]);
  } finally {
    await mcp.stop();
  }
});

test('a call over the rate limit is not sent', async () => {
  await register({ rate_limit_per_minute: 1 });
  await call('get_order', { id: 1 });
  const { error } = await call('get_order', { id: 2 }, { timeout_seconds: 1 });
  expect([error.code, service.requests.length]).toEqual(['timeout', 1]);
});

test('a write whose worker is killed is not sent again', async () => {
  await register();
  service.answer = () => {};
  const { id } = await api.start({ graph: { nodes: [tool('pay', 'shop.refund')] }, input: { id: 1, amount: 5 } });
  await until(() => service.requests.length === 1);
  await stopProcess(stack.workers[0]!, 'SIGKILL');
  await stack.startWorker();
  expect([(await api.wait(id)).error?.code, service.requests.length]).toEqual(['outcome_unknown', 1]);
});

/** Saving a tool node compiles its tool's schema, and reports one that is not valid. */
async function expectUsableSchemas(tools: Body[]) {
  const nodes = tools.map(({ name }, index) => tool(`n${index}`, name, undefined, { arguments: '{{ input }}' }));
  expect((await api.post('/v1/graphs/validate', { nodes })).errors).toEqual([]);
}

test("Gearbox's own document imports, and is called through itself", async () => {
  const openapi = await api.get('/openapi.json');
  await secret('own', (await api.withKey({ name: 'own', role: 'admin' })).key);
  const { warnings } = await importing(openapi, { base_url: api.url, auth: { type: 'bearer', key_alias: 'own' } });
  expect(warnings).toEqual([]);
  const tools = await offered();
  expect(tools).toHaveLength(Object.values<object>(openapi.paths).flatMap(Object.keys).length);
  await expectUsableSchemas(tools);

  const graph = { nodes: [{ id: 'say', type: 'llm', prompt: 'Hello' }] };
  model.reply = () => 'Hi';
  const run = await call(openapi.paths['/v1/runs'].post.operationId, { graph, wait: 30 });
  expect([run.error, run.output]).toMatchObject([null, { status: 'succeeded', output: 'Hi' }]);
});

describeWithSharedData('a large public document', () => {
  test("every one of Qdrant's operations is offered", async () => {
    const text = readFileSync(join(SHARED_DATA, 'specs/qdrant-openapi.json'), 'utf8');
    expect((await importing(text)).warnings).toEqual([]);
    const tools = await offered();
    expect(tools).toHaveLength(text.match(/"operationId"/g)!.length);
    await expectUsableSchemas(tools);

    const points = [{ id: 1, vector: [0.5, 1], payload: { city: 'Oslo' } }];
    expect((await call('upsert_points', { collection_name: 'a', wait: true, points })).error).toBeNull();
    expect(service.last).toMatchObject({
      method: 'PUT',
      url: '/collections/a/points?wait=true',
      body: JSON.stringify({ points }),
    });
    expect((await call('scroll_points', { collection_name: 'a', filter: 7 })).error.code).toBe('invalid_arguments');
  });
});
