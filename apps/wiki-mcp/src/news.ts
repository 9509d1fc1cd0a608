import { isJsonObject, type Json, type JsonObject, messageOf } from '@gearbox/contracts';
import { clip, collapseSpaces, parseHtml } from '@gearbox/knowledge';
import { XMLParser } from 'fast-xml-parser';
import { LRUCache } from 'lru-cache';
import { bodyText, download } from './download';

const FRESH_MS = 5 * 60_000;
const SUMMARY_LENGTH = 400;

export type NewsItem = { title: string; url: string | null; published: string | null; summary: string; source: string };

const xml = new XMLParser({ ignoreAttributes: false, removeNSPrefix: true, parseTagValue: false, htmlEntities: true });

const listOf = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : value === undefined ? [] : [value]);
const objectOf = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {});

/** An element's text. Namespaces are dropped, so `title` and `media:title` come as a list, of which the first counts. */
function textOf(element: Json | undefined): string {
  const texts = listOf(element).map((each) => (isJsonObject(each) ? each['#text'] : each));
  return collapseSpaces((texts.find((text) => typeof text === 'string' && text) as string | undefined) ?? '');
}

function withoutMarkup(html: string): string {
  const { blocks } = parseHtml(clip(html, 20 * SUMMARY_LENGTH));
  return collapseSpaces(blocks.map((block) => ('text' in block ? block.text : '')).join(' '));
}

function readItem(item: JsonObject, source: string, feedUrl: string): NewsItem {
  const atomLink = listOf(item.link)
    .map(objectOf)
    .find((link) => link['@_href'] && (link['@_rel'] ?? 'alternate') === 'alternate');
  const link = textOf(item.link) || textOf(atomLink?.['@_href']);
  const time = Date.parse(textOf(item.pubDate ?? item.published ?? item.updated ?? item.date));
  return {
    title: textOf(item.title),
    url: (link && URL.parse(link, feedUrl)?.href) || null,
    published: Number.isNaN(time) ? null : new Date(time).toISOString(),
    summary: clip(withoutMarkup(textOf(item.description ?? item.summary ?? item.content)), SUMMARY_LENGTH),
    source,
  };
}

async function readFeed(url: string, signal: AbortSignal): Promise<NewsItem[]> {
  const { host } = new URL(url);
  const response = await download({ url: new URL(url) }, signal);
  const { status, bytes } = response;
  if (status >= 400) throw new Error(`${host} answered HTTP ${status}.`);
  const declared = /<\?xml[^>]*encoding=["']([\w-]+)/.exec(bytes.toString('latin1', 0, 200))?.[1];
  const { rss, feed, RDF } = xml.parse(bodyText(response, declared)) as JsonObject;
  const root = objectOf(rss).channel ?? feed ?? RDF;
  if (root === undefined) throw new Error(`${host} did not answer with RSS or Atom.`);
  const { title, channel, item, entry } = objectOf(root);
  const source = textOf(title ?? objectOf(channel).title) || host;
  return listOf(item ?? entry).map((each) => readItem(objectOf(each), source, url));
}

export class NewsFeeds {
  private readonly cache = new LRUCache<string, NewsItem[]>({
    ttl: FRESH_MS,
    ttlAutopurge: true,
    fetchMethod: (url, _stale, { signal }) => readFeed(url, signal),
  });

  constructor(private readonly urls: string[]) {}

  /** Newest first. A feed that fails is named in `errors`; only all of them failing is a failure. */
  async latest(limit: number, keyword = ''): Promise<{ items: NewsItem[]; errors: string[] }> {
    if (this.urls.length === 0) throw new Error('No news feed is configured. Start the server with --feed URL.');
    const feeds = await Promise.allSettled(this.urls.map((url) => this.cache.forceFetch(url)));
    const errors = feeds.flatMap((feed) => (feed.status === 'rejected' ? messageOf(feed.reason) : []));
    if (errors.length === feeds.length) throw new Error(errors.join(' '));
    const all = feeds.flatMap((feed) => (feed.status === 'fulfilled' ? feed.value : []));
    const items = [...new Map(all.map((item) => [`${item.url} ${item.title}`, item])).values()]
      .filter(({ title, summary }) => `${title} ${summary}`.toLowerCase().includes(keyword.toLowerCase()))
      .sort((a, b) => (b.published ?? '').localeCompare(a.published ?? ''));
    return { items: items.slice(0, limit), errors };
  }
}
