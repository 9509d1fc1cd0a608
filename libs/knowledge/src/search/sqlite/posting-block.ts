import { inverseFrequency, termWeight } from '../bm25';

/**
 * Passages are indexed in blocks of consecutive rows. A write rewrites the blocks it touches, so there are no
 * tombstones to merge away and the statistics are always exact.
 */
export const BLOCK_ROWS = 256;

/** An inverted index of one block. Term `t` occurs `counts[p]` times in `slots[p]`, for `starts[t] <= p < starts[t+1]`. */
export interface PostingBlock {
  terms: Float64Array;
  starts: Uint32Array;
  /** By slot: the passage's length in terms, and its audience. Both are 0 for an empty slot. */
  lengths: Uint32Array;
  audiences: Uint32Array;
  slots: Uint8Array;
  counts: Uint8Array;
}

export interface BlockMember {
  audience: number;
  termCounts: Map<number, number>;
}

export const bytesOf = (array: ArrayBufferView): Buffer =>
  Buffer.from(array.buffer, array.byteOffset, array.byteLength);

export function encodeBlock({ terms, starts, lengths, audiences, slots, counts }: PostingBlock): Buffer {
  return Buffer.concat(
    [Uint32Array.of(terms.length, slots.length), terms, starts, lengths, audiences, slots, counts].map(bytesOf),
  );
}

export function decodeBlock(bytes: ArrayBuffer): PostingBlock {
  const [termCount = 0, postingCount = 0] = new Uint32Array(bytes, 0, 2);
  const after = (array: ArrayBufferView): number => array.byteOffset + array.byteLength;
  const terms = new Float64Array(bytes, 8, termCount);
  const starts = new Uint32Array(bytes, after(terms), termCount + 1);
  const lengths = new Uint32Array(bytes, after(starts), BLOCK_ROWS);
  const audiences = new Uint32Array(bytes, after(lengths), BLOCK_ROWS);
  const slots = new Uint8Array(bytes, after(audiences), postingCount);
  return { terms, starts, lengths, audiences, slots, counts: new Uint8Array(bytes, after(slots), postingCount) };
}

/** The block with some slots filled anew, or emptied (null). */
export function reviseBlock(old: PostingBlock | undefined, changes: Map<number, BlockMember | null>): PostingBlock {
  const lengths = old?.lengths.slice() ?? new Uint32Array(BLOCK_ROWS);
  const audiences = old?.audiences.slice() ?? new Uint32Array(BLOCK_ROWS);
  const pairsByTerm = new Map<number, number[]>();
  let postingCount = 0;
  const add = (term: number, slot: number, count: number): void => {
    const pairs = pairsByTerm.get(term);
    if (pairs) pairs.push(slot, count);
    else pairsByTerm.set(term, [slot, count]);
    postingCount++;
  };
  old?.terms.forEach((term, at) => {
    for (let posting = old.starts[at]!; posting < old.starts[at + 1]!; posting++) {
      if (!changes.has(old.slots[posting]!)) add(term, old.slots[posting]!, old.counts[posting]!);
    }
  });
  for (const [slot, member] of changes) {
    audiences[slot] = member?.audience ?? 0;
    lengths[slot] = 0;
    for (const [term, count] of member?.termCounts ?? []) {
      add(term, slot, Math.min(count, 255));
      lengths[slot] += count;
    }
  }

  const terms = Float64Array.from(pairsByTerm.keys()).sort();
  const starts = new Uint32Array(terms.length + 1);
  const slots = new Uint8Array(postingCount);
  const counts = new Uint8Array(postingCount);
  let posting = 0;
  terms.forEach((term, at) => {
    const pairs = pairsByTerm.get(term)!;
    for (let pair = 0; pair < pairs.length; pair += 2, posting++) {
      slots[posting] = pairs[pair]!;
      counts[posting] = pairs[pair + 1]!;
    }
    starts[at + 1] = posting;
  });
  return { terms, starts, lengths, audiences, slots, counts };
}

function postingsOf({ terms, starts }: PostingBlock, term: number): [from: number, to: number] {
  let low = 0;
  for (let high = terms.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (terms[middle]! < term) low = middle + 1;
    else high = middle;
  }
  return terms[low] === term ? [starts[low]!, starts[low + 1]!] : [0, 0];
}

/** The BM25 score of every slot of every block, one block after another. */
export function scoreBlocks(blocks: PostingBlock[], query: Map<number, number>): Float32Array {
  let passages = 0;
  let totalLength = 0;
  for (const { lengths } of blocks) {
    for (let slot = 0; slot < BLOCK_ROWS; slot++) {
      totalLength += lengths[slot]!;
      if (lengths[slot]! > 0) passages++;
    }
  }
  const perLength = passages / totalLength;
  const scores = new Float32Array(blocks.length * BLOCK_ROWS);
  for (const [term, repeats] of query) {
    const ranges = blocks.map((block) => postingsOf(block, term));
    const weight =
      repeats *
      inverseFrequency(
        passages,
        ranges.reduce((sum, [from, to]) => sum + to - from, 0),
      );
    ranges.forEach(([from, to], at) => {
      const { slots, counts, lengths } = blocks[at]!;
      for (let posting = from; posting < to; posting++) {
        const slot = slots[posting]!;
        scores[at * BLOCK_ROWS + slot]! += weight * termWeight(counts[posting]!, lengths[slot]! * perLength);
      }
    });
  }
  return scores;
}
