import { type Caller, Catalog, maySee } from '@gearbox/catalog';
import {
  type DocumentChunk,
  GearboxError,
  isFinal,
  type KnowledgeDocument,
  type KnowledgeDocumentVersion,
  type Page,
  type PageQuery,
  type Tenant,
} from '@gearbox/contracts';
import {
  BATCH_CHUNKS,
  type BaseStore,
  chunkIdOf,
  type DocumentRecord,
  type DocumentState,
  isImageName,
  Knowledge,
  LOST_TEXT,
  RUN_START_MS,
} from '@gearbox/knowledge';
import { assertMayRunApp, Engine, RunView } from '@gearbox/runs';
import { Injectable } from '@nestjs/common';
import { offsetOf } from '../http/page';

type Progress = Pick<KnowledgeDocument, 'status' | 'error'>;

function isVisibleTo(caller: Caller, { published, requested }: DocumentState): boolean {
  return maySee(caller, (published ?? requested)!.groups);
}

/** An upload that would restrict a document is hidden as the document would be, since its error may quote it. */
function seenBy(caller: Caller, state: DocumentState): DocumentState {
  return state.requested && !maySee(caller, state.requested.groups) ? { ...state, requested: undefined } : state;
}

function describe(record: DocumentRecord): KnowledgeDocumentVersion {
  const { version, title, url, groups, metadata = {}, warnings = [], chunks, sha256, source, charset } = record;
  return {
    version,
    title,
    url,
    groups,
    metadata,
    warnings,
    chunks,
    sha256,
    source,
    charset,
    run_id: record.runId,
    updated_at: record.updatedAt,
  };
}

const noSuchDocument = (id: string): GearboxError => new GearboxError('not_found', `There is no document "${id}".`);

/** Reads and deletes documents. One that the caller's groups do not reach is answered like one that does not exist. */
@Injectable()
export class DocumentsService {
  constructor(
    private readonly catalog: Catalog,
    private readonly knowledge: Knowledge,
    private readonly engine: Engine,
  ) {}

  async list(caller: Caller, base: string, { limit, cursor }: PageQuery): Promise<Page<KnowledgeDocument>> {
    const store = await this.storeOf(caller, base);
    const visible: DocumentState[] = [];
    // Reads on past hidden documents, since a cursor that stopped at one would give its id away.
    for (let after = cursor && Buffer.from(cursor, 'base64url').toString(); visible.length <= limit;) {
      const { items, next } = await store.registry.list(Math.max(limit + 1, 100), after);
      visible.push(...items.filter((state) => isVisibleTo(caller, state)));
      if (next === null) break;
      after = next;
    }
    const items = await this.present(caller, store, visible.slice(0, limit));
    const last = (visible[limit - 1]?.published ?? visible[limit - 1]?.requested)?.id ?? '';
    return { items, next: visible.length > limit ? Buffer.from(last).toString('base64url') : null };
  }

  async read(caller: Caller, base: string, id: string): Promise<KnowledgeDocument> {
    const { store, state } = await this.find(caller, base, id);
    const [document] = await this.present(caller, store, [state]);
    if (!document) throw noSuchDocument(id);
    return document;
  }

  async versions(caller: Caller, base: string, id: string): Promise<Page<KnowledgeDocumentVersion>> {
    const { store } = await this.find(caller, base, id);
    const [held] = await store.registry.held([id]);
    return { items: held!.published.filter(({ groups }) => maySee(caller, groups)).map(describe), next: null };
  }

  async delete(caller: Caller, base: string, id: string): Promise<void> {
    const store = await this.storeOf(caller, base);
    const state = await store.registry.find(id);
    // Even an unknown id is marked, as it may be in an NDJSON upload that has not been read yet.
    await store.delete(id);
    if (!state) throw noSuchDocument(id);
  }

  async chunks(caller: Caller, base: string, id: string, query: PageQuery): Promise<Page<DocumentChunk>> {
    const { store, state } = await this.find(caller, base, id);
    if (!state.published) return { items: [], next: null };
    const { version, batches, chunks: total } = state.published;
    const [start, end] = [offsetOf(query), offsetOf(query) + query.limit];
    const imagesPath = `/v1/knowledge-bases/${encodeURIComponent(base)}/documents/${encodeURIComponent(id)}/images`;
    const items: DocumentChunk[] = [];
    const wanted = batches.slice(Math.floor(start / BATCH_CHUNKS), Math.ceil(end / BATCH_CHUNKS));
    for (const { first, chunks } of await store.files(version).partsOf({ id, batches: wanted })) {
      chunks.forEach((chunk, at) => {
        if (first + at < start || first + at >= end) return;
        items.push({
          id: chunkIdOf(id, first + at, chunk.text),
          ...chunk,
          images: chunk.images.map((name) => `${imagesPath}/${name}`),
        });
      });
    }
    return { items, next: end < total ? String(end) : null };
  }

  async image(caller: Caller, base: string, id: string, name: string): Promise<Buffer> {
    const { store, state } = await this.find(caller, base, id);
    if (!state.published || !isImageName(name)) throw new GearboxError('not_found', `There is no image "${name}".`);
    return store.files(state.published.version).image(name);
  }

  private async storeOf(caller: Caller, base: string): Promise<BaseStore> {
    if (caller.role !== 'admin') assertMayRunApp(caller, undefined);
    return this.knowledge.base(await this.catalog.of(caller.tenant).latest(), base).store;
  }

  private async find(caller: Caller, base: string, id: string): Promise<{ store: BaseStore; state: DocumentState }> {
    const store = await this.storeOf(caller, base);
    const state = await store.registry.find(id);
    if (!state || !isVisibleTo(caller, state)) throw noSuchDocument(id);
    return { store, state };
  }

  private async present(caller: Caller, store: BaseStore, states: DocumentState[]): Promise<KnowledgeDocument[]> {
    const runs = new Map<string, Promise<Progress>>();
    const present = async (state: DocumentState): Promise<KnowledgeDocument[]> => {
      const { published, requested, isLost } = seenBy(caller, state);
      const { id, runId, updatedAt, version } = (requested ?? published)!;
      const settled: Progress = isLost ? { status: 'failed', error: LOST_TEXT } : { status: 'ready', error: null };
      if (requested && !runs.has(runId)) runs.set(runId, this.progressOf(caller.tenant, runId, updatedAt));
      const progress: Progress = requested ? await runs.get(runId)! : settled;
      if (requested && progress.status === 'failed') {
        // The run may have ended well since the document was read.
        const now = await store.registry.find(id);
        if (now?.requested?.version !== version) return now && isVisibleTo(caller, now) ? present(now) : [];
      }
      const latest = { ...progress, run_id: runId, updated_at: updatedAt };
      return [{ id, ...describe((published ?? requested)!), ...latest, version: published?.version ?? null }];
    };
    return (await Promise.all(states.map(present))).flat();
  }

  /** A status is never stored: it follows from the run, so a document cannot be left "indexing" by one that is over. */
  private async progressOf(tenant: Tenant, id: string, requestedAt: string): Promise<Progress> {
    this.engine.store.assertAnswering({ tenant, id });
    const run = (await RunView.find(this.engine.store, { tenant, id }))?.summary();
    if (run ? !isFinal(run.status) : Date.now() - Date.parse(requestedAt) < RUN_START_MS)
      return { status: 'indexing', error: null };
    return {
      status: 'failed',
      error:
        run?.error?.message ??
        (run ? 'The ingestion was cancelled.' : 'The ingestion did not finish. Upload the document again.'),
    };
  }
}
