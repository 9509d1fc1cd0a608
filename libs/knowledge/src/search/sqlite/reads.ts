import { LRUCache } from 'lru-cache';
import { queryTerms } from '../../text/analyser';
import { countTerms } from '../bm25';
import { checkDimensions, type Match, type Passage, type SearchScope } from '../search-index';
import type { IndexFile } from './index-file';
import { BLOCK_ROWS, decodeBlock, type PostingBlock, scoreBlocks } from './posting-block';
import { unitVector } from './writes';

/** The most neighbours that sqlite-vec returns. */
const MAX_NEIGHBOURS = 4096;

type Scored = [row: number, score: number];

/** Every rewrite of a block changes its stamp, so another process's write is seen at once. */
const cachedBlocks = new LRUCache<string, { stamp: string; block: PostingBlock }>({
  maxSize: 256 * 1024 * 1024,
  sizeCalculation: ({ block }) => block.terms.buffer.byteLength,
});

function loadBlock(file: IndexFile, id: number, stamp: string): PostingBlock {
  const key = `${file.path}:${id}`;
  let cached = cachedBlocks.get(key);
  if (cached?.stamp !== stamp) {
    cached = { stamp, block: decodeBlock(file.blob('SELECT postings FROM blocks WHERE id = ?', id)!) };
    cachedBlocks.set(key, cached);
  }
  return cached.block;
}

/** Undefined when the reader may see every audience. */
function audiencesOf(file: IndexFile, { groups }: SearchScope): number[] | undefined {
  if (!groups) return undefined;
  const shared = file.column<number>(
    `SELECT DISTINCT audiences.id FROM audiences, json_each(groups) AS member
     WHERE member.value IN (SELECT value FROM json_each(?))`,
    JSON.stringify(groups),
  );
  return [0, ...shared];
}

function excludedRows(file: IndexFile, { excluded = [] }: SearchScope): Set<number> {
  const sql = 'SELECT id FROM passages WHERE document = ? AND version = ?';
  return new Set(excluded.flatMap(({ documentId, version }) => file.column<number>(sql, documentId, version)));
}

function matchesOf(file: IndexFile, scored: Scored[]): Match[] {
  const contents = new Map(
    file.rows<[number, string]>(
      'SELECT id, content FROM passages WHERE id IN (SELECT value FROM json_each(?))',
      JSON.stringify(scored.map(([row]) => row)),
    ),
  );
  return scored.map(([row, score]) => ({ ...(JSON.parse(contents.get(row)!) as Passage), score }));
}

const bestOf = (scored: Scored[], limit: number): Scored[] =>
  scored.sort((one, other) => other[1] - one[1]).slice(0, limit);

export function matchKeywords(file: IndexFile, query: string, scope: SearchScope): Match[] {
  return file.read(() => {
    const stamps = file.rows<[number, string]>('SELECT id, stamp FROM blocks');
    const blocks = stamps.map(([id, stamp]) => loadBlock(file, id, stamp));
    const scores = scoreBlocks(blocks, countTerms(queryTerms(query)));
    const audiences = audiencesOf(file, scope);
    const allowed = audiences && new Set(audiences);
    const excluded = excludedRows(file, scope);
    let best: Scored[] = [];
    let toBeat = 0;
    for (let at = 0; at < scores.length; at++) {
      if (scores[at]! <= toBeat) continue;
      const [block, slot] = [Math.floor(at / BLOCK_ROWS), at % BLOCK_ROWS];
      const row = stamps[block]![0] * BLOCK_ROWS + slot;
      if (excluded.has(row) || (allowed && !allowed.has(blocks[block]!.audiences[slot]!))) continue;
      if (best.push([row, scores[at]!]) < scope.limit * 2) continue;
      best = bestOf(best, scope.limit);
      toBeat = best.at(-1)![1];
    }
    return matchesOf(file, bestOf(best, scope.limit));
  });
}

export function matchVector(file: IndexFile, vector: Float32Array, scope: SearchScope): Match[] {
  return file.read(() => {
    const dimensions = file.dimensions();
    if (dimensions === undefined) return [];
    checkDimensions(dimensions, vector);
    const audiences = audiencesOf(file, scope);
    const excluded = excludedRows(file, scope);
    const conditions = ['vector MATCH ?', 'k = ?'];
    const lists: number[][] = [];
    if (audiences) {
      conditions.push('audience IN (SELECT value FROM json_each(?))');
      lists.push(audiences);
    }
    // Asking for more neighbours is far cheaper than listing every row that is allowed, so it is done while it can be.
    const asksForMore = scope.limit + excluded.size <= MAX_NEIGHBOURS;
    if (!asksForMore) {
      conditions.push('rowid IN (SELECT id FROM passages WHERE id NOT IN (SELECT value FROM json_each(?)))');
      lists.push([...excluded]);
    }
    const nearest = file.rows<Scored>(
      `SELECT rowid, distance FROM vectors WHERE ${conditions.join(' AND ')}`,
      unitVector(vector),
      BigInt(scope.limit + (asksForMore ? excluded.size : 0)),
      ...lists.map((list) => JSON.stringify(list)),
    );
    const cosines = nearest
      .filter(([row]) => !excluded.has(row))
      .map(([row, distance]): Scored => [row, 1 - distance ** 2 / 2]);
    return matchesOf(file, bestOf(cosines, scope.limit));
  });
}

export function findVectors(file: IndexFile, digests: string[]): Map<string, Float32Array> {
  return file.read(() => {
    const rows = file.rows<[string, number]>(
      'SELECT digest, min(id) FROM passages WHERE digest IN (SELECT value FROM json_each(?)) GROUP BY digest',
      JSON.stringify(digests),
    );
    const sql = 'SELECT vector FROM vectors WHERE rowid = ?';
    return new Map(rows.map(([digest, row]) => [digest, new Float32Array(file.blob(sql, BigInt(row))!)]));
  });
}
