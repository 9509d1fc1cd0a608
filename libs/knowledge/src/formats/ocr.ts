import { createCanvas, loadImage } from '@napi-rs/canvas';
import { mkdtemp, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createWorker, OEM, PSM, type Worker } from 'tesseract.js';
import { joinLines } from './lines';

const LANGUAGES = ['eng', 'chi_sim'];
/** Out of 100. Photographs and drawings read as nonsense below it. */
const MIN_CONFIDENCE = 55;
const MIN_SIDE = 12;
/** Small print reads better enlarged, and a huge picture would only cost memory. */
const LONG_SIDE = { least: 1200, most: 3500 };

let starting: Promise<Worker> | undefined;

async function startEngine(): Promise<Worker> {
  // Tesseract looks for all languages in one folder, and each is a package of its own.
  const langPath = await mkdtemp(join(tmpdir(), 'gearbox-ocr-'));
  try {
    for (const language of LANGUAGES) {
      const file = `${language}.traineddata.gz`;
      await symlink(require.resolve(`@tesseract.js-data/${language}/4.0.0_best_int/${file}`), join(langPath, file));
    }
    // Without a handler of errors, a failed job also throws outside its promise.
    const engine = await createWorker(LANGUAGES, OEM.LSTM_ONLY, { langPath, cacheMethod: 'none', errorHandler() {} });
    await engine.setParameters({ tessedit_pageseg_mode: PSM.AUTO });
    return engine;
  } finally {
    await rm(langPath, { recursive: true });
  }
}

/** The picture upright, on white and at a size that suits both OCR and a vision model. */
export async function normaliseImage(bytes: Buffer): Promise<Buffer | undefined> {
  const image = await loadImage(bytes).catch(() => undefined);
  if (!image || Math.min(image.width, image.height) < MIN_SIDE) return undefined;
  const longSide = Math.max(image.width, image.height);
  const scale = Math.min(Math.max(1, Math.min(2, LONG_SIDE.least / longSide)), LONG_SIDE.most / longSide);
  const canvas = createCanvas(Math.ceil(image.width * scale), Math.ceil(image.height * scale));
  const context = canvas.getContext('2d');
  context.fillStyle = 'white';
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingQuality = 'high';
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.encode('jpeg', 95);
}

/** The English and Chinese paragraphs of a picture, and whether more were too unclear to keep. */
export async function recogniseText(image: Buffer): Promise<{ text: string; isUnclear: boolean }> {
  const engine = await (starting ??= startEngine());
  const { data } = await engine.recognize(image, {}, { text: true, blocks: true });
  const paragraphs = (data.blocks ?? [])
    .flatMap((block) => block.paragraphs)
    .filter(({ text }) => /[\p{L}\p{N}]/u.test(text));
  const clear = paragraphs.filter(({ confidence }) => confidence >= MIN_CONFIDENCE);
  const texts = clear.map(({ lines }) =>
    joinLines(
      lines.map(({ text }) => text.trim()),
      data.text,
    ),
  );
  return { text: texts.join('\n\n'), isUnclear: clear.length < paragraphs.length };
}
