import { messageOf } from '@gearbox/contracts';
import { type Document, Element, isText, Text } from 'domhandler';
import { strToU8, zipSync } from 'fflate';
import { DomUtils } from 'htmlparser2';
import mammoth from 'mammoth';
import { type Block, collapseSpaces } from '../../text/blocks';
import { Archive } from '../archive';
import { equationText } from '../equation';
import { readHtml } from '../html';
import type { Parser, Source } from '../parser';
import { refusal } from '../refusal';
import { childAt, childrenOf, descendantsOf, textOf } from '../xml';
import { shownIn } from './symbol-fonts';
import { valueAt, WordStyles } from './word-styles';

const TEXT_PART = /^word\/(document\d*|footnotes|endnotes)\.xml$/;
const MARGIN_PART = /^word\/(header|footer)\d*\.xml$/;
const STYLE_MAP = ["p[style-name='Title'] => h1:fresh"];
const LEFT_OUT = new Map([
  ['c:chart', 'A chart was left out.'],
  ['cx:chart', 'A chart was left out.'],
  ['dgm:relIds', 'A SmartArt diagram was left out.'],
  ['o:OLEObject', 'An embedded object, such as a sheet or an old equation, was left out.'],
  ['w:altChunk', 'An embedded document was left out. Open the file in Word and save it again.'],
  ['w:commentReference', 'Comments were left out.'],
]);
/** Mammoth passes over these with all that they hold. */
const WRAPPERS = ['w:fldSimple', 'w:dir', 'w:bdo', 'w:ruby', 'w:rubyBase'];

function element(name: string, attribs: Record<string, string> = {}, ...children: (Element | Text)[]): Element {
  const made = new Element(name, attribs);
  for (const child of children) DomUtils.appendChild(made, child);
  return made;
}

const runOf = (text: string): Element =>
  element('w:r', {}, element('w:t', { 'xml:space': 'preserve' }, new Text(text)));
const isOn = (property: Element | undefined): boolean =>
  property !== undefined && !/^(0|false|off)$/.test(property.attribs['w:val'] ?? '');

function writeLabel(paragraph: Element, styles: WordStyles): void {
  const properties = childAt(paragraph, 'w:pPr');
  if (!properties || childAt(properties, 'w:rPr', 'w:del')) return;
  const label = styles.nextLabel(paragraph);
  if (label && descendantsOf(paragraph, 'w:r').length > 0) DomUtils.append(properties, runOf(`${label} `));
}

/** Mammoth reads only a run's own formatting, only single strikes, and no font. */
function writeFormatting(run: Element, styles: WordStyles): void {
  if (!childAt(run, 'w:rPr') || !childAt(run, 'w:t')) return;
  if (isOn(styles.property(run, 'w:vanish'))) return DomUtils.removeElement(run);
  const isStruck = isOn(styles.property(run, 'w:strike')) || isOn(styles.property(run, 'w:dstrike'));
  const alignment = styles.property(run, 'w:vertAlign');
  if (isStruck) DomUtils.prependChild(childAt(run, 'w:rPr')!, element('w:strike'));
  if (alignment) DomUtils.prependChild(childAt(run, 'w:rPr')!, element('w:vertAlign', alignment.attribs));
  const font = styles.property(run, 'w:rFonts')?.attribs['w:ascii'];
  for (const text of childrenOf(run, 'w:t').flatMap(({ children }) => children.filter(isText)))
    text.data = shownIn(font, text.data);
}

/** Writes out as plain runs and cells what Word shows and Mammoth would lose. */
function spellOut(parent: Document | Element, styles: WordStyles, source: Source): void {
  for (const child of childrenOf(parent)) {
    const { name } = child;
    if (LEFT_OUT.has(name)) source.warn(LEFT_OUT.get(name)!);
    if (name === 'm:oMath' || name === 'm:oMathPara') {
      DomUtils.replaceElement(child, runOf(equationText(child) + (/\s$/.test(textOf(child)) ? ' ' : '')));
      continue;
    }
    if (name === 'w:p') writeLabel(child, styles);
    else if (name === 'w:r') writeFormatting(child, styles);
    else if (name === 'w:cr') child.name = 'w:br';
    else if (WRAPPERS.includes(name)) child.name = 'w:smartTag';
    else if (name === 'w:tr') {
      const skipped = Math.min(Number(valueAt(child, 'w:trPr', 'w:gridBefore') ?? 0), 63);
      for (let column = 0; column < skipped; column++) DomUtils.prependChild(child, element('w:tc'));
    }
    // Mammoth reads the fallback of each choice, and a text box in both would be numbered twice.
    if (name === 'mc:Choice')
      for (const [lost, warning] of LEFT_OUT) if (descendantsOf(child, lost).length > 0) source.warn(warning);
    if (name !== 'mc:Choice' && name !== 'w:del') spellOut(child, styles, source);
  }
}

/** Headers and footers often hold a document's number, date or status. */
function marginBlocks(archive: Archive): Block[] {
  const lines = [...archive.files.keys()]
    .filter((path) => MARGIN_PART.test(path))
    .flatMap((path) => descendantsOf(archive.xml(path), 'w:p'))
    .map((paragraph) =>
      collapseSpaces(
        descendantsOf(paragraph, 'w:r')
          .map((run) => (childAt(run, 'w:tab') ? ' ' : '') + textOf(childrenOf(run, 'w:t')))
          .join(''),
      ),
    )
    .filter((line) => /\p{L}/u.test(line) && !/^page \d+( of \d+)?$/i.test(line));
  return [...new Set(lines)].map((text) => ({ kind: 'paragraph', text }));
}

export const parseDocx: Parser = async (source) => {
  const archive = Archive.open(source.bytes, '.docx');
  const styles = new WordStyles(archive.findXml('word/styles.xml'), archive.findXml('word/numbering.xml'));
  const files = Object.fromEntries(archive.files);
  for (const path of Object.keys(files).filter((name) => TEXT_PART.test(name))) {
    const part = archive.xml(path);
    spellOut(part, styles, source);
    files[path] = strToU8(DomUtils.getOuterHTML(part, { xmlMode: true }));
  }
  // The labels are in the text by now, and Mammoth would add its own.
  delete files['word/numbering.xml'];
  const { value: html } = await mammoth
    .convertToHtml({ buffer: Buffer.from(zipSync(files, { level: 0 })) }, { styleMap: STYLE_MAP })
    .catch((error: unknown) => {
      throw refusal(`The file is truncated, damaged or not .docx: ${messageOf(error)}`, error);
    });
  const { title, blocks } = await readHtml(html, source);
  return { title, blocks: marginBlocks(archive).concat(blocks) };
};
