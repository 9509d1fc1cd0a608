import { Marked, type Token, type Tokens } from 'marked';

const KNOWN_TAG = new RegExp(
  `^\\s*<(?:!|/?(?:${`a abbr article aside b blockquote br caption center cite code dd del details div dl dt em
  figcaption figure font footer h[1-6] header hr i iframe img ins kbd li mark nav ol p picture pre s script section
  small source span strong style sub summary sup svg table tbody td tfoot th thead tr u ul video`.replace(
    /\s+/g,
    '|',
  )})[\\s/>])`,
  'i',
);
const OPENING_TAG = /^\s*<([a-z][a-z\d]*)(\s[^<>]*)?>/i;
const END_TAG = /<\/([a-z][a-z\d]*)\s*>/gi;
const NEEDS_NO_END = /^(?:br|dd|dt|hr|img|li|p|td|th|tr)$/i;
const HIDES_ITS_CONTENT = /^(?:del|footer|iframe|nav|s|script|style|svg)$/i;

/** The name of the tag that opens this text, if it would be prose without its end tag, as in "add a <script>". */
function doubtfulTagOf(text: string): string | undefined {
  const [, name, attributes] = OPENING_TAG.exec(text) ?? [];
  const isMarkup = !name || NEEDS_NO_END.test(name) || (attributes && !HIDES_ITS_CONTENT.test(name));
  return isMarkup ? undefined : name;
}

/** Whether the tag that opens a block is the first word of a paragraph, where `escapeUnclosedTags` will judge it. */
function opensProse(source: string, everClosed: Set<string>): boolean {
  const name = doubtfulTagOf(source)?.toLowerCase();
  if (!name) return false;
  const [, restOfLine = ''] = />(.*)/.exec(source) ?? [];
  const hasWords = /^\s*[^\s<]/.test(restOfLine);
  // A later end tag may be one that is quoted as code, and all up to it would be lost.
  if (HIDES_ITS_CONTENT.test(name))
    return !everClosed.has(name) || (hasWords && !restOfLine.toLowerCase().includes(`</${name}`));
  // Writers often leave a <center>, a <details> or a <table> open, and browsers forgive it.
  return !everClosed.has(name) && (!KNOWN_TAG.test(source) || (hasWords && restOfLine.startsWith(' ')));
}

function readerOf(document: string): Marked {
  const everClosed = new Set(Array.from(document.matchAll(END_TAG), ([, name = '']) => name.toLowerCase()));
  return new Marked({
    tokenizer: {
      html: (source) => (opensProse(source, everClosed) ? undefined : false),
      // In 10*20*30 and 2**10 the stars are arithmetic, and without them the digits would run together.
      emStrong: (source, _masked, before = '') =>
        /[a-z\d*]/i.test(before) && /^\*+\d/.test(source) ? undefined : false,
    },
    renderer: {
      // Writers put <placeholders> and List<String> in prose; read as tags, they would vanish.
      html: ({ text }) => (KNOWN_TAG.test(text) ? text : text.replaceAll('<', '&lt;')),
      // A single tilde is more often "about" or a range, as in 3~5, than a strike.
      del({ raw, tokens }) {
        return raw.startsWith('~~') ? false : `~${this.parser.parseInline(tokens)}~`;
      },
    },
  });
}

/** Read as markup, a tag that is never closed can take the rest of the document with it. */
function escapeUnclosedTags(markdown: Marked, tokens: Token[]): void {
  const open = new Map<string, (Tokens.HTML | Tokens.Tag)[]>();
  void markdown.walkTokens(tokens, (token) => {
    // Marked stops escaping text after a <script> or a <code>, closed or not.
    if (token.type === 'text') token.escaped = false;
    if (token.type !== 'html') return;
    for (const [, slash, tag = ''] of token.raw.matchAll(/<(\/?)([a-z][a-z\d]*)(?:\s[^<>]*)?(?<!\/)>/gi)) {
      const name = tag.toLowerCase();
      if (!open.has(name)) open.set(name, []);
      if (slash) open.get(name)!.pop();
      else open.get(name)!.push(token as Tokens.HTML | Tokens.Tag);
    }
  });
  for (const token of [...open.values()].flat())
    if (!token.block && doubtfulTagOf(token.text)) token.text = token.text.replaceAll('<', '&lt;');
}

export function markdownToHtml(text: string): string {
  const markdown = readerOf(text);
  const tokens = markdown.lexer(text);
  escapeUnclosedTags(markdown, tokens);
  return markdown.parser(tokens);
}
