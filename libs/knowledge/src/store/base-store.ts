import type { Tenant } from '@gearbox/contracts';
import { type Platform, tenantPrefix } from '@gearbox/platform';
import { digestOf } from '../digest';
import type { IndexStores } from '../search/index-stores';
import { IndexPlan, type IndexRef, inUse } from './index-plan';
import { Registry } from './registry';
import { UploadFiles } from './upload-files';

/** Everything stored for one knowledge base: its registry, its blobs and its indexes. */
export class BaseStore {
  readonly registry: Registry;
  readonly plan: IndexPlan;
  private readonly folder: string;

  /** `id` differs between a deleted base and a later one of the same name. */
  constructor(
    private readonly platform: Platform,
    readonly indexes: IndexStores,
    tenant: Tenant,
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

  /** Numbers an upload and stores its bytes. */
  async receive(bytes: Uint8Array): Promise<number> {
    const version = await this.registry.nextVersion();
    await this.registry.openUpload(version, this.platform.settings.GEARBOX_RETENTION_SECONDS * 1000);
    await this.files(version).putOriginal(bytes);
    return version;
  }

  /** The document is hidden by the first command. The rest only frees space, so its failure is not the caller's. */
  async delete(id: string): Promise<void> {
    await this.registry.delete(id);
    await this.tidy([id]).catch((error: unknown) =>
      this.platform.log.warn({ err: error }, 'could not free the space of a deleted document'),
    );
  }

  /** Removes what these documents' visible versions have replaced. */
  async tidy(ids: string[]): Promise<void> {
    const floors = (await this.registry.floors(ids)).map((version, at) => ({ documentId: ids[at]!, version }));
    await this.removeUnusedUploads();
    for (const index of await this.writableIndexes()) await this.indexes.open(index).removeBelow(floors);
  }

  async writableIndexes(): Promise<IndexRef[]> {
    const indexes = inUse(await this.plan.read());
    // An outgoing index that is out of reach must not hold up the one that replaces it.
    return indexes.filter((index) => index === indexes.at(-1) || this.indexes.reaches(index));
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
}
