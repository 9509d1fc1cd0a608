// The textbook settings, not fitted to any data set.
const K1 = 1.2;
const B = 0.75;

export const inverseFrequency = (passages: number, withTerm: number): number =>
  Math.log(1 + (passages - withTerm + 0.5) / (withTerm + 0.5));

/** `relativeLength` is the passage's length over the average one. */
export const termWeight = (count: number, relativeLength: number): number =>
  (count * (K1 + 1)) / (count + K1 * (1 - B + B * relativeLength));

/** A 52-bit hash, which a number holds exactly. Its low 32 bits are a hash too. */
function termId(term: string): number {
  let low = 0x811c9dc5;
  let high = 0x9e3779b9;
  for (let at = 0; at < term.length; at++) {
    const code = term.charCodeAt(at);
    low = Math.imul(low ^ code, 0x01000193);
    low ^= low >>> 15;
    high = Math.imul(high ^ code, 0x85ebca6b);
  }
  return (high >>> 12) * 2 ** 32 + (low >>> 0);
}

/** How often each term occurs, by term id. */
export function countTerms(terms: string[]): Map<number, number> {
  const counts = new Map<number, number>();
  for (const term of terms) {
    const id = termId(term);
    counts.set(id, (counts.get(id) ?? 0) + 1);
  }
  return counts;
}
