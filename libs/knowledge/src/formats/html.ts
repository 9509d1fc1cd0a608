import { type AnyNode, type Element, isTag, isText } from 'domhandler';
import { DomUtils, parseDocument } from 'htmlparser2';
import { type Block, collapseSpaces, type ParsedDocument } from '../text/blocks';

/** Gives the stored name of the picture at `source`, or nothing if it is not kept. */
export type ImageResolver = (source: string) => string | undefined;

const names = (list: string): Set<string> => new Set(list.split(/\s+/));
const NOT_CONTENT = names('title script style noscript template nav svg iframe select button textarea dialog');
const NOT_CONTENT_ROLES = names('navigation banner contentinfo search menu menubar');
const BLOCKS = names(`address article aside blockquote body caption center dd details div dl dt fieldset figcaption
  figure footer form header hr legend li main ol p section summary table td th tr ul`);
const IN_PAGE_CONTROL = /^\s*(?:skip to |[#¶§]\s*$)/i;
const HEADING = /^h[1-6]$/;

const isWithin = (element: Element, wanted: RegExp): boolean =>
  element.parent !== null &&
  isTag(element.parent) &&
  (wanted.test(element.parent.name) || isWithin(element.parent, wanted));

function isContent(element: Element): boolean {
  const { name, attribs } = element;
  if (NOT_CONTENT.has(name) || NOT_CONTENT_ROLES.has(attribs.role ?? '')) return false;
  if ('hidden' in attribs || /display\s*:\s*none/i.test(attribs.style ?? '')) return false;
  if (name === 'a' && attribs.href?.startsWith('#') && IN_PAGE_CONTROL.test(DomUtils.textContent(element)))
    return false;
  return name !== 'footer' || isWithin(element, /^(article|main|section|blockquote|figure)$/);
}

function childrenNamed(parent: Element, wanted: RegExp): Element[] {
  return parent.children
    .filter(isTag)
    .filter(isContent)
    .flatMap((child) => (wanted.test(child.name) ? [child] : childrenNamed(child, wanted)));
}

class BlockReader {
  private readonly blocks: Block[] = [];
  private line = '';
  /** The bullet or number that the next paragraph opens with. */
  private marker = '';
  private readonly listCounts = new Map<unknown, number>();

  constructor(private readonly resolveImage: ImageResolver) {}

  read(nodes: AnyNode[]): Block[] {
    this.visitAll(nodes);
    this.endParagraph();
    return this.blocks;
  }

  private visitAll(nodes: AnyNode[]): void {
    for (const node of nodes) {
      if (isText(node)) this.line += node.data.replace(/[\s\u200b]+/g, ' ');
      else if (isTag(node) && isContent(node)) this.visit(node);
    }
  }

  private visit(element: Element): void {
    const { name, children } = element;
    if (name === 'br') this.line += '\n';
    else if (name === 'img') this.visitImage(element);
    else if (name === 'pre') this.visitCode(element);
    else if (HEADING.test(name)) {
      this.endParagraph();
      const { text, images } = this.flatten(element);
      if (text) this.blocks.push({ kind: 'heading', level: Number(name[1]), text });
      this.blocks.push(...images);
    } else if (name === 'table' && this.visitTable(element)) return;
    else if (BLOCKS.has(name)) {
      this.endParagraph();
      if (name === 'li') this.marker = this.markerOf(element);
      this.visitAll(children);
      this.endParagraph();
      if (name === 'li') this.marker = '';
    } else this.visitAll(children);
  }

  private markerOf({ parent: list }: Element): string {
    if (!list || !isTag(list) || list.name !== 'ol') return '- ';
    const number = this.listCounts.get(list) ?? (Number(list.attribs.start) || 1);
    this.listCounts.set(list, number + 1);
    return `${number}. `;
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
    const grid = childrenNamed(table, /^tr$/).map((row) => childrenNamed(row, /^t[dh]$/));
    const holdsStructure = DomUtils.existsOne(({ name }) => name === 'table' || name === 'h1', table.children);
    if (holdsStructure || grid.length < 2 || grid.every((row) => row.length < 2)) return false;
    this.endParagraph();
    this.visitAll(table.children.filter((child) => isTag(child) && child.name === 'caption'));
    const images: Block[] = [];
    const spannedUntil: number[] = [];
    const rows = grid.map((cells, rowNumber) => {
      const row: string[] = [];
      // Merged cells leave empty ones behind, so that every value stays under its own header.
      for (const cell of cells) {
        while ((spannedUntil[row.length] ?? 0) > rowNumber) row.push('');
        const content = this.flatten(cell);
        images.push(...content.images);
        for (let column = 0; column < Math.min(Math.max(Number(cell.attribs.colspan) || 1, 1), 50); column++) {
          spannedUntil[row.length] = rowNumber + (Number(cell.attribs.rowspan) || 1);
          row.push(column === 0 ? content.text : '');
        }
      }
      return row;
    });
    const filled = rows.filter((row) => row.some(Boolean));
    if (filled.length > 0) this.blocks.push({ kind: 'table', rows: filled });
    this.blocks.push(...images);
    return true;
  }

  /** An element's content as one line, with its pictures set apart. */
  private flatten(element: Element): { text: string; images: Block[] } {
    const blocks = new BlockReader(this.resolveImage).read(element.children);
    const texts = blocks.map((block) =>
      block.kind === 'table' ? block.rows.flat() : block.kind === 'image' ? [] : block.text,
    );
    return { text: collapseSpaces(texts.flat().join(' ')), images: blocks.filter(({ kind }) => kind === 'image') };
  }

  private endParagraph(): void {
    const text = this.line.split('\n').map(collapseSpaces).filter(Boolean).join('\n');
    this.line = '';
    if (!text) return;
    this.blocks.push({ kind: 'paragraph', text: this.marker + text });
    this.marker = '';
  }
}

/** Reads a page's content and leaves out its navigation, scripts and hidden parts. Nothing is fetched. */
export function parseHtml(html: string, resolveImage: ImageResolver = () => undefined): ParsedDocument {
  const { children } = parseDocument(html);
  const blocks = new BlockReader(resolveImage).read(children);
  const titleElement = DomUtils.findOne((element) => element.name === 'title' && !isWithin(element, /^svg$/), children);
  const declared = titleElement && collapseSpaces(DomUtils.textContent(titleElement));
  const heading = blocks.find((block) => block.kind === 'heading');
  return { title: declared || (heading?.level === 1 ? heading.text : undefined), blocks };
}
