import { CATALOG_KINDS, type ChangeItem, GearboxError, type Json, type Snapshot } from '@gearbox/contracts';
import { graphRefusal } from '@gearbox/graph';
import { isDeepStrictEqual } from 'node:util';
import { parseDefinition } from './definitions';
import type { History, Proposal, StoredItem } from './history';
import { faultsOf } from './references';
import { released } from './releases';
import type { TenantCatalog } from './tenant-catalog';

/** What a proposal would store, checked against the catalog as it would then be. */
export class ChangePlan {
  readonly items: StoredItem[] = [];
  readonly secrets: Record<string, string | null> = {};
  readonly warnings: string[] = [];
  /** The version that each item of the proposal ends up as, by `kind/name`. */
  readonly versions = new Map<string, number>();
  private readonly history: History;

  private constructor(
    private readonly catalog: TenantCatalog,
    private readonly trusted: boolean,
  ) {
    this.history = catalog.history;
  }

  static async of({ items, promotions, trusted }: Proposal, catalog: TenantCatalog): Promise<ChangePlan> {
    const plan = new ChangePlan(catalog, trusted);
    for (const item of items) await plan.add(item);
    for (const [app, version] of Object.entries(promotions)) plan.promote(app, version);
    plan.check(items);
    return plan;
  }

  private async add(item: ChangeItem): Promise<void> {
    const { kind, name, if_version } = item;
    const id = `${kind}/${name}`;
    if (this.versions.has(id)) throw new GearboxError('invalid_request', `${id} is listed twice.`);
    if (item.canary !== undefined && kind !== 'apps')
      throw new GearboxError('invalid_request', `${id}: only an app can have a canary.`);
    const latest = this.history.current(kind, name);
    const serving = this.history.serving(kind, name);
    if (if_version !== undefined && if_version !== (latest?.version ?? 0) && if_version !== serving?.version) {
      throw new GearboxError(
        'precondition_failed',
        `${id} is at version ${latest?.version ?? 0}, not ${if_version}. Read it again.`,
      );
    }
    if (item.body === null) {
      if (!latest) throw new GearboxError('not_found', `There is no ${id}.`);
      return void this.versions.set(id, this.remove(item));
    }

    let body = parseDefinition(item);
    let same = [serving, latest].find((version) => version && isDeepStrictEqual(version.body, body));
    if (kind === 'secrets') {
      const { value } = body as { value: string };
      same = value === (await this.catalog.findSecret(name)) ? latest : undefined;
      if (!same) this.secrets[name] = value;
      body = {};
    }
    const gainsTrust = this.trusted && !same?.trusted && (kind === 'providers' || kind === 'mcp-servers');
    const version = same && !gainsTrust ? same.version : this.store(kind, name, body);
    this.versions.set(id, version);
    if (kind === 'apps') this.release(name, version, item.canary);
  }

  private remove({ kind, name }: ChangeItem): number {
    if (kind === 'secrets') this.secrets[name] = null;
    if (kind === 'apps') this.store('releases', name, null);
    if (kind === 'mcp-servers') this.store('tools', name, null);
    return this.store(kind, name, null);
  }

  private release(app: string, version: number, canaryPercent?: number): void {
    const current = this.history.release(app);
    const next = released(current, version, canaryPercent);
    if (!isDeepStrictEqual(current, next)) this.store('releases', app, next as unknown as Json);
  }

  private promote(app: string, version: number): void {
    if (this.history.release(app)?.canary?.version !== version)
      throw new GearboxError('conflict', `Version ${version} of "${app}" is no longer its canary.`);
    this.versions.set(`apps/${app}`, version);
    this.release(app, version);
  }

  private store(kind: StoredItem['kind'], name: string, body: Json): number {
    const item = this.history.nextItem(kind, name, body, this.trusted);
    this.items.push(item);
    return item.version;
  }

  private check(requested: ChangeItem[]): void {
    const after = this.history.with(this.items);
    const snapshot = this.catalog.preview(after);
    // The tools of a server that this very change brings are not known yet. Starting a run checks again.
    const bringsServer = this.items.some(({ kind, body }) => kind === 'mcp-servers' && body !== null);
    for (const { kind, name } of requested.filter(({ body }) => body !== null)) {
      const faults = faultsOf(snapshot, kind, name);
      const errors = faults.errors.filter(({ code }) => code !== 'unknown_tool' || !bringsServer);
      const { warnings } = faults;
      if (errors.length > 0) throw graphRefusal(errors, `${kind}/${name}`);
      this.warnings.push(
        ...warnings.map(({ node, message }) => `${[kind, name, node ?? []].flat().join('/')}: ${message}`),
      );
    }
    const deleted = requested.filter(({ body }) => body === null).map(({ kind, name }) => `${kind}/${name}`);
    const users = deleted.length > 0 ? this.brokenBy(after, snapshot) : [];
    if (users.length > 0)
      throw new GearboxError('conflict', `${deleted.join(', ')} is in use by ${users.join(', ')}.`, {
        extra: { users },
      });
  }

  /** Whatever would gain a fault is a user, so no second list of who may name what is needed. */
  private brokenBy(after: History, snapshot: Snapshot): string[] {
    const before = this.catalog.known();
    const faults = (at: Snapshot, kind: string, name: string): string[] => {
      const { errors, warnings } = faultsOf(at, kind, name);
      return [...errors, ...warnings].map(({ node, message }) => `${node} ${message}`);
    };
    return CATALOG_KINDS.flatMap((kind) => after.all(kind))
      .filter(({ kind, name }) => {
        const known = new Set(faults(before, kind, name));
        return faults(snapshot, kind, name).some((fault) => !known.has(fault));
      })
      .map(({ kind, name }) => `${kind}/${name}`);
  }
}
