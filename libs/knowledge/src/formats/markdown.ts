import { Marked } from 'marked';
import { parseDocument } from 'yaml';
import type { ParsedDocument } from '../text/blocks';
import { type ImageResolver, parseHtml } from './html';

const FRONT_MATTER = /^---[ \t]*\n([\w"'-]+:[\s\S]*?)\n(?:---|\.\.\.)[ \t]*(?:\n|$)/;
const KNOWN_TAG = new RegExp(
  `^\\s*<(?:!|/?(?:${`a abbr article aside b blockquote br caption center cite code dd del details div dl dt em
  figcaption figure font footer h[1-6] header hr i iframe img ins kbd li mark nav ol p picture pre s script section
  small source span strong style sub summary sup svg table tbody td tfoot th thead tr u ul video`.replace(
    /\s+/g,
    '|',
  )})[\\s/>])`,
  'i',
);

// Writers put <placeholders> and List<String> in prose; read as tags, they would vanish.
const markdown = new Marked({
  renderer: { html: ({ text }) => (KNOWN_TAG.test(text) ? text : text.replaceAll('<', '&lt;')) },
});

/** The title is the front matter's, else the first heading if that is of the top level. */
export function parseMarkdown(source: string, resolveImage?: ImageResolver): ParsedDocument {
  const text = source.replace(/\r\n?/g, '\n').replace(/^\ufeff?(?:[ \t]*\n)*/, '');
  const [frontMatter = '', fields = ''] = FRONT_MATTER.exec(text) ?? [];
  const declared: unknown = parseDocument(fields).get('title');
  const { title, blocks } = parseHtml(markdown.parse(text.slice(frontMatter.length), { async: false }), resolveImage);
  return { title: typeof declared === 'string' ? declared : title, blocks };
}
