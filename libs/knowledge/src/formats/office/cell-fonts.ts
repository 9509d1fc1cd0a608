import { type CellObject, utils, type WorkBook } from '@e965/xlsx';
import type { Element } from 'domhandler';
import { Archive } from '../archive';
import { childrenOf, escapeMarkup, localName, parseXml, textOf } from '../xml';
import { isSymbolFont, shownIn } from './symbol-fonts';

interface Font {
  name?: string;
  strike?: number | boolean;
  vertAlign?: string;
}

/** What the library gives and does not declare. */
interface Styled {
  Styles?: { Fonts?: Font[]; CellXf?: { fontId?: number }[] };
}

/** A cell's tag, and its text if that is not in the shared strings. */
const CELL = /(<(?:\w+:)?c\s[^>]*>)(?:\s*<(?:\w+:)?is>(.*?)<\/(?:\w+:)?is>)?/gs;
const TAGS: Record<string, string> = { superscript: 'sup', subscript: 'sub' };

export const hasStruckFont = (workbook: WorkBook): boolean =>
  (workbook as Styled).Styles?.Fonts?.some(({ strike }) => strike) ?? false;

const changesMeaning = ({ strike, name }: Font): boolean => Boolean(strike) || isSymbolFont(name);
const isRich = (cell: CellObject | undefined): boolean => cell?.h?.includes('<span') ?? false;
const childNamed = (parent: Element, name: string): Element | undefined =>
  childrenOf(parent).find((child) => localName(child) === name);

/** Excel writes a control character as _x000D_. */
const storedTextOf = (run: Element): string =>
  textOf(childNamed(run, 't')).replace(/_x([\da-f]{4})_/gi, (_, code: string) =>
    String.fromCharCode(parseInt(code, 16)),
  );

function ownFontOf(run: Element): Font | undefined {
  const properties = childNamed(run, 'rPr');
  if (!properties) return undefined;
  const [name, strike, vertAlign] = ['rFont', 'strike', 'vertAlign'].map((tag) => childNamed(properties, tag)?.attribs);
  return { name: name?.val, strike: strike && !['0', 'false'].includes(strike.val ?? ''), vertAlign: vertAlign?.val };
}

/** Only a run that has no font of its own takes the cell's. The library's HTML names no font, and escapes nothing. */
function applyFonts(cell: CellObject, cellFont: Font, richText: string): void {
  const runs = childrenOf(parseXml(richText))
    .filter((element) => localName(element) === 'r')
    .map((run) => ({ stored: storedTextOf(run), font: ownFontOf(run) ?? cellFont }));
  const parts = (runs.length > 0 ? runs : [{ stored: cell.w ?? '', font: cellFont }]).map(({ stored, font }) => {
    // A number's format may draw a sign in its place.
    const isText = cell.t === 's' || (cell.t === 'n' && !/\d/.test(stored));
    const text = isText ? shownIn(font.name, stored) : stored;
    const tag = font.strike ? 's' : TAGS[font.vertAlign ?? ''];
    return { text, tag, html: tag ? `<${tag}>${escapeMarkup(text)}</${tag}>` : escapeMarkup(text) };
  });
  cell.w = parts.map(({ text }) => text).join('');
  cell.h = parts.map(({ html }) => html).join('');
  if (parts.every(({ tag }) => tag === 's')) delete cell.l;
}

/** The library reads the fonts of an `.xlsx` file, but does not tell which cell has which. The sheets' own markup does. */
export function applyCellFonts(bytes: Buffer, workbook: WorkBook): void {
  const { Fonts = [], CellXf = [] } = (workbook as Styled).Styles ?? {};
  const fonts = CellXf.map(({ fontId = 0 }) => Fonts[fontId] ?? {});
  const sheets = workbook.SheetNames.map(
    (name) => (workbook.Sheets[name]?.['!data'] ?? []) as (CellObject[] | undefined)[],
  );
  if (!fonts.some(changesMeaning) && !sheets.some((rows) => rows.some((cells) => cells?.some(isRich)))) return;
  const archive = Archive.open(bytes, '.xlsx', (name) => /\.(xml|rels)$/.test(name));
  const parts = archive.relationships('xl/workbook.xml');
  sheets.forEach((rows, at) => {
    const { id = '' } = (workbook.Workbook?.Sheets?.[at] ?? {}) as { id?: string };
    const markup = archive.bytes(parts.get(id)?.target ?? '')?.toString() ?? '';
    for (const [, tag = '', inlineText] of markup.matchAll(CELL)) {
      const font = fonts[Number(/\ss=["'](\d+)/.exec(tag)?.[1] ?? 0)] ?? {};
      const { r: row, c: column } = utils.decode_cell(/\sr=["'](\w+)/.exec(tag)?.[1] ?? '');
      const cell = rows[row]?.[column];
      if (cell && (changesMeaning(font) || isRich(cell))) applyFonts(cell, font, inlineText ?? String(cell.r ?? ''));
    }
  });
}
