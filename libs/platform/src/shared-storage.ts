import { GearboxError } from '@gearbox/contracts';
import { randomUUID } from 'node:crypto';
import { FolderBlobStore } from './blobs';
import type { Platform } from './platform';
import type { RedisClient } from './redis';
import { writeEvenIfFull } from './write-even-if-full';

const MARKS_KEY = 'gb:storage';

export interface MarkStore {
  mark?: string;
  put(mark: string, text: string): Promise<unknown>;
  get(mark: string): Promise<unknown>;
}

/** The first process on a Redis leaves a mark in its store. Addresses cannot tell: one path is a different folder on each host. */
async function holdsMark(redis: RedisClient, name: string, store: MarkStore): Promise<boolean> {
  if (!(await redis.hexists(MARKS_KEY, name))) {
    const mark = `marks/${randomUUID()}`;
    await store.put(mark, 'Shows that this store belongs to its Redis. Keep it with the rest.\n');
    await writeEvenIfFull(redis, 'HSETNX', MARKS_KEY, name, mark);
  }
  const mark = (await redis.hget(MARKS_KEY, name)) as string;
  if ((await store.get(mark)) === undefined) return false;
  store.mark = mark;
  return true;
}

function refuse(message: string): never {
  throw new GearboxError('unavailable', message);
}

const toStartAfresh = (name: string): string =>
  `If the earlier one is gone for good, send Redis "HDEL ${MARKS_KEY} ${name}".`;

/** Refuses a process whose history is not the one that the others on its Redis use. */
export async function assertSharedHistory(redis: RedisClient, history: MarkStore): Promise<void> {
  if (!(await holdsMark(redis, 'history', history)))
    refuse(
      `This Redis is used with another history. Across hosts give every process the same DATABASE_URL; on one, the same GEARBOX_DATA_DIR. ${toStartAfresh('history')}`,
    );
}

export async function hasHistory(redis: RedisClient): Promise<boolean> {
  return (await redis.hexists(MARKS_KEY, 'history')) === 1;
}

/** Refuses a process that would write blobs or indexes where the others on its Redis cannot read them. */
export async function assertSharedStorage({ redis, primaries, blobs, settings }: Platform): Promise<void> {
  const { GEARBOX_DATA_DIR, QDRANT_URL } = settings;
  const sharesBlobs = await holdsMark(redis, 'blobs', blobs).catch(({ message }: Error) =>
    refuse(`Cannot use the blob store (GEARBOX_BLOB_URL). ${message}`),
  );
  if (!sharesBlobs)
    refuse(
      `This Redis is used with another blob store, or the volume of this one is not mounted. Give every process the same GEARBOX_BLOB_URL; across hosts, an s3:// one. ${toStartAfresh('blobs')}`,
    );

  if ((await primaries.connectedProcesses()).some(({ usesQdrant }) => usesQdrant === !QDRANT_URL))
    refuse(
      `QDRANT_URL is ${QDRANT_URL ? 'set' : 'unset'} here, unlike in a process that is running on this Redis. Stop them all to change it.`,
    );
  if (!QDRANT_URL && !(await holdsMark(redis, 'indexes', new FolderBlobStore(GEARBOX_DATA_DIR))))
    refuse(
      `This Redis is used with search indexes in another folder. Across hosts set QDRANT_URL; on one, give every process the same GEARBOX_DATA_DIR. ${toStartAfresh('indexes')}`,
    );
}
