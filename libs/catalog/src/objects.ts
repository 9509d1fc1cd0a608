import {
  type AuditEntry,
  type CatalogKind,
  type CatalogObject,
  type ChangedItem,
  GearboxError,
  type Json,
} from '@gearbox/contracts';
import { createPatch, OMIT_HEADERS } from 'diff';
import { stringify } from 'yaml';
import { writtenForm } from './definitions';
import type { History, Release, StoredItem, Version } from './history';
import type { TenantCatalog } from './tenant-catalog';

const MOST_EDITS = 2000;

function diffOf(history: History, { kind, name, version, body }: StoredItem): string {
  if (kind === 'secrets') return '';
  const text = (stored: Json): string => {
    if (stored === null) return '';
    if (kind !== 'releases') return stringify(writtenForm(kind, stored));
    const { stable, canary } = stored as unknown as Release;
    return stringify({ stable, canary: canary && `${canary.version} (${canary.percent}%)` });
  };
  const [before, after] = [text(history.version(kind, name, version - 1)?.body ?? null), text(body)];
  const patch = createPatch(name, before, after, undefined, undefined, {
    headerOptions: OMIT_HEADERS,
    maxEditLength: MOST_EDITS,
  });
  return patch ?? `${before.replace(/^(?=.)/gm, '-')}${after.replace(/^(?=.)/gm, '+')}`;
}

/** Stored items as a reviewer wants them. An app's release is shown only where the app itself did not change. */
export function describeItems(history: History, items: StoredItem[]): ChangedItem[] {
  const apps = new Set(items.filter(({ kind }) => kind === 'apps').map(({ name }) => name));
  return items
    .filter(({ kind, name }) => kind !== 'tools' && !(kind === 'releases' && apps.has(name)))
    .map((item) => {
      const { kind, name, version, body } = item;
      const diff = diffOf(history, item);
      if (kind === 'releases') {
        const { canary, stable } = body as unknown as Release;
        return { kind: 'apps', name, version: canary?.version ?? stable, action: 'updated', diff };
      }
      return {
        kind,
        name,
        version,
        action: body === null ? 'deleted' : history.version(kind, name, version - 1) ? 'updated' : 'created',
        diff,
      };
    });
}

function present({ kind, name, version, body, entry }: Version): CatalogObject {
  return {
    name,
    version,
    author: entry?.author ?? null,
    created_at: entry?.at ?? null,
    body: kind === 'secrets' ? undefined : writtenForm(kind, body),
  };
}

/** The objects of one kind that serve now, by name. */
export async function listObjects(catalog: TenantCatalog, kind: CatalogKind): Promise<CatalogObject[]> {
  const { apps } = await catalog.latest();
  const stored = catalog.history.all(kind).map(({ name }) => present(catalog.history.serving(kind, name) as Version));
  const builtIn = [...(kind === 'apps' ? apps : [])]
    .filter(([, { stable }]) => stable.version === 0)
    .map(([name, { stable }]) => ({ name, version: 0, author: null, created_at: null, body: stable.graph as Json }));
  return [...stored, ...builtIn].sort((a, b) => (a.name < b.name ? -1 : 1));
}

export async function readObject(catalog: TenantCatalog, kind: CatalogKind, name: string): Promise<CatalogObject> {
  const found = (await listObjects(catalog, kind)).find((object) => object.name === name);
  if (!found) throw new GearboxError('not_found', `There is no ${kind}/${name}.`);
  return found;
}

/** Newest first. Each is a function, so that only the page being read pays for its diffs. */
export async function listVersions(
  catalog: TenantCatalog,
  kind: CatalogKind,
  name: string,
): Promise<(() => CatalogObject)[]> {
  await catalog.refresh();
  const versions = catalog.history.versions(kind, name);
  if (versions.length === 0) throw new GearboxError('not_found', `There is no ${kind}/${name}.`);
  return versions.map((version) => () => ({ ...present(version), diff: diffOf(catalog.history, version) })).reverse();
}

/** Newest first. */
export async function auditTrail(catalog: TenantCatalog): Promise<AuditEntry[]> {
  await catalog.refresh();
  return catalog.history.entries
    .map(({ at, author, action, items, preview = items, objects, reason }) => {
      const named = preview.map(
        ({ kind, name }) => `${{ releases: 'apps', tools: 'mcp-servers' }[kind as string] ?? kind}/${name}`,
      );
      return { at, author, action, objects: objects ?? [...new Set(named)], reason };
    })
    .reverse();
}
