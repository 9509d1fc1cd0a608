const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}`;
const WORD = new RegExp(String.raw`[${UNSPACED}]|(?:(?![${UNSPACED}])[\p{L}\p{M}\p{N}])+`, 'gu');

/** Words, and pairs of neighbours so that order counts. In a script without spaces, each character is a word. */
function termsOf(text: string): string[] {
  const words = text.normalize('NFKC').toLowerCase().match(WORD) ?? [];
  return [...words, ...words.slice(1).map((word, index) => `${words[index]} ${word}`)];
}

/** From 0 to 1: the share of their terms that two texts have in common (Dice's coefficient). */
export function similarity(one: string, other: string): number {
  const [ones, others] = [termsOf(one), termsOf(other)];
  if (ones.length + others.length === 0) return one === other ? 1 : 0;
  const unmatched = new Map<string, number>();
  for (const term of ones) unmatched.set(term, (unmatched.get(term) ?? 0) + 1);
  let shared = 0;
  for (const term of others) {
    const left = unmatched.get(term) ?? 0;
    if (left === 0) continue;
    unmatched.set(term, left - 1);
    shared++;
  }
  return (2 * shared) / (ones.length + others.length);
}
