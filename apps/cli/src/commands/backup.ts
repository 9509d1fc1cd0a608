import { stringifyJson } from '@gearbox/sdk';
import { Redis } from 'ioredis';
import { chmodSync, existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join, resolve, sep } from 'node:path';
import { BlobCopy } from '../backup/blob-copy';
import {
  assertEmpty,
  type Contents,
  CONTENTS_FILE,
  copyDurably,
  emptyFolder,
  filesIn,
  forEachFile,
  REDIS_FILE,
  unlessGone,
  withoutLinks,
} from '../backup/files';
import { saveRedis } from '../backup/redis-snapshot';
import { SqliteSnapshot } from '../backup/sqlite-snapshot';
import { assertOwnStores, dataFolder } from '../connection';
import { tryLock } from '../supervise/folder-lock';
import { localRedisUrl, withLocalRedis } from '../supervise/local-redis';

const HISTORY_FILE = 'history.db';
/** Left alone, ioredis sleeps for up to ten seconds before it asks again whether Redis has loaded its data. */
const LOADING_RETRY_MS = 500;

function withRedis<Result>(data: string, use: (redis: Redis) => Promise<Result>): Promise<Result> {
  return withLocalRedis(data, async (url) => {
    const options = { lazyConnect: true, retryStrategy: () => null, maxLoadingRetryTime: LOADING_RETRY_MS };
    const redis = new Redis(url, options).on('error', () => {});
    try {
      await redis.connect().catch(() => {
        throw new Error(`"gearbox up" is using ${data}, but its Redis does not answer.`);
      });
      return await use(redis);
    } finally {
      redis.disconnect();
    }
  });
}

async function take(data: string, target: string): Promise<Contents> {
  const blobs = new BlobCopy(data, target);
  // Once before the snapshot too, since a blob that it names may be erased a moment after it.
  await blobs.update();
  mkdirSync(join(target, 'indexes'));
  const { takenAt, databases, keyFiles } = await withRedis(data, async (redis) => {
    // Release 0.1 kept no history.
    const files = (await redis.hexists('gb:storage', 'history')) ? [HISTORY_FILE] : [];
    if (files.some((file) => !existsSync(join(data, file))))
      throw new Error(`${data} has no ${HISTORY_FILE}. For a DATABASE_URL, see "Backup and restore" in the manual.`);
    const isMasterKeyGiven = (await redis.hget('gb:meta', 'master-key')) === 'given';
    const keyFiles = isMasterKeyGiven ? ['admin.key'] : ['admin.key', 'master.key'];
    // Twice, so that little is left to copy while writes wait.
    await blobs.addNewUploads();
    return saveRedis(redis, async () => {
      await blobs.addNewUploads();
      for await (const file of filesIn(data, 'indexes')) if (file.endsWith('.sqlite')) files.push(file);
      const snapshots = files.map((file) => new SqliteSnapshot(join(data, file), join(target, file)));
      return { databases: snapshots, keyFiles, takenAt: Date.now() + 1 };
    });
  });
  await blobs.update(takenAt);
  for (const database of databases) database.write();
  const dump = join(data, 'redis', 'dump.rdb');
  await copyDurably(dump, join(target, REDIS_FILE)).finally(() => rmSync(dump));
  for await (const file of filesIn(data, 'marks')) await copyDurably(join(data, file), join(target, file));
  for (const file of keyFiles) await copyDurably(join(data, file), join(target, file)).catch(unlessGone);

  const sizes: Contents['sizes'] = {};
  await forEachFile(filesIn(target, ''), async (file) => {
    if (!/\.(db|sqlite)-(wal|shm)$/.test(file)) sizes[file] = (await stat(join(target, file))).size;
  });
  return { taken_at: new Date(takenAt).toISOString(), sizes };
}

export async function backup(folder: string): Promise<void> {
  const [data, target] = [dataFolder(), resolve(folder)];
  assertOwnStores();
  if (!localRedisUrl(data) || !['marks', 'blobs/marks'].every((name) => existsSync(join(data, name))))
    throw new Error(
      `${data} is not the folder of a "gearbox up" that keeps all its stores there. Set GEARBOX_DATA_DIR.`,
    );
  if ((withoutLinks(target) + sep).startsWith(withoutLinks(data) + sep))
    throw new Error('Name a folder outside the data folder.');
  assertEmpty(target, 'Name a new folder for each backup.');
  if (!tryLock(data, 'backup')) throw new Error('Another backup of this data folder is being taken.');
  mkdirSync(target, { recursive: true, mode: 0o700 });
  chmodSync(target, 0o700);
  const contents = await take(data, target).catch((error: unknown) => {
    emptyFolder(target);
    throw error;
  });
  writeFileSync(join(target, CONTENTS_FILE), stringifyJson(contents, null, 1), { flush: true });
  console.log(`${target} holds Gearbox as it was at ${contents.taken_at}.`);
  console.log(
    'master.key' in contents.sizes
      ? 'It includes the master key, which opens your secrets. Keep it as private as the data folder.'
      : 'Restoring it needs the GEARBOX_MASTER_KEY that is in use now.',
  );
}
