import { type ChunkedUpload, chunkSizesOf, GearboxError, Postponed, type UploadInput } from '@gearbox/contracts';
import type { StepContext, Steps } from '@gearbox/graph';
import {
  type Chunked,
  copyVersion,
  type DocumentRecord,
  inheritFields,
  newRecord,
  type ReadingOrder,
} from '@gearbox/knowledge';
import { isDeepStrictEqual } from 'node:util';
import type { KnowledgeTools } from './tools';
import { onUpload, type Upload } from './upload-step';

const CAPTION_PROMPT =
  'Describe this picture for a search index, in at most four sentences and in the language of any text in it. Name what it shows, and give the key figures of a chart or table.';
const CAPTION_TOKENS = 1024;
const UNREAD_POLL_MS = 250;

function overtaken(context: StepContext): ChunkedUpload {
  context.warn('Nothing was indexed: a later upload or a delete came first.');
  return { documents: 0, chunks: 0, batches: 0, long_documents: [] };
}

const summaryOf = (documents: DocumentRecord[], batchSizes: number[]): ChunkedUpload => ({
  documents: documents.length,
  chunks: documents.reduce((sum, { chunks }) => sum + chunks, 0),
  batches: batchSizes.length,
  long_documents: documents.flatMap(({ batches }) => (batches.length > 1 ? batches[0]! : [])),
});

/** A reader knows nothing of earlier versions, so the batches that it wrote get the inherited fields here. */
async function withInheritedFields(
  { store, files }: Upload,
  { documents, descriptions }: Chunked,
): Promise<DocumentRecord[]> {
  const records = await inheritFields(store, documents, descriptions);
  const changed = new Map(
    records.flatMap((record, at) => (isDeepStrictEqual(record, documents[at]) ? [] : [[record.id, record]])),
  );
  for (const batch of new Set([...changed.values()].flatMap(({ batches }) => batches))) {
    const parts = await files.batch(batch);
    await files.putBatch(
      batch,
      parts.map((part) => ({ ...part, document: changed.get(part.document.id) ?? part.document })),
    );
  }
  return records;
}

async function register(
  upload: Upload,
  version: number,
  chunked: Chunked,
  context: StepContext,
): Promise<ChunkedUpload> {
  const { store } = upload;
  const documents = await withInheritedFields(upload, chunked);
  await store.registry.request(version, documents);
  await store.registry.seal(version, chunked.batchSizes);
  await store.removeUnusedUploads();
  for (const warning of chunked.warnings) context.warn(warning);
  return summaryOf(documents, chunked.batchSizes);
}

/** What an earlier attempt made of an upload before its worker died. Undefined if it did not get that far. */
async function alreadyRegistered({ store, files }: Upload, version: number): Promise<ChunkedUpload | undefined> {
  const batchSizes = await store.registry.batchSizes(version);
  if (batchSizes.length === 0) return undefined;
  const documents: DocumentRecord[] = [];
  for (const batch of batchSizes.keys())
    documents.push(...(await files.batch(batch)).flatMap(({ document, first }) => (first === 0 ? document : [])));
  return summaryOf(documents, batchSizes);
}

const orderOf = (upload: UploadInput, { definition }: Upload, { runId }: StepContext): ReadingOrder => ({
  upload,
  sizes: chunkSizesOf(definition),
  runId,
});

/** From an upload's bytes to its batches of chunks. */
export function readingSteps({
  knowledge,
  readers,
  models,
}: KnowledgeTools): Steps<'parse_upload' | 'recognise_image' | 'caption_image' | 'chunk_upload'> {
  async function parse(
    input: UploadInput,
    upload: Upload,
    context: StepContext,
  ): Promise<ChunkedUpload | { images: string[] }> {
    const parsed = input.restores
      ? await copyVersion(upload.store, input, context.runId)
      : await readers.run('parse', upload.files, orderOf(input, upload, context), context.signal);
    return 'images' in parsed ? parsed : register(upload, input.version, parsed, context);
  }

  return {
    async parse_upload(input, context) {
      const result = await onUpload(knowledge, input, context, async (upload) => {
        const { version, document } = input;
        const { store, files } = upload;
        if (!document && (await store.registry.hasUpload(version)))
          await store.registry.markUnread(version, context.runId);
        if (!document?.groups && (await store.registry.hasUnreadBefore(version, (id) => context.statusOf(id))))
          throw new Postponed(UNREAD_POLL_MS, 'An earlier upload, which may restrict this document, is not read yet.');
        if (document) {
          // The API lists the document too, but may have died first.
          await store.registry.request(
            version,
            await inheritFields(store, [newRecord(document, input, context.runId)], [document]),
          );
          await store.registry.seal(version, []);
          await store.removeUnusedUploads();
          return parse(input, upload, context);
        }
        const parsed = (await alreadyRegistered(upload, version)) ?? (await parse(input, upload, context));
        // Its documents are deleted one by one, and only their batches can be rewritten without them.
        await files.removeOriginal();
        await store.registry.markRead(version, context.runId);
        return parsed;
      });
      return result ?? overtaken(context);
    },

    async recognise_image(input, context) {
      await onUpload(knowledge, input, context, ({ files, definition }) =>
        readers
          .run(
            'recognise',
            files,
            { image: input.image, keepsPreview: definition.caption_model !== undefined },
            context.signal,
          )
          .catch((error: unknown) => {
            if (!(error instanceof GearboxError && error.code === 'invalid_document')) throw error;
            return files.putRecognition(input.image, { text: '', isUnclear: true });
          }),
      );
      return null;
    },

    async caption_image(input, context) {
      await onUpload(knowledge, input, context, async ({ files }) => {
        const preview = await files.preview(input.image);
        if (!preview) return;
        const url = `data:image/jpeg;base64,${preview.toString('base64')}`;
        const { message } = await models.chat(
          {
            model: input.model,
            max_tokens: CAPTION_TOKENS,
            messages: [
              {
                role: 'user',
                content: [
                  { type: 'text', text: CAPTION_PROMPT },
                  { type: 'image', url },
                ],
              },
            ],
          },
          context,
        );
        await files.putCaption(input.image, message.content.trim());
      });
      return null;
    },

    async chunk_upload(input, context) {
      const result = await onUpload(knowledge, input, context, async (upload) =>
        register(
          upload,
          input.version,
          await readers.run('chunk', upload.files, orderOf(input, upload, context), context.signal),
          context,
        ),
      );
      return result ?? overtaken(context);
    },
  };
}
