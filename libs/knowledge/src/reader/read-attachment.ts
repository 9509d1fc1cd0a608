import { documentFormatOf, isImageType, type StoredFile } from '@gearbox/contracts';
import type { FileReading } from '@gearbox/platform';
import { decodeText } from '../formats/decode';
import { parseFile } from '../formats/parse-file';
import { refusal } from '../formats/refusal';
import type { UploadFiles } from '../store/upload-files';
import { type Block, clip, type ParsedDocument } from '../text/blocks';
import { tableLine } from '../text/chunker';

const MOST_CHARACTERS = 400_000;
/** Someone is waiting for an answer, and OCR takes seconds a page. */
const MOST_PICTURES_READ = 10;
/** A file's upload cannot name an encoding, as a document's can. */
const ENCODING_ADVICE = 'Save it as UTF-8.';

async function textInPicture(bytes: Buffer): Promise<string> {
  const { normaliseImage, recogniseText } = await import('../formats/ocr');
  const picture = await normaliseImage(bytes);
  return picture ? (await recogniseText(picture)).text : '';
}

function markdownOf(block: Block): string {
  if (block.kind === 'heading') return `${'#'.repeat(block.level)} ${block.text}`;
  if (block.kind !== 'table') return block.text;
  const [names = [], ...rows] = block.rows;
  return [names, names.map(() => '---'), ...rows].map(tableLine).join('\n');
}

/** Plain text may be code or a table, where indentation has meaning, so it is not cut into paragraphs. */
function asWritten(bytes: Buffer): ParsedDocument {
  return {
    blocks: [
      { kind: 'paragraph', text: decodeText(bytes, 'utf-8', ENCODING_ADVICE).replace(/\r\n?/g, '\n').trimEnd() },
    ],
  };
}

async function readDocument(bytes: Buffer, { name, media_type: contentType }: StoredFile): Promise<FileReading> {
  // The name is kept out of the choice of parser, except where it tells tabs from commas or Excel's formats apart.
  const format = documentFormatOf('', contentType);
  if (!format) throw refusal(`Gearbox does not read ${contentType}.`);
  const id = documentFormatOf(name) === format ? name : 'file';
  const pictures = new Map<string, Buffer>();
  const { blocks, warnings = [] } =
    format === 'text'
      ? asWritten(bytes)
      : await parseFile({ id, contentType, bytes, encodingAdvice: ENCODING_ADVICE }, (image, picture) =>
          Promise.resolve(void pictures.set(image, picture)),
        );
  const shown = blocks.filter((block) => block.kind === 'image');
  const scansFirst = shown.toSorted((a, b) => Number(b.isScan ?? false) - Number(a.isScan ?? false));
  for (const block of scansFirst.slice(0, MOST_PICTURES_READ))
    block.text = [block.text, await textInPicture(pictures.get(block.image) as Buffer)].filter(Boolean).join('\n\n');
  if (shown.length > MOST_PICTURES_READ)
    warnings.push(`Only ${MOST_PICTURES_READ} of its ${shown.length} pictures and scanned pages were read.`);

  const whole = blocks.map(markdownOf).filter(Boolean).join('\n\n');
  if (whole === '') throw refusal('It holds no text.');
  if (whole.length > MOST_CHARACTERS) warnings.push(`Only its first ${MOST_CHARACTERS} characters were read.`);
  return { text: clip(whole, MOST_CHARACTERS), warnings };
}

/** Makes an attached file ready for models: a document as Markdown, and an image at a size that they take. */
export async function readAttachment(
  files: UploadFiles,
  { file, needsOcr }: { file: StoredFile; needsOcr: boolean },
): Promise<{ reading: FileReading; copy?: Uint8Array }> {
  const bytes = await files.original();
  if (!isImageType(file.media_type)) return { reading: await readDocument(bytes, file) };
  const copy = await (await import('../formats/model-picture')).copyForModels(bytes, file.media_type);
  const picture = { mediaType: copy ? 'image/jpeg' : file.media_type, isCopy: copy !== undefined };
  return { reading: { picture, text: needsOcr ? await textInPicture(bytes) : undefined }, copy };
}
