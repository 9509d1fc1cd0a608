import { LRUCache } from 'lru-cache';
import { randomUUID } from 'node:crypto';
import { access, mkdir, open, readdir, readFile, rename, rm, stat, statfs, writeFile } from 'node:fs/promises';
import { dirname, join, resolve, sep } from 'node:path';
import { storageFailed } from '../storage-error';
import type { BlobStore } from './blob-store';

/** Files are written here and then moved into place, so that what a crash leaves behind can be found. */
const PARTS_FOLDER = '.parts';
/** No write takes this long, so a part of this age has lost its process. */
const ABANDONED_AFTER_MS = 10 * 60_000;
/** Redis may share the disk, and it stops if it cannot append to its log. */
const RESERVED_BYTES = 1024 * 1024;

async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}

export class FolderBlobStore implements BlobStore {
  mark: string | undefined;
  private readonly root: string;
  private readonly parts: string;
  /** Those whose own names are known to be on disk, numbered in the order in which that became known. */
  private readonly lastingFolders = new LRUCache<string, number>({ max: 4000 });
  private foldersSynced = 0;
  private preparing: Promise<number> | undefined;
  private sweptAt = -Infinity;

  constructor(root: string) {
    this.root = resolve(root);
    this.parts = join(this.root, PARTS_FOLDER);
  }

  put = (key: string, bytes: Uint8Array | string): Promise<void> => this.write(key, bytes).catch(storageFailed);
  get = (key: string): Promise<Buffer | undefined> => this.read(key).catch(storageFailed);
  remove = (key: string): Promise<void> => this.erase(key).catch(storageFailed);

  private async write(key: string, bytes: Uint8Array | string): Promise<void> {
    const path = this.pathOf(key);
    const size = Buffer.byteLength(bytes);
    const room = await (this.preparing ??= this.prepare().finally(() => (this.preparing = undefined)));
    if (size > room) throw new Error(`The disk of ${this.root} has no room for ${size} bytes.`);
    const partial = join(this.parts, `${randomUUID()}.part`);
    let firstMade: string | undefined;
    try {
      await writeFile(partial, bytes, { flush: true });
      firstMade = await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await rename(partial, path);
    } catch (error) {
      await rm(partial, { force: true });
      throw error;
    }
    await this.syncNames(path, firstMade ?? path);
  }

  private async read(key: string): Promise<Buffer | undefined> {
    try {
      return await readFile(this.pathOf(key));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
      await this.assertInPlace();
      return undefined;
    }
  }

  private async erase(key: string): Promise<void> {
    const path = this.pathOf(key);
    await this.assertInPlace();
    // A write that lands meanwhile leaves the folder not empty.
    await rm(path, { recursive: true, force: true, maxRetries: 10 });
    this.lastingFolders.delete(path);
  }

  /** A volume that is not mounted looks like an empty store. What was written there would be hidden when it is back. */
  private async assertInPlace(): Promise<void> {
    if (this.mark === undefined) return;
    await access(this.pathOf(this.mark)).catch((cause: unknown) => {
      throw new Error(`The blob folder ${this.root} is away, or has lost its marks. Is its volume mounted?`, { cause });
    });
  }

  /**
   * A name survives a power cut only once the folder that lists it is synced. Above `firstMade`, another write may have
   * made a folder and not synced it yet.
   */
  private async syncNames(path: string, firstMade: string): Promise<void> {
    const parent = dirname(path);
    await syncFolder(parent);
    if (parent.length < firstMade.length && this.isLasting(parent)) return;
    await this.syncNames(parent, firstMade);
    this.lastingFolders.set(parent, ++this.foldersSynced);
  }

  /** A folder around it that was synced later may have been removed, and made anew without it. */
  private isLasting(folder: string, syncedBefore = Infinity): boolean {
    if (folder.length <= this.root.length) return true;
    const syncedAt = this.lastingFolders.get(folder) ?? Infinity;
    return syncedAt < syncedBefore && this.isLasting(dirname(folder), syncedAt);
  }

  /** Gives how many bytes may be written. Writes that come together share it. */
  private async prepare(): Promise<number> {
    await this.assertInPlace();
    const firstMade = await mkdir(this.parts, { recursive: true, mode: 0o700 });
    if (firstMade) await this.syncNames(this.parts, firstMade);
    await this.removeAbandonedParts();
    const { bavail, bsize, blocks } = await statfs(this.parts);
    // Some network file systems report no size at all.
    return blocks > 0 ? bavail * bsize - RESERVED_BYTES : Infinity;
  }

  private async removeAbandonedParts(): Promise<void> {
    const now = Date.now();
    if (now - this.sweptAt < ABANDONED_AFTER_MS) return;
    this.sweptAt = now;
    for (const name of await readdir(this.parts)) {
      // Another process may move it into place, or remove it, at any moment.
      const stats = await stat(join(this.parts, name)).catch(() => undefined);
      if (stats && now - stats.mtimeMs > ABANDONED_AFTER_MS) await rm(join(this.parts, name), { force: true });
    }
  }

  private pathOf(key: string): string {
    const path = join(this.root, key);
    if (!path.startsWith(join(this.root, sep))) throw new Error(`blob key leaves the store: ${key}`);
    return path;
  }
}
