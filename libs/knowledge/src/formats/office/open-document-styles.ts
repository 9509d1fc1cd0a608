import type { Document, Element } from 'domhandler';
import { BULLET, type ListLevel } from '../numbering';
import { childAt, childrenOf, descendantsOf } from '../xml';

const MAX_STYLE_DEPTH = 20;

function levelsOf(listStyle: Element | undefined): ListLevel[] {
  const levels: ListLevel[] = [];
  for (const { name, attribs } of childrenOf(listStyle)) {
    const level = Number(attribs['text:level']);
    if (!(level >= 1 && level <= 9)) continue;
    const shown = Math.min(Number(attribs['text:display-levels'] ?? 1), level);
    const numbers = Array.from({ length: shown }, (_, at) => `%${level - shown + at + 1}`).join('.');
    const style = (attribs['style:num-format'] ?? '').replace(/,.*/, '');
    const template = style && `${attribs['style:num-prefix'] ?? ''}${numbers}${attribs['style:num-suffix'] ?? ''}`;
    levels[level - 1] = /bullet|image/.test(name)
      ? BULLET
      : { template, style, start: Number(attribs['text:start-value'] ?? 1) };
  }
  return levels;
}

/** The styles of an OpenDocument file, which hold its numbering and all its formatting. */
export class OpenDocumentStyles {
  /** How headings are numbered. */
  readonly outline: ListLevel[];
  private readonly styles: Map<string | undefined, Element>;
  private readonly fontFamilies: Map<string | undefined, string | undefined>;
  private readonly lists: Map<string | undefined, ListLevel[]>;

  /** A later part's style takes the place of an earlier one's of the same name. */
  constructor(parts: (Document | undefined)[]) {
    const all = (name: string): Element[] => parts.flatMap((part) => descendantsOf(part, name));
    this.styles = new Map(all('style:style').map((style) => [style.attribs['style:name'], style]));
    this.lists = new Map(all('text:list-style').map((style) => [style.attribs['style:name'], levelsOf(style)]));
    this.fontFamilies = new Map(
      all('style:font-face').map(({ attribs }) => [attribs['style:name'], attribs['svg:font-family']]),
    );
    this.outline = levelsOf(all('text:outline-style')[0]);
  }

  list(name: string | undefined): ListLevel[] | undefined {
    return this.lists.get(name);
  }

  /** A property of a style, or of one that it is based on. */
  property(name: string | undefined, group: string, attribute: string): string | undefined {
    let style = this.styles.get(name ?? '');
    for (let depth = 0; style && depth < MAX_STYLE_DEPTH; depth++) {
      const value = childAt(style, `style:${group}-properties`)?.attribs[attribute];
      if (value !== undefined) return value;
      style = this.styles.get(style.attribs['style:parent-style-name'] ?? '');
    }
    return undefined;
  }

  /** A style names a declaration, such as Symbol1, whose family is quoted if it has a space. */
  font(name: string | undefined): string | undefined {
    const declared = this.property(name, 'text', 'style:font-name');
    return this.fontFamilies.get(declared)?.replaceAll("'", '') ?? declared;
  }

  /** Wraps HTML in the tags for the formatting that changes its meaning. */
  format(name: string | undefined, html: string): string {
    if (this.property(name, 'text', 'text:display') === 'none') return '';
    if ((this.property(name, 'text', 'style:text-line-through-style') ?? 'none') !== 'none') return `<s>${html}</s>`;
    const position = this.property(name, 'text', 'style:text-position') ?? '0';
    if (position.startsWith('super') || parseFloat(position) > 0) return `<sup>${html}</sup>`;
    return position.startsWith('sub') || parseFloat(position) < 0 ? `<sub>${html}</sub>` : html;
  }
}
