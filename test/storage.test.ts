import Database from 'libsql';
import { FolderBlobStore, readSettings } from '@gearbox/platform';
import { cpSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { S3BlobStore } from '../libs/platform/src/blobs/s3-blob-store';
import { blobFolder } from '../libs/runs/src/store/keys';
import { ModelServer } from './doubles/model-server';
import { startQdrantServer } from './doubles/qdrant-server';
import { testBlobStore } from './support/blob-contract';
import { never } from './support/gate';
import { TestBase } from './support/knowledge';
import { llm, say } from './support/nodes';
import { TestPostgres } from './support/postgres';
import { freePort, stopProcess, until } from './support/processes';
import { describeWithPrograms, outputOf, Scratch } from './support/programs';
import { REDIS_CLI, TestRedis } from './support/redis';
import { startS3, type TestS3 } from './support/s3';
import { Stack } from './support/stack';

const scratch = new Scratch();
const LARGE = 'long text '.repeat(10_000);
let model: ModelServer;
let qdrant: Awaited<ReturnType<typeof startQdrantServer>>;

beforeAll(async () => ([model, qdrant] = await Promise.all([ModelServer.start(), startQdrantServer()])));
afterAll(() => Promise.all([scratch.stop(), model.stop(), qdrant.stop()]));

test.each([
  ['GEARBOX_BLOB_URL', 'https://example.com/bucket'],
  ['GEARBOX_BLOB_URL', 's3://key:hush@bucket'],
  ['GEARBOX_BLOB_URL', 'file://relative/folder'],
  ['REDIS_URL', 'localhost:6379'],
  ['REDIS_URL', 'redis://:hush/word@localhost'],
  ['REDIS_SENTINELS', 'redis://localhost:26379'],
])('%s=%s is refused by name, and not repeated', (name, value) => {
  expect(() => readSettings({ [name]: value })).toThrow(name);
  expect(() => readSettings({ [name]: value })).not.toThrow('hush');
});

describe('the folder blob store', () => testBlobStore(() => new FolderBlobStore(scratch.path('blobs'))));

describe('on one machine', () => {
  let stack: Stack;
  beforeAll(async () => {
    stack = await Stack.start({ cluster: false, env: { GEARBOX_MASTER_KEY: 'master' } });
    await stack.addModels(model.url);
  });
  afterAll(() => stack.stop());

  test('a process that would not share the blobs or the index refuses to start, and names the setting', async () => {
    const elsewhere = { GEARBOX_DATA_DIR: scratch.path('other-host') };
    const sameBlobs = { GEARBOX_BLOB_URL: `file://${stack.env.GEARBOX_DATA_DIR}/blobs` };
    await expect(stack.launch(['api'], elsewhere)).rejects.toThrow(/another blob store.*GEARBOX_BLOB_URL/);
    await expect(stack.launch(['worker'], { ...elsewhere, ...sameBlobs })).rejects.toThrow(/set QDRANT_URL/);
    await expect(stack.launch(['worker'], { QDRANT_URL: qdrant.url })).rejects.toThrow(/QDRANT_URL is set here/);
  });

  test('without replicas, accepting a run waits for none', async () => {
    expect((await stack.runGraph([say('n', 'x')])).status).toBe('succeeded');
    expect(stack.redis.command('INFO', 'commandstats')).not.toContain('cmdstat_wait');
  });

  test('nothing is ready while Redis is connected but silent, and everything stays alive', async () => {
    const port = await freePort();
    const worker = await stack.startWorker('llm', { GEARBOX_WORKER_PORT: `${port}` });
    const statuses = async (path: string) =>
      (await Promise.all([stack.port, port].map((at) => fetch(`http://127.0.0.1:${at}${path}`))))
        .map(({ status }) => status)
        .join();
    stack.redis.process.kill('SIGSTOP');
    try {
      await until(async () => (await statuses('/readyz')) === '503,503');
      expect(stack.log).not.toContain('lost the connection');
      expect([await statuses('/healthz'), await statuses('/metrics')]).toEqual(['200,200', '200,200']);
    } finally {
      stack.redis.process.kill('SIGCONT');
    }
    await until(async () => (await statuses('/readyz')) === '200,200');
    await stopProcess(worker);
  });

  test('while the volume of the blobs is not mounted, nothing is written in its place and steps wait for it', async () => {
    const [api, withApp, worker] = [stack.workspace(), stack.workspace(), stack.workers[0]!];
    await Promise.all([api, withApp].map((each) => each.addModels(model.url)));
    await api.put('/v1/knowledge-bases/notes', {});
    const folder = join(stack.env.GEARBOX_DATA_DIR!, 'blobs');
    const large = { graph: { nodes: [llm('n', '{{ input }}')] }, input: LARGE };
    const ended = await api.run(large);

    worker.kill('SIGSTOP');
    await withApp.put('/v1/apps/long', { description: 'long '.repeat(100), nodes: [say('n', 'word '.repeat(300))] });
    const runs = [
      [withApp, await withApp.start({ app: 'long' })],
      [api, await api.start(large)],
      [api, await api.put('/v1/knowledge-bases/notes/documents/a.md', 'Oil it.', { 'content-type': 'text/markdown' })],
    ] as const;
    renameSync(folder, `${folder}.away`);
    mkdirSync(folder);
    worker.kill('SIGCONT');
    try {
      expect((await api.request('POST', '/v1/runs', large)).status).toBe(503);
      expect((await api.request('DELETE', `/v1/runs/${ended.id}`)).status).toBe(503);
      const delayed = (pool: string) => stack.redis.command('ZCARD', `gb:queue:${pool}:delayed`);
      await until(() => delayed('llm') === '2');
      await until(() => delayed('ingest') === '1');
      expect(readdirSync(folder)).toEqual([]);
      expect(stack.log).toContain(`The blob folder ${folder} is away`);
    } finally {
      rmSync(folder, { recursive: true });
      renameSync(`${folder}.away`, folder);
    }
    for (const [owner, { id }] of runs) {
      expect((await owner.wait(id)).status).toBe('succeeded');
      expect(JSON.stringify(await owner.get(`/v1/runs/${id}/steps`))).not.toContain('crashed');
    }
  });

  test("a run fails at once when its step's blob is lost, and can be retried when it is back", async () => {
    const [api, worker] = [stack.workspace(), stack.workers[0]!];
    await api.addModels(model.url);
    worker.kill('SIGSTOP');
    const { id } = await api.start({ graph: { nodes: [llm('n', '{{ input }}')] }, input: LARGE });
    const own = join(stack.env.GEARBOX_DATA_DIR!, 'blobs', blobFolder(id));
    renameSync(own, `${own}.lost`);
    worker.kill('SIGCONT');
    const error = await until(async () => (await api.get('/v1/runs')).items[0].error);
    expect(error).toMatchObject({ node: 'n', message: expect.stringContaining('The blob store has lost') });
    renameSync(`${own}.lost`, own);
    expect((await api.events(id)).at(-2)).toMatchObject({ event: 'step.finished', data: { node: 'n', error } });
    expect((await api.post(`/v1/runs/${id}/retry?wait=50`, {})).status).toBe('succeeded');
  });

  test('a backup of each store by its own tool restores runs, secrets and documents, and finishes what was under way', async () => {
    await stack.put('/v1/secrets/vendor', { value: 'vendor-key' });
    await stack.put('/v1/providers/test', {
      protocol: 'openai',
      base_url: model.url,
      key_alias: 'vendor',
      models: [{ name: 'm' }],
    });
    const base = new TestBase(stack);
    await base.define({});
    await base.uploadLines([{ id: 'pump', text: 'Oil the pump.' }]);
    const finished = await stack.runGraph([llm('n', '{{ input }}')], LARGE);
    model.reset();
    model.reply = () => never;
    const underWay = await stack.start({ graph: { nodes: [say('n', 'resumed')] } });
    await until(() => model.requests.length === 1);

    const restored = scratch.path('restored');
    mkdirSync(restored);
    stack.redis.command('CONFIG', 'SET', 'repl-diskless-sync-delay', '0');
    await outputOf([REDIS_CLI, '-p', `${stack.redis.port}`, '--rdb', join(restored, 'appendonly.aof')]);
    new Database(join(stack.env.GEARBOX_DATA_DIR!, 'history.db')).exec(`VACUUM INTO '${join(restored, 'history.db')}'`);
    for (const folder of ['blobs', 'marks'])
      cpSync(join(stack.env.GEARBOX_DATA_DIR!, folder), join(restored, folder), { recursive: true });
    await Promise.all([stack.api, ...stack.workers, stack.redis.process].map((child) => stopProcess(child)));
    rmSync(stack.redis.folder, { recursive: true });

    const redis = await TestRedis.start(['--dir', restored, '--appendonly', 'yes']);
    try {
      model.reset();
      Object.assign(stack.env, { REDIS_URL: redis.url, GEARBOX_DATA_DIR: restored });
      await Promise.all([stack.startApi(), stack.startWorker()]);
      expect((await stack.get(`/v1/runs/${finished.id}`)).output).toBe(LARGE);
      expect((await stack.wait(underWay.id)).output).toBe('resumed');
      expect(model.requests[0]!.headers.authorization).toBe('Bearer vendor-key');
      await stack.post(`${base.path}/rebuild?wait=50`);
      expect(await base.find('oil')).toEqual(['pump']);

      redis.command('REPLICAOF', '127.0.0.1', `${await freePort()}`);
      await expect(stack.launch(['worker'])).rejects.toThrow(/leads to a replica/);
    } finally {
      await redis.stop();
    }
  }, 120_000);
});

describeWithPrograms(['weed'], 'with an S3 server', () => {
  let s3: TestS3;
  beforeAll(async () => (s3 = await startS3()), 120_000);
  afterAll(() => s3.stop());
  let postgres: TestPostgres;
  beforeAll(async () => (postgres = await TestPostgres.start()));
  afterAll(() => postgres.stop());

  describe('the S3 blob store', () => {
    testBlobStore(() => new S3BlobStore(new URL('s3://gearbox/contract/'), s3.config));

    test('does not take a missing bucket for a missing blob', () =>
      expect(new S3BlobStore(new URL('s3://absent'), s3.config).get('a')).rejects.toThrow(/bucket/));
  });

  test('processes with no folder in common share large values, documents and archives', async () => {
    const shared = { GEARBOX_BLOB_URL: 's3://gearbox/live', QDRANT_URL: qdrant.url, GEARBOX_MASTER_KEY: 'master' };
    const stack = await Stack.start({
      workers: [],
      env: { ...s3.env, ...shared, DATABASE_URL: postgres.url, GEARBOX_ARCHIVE_AFTER_SECONDS: '0.1' },
    });
    try {
      await stack.startWorker(undefined, {
        GEARBOX_DATA_DIR: scratch.path('worker-host'),
        // As `echo` leaves them in a Secret.
        AWS_ACCESS_KEY_ID: `${s3.env.AWS_ACCESS_KEY_ID}\n`,
        AWS_SECRET_ACCESS_KEY: `${s3.env.AWS_SECRET_ACCESS_KEY}\n`,
      });
      model.reset();
      await stack.addModels(model.url);
      const { id } = await stack.runGraph([llm('n', '{{ input }}')], LARGE);
      await until(async () => (await s3.keysUnder('live/')).some((key) => key.includes(id) && key.includes('archive')));
      expect((await stack.get(`/v1/runs/${id}`)).output).toBe(LARGE);

      const base = new TestBase(stack);
      await base.define({});
      await base.uploadLines([{ id: 'pump', text: 'Oil the pump.' }]);
      expect(await base.find('oil')).toEqual(['pump']);
      expect(await s3.keysUnder('live/knowledge/')).not.toEqual([]);
      await stack.call('DELETE', `${base.path}?force=true`);
      expect(await s3.keysUnder('live/knowledge/')).toEqual([]);

      await expect(stack.launch(['worker'], { GEARBOX_BLOB_URL: 's3://gearbox/other' })).rejects.toThrow(
        /another blob store/,
      );
      await expect(stack.launch(['worker'], { AWS_SECRET_ACCESS_KEY: 'wrong' })).rejects.toThrow(
        /GEARBOX_BLOB_URL.*signature/,
      );
    } finally {
      await stack.stop();
    }
  }, 120_000);
});
