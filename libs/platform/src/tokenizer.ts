export interface Tokenizer {
  count(text: string): number;
}

// Byte-pair merging is quadratic in the length of an unbroken run, so long ones are counted in pieces.
const PIECE = /\S{1,200}|\s{1,200}/gu;
const LONG_RUN = /\S{201}|\s{201}/u;
const AS_PLAIN_TEXT = { disallowedSpecial: new Set<string>() };

let loading: Promise<Tokenizer> | undefined;

/** The vocabulary takes tens of megabytes, so it is loaded on first use. */
export function loadTokenizer(): Promise<Tokenizer> {
  loading ??= import('gpt-tokenizer/encoding/o200k_base').then(({ countTokens }) => ({
    count(text: string): number {
      let total = 0;
      let start = 0;
      if (LONG_RUN.test(text)) {
        for (const { 0: piece, index } of text.matchAll(PIECE)) {
          if (piece.length < 200) continue;
          total += countTokens(text.slice(start, index + piece.length), AS_PLAIN_TEXT);
          start = index + piece.length;
        }
      }
      return total + countTokens(text.slice(start), AS_PLAIN_TEXT);
    },
  }));
  return loading;
}
