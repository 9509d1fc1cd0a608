import type { BlobStore } from '@gearbox/platform';
import { randomBytes } from 'node:crypto';

/** What every blob store must do. */
export function testBlobStore(open: () => BlobStore) {
  test('gives back what was last put, and nothing for an unknown key', async () => {
    const store = open();
    const bytes = randomBytes(3_000_000);
    await Promise.all([store.put('a/text', 'old'), store.put('a/bytes', bytes), store.put('a/empty', '')]);
    await store.put('a/text', '齿轮');
    expect((await store.get('a/text'))?.toString()).toBe('齿轮');
    expect((await store.get('a/bytes'))?.equals(bytes)).toBe(true);
    expect(await store.get('a/empty')).toHaveLength(0);
    expect(await store.get('a/unknown')).toBeUndefined();
  });

  test('removes a key and all under it, but not a key that only begins alike', async () => {
    const store = open();
    const doomed = ['b/single', ...Array.from({ length: 230 }, (_, index) => `b/run/${index % 3}/${index}`)];
    await Promise.all([...doomed, 'b/run2/kept'].map((key) => store.put(key, 'x')));
    for (const key of ['b/run', 'b/single', 'b/never']) await store.remove(key);
    expect((await Promise.all(doomed.map((key) => store.get(key)))).filter(Boolean)).toEqual([]);
    expect((await store.get('b/run2/kept'))?.toString()).toBe('x');
  });
}
