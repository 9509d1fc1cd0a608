import { isDeepStrictEqual } from 'node:util';
import { digestOf } from './digest';
import { type IndexEntry, searchableText, type SearchIndex } from './search/search-index';
import type { BaseStore } from './store/base-store';
import { type EmbeddingModel, vectorSourceOf } from './store/index-plan';
import type { BatchPart } from './store/upload-files';

export type Embed = (model: EmbeddingModel, texts: string[]) => Promise<Float32Array[]>;

function entriesOf({ document, first, chunks }: BatchPart): IndexEntry[] {
  const { id: documentId, version, title, url, groups, metadata } = document;
  return chunks.map(({ text, heading, page, sheet, slide }, at) => ({
    documentId,
    version,
    position: first + at,
    title,
    url,
    groups,
    metadata,
    heading,
    text,
    page,
    sheet,
    slide,
  }));
}

/** The index itself, and the one that it replaces if that has the same model. */
async function vectorSources(store: BaseStore, index: SearchIndex, id: string): Promise<SearchIndex[]> {
  const indexes = await store.plan.read();
  const source = indexes?.next?.id === id && vectorSourceOf(indexes);
  return source && store.indexes.reaches(source) ? [index, store.indexes.open(source)] : [index];
}

/** Only text that no source has a vector for goes to the model. */
async function withVectors(
  entries: IndexEntry[],
  sources: SearchIndex[],
  model: EmbeddingModel,
  embed: Embed,
): Promise<IndexEntry[]> {
  const texts = entries.map(searchableText);
  const digests = texts.map((text) => digestOf(text));
  const vectors = new Map<string, Float32Array>();
  for (const source of sources) {
    const found = await source.findVectors([...new Set(digests)].filter((digest) => !vectors.has(digest)));
    for (const [digest, vector] of found) vectors.set(digest, vector);
  }
  const missing = new Map(
    digests.flatMap((digest, at) => (vectors.has(digest) ? [] : [[digest, texts[at]!] as const])),
  );
  const made = missing.size > 0 ? await embed(model, [...missing.values()]) : [];
  [...missing.keys()].forEach((digest, at) => vectors.set(digest, made[at]!));
  return entries.map((entry, at) => ({
    ...entry,
    embedding: { digest: digests[at]!, vector: vectors.get(digests[at]!)! },
  }));
}

/**
 * Writes chunks to the base's indexes, or to the one named. They stay unseen until their documents are published.
 *
 * While an index is being replaced, nothing is embedded for the outgoing one: its model may be gone for good.
 */
export async function indexParts(
  store: BaseStore,
  parts: BatchPart[],
  embed: Embed,
  onlyIndex?: string,
): Promise<void> {
  const floors = await store.registry.floors(parts.map(({ document }) => document.id));
  const entries = parts.filter(({ document }, at) => document.version >= floors[at]!).flatMap(entriesOf);
  if (entries.length === 0) return;
  const written = new Set<string>();
  let embedded: { model: EmbeddingModel; entries: IndexEntry[] } | undefined;
  // A rebuild that begins meanwhile may not know of these chunks, so the plan is read again after each write.
  for (;;) {
    const indexes = await store.writableIndexes();
    const target = indexes.findLast(({ id }) => !written.has(id) && id === (onlyIndex ?? id));
    if (!target) return;
    const { model } = target.recipe;
    await store.writeTo(target, async (index) => {
      if (model && target === indexes.at(-1)) {
        embedded = {
          model,
          entries: await withVectors(entries, await vectorSources(store, index, target.id), model, embed),
        };
        return index.put(embedded.entries);
      }
      if (!embedded || !isDeepStrictEqual(embedded.model, model)) return index.put(entries);
      // The rebuild may never end. But it may also be for a model whose vectors have changed size.
      return index.put(embedded.entries).catch((error: unknown) => {
        if (!(error instanceof RangeError)) throw error;
        return index.put(entries);
      });
    });
    written.add(target.id);
  }
}
