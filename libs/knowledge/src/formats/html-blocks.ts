import { type AnyNode, type Element, isTag, isText } from 'domhandler';
import { DomUtils } from 'htmlparser2';
import { type Block, collapseSpaces } from '../text/blocks';
import { equationText } from './equation';
import { addressNote, STRUCK_OUT, subscript, superscript } from './inline';
import { formatNumber } from './numbering';
import { type SpanningCell, spanningTable } from './tables';

/** Gives the stored name of the picture at `source`, or nothing if it is not kept. */
export type ImageResolver = (source: string) => string | undefined;

const DEEPEST_INDENT = 8;

const names = (list: string): Set<string> => new Set(list.split(/\s+/));
const NOT_CONTENT = names('title script style noscript template nav svg iframe select textarea dialog');
const NOT_CONTENT_ROLES = names('navigation banner contentinfo search menu menubar');
const BLOCKS = names(`address article aside blockquote body caption center dd details div dl dt fieldset figcaption
  figure footer form header hr legend li main ol p section summary table td th tr ul`);
const IN_PAGE_CONTROL = /^\s*(?:skip to |[#¶§↑↩]\ufe0e?\s*$)/i;
const HEADING = /^h[1-6]$/;
/** A cell that holds a table and this much text is a part of the page, not a value. */
const MAX_NESTING_CELL_CHARACTERS = 1000;

const isStruckOut = ({ name, attribs }: Element): boolean =>
  ['s', 'del', 'strike'].includes(name) || /text-decoration[^;]*line-through/i.test(attribs.style ?? '');

/** The inline elements that change the meaning of their text. */
function roleOf(node: AnyNode | undefined): 'sup' | 'sub' | 'a' | undefined {
  if (!node || !isTag(node)) return undefined;
  if (node.name === 'sup' || node.name === 'sub' || node.name === 'a') return node.name;
  const alignment = /vertical-align\s*:\s*(sup|sub)/i.exec(node.attribs.style ?? '')?.[1];
  return alignment?.toLowerCase() as 'sup' | 'sub' | undefined;
}

/** Editors split one word into several runs. */
const continues = (element: Element, next: AnyNode | undefined): next is Element =>
  roleOf(next) === roleOf(element) && (next as Element).attribs.href === element.attribs.href;

function closest({ parent }: Element, wanted: RegExp): Element | undefined {
  if (!parent || !isTag(parent)) return undefined;
  return wanted.test(parent.name) ? parent : closest(parent, wanted);
}

export const isWithin = (element: Element, wanted: RegExp): boolean => closest(element, wanted) !== undefined;

const hasWordsBesideButtons = (node: AnyNode): boolean =>
  isText(node)
    ? /\p{L}/u.test(node.data)
    : isTag(node) && node.name !== 'button' && isContent(node) && node.children.some(hasWordsBesideButtons);

/** An accordion's question and the name of a column that sorts are buttons too. Beside a name, one is only a control. */
function namesContent(button: Element): boolean {
  if (IN_PAGE_CONTROL.test(DomUtils.textContent(button))) return false;
  if ('aria-expanded' in button.attribs && !('aria-haspopup' in button.attribs)) return true;
  const heading = closest(button, /^(h[1-6]|dt|th)$/);
  return heading !== undefined && !hasWordsBesideButtons(heading);
}

function isContent(element: Element): boolean {
  const { name, attribs } = element;
  if (NOT_CONTENT.has(name) || NOT_CONTENT_ROLES.has(attribs.role ?? '')) return false;
  if ('hidden' in attribs || /display\s*:\s*none/i.test(attribs.style ?? '')) return false;
  if (name === 'a' && attribs.href?.startsWith('#') && IN_PAGE_CONTROL.test(DomUtils.textContent(element)))
    return false;
  if (name === 'button') return namesContent(element);
  return name !== 'footer' || isWithin(element, /^(article|main|section|blockquote|figure)$/);
}

function childrenNamed(parent: Element, wanted: RegExp): Element[] {
  return parent.children
    .filter(isTag)
    .filter(isContent)
    .flatMap((child) => (wanted.test(child.name) ? [child] : childrenNamed(child, wanted)));
}

function laysOutPage(table: Element, grid: Element[][]): boolean {
  const holds = (parent: Element, wanted: RegExp): boolean =>
    DomUtils.existsOne(({ name }) => wanted.test(name), parent.children);
  const isSection = (cell: Element): boolean =>
    holds(cell, /^table$/) &&
    (holds(cell, HEADING) || collapseSpaces(DomUtils.textContent(cell)).length > MAX_NESTING_CELL_CHARACTERS);
  const isOneColumn = grid.every((row) => row.length < 2);
  return (
    table.attribs.role === 'presentation' ||
    grid.length < 2 ||
    isOneColumn ||
    holds(table, /^h1$/) ||
    grid.flat().some(isSection)
  );
}

/** Reads the nodes of a page into blocks. Most other formats are turned into HTML and read by it too. */
export class BlockReader {
  private readonly blocks: Block[] = [];
  private line = '';
  /** The bullet or number that the next paragraph opens with. */
  private marker = '';
  private listDepth = 0;
  private readonly listCounts = new Map<unknown, number>();

  constructor(
    private readonly resolveImage: ImageResolver,
    private readonly warnings: Set<string>,
  ) {}

  read(nodes: AnyNode[]): Block[] {
    this.visitAll(nodes);
    this.endParagraph();
    return this.blocks;
  }

  private visitAll(nodes: AnyNode[]): void {
    for (let at = 0; at < nodes.length; at++) {
      const node = nodes[at]!;
      if (isText(node)) this.line += node.data.replace(/[\s\u200b]+/g, ' ');
      else if (!isTag(node) || !isContent(node) || this.leavesOut(node)) continue;
      else if (roleOf(node)) {
        let { children } = node;
        while (continues(node, nodes[at + 1])) children = children.concat((nodes[++at] as Element).children);
        this.visitInline(node, children);
      } else this.visit(node);
    }
  }

  private leavesOut(element: Element): boolean {
    if (!isStruckOut(element)) return false;
    if (DomUtils.textContent(element).trim()) this.warnings.add(STRUCK_OUT);
    return true;
  }

  private visitInline(element: Element, children: AnyNode[]): void {
    const role = roleOf(element);
    const written = DomUtils.textContent(children);
    if (role === 'a') {
      this.visitAll(children);
      const note = addressNote(collapseSpaces(written), element.attribs.href);
      if (note) this.line = this.line.trimEnd() + note + (this.line.endsWith(' ') ? ' ' : '');
      return;
    }
    const { text } = this.flatten(children);
    this.line =
      this.line.trimEnd() + (role === 'sup' ? superscript(text) : subscript(text)) + (/\s$/.test(written) ? ' ' : '');
  }

  private visit(element: Element): void {
    const { name, children } = element;
    if (name === 'br') this.line += '\n';
    else if (name === 'img') this.visitImage(element);
    else if (name === 'input') this.visitInput(element);
    else if (name === 'button') this.visitButton(element);
    else if (name === 'math') this.line += equationText(element);
    else if (name === 'pre') this.visitCode(element);
    else if (name === 'li') this.visitItem(element);
    else if (HEADING.test(name)) {
      this.endParagraph();
      const { text, images } = this.flatten(children);
      if (text) this.blocks.push({ kind: 'heading', level: Number(name[1]), text });
      this.blocks.push(...images);
    } else if (name === 'table' && this.visitTable(element)) return;
    else if (BLOCKS.has(name)) {
      this.endParagraph();
      this.visitAll(children);
      this.endParagraph();
    } else this.visitAll(children);
  }

  /** Without its indent, an inner list's items would pass for more of the outer one's. */
  private visitItem(item: Element): void {
    this.endParagraph();
    this.marker = '  '.repeat(Math.min(this.listDepth++, DEEPEST_INDENT)) + this.markerOf(item);
    this.visitAll(item.children);
    this.endParagraph();
    this.marker = '';
    this.listDepth--;
  }

  private markerOf({ parent: list, attribs }: Element): string {
    if (!list || !isTag(list) || list.name !== 'ol') return '- ';
    const isReversed = 'reversed' in list.attribs;
    const given = (text = ''): number | undefined => (/^\s*-?\d+\s*$/.test(text) ? Number(text) : undefined);
    const number =
      given(attribs.value) ??
      this.listCounts.get(list) ??
      given(list.attribs.start) ??
      (isReversed ? childrenNamed(list, /^li$/).length : 1);
    this.listCounts.set(list, number + (isReversed ? -1 : 1));
    return `${formatNumber(number, list.attribs.type)}. `;
  }

  /** Its box parts it from the words beside it, with no space in the text. */
  private visitButton({ children }: Element): void {
    this.line += ' ';
    this.visitAll(children);
    this.line += ' ';
  }

  private visitInput({ attribs }: Element): void {
    const type = attribs.type?.toLowerCase() ?? 'text';
    if (type === 'checkbox' || type === 'radio') this.line += 'checked' in attribs ? '☒ ' : '☐ ';
    else if (['text', 'number', 'date'].includes(type) && attribs.value) this.line += ` ${attribs.value} `;
  }

  private visitImage({ attribs: { src = '', alt = '' } }: Element): void {
    const image = this.resolveImage(src);
    if (image === undefined) this.line += alt && ` ${collapseSpaces(alt)} `;
    else {
      this.endParagraph();
      this.blocks.push({ kind: 'image', image, text: collapseSpaces(alt) });
    }
  }

  private visitCode(element: Element): void {
    this.endParagraph();
    const code = DomUtils.getText(element).replace(/\r\n?/g, '\n').replace(/^\n+/, '').trimEnd();
    if (code) this.blocks.push({ kind: 'paragraph', text: `\`\`\`\n${code}\n\`\`\`` });
  }

  /** False for a table that only lays out the page: its cells are then read as ordinary blocks. */
  private visitTable(table: Element): boolean {
    const grid = childrenNamed(table, /^tr$/)
      .filter((row) => !this.leavesOut(row))
      .map((row) => childrenNamed(row, /^t[dh]$/));
    if (laysOutPage(table, grid)) return false;
    this.endParagraph();
    this.visitAll(table.children.filter((child) => isTag(child) && child.name === 'caption'));
    const images: Block[] = [];
    const cellOf = (cell: Element): SpanningCell => {
      const content = this.flatten([cell]);
      images.push(...content.images);
      const span = (text?: string): number => Math.max(Math.trunc(Number(text)) || 1, 1);
      return {
        text: content.text,
        columns: span(cell.attribs.colspan),
        rows: cell.attribs.rowspan === '0' ? grid.length : span(cell.attribs.rowspan),
        isHeader: cell.name === 'th' || (cell.parent?.parent as Element | undefined)?.name === 'thead',
      };
    };
    this.endParagraph();
    this.blocks.push(...spanningTable(grid.map((cells) => cells.map(cellOf))), ...images);
    return true;
  }

  /** Content as one line, with its pictures set apart. */
  private flatten(nodes: AnyNode[]): { text: string; images: Block[] } {
    const blocks = new BlockReader(this.resolveImage, this.warnings).read(nodes);
    const texts = blocks.map((block) =>
      block.kind === 'table'
        ? `[${block.rows.map((row) => row.join(', ')).join('; ')}]`
        : block.kind === 'image'
          ? ''
          : block.text,
    );
    return { text: collapseSpaces(texts.join(' ')), images: blocks.filter(({ kind }) => kind === 'image') };
  }

  private endParagraph(): void {
    const text = this.line.split('\n').map(collapseSpaces).filter(Boolean).join('\n');
    this.line = '';
    if (!text) return;
    this.blocks.push({ kind: 'paragraph', text: this.marker + text });
    this.marker = '';
  }
}
