import type { Language, Where } from '@gearbox/contracts';
import fc from 'fast-check';
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startQdrantServer } from '../../../../test/doubles/qdrant-server';
import { startWireServer } from '../../../../test/doubles/wire-server';
import { seededRandom } from '../../../../test/support/random';
import { connectQdrant } from './qdrant-client';
import { QdrantIndex } from './qdrant-index';
import type { IndexEntry, Match, SearchIndex } from './search-index';
import { SqliteIndex } from './sqlite/sqlite-index';

const folder = mkdtempSync(join(tmpdir(), 'gearbox-index-'));
let qdrant: Awaited<ReturnType<typeof startQdrantServer>>;

beforeAll(async () => {
  qdrant = await startQdrantServer();
});
afterAll(async () => {
  await qdrant.stop();
  rmSync(folder, { recursive: true });
});

const { QDRANT_URL, QDRANT_API_KEY } = process.env;
const STORES: Record<string, (name: string, language?: Language) => SearchIndex> = {
  SQLite: (name, language) => new SqliteIndex(join(folder, name), language),
  'the Qdrant double': (name, language) => new QdrantIndex(connectQdrant(qdrant.url), name, language),
  ...(QDRANT_URL && {
    Qdrant: (name, language) => new QdrantIndex(connectQdrant(QDRANT_URL, QDRANT_API_KEY), name, language),
  }),
};

function entry(documentId: string, text: string, more: Partial<IndexEntry> = {}): IndexEntry {
  return {
    documentId,
    version: 1,
    position: 0,
    title: '',
    url: null,
    heading: '',
    text,
    page: null,
    groups: [],
    ...more,
  };
}
const at = (...vector: number[]) => ({ embedding: { digest: vector.join(), vector: Float32Array.from(vector) } });
const ids = (matches: Match[]) => matches.map(({ documentId }) => documentId);

describe.each(Object.entries(STORES))('a search index in %s', (_, open) => {
  let name: string;
  let index: SearchIndex;
  const find = async (query: string, scope = {}) => ids(await index.matchKeywords(query, { limit: 10, ...scope }));
  const near = async (vector: number[], scope = {}) =>
    ids(await index.matchVector(Float32Array.from(vector), { limit: 10, ...scope }));

  beforeEach(() => {
    index = open((name = `test-${randomUUID()}`));
  });
  afterEach(() => index.drop());

  it('is empty before its first write and after a drop', async () => {
    await index.removeBelow([{ documentId: 'a', version: 9 }]);
    expect([await find('pump'), await near([1, 0]), (await index.findVectors(['1,0'])).size]).toEqual([[], [], 0]);
    await index.put([entry('a', 'pump', at(1, 0))]);
    expect(await index.exists()).toBe(true);
    await index.drop();
    expect([await find('pump'), await index.exists()]).toEqual([[], false]);
    await index.put([entry('b', 'pump')]);
    expect(await find('pump')).toEqual(['b']);
  });

  it('gives back what was stored, and finds it by title and heading too', async () => {
    const { groups: _groups, ...passage } = entry("it's/1", 'Turn "it" off \u0000 🙂', {
      title: 'Boiler',
      heading: 'Care > Winter',
      url: 'https://x.test/',
      page: 4,
      position: 2,
    });
    await index.put([{ ...passage, groups: [] }]);
    for (const query of ['turning', 'boilers', 'winter']) {
      expect(await index.matchKeywords(query, { limit: 1 })).toEqual([{ ...passage, score: expect.any(Number) }]);
    }
  });

  it('ranks rare words above common ones, and short passages above long ones', async () => {
    await index.put([
      entry('common', 'valve valve'),
      entry('long', `gasket ${'filler '.repeat(200)}`),
      entry('rare', 'gasket'),
      ...['w', 'x', 'y', 'z'].map((id) => entry(id, 'valve seat ring')),
    ]);
    expect((await find('valve gasket'))[0]).toBe('rare');
    expect(await find('gasket')).toEqual(['rare', 'long']);
    expect(await find('valve', { limit: 1 })).toEqual(['common']);
  });

  it('finds a code as a whole before its parts', async () => {
    await index.put([
      entry('parts', 'A100 or X'),
      entry('code', 'Order the A100-X today'),
      entry('other', 'The A100-Y'),
    ]);
    for (const query of ['A100-X', 'a100x', 'Ａ１００－Ｘ']) expect((await find(query))[0]).toBe('code');
  });

  it.each([
    ['退款', '顾客可以在三十天内申请退款并寄回商品'],
    ['猫', '我家的猫咪很可爱'],
    ['配当', '当社は剰余金の配当を実施しました'],
    ['サーバー', '明日はメールサーバーを再起動します'],
    ['GPU', '每个GPU维护一块模型状态'],
    ['환불', '고객은 환불을 요청할 수 있습니다'],
    ['resume', 'Send your résumé'],
    ['the who', 'Tickets for The Who'],
  ])('finds "%s" inside a sentence', async (query, text) => {
    await index.put([entry('wanted', text), entry('other', '今天天气很好 nothing here')]);
    expect(await find(query)).toEqual(['wanted']);
  });

  it.each<[Language, string, string]>([
    ['german', 'Rückerstattung', 'Rückerstattungen dauern lange'],
    ['german', 'Ruckerstattung', 'Rückerstattungen dauern lange'],
    ['french', 'rembourser', 'Les remboursements sont lents'],
    ['spanish', 'informacion', 'Más información aquí'],
    ['catalan', 'cantar', 'Els nens cantaven'],
    ['english', 'возврата', 'Возвраты занимают неделю'],
    ['german', 'επιστροφή', 'Οι επιστροφές αργούν'],
    ['english', 'كتاب', 'قرأت الكتاب'],
    ['russian', 'refund', 'Refunds take a week'],
  ])('in %s finds "%s" in another form', async (language, query, text) => {
    index = open(name, language);
    await index.put([entry('wanted', text), entry('other', 'nothing here')]);
    expect(await find(query)).toEqual(['wanted']);
  });

  it.each<[Language, string, string]>([
    ['english', 'Straße', 'STRASSE'],
    ['turkish', 'ışık', 'IŞIK'],
    ['english', 'Łódź', 'lodz'],
    ['danish', 'København', 'kobenhavn'],
    ['french', 'cœur', 'coeur'],
    ['english', 'Đà', 'da'],
    ['english', 'שָׁלוֹם', 'שלום'],
  ])('in %s, takes %s and %s for one word', async (language, one, other) => {
    await index.drop();
    index = open(name, language);
    await index.put([entry('one', one), entry('other', other)]);
    for (const query of [one, other]) expect((await find(query)).sort()).toEqual(['one', 'other']);
  });

  it('does not take 30 February for a day in March', async () => {
    await index.put([{ ...entry('a', 'leave'), metadata: { from: '2025-02-30' } }]);
    expect(await find('leave', { where: { from: { gte: '2025-03-01' } } })).toEqual([]);
  });

  it('does not take a power for a longer number', async () => {
    await index.put([entry('a', 'It lasts 10⁶ cycles')]);
    expect([await find('106'), await find('10^6')]).toEqual([[], ['a']]);
  });

  it.each([
    '2025-01-31T19:00:00.000+0100',
    '2025-01-31 19:00:00+01',
    '2025-01-31T12:30-0530',
    '2025-01-31 18:00:00 UTC',
    '2025-01-31t18:00z',
  ])('filters by a time that is written as %s', async (from) => {
    await index.put([{ ...entry('a', 'leave'), metadata: { from } }]);
    const where = { from: { gte: '2025-01-31T18:00:00Z', lte: '2025-01-31T18:00:00Z' } };
    expect(await find('leave', { where })).toEqual(['a']);
  });

  it.each<[Where, string]>([
    [{}, 'abcd'],
    [{ team: 'hr' }, 'ab'],
    [{ team: ['it', 'sales'] }, 'bc'],
    [{ team: [] }, ''],
    [{ team: 'hr', year: 2025 }, 'b'],
    [{ year: '2025' }, 'c'],
    [{ year: { gte: 2025 } }, 'b'],
    [{ year: { gte: 2000, lte: 2024 } }, 'a'],
    [{ isDraft: false }, 'a'],
    [{ from: { lte: '2025-01-31' } }, 'ab'],
    [{ from: { gte: '2025-01-31T19:00:00+01:00' } }, 'bc'],
    [{ from: { gte: 0 } }, ''],
    [{ 'a.b"': 'x' }, 'c'],
    [{ unknown: 'hr' }, ''],
  ])('filters by %j before it takes the best', async (where, expected) => {
    const metadata = {
      a: { team: 'hr', year: 2024, size: 3000, isDraft: false, from: '2024-12-01' },
      b: { team: ['hr', 'it'], year: 2025, from: '2025-01-31T18:00:00Z' },
      c: { team: 'sales', year: '2025', from: '2025-02-01', 'a.b"': 'x' },
      d: undefined,
    };
    await index.put(
      Object.entries(metadata)
        .toReversed()
        .map(([id, metadata]) => entry(id, 'pump', { metadata, ...at(1, 0) })),
    );
    for (const limit of [10, expected.length || 1]) {
      for (const found of [await find('pump', { where, limit }), await near([1, 0], { where, limit })])
        expect(found.sort().join('')).toBe(expected);
    }
  });

  it('keeps every digit of an id in metadata', async () => {
    await index.put(
      [7301234567890123457n, 7301234567890123458n].map((order) => entry(`${order}`, 'pump', { metadata: { order } })),
    );
    const matches = await index.matchKeywords('pump', { limit: 5, where: { order: 7301234567890123457n } });
    expect(matches.map(({ metadata }) => metadata?.order)).toEqual([7301234567890123457n]);
  });

  it('reads a query as text, never as operators', async () => {
    await index.put([entry('a', 'pump'), entry('b', 'valve')]);
    expect((await find('pump NOT "valve* ; DROP TABLE')).sort()).toEqual(['a', 'b']);
    expect(await find('"*( -- ')).toEqual([]);
  });

  it('orders by cosine, whatever the lengths', async () => {
    await index.put([entry('far', 'a', at(0, 1)), entry('close', 'b', at(30, 40)), entry('same', 'c', at(0.1, 0))]);
    const matches = await index.matchVector(Float32Array.of(5, 0), { limit: 2 });
    expect(matches.map(({ documentId, score }) => [documentId, score])).toEqual([
      ['same', expect.closeTo(1)],
      ['close', expect.closeTo(0.6)],
    ]);
  });

  it('refuses a vector of another size', async () => {
    await index.put([entry('a', 'a', at(1, 0))]);
    await expect(near([1, 0, 0])).rejects.toMatchObject({
      message: expect.stringMatching(/gave 3 dimensions.*vectors of 2/),
    });
    await expect(index.put([entry('b', 'pump', at(1, 0, 0))])).rejects.toMatchObject({
      message: expect.stringMatching(/3 dimensions/),
    });
    expect(await find('pump')).toEqual([]);
  });

  it('filters by group and version before it takes the best', async () => {
    const secret = Array.from({ length: 30 }, (_, position) =>
      entry('secret', 'pump', { groups: ['hr', 'everyone'], position, ...at(1, 0) }),
    );
    await index.put([...secret, entry('open', 'pump and more words', at(1, 1))]);
    for (const scope of [
      { groups: [] },
      { groups: ['h', 'HR'] },
      { excluded: [{ documentId: 'secret', version: 1 }] },
    ]) {
      expect([await find('pump', { limit: 1, ...scope }), await near([1, 0], { limit: 1, ...scope })]).toEqual([
        ['open'],
        ['open'],
      ]);
    }
    for (const groups of [null, ['sales', 'hr']]) {
      expect([await find('pump', { limit: 1, groups }), await near([1, 0], { limit: 1, groups })]).toEqual([
        ['secret'],
        ['secret'],
      ]);
    }
  });

  it('finds stored vectors by digest, however often one is repeated', async () => {
    const copies = Array.from({ length: 5 }, (_, position) => entry('a', 'x', { position, ...at(1, 0) }));
    await index.put([...copies, entry('b', 'y', at(0, 1)), entry('c', 'no vector')]);
    const found = await index.findVectors(['1,0', '0,1', 'unknown']);
    expect(Object.fromEntries([...found].map(([digest, vector]) => [digest, [...vector]]))).toEqual({
      '1,0': [1, 0],
      '0,1': [0, 1],
    });
  });

  it('takes first writes from two handles at once', async () => {
    await Promise.all([index.put([entry('a', 'pump')]), open(name).put([entry('b', 'pump')])]);
    expect((await find('pump')).sort()).toEqual(['a', 'b']);
  });

  it('holds exactly what any series of writes and removals leaves', async () => {
    const change = fc.record({
      removes: fc.boolean(),
      documentId: fc.constantFrom('a', 'b', 'c'),
      version: fc.integer({ min: 1, max: 3 }),
    });
    const property = fc.asyncProperty(fc.array(change, { minLength: 4, maxLength: 10 }), async (changes) => {
      await index.drop();
      let expected = new Set<string>();
      for (const { removes, documentId, version } of changes) {
        if (removes) {
          await index.removeBelow([{ documentId, version }]);
          expected = new Set([...expected].filter((key) => key[0] !== documentId || Number(key[1]) >= version));
        } else {
          const entries = Array.from({ length: 70 }, (_, position) =>
            entry(documentId, 'pump', { version, position, ...at(1, 0) }),
          );
          await index.put(entries);
          for (const { position } of entries) expected.add(`${documentId}${version}/${position}`);
        }
      }
      await index.removeBelow([]);
      for (const matches of [
        await index.matchKeywords('pump', { limit: 999 }),
        await index.matchVector(Float32Array.of(1, 0), { limit: 999 }),
      ]) {
        expect(matches.map((match) => `${match.documentId}${match.version}/${match.position}`).sort()).toEqual(
          [...expected].sort(),
        );
      }
    });
    await fc.assert(property, { seed: 5, numRuns: 6 });
  });
});

describe('the SQLite index', () => {
  it('scores by the BM25 formula', async () => {
    const index = new SqliteIndex(join(folder, 'formula'));
    await index.put([entry('a', 'pump pump valve seal'), entry('b', 'valve seal')]);
    const [match] = await index.matchKeywords('pump', { limit: 1 });
    expect(match?.score).toBeCloseTo((Math.log(2) * 2 * 2.2) / (2 + 1.2 * (0.25 + (0.75 * 4) / 3)), 5);
  });

  it('finds the nearest of more vectors than it rescores, in clusters', async () => {
    const index = new SqliteIndex(join(folder, 'clusters'));
    const random = seededRandom(7);
    const around = (centre?: Float32Array) =>
      Float32Array.from({ length: 1536 }, (_, at) => (centre?.[at] ?? 0) + random() - 0.5);
    const centres = Array.from({ length: 8 }, () => around());
    const vectors = Array.from({ length: 5000 }, (_, at) => around(centres[at % centres.length]));
    await index.put(vectors.map((vector, at) => entry(String(at), 'x', { embedding: { digest: String(at), vector } })));
    const dot = (one: Float32Array, other: Float32Array) => one.reduce((sum, value, at) => sum + value * other[at]!, 0);
    const lengths = vectors.map((vector) => Math.sqrt(dot(vector, vector)));
    for (const query of centres.slice(0, 3).map(around)) {
      const exact = vectors
        .map((vector, at) => ({ at, score: dot(vector, query) / lengths[at]! }))
        .sort((a, b) => b.score - a.score);
      expect(ids(await index.matchVector(query, { limit: 10 }))).toEqual(
        exact.slice(0, 10).map(({ at }) => String(at)),
      );
    }
  });

  it('leaves out a version with more chunks than a search rescores', async () => {
    const index = new SqliteIndex(join(folder, 'large'));
    await index.put([
      ...Array.from({ length: 4200 }, (_, position) => entry('staged', 'x', { position, ...at(1, 0) })),
      entry('live', 'x', at(1, 1)),
    ]);
    const excluded = [{ documentId: 'staged', version: 1 }];
    expect(ids(await index.matchVector(Float32Array.of(1, 0), { limit: 5, excluded, groups: [] }))).toEqual(['live']);
  });
});

describe('a failure of Qdrant', () => {
  const failureAt = (url: string) => new QdrantIndex(connectQdrant(url), 'c').exists().catch((error: unknown) => error);

  it.each([
    [408, {}, { passing: true }],
    [429, {}, { passing: true }],
    [429, { 'retry-after': '2' }, { passing: true, retryAfterMs: 2000 }],
    [403, {}, { passing: false }],
  ])('with status %d and the headers %j is %j', async (status, headers, options) => {
    const server = await startWireServer((_, response) => void response.writeHead(status, headers).end('{}'));
    expect(await failureAt(server.origin).finally(server.stop)).toMatchObject({ code: 'search_failed', options });
  });

  it('names the cause when there is no answer', async () => {
    const server = await startWireServer(() => undefined);
    await server.stop();
    expect(await failureAt(server.origin)).toMatchObject({ message: expect.stringContaining('ECONNREFUSED') });
  });
});
