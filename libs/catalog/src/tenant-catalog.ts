import { GearboxError, type Graph, type Json, type Snapshot, stringifyJson, type Tenant } from '@gearbox/contracts';
import { OneAtATime, type Platform, tenantPrefix } from '@gearbox/platform';
import { LRUCache } from 'lru-cache';
import { randomUUID } from 'node:crypto';
import type { Caller } from './caller';
import type { CatalogBlobs } from './catalog-blobs';
import type { CatalogLog, LogEntry, StoredBody } from './catalog-log';
import { DecisionLog } from './decision-log';
import { dueTrigger, wakingTriggers } from './due-triggers';
import { ENVIRONMENT_ALIAS } from './environment-models';
import { listStoredKeys } from './key-store';
import { headKeyOf, LogStore, type RedisWrite } from './log-store';
import type { SnapshotBuilder } from './snapshots';
import type { Vault } from './vault';

const FRESH_MS = 500;
/** How often the blob store is asked again for what it lacked. */
const LOOK_AGAIN_MS = 5000;

export type Author = Pick<Caller, 'id' | 'key'>;

export type NewEntry = Omit<LogEntry, 'id' | 'at' | 'author' | 'authorName' | 'items'> &
  Partial<Pick<LogEntry, 'id' | 'items'>> & {
    /** Plain values to store with the entry; null deletes. */
    secrets?: Record<string, string | null>;
    writes?: RedisWrite[];
  };

type Decide = (log: CatalogLog) => NewEntry | undefined | Promise<NewEntry | undefined>;

/** An urgent write is quick to decide, and must not wait for one that hangs on a name server or the blob store. */
type Line = 'ordinary' | 'urgent';

export interface CatalogServices {
  platform: Platform;
  vault: Vault;
  blobs: CatalogBlobs;
  builder: SnapshotBuilder;
}

/** One tenant's catalog, as this process knows it. */
export class TenantCatalog {
  readonly headKey: string;
  readonly decisions: DecisionLog;
  private readonly secretsKey: string;
  private readonly snapshots = new LRUCache<number, Promise<Snapshot>>({ max: 16 });
  private readonly secrets = new Map<string, Promise<string | undefined>>();
  private readonly writes = new OneAtATime();
  private store: LogStore;
  private newest: Snapshot | undefined;
  private polling: Promise<void> | undefined;
  private readAt = 0;
  /** When a snapshot was last built without something that is lost. */
  private lackedAt = Infinity;
  private readonly reported = new Set<string>();

  constructor(
    readonly tenant: Tenant,
    private readonly services: CatalogServices,
    /** The catalog of another of the workspace's environments. */
    readonly sibling: (tenant: Tenant) => TenantCatalog,
  ) {
    const prefix = tenantPrefix(tenant);
    this.headKey = headKeyOf(tenant);
    this.secretsKey = `${prefix}catalog:secrets`;
    this.store = new LogStore(tenant, services.platform, services.blobs);
    this.decisions = new DecisionLog(tenant, services.platform, services.blobs);
  }

  get log(): CatalogLog {
    return this.store.log;
  }

  /** Reads what other processes have appended. */
  async refresh(): Promise<void> {
    const startedAt = Date.now();
    if (this.shouldLookAgain) {
      this.lackedAt = Infinity;
      this.snapshots.clear();
      if (await this.store.hasFoundLost()) this.forget();
    }
    for (let store; store !== this.store;) if (await (store = this.store).read()) this.secrets.clear();
    this.readAt = startedAt;
  }

  /** The catalog as it is now. */
  async latest(): Promise<Snapshot> {
    await this.refresh();
    return this.snapshotAt(this.log.revision);
  }

  /** The catalog as it was at most half a second ago. */
  async live(): Promise<Snapshot> {
    if (Date.now() - this.readAt > FRESH_MS)
      await (this.polling ??= this.refresh().finally(() => (this.polling = undefined)));
    return this.snapshotAt(this.log.revision);
  }

  async at(revision: number): Promise<Snapshot> {
    if (revision > this.log.revision || this.shouldLookAgain) await this.refresh();
    return this.snapshotAt(revision);
  }

  /** The latest that this process has built, which may be stale. */
  known(): Snapshot {
    return (this.newest ??= this.services.builder.empty(this.tenant));
  }

  preview(log: CatalogLog, revision?: number): Promise<Snapshot> {
    return this.services.builder.build(this.tenant, log, revision);
  }

  bodyOf(stored: StoredBody): Promise<Json> {
    return this.services.blobs.bodyOf(stored);
  }

  /** Only for erasing cases from a version of a test set. */
  rewriteBody(blob: string, body: Json): Promise<void> {
    return this.services.blobs.putAt(blob, stringifyJson(body));
  }

  /** Any version of an app, whether or not it serves. */
  async graphOf(app: string, version: number): Promise<Graph | undefined> {
    const found = this.log.version('apps', app, version);
    return found && ((await this.bodyOf(found)) as Graph);
  }

  /** The app of this name that Gearbox brings, which serves while the tenant has none. */
  builtInApp(name: string): Graph | undefined {
    return this.services.builder.builtInApps(this.known()).get(name);
  }

  /** The last name of each key that the tenant has had, revoked ones included. */
  async keyNames(): Promise<Map<string, string | undefined>> {
    const [live] = await Promise.all([listStoredKeys(this.services.platform.redis, this.tenant), this.refresh()]);
    const keys = [...this.log.entries.flatMap(({ key }) => key ?? []), ...live];
    return new Map(keys.map(({ id, name }) => [id, name]));
  }

  async findSecret(name: string): Promise<string | undefined> {
    await this.live();
    let value = this.secrets.get(name);
    if (!value) {
      const { platform, vault } = this.services;
      value = platform.redis
        .hget(this.secretsKey, name)
        .then((sealed) => (sealed === null ? undefined : vault.decrypt(sealed, `${this.tenant}/${name}`)));
      this.secrets.set(name, value);
      value.catch(() => this.secrets.delete(name));
    }
    return value;
  }

  /** A secret that was read from a file ends in a line break, which the other side's copy lacks. */
  async findSigningKey(name: string): Promise<string | undefined> {
    return (await this.findSecret(name))?.trim();
  }

  async secret(alias: string): Promise<string> {
    const variable = alias.startsWith(ENVIRONMENT_ALIAS) ? alias.slice(1) : undefined;
    const value = variable ? process.env[variable] : await this.findSecret(alias);
    if (value) return value;
    throw new GearboxError('not_found', variable ? `${variable} is not set.` : `There is no secret "${alias}".`);
  }

  /**
   * Appends what `decide` makes of the latest log. If another write gets in first, or a failover loses the entry, it
   * decides again.
   */
  async write(author: Author, decide: Decide, line: Line = 'ordinary'): Promise<void> {
    // Writes line up only once they have met, so that one which is slow to decide seldom holds up another.
    if (!this.writes.isBusy(line) && (await this.tryToWrite(author, decide))) return;
    await this.writes.run(line, async () => {
      while (!(await this.tryToWrite(author, decide)));
    });
  }

  private async tryToWrite(author: Author, decide: Decide): Promise<boolean> {
    await this.refresh();
    const { store } = this;
    const { end, log } = store;
    const decided = await decide(log);
    if (!decided) return true;
    const { secrets = {}, writes = [], id = randomUUID(), items = [], ...fields } = decided;
    const at = new Date().toISOString();
    const entry: LogEntry = { id, at, author: author.id, authorName: author.key?.name ?? null, items, ...fields };
    // New runs are checked against the revision.
    const bump: RedisWrite[] = items.length > 0 ? [['HSET', this.headKey, 'revision', `${end.position + 1}`]] : [];
    const triggers = items.filter(({ kind }) => kind === 'triggers').map(({ name }) => dueTrigger(this.tenant, name));
    const verdict = await wakingTriggers(this.services.platform, triggers, () =>
      store.append(end, entry, [...writes, ...this.secretWrites(secrets), ...bump]),
    );
    if (verdict === 'stored') await this.refresh();
    if (verdict === 'diverged') this.forget();
    return verdict === 'stored';
  }

  private secretWrites(secrets: Record<string, string | null>): RedisWrite[] {
    return Object.entries(secrets).map(([name, value]) =>
      value === null
        ? ['HDEL', this.secretsKey, name]
        : ['HSET', this.secretsKey, name, this.services.vault.encrypt(value, `${this.tenant}/${name}`)],
    );
  }

  private snapshotAt(revision: number): Promise<Snapshot> {
    let snapshot = this.snapshots.get(revision);
    if (!snapshot) {
      const { log } = this;
      this.snapshots.set(revision, (snapshot = this.preview(log, revision)));
      snapshot.then(
        (built) => {
          if (log === this.log && revision >= (this.newest?.revision ?? 0)) this.newest = built;
          for (const { message } of built.lost?.values() ?? []) this.noteLost(message);
        },
        () => this.snapshots.delete(revision),
      );
    }
    return snapshot;
  }

  private get shouldLookAgain(): boolean {
    return Date.now() - this.lackedAt > LOOK_AGAIN_MS;
  }

  private noteLost(message: string): void {
    this.lackedAt = Math.min(this.lackedAt, Date.now());
    if (!this.reported.has(message)) this.services.platform.log.error({ tenant: this.tenant }, message);
    this.reported.add(message);
  }

  private forget(): void {
    this.store = new LogStore(this.tenant, this.services.platform, this.services.blobs);
    this.snapshots.clear();
    this.secrets.clear();
    this.newest = undefined;
    this.readAt = 0;
  }
}
