/** Patterns from other languages write escapes such as `\_`, which JavaScript takes only outside its Unicode mode. */
export function regExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern, flags.replace('u', ''));
  }
}
