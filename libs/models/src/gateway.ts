import { type ChatRequest, type ChatTurn, GearboxError, Postponed } from '@gearbox/contracts';
import type { Platform } from '@gearbox/platform';
import { setTimeout as sleep } from 'node:timers/promises';
import { adapterFor } from './adapters';
import { embedBatch, embeddingBatches } from './adapters/embeddings';
import { rerank } from './adapters/rerank';
import type { Attempt } from './attempt';
import type { ModelContext } from './context';
import { fitRequest } from './fitting/fit-request';
import { toTurn } from './fitting/to-turn';
import { ToolNames } from './fitting/tool-names';
import { candidatesFor } from './routing/candidates';
import { cheapestFirst, fitCheckFor } from './routing/needs';
import type { Operation } from './routing/operation';
import { Router } from './routing/router';
import { InputSize } from './tokens';

async function takeTurn(request: ChatRequest, attempt: Attempt): Promise<ChatTurn> {
  const { candidate, context } = attempt;
  const adapter = await adapterFor(candidate.provider.protocol);
  const names = new ToolNames(request);
  const reply = await adapter.stream(fitRequest(request, candidate, adapter, names), attempt);
  const ignored = adapter.ignores.filter((setting) => request[setting] !== undefined);
  if (ignored.length > 0) context.warn(`${candidate.label} does not take ${ignored.join(' or ')}, which was left out.`);
  return toTurn(reply, attempt, names);
}

/**
 * Every call to a model. Each method picks among the providers of the context's snapshot, fails over, and counts what
 * each attempt cost. It throws `model_failed`, `unknown_model`, `budget_exceeded`, `Postponed` or the signal's reason.
 */
export class ModelGateway {
  private readonly router: Router;

  constructor(platform: Platform) {
    this.router = new Router(platform);
  }

  async chat(request: ChatRequest, context: ModelContext): Promise<ChatTurn> {
    const { model } = request;
    const strategy = typeof model === 'object' && !Array.isArray(model) ? model.strategy : undefined;
    const allowed = candidatesFor(context.snapshot, 'chat', model);
    const input = InputSize.ofChat(request);
    const operation: Operation<ChatTurn> = {
      name: 'chat',
      candidates: strategy === 'cost' ? cheapestFirst(allowed, request, input) : allowed,
      fastestFirst: strategy === 'latency',
      misfit: await fitCheckFor(request, input, allowed),
      input,
      maxTokens: request.max_tokens,
      send: (attempt) => takeTurn(request, attempt),
      isCutOff: (turn) => turn.finish_reason === 'length',
    };
    return this.router.route(operation, context);
  }

  /** A vector for each text, all of one length. */
  async embed(model: string, texts: string[], context: ModelContext): Promise<Float32Array[]> {
    const candidates = candidatesFor(context.snapshot, 'embedding', model);
    const vectors: Float32Array[] = [];
    for (const batch of embeddingBatches(texts, candidates)) {
      const operation: Operation<Float32Array[]> = {
        name: 'embeddings',
        candidates,
        input: new InputSize(batch),
        send: (attempt) => embedBatch(batch, attempt),
      };
      // Giving up the slot now would throw away batches that are paid for, and under a tight limit never finish.
      const routing =
        vectors.length > 0 ? this.routeInPlace(operation, context) : this.router.route(operation, context);
      vectors.push(...(await routing));
    }
    const lengths = new Set(vectors.map(({ length }) => length));
    if (lengths.size <= 1) return vectors;
    throw new GearboxError('model_failed', `${model} sent vectors of different lengths: ${[...lengths].join(', ')}.`);
  }

  /** A score for each document; higher is more relevant. */
  async rerank(model: string, query: string, documents: string[], context: ModelContext): Promise<number[]> {
    const candidates = candidatesFor(context.snapshot, 'rerank', model);
    if (documents.length === 0) return [];
    // A reranker reads the query once for each document.
    const input = new InputSize(documents.flatMap((document) => [query, document]));
    return this.router.route(
      { name: 'rerank', candidates, input, send: (attempt) => rerank(query, documents, attempt) },
      context,
    );
  }

  private async routeInPlace<Result>(operation: Operation<Result>, context: ModelContext): Promise<Result> {
    for (;;) {
      try {
        return await this.router.route(operation, context);
      } catch (error) {
        if (!(error instanceof Postponed)) throw error;
        await sleep(error.delayMs, undefined, { signal: context.signal }).catch(() => context.signal.throwIfAborted());
      }
    }
  }
}
