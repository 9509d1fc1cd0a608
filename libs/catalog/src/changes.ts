import {
  CATALOG_KINDS,
  type CatalogKind,
  type ChangedItem,
  type ChangeItem,
  type ChangeResult,
  type CopyCandidate,
  type CopyRequest,
  ENVIRONMENTS,
  GearboxError,
  type Json,
  type JsonObject,
  parseJson,
  type ProposedItem,
  type Saved,
  type Snapshot,
  stringifyJson,
  type TestCase,
  withNothingKept,
} from '@gearbox/contracts';
import type { Outbound } from '@gearbox/platform';
import { randomUUID } from 'node:crypto';
import { type Caller, environmentOf, isOperator, SYSTEM_AUTHOR, workspaceOf } from './caller';
import type { Catalog } from './catalog';
import { mapInBatches } from './catalog-blobs';
import type { CatalogLog, LogEntry, ObjectVersion, Proposal, ProposalEntry, Release, StoredItem } from './catalog-log';
import { ChangePlan } from './change-plan';
import { checkUntrusted, writtenForm } from './definitions';
import { describeItems } from './diffs';
import { nothingServes } from './objects';
import { dropPendingSecrets, pendingSecret, setsSecret } from './pending-secrets';
import { planAsProposed } from './proposals';
import { describeFinding, findingsOf } from './references';
import { rolledBack } from './releases';
import type { NewEntry, TenantCatalog } from './tenant-catalog';
import { staleGateWarnings } from './testing/gates';
import { readTestSet, withCases } from './testing/test-sets';

/** For this long after a canary has rolled itself back, a person who asks for a rollback may still mean the canary. */
const RECENT_ROLLBACK_MS = 10 * 60_000;

/** What the audit trail says of a change, besides its items. */
type Intent = Pick<LogEntry, 'action' | 'restoredVersion' | 'copiedFrom'>;
type Requested = Partial<Omit<Proposal, 'trusted'>>;

const untrustedAmong = (versions: StoredItem[]): string[] =>
  versions.filter(({ trusted }) => !trusted).map(({ kind, name }) => `${kind}/${name}`);

function copyableIn(catalog: TenantCatalog): (ObjectVersion & { kind: CatalogKind })[] {
  const { log } = catalog;
  return CATALOG_KINDS.filter((kind) => kind !== 'secrets').flatMap((kind) =>
    log.all(kind).flatMap(({ name }) => {
      const serving = log.serving(kind, name);
      // A draft is not copied, so the set of an app that has only drafts would have no app.
      const app = serving?.head?.app;
      const isAhead = app !== undefined && !log.release(app) && !catalog.builtInApp(app);
      return serving && !isAhead ? { ...serving, kind } : [];
    }),
  );
}

/** Whether a trigger fires is each environment's own choice. */
function enabledAsIn({ triggers }: Snapshot, item: ChangeItem): ChangeItem {
  if (item.kind !== 'triggers') return item;
  const { enabled } = triggers.get(item.name) ?? { enabled: false };
  const { enabled: _theirs, ...rest } = item.body as JsonObject;
  return { ...item, body: enabled === undefined ? rest : { ...rest, enabled } };
}

function releaseOf(log: CatalogLog, app: string): Release {
  const release = log.release(app);
  if (!release) throw nothingServes(log, 'apps', app);
  return release;
}

function checkRollback(log: CatalogLog, app: string, seen: number | undefined): void {
  const { stable, canary } = releaseOf(log, app);
  const version = canary?.version ?? stable;
  const target = `${canary ? 'the canary' : 'the stable version'}, ${version}`;
  if (seen !== undefined && seen !== version)
    throw new GearboxError('conflict', `A rollback of "${app}" would now take out ${target}, not version ${seen}.`);
  const { author, at } = (log.current('releases', app) as ObjectVersion).entry;
  if (seen === undefined && author === SYSTEM_AUTHOR && Date.now() - Date.parse(at) < RECENT_ROLLBACK_MS)
    throw new GearboxError(
      'conflict',
      `The canary of "${app}" has just rolled itself back. To take out ${target}, too, send {"version": ${version}}.`,
    );
}

async function resultOf(
  status: ChangeResult['status'],
  plan: ChangePlan,
  catalog: TenantCatalog,
): Promise<ChangeResult> {
  const changed = new Map(
    (await describeItems(catalog, 'admin', plan.items)).map((item) => [`${item.kind}/${item.name}`, item]),
  );
  const items = [...plan.versions].map(([id, version]): ChangedItem => {
    const [kind, name] = id.split('/') as [string, string];
    const versions = { version, from_version: version, to_version: version };
    return changed.get(id) ?? { kind, name, ...versions, action: 'unchanged', diff: '' };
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
    return this.submit(caller, { action: 'applied' }, () => ({ items }), dryRun);
  }

  /** Makes the canary stable, or else the draft. `seen` is the version of either, as the caller saw it. */
  promote(caller: Caller, app: string, seen?: number): Promise<ChangeResult> {
    return this.submit(caller, { action: 'promoted' }, ({ log }) => {
      if (!log.current('apps', app)) throw new GearboxError('not_found', `There is no apps/${app}.`);
      const waiting = log.release(app)?.canary ?? log.draft(app);
      if (!waiting) throw new GearboxError('conflict', `The app "${app}" has no canary or draft to promote.`);
      return { promotions: { [app]: seen ?? waiting.version } };
    });
  }

  /** Saves a version of a test set that has these cases too. `app` is the one whose run they come from. */
  addCases(caller: Caller, name: string, cases: TestCase[], app?: string): Promise<ChangeResult> {
    return this.submit(caller, { action: 'applied' }, async (catalog) => {
      const { set } = await readTestSet(catalog, name);
      if (app !== undefined && app !== set.app)
        throw new GearboxError('invalid_request', `The run is of the app "${app}", and the set is for "${set.app}".`);
      // Without its undefined members, a case that comes again equals the stored one.
      const body = withCases(set, parseJson(stringifyJson(cases)) as TestCase[]) as Json;
      return { items: [{ kind: 'test-sets', name, body }] };
    });
  }

  restore(caller: Caller, kind: CatalogKind, name: string, version: number): Promise<ChangeResult> {
    if (kind === 'secrets') throw new GearboxError('invalid_request', 'The earlier values of a secret are not kept.');
    return this.submit(caller, { action: 'restored', restoredVersion: version }, async (catalog) => {
      const old = catalog.log.version(kind, name, version);
      if (!old) throw new GearboxError('not_found', `There is no version ${version} of ${kind}/${name}.`);
      const body = withNothingKept(kind, writtenForm(kind, await catalog.bodyOf(old)));
      return { items: [{ kind, name, body }], untrusted: untrustedAmong([old]) };
    });
  }

  /** Brings what serves in another environment of the workspace into the caller's. Secrets and documents stay behind. */
  async copy(caller: Caller, { from, items: wanted, dry_run }: CopyRequest): Promise<ChangeResult> {
    const source = await this.sourceOfCopy(caller, from);
    const everything: NonNullable<typeof wanted> = copyableIn(source).map(({ kind, name }) => ({ kind, name }));
    const sources = new Map<string, StoredItem>();
    const items = await mapInBatches(wanted ?? everything, async ({ kind, name, version, if_version }) => {
      const id = `${kind}/${name}`;
      const found = kind === 'secrets' ? undefined : source.log.serving(kind, name);
      if (!found) throw new GearboxError('not_found', `There is no ${id} to copy from ${from}.`);
      if (version !== undefined && version !== found.version)
        throw new GearboxError('conflict', `In ${from}, ${id} is now at version ${found.version}, not ${version}.`);
      sources.set(id, found);
      return { kind, name, if_version, body: writtenForm(kind, await source.bodyOf(found)) };
    });
    const untrusted = untrustedAmong([...sources.values()]);
    const request = async (target: TenantCatalog): Promise<Requested> => {
      const snapshot = await target.at(target.log.revision);
      return { items: items.map((item) => enabledAsIn(snapshot, item)), isCopy: true, untrusted };
    };
    const result = await this.submit(caller, { action: 'copied', copiedFrom: from }, request, dry_run);
    for (const item of result.items) item.source_version = sources.get(`${item.kind}/${item.name}`)?.version;
    return result;
  }

  /** What another environment has to copy. */
  async candidates(caller: Caller, from: CopyRequest['from']): Promise<CopyCandidate[]> {
    const source = await this.sourceOfCopy(caller, from);
    return mapInBatches(copyableIn(source), async (stored): Promise<CopyCandidate> => {
      const { kind, name } = stored;
      try {
        if (!isOperator(caller)) await checkUntrusted(kind, name, await source.bodyOf(stored), this.outbound);
        return { kind, name };
      } catch (error) {
        if (!(error instanceof GearboxError)) throw error;
        return { kind, name, refusal: error.message };
      }
    });
  }

  private async sourceOfCopy(caller: Caller, from: CopyRequest['from']): Promise<TenantCatalog> {
    const stages: readonly string[] = ENVIRONMENTS;
    // A copy shows its source, and a key has no right to read an environment that is better guarded than its own.
    if (!isOperator(caller) && stages.indexOf(from) > stages.indexOf(environmentOf(caller.tenant)))
      throw new GearboxError('forbidden', `Only the operator copies from ${from} to an environment before it.`);
    const source = this.catalog.of(`${workspaceOf(caller.tenant)}/${from}`);
    await source.refresh();
    return source;
  }

  /** Never waits for approval. `seen` is the version that the caller means to take out of service. */
  async rollback(caller: Caller, app: string, seen?: number): Promise<Saved> {
    const catalog = this.catalog.of(caller.tenant);
    const before = await catalog.latest();
    let version = 0;
    const decide = (log: CatalogLog): NewEntry => {
      checkRollback(log, app, seen);
      const release = rolledBack(app, releaseOf(log, app));
      version = release.stable;
      return { action: 'rolled_back', items: [log.nextItem('releases', app, release)] };
    };
    await catalog.write(caller, decide, 'urgent');
    // What the earlier version names may have gone since.
    const after = await catalog.latest();
    const errors = findingsOf(after, 'apps', app).errors.map((error) => describeFinding(`apps/${app}`, error));
    return { name: app, version, warnings: [...errors, ...staleGateWarnings(catalog.log, before, after)] };
  }

  /** Gearbox's own rollback of a canary that fails. It does nothing unless that trial is still on. */
  endTrial(tenant: Caller['tenant'], app: string, trial: string, reason: string): Promise<void> {
    const decide = (log: CatalogLog): NewEntry | undefined => {
      const release = log.release(app);
      if (release?.canary?.trial !== trial) return undefined;
      return { action: 'rolled_back', reason, items: [log.nextItem('releases', app, rolledBack(app, release))] };
    };
    return this.catalog.of(tenant).write({ id: SYSTEM_AUTHOR }, decide, 'urgent');
  }

  /** `check` may refuse for what has happened outside the catalog since the change was proposed. */
  async approve(
    caller: Caller,
    changeId: string,
    check?: (items: ProposedItem[]) => Promise<void>,
  ): Promise<ChangeResult> {
    const catalog = this.catalog.of(caller.tenant);
    let result: ChangeResult | undefined;
    await this.decide(caller, changeId, async (proposed) => {
      if (proposed.author === caller.id)
        throw new GearboxError(
          'forbidden',
          'A change must be approved by a different admin key than the one that made it.',
        );
      const plan = await planAsProposed(catalog, proposed);
      await check?.(proposed.proposal.items);
      result = await resultOf('applied', plan, catalog);
      return { action: 'approved', items: plan.items, secrets: plan.secrets };
    });
    return result as ChangeResult;
  }

  reject(caller: Caller, changeId: string): Promise<void> {
    return this.decide(caller, changeId, () => ({ action: 'rejected', objects: [`changes/${changeId}`] }));
  }

  private decide(
    caller: Caller,
    changeId: string,
    decide: (proposed: ProposalEntry) => NewEntry | Promise<NewEntry>,
  ): Promise<void> {
    return this.catalog.of(caller.tenant).write(caller, async (log) => {
      if (!log.entry(changeId)) throw new GearboxError('not_found', `There is no change "${changeId}".`);
      if (log.outcomes.get(changeId)?.action === 'key_revoked')
        throw new GearboxError('conflict', 'This change ended when the key that proposed it was revoked.');
      const proposed = log.pending.get(changeId);
      if (!proposed) throw new GearboxError('conflict', 'This change has been decided already.');
      const entry = await decide(proposed);
      return { ...entry, decides: changeId, secrets: { ...entry.secrets, ...dropPendingSecrets([proposed]) } };
    });
  }

  private async submit(
    caller: Caller,
    intent: Intent,
    request: (catalog: TenantCatalog) => Requested | Promise<Requested>,
    dryRun = false,
  ): Promise<ChangeResult> {
    const catalog = this.catalog.of(caller.tenant);
    let result: ChangeResult | undefined;
    await catalog.write(caller, async (): Promise<NewEntry | undefined> => {
      const proposal: Proposal = {
        items: [],
        promotions: {},
        ...(await request(catalog)),
        trusted: isOperator(caller),
      };
      const plan = await ChangePlan.of(proposal, catalog);
      if (!proposal.trusted)
        await Promise.all(
          plan.items.map(({ kind, name, body = null }) => checkUntrusted(kind, name, body, this.outbound)),
        );
      result = await resultOf(dryRun ? 'dry_run' : 'applied', plan, catalog);
      if (dryRun || plan.items.length === 0) return undefined;
      if (environmentOf(caller.tenant) !== 'prod') return { ...intent, items: plan.items, secrets: plan.secrets };

      const id = randomUUID();
      result = { ...result, status: 'pending', change_id: id };
      const secrets = proposal.items
        .filter(setsSecret)
        .map(({ name, body }) => [pendingSecret(id, name), (body as { value: string }).value] as const);
      const items = proposal.items.map((item) => (setsSecret(item) ? { ...item, body: {} } : item));
      return {
        ...intent,
        id,
        action: 'proposed',
        proposal: { ...proposal, items },
        preview: plan.items,
        warnings: plan.warnings,
        secrets: Object.fromEntries(secrets),
      };
    });
    return result as ChangeResult;
  }
}
