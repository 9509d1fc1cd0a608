import { documentFormatOf, GearboxError, markedEncodingOf } from '@gearbox/contracts';
import PostalMime, { type Address, type Attachment } from 'postal-mime';
import { type Block, parsePlainText } from '../text/blocks';
import { readHtml } from './html';
import type { Parser, Source } from './parser';
import { refusal } from './refusal';

const named = (addresses: Address[] = []): string =>
  addresses
    .map(({ name, address, group }) => (group ? named(group) : name ? `${name} <${address}>` : address))
    .join(', ');

async function attachmentBlocks({ filename, mimeType, content }: Attachment, source: Source): Promise<Block[]> {
  const id = filename ?? mimeType;
  try {
    const { blocks, warnings = [] } = await source.parseAttachment({
      id,
      // Mail programs have names of their own for common formats.
      contentType: documentFormatOf(id) && !documentFormatOf(id, mimeType) ? '' : mimeType,
      bytes: Buffer.from(content as ArrayBuffer),
    });
    for (const warning of warnings) source.warn(`In the attachment "${id}": ${warning}`);
    // Its pages, sheets and slides are not the message's, so the attachment's name leads every heading.
    const below = blocks.map(({ page: _page, sheet: _sheet, slide: _slide, ...block }): Block =>
      block.kind === 'heading' ? { ...block, level: block.level + 1 } : block,
    );
    return [{ kind: 'heading', level: 1, text: `Attachment: ${id}` }, ...below];
  } catch (error) {
    if (!(error instanceof GearboxError) || !['invalid_document', 'limit_exceeded'].includes(error.code)) throw error;
    source.warn(`The attachment "${id}" was left out. ${error.message.replace(/ Gearbox reads .*/, '')}`);
    return [];
  }
}

export const parseEmail: Parser = async (source) => {
  // An editor's byte order mark would hide the headers.
  const message = markedEncodingOf(source.bytes) === 'utf-8' ? source.bytes.subarray(3) : source.bytes;
  const { subject, from, to, cc, headers, html, text = '', attachments } = await PostalMime.parse(message);
  const date = headers.find(({ key }) => key === 'date')?.value;
  const fields = Object.entries({
    From: named(from && [from]),
    To: named(to),
    Cc: named(cc),
    Date: date,
    Subject: subject,
  });
  const lines = fields.flatMap(([name, value]) => (value ? `${name}: ${value}` : []));
  if (lines.length === 0) throw refusal('The file is not an e-mail: it has no sender, recipient, date or subject.');
  let blocks: Block[] = [{ kind: 'paragraph', text: lines.join('\n') }];
  blocks = blocks.concat(html ? (await readHtml(html, source)).blocks : parsePlainText(text));
  for (const attachment of attachments) blocks = blocks.concat(await attachmentBlocks(attachment, source));
  return { title: subject, blocks };
};
