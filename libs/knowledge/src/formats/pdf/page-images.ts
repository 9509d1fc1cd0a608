import { createCanvas, ImageData } from '@napi-rs/canvas';
import { ImageKind, OPS, type PDFPageProxy } from 'pdfjs-dist/legacy/build/pdf.mjs';

const SCAN_DOTS_PER_POINT = 200 / 72;
const MAX_RENDERED_SIDE = 3500;
/** Smaller pictures are rules, bullets and icons. */
const MIN_PICTURE_SIDE = 48;

/** In characters. Less may be only a header or a stamp. */
const PAGE_OF_TEXT = 200;

interface DecodedImage {
  width: number;
  height: number;
  kind: number;
  data: Uint8Array;
}

export function renderPage(page: PDFPageProxy): Promise<Buffer> {
  const { width, height } = page.getViewport({ scale: 1 });
  const viewport = page.getViewport({
    scale: Math.min(SCAN_DOTS_PER_POINT, MAX_RENDERED_SIDE / Math.max(width, height)),
  });
  const canvas = createCanvas(Math.ceil(viewport.width), Math.ceil(viewport.height));
  return page.render({ canvas: canvas as never, viewport }).promise.then(() => canvas.encode('jpeg', 90));
}

function encode({ width, height, kind, data }: DecodedImage): Promise<Buffer> {
  const pixels = new Uint8ClampedArray(width * height * 4).fill(255);
  const rowBytes = Math.ceil(width / 8);
  if (kind === ImageKind.RGBA_32BPP) pixels.set(data);
  else {
    for (let pixel = 0; pixel < width * height; pixel++) {
      const x = pixel % width;
      for (let channel = 0; channel < 3; channel++) {
        pixels[pixel * 4 + channel] =
          kind === ImageKind.RGB_24BPP
            ? data[pixel * 3 + channel]!
            : ((data[((pixel - x) / width) * rowBytes + (x >> 3)]! >> (7 - (x & 7))) & 1) * 255;
      }
    }
  }
  const canvas = createCanvas(width, height);
  canvas.getContext('2d').putImageData(new ImageData(pixels, width, height), 0, 0);
  return kind === ImageKind.RGB_24BPP ? canvas.encode('jpeg', 90) : canvas.encode('png');
}

/** The page's pictures, but for those in `seen`: a logo on every page is one picture. */
export async function* embeddedImages(page: PDFPageProxy, text: string, seen: Set<string>): AsyncGenerator<Buffer> {
  const sheet = page.getViewport({ scale: 1, rotation: 0 });
  const { fnArray, argsArray } = await page.getOperatorList();
  for (const [at, operation] of fnArray.entries()) {
    if (operation !== OPS.paintImageXObject) continue;
    const [id, width, height] = argsArray[at] as [string, number, number];
    if (seen.has(id) || Math.min(width, height) < MIN_PICTURE_SIDE) continue;
    // A scan that has been through OCR already lies behind its own text, which must not be indexed twice.
    const isSheet = width >= sheet.width && Math.abs(width / height - sheet.width / sheet.height) < 0.02;
    if (isSheet && text.length >= PAGE_OF_TEXT) continue;
    seen.add(id);
    const objects = id.startsWith('g_') ? page.commonObjs : page.objs;
    const image = await new Promise<DecodedImage | null>((resolve) => void objects.get(id, resolve));
    if (image?.data) yield await encode(image);
  }
}

const STENCILS = [OPS.paintImageMaskXObject, OPS.paintInlineImageXObject];
const MARKS = [...STENCILS, OPS.paintImageXObject, OPS.constructPath, OPS.showText];

/** Whether the page shows what its text does not say. Black and white scans are stencils, often under a typed stamp. */
export async function needsOcr(page: PDFPageProxy, text: string): Promise<boolean> {
  if (text.length >= PAGE_OF_TEXT) return false;
  return (await page.getOperatorList()).fnArray.some((operation) => (text ? STENCILS : MARKS).includes(operation));
}
