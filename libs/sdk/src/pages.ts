import type { Page, PageQuery } from '@gearbox/contracts';

/** The items of all the pages of a list. */
export async function everyItem<Item>(list: (page: PageQuery) => Promise<Page<Item>>): Promise<Item[]> {
  const all: Item[] = [];
  let cursor: string | undefined;
  do {
    const { items, next } = await list({ limit: 1000, cursor });
    all.push(...items);
    cursor = next ?? undefined;
  } while (cursor);
  return all;
}
