import type { Snapshot } from '@gearbox/contracts';
import fc from 'fast-check';
import { randomUUID } from 'node:crypto';
import { startPlatform } from '../../../test/support/redis';
import { type Embed, indexParts } from './indexing';
import { Knowledge } from './knowledge';
import { hybridSearch } from './search/hybrid-search';
import type { BaseStore } from './store/base-store';
import { newRecord } from './store/records';

let started: Awaited<ReturnType<typeof startPlatform>>;
let knowledge: Knowledge;

beforeAll(async () => {
  started = await startPlatform();
  knowledge = new Knowledge(started.platform);
});
afterAll(() => started.stop());

function catalog(tenant: string, revision: number, base?: { embedding_model?: string; since?: number }) {
  const knowledgeBases = new Map(base ? [['kb', { since: 1, ...base }]] : []);
  return { tenant: `${tenant}/dev`, revision, providers: new Map(), knowledgeBases } as unknown as Snapshot;
}

async function newBase(embedding_model?: string) {
  const tenant = randomUUID();
  const snapshot = catalog(tenant, 1, { embedding_model });
  await knowledge.align(snapshot, 'kb');
  return { tenant, store: knowledge.base(snapshot, 'kb').store };
}

const embed: Embed = ({ name }, texts) => Promise.resolve(texts.map(() => new Float32Array(name.length).fill(1)));

/** Requests a version of a document. The test decides when it is indexed and published. */
async function upload(store: BaseStore, id: string, texts: string[]) {
  const version = await store.receive(Buffer.from(texts.join()));
  const document = newRecord({ id }, { knowledge_base: 'kb', version, content_type: '' }, 'run');
  const chunks = texts.map((text) => ({ text, heading: '', page: null, tokens: 1, images: [] }));
  await store.registry.request(version, [document]);
  await store.registry.seal(version, [chunks.length]);
  const index = (using = embed, only?: string) => indexParts(store, [{ document, first: 0, chunks }], using, only);
  const publish = () => store.registry.publish(version, [document]);
  return {
    version,
    document,
    index,
    publish,
    finish: () =>
      index()
        .then(publish)
        .then(() => store.tidy([id])),
  };
}

async function search(store: BaseStore, text: string, limit = 10) {
  const { matches } = await hybridSearch(store, {
    text,
    limit,
    groups: null,
    embed: async (model) => (await embed(model, [text]))[0],
    warn(message) {
      throw new Error(message);
    },
  });
  return matches.map((match) => match.text);
}

it('frees an upload that landed after its base was deleted and purged', async () => {
  const { tenant, store } = await newBase();
  await knowledge.sweep(catalog(tenant, 2));
  const version = await store.receive(Buffer.from('late'));
  await knowledge.sweep(catalog(tenant, 2));
  await expect(store.files(version).original()).rejects.toThrow('does not hold');
});

it('serves the old version until the switch, however many new chunks outrank it', async () => {
  const { store } = await newBase();
  await (await upload(store, 'a', ['pump of the old kind'])).finish();
  const next = await upload(store, 'a', Array(200).fill('pump'));
  await next.index();
  expect(await search(store, 'pump', 1)).toEqual(['pump of the old kind']);
  await next.publish();
  expect(await search(store, 'old pump', 1)).toEqual(['pump']);
});

it('ends as the last request says, in whatever order and however often the work is done', async () => {
  const property = fc.asyncProperty(
    fc.array(fc.boolean(), { minLength: 2, maxLength: 5 }),
    fc.array(fc.nat(4), { maxLength: 6 }),
    async (deletes, order) => {
      const { store } = await newBase();
      const uploads: Awaited<ReturnType<typeof upload>>[] = [];
      for (const [at, isDelete] of deletes.entries()) {
        if (isDelete) await store.delete('a');
        else uploads.push(await upload(store, 'a', [`pump ${at}`]));
      }
      for (const pending of [...order.flatMap((at) => uploads[at] ?? []), ...uploads.toReversed()]) {
        await store.registry.request(pending.version, [pending.document]);
        await pending.finish();
      }
      const kept = deletes.at(-1) ? [] : [uploads.at(-1)!];
      // Those since the last delete that were visible for a while are kept as earlier versions.
      const history = (await store.registry.held(['a']))[0]!.published.map(({ version }) => version);
      expect(history.slice(0, 1)).toEqual(kept.map(({ version }) => version));
      expect(history.every((version) => version > deletes.lastIndexOf(true) + 1)).toBe(true);
      expect(await search(store, 'pump')).toEqual(kept.map(() => `pump ${deletes.length - 1}`));
      expect((await store.registry.list(10)).items).toEqual(kept.map(({ document }) => ({ published: document })));
      expect([...(await store.registry.uploads()).keys()].sort((a, b) => b - a)).toEqual(history);
      const stored = await Promise.allSettled(uploads.map(({ version }) => store.files(version).original()));
      expect(stored.filter(({ status }) => status === 'fulfilled')).toHaveLength(history.length);
    },
  );
  await fc.assert(property, { seed: 11, numRuns: 15 });
});

it('puts a document into an index that was planned while it was being embedded', async () => {
  const { store, tenant } = await newBase('small');
  const pending = await upload(store, 'a', ['pump']);
  await pending.index(async (model, texts) => {
    const { next } = await knowledge.align(catalog(tenant, 2, { embedding_model: 'much-larger' }), 'kb');
    if (next) await store.plan.switchTo(next.id);
    await store.dropRetired();
    return embed(model, texts);
  });
  await pending.publish();
  expect((await store.plan.read())?.live.recipe.model?.name).toBe('much-larger');
  expect(await search(store, 'found by meaning alone')).toEqual(['pump']);
});

it('leaves no replaced index behind when a write to it is followed by a failure', async () => {
  const { store, tenant } = await newBase('small');
  const replaced = store.indexes.open((await store.plan.read())!.live);
  const pending = await upload(store, 'a', ['pump']);
  const indexing = pending.index(async (model, texts) => {
    if (model.name !== 'small') throw new Error('down');
    const { next } = await knowledge.align(catalog(tenant, 2, { embedding_model: 'large' }), 'kb');
    await store.plan.switchTo(next!.id);
    await store.dropRetired();
    return embed(model, texts);
  });
  await expect(indexing).rejects.toThrow('down');
  expect(await replaced.exists()).toBe(false);
});

it('does not let an older catalog undo a change of model, or purge a newer base', async () => {
  const { store, tenant } = await newBase('small');
  await knowledge.align(catalog(tenant, 3, { embedding_model: 'large' }), 'kb');
  await (await upload(store, 'a', ['pump'])).finish();
  const { live, next } = await knowledge.align(catalog(tenant, 2, { embedding_model: 'small' }), 'kb');
  expect([live.recipe.model?.name, next]).toEqual(['large', undefined]);
  await knowledge.sweep(catalog(tenant, 0));
  expect(await search(store, 'pump')).toEqual(['pump']);
});

it('scores a base by its own documents alone', async () => {
  const [{ store: quiet }, { store: busy }] = [await newBase(), await newBase()];
  const scoreOf = async () =>
    (
      await hybridSearch(quiet, {
        text: 'pump',
        limit: 1,
        groups: null,
        embed: () => Promise.resolve(undefined),
        warn() {},
      })
    ).matches[0]!.score;
  await (await upload(quiet, 'a', ['pump', 'valve'])).finish();
  const before = await scoreOf();
  await (await upload(busy, 'a', Array(50).fill('pump'))).finish();
  expect(await scoreOf()).toBe(before);
});
