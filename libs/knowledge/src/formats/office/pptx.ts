import type { Element } from 'domhandler';
import { isDeepStrictEqual } from 'node:util';
import { Archive } from '../archive';
import { equationText } from '../equation';
import { BULLET, ListCounter, type ListLevel } from '../numbering';
import type { Parser, Source } from '../parser';
import { childAt, childrenOf, descendantsOf, escapeMarkup, textOf } from '../xml';
import { chartHtml } from './chart';
import { readSlides } from './slides';
import { insertedIn, shownIn } from './symbol-fonts';

const PRESENTATION = 'ppt/presentation.xml';
/** Placeholders that repeat on every slide. */
const FURNITURE = ['sldNum', 'dt', 'ftr', 'hdr', 'sldImg'];
const NUMBER_STYLES = { alphaLc: 'a', alphaUc: 'A', romanLc: 'i', romanUc: 'I', circleNum: '①' };

const placeholderOf = (shape: Element): string => childAt(shape, 'p:nvSpPr', 'p:nvPr', 'p:ph')?.attribs.type ?? '';
const isTitle = (shape: Element): boolean =>
  /title$/i.test(placeholderOf(shape)) && placeholderOf(shape) !== 'subTitle';
const isSet = (flag: string | undefined): boolean => flag === '1' || flag === 'true';

/** From a scheme such as alphaLcParenR, which is a). */
function levelOf({ type = '', startAt = '1' }: Record<string, string | undefined>, depth: number): ListLevel {
  const [before, after] = type.endsWith('ParenBoth')
    ? '()'
    : ['', type.endsWith('ParenR') ? ')' : type.endsWith('Plain') ? '' : '.'];
  const style = Object.entries(NUMBER_STYLES).find(([name]) => type.startsWith(name))?.[1] ?? '1';
  return { template: `${before}%${depth + 1}${after}`, style, start: Number(startAt) };
}

/** Writes one slide, or its notes, as HTML. */
class SlideWriter {
  private readonly links: ReturnType<Archive['relationships']>;

  constructor(
    private readonly archive: Archive,
    private readonly path: string,
    private readonly source: Source,
  ) {
    this.links = archive.relationships(path);
  }

  /** Undefined for a hidden slide. */
  write(): string | undefined {
    const [slide] = childrenOf(this.archive.xml(this.path));
    if (/^(0|false)$/.test(slide?.attribs.show ?? '')) return undefined;
    const shapes = childrenOf(childAt(slide, 'p:cSld', 'p:spTree'));
    const html = [...shapes.filter(isTitle), ...shapes.filter((shape) => !isTitle(shape))]
      .map((shape) => this.shape(shape))
      .join('');
    const parts = [...this.links.values()];
    if (parts.some(({ type }) => type === 'comments')) this.source.warn('Comments were left out.');
    const notesPath = slide?.name === 'p:sld' && parts.find(({ type }) => type === 'notesSlide')?.target;
    const notes = notesPath && new SlideWriter(this.archive, notesPath, this.source).write();
    return notes && notes.replace(/<[^>]*>/g, '').trim() ? `${html}<p>Notes:</p>${notes}` : html;
  }

  private target(id: string | undefined): string | undefined {
    return this.links.get(id ?? '')?.target;
  }

  private shape(shape: Element): string {
    switch (shape.name) {
      case 'p:sp': {
        const text = FURNITURE.includes(placeholderOf(shape)) ? '' : this.paragraphs(childAt(shape, 'p:txBody'));
        return isTitle(shape) ? `<h1>${text}</h1>` : text;
      }
      case 'p:pic': {
        const path = this.target(descendantsOf(shape, 'a:blip')[0]?.attribs['r:embed']) ?? '';
        return `<img src="${escapeMarkup(path)}" alt="${escapeMarkup(childAt(shape, 'p:nvPicPr', 'p:cNvPr')?.attribs.descr ?? '')}">`;
      }
      case 'p:graphicFrame':
        return this.graphic(childrenOf(childAt(shape, 'a:graphic', 'a:graphicData'))[0]);
      case 'mc:AlternateContent':
        return childrenOf(shape)
          .slice(0, 1)
          .map((choice) => this.shape(choice))
          .join('');
      case 'p:grpSp':
      case 'mc:Choice':
        return childrenOf(shape)
          .map((member) => this.shape(member))
          .join('');
      default:
        return '';
    }
  }

  private graphic(graphic: Element | undefined): string {
    if (graphic?.name === 'a:tbl') return this.table(graphic);
    if (graphic?.name === 'c:chart') return chartHtml(this.archive.xml(this.target(graphic.attribs['r:id'])));
    if (graphic?.name === 'dgm:relIds')
      return descendantsOf(this.archive.xml(this.target(graphic.attribs['r:dm'])), 'dgm:t')
        .map((text) => this.paragraphs(text))
        .join('');
    this.source.warn('An embedded object, or a chart of a kind that cannot be read, was left out.');
    return '';
  }

  private table(table: Element): string {
    const cellHtml = (cell: Element): string => {
      const { hMerge, vMerge, gridSpan, rowSpan } = cell.attribs;
      if (isSet(hMerge) || isSet(vMerge)) return '';
      return `<td colspan="${Number(gridSpan)}" rowspan="${Number(rowSpan)}">${this.paragraphs(childAt(cell, 'a:txBody'))}</td>`;
    };
    return `<table>${childrenOf(table, 'a:tr')
      .map((row) => `<tr>${childrenOf(row, 'a:tc').map(cellHtml).join('')}</tr>`)
      .join('')}</table>`;
  }

  private paragraphs(body: Element | undefined): string {
    const counter = new ListCounter();
    const levels: ListLevel[] = [];
    return childrenOf(body, 'a:p')
      .map((paragraph) => {
        const text = childrenOf(paragraph)
          .map((run) => this.run(run))
          .join('');
        if (!text) return '';
        const depth = Math.min(Math.abs(Math.trunc(Number(childAt(paragraph, 'a:pPr')?.attribs.lvl)) || 0), 8);
        const scheme = childAt(paragraph, 'a:pPr', 'a:buAutoNum');
        const level = scheme ? levelOf(scheme.attribs, depth) : BULLET;
        // Numbers start again after a paragraph of another kind at their depth.
        const restartAt = isDeepStrictEqual(level, levels[depth]) ? undefined : level.start;
        levels[depth] = level;
        const label = counter.next(levels, depth, restartAt);
        return `<div>${scheme || childAt(paragraph, 'a:pPr', 'a:buChar') ? `${label} ` : ''}${text}</div>`;
      })
      .join('');
  }

  private run(run: Element): string {
    if (run.name === 'a:br') return '<br>';
    if (run.name === 'a14:m') return escapeMarkup(childrenOf(run).map(equationText).join(' '));
    const [font, symbolFont] = ['a:latin', 'a:sym'].map((name) => childAt(run, 'a:rPr', name)?.attribs.typeface);
    let html = escapeMarkup(insertedIn(symbolFont, shownIn(font, textOf(childAt(run, 'a:t')))));
    if (!html) return '';
    const { baseline = '0', strike = 'noStrike' } = childAt(run, 'a:rPr')?.attribs ?? {};
    const link = this.links.get(childAt(run, 'a:rPr', 'a:hlinkClick')?.attribs['r:id'] ?? '');
    if (parseFloat(baseline) !== 0) html = parseFloat(baseline) > 0 ? `<sup>${html}</sup>` : `<sub>${html}</sub>`;
    if (link?.type === 'hyperlink') html = `<a href="${escapeMarkup(link.target)}">${html}</a>`;
    return strike === 'noStrike' ? html : `<s>${html}</s>`;
  }
}

export const parsePptx: Parser = (source) => {
  const archive = Archive.open(source.bytes, '.pptx', (name) => !/\.(mp4|mov|m4[av]|mp3|wav|wmv)$/i.test(name));
  const parts = archive.relationships(PRESENTATION);
  // The numbers in the slides' file names need not be their order.
  const slides = descendantsOf(childAt(archive.xml(PRESENTATION), 'p:presentation', 'p:sldIdLst'), 'p:sldId').map(
    ({ attribs }) => new SlideWriter(archive, parts.get(attribs['r:id'] ?? '')?.target ?? '', source).write(),
  );
  return readSlides(slides, archive, source);
};
