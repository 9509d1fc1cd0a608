import { codePoint } from 'dingbat-to-unicode';

const PRIVATE_CODES = /[\uf020-\uf0ff]/g;
const ALL_CODES = /[\x20-\xff\uf020-\uf0ff]/g;

export const isSymbolFont = (font = ''): boolean => /^(Symbol|Webdings|Wingdings)/i.test(font);

function translate(codes: RegExp, text: string, font = ''): string {
  if (!isSymbolFont(font)) return text;
  return text.replace(codes, (stored) => codePoint(font, stored.charCodeAt(0) % 256)?.string ?? stored);
}

/** Text as its font shows it. The μ of "5 μg" is stored as an m in Symbol, and a tick as a ü in Wingdings. */
export const shownIn = (font: string | undefined, text: string): string => translate(ALL_CODES, text, font);

/** The same for a font that applies only to the private codes under which Office stores an inserted symbol. */
export const insertedIn = (font: string | undefined, text: string): string => translate(PRIVATE_CODES, text, font);
