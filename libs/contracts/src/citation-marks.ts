const NUMBERS = String.raw`\d+(?:\s?[-–]\s?\d+)?`;

/** `[1]`, `[1, 2]`, `[1-3]` or `[^1]`, also in Chinese brackets. */
export const CITATION_MARK = new RegExp(String.raw`[[【]\^?${NUMBERS}(?:\s*[,，、]\s*${NUMBERS})*[\]】]`, 'g');

/** Past this, a range is a scale or a span of years. */
const LONGEST_RANGE = 50;

/** The numbers that a mark names. A range counts only if it lies within the passages, of which `last` is the highest. */
export function numbersInMark(mark: string, last: number): number[] {
  return [...new Set(mark.match(new RegExp(NUMBERS, 'g')))].flatMap((part) => {
    const [from = 0, to] = part.split(/\D+/).map(Number);
    if (to === undefined) return from;
    const isOfPassages = from >= 1 && to <= last && to - from < LONGEST_RANGE;
    return isOfPassages ? Array.from({ length: Math.max(0, to - from + 1) }, (_, index) => from + index) : [];
  });
}

export const citedNumbers = (text: string, last: number): number[] =>
  numbersInMark((text.match(CITATION_MARK) ?? []).join(), last);

/** Brackets in Markdown's code are no marks. */
export const MARKDOWN_CODE = /```.*?(?:```|$)|`[^`\n]*`/gs;
