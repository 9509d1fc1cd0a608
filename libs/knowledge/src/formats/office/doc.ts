import { messageOf } from '@gearbox/contracts';
import WordExtractor from 'word-extractor';
import { type Block, collapseSpaces } from '../../text/blocks';
import { isCompoundFile, isZip } from '../archive';
import type { Parser } from '../parser';
import { refusal } from '../refusal';
import { tableBlock } from '../tables';

const PLAIN_ONLY =
  'Only the plain text of an old Word file is read: automatic numbers, superscripts, strikes and pictures are lost. Save it as .docx to keep them.';

/** The library writes the word "undefined" for an optional hyphen, and leaves Word's code for a non-breaking one. */
const withHyphens = (text: string): string =>
  text.replace(/(?<=\p{L})undefined(?=\p{L})/gu, '').replaceAll('\x1e', '-');

/** The library ends each cell with a tab, and each row with a new line. */
function blocksOf(text: string): Block[] {
  return (text.match(/(?:.*\t\n){2,}|.+/g) ?? []).flatMap((part): Block | [] => {
    if (!part.trim()) return [];
    if (!part.includes('\n')) return { kind: 'paragraph', text: collapseSpaces(part) };
    return tableBlock(
      part
        .slice(0, -1)
        .split('\n')
        .map((row) => row.split('\t').map(collapseSpaces)),
    );
  });
}

export const parseDoc: Parser = async (source) => {
  const { bytes, id } = source;
  // Word opens RTF and .docx files under this name, so programs write them so.
  const actual = isZip(bytes) ? 'docx' : bytes.toString('latin1', 0, 5) === '{\\rtf' ? 'rtf' : undefined;
  if (actual) return source.parseAttachment({ id: `${id}.${actual}`, contentType: '', bytes });
  if (!isCompoundFile(bytes)) throw refusal('The file is not a Word document.');
  const document = await new WordExtractor().extract(bytes).catch((error: unknown) => {
    throw refusal(`The Word file is encrypted, damaged or older than Word 97: ${messageOf(error)}`, error);
  });
  source.warn(PLAIN_ONLY);
  const parts = [
    document.getHeaders(),
    document.getBody(),
    document.getTextboxes({ includeHeadersAndFooters: false }),
    document.getFootnotes(),
    document.getEndnotes(),
  ];
  return { blocks: parts.map(withHyphens).flatMap(blocksOf) };
};
