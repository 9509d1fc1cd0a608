import { Catalog, type Caller } from '@gearbox/catalog';
import { ingestion, single } from '@gearbox/composites';
import {
  GearboxError,
  type Hit,
  type IndexStatus,
  isFinal,
  type SearchRequest,
  type SearchResult,
  type UploadInput,
} from '@gearbox/contracts';
import { step } from '@gearbox/graph';
import { findVersion, type IndexRef, inheritFields, Knowledge, newRecord } from '@gearbox/knowledge';
import { assertMayRunApp, Engine, type Planner, Runs, RunView, type StartOptions } from '@gearbox/runs';
import { Injectable } from '@nestjs/common';
import { INDEXING_SECONDS, IndexUpkeep } from './index-upkeep';

const DEFAULT_TOP_K = 5;
const SEARCH_SECONDS = 60;

export type Upload = Omit<UploadInput, 'version'>;

const describe = ({ recipe }: IndexRef): Omit<IndexStatus, 'rebuild'> => ({
  store: recipe.store,
  embedding_model: recipe.model?.name ?? null,
});

/** Ingestions and searches, both of which are runs. */
@Injectable()
export class KnowledgeService {
  constructor(
    private readonly catalog: Catalog,
    private readonly knowledge: Knowledge,
    private readonly upkeep: IndexUpkeep,
    private readonly runs: Runs,
    private readonly engine: Engine,
  ) {}

  /** The upload is stored only when the plan is asked for, so a repeated idempotency key stores nothing. */
  ingestionPlanner(upload: Upload, bytes: Buffer): Planner {
    const versions = new Map<string, number>();
    return async (snapshot, runId) => {
      const { definition, store } = this.knowledge.base(snapshot, upload.knowledge_base);
      const { document, restores } = upload;
      const restored = document && restores ? await findVersion(store, document.id, restores) : undefined;
      await this.upkeep.align(snapshot, upload.knowledge_base);
      const version = versions.get(store.id) ?? (await store.receive(bytes));
      versions.set(store.id, version);
      const input = { ...upload, since: definition.since, version };
      const records = document ? await inheritFields(store, [newRecord(document, input, runId)], [document]) : [];
      if (document) {
        await store.registry.request(version, records);
        // Its run may be cancelled before any step, and a delete must erase it all the same.
        await store.registry.seal(version, []);
      } else await store.registry.markUnread(version, runId);
      // The run shows the document's id and title, so it is restricted as the document is.
      const restrictions = [...records, restored].flatMap((record) => (record?.groups.length ? [record.groups] : []));
      return { kind: 'ingestion', root: ingestion.task(input), input, restrictions, timeout_seconds: INDEXING_SECONDS };
    };
  }

  async search(
    caller: Caller,
    name: string,
    { q, top_k = DEFAULT_TOP_K, ...filters }: SearchRequest,
    origin: StartOptions,
  ): Promise<SearchResult> {
    assertMayRunApp(caller, undefined);
    const input = { knowledge_bases: [name], query: q, top_k, ...filters };
    const planner: Planner = (snapshot) => {
      this.knowledge.base(snapshot, name);
      return {
        kind: 'search',
        root: single.task({ name: 'search', task: step('search', input) }),
        input,
        timeout_seconds: SEARCH_SECONDS,
      };
    };
    const deadline = Date.now() + SEARCH_SECONDS * 1000;
    let run = await this.runs.start(caller, planner, origin, SEARCH_SECONDS * 1000);
    // A process that is told to stop ends its waits, but this caller gets no run to go on with, and there is a grace period.
    if (!isFinal(run.status)) run = await this.runs.read(caller, run.id, Math.max(0, deadline - Date.now()));
    const { status, output, error, nodes } = run;
    if (status !== 'succeeded')
      throw new GearboxError(error?.code ?? 'timeout', error?.message ?? `The search is ${status}, and has no result.`);
    return { hits: output as Hit[], warnings: nodes?.search?.warnings };
  }

  async indexStatus({ tenant }: Caller, name: string): Promise<IndexStatus> {
    const { live, next } = await this.knowledge.align(await this.catalog.of(tenant).latest(), name);
    const run = next?.runId ? await RunView.find(this.engine.store, { tenant, id: next.runId }) : undefined;
    const progress = { run_id: next?.runId ?? null, status: run?.status ?? null };
    return { ...describe(live), rebuild: next ? { ...describe(next), ...progress } : null };
  }
}
