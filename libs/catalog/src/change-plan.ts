import { validateGraph } from '@gearbox/composites';
import {
  type ChangeItem,
  GearboxError,
  type Graph,
  type Json,
  keptFieldsOf,
  SHORTEST_MASKED_SECRET,
  type Snapshot,
  type TestSet,
} from '@gearbox/contracts';
import { graphRefusal } from '@gearbox/graph';
import { isDeepStrictEqual } from 'node:util';
import type { StoredApi } from './apis/stored-api';
import { environmentOf } from './caller';
import { nullIfLost } from './catalog-blobs';
import type { CatalogLog, ObjectVersion, Proposal, StoredItem } from './catalog-log';
import { refuseCredentials } from './credentials';
import { holdsAddress, keepAbsentFields, parseDefinition } from './definitions';
import {
  type Breakage,
  breakagesBetween,
  describeBreakages,
  describeFinding,
  explainDrafts,
  findingsOf,
} from './references';
import { gainsTraffic, released } from './releases';
import { serverWarnings } from './server-warnings';
import type { TenantCatalog } from './tenant-catalog';
import { assertPassedGates, type Gate, gatesIn, staleGateWarnings } from './testing/gates';
import { droppedCaseWarnings, newMarksOf } from './testing/run-cases';
import { checkTestSetAgainst, headOf, judgeBreakages } from './testing/test-sets';
import { errorsOfTrigger } from './triggers';

const idOf = ({ kind, name }: Pick<StoredItem, 'kind' | 'name'>): string => `${kind}/${name}`;

/** What a proposal would store, checked against the catalog as it would then be. */
export class ChangePlan {
  readonly items: StoredItem[] = [];
  readonly secrets: Record<string, string | null> = {};
  readonly warnings: string[] = [];
  /** The version that each item of the proposal ends up as, by `kind/name`. */
  readonly versions = new Map<string, number>();
  private readonly log: CatalogLog;
  /** By app, the version that gets traffic which it did not have. */
  private readonly gainers = new Map<string, number>();
  private readonly proposedSecrets: Set<string>;

  private constructor(
    private readonly catalog: TenantCatalog,
    private readonly proposal: Proposal,
  ) {
    this.log = catalog.log;
    this.proposedSecrets = new Set(proposal.items.filter(({ kind }) => kind === 'secrets').map(({ name }) => name));
  }

  static async of(proposal: Proposal, catalog: TenantCatalog): Promise<ChangePlan> {
    const plan = new ChangePlan(catalog, proposal);
    const before = await catalog.at(plan.log.revision);
    for (const item of proposal.items) await plan.add(item);
    for (const [app, version] of Object.entries(proposal.promotions)) plan.promote(app, version);
    const logAfter = plan.log.with(plan.items);
    const after = await catalog.preview(logAfter);
    plan.checkOwnItems(logAfter, after);
    await plan.checkUsers(before, after);
    plan.checkTestSets(logAfter, after);
    await plan.followRunCases();
    await plan.checkGates(logAfter, after);
    plan.warnings.push(...staleGateWarnings(logAfter, before, after));
    return plan;
  }

  private async add(item: ChangeItem): Promise<void> {
    const { kind, name } = item;
    const id = idOf(item);
    if (this.versions.has(id)) throw new GearboxError('invalid_request', `${id} is listed twice.`);
    if (item.canary !== undefined && kind !== 'apps')
      throw new GearboxError('invalid_request', `${id}: only an app can have a canary.`);
    if (item.draft && (kind !== 'apps' || item.canary !== undefined || item.body === null))
      throw new GearboxError('invalid_request', `${id}: only an app can be a draft, which is no canary or deletion.`);
    this.checkPrecondition(item);
    if (item.body === null) {
      if (!this.log.current(kind, name)) throw new GearboxError('not_found', `There is no ${id}.`);
      return void this.versions.set(id, this.remove(item));
    }

    const body = await this.parse(item);
    const same = await this.versionWith(item, body);
    if (kind === 'secrets' && !same) this.setSecret(name, (body as { value: string }).value);
    const gainsTrust = this.isTrusted(item) && !same?.trusted && holdsAddress(kind, body);
    const version =
      same && !gainsTrust ? same.version : this.store(kind, name, kind === 'secrets' ? {} : body, item.draft);
    this.versions.set(id, version);
    if (kind === 'apps' && !item.draft) this.release(name, version, item.canary);
  }

  /** A version that has been rolled back is no longer what its reader saw, although none has come after it. */
  private checkPrecondition({ kind, name, if_version }: ChangeItem): void {
    const serving = this.log.serving(kind, name)?.version ?? 0;
    const canary = kind === 'apps' ? this.log.release(name)?.canary?.version : undefined;
    const draft = kind === 'apps' ? this.log.draft(name)?.version : undefined;
    if (if_version === '*') {
      if (this.log.current(kind, name) || (kind === 'apps' && this.catalog.builtInApp(name))) return;
      throw new GearboxError('precondition_failed', `There is no ${kind}/${name} to replace.`);
    }
    if (if_version === undefined || [serving, canary, draft].includes(if_version)) return;
    throw new GearboxError(
      'precondition_failed',
      `${kind}/${name} is at version ${serving}, not ${if_version}. Read it again.`,
    );
  }

  private async parse(item: ChangeItem): Promise<Json> {
    const { kind, name } = item;
    const stored = keptFieldsOf(kind).length > 0 ? this.log.current(kind, name) : undefined;
    const before = await this.catalog.bodyOf(stored ?? {}).catch(nullIfLost);
    if (stored && before === null)
      this.warnings.push(
        `${idOf(item)}: the version before is lost, so "${keptFieldsOf(kind).join('", "')}" could not be kept.`,
      );
    const { body, kept } = keepAbsentFields(kind, item.body, before);
    for (const field of kept)
      this.warnings.push(`${idOf(item)}: "${field}" is kept as it was. To remove it, send "${field}": null.`);
    const definition = await parseDefinition({ ...item, body }, this.catalog.tenant);
    if (kind === 'apis')
      this.warnings.push(
        ...(definition as unknown as StoredApi).imported.warnings.map((text) => `${idOf(item)}: ${text}`),
      );
    const isSecretName = (alias: string): boolean =>
      this.log.versions('secrets', alias).length > 0 || (kind !== 'secrets' && this.proposedSecrets.has(alias));
    refuseCredentials(kind, name, definition, isSecretName);
    return definition;
  }

  /** A version that serves, or else the latest, if it has this body already. */
  private async versionWith({ kind, name, draft }: ChangeItem, body: Json): Promise<ObjectVersion | undefined> {
    const latest = this.log.current(kind, name);
    if (kind === 'secrets')
      return (body as { value: string }).value === (await this.catalog.findSecret(name)) ? latest : undefined;
    // Once it is saved as a draft, this body must be what a test or a promotion takes by default.
    const { stable, canary } = (kind === 'apps' && this.log.release(name)) || {};
    const isCurrent = [stable, canary?.version, this.log.draft(name)?.version].includes(latest?.version);
    const serving = [this.log.serving(kind, name), canary && this.log.version(kind, name, canary.version)];
    for (const version of new Set(draft ? [isCurrent ? latest : undefined] : [...serving, latest]))
      if (version && isDeepStrictEqual(await this.catalog.bodyOf(version).catch(nullIfLost), body)) return version;
    return undefined;
  }

  private setSecret(name: string, value: string): void {
    this.secrets[name] = value;
    if (value.length < SHORTEST_MASKED_SECRET)
      this.warnings.push(`secrets/${name}: it is too short to be masked if a vendor or a tool repeats it.`);
  }

  private remove({ kind, name }: ChangeItem): number {
    if (kind === 'secrets') this.secrets[name] = null;
    if (kind === 'apps') this.store('releases', name, null);
    if (kind === 'mcp-servers') this.store('tools', name, null);
    return this.store(kind, name, null);
  }

  private release(app: string, version: number, canaryPercent?: number): void {
    const current = this.log.release(app);
    if (canaryPercent !== undefined && !current && this.catalog.builtInApp(app))
      throw new GearboxError(
        'conflict',
        `apps/${app} is built in, so it has no version to hold the other runs. Save it as it is, and then the canary.`,
      );
    const next = released(current, version, canaryPercent);
    if (gainsTraffic(current, next, version)) this.gainers.set(app, version);
    const warn = (text: string): void => void this.warnings.push(`apps/${app}: ${text}`);
    if (canaryPercent !== undefined && !next.canary)
      warn(`version ${version} is the stable one, so it gets every run, not ${canaryPercent}%.`);
    if (current?.canary && current.canary.version !== version)
      warn(`this ends the canary, version ${current.canary.version}.`);
    if (!isDeepStrictEqual(current, next)) this.store('releases', app, next as unknown as Json);
  }

  private promote(app: string, version: number): void {
    if (this.log.release(app)?.canary?.version !== version && this.log.draft(app)?.version !== version)
      throw new GearboxError(
        'conflict',
        `Version ${version} of "${app}" is not its canary or its draft now. Read its release again.`,
      );
    this.versions.set(`apps/${app}`, version);
    this.release(app, version);
  }

  private isTrusted(item: Pick<StoredItem, 'kind' | 'name'>): boolean {
    return this.proposal.trusted && !this.proposal.untrusted?.includes(idOf(item));
  }

  private store(kind: StoredItem['kind'], name: string, body: Json, isDraft = false): number {
    const item = this.log.nextItem(kind, name, body, this.isTrusted({ kind, name }));
    if (isDraft) item.isDraft = true;
    if (kind === 'test-sets' && body !== null) item.head = headOf(body as TestSet);
    this.items.push(item);
    return item.version;
  }

  private checkOwnItems(log: CatalogLog, after: Snapshot): void {
    // The tools of a server that this very change brings are not known yet. Starting a run checks again.
    const bringsServer = this.items.some(({ kind, body }) => kind === 'mcp-servers' && body !== null);
    const promoted = Object.keys(this.proposal.promotions).map((name) => ({ kind: 'apps' as const, name }));
    for (const item of [...this.proposal.items.filter(({ body }) => body !== null), ...promoted]) {
      if (['apis', 'mcp-servers'].includes(item.kind) && after.apis.has(item.name) && after.servers.has(item.name))
        throw new GearboxError(
          'conflict',
          `An API and an MCP server cannot both be named "${item.name}", as their tools would be too.`,
        );
      if (item.kind === 'apis') this.warnings.push(...serverWarnings(after, item.name));
      const { errors, warnings } =
        'draft' in item && item.draft
          ? validateGraph(item.body as Graph, after)
          : findingsOf(after, item.kind, item.name);
      const refused = errors.filter(({ code }) => code !== 'unknown_tool' || !bringsServer);
      const trigger = item.kind === 'triggers' && after.triggers.get(item.name);
      if (trigger) refused.push(...errorsOfTrigger(trigger));
      if (refused.length > 0) throw graphRefusal(explainDrafts(refused, log), idOf(item));
      // Every if/else has a node on its false arm, so that is no reason to hesitate over a save.
      const doubts = warnings.filter(({ code }) => code !== 'else_only');
      this.warnings.push(...doubts.map((warning) => describeFinding(idOf(item), warning)));
    }
  }

  /** Test sets are in no snapshot, as runs need none of their cases. An app that has only drafts can have one. */
  private checkTestSets(log: CatalogLog, after: Snapshot): void {
    const touches = (kind: string, name: string): StoredItem | undefined =>
      this.items.find((item) => item.kind === kind && item.name === name);
    for (const { name, head: { app = '' } = {} } of log.all('test-sets')) {
      const [id, own] = [`test-sets/${name}`, touches('test-sets', name)];
      const hasApp = after.apps.has(app) || log.current('apps', app) !== undefined;
      if (own && !hasApp)
        throw graphRefusal([{ code: 'unknown_app', node: null, message: `There is no app "${app}".` }], id);
      if (own) this.warnings.push(...checkTestSetAgainst(id, own.body as TestSet, after));
      else if (!hasApp && touches('apps', app))
        throw new GearboxError('conflict', `apps/${app} is in use by ${id}.`, { extra: { users: [id] } });
    }
  }

  private async followRunCases(): Promise<void> {
    for (const { kind, name, body, head } of this.items) {
      if (!head) continue;
      const before = await this.catalog.bodyOf(this.log.current(kind, name) ?? {}).catch(nullIfLost);
      const [had, has] = [(before as TestSet | null)?.cases ?? [], (body as TestSet).cases];
      head.newMarks = newMarksOf(had, has);
      this.warnings.push(...droppedCaseWarnings(name, had, has));
    }
  }

  /** Every way of giving a version traffic, but a rollback, is a plan, and so comes through here. */
  private async checkGates(log: CatalogLog, after: Snapshot): Promise<void> {
    const gates = gatesIn(log);
    for (const [app, version] of this.gainers) {
      const { stable, canary } = after.apps.get(app) ?? {};
      const graph = [stable, canary].find((serving) => serving?.version === version)?.graph;
      const own = gates.filter((gate) => gate.app === app && !this.arrivesWithItsApp(gate));
      if (graph) this.warnings.push(...(await assertPassedGates(this.catalog, own, { app, graph }, after)));
    }
  }

  /** A set needs its app first, so a folder that brings both is as if the app were saved before there was a gate. */
  private arrivesWithItsApp({ name, app }: Gate): boolean {
    const isNew =
      !this.log.current('test-sets', name) && !this.log.current('apps', app) && !this.catalog.builtInApp(app);
    if (!isNew || this.proposal.isCopy || environmentOf(this.catalog.tenant) === 'prod') return false;
    this.warnings.push(`apps/${app}: its first version serves untested. test-sets/${name} is a gate for the next.`);
    return true;
  }

  /** A deletion that breaks something is refused. Any other change only warns, as taking a tool away must not wait. */
  private async checkUsers(before: Snapshot, after: Snapshot): Promise<void> {
    // Nothing names a trigger. A new app, skill or secret is missed by nothing, and makes no default ambiguous.
    const isHarmless = ({ kind, name }: StoredItem): boolean =>
      kind === 'triggers' ||
      (['apps', 'releases', 'skills', 'secrets'].includes(kind) && !this.log.current(kind, name));
    if (this.items.every(isHarmless)) return;
    // What the change saves has been checked already. An app's draft leaves the versions that serve as they are.
    const stored = new Set(this.items.filter(({ isDraft }) => !isDraft).map(idOf));
    const breakagesSince = (earlier: Snapshot): Breakage[] =>
      [...breakagesBetween(earlier, after), ...judgeBreakages(this.log, earlier, after)].filter(
        ({ object }) => !stored.has(object),
      );
    const breakages = breakagesSince(before);
    const deleted = this.proposal.items.filter(({ body }) => body === null).map(idOf);
    if (deleted.length > 0 && breakages.length > 0) {
      const withoutDeletions = await this.catalog.preview(
        this.log.with(this.items.filter(({ body }) => body !== null)),
      );
      const harmed = new Set(breakagesSince(withoutDeletions).map(({ object }) => object));
      const own = breakages.filter(({ object, isBuiltIn }) => harmed.has(object) && !isBuiltIn);
      const users = [...new Set(own.map(({ object }) => object))];
      if (users.length > 0)
        throw new GearboxError('conflict', `${deleted.join(', ')} is in use by ${users.join(', ')}.`, {
          extra: { users },
        });
    }
    this.warnings.push(...describeBreakages(breakages));
  }
}
