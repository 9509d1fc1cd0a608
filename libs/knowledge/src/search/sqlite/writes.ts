import { randomUUID } from 'node:crypto';
import { passageTerms } from '../../text/analyser';
import { countTerms } from '../bm25';
import { checkDimensions, type DocumentVersion, type IndexEntry, searchableText } from '../search-index';
import type { IndexFile } from './index-file';
import { BLOCK_ROWS, type BlockMember, bytesOf, decodeBlock, encodeBlock, reviseBlock } from './posting-block';

/** By row: the passage that is now there, or null. */
type Changes = Map<number, BlockMember | null>;

function reviseBlocks(file: IndexFile, changes: Changes): void {
  const byBlock = new Map<number, Changes>();
  for (const [row, member] of changes) {
    const id = Math.floor(row / BLOCK_ROWS);
    byBlock.set(id, (byBlock.get(id) ?? (new Map() as Changes)).set(row % BLOCK_ROWS, member));
  }
  for (const [id, slots] of byBlock) {
    const old = file.blob('SELECT postings FROM blocks WHERE id = ?', id);
    const block = reviseBlock(old && decodeBlock(old), slots);
    if (block.terms.length === 0) file.run('DELETE FROM blocks WHERE id = ?', id);
    else file.run('REPLACE INTO blocks VALUES (?, ?, ?)', id, randomUUID(), encodeBlock(block));
  }
}

function removeRows(file: IndexFile, changes: Changes, condition: string, ...values: (string | number)[]): void {
  const rows = file.rows<[number, string | null]>(`SELECT id, digest FROM passages WHERE ${condition}`, ...values);
  for (const [row, digest] of rows) {
    file.run('DELETE FROM passages WHERE id = ?', row);
    if (digest !== null) file.run('DELETE FROM vectors WHERE rowid = ?', BigInt(row));
    changes.set(row, null);
  }
}

function audienceOf(file: IndexFile, groups: string[]): number {
  if (groups.length === 0) return 0;
  const key = JSON.stringify(groups.toSorted());
  const [known] = file.column<number>('SELECT id FROM audiences WHERE groups = ?', key);
  return known ?? file.run('INSERT INTO audiences (groups) VALUES (?)', key);
}

function createVectorTable(file: IndexFile, dimensions: number): number {
  file.run(`CREATE VIRTUAL TABLE vectors USING vec0(vector float[${dimensions}], audience integer, chunk_size=256)`);
  file.run('INSERT INTO vector_size VALUES (?)', dimensions);
  return dimensions;
}

/** Between vectors of length one, distance orders as cosine does, and sqlite-vec computes it faster. */
export function unitVector(vector: Float32Array): Buffer {
  const length = Math.sqrt(vector.reduce((sum, value) => sum + value * value, 0)) || 1;
  return bytesOf(vector.map((value) => value / length));
}

export function put(file: IndexFile, entries: IndexEntry[]): void {
  const analysed = entries.map((entry) => ({ ...entry, termCounts: countTerms(passageTerms(searchableText(entry))) }));
  file.write(() => {
    const changes: Changes = new Map();
    let dimensions = file.dimensions();
    for (const { groups, embedding, termCounts, ...passage } of analysed) {
      const key = [passage.documentId, passage.version, passage.position];
      removeRows(file, changes, 'document = ? AND version = ? AND position = ?', ...key);
      const audience = audienceOf(file, groups);
      const row = file.run(
        'INSERT INTO passages (document, version, position, digest, content) VALUES (?, ?, ?, ?, ?)',
        ...key,
        embedding?.digest ?? null,
        JSON.stringify(passage),
      );
      changes.set(row, { audience, termCounts });
      if (!embedding) continue;
      dimensions ??= createVectorTable(file, embedding.vector.length);
      checkDimensions(dimensions, embedding.vector);
      // Numbers are bound as floats, which sqlite-vec refuses for integer columns.
      file.run(
        'INSERT INTO vectors (rowid, vector, audience) VALUES (?, ?, ?)',
        BigInt(row),
        unitVector(embedding.vector),
        BigInt(audience),
      );
    }
    reviseBlocks(file, changes);
  });
}

export function removeBelow(file: IndexFile, floors: DocumentVersion[]): void {
  file.write(() => {
    const changes: Changes = new Map();
    for (const { documentId, version } of floors) {
      removeRows(file, changes, 'document = ? AND version < ?', documentId, version);
    }
    reviseBlocks(file, changes);
  });
}
