import { GearboxError, type Page, type PageQuery } from '@gearbox/contracts';

/** A page of a list that is in memory. */
export function pageOf<Item>(all: readonly Item[], { cursor = '0', limit }: PageQuery): Page<Item> {
  if (!/^\d+$/.test(cursor))
    throw new GearboxError('invalid_request', '"cursor" must be the "next" of an earlier page.');
  const end = Number(cursor) + limit;
  return { items: all.slice(Number(cursor), end), next: end < all.length ? String(end) : null };
}

/** A page of a list whose items are costly to make. */
export async function lazyPageOf<Item>(
  all: readonly (() => Item | Promise<Item>)[],
  query: PageQuery,
): Promise<Page<Item>> {
  const { items, next } = pageOf(all, query);
  return { items: await Promise.all(items.map(async (make) => make())), next };
}
