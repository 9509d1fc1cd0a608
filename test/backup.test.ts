import { Redis } from 'ioredis';
import { execFileSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { localRedisUrl } from '../apps/cli/src/supervise/local-redis';
import { ModelServer, textOf } from './doubles/model-server';
import { Api, type Body } from './support/api';
import { never } from './support/gate';
import { TestBase } from './support/knowledge';
import { llm, say } from './support/nodes';
import { freePort, stopProcess, until } from './support/processes';
import { outputOf, Scratch } from './support/programs';
import { REDIS_CLI, TestRedis } from './support/redis';
import { CLI } from './support/stack';

const scratch = new Scratch();
let model: ModelServer;
beforeAll(async () => (model = await ModelServer.start()));
afterAll(() => Promise.all([scratch.stop('SIGTERM'), model.stop()]));

const gearbox = (data: string, args: string[], env = {}) =>
  outputOf(['sh', '-c', '"$@" 2>&1', 'sh', process.execPath, CLI, ...args], {
    cwd: scratch.folder,
    env: { PATH: process.env.PATH, GEARBOX_DATA_DIR: data, ...env },
  });

async function up(data: string, settings = {}) {
  const port = await freePort();
  const env = {
    GEARBOX_DATA_DIR: data,
    GEARBOX_PORT: `${port}`,
    GEARBOX_ARCHIVE_AFTER_SECONDS: '0.05',
    GEARBOX_DRAIN_SECONDS: '1',
    ...settings,
  };
  const child = scratch.serve([process.execPath, CLI, 'up'], env);
  await until(() => existsSync(scratch.path(data, 'url')));
  const api = new Api(`http://127.0.0.1:${port}`, readFileSync(scratch.path(data, 'admin.key'), 'utf8').trim());
  return { api, base: new TestBase(api), stop: () => stopProcess(child, 'SIGTERM') };
}

async function allRuns(api: Api) {
  const runs: Body[] = [];
  for (let after = ''; after !== null;) {
    const { items, next } = await api.get(`/v1/runs?limit=100${after && `&cursor=${after}`}`);
    runs.push(...items);
    after = next;
  }
  return runs;
}

test('a backup taken amid new versions, archiving and turns restores one moment of them all', async () => {
  for (const folder of ['live/blobs', 'elsewhere']) mkdirSync(scratch.path(folder), { recursive: true });
  symlinkSync(scratch.path('elsewhere'), scratch.path('live/blobs/runs'));
  const first = await up('live');
  await first.api.put('/v1/secrets/vendor', { value: 'vendor-key' });
  const provider = { protocol: 'openai', base_url: model.url, key_alias: 'vendor', models: [{ name: 'm' }] };
  await first.api.put('/v1/providers/test', provider);
  await first.api.put('/v1/apps/chat', { nodes: [llm('a', '{{ input }}', [], { history: 1000 })] });
  // A change of this size is kept in a blob.
  const items = Array.from({ length: 40 }, (_, at) => ({ kind: 'knowledge-bases', name: `kb${at}`, body: {} }));
  await first.api.post('/v1/changes', { items });
  await new TestBase(first.api, 'kb0').upload('valve.txt', 'Close the valve.');
  await first.api.put('/v1/apps/large', { nodes: [say('a', 'large')], description: 'x'.repeat(1500) });
  await first.base.define();
  const file = await first.api.post('/v1/files', 'A receipt.');
  const revoked = await first.api.withKey({ role: 'viewer' });
  const turn = (api: Api, input: string) => api.run({ app: 'chat', conversation: 'c', input });
  model.reply = ({ prompt }) => (prompt === 'held' ? never : prompt);
  const underWay = await first.api.start({ graph: { nodes: [say('a', 'held')] } });

  let isBusy = true;
  const done = [0, 0, 0];
  const traffic = [
    (n: number) => first.base.upload('pump.txt', `Oil the pump, edition ${n}.`),
    (n: number) => turn(first.api, `turn ${n}`),
    () => first.api.run({ graph: { nodes: [say('a', 'x')], output: '{{ input }}' }, input: 'x'.repeat(70_000) }),
  ].map(async (act, at) => {
    for (; isBusy; done[at]!++) expect((await act(done[at]!)).status).toBe('succeeded');
  });
  const goOn = (counts = [...done]) => until(() => done.every((count, at) => count > counts[at]! + 6));
  await goOn();
  const before = [...done];
  try {
    expect(await gearbox('live', ['backup', 'backup'])).toContain('includes the master key');
    await goOn();
  } finally {
    isBusy = false;
    await Promise.all(traffic);
  }
  await first.api.call('DELETE', `/v1/keys/${revoked.id}`);
  await expect(gearbox('live', ['restore', 'backup'])).rejects.toThrow('is using this data folder');
  await first.stop();
  await expect(gearbox('live', ['restore', 'backup'])).rejects.toThrow('is not empty');
  expect(statSync(scratch.path('backup')).mode & 0o777).toBe(0o700);

  model.reset();
  expect(await gearbox('restored', ['restore', 'backup'])).toMatch(
    /^\S+ holds Gearbox.*revoked since then work again/s,
  );
  const { api, base, stop } = await up('restored');
  expect((await api.wait(underWay.id)).output).toBe('held');
  expect(model.requests[0]!.headers.authorization).toBe('Bearer vendor-key');
  expect(await api.get(`/v1/files/${file.id}`)).toBe('A receipt.');
  await new Api(api.url, revoked.key).get('/v1/apps');

  const runs = await allRuns(api);
  expect(new Set(runs.map(({ id }) => id)).size).toBe(runs.length);
  expect(runs.length).toBeGreaterThan(before[1]! + before[2]!);
  for (const { id } of runs) {
    await api.wait(id);
    expect((await api.events(id)).at(-1)!.data).toMatchObject({ id, status: 'succeeded' });
  }

  const turns = runs.filter(({ app }) => app === 'chat').length;
  expect([turns >= before[1]!, turns < done[1]!]).toEqual([true, true]);
  await turn(api, 'last');
  const asked = model.requests.at(-1)!.body.messages.filter(({ role }) => role === 'user');
  expect(asked.map(textOf)).toEqual([...Array.from({ length: turns }, (_, n) => `turn ${n}`), 'last']);

  const { version } = await base.document('pump.txt');
  expect(version).toBeGreaterThanOrEqual(before[0]!);
  expect((await base.search('oil')).hits).toMatchObject([{ text: `Oil the pump, edition ${version - 1}.` }]);
  // A rebuild reads the blobs, where the search above read the index.
  expect((await api.post(`${base.path}/rebuild?wait=50`)).output).toEqual({ switched: true });
  await stop();
}, 120_000);

test('a stopped Gearbox is backed up too, and a restore names what its backup lacks and serves the rest', async () => {
  await gearbox('restored', ['backup', 'damaged']);
  const inBackup = (folder: string) =>
    readdirSync(scratch.path('damaged', folder), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name));
  for (const file of [...inBackup('blobs/catalog'), ...inBackup('indexes')]) truncateSync(file, 10);
  expect(await gearbox('partial', ['restore', 'damaged'])).toMatch(/blobs\/catalog\/\S+ is missing.*rebuild/s);

  const { api, base, stop } = await up('partial');
  expect((await api.run({ app: 'chat', input: 'Hello' })).output).toBe('Hello');
  expect((await api.get('/v1/apps')).items).toContainEqual(expect.objectContaining({ name: 'large', body: null }));
  await expect(api.run({ app: 'large' })).rejects.toThrow(/lacks catalog\/\S+, which holds apps\/large/);
  await api.put('/v1/apps/large', { nodes: [say('a', 'again')] });
  expect((await api.run({ app: 'large' })).output).toBe('again');
  await api.post(`${base.path}/rebuild?wait=50`);
  expect(await base.find('oil')).toEqual(['pump.txt']);
  expect((await api.get('/v1/audit')).items).toContainEqual(expect.objectContaining({ action: 'lost' }));

  // The bases of the lost change were not taken for deleted ones, whose documents would have been erased.
  cpSync(scratch.path('restored/blobs/catalog'), scratch.path('partial/blobs/catalog'), { recursive: true });
  const found = new TestBase(api, 'kb0');
  await until(async () => (await api.post(`${found.path}/rebuild?wait=50`)).status === 'succeeded');
  expect(await found.find('valve')).toEqual(['valve.txt']);
  await stop();

  truncateSync(scratch.path('damaged', 'history.db'), 10);
  await expect(gearbox('none', ['restore', 'damaged'])).rejects.toThrow('history.db is missing or cut short');
  expect(readdirSync(scratch.path('none'))).toEqual([]);
  rmSync(scratch.path('damaged', 'backup.json'));
  await expect(gearbox('none', ['restore', 'damaged'])).rejects.toThrow('never finished');
});

test('a backup holds lines that arrive while it is taken, and are erased just after its moment', async () => {
  const { base, stop } = await up('reading', { GEARBOX_POOLS: 'retrieve' });
  await base.define();
  // A pipe holds the first pass over the blobs, and a slow snapshot the second.
  const pipe = scratch.path('reading/blobs/pipe');
  execFileSync('mkfifo', [pipe]);
  const redis = new Redis(localRedisUrl(scratch.path('reading'))!);
  await redis.config('SET', 'rdb-key-save-delay', 20_000);
  const taking = gearbox('reading', ['backup', 'with-lines']);
  await until(() => existsSync(scratch.path('with-lines/blobs/marks')));
  const { id } = await base.uploadLines([{ id: 'a', text: 'Oil the pump.' }], 0);
  await writeFile(pipe, '');
  rmSync(pipe);
  await until(async () => /rdb_bgsave_in_progress:1|rdb_saves:1/.test(await redis.info('persistence')));
  // A reader erases the lines after a write to Redis, which waits for the moment to be fixed.
  await redis.del('nothing');
  redis.disconnect();
  rmSync(scratch.path('reading/blobs/knowledge'), { recursive: true });
  await taking;
  await stop();

  await gearbox('read', ['restore', 'with-lines']);
  const restored = await up('read');
  expect(await restored.api.wait(id)).toMatchObject({ error: null, output: { documents: 1 } });
  await restored.stop();
});

test('once the master key is rotated, a backup does not pass the old one off as its key', async () => {
  const GEARBOX_PREVIOUS_MASTER_KEY = readFileSync(scratch.path('restored', 'master.key'), 'utf8').trim();
  rmSync(scratch.path('restored', 'url'));
  const { stop } = await up('restored', { GEARBOX_MASTER_KEY: 'new', GEARBOX_PREVIOUS_MASTER_KEY });
  expect(await gearbox('restored', ['backup', 'rotated'])).toContain('needs the GEARBOX_MASTER_KEY');
  await stop();
  expect(await gearbox('unlocked', ['restore', 'rotated'])).toContain('and the GEARBOX_MASTER_KEY of that time');
});

test('what would not be a whole backup or a whole restore is refused', async () => {
  await expect(gearbox('live', ['backup', 'backup'])).rejects.toThrow('is not empty');
  await expect(gearbox('live', ['backup', 'live/inner'])).rejects.toThrow('outside the data folder');
  symlinkSync(scratch.path('live'), scratch.path('linked'));
  await expect(gearbox('linked', ['backup', 'live/inner'])).rejects.toThrow('outside the data folder');
  await expect(gearbox('live', ['backup', 'linked/in/ner'])).rejects.toThrow('outside the data folder');
  await expect(gearbox('live', ['backup', 'elsewhere/inner'])).rejects.toThrow('outside the data folder');
  await expect(gearbox('nowhere', ['backup', 'other'])).rejects.toThrow('GEARBOX_DATA_DIR');
  await expect(gearbox('live', ['backup', 'other'], { GEARBOX_BLOB_URL: 's3://b' })).rejects.toThrow(
    'GEARBOX_BLOB_URL puts',
  );
  mkdirSync(scratch.path('cut'));
  writeFileSync(scratch.path('cut', 'restoring'), '');
  await expect(gearbox('cut', ['up'], { GEARBOX_PORT: `${await freePort()}` })).rejects.toThrow('has not finished');
});

test('move-redis copies the Redis of a stopped "gearbox up", and stops it again', async () => {
  const target = await TestRedis.start();
  try {
    expect(await gearbox('live', ['move-redis', '--to', target.url])).toContain('Copied and checked');
    expect(target.command('EXISTS', 'gb:{default}:dev:catalog:log')).toBe('1');
    const [, port] = /^port (\d+)/m.exec(readFileSync(scratch.path('live', 'redis', 'redis.conf'), 'utf8'))!;
    await expect(outputOf([REDIS_CLI, '-p', port!, 'PING'])).rejects.toThrow('refused');
  } finally {
    await target.stop();
  }
});
