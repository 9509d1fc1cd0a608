import type { Language } from '@gearbox/contracts';
import { stem } from './stemmers';

/** Null is for an index of format 1, which stemmed English and nothing else. */
export type Stemming = Language | null;

/** Scripts that are written without spaces, or that glue particles to their words. */
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const WORD = String.raw`(?:(?![${UNSPACED}])[\p{L}\p{N}\p{M}]){1,128}`;
const TOKEN = new RegExp(String.raw`([${UNSPACED}]{1,1000})|${WORD}(?:[-_./]${WORD}){0,8}`, 'gu');
const JOINER = /[-_./]/;
const ACCENTS = /[\u0300-\u036f]/g;
/** Hebrew's vowel points, and letters that Unicode does not take apart but that people type without their stroke. */
const OTHER_ACCENTS = /[\u0591-\u05c7ßıłøđħæœ]/g;
const PLAIN_LETTERS: Record<string, string> = { ß: 'ss', ı: 'i', ł: 'l', ø: 'o', đ: 'd', ħ: 'h', æ: 'ae', œ: 'oe' };
const UNSEEN = /\p{Default_Ignorable_Code_Point}/gu;
/** Normalised as they stand, the digits of 10⁶ would become 106. */
const BEFORE_EXPONENT = /(?<=\d)(?=[⁰¹²³⁴-⁹])/g;
const CLITIC = /(?<=\p{L})['’](?:s|t|d|m|re|ve|ll)\b/gu;

const STOP_WORDS = new Set(
  `a an and are as at be been but by can did do does for from had has have how i if in into is it its no not of on or
  our so such than that the their then there these they this those to was we were what when where which who whom why
  will with would you your 的 了 是 在 和 吗 呢 の は が を に で と`.split(/\s+/),
);

/** Each term costs a pass over the index, and a pasted page says what it is about well before this. */
const MAX_QUERY_TERMS = 1000;

const knownStems = new Map<Stemming, Map<string, string[]>>();

function unaccented(word: string, language: Stemming): string {
  const bare = word.normalize('NFD').replace(ACCENTS, '').normalize('NFC');
  return language === null ? bare : bare.replace(OTHER_ACCENTS, (letter) => PLAIN_LETTERS[letter] ?? '');
}

/** Stemmers need a word's accents and people leave them out, so where that changes the stem both count. */
function stemAll(words: string[], language: Stemming): string[] {
  const known = knownStems.get(language) ?? new Map<string, string[]>();
  knownStems.set(language, known);
  const terms: string[] = [];
  for (const word of words) {
    let stems = known.get(word);
    if (!stems) {
      if (known.size >= 100_000) known.clear();
      const spellings = language === null || language === 'english' ? [] : [word];
      const isLatin = /^\p{sc=Latin}/u.test(word);
      spellings.push(isLatin || language === null ? unaccented(word, language) : word);
      stems = [...new Set(spellings.map((spelling) => unaccented(stem(spelling, language), language)))];
      known.set(word, stems);
    }
    terms.push(...stems);
  }
  return terms;
}

function fold(text: string): string {
  return text.replace(BEFORE_EXPONENT, ' ').normalize('NFKC').toLowerCase().replace(UNSEEN, '').replace(CLITIC, '');
}

/** Unstemmed terms. `singles` chooses the characters of an unspaced run that also stand as terms of their own. */
function split(text: string, singles: (run: string) => string[]): string[] {
  const terms: string[] = [];
  for (const [token, run] of fold(text).matchAll(TOKEN)) {
    if (run) {
      // Pairs find any word of the run, whether or not a dictionary knows it.
      const characters = Array.from(run);
      for (let at = 1; at < characters.length; at++) terms.push(`${characters[at - 1]}${characters[at]}`);
      terms.push(...singles(run));
    } else if (JOINER.test(token)) {
      const parts = token.split(JOINER);
      terms.push(...parts);
      // A code such as A100-X is also a term as a whole, so that it outranks text that only has its parts.
      if (/[\d_]/.test(token)) terms.push(parts.join(token.includes('.') ? '.' : ''));
    } else terms.push(token);
  }
  return terms;
}

let segmenter: Intl.Segmenter | undefined;

function oneCharacterWords(run: string): string[] {
  segmenter ??= new Intl.Segmenter('zh', { granularity: 'word' });
  return Array.from(segmenter.segment(run), ({ segment }) => segment).filter((word) => Array.from(word).length === 1);
}

/** The terms under which a passage is indexed. Changing them changes `INDEX_FORMAT`. */
export function passageTerms(text: string, language: Stemming = 'english'): string[] {
  return stemAll(
    split(text, (run) => Array.from(run)),
    language,
  );
}

/** The terms that a query looks for. Stop words count only in a query that has nothing else. */
export function queryTerms(query: string, language: Stemming = 'english'): string[] {
  const terms = split(query, oneCharacterWords);
  const telling = terms.filter((term) => !STOP_WORDS.has(term));
  return stemAll((telling.length > 0 ? telling : terms).slice(0, MAX_QUERY_TERMS), language);
}
