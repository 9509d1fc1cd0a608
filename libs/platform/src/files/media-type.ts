import { DOCUMENT_FORMATS, type DocumentFormat, documentFormatOf } from '@gearbox/contracts';

const UNKNOWN = 'application/octet-stream';
const HEAD_BYTES = 4096;
const TEXT_FORMATS: (DocumentFormat | undefined)[] = ['csv', 'email', 'json', 'markdown', 'html'];
/** Word and Excel once shared one container, so there only the name tells them apart. */
const OLD_OFFICE: Record<string, string> = { doc: 'application/msword', xls: 'application/vnd.ms-excel' };
/** Not every program writes the list of types by which an Office archive is known, but each has its main part. */
const OFFICE_PARTS: [part: string, format: DocumentFormat][] = [
  ['word/document.xml', 'docx'],
  ['xl/workbook.', 'workbook'],
  ['ppt/presentation.xml', 'pptx'],
];
const ALIASES: Record<string, string> = { 'image/apng': 'image/png' };
/** A server that makes a PDF often sends a blank line first, and every viewer passes over that. */
const PDF_START = /^(\xef\xbb\xbf)?\s*%PDF-/;

const TAB = 9;
const CARRIAGE_RETURN = 13;
const ESCAPE = 27;
const isControl = (byte: number): boolean => byte < TAB || (byte > CARRIAGE_RETURN && byte < 32 && byte !== ESCAPE);

/** Text is told first, since a sentence may begin as a format's signature does: "BM", or "MZ". */
function textTypeOf(bytes: Buffer, name: string): string | undefined {
  const head = bytes.subarray(0, HEAD_BYTES);
  const start = head.toString('latin1');
  const isUtf16 = /^(\xff\xfe|\xfe\xff)/.test(start);
  if ((!isUtf16 && head.some(isControl)) || start.startsWith('{\\rtf')) return undefined;
  if (/^(\xef\xbb\xbf)?\s*<(!doctype html|html)/i.test(start)) return 'text/html';
  const format = documentFormatOf(name);
  return format && TEXT_FORMATS.includes(format) ? DOCUMENT_FORMATS[format].types[0] : 'text/plain';
}

/** What a file is, by its bytes. Its name only chooses among formats whose bytes look alike. */
export async function mediaTypeOfBytes(bytes: Buffer, name: string): Promise<string> {
  if (PDF_START.test(bytes.toString('latin1', 0, HEAD_BYTES))) return 'application/pdf';
  const text = textTypeOf(bytes, name);
  if (text) return text;
  const { fileTypeFromBuffer } = await import('file-type');
  const { mime = UNKNOWN } = (await fileTypeFromBuffer(bytes).catch(() => undefined)) ?? {};
  if (mime === 'application/x-cfb') return OLD_OFFICE[name.slice(-3).toLowerCase()] ?? mime;
  const [, office] =
    (/zip$|macroenabled|slideshow$/i.test(mime) && OFFICE_PARTS.find(([part]) => bytes.includes(part))) || [];
  return (office && DOCUMENT_FORMATS[office].types[0]) ?? ALIASES[mime] ?? mime;
}
