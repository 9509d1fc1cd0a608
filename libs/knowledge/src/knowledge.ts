import { GearboxError, type KnowledgeBaseDefinition, modelsOf, type Snapshot, type Tenant } from '@gearbox/contracts';
import type { Platform } from '@gearbox/platform';
import { IndexStores } from './search/index-stores';
import { INDEX_FORMAT } from './search/search-index';
import { BaseStore, storedBasesKey } from './store/base-store';
import { type Indexes, type IndexRecipe, isFormatChangeOnly } from './store/index-plan';

export interface KnowledgeBase {
  name: string;
  definition: KnowledgeBaseDefinition & { since: number };
  store: BaseStore;
}

/** What a catalog name stands for today, or null if it is no embedding model. */
export function embeddingModelOf(snapshot: Snapshot, name: string | undefined): IndexRecipe['model'] {
  const model = modelsOf(snapshot, 'embedding').find((candidate) => candidate.name === name);
  if (!model) return null;
  // Another prefix gives other vectors, so it needs a new index as another model does.
  const prefix = model.document_prefix ? ` with the prefix "${model.document_prefix}"` : '';
  return { name: model.name, id: (model.id ?? model.name) + prefix };
}

const TENANTS_KEY = 'gb:knowledge:tenants';

/** A base that only looks deleted, because a part of the catalog is lost, must keep its documents. */
const mayBeLost = ({ lost, knowledgeBases }: Snapshot, name: string, since?: string): boolean =>
  !!lost?.size && (knowledgeBases.has(name) || lost.has(`knowledge-bases/${name}`) || lost.has(`changes/${since}`));

/** Finds the stored side of the knowledge bases in a catalog. */
export class Knowledge {
  private readonly indexes: IndexStores;

  constructor(private readonly platform: Platform) {
    this.indexes = new IndexStores(platform.settings);
  }

  base(snapshot: Snapshot, name: string): KnowledgeBase {
    const definition = snapshot.knowledgeBases.get(name);
    if (!definition) throw new GearboxError('not_found', `There is no knowledge base "${name}".`);
    return { name, definition, store: this.store(snapshot.tenant, `${definition.since}/${name}`) };
  }

  /**
   * Makes a base's indexes follow the catalog. If the result has a `next` index, a rebuild must fill it. With `rebuildRunId`
   * there is one, for that run to fill, even when nothing changed.
   */
  async align(snapshot: Snapshot, name: string, rebuildRunId?: string): Promise<Indexes> {
    const { definition, store } = this.base(snapshot, name);
    const { redis, primaries } = this.platform;
    // Only upkeep reads it, so a cluster's other primaries need not wait for it.
    await primaries.of(TENANTS_KEY).whileAnswering(redis.sadd(TENANTS_KEY, snapshot.tenant));
    await store.enlist();
    const wanted = definition.embedding_model ?? snapshot.embeddingModel;
    const current = await store.plan.read();
    // A model that has left the catalog is an outage, not a reason to throw its vectors away.
    const known = (current?.next ?? current?.live)?.recipe.model;
    const model =
      wanted === undefined
        ? null
        : (embeddingModelOf(snapshot, wanted) ?? (known?.name === wanted ? known : { name: wanted, id: wanted }));
    const language = definition.language ?? 'english';
    const recipe = { store: this.indexes.preferred, format: INDEX_FORMAT, language, model };
    // A rebuild that an earlier release began is let finish. The next round of upkeep brings its index up to date.
    if (!rebuildRunId && current?.next?.runId && isFormatChangeOnly(current.next.recipe, recipe)) return current;
    const indexes = await store.plan.aim(recipe, snapshot.revision, rebuildRunId);
    if (!indexes.next || indexes.next.runId || !(await store.registry.isEmpty())) return indexes;
    await store.plan.switchTo(indexes.next.id);
    return (await store.plan.read()) ?? indexes;
  }

  /** The tenants that have stored anything. */
  tenants(): Promise<Tenant[]> {
    return this.platform.redis.smembers(TENANTS_KEY) as Promise<Tenant[]>;
  }

  /** The bases of this catalog that have stored anything. */
  async storedBases(snapshot: Snapshot): Promise<string[]> {
    const stored = new Set(await this.platform.redis.smembers(storedBasesKey(snapshot.tenant)));
    return [...snapshot.knowledgeBases.keys()].filter((name) => stored.has(this.base(snapshot, name).store.id));
  }

  /** Frees what deleted bases, replaced indexes and abandoned uploads left. */
  async sweep(snapshot: Snapshot): Promise<void> {
    for (const id of await this.platform.redis.smembers(storedBasesKey(snapshot.tenant))) {
      const [since, name = ''] = id.split('/');
      // This snapshot may be older than the base.
      if (Number(since) > snapshot.revision) continue;
      const store = this.store(snapshot.tenant, id);
      if (snapshot.knowledgeBases.has(name) && this.base(snapshot, name).store.id === id) {
        await store.dropRetired();
        await store.tidy([]);
      } else if (!mayBeLost(snapshot, name, since)) {
        await store.purge();
        await this.platform.redis.srem(storedBasesKey(snapshot.tenant), id);
      }
    }
  }

  private store(tenant: Tenant, id: string): BaseStore {
    return new BaseStore(this.platform, this.indexes, tenant, id);
  }
}
