import { charsetOf } from '@gearbox/contracts';
import type { Document } from 'domhandler';
import sniffEncoding from 'html-encoding-sniffer';
import { DomUtils } from 'htmlparser2';
import { parse } from 'parse5';
import { adapter } from 'parse5-htmlparser2-tree-adapter';
import { collapseSpaces, type ParsedDocument } from '../text/blocks';
import { decodeText } from './decode';
import { BlockReader, type ImageResolver, isWithin } from './html-blocks';
import { imageName } from './images';
import type { Parser, Source } from './parser';

const UNREADABLE_PICTURE = 'A picture of a kind that cannot be read, such as EMF, SVG or TIFF, was left out.';

/** XHTML and MDX may close any element in its opening tag, which HTML does not know. */
const withEndTags = (html: string): string =>
  html.replace(/<(title|script|style|a|iframe|textarea)\b([^<>]*["'\s])?\/>/gi, '<$1 $2></$1>');

/** Reads a page's content and leaves out its navigation, scripts and hidden parts. Nothing is fetched. */
export function parseHtml(html: string | Document, resolveImage: ImageResolver = () => undefined): ParsedDocument {
  // Broken markup is mended as a browser mends it, so that a table reads as its author saw it.
  const { children } = typeof html === 'string' ? parse(withEndTags(html), { treeAdapter: adapter }) : html;
  const warnings = new Set<string>();
  const blocks = new BlockReader(resolveImage, warnings).read(children);
  const titleElement = DomUtils.findOne((element) => element.name === 'title' && !isWithin(element, /^svg$/), children);
  const declared = titleElement && collapseSpaces(DomUtils.textContent(titleElement));
  const heading = blocks.find((block) => block.kind === 'heading');
  return { title: declared || (heading?.level === 1 ? heading.text : undefined), blocks, warnings: [...warnings] };
}

/** Reads HTML that is, or stands for, an uploaded file. It keeps the pictures in data URLs and those that `load` finds. */
export async function readHtml(
  html: string | Document,
  source: Source,
  load: (link: string) => Buffer | undefined = () => undefined,
): Promise<ParsedDocument> {
  const images = new Map<string, Buffer>();
  const { warnings = [], ...parsed } = parseHtml(html, (link) => {
    const prefix = /^data:[^,]*;base64,/i.exec(link)?.[0];
    const bytes = prefix ? Buffer.from(link.slice(prefix.length), 'base64') : load(link);
    const name = bytes && imageName(bytes);
    if (name) images.set(name, bytes);
    else if (bytes) source.warn(UNREADABLE_PICTURE);
    return name;
  });
  for (const [name, bytes] of images) await source.keepImage(name, bytes);
  for (const warning of warnings) source.warn(warning);
  return parsed;
}

export const parseHtmlFile: Parser = (source) => {
  const { bytes, contentType } = source;
  const encoding = sniffEncoding(bytes, {
    transportLayerEncodingLabel: charsetOf(contentType),
    defaultEncoding: 'UTF-8',
  });
  return readHtml(decodeText(bytes, encoding, source.encodingAdvice), source);
};
