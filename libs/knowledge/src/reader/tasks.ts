import { charsetOf, type ChunkSizes, type UploadInput } from '@gearbox/contracts';
import { loadTokenizer } from '@gearbox/platform';
import { decodeText } from '../formats/decode';
import { parseNdjson } from '../formats/ndjson';
import { parseFile } from '../formats/parse-file';
import { refusal } from '../formats/refusal';
import { type Description, newRecord } from '../store/records';
import type { DocumentRecord, UploadFiles } from '../store/upload-files';
import { type Block, clip, listed, type ParsedDocument, parsePlainText } from '../text/blocks';
import { Chunker } from '../text/chunker';
import { BatchWriter } from './batch-writer';
import { readAttachment } from './read-attachment';

const MAX_TITLE_CHARACTERS = 300;

export interface ReadingOrder {
  upload: UploadInput;
  sizes: ChunkSizes;
  runId: string;
}

export interface Chunked {
  documents: DocumentRecord[];
  /** What the upload said of each. */
  descriptions: Description[];
  batchSizes: number[];
  /** For the run, which keys outside a document's groups may read. */
  warnings: string[];
}

async function chunkLines(files: UploadFiles, { upload, sizes, runId }: ReadingOrder): Promise<Chunked> {
  const lines = parseNdjson(decodeText(await files.original(), charsetOf(upload.content_type)));
  const chunker = new Chunker(await loadTokenizer(), sizes);
  const writer = new BatchWriter(files);
  for (const line of lines) {
    const chunks = chunker.chunk(parsePlainText(line.text.trim() || (line.title ?? '')));
    const warnings = chunks.length === 0 ? ['The document has no text, so no search finds it.'] : undefined;
    await writer.add({ ...newRecord(line, upload, runId), warnings }, chunks);
  }
  await writer.flush();
  const empty = lines.filter((_, at) => writer.documents[at]!.chunks === 0).map(({ number }) => number);
  return {
    documents: writer.documents,
    descriptions: lines.map(({ text: _text, ...description }) => description),
    batchSizes: writer.sizes,
    warnings:
      empty.length > 0 ? [`The documents of these lines have no text, so no search finds them: ${listed(empty)}.`] : [],
  };
}

async function chunkBlocks(
  files: UploadFiles,
  { upload, sizes, runId }: ReadingOrder,
  { title, blocks, warnings = [] }: ParsedDocument,
): Promise<Chunked> {
  if (blocks.every((block) => block.kind !== 'table' && !block.text)) {
    throw refusal(
      blocks.every((block) => block.kind !== 'image')
        ? ['The file is empty: it holds no text.', ...warnings].join(' ')
        : 'OCR found no readable English or Chinese text. To index pictures by what they show, set "caption_model".',
    );
  }
  const record = { ...newRecord(upload.document!, upload, runId), warnings };
  if (title && !record.isTitleNamed) record.title = clip(title, MAX_TITLE_CHARACTERS);
  const writer = new BatchWriter(files);
  await writer.add(record, new Chunker(await loadTokenizer(), sizes).chunk(blocks));
  await writer.flush();
  return { documents: writer.documents, descriptions: [upload.document!], batchSizes: writer.sizes, warnings };
}

async function parse(files: UploadFiles, order: ReadingOrder): Promise<Chunked | { images: string[] }> {
  const { document, content_type: contentType } = order.upload;
  if (!document) return chunkLines(files, order);
  const parsed = await parseFile({ id: document.id, contentType, bytes: await files.original() }, files.putImage);
  const images = new Set(parsed.blocks.flatMap((block) => (block.kind === 'image' ? block.image : [])));
  if (images.size === 0) return chunkBlocks(files, order, parsed);
  await files.putParsed(parsed);
  return { images: [...images] };
}

function whereAre(pictures: Block[]): string {
  const pages = [...new Set(pictures.flatMap(({ page }) => page ?? []))];
  if (pages.length === 0) return pictures.length === 1 ? 'in a picture' : `in ${pictures.length} pictures`;
  return `on ${pictures[0]!.slide ? 'slide' : 'page'} ${listed(pages)}`;
}

/** Chunks a document whose pictures have been read. */
async function chunk(files: UploadFiles, order: ReadingOrder): Promise<Chunked> {
  const parsed = await files.parsed();
  const blocks: Block[] = [];
  const unclear: Block[] = [];
  const tables: Block[] = [];
  for (const block of parsed.blocks) {
    if (block.kind !== 'image') blocks.push(block);
    else {
      const { text, isUnclear, isTable } = await files.recognition(block.image);
      if (isUnclear || (block.isScan && !text)) unclear.push(block);
      if (isTable) tables.push(block);
      blocks.push({
        ...block,
        text: [block.text, await files.caption(block.image), text].filter(Boolean).join('\n\n'),
      });
    }
  }
  const warnings = [...(parsed.warnings ?? [])];
  if (unclear.length > 0) warnings.push(`OCR left out text it could not read ${whereAre(unclear)}.`);
  if (tables.length > 0)
    warnings.push(`A table ${whereAre(tables)} was read by OCR as lines of text, so a value may have lost its column.`);
  return chunkBlocks(files, order, { ...parsed, blocks, warnings });
}

/** A picture too small or too damaged to read is no reason to refuse the text around it. */
async function recognise(
  files: UploadFiles,
  { image, keepsPreview }: { image: string; keepsPreview: boolean },
): Promise<void> {
  const { normaliseImage, recogniseText } = await import('../formats/ocr');
  const picture = await normaliseImage(await files.image(image));
  if (picture && keepsPreview) await files.putPreview(image, picture);
  await files.putRecognition(image, picture ? await recogniseText(picture) : { text: '', isUnclear: true });
}

/** The work that is too heavy, or too exposed to its input, for a worker's own process. */
export const TASKS = { parse, chunk, recognise, readAttachment };
export type Tasks = typeof TASKS;
