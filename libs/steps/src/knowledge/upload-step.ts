import { GearboxError, type UploadRef } from '@gearbox/contracts';
import type { StepContext } from '@gearbox/graph';
import type { BaseStore, Knowledge, KnowledgeBase, UploadFiles } from '@gearbox/knowledge';

export interface Upload extends KnowledgeBase {
  files: UploadFiles;
}

/**
 * Runs work on an upload's blobs. They are removed as soon as all its documents are deleted or replaced, even in the
 * middle of the work: that gives `undefined`, whatever the work made of it.
 */
export async function whileWanted<Result>(
  store: BaseStore,
  version: number,
  work: (files: UploadFiles) => Promise<Result>,
): Promise<Result | undefined> {
  const files = store.files(version);
  const [outcome] = await Promise.allSettled([work(files)]);
  if (!(await store.registry.hasUpload(version))) return files.remove().then(() => undefined);
  if (outcome.status === 'rejected') throw outcome.reason;
  return outcome.value;
}

export async function onUpload<Result>(
  knowledge: Knowledge,
  { knowledge_base, since, version }: UploadRef,
  context: StepContext,
  work: (upload: Upload) => Promise<Result>,
): Promise<Result | undefined> {
  const base = knowledge.base(context.snapshot, knowledge_base);
  // A retry takes today's catalog.
  if (since !== undefined && since !== base.definition.since)
    throw new GearboxError(
      'not_found',
      `The knowledge base "${knowledge_base}" was deleted with this upload. Upload it again.`,
    );
  return whileWanted(base.store, version, (files) => work({ ...base, files }));
}
