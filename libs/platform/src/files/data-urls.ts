import { GearboxError, type Json, LIMITS, mapStrings, stringsIn } from '@gearbox/contracts';

const DATA_URLS = /data:[\w.+/-]{0,200}(?:;[\w-]{1,50}=[\w.%-]{1,500}){0,5};base64,[A-Za-z0-9+/]+={0,2}/g;
/** A text that is nothing else may be looser: in capitals, with any parameters, or in lines as `base64` writes them. */
const LONE_DATA_URL =
  /^data:(?:(?!,)[ -~]){0,3000};base64,(?:[a-z0-9+/]{1,76}\r?\n[a-z0-9+/\r\n]+|[a-z0-9+/]+)={0,2}$/i;
/** Inside other text, a shorter one is more likely an example than a file. */
const SHORTEST_INSIDE_TEXT = 256;

/** Bytes that came as base64 text. */
export interface InlineFile {
  base64: string;
  /** What stood before the base64, so that a tool can be given the very text that came. */
  head?: string;
  name?: string;
}

/** Undefined for any other URL. */
export function inlineFileAt(url: string): InlineFile | undefined {
  const head = /^data:[^,]{0,3000};base64,/i.exec(url)?.[0];
  return head === undefined ? undefined : { head, base64: url.slice(head.length) };
}

export const isDataUrl = (text: string): boolean => LONE_DATA_URL.test(text.trimEnd());

function dataUrlsIn(text: string): string[] {
  if (isDataUrl(text)) return [text];
  if (!text.includes(';base64,')) return [];
  return (text.match(DATA_URLS) ?? []).filter(({ length }) => length >= SHORTEST_INSIDE_TEXT);
}

export const distinctDataUrls = (value: Json): Set<string> => new Set(stringsIn(value).flatMap(dataUrlsIn));

export const hasDataUrls = (value: Json): boolean => stringsIn(value).some((text) => dataUrlsIn(text).length > 0);

/** The value with each data URL replaced by what `keep` gives for it. */
export async function withoutDataUrls(
  value: Json,
  keep: (file: InlineFile) => Promise<string>,
  most: number = LIMITS.filesAtOnce,
): Promise<Json> {
  const urls = distinctDataUrls(value);
  if (urls.size === 0) return value;
  if (urls.size > most) throw new GearboxError('limit_exceeded', `One value may hold ${most} data URLs.`);
  const kept = new Map<string, string>();
  for (const url of urls) kept.set(url, await keep(inlineFileAt(url) as InlineFile));
  return mapStrings(value, (text) => kept.get(text) ?? text.replace(DATA_URLS, (url) => kept.get(url) ?? url));
}
