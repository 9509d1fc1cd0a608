import { type AnyNode, type Element, isTag, isText } from 'domhandler';
import { Archive, resolvePath } from '../archive';
import { equationText } from '../equation';
import { readHtml } from '../html';
import { ListCounter, type ListLevel } from '../numbering';
import type { Parser, Source } from '../parser';
import { refusal } from '../refusal';
import { childAt, childrenOf, descendantsOf, escapeMarkup, localName, textOf } from '../xml';
import { OpenDocumentStyles } from './open-document-styles';
import { readSlides } from './slides';
import { shownIn } from './symbol-fonts';

/** Deleted text, templates, and what is written out in another way. */
const NOT_SHOWN =
  /^(?:text:(?:tracked-changes|number|.*-decls|.*-source)|office:forms|svg:.*|table:covered-table-cell)$/;
const MAX_REPEATS = 50;

interface List {
  counter: ListCounter;
  levels: ListLevel[];
  depth: number;
}

/** Writes the body of a text or a presentation as HTML. */
class OpenDocumentWriter {
  private readonly notes: string[] = [];
  private readonly headings = new ListCounter();
  /** By a list's id, and by the name of its style. */
  private readonly counters = new Map<string | undefined, ListCounter>();
  private list: List | undefined;
  /** Of the list item whose first paragraph comes next. */
  private label: string | undefined;

  constructor(
    private readonly archive: Archive,
    private readonly styles: OpenDocumentStyles,
    private readonly source: Source,
  ) {}

  write(body: Element): string {
    return this.all(body.children) + this.notes.splice(0).join('');
  }

  private all(nodes: AnyNode[], style?: string): string {
    const font = this.styles.font(style);
    return nodes
      .map((node) => (isText(node) ? escapeMarkup(shownIn(font, node.data)) : isTag(node) ? this.element(node) : ''))
      .join('');
  }

  private element(element: Element): string {
    const { name, attribs, children } = element;
    if (NOT_SHOWN.test(name) || attribs['text:display'] === 'none') return '';
    switch (name) {
      case 'text:p':
      case 'text:h':
        return this.paragraph(element);
      case 'text:span':
        return this.styles.format(attribs['text:style-name'], this.all(children, attribs['text:style-name']));
      case 'text:a':
        return `<a href="${escapeMarkup(attribs['xlink:href'] ?? '')}">${this.all(children)}</a>`;
      case 'text:s':
      case 'text:tab':
        return ' ';
      case 'text:line-break':
        return '<br>';
      case 'text:list':
        return this.listOf(element);
      case 'text:note':
        return this.note(element);
      case 'table:table':
        return `<table>${this.all(children)}</table>`;
      case 'table:table-row':
        return `<tr>${this.all(children)}</tr>`;
      case 'table:table-cell': {
        const [columns, rows, repeats] = ['columns-spanned', 'rows-spanned', 'columns-repeated'].map((count) =>
          Math.max(Number(attribs[`table:number-${count}`]) || 1, 1),
        );
        return `<td colspan="${columns}" rowspan="${rows}">${this.all(children)}</td>`.repeat(
          Math.min(repeats!, MAX_REPEATS),
        );
      }
      case 'draw:frame':
        return this.frame(element);
      case 'presentation:notes':
        return textOf(element).trim() && `<p>Notes:</p>${this.all(children)}`;
      case 'office:annotation':
      case 'officeooo:annotation':
        this.source.warn('Comments were left out.');
        return '';
      default:
        return this.all(children);
    }
  }

  private paragraph({ name, attribs, children }: Element): string {
    const level =
      name === 'text:h' ? Math.min(Math.max(Math.trunc(Number(attribs['text:outline-level'])) || 1, 1), 9) : 0;
    let { label } = this;
    this.label = undefined;
    if (level && label === undefined && attribs['text:is-list-header'] !== 'true' && this.styles.outline[level - 1])
      label = this.headings.next(this.styles.outline, level - 1);
    const style = attribs['text:style-name'];
    const tag = level ? `h${Math.min(level, 6)}` : style === 'Title' ? 'h1' : 'div';
    return `<${tag}>${this.styles.format(style, (label ? `${escapeMarkup(label)} ` : '') + this.all(children, style))}</${tag}>`;
  }

  private listOf(element: Element): string {
    const { 'text:style-name': style, 'text:continue-list': continued, 'xml:id': id } = element.attribs;
    const outer = this.list;
    const earlier = continued ?? (element.attribs['text:continue-numbering'] === 'true' ? style : undefined);
    const counter = outer?.counter ?? (earlier ? this.counters.get(earlier) : undefined) ?? new ListCounter();
    if (!outer) this.counters.set(id, counter).set(style, counter);
    const list = (this.list = {
      counter,
      levels: this.styles.list(style) ?? outer?.levels ?? [],
      depth: outer ? outer.depth + 1 : 0,
    });
    const items = childrenOf(element).map((item) => {
      const restartAt = item.attribs['text:start-value'];
      // An item that only holds a deeper list has no number of its own.
      if (item.name === 'text:list-item' && childrenOf(item)[0]?.name !== 'text:list')
        this.label = counter.next(list.levels, list.depth, restartAt === undefined ? undefined : Number(restartAt));
      const html = this.all(item.children);
      this.label = undefined;
      return html;
    });
    this.list = outer;
    return items.join('');
  }

  private note(note: Element): string {
    const mark = `[${escapeMarkup(textOf(childAt(note, 'text:note-citation')))}]`;
    this.label = undefined;
    this.notes.push(`<div>${mark}</div>${this.all(childAt(note, 'text:note-body')?.children ?? [])}`);
    return mark;
  }

  /** A frame's first child is its content, and any others are stand-ins for it. */
  private frame(frame: Element): string {
    const [content] = childrenOf(frame);
    const kind = frame.attribs['presentation:class'] ?? '';
    if (!content || ['page-number', 'date-time', 'footer', 'header'].includes(kind)) return '';
    const path = resolvePath('', content.attribs['xlink:href'] ?? '');
    if (content.name === 'draw:image')
      return `<img src="${escapeMarkup(path)}" alt="${escapeMarkup(textOf(childAt(frame, 'svg:desc') ?? childAt(frame, 'svg:title')))}">`;
    if (!content.name.startsWith('draw:object'))
      return kind === 'title' ? `<h1>${this.element(content)}</h1>` : this.element(content);
    const [object] = childrenOf(this.archive.findXml(`${path.replace(/\/$/, '')}/content.xml`));
    if (object && localName(object) === 'math') return escapeMarkup(equationText(object));
    // A chart keeps its values in a table.
    const tables = descendantsOf(object, 'table:table');
    if (tables.length === 0) this.source.warn('An embedded object was left out.');
    return this.all(tables);
  }
}

export const parseOpenDocument: Parser = async (source) => {
  const archive = Archive.open(source.bytes, 'OpenDocument');
  if (descendantsOf(archive.findXml('META-INF/manifest.xml'), 'manifest:encryption-data').length > 0)
    throw refusal('The file is encrypted and needs a password. Upload a copy without one.');
  const content = archive.xml('content.xml');
  const pageStyles = archive.findXml('styles.xml');
  const styles = new OpenDocumentStyles([pageStyles, content]);
  const writer = new OpenDocumentWriter(archive, styles, source);
  const [body] = childrenOf(childAt(content, 'office:document-content', 'office:body'));
  if (body?.name !== 'office:presentation') {
    const margins = ['style:header', 'style:footer']
      .flatMap((name) => descendantsOf(pageStyles, name))
      .filter((margin) => /\p{L}/u.test(textOf(margin)));
    const html = new Set([...margins, body].map((part) => (part ? writer.write(part) : '')));
    return readHtml([...html].join(''), source, (path) => archive.bytes(path));
  }
  const isHidden = ({ attribs }: Element): boolean =>
    styles.property(attribs['draw:style-name'], 'drawing-page', 'presentation:visibility') === 'hidden';
  return readSlides(
    childrenOf(body, 'draw:page').map((page) => (isHidden(page) ? undefined : writer.write(page))),
    archive,
    source,
  );
};
