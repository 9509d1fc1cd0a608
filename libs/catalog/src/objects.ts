import { type CatalogKind, type CatalogObject, GearboxError, type Json, type Role } from '@gearbox/contracts';
import { type AuthorNames, readAuthorNames } from './authors';
import type { CatalogLog, ObjectVersion } from './catalog-log';
import { diffOf, shownBody } from './diffs';
import type { TenantCatalog } from './tenant-catalog';

/** A function, so that only the page being read pays for its bodies and diffs. */
export type Lazy<Value> = () => Promise<Value>;

const byName = (a: ObjectVersion, b: ObjectVersion): number => (a.name < b.name ? -1 : 1);

async function present(
  catalog: TenantCatalog,
  role: Role,
  stored: ObjectVersion,
  nameOf: AuthorNames,
): Promise<CatalogObject> {
  const { kind, name, version, entry } = stored;
  // In prod the entry that stores a version is its approval, and the author is whoever proposed it.
  const authored = (entry.decides && catalog.log.entry(entry.decides)) || entry;
  return {
    name,
    version,
    author: authored.author,
    author_name: nameOf(authored),
    created_at: entry.at,
    body: kind === 'secrets' ? undefined : await shownBody(catalog, role, kind, stored),
  };
}

async function servingObjects(
  catalog: TenantCatalog,
  role: Role,
  kind: CatalogKind,
): Promise<Map<string, Lazy<CatalogObject>>> {
  const nameOf = await readAuthorNames(catalog);
  const { log } = catalog;
  const objects = new Map<string, Lazy<CatalogObject>>();
  for (const [name, { stable }] of kind === 'apps' ? (await catalog.at(log.revision)).apps : []) {
    const builtIn = { name, version: 0, author: null, author_name: null, created_at: null, body: stable.graph as Json };
    if (stable.version === 0) objects.set(name, () => Promise.resolve(builtIn));
  }
  for (const { name } of log.all(kind)) {
    const serving = log.serving(kind, name);
    if (serving) objects.set(name, () => present(catalog, role, serving, nameOf));
  }
  return objects;
}

/** The objects of one kind that serve now, by name. */
export async function listObjects(
  catalog: TenantCatalog,
  role: Role,
  kind: CatalogKind,
): Promise<Lazy<CatalogObject>[]> {
  return [...(await servingObjects(catalog, role, kind))].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, read]) => read);
}

/** Each as it was before its deletion, by name. */
export async function listDeleted(
  catalog: TenantCatalog,
  role: Role,
  kind: CatalogKind,
): Promise<Lazy<CatalogObject>[]> {
  const nameOf = await readAuthorNames(catalog);
  return catalog.log
    .deleted(kind)
    .sort(byName)
    .map((version) => () => present(catalog, role, version, nameOf));
}

/** The apps' newest versions that get no traffic, by name. */
export async function listDrafts(catalog: TenantCatalog, role: Role): Promise<Lazy<CatalogObject>[]> {
  const nameOf = await readAuthorNames(catalog);
  return catalog.log
    .all('apps')
    .flatMap(({ name }) => catalog.log.draft(name) ?? [])
    .sort(byName)
    .map((version) => () => present(catalog, role, version, nameOf));
}

export function nothingServes(log: CatalogLog, kind: CatalogKind, name: string): GearboxError {
  const draft = kind === 'apps' && log.draft(name);
  return new GearboxError(
    'not_found',
    draft
      ? `apps/${name} has only a draft, version ${draft.version}. Promote it first.`
      : `There is no ${kind}/${name}.`,
  );
}

export async function readObject(
  catalog: TenantCatalog,
  role: Role,
  kind: CatalogKind,
  name: string,
): Promise<CatalogObject> {
  const read = (await servingObjects(catalog, role, kind)).get(name);
  const lost = (await catalog.at(catalog.log.revision)).lost?.get(`${kind}/${name}`);
  if (lost) throw lost;
  if (!read) throw nothingServes(catalog.log, kind, name);
  return read();
}

/** Newest first, each with its diff from the version before. */
export async function listVersions(
  catalog: TenantCatalog,
  role: Role,
  kind: CatalogKind,
  name: string,
): Promise<Lazy<CatalogObject>[]> {
  const nameOf = await readAuthorNames(catalog);
  const versions = catalog.log.versions(kind, name);
  if (versions.length === 0) throw new GearboxError('not_found', `There is no ${kind}/${name}.`);
  return versions
    .map((version, index) => async () => {
      const object = await present(catalog, role, version, nameOf);
      return {
        ...object,
        diff: diffOf(kind, await shownBody(catalog, role, kind, versions[index - 1]), object.body ?? null),
      };
    })
    .reverse();
}
