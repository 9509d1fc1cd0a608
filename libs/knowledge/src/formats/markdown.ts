import { type JsonObject, splitFrontMatter } from '@gearbox/contracts';
import type { ParsedDocument } from '../text/blocks';
import { parseHtml, readHtml } from './html';
import { markdownToHtml } from './markdown-html';
import type { Parser } from './parser';

/** A document is worth reading even if its front matter is broken, which is then part of its text. */
function fieldsAndBody(source: string): { fields: JsonObject; body: string } {
  try {
    return splitFrontMatter(source, 'the document');
  } catch {
    return { fields: {}, body: source.trim() };
  }
}

/** The title is the front matter's, else the first heading if that is of the top level. */
const titleOf = ({ title }: JsonObject, parsed: ParsedDocument): string | undefined =>
  (typeof title === 'string' && title) || parsed.title;

/** Leaves its pictures out. */
export function parseMarkdown(text: string): ParsedDocument & { fields: JsonObject } {
  const { fields, body } = fieldsAndBody(text);
  const parsed = parseHtml(markdownToHtml(body));
  return { ...parsed, title: titleOf(fields, parsed), fields };
}

export const parseMarkdownFile: Parser = async (source) => {
  const { fields, body } = fieldsAndBody(source.text());
  const parsed = await readHtml(markdownToHtml(body), source);
  return { ...parsed, title: titleOf(fields, parsed) };
};
