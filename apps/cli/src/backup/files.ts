import { constants, existsSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { copyFile, mkdir, open, readdir, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';

const FILES_AT_ONCE = 16;

/** A backup is laid out as a data folder, with this list of its files and their sizes, which is written last. */
export const CONTENTS_FILE = 'backup.json';
/** Redis takes a snapshot under this name for its log, and appends to it. It would ignore a `dump.rdb`. */
export const REDIS_FILE = 'redis/appendonly.aof';

export interface Contents {
  taken_at: string;
  sizes: Record<string, number>;
}

/** A lock, and what a new file system brings, are no contents. */
const contentsOf = (folder: string): string[] =>
  existsSync(folder) ? readdirSync(folder).filter((name) => name !== 'up.lock' && name !== 'lost+found') : [];

/** Where an absolute path leads, although its end may not exist yet. */
export const withoutLinks = (path: string): string =>
  existsSync(path) ? realpathSync(path) : join(withoutLinks(dirname(path)), basename(path));

export function assertEmpty(folder: string, advice: string): void {
  if (contentsOf(folder).length > 0) throw new Error(`${folder} is not empty. ${advice}`);
}

export function emptyFolder(folder: string): void {
  for (const name of contentsOf(folder)) rmSync(join(folder, name), { recursive: true, force: true });
}

/** For a file or folder that may be removed at any moment. */
export function unlessGone(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}

/** The files below a folder of `root`, as paths from `root`. Folders that were made after `until` are left out. */
export async function* filesIn(root: string, folder: string, until = Infinity): AsyncGenerator<string> {
  const path = join(root, folder);
  if (((await stat(path).catch(unlessGone))?.birthtimeMs ?? Infinity) > until) return;
  for (const entry of (await readdir(path, { withFileTypes: true }).catch(unlessGone)) ?? []) {
    // The blob store keeps unfinished writes there.
    if (entry.name === '.parts') continue;
    const found = entry.isSymbolicLink() ? await stat(join(path, entry.name)).catch(unlessGone) : entry;
    if (found?.isDirectory()) yield* filesIn(root, join(folder, entry.name), until);
    else yield join(folder, entry.name);
  }
}

export async function forEachFile(
  files: AsyncGenerator<string> | ArrayIterator<string>,
  work: (file: string) => Promise<void>,
): Promise<void> {
  const lane = async (): Promise<void> => {
    for await (const file of files) await work(file);
  };
  // All lanes end first, so that none writes while a failure is cleaned up.
  for (const result of await Promise.allSettled(Array.from({ length: FILES_AT_ONCE }, lane)))
    if (result.status === 'rejected') throw result.reason;
}

export async function copyDurably(source: string, target: string): Promise<void> {
  await mkdir(dirname(target), { recursive: true, mode: 0o700 });
  await copyFile(source, target, constants.COPYFILE_FICLONE);
  const copy = await open(target, 'r');
  await copy.sync().finally(() => copy.close());
}
