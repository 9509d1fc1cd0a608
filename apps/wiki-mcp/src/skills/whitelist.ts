import { methodOf, parseCurlWords, splitWords } from './curl-line';

/** A host and port that a skill names. */
export interface Site {
  hostname: string;
  /** Undefined when the skill wrote neither a port nor a scheme, which allows both 80 and 443. */
  port: string | undefined;
  /** As the skill wrote it, such as `http:`. */
  protocol: string | undefined;
  method: string;
}

const SCHEME = /^[a-z][a-z\d+.-]*:\/\//i;
const HOST = String.raw`(?:\[[\da-f:.]+\]|[a-z\d_-]+(?:\.[a-z\d_-]+)*)(?::\d+)?`;
// The look-ahead leaves out a host that goes on in a placeholder, such as `api.{region}.example.com`.
const FULL_URL = new RegExp(String.raw`\bhttps?://${HOST}(?![\w@{$-]|[.:][\w{<$])`, 'gi');
/** Stricter than a host, because with no scheme any word would pass for one. */
const BARE_URL =
  /^(?:(?:[a-z\d_-]+\.)+[a-z]{2,}|\d+(?:\.\d+){3}|localhost|\[[\da-f:.]+\]|[a-z\d_-]+(?=:\d))(?::\d+)?(?=[/?#]|$)/i;

export const isReading = (method: string): boolean => method === 'GET' || method === 'HEAD';
const portOf = ({ port, protocol }: URL): string => port || (protocol === 'http:' ? '80' : '443');

/** With a scheme that has no default port, so that a written port is kept whichever it is. */
const parseBare = (text: string): URL | null => URL.parse(`bare://${text.replaceAll('\\', '/')}`);

function siteOf(text: string, method = 'GET'): Site[] {
  const hasScheme = SCHEME.test(text);
  const written = hasScheme ? text.match(FULL_URL)?.[0] : BARE_URL.exec(text)?.[0];
  const url = written && URL.parse(hasScheme ? written : `https://${written}`);
  if (!url) return [];
  const { hostname, protocol } = url;
  return [
    hasScheme
      ? { hostname, port: portOf(url), protocol, method }
      : { hostname, port: parseBare(written)?.port || undefined, protocol: undefined, method },
  ];
}

/** Every URL with a scheme, and those without one that are a curl line's target or stand alone as code with a path. */
export function sitesIn(markdown: string): Site[] {
  const text = markdown.replace(/\\\r?\n|\u00a0/g, ' ');
  const fromCurl = Array.from(text.matchAll(/\bcurl[ \t]+([^\r\n`]*)/g), ([, rest]) => {
    const words = splitWords(rest!);
    const end = words.findIndex(({ bare }) => /^[|;>#&]/.test(bare));
    const line = parseCurlWords(end < 0 ? words : words.slice(0, end));
    return siteOf(line.urls[0]?.text ?? '', methodOf(line));
  });
  const fromCode = Array.from(text.matchAll(/`([^\s`/]+\/[^\s`]*)`/g), ([, code]) => siteOf(code!));
  return [...(text.match(FULL_URL) ?? []).map((url) => siteOf(url)), ...fromCurl, ...fromCode].flat();
}

function covers(site: Site, url: URL): boolean {
  return site.hostname === url.hostname && (site.port === undefined ? url.port === '' : site.port === portOf(url));
}

export class Whitelist {
  constructor(private readonly sites: Site[]) {}

  get hosts(): string[] {
    const names = this.sites.map(({ hostname, port }) =>
      port && port !== '80' && port !== '443' ? `${hostname}:${port}` : hostname,
    );
    return [...new Set(names)].sort();
  }

  /** A URL without a scheme gets the one that a skill wrote for its host, else https. */
  complete(text: string): URL {
    const target = text.trim().replace(/^\/\//, '');
    const candidates = SCHEME.test(target)
      ? [URL.parse(target)]
      : [URL.parse(`https://${target}`), URL.parse(`http://${target}`)];
    const written = candidates.find(
      (url) => url && this.sites.some((site) => site.protocol === url.protocol && covers(site, url)),
    );
    const url = written ?? candidates[0];
    if (!url) throw new Error(`"${text}" is not a URL.`);
    return url;
  }

  allows(url: URL, method?: string): boolean {
    return this.sites.some((site) => covers(site, url) && (method === undefined || site.method === method));
  }

  check(url: URL): void {
    if (url.protocol !== 'http:' && url.protocol !== 'https:') throw new Error('only http and https are allowed');
    if (url.username || url.password) throw new Error('a URL may not hold a user name or password');
    if (!this.allows(url))
      throw new Error(
        `it is not on the whitelist, which holds what the skills name: ${this.hosts.join(', ') || 'nothing yet'}`,
      );
  }
}
