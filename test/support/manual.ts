import { marked } from 'marked';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './programs';

export const readPage = (page: string) => readFileSync(join(ROOT, page), 'utf8');

/** A page's fenced blocks in one language, in order. */
export function blocksOf(page: string, language: string) {
  return marked
    .lexer(readPage(page))
    .flatMap((token) => (token.type === 'code' && token.lang === language ? [token.text as string] : []));
}

export function blockWith(page: string, language: string, text: string) {
  const block = blocksOf(page, language).find((candidate) => candidate.includes(text));
  if (!block) throw new Error(`${page} has no ${language} block with ${text}`);
  return block;
}
