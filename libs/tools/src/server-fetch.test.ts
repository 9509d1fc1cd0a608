import { getEventListeners } from 'node:events';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { getGlobalDispatcher } from 'undici';
import { startWireServer } from '../../../test/doubles/wire-server';
import { until } from '../../../test/support/processes';
import { serverFetch } from './server-fetch';

const fetchFor = (origin: string) =>
  serverFetch({
    dispatcher: getGlobalDispatcher(),
    origin,
    credentials: { 'x-key': 'secret' },
    startReading: () => ({ reach: () => Promise.resolve(), end() {} }),
    onOversized() {},
  });

test("credentials go to the server's own origin alone, and a redirect is left to the caller", async () => {
  const server = await startWireServer(({ headers }, response) =>
    response.writeHead(307, { location: '/elsewhere' }).end(String(headers['x-key'])),
  );
  try {
    const own = await fetchFor(server.origin)(server.origin, { headers: { 'X-Key': 'from the SDK' } });
    expect([own.status, own.headers.get('location'), await own.text()]).toEqual([307, '/elsewhere', 'secret']);
    expect(await (await fetchFor('http://other.test')(server.origin)).text()).toBe('undefined');
  } finally {
    await server.stop();
  }
});

test.each([200, 204, 999])(
  'a response with the status %i leaves nothing on a signal that calls share',
  async (status) => {
    const server = await startWireServer((_request, response) => response.writeHead(status).end('{}'));
    const { signal } = new AbortController();
    try {
      const text = fetchFor(server.origin)(server.origin, { signal }).then((response) => response.text());
      expect(await text.catch(() => 'refused')).toBe({ 200: '{}', 204: '', 999: 'refused' }[status]);
      await until(() => getEventListeners(signal, 'abort').length === 0);
    } finally {
      await server.stop();
    }
  },
);

test.each([
  ['gzip', gzipSync],
  ['x-gzip', (text: string) => gzipSync(text).subarray(0, -8)],
  ['deflate', deflateSync],
  ['br', brotliCompressSync],
])('an answer in %s is read, whatever language its status line is in', async (encoding, compress) => {
  const server = await startWireServer((_request, response) =>
    response.writeHead(404, 'Non trouvé', { 'content-encoding': encoding }).end(compress('No such session.')),
  );
  try {
    const response = await fetchFor(server.origin)(server.origin);
    expect([response.status, response.statusText, await response.text()]).toEqual([
      404,
      'Not Found',
      'No such session.',
    ]);
  } finally {
    await server.stop();
  }
});

test('compression is not asked for, as a proxy would then hold events back', async () => {
  const server = await startWireServer(({ headers }, response) => response.end(headers['accept-encoding']));
  try {
    expect(await (await fetchFor(server.origin)(server.origin)).text()).toBe('identity');
  } finally {
    await server.stop();
  }
});

test('giving up a stream that is silent closes its connection', async () => {
  let isClosed = false;
  const server = await startWireServer((_request, response) =>
    response
      .on('close', () => (isClosed = true))
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .flushHeaders(),
  );
  try {
    await (await fetchFor(server.origin)(server.origin)).body!.cancel();
    await until(() => isClosed);
    expect(isClosed).toBe(true);
  } finally {
    await server.stop();
  }
});
