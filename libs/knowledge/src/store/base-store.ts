import type { Tenant } from '@gearbox/contracts';
import { type Platform, tenantPrefix } from '@gearbox/platform';
import { digestOf } from '../digest';
import type { IndexStores } from '../search/index-stores';
import type { SearchIndex } from '../search/search-index';
import { IndexPlan, type IndexRef, inUse } from './index-plan';
import { Registry } from './registry';
import { type BatchPart, type DocumentRecord, UploadFiles } from './upload-files';

export const storedBasesKey = (tenant: Tenant): string => `${tenantPrefix(tenant)}knowledge`;

/** Everything stored for one knowledge base: its registry, its blobs and its indexes. */
export class BaseStore {
  readonly registry: Registry;
  readonly plan: IndexPlan;
  private readonly folder: string;

  /** `id` differs between a deleted base and a later one of the same name. */
  constructor(
    private readonly platform: Platform,
    readonly indexes: IndexStores,
    private readonly tenant: Tenant,
    readonly id: string,
  ) {
    const name = digestOf(tenant, id);
    const prefix = `${tenantPrefix(tenant)}knowledge:${name}:`;
    this.registry = new Registry(platform.redis, prefix);
    this.plan = new IndexPlan(platform.redis, `${prefix}indexes`);
    this.folder = `knowledge/${name}`;
  }

  files(version: number): UploadFiles {
    return new UploadFiles(this.platform.blobs, `${this.folder}/${version}`);
  }

  /** Lists the base for upkeep, which frees what it holds once it is deleted. */
  async enlist(): Promise<void> {
    await this.platform.redis.sadd(storedBasesKey(this.tenant), this.id);
  }

  /** Numbers an upload and stores its bytes. */
  async receive(bytes: Uint8Array): Promise<number> {
    const version = await this.registry.nextVersion();
    await this.registry.openUpload(version, this.platform.settings.GEARBOX_RETENTION_SECONDS * 1000);
    // After a restore, the blob store may hold a later upload that had this number.
    await this.files(version).remove();
    await this.files(version).putOriginal(bytes);
    // The base may have been deleted and purged meanwhile.
    await this.enlist();
    return version;
  }

  /** The document is hidden by the first command. If erasing its text then fails, a later sweep does it. */
  async delete(id: string): Promise<void> {
    await this.registry.delete(id);
    await this.tidy([id]).catch((error: unknown) =>
      this.platform.log.warn({ err: error }, 'could not erase the text of a deleted document yet'),
    );
  }

  /** Takes what these documents' visible versions have replaced out of the indexes, and erases what is no longer kept. */
  async tidy(ids: string[]): Promise<void> {
    await this.removeUnusedUploads();
    await this.unindexReplaced(ids);
    await this.registry.eraseDiscards(async (discards) => {
      const batches = new Map<number, Set<number>>();
      for (const { version, batches: known } of discards) {
        const numbers = known ?? (await this.registry.batchSizes(version)).keys();
        batches.set(version, new Set([...(batches.get(version) ?? []), ...numbers]));
      }
      for (const [version, numbers] of batches) for (const batch of numbers) await this.keptParts(version, batch);
      await this.unindexReplaced(discards.map(({ id }) => id));
    });
  }

  /**
   * Reads a batch, and first erases from it the documents that are no longer kept. Undefined if it is missing.
   *
   * Two processes may rewrite one batch at once and undo each other's erasure, so what was written is checked again.
   */
  async keptParts(version: number, batch: number): Promise<BatchPart[] | undefined> {
    const files = this.files(version);
    for (let parts = await files.findBatch(batch); parts;) {
      const areDiscarded = await this.registry.areDiscarded(
        version,
        parts.map(({ document }) => document.id),
      );
      if (!areDiscarded.includes(true)) return parts;
      parts = parts.filter((_, at) => !areDiscarded[at]);
      await files.putBatch(batch, parts);
      if (!(await this.registry.hasUpload(version))) await files.remove();
      // Release 0.1 kept the lines of an NDJSON upload beside its batches.
      else if ((await this.registry.batchSizes(version)).length > 0) await files.removeOriginal();
    }
    return undefined;
  }

  /** Marks the documents whose text the blob store lacks, and returns them. */
  async findLost(): Promise<DocumentRecord[]> {
    const byBatch = new Map<string, DocumentRecord[]>();
    for await (const record of this.registry.published()) {
      for (const key of record.batches.map((batch) => `${record.version}/${batch}`)) {
        if (!byBatch.has(key)) byBatch.set(key, []);
        byBatch.get(key)!.push(record);
      }
    }
    const missing = new Map<string, DocumentRecord>();
    for (const [key, records] of byBatch) {
      const [version = 0, batch = 0] = key.split('/').map(Number);
      const stored = new Set((await this.files(version).findBatch(batch))?.map(({ document }) => document.id));
      for (const record of records) if (!stored.has(record.id)) missing.set(record.id, record);
    }
    // One that was deleted meanwhile is not lost.
    const floors = await this.registry.floors([...missing.keys()]);
    const lost = [...missing.values()].filter(({ version }, at) => version === floors[at]);
    await this.registry.setLost(lost);
    return lost;
  }

  async writableIndexes(): Promise<IndexRef[]> {
    const indexes = inUse(await this.plan.read());
    // An outgoing index that is out of reach must not hold up the one that replaces it.
    return indexes.filter((index) => index === indexes.at(-1) || this.indexes.reaches(index));
  }

  /** An index may be replaced and dropped in the middle of a write, and then nothing is lost if the write fails. */
  async writeTo(index: IndexRef, write: (opened: SearchIndex) => Promise<void>): Promise<void> {
    const opened = this.indexes.open(index);
    const [outcome] = await Promise.allSettled([write(opened)]);
    // A write that came after the drop has made the index again.
    if (!inUse(await this.plan.read()).some(({ id }) => id === index.id)) await opened.drop();
    else if (outcome.status === 'rejected') throw outcome.reason;
  }

  removeUnusedUploads(): Promise<void> {
    return this.registry.removeUnused((version) => this.files(version).remove());
  }

  async dropRetired(): Promise<void> {
    for (const index of (await this.plan.read())?.retired ?? []) {
      if (!this.indexes.reaches(index)) continue;
      await this.indexes.open(index).drop();
      await this.plan.forget(index.id);
    }
  }

  /** The plan goes last, so that a purge that is cut short can be done again. */
  async purge(): Promise<void> {
    await this.registry.erase();
    await this.platform.blobs.remove(this.folder);
    await this.dropRetired();
    for (const index of await this.writableIndexes()) await this.indexes.open(index).drop();
    await this.plan.erase();
  }

  private async unindexReplaced(ids: string[]): Promise<void> {
    if (ids.length === 0) return;
    const floors = (await this.registry.floors(ids)).map((version, at) => ({ documentId: ids[at]!, version }));
    for (const index of await this.writableIndexes()) await this.writeTo(index, (opened) => opened.removeBelow(floors));
  }
}
