import { DOCUMENT_FORMATS, documentFormatOf } from '@gearbox/contracts';
import sniffEncoding from 'html-encoding-sniffer';
import { type ParsedDocument, parsePlainText } from '../text/blocks';
import { charsetOf, decodeText } from './decode';
import { type ImageResolver, parseHtml } from './html';
import { imageName, type ImageSink } from './images';
import { parseMarkdown } from './markdown';
import { refusal } from './refusal';

export interface UploadedFile {
  id: string;
  contentType: string;
  bytes: Buffer;
}

/** Decoders draw what they can of a picture that was cut short, so its end is looked for. */
function isTruncated(name: string, bytes: Buffer): boolean {
  if (name.endsWith('.png')) return !bytes.includes('IEND');
  if (!name.endsWith('.jpeg')) return false;
  // A thumbnail among the leading segments has an end marker of its own.
  let at = 2;
  while (at + 4 <= bytes.length && bytes[at] === 0xff && bytes[at + 1]! >= 0xe0) at += 2 + bytes.readUInt16BE(at + 2);
  return !bytes.includes('ffd9', at, 'hex');
}

async function parseImage(bytes: Buffer, keepImage: ImageSink): Promise<ParsedDocument> {
  const image = imageName(bytes);
  if (!image) throw refusal('The file is not a PNG, JPEG, WebP, GIF or BMP image.');
  if (isTruncated(image, bytes)) throw refusal('The image is truncated: its end is missing.');
  await keepImage(image, bytes);
  return { blocks: [{ kind: 'image', image, text: '', isScan: true }] };
}

async function withInlineImages(
  keepImage: ImageSink,
  parse: (resolve: ImageResolver) => ParsedDocument,
): Promise<ParsedDocument> {
  const images = new Map<string, Buffer>();
  const parsed = parse((source) => {
    const prefix = /^data:[^,]*;base64,/i.exec(source)?.[0];
    if (!prefix) return undefined;
    const bytes = Buffer.from(source.slice(prefix.length), 'base64');
    const name = imageName(bytes);
    if (name) images.set(name, bytes);
    return name;
  });
  for (const [name, bytes] of images) await keepImage(name, bytes);
  return parsed;
}

export async function parseFile(
  { id, contentType, bytes }: UploadedFile,
  keepImage: ImageSink,
): Promise<ParsedDocument> {
  if (bytes.length === 0) throw refusal('The file is empty.');
  const charset = charsetOf(contentType);
  switch (documentFormatOf(id, contentType)) {
    case 'pdf':
      return (await import('./pdf/pdf')).parsePdf(bytes, keepImage);
    case 'docx': {
      const html = await (await import('./docx')).docxToHtml(bytes);
      return withInlineImages(keepImage, (resolve) => parseHtml(html, resolve));
    }
    case 'html': {
      const encoding = sniffEncoding(bytes, { transportLayerEncodingLabel: charset, defaultEncoding: 'UTF-8' });
      return withInlineImages(keepImage, (resolve) => parseHtml(decodeText(bytes, encoding), resolve));
    }
    case 'markdown':
      return withInlineImages(keepImage, (resolve) => parseMarkdown(decodeText(bytes, charset), resolve));
    case 'text':
      return { blocks: parsePlainText(decodeText(bytes, charset)) };
    case 'image':
      return parseImage(bytes, keepImage);
    case undefined: {
      const extensions = Object.values(DOCUMENT_FORMATS).flatMap((format) => format.extensions);
      throw refusal(
        `Unsupported format: "${id}" was sent as ${contentType || 'no Content-Type'}. Gearbox reads ${extensions.join(', ')}; name the format in the Content-Type or the id's extension.`,
      );
    }
  }
}
