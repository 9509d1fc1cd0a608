// Sources of patterns, so that the engine and the canvas tell the words of an expression alike. They need the flag `u`.

const quoted = (mark: string): string =>
  String.raw`${mark}{3}(?:\\[^]|[^\\])*?${mark}{3}|${mark}(?:\\[^]|[^${mark}\\])*${mark}`;

/** A string, or a comment, which also ends where its placeholder does. */
export const EXPRESSION_TEXT = String.raw`${quoted('"')}|${quoted("'")}|//(?:(?!\}\}).)*`;
export const EXPRESSION_LETTER = String.raw`[\p{L}\p{M}\p{N}_]`;

const LETTER = EXPRESSION_LETTER;

/** A word that is no field, function or prefix of a string. Its hyphens may be subtractions. */
export const EXPRESSION_WORD = String.raw`(?=${LETTER})(?<!\.\??\s*|${LETTER})${LETTER}+(?:-${LETTER}+)*(?!${LETTER}|["']|\s*\()`;

/** An expression takes these for values, whatever nodes there are. */
export const isLiteralWord = (word: string): boolean => /^(true|false|null|in|[\d-]+)$/.test(word);
