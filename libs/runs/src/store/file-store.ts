import { GearboxError, LIMITS, type StoredFile, stringifyJson, type Tenant } from '@gearbox/contracts';
import { FileBlobs, type InlineFile, mediaTypeOfBytes, type Platform, randomHex } from '@gearbox/platform';
import { hash } from 'node:crypto';
import type { FileHistory, FileRecord, FileUse } from './history/file-history';
import { type RunAddress, timeOfRun } from './keys';

const MB = 2 ** 20;
/** What each file counts beyond its size, so that a quota bounds tiny files too. */
const OVERHEAD_BYTES = 4096;
const AT_ONCE = 100;
const LONGEST_NAME = 255;

/** Whom a file is for: the user if there is one, or else the key. */
export interface FileOwner {
  tenant: Tenant;
  key: string;
  user?: string;
}

export const ownerDigest = ({ tenant, key, user }: FileOwner): string =>
  hash('sha256', stringifyJson(user === undefined ? [tenant, 'key', key] : [tenant, 'user', user]), 'base64url');

export const asStoredFile = ({ id, name, media_type, size }: StoredFile): StoredFile => ({
  id,
  name,
  media_type,
  size,
});

/** Files: their records in the history, and their bytes in the blob store. A record comes before its bytes and goes after them. */
export class FileStore {
  constructor(
    private readonly platform: Platform,
    readonly records: FileHistory,
    private readonly isInRedis: (run: RunAddress) => Promise<boolean>,
  ) {}

  upload(owner: FileOwner, bytes: Buffer, name = 'file'): Promise<StoredFile> {
    return this.put(owner, bytes, { id: `file_${randomHex(32)}`, name });
  }

  /** Its id follows from its owner and its content, so a client that sends its whole history with each turn stores it once. */
  keepInline(owner: FileOwner, { base64, head, name: given }: InlineFile, isFromTool?: true): Promise<StoredFile> {
    const bytes = Buffer.from(base64, 'base64');
    const name = given?.slice(0, LONGEST_NAME).replace(/[\p{Cc}\p{Cs}]/gu, '') || 'file';
    const identity = stringifyJson([ownerDigest(owner), name, head, isFromTool, hash('sha256', bytes)]);
    return this.put(owner, bytes, { id: `file_${hash('sha256', identity).slice(0, 32)}`, name, head, isFromTool });
  }

  bytesOf(id: string): Promise<Buffer | undefined> {
    return this.blobsOf(id).original();
  }

  noteUse(ids: string[], use: FileUse): Promise<void> {
    return this.records.noteUse(ids, use, this.nextReview);
  }

  async remove(ids: string[], dueBy?: number): Promise<void> {
    if (ids.length === 0) return;
    const leaving = await this.records.markLeaving(ids, dueBy);
    await Promise.all(leaving.map((id) => this.blobsOf(id).remove()));
    const gone = dueBy === undefined ? ids : leaving;
    if (gone.length > 0) await this.records.forget(gone);
  }

  /** Removes what was written for a file after it had been erased. */
  async tidy(tenant: Tenant, id: string): Promise<void> {
    if ((await this.records.find(tenant, [id])).length === 0) await this.blobsOf(id).remove();
  }

  /** Erases a user's own files, and those that only their runs have. */
  async eraseUser(tenant: Tenant, user: string): Promise<void> {
    const owner = ownerDigest({ tenant, key: '', user });
    await this.removeAll(() => this.records.ownedBy(owner, AT_ONCE));
    await this.eraseUses('owner', owner);
  }

  /** Erases the files that only this run, or only this conversation, has. */
  async eraseUses(by: keyof FileUse, value: string): Promise<void> {
    // A user may delete a conversation, and must not take a key's file with it.
    if (by === 'conversation') await this.forgetUsesBy('run_id', await this.records.takeKeysFilesOutOf(value));
    await this.removeAll(() => this.records.usedOnlyBy(by, value, AT_ONCE));
    await this.records.forgetUses(by, value);
  }

  /** For runs or conversations that have expired. A file that is used every day would otherwise gather their rows for ever. */
  async forgetUsesBy(by: 'run_id' | 'conversation', values: string[]): Promise<void> {
    // A run that is only being made is nowhere yet.
    const madeBefore = Date.now() - this.platform.settings.GEARBOX_RETENTION_SECONDS * 1000;
    for (const run of await this.records.runsWithFiles(by, values))
      if (timeOfRun(run.id) < madeBefore && !(await this.isInRedis(run))) await this.records.forgetExpiredUses(run);
  }

  /** Removes some of the files that no run and no conversation has any more. True if there may be more. */
  async expire(): Promise<boolean> {
    const now = Date.now();
    const due = await this.records.due(now, AT_ONCE);
    for (const { id, tenant, state } of due) {
      if (state === 'leaving') await this.remove([id]);
      else if (state === 'stored' && (await this.isNeeded(id, tenant as Tenant)))
        await this.records.postpone([id], this.nextReview);
      else await this.remove([id], now);
    }
    return due.length === AT_ONCE;
  }

  private get nextReview(): number {
    return Date.now() + this.platform.settings.GEARBOX_RETENTION_SECONDS * 1000;
  }

  private blobsOf(id: string): FileBlobs {
    return new FileBlobs(this.platform.blobs, id);
  }

  private async removeAll(next: () => Promise<string[]>): Promise<void> {
    for (let ids = await next(); ids.length > 0; ids = await next()) await this.remove(ids);
  }

  /** A run is in the history before it leaves Redis, so the history is asked again after Redis. */
  private async isNeeded(id: string, tenant: Tenant): Promise<boolean> {
    for (const { runId, isInHistory } of await this.records.usesOf(id, tenant))
      if (isInHistory || (await this.isInRedis({ tenant, id: runId }))) return true;
    return (await this.records.usesOf(id, tenant)).some(({ isInHistory }) => isInHistory);
  }

  private async put(
    owner: FileOwner,
    bytes: Buffer,
    about: Pick<FileRecord, 'id' | 'name' | 'head' | 'isFromTool'>,
  ): Promise<StoredFile> {
    const { id, name } = about;
    const { tenant, key } = owner;
    if (bytes.length === 0) throw new GearboxError('invalid_request', 'The file is empty.');
    if (bytes.length > LIMITS.fileBytes)
      throw new GearboxError('too_large', `A file may have ${LIMITS.fileBytes / MB} MB.`);
    const media_type = await mediaTypeOfBytes(bytes, name);
    const record = { ...about, tenant, key, owner: ownerDigest(owner), media_type, size: bytes.length };
    const state = await this.records.announce(record, record.owner, this.nextReview);
    if (state === 'stored') return asStoredFile(record);
    if (state === 'leaving') {
      await this.remove([id]);
      return this.put(owner, bytes, about);
    }
    try {
      // Counted after its record is written, so that uploads side by side cannot pass the quota together.
      await this.assertWithinQuota(owner);
      await this.blobsOf(id).putOriginal(bytes);
    } catch (error) {
      await this.remove([id]).catch(() => {});
      throw error;
    }
    if (await this.records.markStored(id)) return asStoredFile(record);
    await this.blobsOf(id).remove();
    throw new GearboxError('conflict', 'The file was erased while it was being stored.');
  }

  private async assertWithinQuota(payer: FileOwner): Promise<void> {
    const setting = payer.user === undefined ? 'GEARBOX_KEY_FILES_MB' : 'GEARBOX_USER_FILES_MB';
    const megabytes = this.platform.settings[setting];
    const { files, bytes } = await this.records.usage(ownerDigest(payer));
    if (bytes + files * OVERHEAD_BYTES > megabytes * MB)
      throw new GearboxError(
        'limit_exceeded',
        `This ${payer.user === undefined ? 'key' : 'user'}'s files may take ${megabytes} MB (${setting}). Delete some first.`,
      );
  }
}
