import {
  CATALOG_KINDS,
  type CatalogKind,
  type Change,
  type ChangeItem,
  type ChangeResult,
  type CopyRequest,
  GearboxError,
} from '@gearbox/contracts';
import type { Outbound } from '@gearbox/platform';
import { randomUUID } from 'node:crypto';
import { type Caller, environmentOf, isOperator, workspaceOf } from './caller';
import type { Catalog } from './catalog';
import { ChangePlan } from './change-plan';
import { checkUntrusted, writtenForm } from './definitions';
import type { History, LogEntry, Proposal, Release } from './history';
import { describeItems } from './objects';
import { rolledBack } from './releases';
import type { Draft } from './tenant-catalog';

/** A proposed secret waits encrypted under a name that no alias can have. */
const pendingSecret = (changeId: string, name: string): string => `pending:${changeId}:${name}`;
const setsSecret = ({ kind, body }: ChangeItem): boolean => kind === 'secrets' && body !== null;

function releaseOf(history: History, app: string): Release {
  const release = history.release(app);
  if (!release) throw new GearboxError('not_found', `There is no apps/${app}.`);
  return release;
}

function resultOf(status: ChangeResult['status'], plan: ChangePlan, history: History): ChangeResult {
  const changed = new Map(describeItems(history, plan.items).map((item) => [`${item.kind}/${item.name}`, item]));
  const items = [...plan.versions].map(([id, version]) => {
    const [kind, name] = id.split('/') as [string, string];
    return changed.get(id) ?? { kind, name, version, action: 'unchanged' as const, diff: '' };
  });
  return { status, items, warnings: plan.warnings };
}

/** Every way in which people change the catalog. In `prod`, a change waits for a second admin. */
export class Changes {
  constructor(
    private readonly catalog: Catalog,
    private readonly outbound: Outbound,
  ) {}

  apply(caller: Caller, items: ChangeItem[], dryRun = false): Promise<ChangeResult> {
    return this.submit(caller, 'applied', () => ({ items, promotions: {} }), dryRun);
  }

  promote(caller: Caller, app: string): Promise<ChangeResult> {
    return this.submit(caller, 'promoted', (history) => {
      const { canary } = releaseOf(history, app);
      if (!canary) throw new GearboxError('conflict', `The app "${app}" has no canary to promote.`);
      return { items: [], promotions: { [app]: canary.version } };
    });
  }

  restore(caller: Caller, kind: CatalogKind, name: string, version: number): Promise<ChangeResult> {
    if (kind === 'secrets') throw new GearboxError('invalid_request', 'The earlier values of a secret are not kept.');
    return this.submit(caller, 'restored', (history) => {
      const old = history.version(kind, name, version);
      if (!old) throw new GearboxError('not_found', `There is no version ${version} of ${kind}/${name}.`);
      return { items: [{ kind, name, body: writtenForm(kind, old.body) }], promotions: {} };
    });
  }

  /** Brings what serves in another environment of the workspace into the caller's. Secrets and documents stay behind. */
  async copy(caller: Caller, { from, items: wanted, dry_run }: CopyRequest): Promise<ChangeResult> {
    const source = this.catalog.of(`${workspaceOf(caller.tenant)}/${from}`);
    await source.refresh();
    const everything = CATALOG_KINDS.filter((kind) => kind !== 'secrets').flatMap((kind) =>
      source.history.all(kind).map(({ name }) => ({ kind, name })),
    );
    const items = (wanted ?? everything).map(({ kind, name }) => {
      const found = kind === 'secrets' ? undefined : source.history.serving(kind, name);
      if (!found) throw new GearboxError('not_found', `There is no ${kind}/${name} to copy from ${from}.`);
      return { kind, name, body: writtenForm(kind, found.body) };
    });
    return this.submit(caller, 'copied', () => ({ items, promotions: {} }), dry_run);
  }

  /** Never waits for approval. With `trial`, it does nothing unless that trial is still on. */
  async rollback(
    { id, tenant }: Pick<Caller, 'id' | 'tenant'>,
    app: string,
    automatic?: { trial: string; reason: string },
  ): Promise<number> {
    const catalog = this.catalog.of(tenant);
    await catalog.write((history) => {
      const release = releaseOf(history, app);
      if (automatic && release.canary?.trial !== automatic.trial) return undefined;
      return {
        author: id,
        action: 'rolled_back',
        reason: automatic?.reason,
        items: [history.nextItem('releases', app, rolledBack(app, release))],
      };
    });
    return releaseOf(catalog.history, app).stable;
  }

  /** Newest first. Each is a function, so that only the page being read pays for its diffs. */
  async list(caller: Caller, status?: Change['status']): Promise<(() => Change)[]> {
    const catalog = this.catalog.of(caller.tenant);
    await catalog.refresh();
    const { history } = catalog;
    const decisions = new Map(history.entries.map((entry) => [entry.decides, entry]));
    return history.entries.toReversed().flatMap(({ id, at, author, action, items, preview, decides }) => {
      if (decides || action === 'tools_discovered' || (preview ?? items).length === 0) return [];
      const decision = decisions.get(id);
      const current = decision?.action === 'rejected' ? 'rejected' : preview && !decision ? 'pending' : 'applied';
      if (status && current !== status) return [];
      return () => ({
        id,
        status: current,
        author,
        created_at: at,
        decided_by: decision?.author ?? null,
        items: describeItems(history, preview ?? items),
      });
    });
  }

  async approve(caller: Caller, changeId: string): Promise<ChangeResult> {
    const catalog = this.catalog.of(caller.tenant);
    let result: ChangeResult | undefined;
    await this.decide(caller, changeId, async ({ author, proposal, preview = [] }, history) => {
      if (author === caller.id)
        throw new GearboxError(
          'forbidden',
          'A change must be approved by a different admin key than the one that made it.',
        );
      const stale = preview.find(
        ({ kind, name, version }) => kind !== 'tools' && history.versions(kind, name).length >= version,
      );
      if (stale)
        throw new GearboxError(
          'conflict',
          `"${stale.name}" has changed since this change was proposed. Propose it again.`,
        );
      const items = await Promise.all(
        proposal.items.map(async (item) =>
          setsSecret(item)
            ? { ...item, body: { value: await catalog.secret(pendingSecret(changeId, item.name)) } }
            : item,
        ),
      );
      const plan = await ChangePlan.of({ ...proposal, items }, catalog);
      result = resultOf('applied', plan, history);
      return { action: 'approved', items: plan.items, secrets: plan.secrets };
    });
    return result as ChangeResult;
  }

  reject(caller: Caller, changeId: string): Promise<void> {
    return this.decide(caller, changeId, () =>
      Promise.resolve({ action: 'rejected', objects: [`changes/${changeId}`] }),
    );
  }

  private decide(
    caller: Caller,
    changeId: string,
    decide: (proposed: LogEntry & { proposal: Proposal }, history: History) => Promise<Omit<Draft, 'author'>>,
  ): Promise<void> {
    return this.catalog.of(caller.tenant).write(async (history) => {
      const proposed = history.entries.find(({ id }) => id === changeId);
      if (!proposed) throw new GearboxError('not_found', `There is no change "${changeId}".`);
      const { proposal } = proposed;
      if (!proposal || history.entries.some(({ decides }) => decides === changeId))
        throw new GearboxError('conflict', 'This change has been decided already.');
      const draft = await decide({ ...proposed, proposal }, history);
      const dropped = proposal.items
        .filter(setsSecret)
        .map(({ name }) => [pendingSecret(changeId, name), null] as const);
      return {
        ...draft,
        author: caller.id,
        decides: changeId,
        secrets: { ...draft.secrets, ...Object.fromEntries(dropped) },
      };
    });
  }

  private async submit(
    caller: Caller,
    action: string,
    propose: (history: History) => Omit<Proposal, 'trusted'>,
    dryRun = false,
  ): Promise<ChangeResult> {
    const catalog = this.catalog.of(caller.tenant);
    let result: ChangeResult | undefined;
    await catalog.write(async (history): Promise<Draft | undefined> => {
      const proposal = { ...propose(history), trusted: isOperator(caller) };
      const plan = await ChangePlan.of(proposal, catalog);
      if (!proposal.trusted)
        await Promise.all(plan.items.map(({ kind, name, body }) => checkUntrusted(kind, name, body, this.outbound)));
      result = resultOf(dryRun ? 'dry_run' : 'applied', plan, history);
      if (dryRun || plan.items.length === 0) return undefined;
      if (environmentOf(caller.tenant) !== 'prod')
        return { author: caller.id, action, items: plan.items, secrets: plan.secrets };

      const id = randomUUID();
      result = { ...result, status: 'pending', change_id: id };
      const secrets = proposal.items
        .filter(setsSecret)
        .map(({ name, body }) => [pendingSecret(id, name), (body as { value: string }).value] as const);
      const items = proposal.items.map((item) => (setsSecret(item) ? { ...item, body: {} } : item));
      return {
        id,
        author: caller.id,
        action: 'proposed',
        proposal: { ...proposal, items },
        preview: plan.items,
        secrets: Object.fromEntries(secrets),
      };
    });
    return result as ChangeResult;
  }
}
