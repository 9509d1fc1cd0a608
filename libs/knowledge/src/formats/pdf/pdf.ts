import { messageOf } from '@gearbox/contracts';
import { dirname, join } from 'node:path';
import { getDocument, type PDFPageProxy, Util, VerbosityLevel } from 'pdfjs-dist/legacy/build/pdf.mjs';
import type { ParsedDocument } from '../../text/blocks';
import { imageName, type ImageSink } from '../images';
import { refusal } from '../refusal';
import { markHeadings, regionBlocks, type SizedBlock } from './page-blocks';
import { embeddedImages, needsOcr, renderPage } from './page-images';
import { type Fragment, joinNeighbours, readingOrder } from './reading-order';

/** What a font with no map to Unicode yields. */
const UNMAPPED = /[\p{Co}\p{Cc}\ufffd]/gu;
const MAX_UNMAPPED_SHARE = 0.2;
const PAGES_BETWEEN_CLEANUPS = 50;

const dataFolder = (name: string): string => join(dirname(require.resolve('pdfjs-dist/package.json')), name, '/');

/** The page's text, apart for each way it is turned, and turned upright. Undefined if it would come out garbled. */
async function fragmentsOf(page: PDFPageProxy): Promise<Fragment[][] | undefined> {
  const { transform: toPage } = page.getViewport({ scale: 1 });
  const { items, styles } = await page.getTextContent();
  const byTurn: Fragment[][] = [[], [], [], []];
  let characters = 0;
  let unmapped = 0;
  for (const item of items) {
    if (!('str' in item)) continue;
    const mapped = item.str.replace(UNMAPPED, '');
    characters += item.str.trim().length;
    unmapped += item.str.length - mapped.length;
    if (!mapped.trim()) continue;
    const [a = 0, b = 0, c = 0, d = 0, x = 0, y = 0] = Util.transform(toPage, item.transform) as number[];
    const isVertical = styles[item.fontName]?.vertical ?? false;
    const turn = (Math.round(Math.atan2(b, a) / (Math.PI / 2)) + (isVertical ? 5 : 4)) % 4;
    const [cos, sin] = [Math.cos((turn * Math.PI) / 2), Math.sin((turn * Math.PI) / 2)];
    const left = x * cos + y * sin;
    const right = left + (isVertical ? item.height : item.width);
    byTurn[turn]!.push({ text: mapped.trim(), left, right, y: y * cos - x * sin, size: Math.hypot(c, d) || 1 });
  }
  return unmapped > characters * MAX_UNMAPPED_SHARE ? undefined : byTurn.map(joinNeighbours);
}

async function readPage(page: PDFPageProxy, keepImage: ImageSink, seen: Set<string>): Promise<SizedBlock[]> {
  const layers = (await fragmentsOf(page)) ?? [];
  const pageText = layers
    .flat()
    .map(({ text }) => text)
    .join('\n');
  const blocks = layers.flatMap((layer) => readingOrder(layer)).flatMap((region) => regionBlocks(region, pageText));
  const keep = async (bytes: Buffer, isScan: boolean): Promise<void> => {
    const image = imageName(bytes)!;
    if (!isScan && seen.has(image)) return;
    seen.add(image);
    await keepImage(image, bytes);
    blocks.push({ kind: 'image', image, text: '', isScan });
  };
  if (await needsOcr(page, pageText)) await keep(await renderPage(page), true);
  else for await (const bytes of embeddedImages(page, pageText, seen)) await keep(bytes, false);
  return blocks.map((block) => ({ ...block, page: page.pageNumber }));
}

/** A page with no usable text becomes a picture, for OCR to read. */
export async function parsePdf(bytes: Buffer, keepImage: ImageSink): Promise<ParsedDocument> {
  if (!bytes.subarray(0, 1024).includes('%PDF-')) throw refusal('The file is not a PDF.');
  // The library would mend a file that was cut short, and lose its last pages without a word.
  if (bytes.lastIndexOf('%%EOF') <= bytes.lastIndexOf('endobj'))
    throw refusal('The PDF is truncated: its end is missing.');
  const loading = getDocument({
    data: new Uint8Array(bytes),
    cMapUrl: dataFolder('cmaps'),
    standardFontDataUrl: dataFolder('standard_fonts'),
    wasmUrl: dataFolder('wasm'),
    isEvalSupported: false,
    verbosity: VerbosityLevel.ERRORS,
  });
  const blame = (error: unknown): never => {
    if ((error as Error).name === 'PasswordException')
      throw refusal('The PDF is encrypted and needs a password. Upload a copy without one.');
    // A failure to store a picture is no fault of the file.
    throw (error as Error).name.endsWith('Exception')
      ? refusal(`The PDF is damaged: ${messageOf(error)}`, error)
      : error;
  };
  try {
    const pdf = await loading.promise;
    const pages: SizedBlock[][] = [];
    const seen = new Set<string>();
    for (let number = 1; number <= pdf.numPages; number++) {
      const page = await pdf.getPage(number);
      pages.push(await readPage(page, keepImage, seen));
      page.cleanup();
      if (number % PAGES_BETWEEN_CLEANUPS === 0) await pdf.cleanup();
    }
    const blocks = markHeadings(pages.flat());
    const heading = blocks.find((block) => block.kind === 'heading');
    return { title: heading?.page === 1 && heading.level <= 2 ? heading.text : undefined, blocks };
  } catch (error) {
    return blame(error);
  } finally {
    await loading.destroy();
  }
}
