import { isClutter } from '@gearbox/skills';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join, sep } from 'node:path';

export interface FileEntry {
  /** From the folder, with forward slashes. */
  path: string;
  realPath: string;
  size: number;
  /** Changes when the file does. */
  stamp: string;
}

/** For a file that went away while the folder was being read, and for a link that leads nowhere. */
export function unlessGone(error: NodeJS.ErrnoException): undefined {
  if (!['ENOENT', 'ENOTDIR', 'ELOOP', 'EACCES'].includes(error.code ?? '')) throw error;
  return undefined;
}

/** The files under a folder, by path. A symbolic link counts only if it stays inside. */
export async function listFiles(
  folder: string,
  isWanted: (path: string) => boolean = () => true,
): Promise<FileEntry[]> {
  const root = await realpath(folder).catch(unlessGone);
  if (!root) return [];
  const files: FileEntry[] = [];
  const linkedFolders = new Set<string>();

  async function walk(directory: string, prefix: string): Promise<void> {
    const entries = (await readdir(directory, { withFileTypes: true }).catch(unlessGone)) ?? [];
    await Promise.all(
      entries.map(async (entry) => {
        const path = prefix + entry.name;
        if (isClutter(`${path}/x`) || (entry.isFile() && !isWanted(path))) return;
        const place = join(directory, entry.name);
        const realPath = entry.isSymbolicLink() ? await realpath(place).catch(unlessGone) : place;
        if (!realPath?.startsWith(root + sep)) return;
        const info = await stat(realPath).catch(unlessGone);
        if (info?.isFile() && isWanted(path))
          files.push({ path, realPath, size: info.size, stamp: `${info.ino}:${info.size}:${info.ctimeMs}` });
        if (!info?.isDirectory()) return;
        if (entry.isSymbolicLink()) {
          if (linkedFolders.has(realPath) || (directory + sep).startsWith(realPath + sep)) return;
          linkedFolders.add(realPath);
        }
        await walk(realPath, `${path}/`);
      }),
    );
  }
  await walk(root, '');
  return files.sort((a, b) => (a.path < b.path ? -1 : 1));
}
