import { type CellObject, read, type WorkBook, type WorkSheet } from '@e965/xlsx';
import { messageOf } from '@gearbox/contracts';
import { type Block, collapseSpaces, listed } from '../../text/blocks';
import { Archive, isCompoundFile, isZip } from '../archive';
import { gridBlocks } from '../grid';
import { parseHtml } from '../html';
import { addressNote } from '../inline';
import type { Parser, Source } from '../parser';
import { refusal } from '../refusal';
import { childrenOf, parseXml } from '../xml';
import { applyCellFonts } from './cell-fonts';
import { workbookWarnings } from './workbook-warnings';

const INSPECTED = /^(content|xl\/drawings\/[^/]+)\.xml$/;
const MEANINGFUL_FORMAT = /<(?:sup|sub|s)>|line-through|vertical-align/;

/** As the sheet shows it, but for a long number with no format, which would be cut to 1.23457E+11. */
function shownText({ t: type, v: value, w: shown, z: format, h: html }: CellObject, source: Source): string {
  if (!html || !MEANINGFUL_FORMAT.test(html)) {
    const isCut = type === 'n' && (format ?? 'General') === 'General' && /E\+/.test(shown ?? '');
    return isCut ? String(value) : collapseSpaces(shown ?? (type === 'z' ? '' : String(value ?? '')));
  }
  const { blocks, warnings = [] } = parseHtml(html);
  for (const warning of warnings) source.warn(warning);
  return collapseSpaces(blocks.map((block) => ('text' in block ? block.text : '')).join(' '));
}

function cellText(cell: CellObject | undefined, sheet: string, source: Source): string {
  if (!cell) return '';
  if (cell.f && (cell.v === undefined || cell.t === 'z')) {
    source.warn(`The sheet "${sheet}" has formulas with no stored result. Open the file and save it again.`);
    return `=${cell.f}`;
  }
  const text = shownText(cell, source);
  const notes = (cell.c ?? []).map(({ t: note }) => ` (note: ${collapseSpaces(note)})`);
  return (text + addressNote(text, cell.l?.Target) + notes.join('')).trim();
}

function rowsOf(sheet: WorkSheet, name: string, source: Source): string[][] {
  const data = (sheet['!data'] ?? []) as (CellObject[] | undefined)[];
  const rows = Array.from(data, (cells = []) => Array.from(cells, (cell) => cellText(cell, name, source)));
  const width = rows.reduce((most, row) => Math.max(most, row.length), 0);
  for (const { s: start, e: end } of sheet['!merges'] ?? []) {
    const text = rows[start.r]?.[start.c];
    if (!text) continue;
    // A merged cell that is alone in its row is a title or a note, not a value of each column.
    const isAlone = rows[start.r]!.filter(Boolean).length === 1;
    const isOverHeader = isAlone && start.c > 0 && end.c > start.c;
    const last = isAlone && !isOverHeader ? start.c : Math.min(end.c, width - 1);
    // It is a value all the same if it reaches down beside other values.
    const covered = rows.slice(start.r, end.r + 1);
    for (const row of isAlone ? covered.filter((cells) => cells.some(Boolean)) : covered)
      for (let column = start.c; column <= last; column++) row[column] = text;
  }
  return rows;
}

/** Stubs show the formulas that have no result. In OpenDocument they would also fill a million styled, empty rows. */
function open({ bytes }: Source, sheetStubs: boolean): WorkBook {
  try {
    // The date format that follows the reader's locale is shown in a form that no locale misreads.
    return read(bytes, { dense: true, cellNF: true, sheetStubs, dateNF: 'yyyy-mm-dd' });
  } catch (error) {
    if (error instanceof RangeError) throw error;
    throw refusal(`The workbook is encrypted, truncated or damaged: ${messageOf(error)}`, error);
  }
}

/** The library does not tell which sheets of an OpenDocument file are hidden. Their styles do. */
function hiddenByStyle(content: string): string[] {
  const tags = (name: string): string[] =>
    content.match(new RegExp(`<${name} [^>]*>(?:\\s*<style:table-properties [^>]*>)?`, 'g')) ?? [];
  const attributesOf = (tag: string): Record<string, string> => childrenOf(parseXml(tag))[0]!.attribs;
  const styles = tags('style:style')
    .filter((tag) => tag.includes('table:display="false"'))
    .map((tag) => attributesOf(tag)['style:name']);
  return tags('table:table')
    .map(attributesOf)
    .flatMap((sheet) => (styles.includes(sheet['table:style-name']) ? sheet['table:name']! : []));
}

export const parseWorkbook: Parser = (source) => {
  const { bytes, id } = source;
  if (!isZip(bytes) && !isCompoundFile(bytes)) {
    if (/\.(xls[xmb]|ods)$/i.test(id)) throw refusal('The file is not a workbook.');
    // Many programs export a web page or a CSV file under the name .xls.
    const text = source.text();
    const contentType = source.contentType.replace(/^[^;]*/, /<table/i.test(text) ? 'text/html' : 'text/csv');
    if (!text.includes('office:spreadsheet') || /<html/i.test(text))
      return source.parseAttachment({ id, contentType, bytes });
  }
  const archive = isZip(bytes) ? Archive.open(bytes, '.xlsx', (name) => INSPECTED.test(name)) : undefined;
  const workbook = open(source, archive?.has(/^xl\//) ?? false);
  for (const warning of workbookWarnings(bytes, archive, workbook)) source.warn(warning);
  if (archive?.has(/^xl\/workbook\.xml$/)) applyCellFonts(bytes, workbook);
  const styledHidden = hiddenByStyle(archive?.bytes('content.xml')?.toString() ?? '');
  const hidden = workbook.SheetNames.filter(
    (name, at) => workbook.Workbook?.Sheets?.[at]?.Hidden || styledHidden.includes(name),
  );
  if (hidden.length > 0) source.warn(`Hidden sheets were left out: ${listed(hidden)}.`);
  const blocks = workbook.SheetNames.filter((name) => !hidden.includes(name)).flatMap((sheet) => {
    if (!workbook.Sheets[sheet]) source.warn(`The sheet "${sheet}" is damaged, and was left out.`);
    const found = gridBlocks(rowsOf(workbook.Sheets[sheet] ?? {}, sheet, source), (message) => source.warn(message));
    const heading: Block[] = found.length > 0 ? [{ kind: 'heading', level: 1, text: sheet }] : [];
    return heading.concat(found).map((block) => ({ ...block, sheet }));
  });
  return { blocks };
};
