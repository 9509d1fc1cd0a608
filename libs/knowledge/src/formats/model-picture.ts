import { createCanvas, loadImage } from '@napi-rs/canvas';
import { refusal } from './refusal';

/** The strictest of the vendors' limits, so that one copy serves whichever model a call fails over to. */
const LONGEST_SIDE = 1568;
const MOST_BYTES = 1.5 * 2 ** 20;
const TYPES_ALL_VENDORS_TAKE = ['image/png', 'image/jpeg', 'image/webp'];
const JPEG_QUALITY = 85;
/** What a camera's notes begin with in a JPEG, a PNG and a WebP. The last two may have them at their end. */
const EXIF_MARKS = ['Exif\0', 'eXIf', 'EXIF'];

/** A JPEG that every vendor takes, or nothing if they all take the picture as it is. */
export async function copyForModels(bytes: Buffer, mediaType: string): Promise<Buffer | undefined> {
  const image = await loadImage(bytes).catch(() => undefined);
  if (!image?.width || !image.height) throw refusal('The image is damaged.');
  const scale = Math.min(1, LONGEST_SIDE / Math.max(image.width, image.height));
  // A camera's notes tell where the picture was taken, and which way is up, which not every vendor reads.
  const hasCameraNotes = EXIF_MARKS.some((mark) => bytes.includes(mark));
  if (scale === 1 && bytes.length <= MOST_BYTES && TYPES_ALL_VENDORS_TAKE.includes(mediaType) && !hasCameraNotes)
    return undefined;
  const side = (length: number): number => Math.max(1, Math.round(length * scale));
  const canvas = createCanvas(side(image.width), side(image.height));
  const context = canvas.getContext('2d');
  context.fillStyle = 'white';
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingQuality = 'high';
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.encode('jpeg', JPEG_QUALITY);
}
