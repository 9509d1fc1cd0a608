import { CFB, type WorkBook } from '@e965/xlsx';
import { type Archive, isCompoundFile } from '../archive';
import { hasStruckFont } from './cell-fonts';

/** What the library passes over without a word. */
interface Unread {
  drawings: boolean;
  strikes: boolean;
}

interface CompoundFiles {
  read(bytes: Buffer, options: { type: 'buffer' }): unknown;
  find(container: unknown, name: string): { content: Uint8Array } | null;
}

// The records of an .xls file and their fields, from [MS-XLS].
const RECORDS = { font: 0x31, object: 0x5d, substream: 0x809 };
const STRIKE_FLAG = 0x08;
const CHART_SUBSTREAM = 0x20;
/** Rectangles, ovals, charts, text boxes, pictures and other shapes, but not notes or the buttons of a filter. */
const DRAWN_OBJECTS = [0x02, 0x03, 0x05, 0x06, 0x08, 0x1e];

function unreadInRecords(bytes: Buffer): Unread {
  const files = CFB as CompoundFiles;
  const container = files.read(bytes, { type: 'buffer' });
  const stream = Buffer.from((files.find(container, '/Workbook') ?? files.find(container, '/Book'))?.content ?? []);
  const wordAt = (at: number): number => (at + 2 <= stream.length ? stream.readUInt16LE(at) : 0);
  const unread = { drawings: false, strikes: false };
  for (let at = 0; at < stream.length; at += 4 + wordAt(at + 2)) {
    const [type, data] = [wordAt(at), at + 4];
    if (type === RECORDS.font) unread.strikes ||= (wordAt(data + 2) & STRIKE_FLAG) !== 0;
    if (type === RECORDS.object) unread.drawings ||= DRAWN_OBJECTS.includes(wordAt(data + 4));
    if (type === RECORDS.substream) unread.drawings ||= wordAt(data + 2) === CHART_SUBSTREAM;
  }
  return unread;
}

function unreadInArchive(archive: Archive, workbook: WorkBook): Unread {
  const content = archive.bytes('content.xml')?.toString() ?? '';
  // Some programs write an empty drawing for every sheet.
  const hasTextBox = [...archive.files.keys()].some(
    (name) => name.startsWith('xl/drawings/') && archive.bytes(name)!.includes('<a:t>'),
  );
  return {
    drawings:
      hasTextBox ||
      archive.has(/^(xl\/(media|charts|diagrams|embeddings)|Pictures|Object \d+)\/./) ||
      /<draw:(frame|custom-shape)\b/.test(content),
    strikes:
      /text-line-through-style="(?!none)/.test(content) ||
      (archive.has(/^xl\/workbook\.bin$/) && hasStruckFont(workbook)),
  };
}

/** `archive` has the workbook's drawings and its `content.xml` inflated. */
export function workbookWarnings(bytes: Buffer, archive: Archive | undefined, workbook: WorkBook): string[] {
  if (!archive && !isCompoundFile(bytes)) return [];
  const { drawings, strikes } = archive ? unreadInArchive(archive, workbook) : unreadInRecords(bytes);
  return [
    drawings && "The workbook's pictures, charts and text boxes were left out.",
    strikes && 'Struck-out cells are read like any other. Save the workbook as .xlsx to leave them out.',
  ].filter((warning) => warning !== false);
}
