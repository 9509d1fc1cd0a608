import { readdir, realpath, stat } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { copyDurably, filesIn, forEachFile, unlessGone, withoutLinks } from './files';

/** A backup's copy of the blobs, which are written and erased while it is made. */
export class BlobCopy {
  /** When each file had last changed. */
  private readonly copied = new Map<string, number>();
  private readonly copiedFolders = new Set<string>();
  private readonly ownFiles: string;

  constructor(
    private readonly data: string,
    private readonly target: string,
  ) {
    this.ownFiles = withoutLinks(target) + sep;
  }

  /** Brings it up to date, but for folders made after `until`, which nothing in the backup names. */
  update(until = Infinity): Promise<void> {
    return forEachFile(filesIn(this.data, 'blobs', until), (file) => this.copy(file, until));
  }

  /** An upload of lines is erased as soon as it is read, so it may come and go between two updates. */
  async addNewUploads(): Promise<void> {
    for (const base of await this.foldersIn(join('blobs', 'knowledge'))) {
      const uploads = (await this.foldersIn(base)).filter((upload) => !this.copiedFolders.has(upload));
      await forEachFile(uploads.values(), (upload) => this.copy(join(upload, 'original')));
    }
  }

  private async foldersIn(folder: string): Promise<string[]> {
    const entries = (await readdir(join(this.data, folder), { withFileTypes: true }).catch(unlessGone)) ?? [];
    return entries.filter((entry) => !entry.isFile()).map(({ name }) => join(folder, name));
  }

  private async copy(file: string, until = Infinity): Promise<void> {
    const source = join(this.data, file);
    const changedAt = (await stat(source).catch(unlessGone))?.mtimeMs;
    const known = this.copied.get(file);
    if (changedAt === undefined || changedAt === known || (known !== undefined && changedAt > until)) return;
    // The backup would copy its own copies without end.
    if ((await realpath(source).catch(unlessGone))?.startsWith(this.ownFiles))
      throw new Error('Name a folder outside the data folder, and outside the folders that it links to.');
    await copyDurably(source, join(this.target, file)).then(() => {
      this.copied.set(file, changedAt);
      this.copiedFolders.add(dirname(file));
    }, unlessGone);
  }
}
