import { INDEX_TASK, type IngestionResult, type RebuildInput, type UploadInput } from '@gearbox/contracts';
import { script, step } from '@gearbox/graph';
import { inTurn } from './in-turn';

/** Parses, reads pictures, chunks, embeds and indexes one upload. */
export const ingestion = script<UploadInput, IngestionResult>('ingestion', async (upload, flow) => {
  const ref = { knowledge_base: upload.knowledge_base, since: upload.since, version: upload.version };
  const parsed = await flow.result('parse', step('parse_upload', upload));
  let { output: chunked, warnings } = parsed;
  if ('images' in chunked) {
    const { images } = chunked;
    const model = flow.pin('model', flow.scope.snapshot.knowledgeBases.get(ref.knowledge_base)?.caption_model ?? null);
    await flow.run('ocr', inTurn.task({ tasks: images.map((image) => step('recognise_image', { ...ref, image })) }));
    if (model) {
      await flow.run(
        'caption',
        inTurn.task({ tasks: images.map((image) => step('caption_image', { ...ref, image, model })) }),
      );
    }
    ({ output: chunked, warnings } = await flow.result('chunk', step('chunk_upload', upload)));
  }
  const tasks = Array.from({ length: chunked.batches }, (_, batch) => step('index_batch', { ...ref, batch }));
  await flow.run(INDEX_TASK, inTurn.task({ tasks }));
  if (chunked.long_documents.length > 0)
    await flow.run('publish', step('publish_documents', { ...ref, batches: chunked.long_documents }));
  return {
    output: { version: ref.version, documents: chunked.documents, chunks: chunked.chunks, warnings: warnings ?? [] },
    warnings,
  };
});

/** Fills a new index from the stored chunks while the live one goes on answering, then switches. */
export const rebuild = script<RebuildInput, { switched: boolean }>('rebuild', async (input, flow) => {
  const lists = await flow.run('plan', step('plan_rebuild', input));
  await flow.run(
    'index',
    inTurn.task({ tasks: lists.map((batches) => step('rebuild_batches', { ...input, batches })) }),
  );
  return flow.result('switch', step('switch_index', input));
});
