import { charsetOf, DOCUMENT_FORMATS, type DocumentFormat, documentFormatOf } from '@gearbox/contracts';
import type { ParsedDocument } from '../text/blocks';
import { decodeText } from './decode';
import type { ImageSink } from './images';
import type { Parser, UploadedFile } from './parser';
import { refusal } from './refusal';

const MAX_ATTACHMENT_DEPTH = 5;

/** Each is loaded on first use. */
const PARSERS: Record<DocumentFormat, () => Promise<Parser>> = {
  pdf: async () => (await import('./pdf/pdf')).parsePdf,
  docx: async () => (await import('./office/docx')).parseDocx,
  doc: async () => (await import('./office/doc')).parseDoc,
  rtf: async () => (await import('./office/rtf')).parseRtf,
  workbook: async () => (await import('./office/workbook')).parseWorkbook,
  pptx: async () => (await import('./office/pptx')).parsePptx,
  opendocument: async () => (await import('./office/open-document')).parseOpenDocument,
  csv: async () => (await import('./csv')).parseCsv,
  epub: async () => (await import('./epub')).parseEpub,
  email: async () => (await import('./email')).parseEmail,
  json: async () => (await import('./json')).parseJsonFile,
  markdown: async () => (await import('./markdown')).parseMarkdownFile,
  html: async () => (await import('./html')).parseHtmlFile,
  text: async () => (await import('./plain-text')).parseTextFile,
  image: async () => (await import('./picture')).parsePicture,
};

export async function parseFile(file: UploadedFile, keepImage: ImageSink, depth = 0): Promise<ParsedDocument> {
  const { id, contentType, bytes } = file;
  if (bytes.length === 0) throw refusal('The file is empty.');
  if (depth > MAX_ATTACHMENT_DEPTH) throw refusal('Attachments are nested too deeply.');
  const format = documentFormatOf(id, contentType);
  if (!format) {
    const extensions = Object.values(DOCUMENT_FORMATS).flatMap((known) => known.extensions);
    throw refusal(
      `Unsupported format: "${id}" was sent as ${contentType || 'no Content-Type'}. Gearbox reads ${extensions.join(', ')}; name the format in the Content-Type or the id's extension.`,
    );
  }
  const warnings = new Set<string>();
  const parser = await PARSERS[format]();
  const parsed = await parser({
    ...file,
    keepImage,
    text: () => decodeText(bytes, charsetOf(contentType), file.encodingAdvice),
    warn: (message) => void warnings.add(message),
    parseAttachment: (attachment) => parseFile(attachment, keepImage, depth + 1),
  });
  return { ...parsed, warnings: [...new Set([...warnings, ...(parsed.warnings ?? [])])] };
}
