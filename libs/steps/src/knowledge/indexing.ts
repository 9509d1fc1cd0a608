import { type BatchRef, GearboxError, INDEX_TASK } from '@gearbox/contracts';
import { childPath, type StepContext, type Steps } from '@gearbox/graph';
import {
  BATCH_CHUNKS,
  type BaseStore,
  type BatchPart,
  type DocumentRecord,
  type EmbeddingModel,
  indexParts,
  listed,
} from '@gearbox/knowledge';
import { embedWith, type KnowledgeTools, within, withLatestCatalog } from './tools';
import { onUpload, whileWanted } from './upload-step';

const idsOf = (parts: BatchPart[]): string[] => parts.map(({ document }) => document.id);

/** Small batches are taken together, so that a base of many short files does not take a step for each. */
function packBatches(uploads: Map<number, number[]>): BatchRef[][] {
  const lists: BatchRef[][] = [];
  let room = 0;
  for (const [version, sizes] of uploads) {
    sizes.forEach((size, batch) => {
      if (size > room) {
        lists.push([]);
        room = BATCH_CHUNKS;
      }
      lists.at(-1)!.push([version, batch]);
      room -= size;
    });
  }
  return lists;
}

/** What an upload failed to index is left to its retry, since the vendor may refuse that text every time. */
async function partsToRebuild(
  store: BaseStore,
  [version, batch]: BatchRef,
  context: StepContext,
): Promise<BatchPart[]> {
  const parts = (await whileWanted(store, version, () => store.keptParts(version, batch))) ?? [];
  const floors = await store.registry.floors(idsOf(parts));
  const published = parts.filter((_, at) => floors[at]! >= version);
  if (published.length === parts.length) return parts;
  const status = await context.statusOf(parts[0]!.document.runId, childPath(INDEX_TASK, String(batch)));
  return !status || status === 'failed' || status === 'cancelled' ? published : parts;
}

/** Any viewer may read a rebuild's run, so restricted documents are only counted. */
function describeLoss(lost: DocumentRecord[]): string {
  const names = lost.filter(({ groups }) => groups.length === 0).map(({ id }) => `"${id}"`);
  if (names.length < lost.length) names.unshift(`${lost.length - names.length} with groups`);
  return `The blob store lacks the text of these documents, which show as failed until they are uploaded again: ${listed(names)}.`;
}

/** From batches of chunks to a searchable index. */
export function indexingSteps({
  knowledge,
  models,
  settings,
}: KnowledgeTools): Steps<'index_batch' | 'publish_documents' | 'plan_rebuild' | 'rebuild_batches' | 'switch_index'> {
  async function embed(model: EmbeddingModel, texts: string[], context: StepContext): Promise<Float32Array[]> {
    const seconds = settings.GEARBOX_EMBED_SECONDS;
    const late = (): Error =>
      new GearboxError(
        'timeout',
        `The embedding model "${model.name}" did not answer in ${seconds} s (GEARBOX_EMBED_SECONDS).`,
      );
    return within(
      await withLatestCatalog(context),
      seconds * 1000,
      (limited) => embedWith(models, model, texts, 'document', limited),
      late,
    );
  }

  async function index(store: BaseStore, parts: BatchPart[], context: StepContext, onlyIndex?: string): Promise<void> {
    try {
      await indexParts(store, parts, (model, texts) => embed(model, texts, context), onlyIndex);
    } catch (error) {
      throw error instanceof RangeError ? new GearboxError('model_failed', error.message) : error;
    }
  }

  return {
    async index_batch(input, context) {
      await onUpload(knowledge, input, context, async ({ store, files }) => {
        const parts = await files.batch(input.batch);
        await index(store, parts, context);
        // A run that was cancelled meanwhile must not publish.
        context.signal.throwIfAborted();
        await store.registry.publish(
          input.version,
          parts.flatMap(({ document }) => (document.batches.length === 1 ? document : [])),
        );
        await store.tidy(idsOf(parts));
        // Documents that were deleted before the upload was read never held it, so nothing else erases them.
        await store.keptParts(input.version, input.batch);
      });
      return null;
    },

    async publish_documents(input, context) {
      await onUpload(knowledge, input, context, async ({ store, files }) => {
        for (const batch of input.batches) {
          const parts = await files.batch(batch);
          await store.registry.publish(
            input.version,
            parts.map(({ document }) => document),
          );
          await store.tidy(idsOf(parts));
        }
      });
      return null;
    },

    async plan_rebuild({ knowledge_base }, context) {
      return packBatches(await knowledge.base(context.snapshot, knowledge_base).store.registry.uploads());
    },

    async rebuild_batches({ knowledge_base, index: indexId, batches }, context) {
      const { store } = knowledge.base(context.snapshot, knowledge_base);
      const parts: BatchPart[] = [];
      for (const batch of batches) parts.push(...(await partsToRebuild(store, batch, context)));
      await index(store, parts, context, indexId);
      await store.tidy(idsOf(parts));
      return null;
    },

    async switch_index({ knowledge_base, index: indexId }, context) {
      const { store } = knowledge.base(context.snapshot, knowledge_base);
      const lost = await store.findLost();
      const switched = await store.plan.switchTo(indexId);
      await store.dropRetired();
      if (lost.length === 0) return { switched };
      context.warn(describeLoss(lost));
      return { switched, warnings: [describeLoss(lost)] };
    },
  };
}
