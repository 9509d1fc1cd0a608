import { GearboxError, type Snapshot, type Tenant } from '@gearbox/contracts';
import { LuaScript, tenantPrefix } from '@gearbox/platform';
import type { Redis } from 'ioredis';
import { LRUCache } from 'lru-cache';
import { randomUUID } from 'node:crypto';
import { ENVIRONMENT_ALIAS } from './environment-models';
import { History, type LogEntry } from './history';
import type { SnapshotBuilder } from './snapshots';
import type { Vault } from './vault';

const appendEntry = new LuaScript(__dirname, 'append.lua');
const FRESH_MS = 500;

export type Draft = Omit<LogEntry, 'id' | 'at' | 'items'> &
  Partial<Pick<LogEntry, 'id' | 'items'>> & {
    /** Plain values to store with the entry; null deletes. */
    secrets?: Record<string, string | null>;
  };

/** One tenant's catalog, as this process knows it. */
export class TenantCatalog {
  readonly history = new History();
  readonly headKey: string;
  private readonly logKey: string;
  private readonly secretsKey: string;
  private readonly snapshots = new LRUCache<number, Snapshot>({ max: 16 });
  private readonly secrets = new Map<string, Promise<string | undefined>>();
  private polling: Promise<void> | undefined;
  private readAt = 0;

  constructor(
    readonly tenant: Tenant,
    private readonly redis: Redis,
    private readonly vault: Vault,
    private readonly builder: SnapshotBuilder,
  ) {
    const prefix = tenantPrefix(tenant);
    this.headKey = `${prefix}catalog`;
    this.logKey = `${prefix}catalog:log`;
    this.secretsKey = `${prefix}catalog:secrets`;
  }

  /** Reads what other processes have appended. */
  async refresh(): Promise<void> {
    const startedAt = Date.now();
    const from = this.history.entries.length;
    const lines = await this.redis.lrange(this.logKey, from, -1);
    for (const line of lines.slice(this.history.entries.length - from))
      this.history.append(JSON.parse(line) as LogEntry);
    if (lines.length > 0) this.secrets.clear();
    this.readAt = startedAt;
  }

  /** The catalog as it is now. */
  async latest(): Promise<Snapshot> {
    await this.refresh();
    return this.known();
  }

  /** The catalog as it was at most half a second ago. */
  async live(): Promise<Snapshot> {
    if (Date.now() - this.readAt > FRESH_MS)
      await (this.polling ??= this.refresh().finally(() => (this.polling = undefined)));
    return this.known();
  }

  async at(revision: number): Promise<Snapshot> {
    if (revision > this.history.revision) await this.refresh();
    return this.known(revision);
  }

  /** The latest that this process has read, which may be stale. */
  known(revision = this.history.revision): Snapshot {
    let snapshot = this.snapshots.get(revision);
    if (!snapshot) this.snapshots.set(revision, (snapshot = this.preview(this.history, revision)));
    return snapshot;
  }

  preview(history: History, revision?: number): Snapshot {
    return this.builder.build(this.tenant, history, revision);
  }

  async findSecret(name: string): Promise<string | undefined> {
    await this.live();
    let value = this.secrets.get(name);
    if (!value) {
      value = this.redis
        .hget(this.secretsKey, name)
        .then((sealed) => (sealed === null ? undefined : this.vault.decrypt(sealed, `${this.tenant}/${name}`)));
      this.secrets.set(name, value);
      value.catch(() => this.secrets.delete(name));
    }
    return value;
  }

  async secret(alias: string): Promise<string> {
    const variable = alias.startsWith(ENVIRONMENT_ALIAS) ? alias.slice(1) : undefined;
    const value = variable ? process.env[variable] : await this.findSecret(alias);
    if (value) return value;
    throw new GearboxError('not_found', variable ? `${variable} is not set.` : `There is no secret "${alias}".`);
  }

  /** Appends what `decide` makes of the latest history. If another process gets in first, it decides again. */
  async write(decide: (history: History) => Draft | undefined | Promise<Draft | undefined>): Promise<void> {
    for (;;) {
      await this.refresh();
      const position = this.history.entries.length;
      const draft = await decide(this.history);
      if (!draft) return;
      const { secrets = {}, ...fields } = draft;
      const entry: LogEntry = { id: randomUUID(), at: new Date().toISOString(), items: [], ...fields };
      const sealed = Object.entries(secrets).flatMap(([name, value]) => [
        name,
        value === null ? '' : this.vault.encrypt(value, `${this.tenant}/${name}`),
      ]);
      const args = [position, JSON.stringify(entry), entry.items.length > 0 ? 1 : 0, ...sealed];
      if (await appendEntry.run(this.redis, [this.logKey, this.headKey, this.secretsKey], args)) return this.refresh();
    }
  }
}
