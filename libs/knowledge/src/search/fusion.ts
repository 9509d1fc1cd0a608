/** The constant of reciprocal rank fusion, as its authors set it. */
const RANK_OFFSET = 60;

/** Merges rankings whose scores cannot be compared. A ranking on its own keeps its scores. */
export function fuse<Item extends { score: number }>(rankings: Item[][], keyOf: (item: Item) => string): Item[] {
  const filled = rankings.filter((ranking) => ranking.length > 0);
  if (filled.length <= 1) return filled[0] ?? [];
  const fused = new Map<string, Item>();
  for (const ranking of filled) {
    ranking.forEach((item, rank) => {
      const key = keyOf(item);
      fused.set(key, { ...item, score: (fused.get(key)?.score ?? 0) + 1 / (RANK_OFFSET + rank + 1) });
    });
  }
  return [...fused.values()].sort(byScore);
}

export const byScore = (one: { score: number }, other: { score: number }): number => other.score - one.score;
