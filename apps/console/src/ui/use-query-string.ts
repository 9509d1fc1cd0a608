import { navigate, useSearch } from 'wouter/use-browser-location';

type Values = Record<string, string | undefined>;

const valuesIn = (search: string): Values => Object.fromEntries(new URLSearchParams(search));

function update(change: Values): void {
  const entries = Object.entries({ ...valuesIn(location.search), ...change });
  const search = new URLSearchParams(entries.filter((entry): entry is [string, string] => Boolean(entry[1])));
  navigate(location.pathname + (search.size > 0 ? `?${search.toString()}` : ''), { replace: true });
}

/** A page's filters and selection live in its address, so that a link or a reload keeps them. */
export function useQueryString(): [Values, (change: Values) => void] {
  // The router's own hook decodes twice, which would misread a document id that holds a "%".
  return [valuesIn(useSearch()), update];
}
