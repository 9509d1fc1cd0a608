import { Tokenize } from 'rtf-stream-parser';
import { decodeText } from '../decode';
import { readHtml } from '../html';
import type { Parser, Source } from '../parser';
import { refusal } from '../refusal';
import { escapeMarkup } from '../xml';
import { RtfTable } from './rtf-table';
import { shownIn } from './symbol-fonts';

/** As the tokeniser gives it. */
interface Token {
  type: number;
  word?: string;
  param?: number;
  data?: Buffer;
}
const [GROUP_START, GROUP_END] = [0, 1];

const NOT_TEXT = new Set(
  'colortbl stylesheet info nonshppict nonesttables pntxta pntxtb xe tc objdata sn sv'.split(' '),
);
/** Marked as safe to pass over, but they hold content. */
const OPTIONAL_TEXT = new Set(['fldinst', 'shppict', 'footnote']);
// prettier-ignore
const CHARACTERS = new Map(Object.entries({
  '\\': '\\', '{': '{', '}': '}', '~': ' ', _: '-', tab: ' ', emspace: ' ', enspace: ' ', nestcell: ', ', nestrow: '; ',
  emdash: '—', endash: '–', bullet: '•', lquote: '‘', rquote: '’', ldblquote: '“', rdblquote: '”', chftn: '*',
}));
// prettier-ignore
const CODE_PAGES_OF_CHARSETS: Record<number, number> = {
  2: 1252, 77: 10000, 128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255, 178: 1256,
  186: 1257, 204: 1251, 222: 874, 238: 1250,
};
const ENCODINGS: Record<number, string> = {
  932: 'shift_jis',
  936: 'gbk',
  949: 'euc-kr',
  950: 'big5',
  10000: 'macintosh',
  65001: 'utf-8',
};
/** How Word stores an inserted symbol: as a field with its code and its font. */
const SYMBOL_FIELD = /^\s*SYMBOL (\d+) .*?\\f "([^"]+)"/;

/** What holds until its group ends. */
interface State {
  destination: 'text' | 'none' | 'fonts' | 'field' | 'picture' | 'label';
  font?: number;
  script?: 'sup' | 'sub';
  isStruck?: boolean;
  isHidden?: boolean;
  isInTable?: boolean;
  isNote?: boolean;
  outlineLevel?: number;
  /** How many characters follow each \u for readers that do not know it. */
  fallbacks: number;
  /** Shared by the groups of one field, of which the first has the address and the second the text. */
  field?: { instruction: string };
}

/** Writes RTF as HTML. Word stores each list item's number as text too, so none has to be worked out. */
class RtfWriter {
  private html = '';
  private paragraph = '';
  private cell = '';
  private picture = '';
  private bytes: Buffer[] = [];
  private state: State = { destination: 'text', fallbacks: 1 };
  private readonly outer: State[] = [];
  private readonly table = new RtfTable();
  private readonly codePages = new Map<number | undefined, number | undefined>();
  private readonly fontNames = new Map<number | undefined, string>();
  private defaultFont: number | undefined;
  private codePage = 1252;
  private toSkip = 0;
  private isOptional = false;

  constructor(private readonly source: Source) {}

  take({ type, word, param, data }: Token): void {
    if (data) return this.takeBytes(word === 'bin' ? Buffer.from(data.toString('hex')) : data);
    // A character may be several bytes, each escaped by itself, so bytes are decoded only when something else comes.
    this.flushBytes();
    if (type === GROUP_START) this.outer.push({ ...this.state });
    else if (type === GROUP_END) this.endGroup();
    else if (this.state.destination !== 'none') this.control(word!, param);
  }

  finish(): string {
    if (this.outer.length > 0) throw refusal('The RTF file is truncated: its end is missing.');
    this.endParagraph();
    return this.html + this.table.take();
  }

  private takeBytes(data: Buffer): void {
    const skipped = Math.min(this.toSkip, data.length);
    this.toSkip -= skipped;
    if (this.state.destination !== 'none') this.bytes.push(data.subarray(skipped));
  }

  private flushBytes(): void {
    if (this.bytes.length === 0) return;
    const page = this.codePages.get(this.state.font) ?? this.codePage;
    this.writeInFont(decodeText(Buffer.concat(this.bytes.splice(0)), ENCODINGS[page] ?? `windows-${page}`));
  }

  private writeInFont(text: string): void {
    this.write(text, this.fontNames.get(this.state.font));
  }

  private write(text: string, fontName?: string): void {
    const { destination, font, script, isStruck, isHidden, field } = this.state;
    if (destination === 'picture') this.picture += text;
    else if (destination === 'fonts')
      this.fontNames.set(font, this.fontNames.get(font) ?? text.replace(';', '').trim());
    else if (destination === 'field' && field) field.instruction += text;
    // A bullet is some letter of a symbol font.
    else if (destination === 'label')
      this.paragraph += escapeMarkup(text.replace(/^[·§Ø•o\uf000-\uf0ff](?=\s|$)/, '-'));
    else if (destination === 'text' && !isHidden && text && !SYMBOL_FIELD.test(field?.instruction ?? '')) {
      const address = /HYPERLINK\s+"([^"]+)"/.exec(field?.instruction ?? '')?.[1];
      let html = escapeMarkup(shownIn(fontName, text));
      if (script) html = `<${script}>${html}</${script}>`;
      if (address) html = `<a href="${escapeMarkup(address)}">${html}</a>`;
      this.paragraph += isStruck ? `<s>${html}</s>` : html;
    }
  }

  private endGroup(): void {
    const ended = this.state;
    this.state = this.outer.pop() ?? ended;
    this.toSkip = 0;
    if (ended.isNote && !this.state.isNote) this.write(')');
    const [, code, font] =
      (ended.field !== this.state.field && SYMBOL_FIELD.exec(ended.field?.instruction ?? '')) || [];
    if (code) this.write(String.fromCharCode(Number(code)), font);
    if (ended.destination !== 'picture' || this.state.destination === 'picture') return;
    const bytes = Buffer.from(this.picture.replace(/\s/g, ''), 'hex');
    this.paragraph += `<img src="data:;base64,${bytes.toString('base64')}">`;
    this.picture = '';
  }

  private endParagraph(): void {
    const { isInTable, outlineLevel = 9 } = this.state;
    const tag = outlineLevel < 6 ? `h${outlineLevel + 1}` : 'div';
    if (isInTable) this.cell += `<div>${this.paragraph}</div>`;
    else this.html += `${this.table.take()}<${tag}>${this.paragraph}</${tag}>`;
    this.paragraph = '';
  }

  private control(word: string, value: number | undefined): void {
    const { state, table } = this;
    const [wasOptional, isOn] = [this.isOptional, value !== 0];
    this.isOptional = word === '*';
    if (word === 'object' || word === 'mmath') this.source.warn('An embedded object or an equation was left out.');
    if (word === 'annotation') this.source.warn('Comments were left out.');
    if (word === 'shpinst') this.source.warn('A drawing or a text box was left out.');
    if (NOT_TEXT.has(word) || (wasOptional && !OPTIONAL_TEXT.has(word))) return void (state.destination = 'none');
    if (CHARACTERS.has(word)) return this.write(CHARACTERS.get(word)!);
    switch (word) {
      case 'u':
        this.writeInFont(String.fromCharCode(value ?? 0));
        this.toSkip = state.fallbacks;
        break;
      case 'uc':
        state.fallbacks = value ?? 1;
        break;
      case 'ansicpg':
        this.codePage = value || this.codePage;
        break;
      case 'deff':
        this.defaultFont = value;
        break;
      case 'f':
        state.font = value;
        break;
      case 'fcharset':
        this.codePages.set(state.font, CODE_PAGES_OF_CHARSETS[value ?? 0]);
        break;
      case 'fonttbl':
        state.destination = 'fonts';
        break;
      case 'pict':
        state.destination = 'picture';
        break;
      case 'listtext':
      case 'pntext':
        state.destination = 'label';
        break;
      case 'field':
        state.field = { instruction: '' };
        break;
      case 'fldinst':
        state.destination = 'field';
        break;
      case 'footnote':
        this.write(' (');
        state.isNote = true;
        break;
      case 'super':
        state.script = 'sup';
        break;
      case 'sub':
        state.script = 'sub';
        break;
      case 'nosupersub':
        state.script = undefined;
        break;
      case 'strike':
      case 'striked':
        state.isStruck = isOn;
        break;
      case 'deleted':
      case 'v':
        state.isHidden = isOn;
        break;
      case 'plain':
        Object.assign(state, { font: this.defaultFont, script: undefined, isStruck: false, isHidden: false });
        break;
      case 'pard':
        Object.assign(state, { isInTable: false, outlineLevel: undefined });
        break;
      case 'outlinelevel':
        state.outlineLevel = Math.abs(value ?? 0);
        break;
      case 'intbl':
        state.isInTable = true;
        break;
      case 'line':
        this.paragraph += '<br>';
        break;
      case 'par':
      case 'sect':
      case 'page':
      case '\n':
      case '\r':
        if (state.isNote) this.write(' ');
        else if (state.destination === 'text') this.endParagraph();
        break;
      case 'trowd':
        table.startRow();
        break;
      case 'clvmrg':
        table.shape.continuesAbove = true;
        break;
      case 'clmrg':
        table.shape.continuesLeft = true;
        break;
      case 'cellx':
        table.addEdge(value ?? 0);
        break;
      case 'cell':
        table.addCell(this.cell + this.paragraph);
        this.cell = this.paragraph = '';
        break;
      case 'row':
        table.endRow();
    }
  }
}

export const parseRtf: Parser = async (source) => {
  if (!source.bytes.subarray(0, 100).includes('{\\rtf')) throw refusal('The file is not RTF.');
  const writer = new RtfWriter(source);
  for await (const token of new Tokenize().end(
    source.bytes.subarray(source.bytes.indexOf('{'), source.bytes.lastIndexOf('}') + 1),
  ))
    writer.take(token as Token);
  return readHtml(writer.finish(), source);
};
