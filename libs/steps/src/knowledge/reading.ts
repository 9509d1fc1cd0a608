import { type ChunkedUpload, chunkSizesOf, type UploadInput } from '@gearbox/contracts';
import type { StepContext, Steps } from '@gearbox/graph';
import { type Chunked, newRecord, type ReadingOrder } from '@gearbox/knowledge';
import type { KnowledgeTools } from './tools';
import { onUpload, type Upload } from './upload-step';

const CAPTION_PROMPT =
  'Describe this picture for a search index, in at most four sentences and in the language of any text in it. Name what it shows, and give the key figures of a chart or table.';
const CAPTION_TOKENS = 1024;

function overtaken(context: StepContext): ChunkedUpload {
  context.warn('Nothing was indexed: a later upload or a delete came first.');
  return { documents: 0, chunks: 0, batches: 0, long_documents: [] };
}

async function register(
  { store }: Upload,
  version: number,
  { documents, batchSizes, warnings }: Chunked,
  context: StepContext,
): Promise<ChunkedUpload> {
  await store.registry.request(version, documents);
  await store.registry.seal(version, batchSizes);
  await store.removeUnusedUploads();
  for (const warning of warnings) context.warn(warning);
  return {
    documents: documents.length,
    chunks: documents.reduce((sum, { chunks }) => sum + chunks, 0),
    batches: batchSizes.length,
    long_documents: documents.flatMap(({ batches }) => (batches.length > 1 ? batches[0]! : [])),
  };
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
  return {
    async parse_upload(input, context) {
      const result = await onUpload(knowledge, input, context, async (upload) => {
        const { version, document } = input;
        if (document) {
          // The API lists the document too, but may have died first.
          await upload.store.registry.request(version, [newRecord(document, input, context.runId)]);
          await upload.store.registry.seal(version, []);
          await upload.store.removeUnusedUploads();
        }
        const parsed = await readers.run('parse', upload.files, orderOf(input, upload, context), context.signal);
        return 'images' in parsed ? parsed : register(upload, version, parsed, context);
      });
      return result ?? overtaken(context);
    },

    async recognise_image(input, context) {
      await onUpload(knowledge, input, context, ({ files, definition }) =>
        readers.run(
          'recognise',
          files,
          { image: input.image, keepsPreview: definition.caption_model !== undefined },
          context.signal,
        ),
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
