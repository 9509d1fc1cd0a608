export interface Word {
  text: string;
  /** What stood outside quotes. */
  bare: string;
}

const WORD = /(?:"(?:[^"\\]|\\[^])*"|'[^']*'|\\.|[^ \t"'\\])+|[^ \t]/g;
const PART = /"((?:[^"\\]|\\[^])*)"|'([^']*)'|\\(.)|[^]/g;

/** Quoting as a shell has it, and nothing else of a shell. */
export function splitWords(line: string): Word[] {
  return (line.match(WORD) ?? []).map((source) => {
    let bare = '';
    const text = source.replace(PART, (part, double?: string, single?: string, escaped?: string) => {
      if (double === undefined && single === undefined) bare += part;
      return double?.replace(/\\(["\\$`])/g, '$1') ?? single ?? escaped ?? part;
    });
    return { text, bare };
  });
}

const SHORT_OPTIONS: Record<string, string> = {
  A: 'user-agent',
  G: 'get',
  H: 'header',
  I: 'head',
  L: 'location',
  S: 'show-error',
  X: 'request',
  d: 'data',
  f: 'fail',
  g: 'globoff',
  m: 'max-time',
  o: 'output',
  s: 'silent',
};

/** Also of options that are refused, whose value must not be taken for a URL to whitelist. */
const TAKES_VALUE = new Set(
  `user-agent header request data data-raw data-binary data-urlencode json max-time connect-timeout retry output
  user proxy referer cookie cookie-jar form config upload-file write-out dump-header resolve cacert cert key
  b c C D e E F K r T u U w x`.split(/\s+/),
);

export interface CurlLine {
  urls: Word[];
  options: { name: string; value: string }[];
}

/** Sorts the words after `curl` into URLs and options, under their long names. */
export function parseCurlWords(words: Word[]): CurlLine {
  const line: CurlLine = { urls: [], options: [] };
  for (let at = 0; at < words.length; at++) {
    const { text } = words[at]!;
    if (!text.startsWith('-')) line.urls.push(words[at]!);
    else if (text.startsWith('--')) {
      const name = text.slice(2);
      if (name !== 'url') line.options.push({ name, value: TAKES_VALUE.has(name) ? (words[++at]?.text ?? '') : '' });
    } else {
      for (let letter = 1; letter < text.length; letter++) {
        const name = SHORT_OPTIONS[text[letter]!] ?? text[letter]!;
        const takesValue = TAKES_VALUE.has(name);
        line.options.push({ name, value: takesValue ? text.slice(letter + 1) || (words[++at]?.text ?? '') : '' });
        if (takesValue) break;
      }
    }
  }
  return line;
}

export const isData = (option: string): boolean => option === 'json' || option.startsWith('data');

export function methodOf({ options }: CurlLine): string {
  const has = (name: string): boolean => options.some((option) => option.name === name);
  const named = options.findLast(({ name }) => name === 'request')?.value.toUpperCase();
  if (named) return named;
  if (has('head')) return 'HEAD';
  return options.some(({ name }) => isData(name)) && !has('get') ? 'POST' : 'GET';
}
