import { ApiError, ConnectionError, Gearbox, type Graph } from '@gearbox/sdk';
import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { freePort } from './support/processes';
import { outputOf } from './support/programs';
import { Stack } from './support/stack';

let stack: Stack;
beforeAll(async () => void (stack = await Stack.start()));
afterAll(() => stack.stop());

const asking = (prompt: string): Graph => ({ nodes: [{ id: 'ok', type: 'approval', prompt }] });
const refusal = (call: Promise<unknown>) => call.catch((error: ApiError) => error.problem.code);

test('an object is saved, guarded, restored, audited and deleted', async () => {
  const gearbox = stack.sdk(stack.workspace());
  const bases = gearbox.catalog('knowledge-bases');
  expect(await bases.put('手册', { chunk_tokens: 100 }, { ifVersion: 0 })).toMatchObject({ version: 1 });
  expect(await refusal(bases.put('手册', {}, { ifVersion: 0 }))).toBe('precondition_failed');
  await bases.upload('手册', 'chunk_tokens: 200', 'application/yaml', { ifVersion: 1 });
  expect((await bases.versions('手册')).items[0]!.diff).toContain('+chunk_tokens: 200');
  await bases.restore('手册', 1);
  expect(await bases.get('手册')).toMatchObject({ version: 3, body: { chunk_tokens: 100 } });
  expect((await gearbox.audit()).items[0]!.objects).toEqual(['knowledge-bases/手册']);
  await bases.delete('手册');
  expect((await bases.list()).items).toEqual([]);
});

test('a canary is compared, promoted and rolled back', async () => {
  const { apps } = stack.sdk(stack.workspace());
  await apps.put('a', asking('one'));
  await apps.put('a', asking('two'), { canary: 10 });
  expect(await apps.release('a')).toMatchObject({ stable: { version: 1 }, canary: { version: 2, percent: 10 } });
  await apps.promote('a');
  expect(await apps.release('a')).toMatchObject({ stable: { version: 2 }, canary: null });
  expect(await apps.rollback('a')).toMatchObject({ version: 1 });
});

test('a copy into prod waits until another key approves it', async () => {
  const place = { url: stack.url, key: stack.key, workspace: 'shop' };
  await new Gearbox(place).apps.put('a', asking('one'));
  const operator = new Gearbox({ ...place, environment: 'prod' });
  const { id, key } = await operator.keys.create({ role: 'admin' });
  const admin = new Gearbox({ url: stack.url, key });
  expect(await admin.me()).toEqual({ id, role: 'admin', workspace: 'shop', environment: 'prod', operator: false });

  const { change_id } = await operator.changes.copy({ from: 'dev' });
  expect((await admin.changes.list({ status: 'pending' })).items).toMatchObject([{ id: change_id }]);
  await admin.changes.approve(change_id!);
  const second = await operator.apps.put('a', asking('two'));
  expect(await admin.changes.reject(second.change_id!)).toMatchObject({ status: 'rejected' });
  expect((await admin.apps.get('a')).body).toEqual(asking('one'));

  await operator.keys.revoke(id);
  expect((await operator.keys.list()).items).toEqual([]);
});

test('a run shows in its trace and in the usage', async () => {
  const gearbox = stack.sdk(stack.workspace());
  expect(await gearbox.validate(asking('Go?'))).toEqual({ errors: [], warnings: [], plan: [['ok']] });
  await gearbox.apps.put('a', asking('Go?'));
  const run = await gearbox.runs.run({ app: 'a' });
  await gearbox.runs.decide(run.id, 'ok', { approved: true });
  await gearbox.runs.wait(run.id);
  expect((await gearbox.trace(run.trace_id)).spans.map(({ node }) => node)).toEqual([null, 'ok', 'ok/decision']);
  expect(await gearbox.usage()).toMatchObject([{ key: 'a', runs: 1 }]);
  expect(await gearbox.usageCsv()).toContain('\na,1,');
  expect(await gearbox.backlog()).toEqual({ llm: 0, tool: 0, ingest: 0, retrieve: 0 });
  expect((await gearbox.tools()).items).toEqual([]);
  expect(await gearbox.webhookSecret()).toMatch(/^whsec_/);
});

test('an aborted call rejects with the reason', async () => {
  await expect(stack.sdk().me({ signal: AbortSignal.abort(new Error('Enough.')) })).rejects.toThrow('Enough.');
});

test('a value that no header can carry is named, and not taken for an API that is away', async () => {
  const starting = stack.sdk().runs.start({ graph: asking('?') }, { idempotencyKey: '订单-1' });
  await expect(starting).rejects.toThrow('"idempotency-key"');
  const error: unknown = await new Gearbox({ url: stack.url, key: 'first\nsecond' }).me().catch(String);
  expect(error).toContain('"authorization"');
  expect(error).not.toContain('second');
});

test('a file is uploaded from a stream', async () => {
  const { files } = stack.sdk();
  const { id } = await files.upload(new Blob(['Hello']).stream(), { name: 'a.txt' });
  expect(await (await files.download(id)).text()).toBe('Hello');
});

test("a model's failure is reported at once, and not taken for an API that is busy", async () => {
  await stack.addModels(`http://127.0.0.1:${await freePort()}/v1`);
  const { gateway } = new Gearbox({ url: stack.url, key: stack.key, retryMs: Infinity });
  const asked = gateway.chat('responses', { model: 'm', input: 'x' }, { signal: AbortSignal.timeout(30_000) });
  expect(await refusal(asked)).toBe('model_failed');
});

describe('a connection that breaks', () => {
  /** Stands between the client and the API, and lets `spoil` have the first request. */
  async function through(spoil: (socket: Socket) => void, use: (client: Gearbox) => Promise<void>) {
    let connections = 0;
    const sockets: Socket[] = [];
    const proxy = createServer((socket) => {
      sockets.push(socket.on('error', () => {}));
      if (connections++ === 0) socket.once('data', () => spoil(socket));
      else pipeline(socket, connect(stack.port, '127.0.0.1'), socket, () => {});
    });
    const port = await freePort();
    await once(proxy.listen(port, '127.0.0.1'), 'listening');
    await use(new Gearbox({ url: `http://127.0.0.1:${port}`, key: stack.key, retryMs: 300 })).finally(() => {
      for (const socket of sockets) socket.destroy();
      proxy.close();
    });
  }
  const late = (socket: Socket) => void setTimeout(() => socket.destroy(), 400);
  const midway = (socket: Socket) => void socket.end('HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n{"id":');
  const badGateway = (socket: Socket) =>
    void socket.end('HTTP/1.1 502 Bad Gateway\r\nconnection: close\r\ncontent-length: 0\r\n\r\n');

  test.each([
    ['behind a proxy', badGateway],
    ['after a wait longer than retryMs', late],
    ['in the middle of the answer', midway],
  ])('%s is tried again for a read', (_when, spoil) =>
    through(spoil, (client) => expect(client.me()).resolves.toMatchObject({ id: 'operator' })),
  );

  test('in the middle of the answer to a write is a ConnectionError', () =>
    through(midway, (client) => expect(client.apps.promote('a')).rejects.toBeInstanceOf(ConnectionError)));
});

test.each([`require('gearbox/sdk')`, `import('gearbox/sdk')`])(
  '%s works in a clone that has been set up',
  async (load) => {
    const use = `({ Gearbox }) => new Gearbox({ url: '${stack.url}', key: '${stack.key}' }).me()`;
    const program = `Promise.resolve(${load}).then(${use}).then(({ id }) => console.log(id))`;
    expect(await outputOf([process.execPath, '-e', program])).toBe('operator\n');
  },
);
