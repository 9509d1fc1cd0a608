import { GearboxError, type Hit, messageOf, type SearchInput } from '@gearbox/contracts';
import type { Step, StepContext } from '@gearbox/graph';
import {
  byScore,
  chunkIdOf,
  fuse,
  hybridSearch,
  type KnowledgeBase,
  type Match,
  searchableText,
  visibleOf,
} from '@gearbox/knowledge';
import { within, embedWith, type KnowledgeModels, type KnowledgeTools, withLatestCatalog } from './tools';

/** How long a search waits for each model before it answers without. */
const MODEL_PATIENCE_MS = 8000;
const RERANK_DEPTH = 50;

/** Gives nothing, and warns, if the model is down. The run's own limits still stop the search. */
async function ifAvailable<Result>(
  context: StepContext,
  fallback: string,
  call: (context: StepContext) => Promise<Result>,
): Promise<Result | undefined> {
  const waitMs = Math.max(1, Math.floor(Math.min(MODEL_PATIENCE_MS, (context.deadline - Date.now()) / 3)));
  try {
    return await within(context, waitMs, call, () => new Error(`no answer in ${waitMs} ms`));
  } catch (error) {
    if (context.signal.aborted || (error instanceof GearboxError && error.code === 'budget_exceeded')) throw error;
    context.warn(`${fallback}: ${messageOf(error)}`);
    return undefined;
  }
}

interface Ranking {
  hits: Hit[];
  /** The model whose scores these are. */
  rerankedBy?: string;
}

async function hitsOf(base: string, store: KnowledgeBase['store'], matches: Match[]): Promise<Hit[]> {
  const groups = await store.registry.groups(matches.map(({ documentId }) => documentId));
  return matches.map(
    ({ documentId, position, title, heading, text, url, page, sheet, slide, score, metadata }, at) => ({
      knowledge_base: base,
      document_id: documentId,
      chunk_id: chunkIdOf(documentId, position, text),
      title,
      heading,
      text,
      url,
      page,
      sheet,
      slide,
      score,
      metadata,
      groups: groups[at]?.length ? groups[at] : undefined,
    }),
  );
}

async function searchBase(
  { name, definition, store }: KnowledgeBase,
  { query, top_k: topK, where, min_score: minScore = definition.min_score }: SearchInput,
  models: KnowledgeModels,
  context: StepContext,
): Promise<Ranking> {
  const reranker = definition.rerank_model;
  const { matches, isDegraded } = await hybridSearch(store, {
    text: query,
    limit: reranker ? Math.max(topK, RERANK_DEPTH) : topK,
    groups: context.groups,
    where,
    warn: (message) => context.warn(message),
    embed: (model) =>
      ifAvailable(
        context,
        `Searched "${name}" by keywords only, as the embedding model "${model.name}" failed`,
        async (limited) => (await embedWith(models, model, [query], 'query', limited))[0],
      ),
  });
  const cutOff = (ranked: Match[], hasUsualScores: boolean): Match[] => {
    if (minScore === undefined) return ranked;
    if (hasUsualScores) return ranked.filter(({ score }) => score >= minScore);
    context.warn(`min_score was not applied to "${name}": without that model, scores are on another scale.`);
    return ranked;
  };
  if (!reranker || matches.length === 0) return { hits: await hitsOf(name, store, cutOff(matches, !isDegraded)) };

  const scores = await ifAvailable(
    context,
    `The hits of "${name}" are not reranked, as the rerank model "${reranker}" failed`,
    (limited) => models.rerank(reranker, query, matches.map(searchableText), limited),
  );
  const ranked = scores ? matches.map((match, at) => ({ ...match, score: scores[at]! })).sort(byScore) : matches;
  // A document may have been deleted while the model was thinking.
  return {
    hits: await hitsOf(name, store, await visibleOf(store, cutOff(ranked, scores !== undefined))),
    rerankedBy: scores && reranker,
  };
}

const keyOf = (hit: Hit): string => `${hit.knowledge_base}/${hit.chunk_id}`;

export function searchStep({ knowledge, models }: KnowledgeTools): Step<'search'> {
  /** A run keeps the settings that it began with, but the documents of a deleted base are gone for it too. */
  function baseFor(name: string, context: StepContext, { snapshot: today }: StepContext): KnowledgeBase {
    const pinned = knowledge.base(context.snapshot, name);
    const successor = today.knowledgeBases.has(name) ? knowledge.base(today, name) : undefined;
    if (!successor) context.warn(`The knowledge base "${name}" has been deleted since this run began.`);
    return successor && successor.store.id !== pinned.store.id ? successor : pinned;
  }

  async function search(input: SearchInput, bases: KnowledgeBase[], current: StepContext): Promise<Hit[]> {
    const rankings = await Promise.all(bases.map((base) => searchBase(base, input, models, current)));
    const found = rankings.filter(({ hits }) => hits.length > 0);
    const lists = found.map(({ hits }) => hits);
    const shareScale = found.every(({ rerankedBy }) => rerankedBy && rerankedBy === found[0]?.rerankedBy);
    return (shareScale ? lists.flat().sort(byScore) : fuse(lists, keyOf)).slice(0, input.top_k);
  }

  return async (input, context) => {
    const { query, earlier_questions: earlier = [] } = input;
    if (!query.trim()) return [];
    const current = await withLatestCatalog(context);
    const bases = [...new Set(input.knowledge_bases)].map((name) => baseFor(name, context, current));
    // Nothing tells a follow-up from a change of subject, so it is searched as both, and each has its best passage kept.
    const queries = earlier.length > 0 ? [query, [...earlier, query].join('\n')] : [query];
    const lists = await Promise.all(queries.map((text) => search({ ...input, query: text }, bases, current)));
    return fuse(lists, keyOf).slice(0, input.top_k);
  };
}
