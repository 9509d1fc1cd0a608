import type { Block } from '../../text/blocks';
import { joinLines } from '../lines';
import { isProse, type Row } from './reading-order';

/** A block with the size of its type, by which headings are told once the whole document is known. */
export type SizedBlock = Block & { size?: number };

/** In font sizes. */
const MAX_LINE_SPACING = 2.2;
const BULLET = /^(?:[•◦▪●·–*-]|\(?\d{1,2}[.)]|\[\d+\])$/;
const SECTION_NUMBER = /^\d+(?:\.\d+)*$/;
/** How many rows in a row may hold a label alone, with the table going on below them. */
const MAX_LABEL_ROWS = 3;

const sizeOf = (row: Row): number =>
  row.reduce((one, other) => (other.text.length > one.text.length ? other : one)).size;
const textOf = (row: Row): string => row.map(({ text }) => text).join(' ');
const hasCells = (row: Row): boolean => row.length > (BULLET.test(row[0]!.text) ? 2 : 1);
const spacing = (above: Row, below: Row): number => (below[0]!.y - above[0]!.y) / sizeOf(below);

/** The fullest row sets the columns, and each cell goes under the nearest, so that gaps do not shift values. */
function tableOf(rows: Row[]): Block {
  const columns = rows.reduce((one, other) => (other.length > one.length ? other : one));
  const aligned = rows.map((row) => {
    const cells = columns.map((): string[] => []);
    for (const { text, left, right } of row) {
      const overlaps = columns.map((column) => Math.min(right, column.right) - Math.max(left, column.left));
      cells[overlaps.indexOf(Math.max(...overlaps))]!.push(text);
    }
    return cells.map((cell) => joinLines(cell, ''));
  });
  return { kind: 'table', rows: aligned };
}

/** Which rows belong to tables: rows of cells that come together, and the short labels between them. */
function tableRowsOf(rows: Row[]): Set<Row> {
  const members = new Set<Row>();
  let above: number | undefined;
  rows.forEach((row, at) => {
    const isNumberedHeading =
      row.length === 2 && SECTION_NUMBER.test(row[0]!.text) && at > 0 && spacing(rows[at - 1]!, row) > MAX_LINE_SPACING;
    if (hasCells(row) && !isNumberedHeading) {
      if (above !== undefined && at - above <= MAX_LABEL_ROWS + 1)
        for (const member of rows.slice(above, at + 1)) members.add(member);
      above = at;
    } else if (row.some(isProse)) above = undefined;
  });
  return members;
}

function carriesOn(above: Row, row: Row, usualSpacing: number): boolean {
  const isIndented = row[0]!.left - above[0]!.left > sizeOf(row) * 0.8 && /[.!?:。！？]$/.test(textOf(above));
  return (
    Math.abs(sizeOf(above) - sizeOf(row)) < 0.6 &&
    spacing(above, row) < Math.min(usualSpacing * 1.25, MAX_LINE_SPACING) &&
    !isIndented &&
    !/^[•◦▪●]/.test(textOf(row))
  );
}

/** Groups the rows of one region into paragraphs and tables. */
export function regionBlocks(rows: Row[], pageText: string): SizedBlock[] {
  const spacings = rows.slice(1).map((row, at) => spacing(rows[at]!, row));
  const usualSpacing = Math.max(1.1, spacings.sort((one, other) => one - other)[spacings.length >> 2] ?? 0);
  const tableRows = tableRowsOf(rows);
  const groups: { isTable: boolean; rows: Row[] }[] = [];
  rows.forEach((row, at) => {
    const isTable = tableRows.has(row);
    const group = groups.at(-1);
    if (group?.isTable === isTable && (isTable || carriesOn(rows[at - 1]!, row, usualSpacing))) group.rows.push(row);
    else groups.push({ isTable, rows: [row] });
  });
  return groups.map(({ isTable, rows: members }) =>
    isTable
      ? tableOf(members)
      : {
          kind: 'paragraph',
          text: joinLines(members.map(textOf), pageText),
          size: Math.round(sizeOf(members[0]!) * 2) / 2,
        },
  );
}

/** A short paragraph in larger type than most of the text is a heading, and the larger, the higher. */
export function markHeadings(blocks: SizedBlock[]): Block[] {
  const characters = new Map<number, number>();
  for (const block of blocks) {
    if (block.kind === 'paragraph' && block.size)
      characters.set(block.size, (characters.get(block.size) ?? 0) + block.text.length);
  }
  const [bodySize = 0] = [...characters].sort((one, other) => other[1] - one[1])[0] ?? [];
  const headingSizes = [...characters.keys()]
    .filter((size) => size > bodySize * 1.09)
    .sort((one, other) => other - one);
  return blocks.map(({ size = 0, ...block }) => {
    const level = headingSizes.indexOf(size) + 1;
    const isHeading =
      level > 0 && block.kind === 'paragraph' && block.text.length <= 150 && /\p{L}{2}/u.test(block.text);
    return isHeading ? { ...block, kind: 'heading', level } : block;
  });
}
