import { randomUUID } from 'node:crypto';
import { mkdir, open, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import type { BlobStore } from './blob-store';

async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}

export class FolderBlobStore implements BlobStore {
  constructor(private readonly root: string) {}

  async put(key: string, bytes: Uint8Array | string): Promise<void> {
    const path = this.pathOf(key);
    const firstMade = await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    const partial = `${path}.${randomUUID()}.part`;
    await writeFile(partial, bytes, { flush: true });
    await rename(partial, path);
    // A name survives a power cut only once the folder that lists it is synced.
    const highest = dirname(firstMade ?? path);
    for (let folder = dirname(path); folder !== highest; folder = dirname(folder)) await syncFolder(folder);
    await syncFolder(highest);
  }

  async get(key: string): Promise<Buffer | undefined> {
    try {
      return await readFile(this.pathOf(key));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
      throw error;
    }
  }

  remove(key: string): Promise<void> {
    return rm(this.pathOf(key), { recursive: true, force: true });
  }

  private pathOf(key: string): string {
    const path = join(this.root, key);
    if (!path.startsWith(join(this.root, sep))) throw new Error(`blob key leaves the store: ${key}`);
    return path;
  }
}
