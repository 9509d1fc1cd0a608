import type { Change, Role } from '@gearbox/contracts';
import { readAuthorNames } from './authors';
import { describeItems } from './diffs';
import type { Lazy } from './objects';
import type { TenantCatalog } from './tenant-catalog';

/** Newest first. */
export async function listChanges(
  catalog: TenantCatalog,
  role: Role,
  wanted?: Change['status'],
): Promise<Lazy<Change>[]> {
  const nameOf = await readAuthorNames(catalog);
  const { log } = catalog;
  const changes = log.entries.flatMap((entry, position): Lazy<Change> | [] => {
    const { id, at, author, action, preview: items = entry.items, warnings = [], decides } = entry;
    if (decides || action === 'tools_discovered' || items.length === 0) return [];
    const outcome = log.outcomes.get(id);
    const status = log.pending.has(id) ? 'pending' : outcome && outcome.action !== 'approved' ? 'rejected' : 'applied';
    if (wanted && status !== wanted) return [];
    return async () => ({
      id,
      status,
      author,
      author_name: nameOf(entry),
      created_at: at,
      decided_by: outcome?.author ?? null,
      decided_by_name: nameOf(outcome),
      items: await describeItems(catalog, role, items, position),
      warnings,
    });
  });
  return changes.reverse();
}
