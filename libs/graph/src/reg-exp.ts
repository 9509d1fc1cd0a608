/** Patterns from other languages escape any punctuation, as in `\_`, which JavaScript's Unicode mode refuses. */
const withPunctuationInHex = (pattern: string): string =>
  pattern.replace(/\\([ -/:-@[-`{-~])/g, (_escape, mark: string) => `\\x${mark.charCodeAt(0).toString(16)}`);

/** Outside Unicode mode `\p{L}` is plain letters, so that is only for what the mode refuses, such as a lone `{`. */
export function regExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(withPunctuationInHex(pattern), flags);
  } catch {
    return new RegExp(pattern, flags.replace('u', ''));
  }
}
