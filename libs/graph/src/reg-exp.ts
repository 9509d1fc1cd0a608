import { LRUCache } from 'lru-cache';

const TOKEN = /\\[pu]\{[^}]*\}|\{\d+,?\d*\}|\\?./gis;
const ESCAPED_MARK_OR_BRACE = /^(\\[ -/:-@[-`{-~]|[{}])$/;
/** Python, Ruby and Go have these anchors and named groups. JavaScript would read the anchors as letters. */
const RESPELLED: Record<string, string> = { '\\A': '(?<![^])', '\\z': '(?![^])', '\\Z': '(?![^])', '(?P<': '(?<' };
const FOREIGN = /\\.|\(\?P</g;

const isClass = (token = ''): boolean => /^\\[dwsp]/i.test(token);

/** Other languages take `\_`, a lone `{` and the hyphen of `[\w-.]` for themselves, and JavaScript's Unicode mode refuses them. */
function withMarksInHex(tokens: string[]): string {
  const isMark = (token: string, at: number): boolean =>
    ESCAPED_MARK_OR_BRACE.test(token) || (token === '-' && (isClass(tokens[at - 1]) || isClass(tokens[at + 1])));
  return tokens
    .map((token, at) => (isMark(token, at) ? `\\x${token.charCodeAt(token.length - 1).toString(16)}` : token))
    .join('');
}

function compile(written: string, givenFlags: string): RegExp {
  // CEL, Python and Go write a pattern's flags at its start.
  const [prefix = '', ownFlags = ''] = /^\(\?([ims]+)\)/.exec(written) ?? [];
  const flags = ownFlags + givenFlags;
  const pattern = written.slice(prefix.length).replace(FOREIGN, (found) => RESPELLED[found] ?? found);
  const tokens: string[] = pattern.match(TOKEN) ?? [];
  try {
    return new RegExp(withMarksInHex(tokens), flags);
  } catch (error) {
    // Outside Unicode mode, `\p{L}` would be plain letters.
    if (tokens.some((token) => /^\\p\{/i.test(token))) throw error;
    return new RegExp(pattern, flags.replace('u', ''));
  }
}

/** An expression may match one pattern against each item of a long list. */
const compiled = new LRUCache<string, RegExp>({ max: 1000, maxSize: 2 ** 20, sizeCalculation: (_, key) => key.length });

export function regExp(pattern: string, flags: string): RegExp {
  const key = `${flags}/${pattern}`;
  let found = compiled.get(key);
  if (!found) compiled.set(key, (found = compile(pattern, flags)));
  return found;
}
