const CJK = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\u3000-\u303f\uff00-\uffef`;
const SPACE_WITHIN_CJK = new RegExp(`(?<=[${CJK}]) (?=[${CJK}])`, 'gu');
const BROKEN_WORD = /(\p{L}{1,40})-\n(\p{Ll}{1,40})/gu;

/**
 * Joins the lines of a printed paragraph. A hyphen at a line's end stays only if `context` spells the word with one
 * elsewhere. Chinese and Japanese lose the spaces that layout put inside their words.
 */
export function joinLines(lines: string[], context: string): string {
  return lines
    .join('\n')
    .replace(BROKEN_WORD, (_, head: string, tail: string) =>
      context.includes(`${head}-${tail}`) ? `${head}-${tail}` : head + tail,
    )
    .replace(/(?<=\S-)\n/g, '')
    .replace(/\s+/g, ' ')
    .replace(SPACE_WITHIN_CJK, '')
    .trim();
}
