import {
  asText,
  type Citation,
  CITATION_MARK,
  type Json,
  mapStrings,
  MARKDOWN_CODE,
  numbersInMark,
} from '@gearbox/contracts';

const CODE_OR_MARK = new RegExp(`${MARKDOWN_CODE.source}| ?(${CITATION_MARK.source})`, 'gs');

/** An output as later turns' models read it. Each turn numbers its passages anew, so a repeated mark would cite another. */
export function rememberedAnswer(output: Json, citations: Citation[] = []): string {
  if (citations.length === 0) return asText(output);
  const cited = new Set(citations.map(({ n }) => n));
  const last = Math.max(...cited);
  const withoutMarks = (text: string): string =>
    text.replace(CODE_OR_MARK, (found, mark = '') =>
      numbersInMark(mark as string, last).some((n) => cited.has(n)) ? '' : found,
    );
  return asText(mapStrings(output, withoutMarks));
}
