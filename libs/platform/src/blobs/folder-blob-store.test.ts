import { mkdirSync, mkdtempSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { FolderBlobStore } from './folder-blob-store';

let root: string;
beforeEach(() => (root = mkdtempSync(join(tmpdir(), 'gearbox-blobs-'))));
afterEach(() => rmSync(root, { recursive: true }));

const parts = () => readdirSync(root, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.part'));

test('a write that fails leaves nothing behind', async () => {
  const store = new FolderBlobStore(root);
  await store.put('a/b', 'makes "a" a folder');
  await expect(store.put('a', 'cannot take its place')).rejects.toThrow(/EISDIR/);
  expect(parts()).toEqual([]);
});

test('a folder can be removed while writes to it are still arriving', async () => {
  const store = new FolderBlobStore(root);
  let isWriting = true;
  const write = async (writer: number) => {
    // A write whose folder is taken away may fail.
    for (let n = 0; n < 20; n++) await store.put(`a/${writer}-${n}`, '').catch(() => undefined);
  };
  const writing = Promise.all([1, 2, 3, 4].map(write)).finally(() => (isWriting = false));
  try {
    do await expect(store.remove('a')).resolves.toBeUndefined();
    while (isWriting);
  } finally {
    await writing;
  }
});

test("what a killed process left half written is removed, and another's write under way is not", async () => {
  mkdirSync(join(root, '.parts'));
  for (const name of ['abandoned', 'under-way']) writeFileSync(join(root, `.parts/${name}.part`), 'half');
  utimesSync(join(root, '.parts/abandoned.part'), 0, 0);
  await new FolderBlobStore(root).put('a', 'whole');
  expect(parts()).toEqual([join('.parts', 'under-way.part')]);
});

test('a folder that another write has made is synced before anything in it counts as stored, and only once', async () => {
  const store = new FolderBlobStore(root);
  await store.put('first', '');
  mkdirSync(join(root, 'a/b'), { recursive: true });
  const handle = await open(root);
  const sync = jest.spyOn(Object.getPrototypeOf(handle), 'sync');
  await handle.close();
  const foldersSyncedBy = async (key: string) => {
    sync.mockClear();
    await store.put(key, '');
    // One is of the file.
    return sync.mock.calls.length - 1;
  };
  try {
    expect([await foldersSyncedBy('a/b/c'), await foldersSyncedBy('a/b/d')]).toEqual([3, 1]);
    await store.remove('a');
    mkdirSync(join(root, 'a/b'), { recursive: true });
    expect(await foldersSyncedBy('a/b/c')).toBe(3);
    await store.remove('a');
    await store.put('a/other', '');
    mkdirSync(join(root, 'a/b'));
    expect(await foldersSyncedBy('a/b/c')).toBe(2);
  } finally {
    sync.mockRestore();
  }
});
