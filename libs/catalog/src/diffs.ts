import { type ChangedItem, type Json, type Role, stringifyJson } from '@gearbox/contracts';
import { createPatch, OMIT_HEADERS } from 'diff';
import { stringify } from 'yaml';
import { mapInBatches, nullIfLost } from './catalog-blobs';
import type { StoredBody, StoredItem, StoredKind } from './catalog-log';
import { hideWebhookUrl, maskCredentials } from './credentials';
import { writtenForm } from './definitions';
import type { TenantCatalog } from './tenant-catalog';
import { transitionsOf } from './transitions';

const MOST_EDITS = 2000;
/** Writing YAML takes 50 ms a megabyte, in which the API answers nobody. Larger bodies are compared as JSON. */
const MOST_YAML_CHARACTERS = 100_000;

/** A body as this role gets it, or null if it is lost. `secrets` are the names that its own change brings. */
export async function shownBody(
  catalog: TenantCatalog,
  role: Role,
  kind: string,
  stored: StoredBody = {},
  secrets: ReadonlySet<string> = new Set(),
): Promise<Json> {
  const isSecretName = (name: string): boolean => secrets.has(name) || catalog.log.versions('secrets', name).length > 0;
  const body = maskCredentials(kind, writtenForm(kind, await catalog.bodyOf(stored).catch(nullIfLost)), isSecretName);
  return role === 'admin' ? body : hideWebhookUrl(kind, body);
}

export function diffOf(kind: string, before: Json, after: Json): string {
  if (kind === 'secrets') return '';
  const asJson = [before, after].map((body) => (body === null ? '' : `${stringifyJson(body, null, 2)}\n`));
  const [from = '', to = ''] = asJson.some(({ length }) => length > MOST_YAML_CHARACTERS)
    ? asJson
    : [before, after].map((body) => (body === null ? '' : stringify(body)));
  const options = { headerOptions: OMIT_HEADERS, maxEditLength: MOST_EDITS };
  const patch = createPatch('', from, to, undefined, undefined, options);
  return patch ?? `${from.replace(/^(?=.)/gm, '-')}${to.replace(/^(?=.)/gm, '+')}`;
}

/** Stored items as a reviewer wants them: against what served at `revision`, which need not be the version before. */
export function describeItems(
  catalog: TenantCatalog,
  role: Role,
  items: StoredItem[],
  revision?: number,
): Promise<ChangedItem[]> {
  const { log } = catalog;
  const added = new Map(items.map((item) => [`${item.kind}/${item.name}`, item]));
  const secrets = new Set(items.filter(({ kind }) => kind === 'secrets').map(({ name }) => name));
  return mapInBatches(transitionsOf(log, items, revision), async (transition) => {
    const { kind, name, from_version, to_version } = transition;
    const own = added.get(`${kind}/${name}`);
    async function bodyAt(version: number | null): Promise<Json> {
      if (version === null) return kind === 'apps' ? ((catalog.builtInApp(name) as Json | undefined) ?? null) : null;
      const stored = own?.version === version ? own : log.version(kind as StoredKind, name, version);
      return shownBody(catalog, role, kind, stored, secrets);
    }
    const diff = diffOf(kind, await bodyAt(from_version), await bodyAt(to_version));
    return { ...transition, version: to_version ?? (own as StoredItem).version, diff };
  });
}
