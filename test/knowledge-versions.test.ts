import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pictureOf } from './support/documents';
import { api, stack, useStack } from './support/fixtures';
import { isOnDisk, TestBase } from './support/knowledge';
import { until } from './support/processes';

let base: TestBase;

useStack({ models: [] });
beforeEach(async () => {
  base = await new TestBase(api).define();
});

const textsOf = async (q: string) => (await base.search(q, 100)).hits.map(({ text }) => text);
const versionsOf = async (id: string, reader = api) =>
  (await reader.get(`${base.documentPath(id)}/versions`)).items.map(({ version }: { version: number }) => version);
const restore = (id: string, version: number) =>
  api.request('POST', `${base.documentPath(id)}/restore?wait=50`, { version });
const asOutsider = async () => new TestBase(await api.withKey({ role: 'runner', groups: ['sales'] }));

describe('a new version', () => {
  const NAMED = { title: 'Pay', url: 'https://hr.example/pay', groups: ['hr'], metadata: { year: 2025 } };
  const QUERY = 'title=Pay&url=https://hr.example/pay&groups=hr&metadata={"year":2025}';

  it('keeps what it does not name, as a file or as a line, and an empty field clears', async () => {
    const outsider = await asOutsider();
    await base.upload('pay.txt', 'Salary one.', QUERY);
    await base.upload('pay.txt', 'Salary two.');
    expect(await base.document('pay.txt')).toMatchObject({ ...NAMED, version: 2 });
    await base.uploadLines([{ id: 'pay.txt', text: 'Salary three.', groups: null }]);
    await api.post(`${base.path}/rebuild?wait=50`);
    expect((await base.search('salary', 5, { where: { year: 2025 } })).hits).toMatchObject([
      { ...NAMED, text: 'Salary three.' },
    ]);
    expect(await outsider.find('salary')).toEqual([]);

    await base.upload('pay.txt', 'Salary four.', 'title=&url=&groups=&metadata=');
    const { title, url, groups, metadata } = await base.document('pay.txt');
    expect([title, url, groups, metadata]).toEqual(['pay.txt', null, [], {}]);
    expect(await outsider.find('salary')).toEqual(['pay.txt']);
  });

  it('takes its title from its own text, unless one was named', async () => {
    await base.upload('a.md', '# Prices 2024');
    await base.upload('a.md', '# Prices 2025');
    expect((await base.document('a.md')).title).toBe('Prices 2025');
  });

  it('stays restricted after an upload that cleared the groups and failed', async () => {
    await base.upload('pay.txt', 'Salary one.', 'groups=hr');
    expect((await base.upload('pay.txt', '', 'groups=')).status).toBe('failed');
    await base.upload('pay.txt', 'Salary two.');
    expect((await base.document('pay.txt')).groups).toEqual(['hr']);
  });

  it('waits for earlier lines, which may restrict it', async () => {
    const filler = Array.from({ length: 3000 }, (_, id) => ({ id, text: 'Filler.' }));
    const earlier = await base.uploadLines([...filler, { id: 'pay.txt', text: 'Salary one.', groups: ['hr'] }], 0);
    await base.upload('pay.txt', 'Salary two.');
    await api.wait(earlier.id);
    expect((await base.search('salary')).hits).toMatchObject([{ text: 'Salary two.', groups: ['hr'] }]);
  });

  it('has a run that only those who may see the document can open', async () => {
    const runs = [await base.upload('pay.txt', 'Salary one.', QUERY), await base.upload('pay.txt', 'Salary two.')];
    const [insider, outsider] = [
      await api.withKey({ role: 'viewer', groups: ['hr'] }),
      await api.withKey({ role: 'viewer' }),
    ];
    for (const { id } of runs) {
      expect((await insider.request('GET', `/v1/runs/${id}`)).status).toBe(200);
      for (const route of ['', '/steps', '/events'])
        expect((await outsider.request('GET', `/v1/runs/${id}${route}`)).status).toBe(403);
    }
    expect(JSON.stringify(await outsider.get('/v1/runs'))).not.toContain('pay.txt');
  });

  it('shows its error, which may quote it, only to those who may see it', async () => {
    const open = await base.upload('pay.json', '{"salary": "monthly"}');
    await base.upload('pay.json', '{"salary": Kim 90000}', 'groups=hr');
    const viewerIn = async (groups: string[]) => new TestBase(await api.withKey({ role: 'viewer', groups }));
    const [insider, outsider] = [await viewerIn(['hr']), await viewerIn(['sales'])];
    expect(await insider.document('pay.json')).toMatchObject({
      status: 'failed',
      error: expect.stringContaining('Kim'),
    });
    const unchanged = { status: 'ready', error: null, run_id: open.id };
    expect(await outsider.document('pay.json')).toMatchObject(unchanged);
    expect((await outsider.api.get(`${base.path}/documents`)).items).toMatchObject([unchanged]);
  });

  it.each(['[1]', '{"a":', JSON.stringify({ a: 'x'.repeat(4000) })])(
    'is refused with the metadata %.9s',
    async (json) => {
      const { status, body } = await api.request('PUT', `${base.documentPath('a.txt')}?metadata=${json}`, 'x');
      expect([status, body.detail]).toEqual([422, expect.stringContaining('metadata')]);
    },
  );
});

describe('earlier versions', () => {
  it('are the last five, and any can be brought back', async () => {
    for (let number = 1; number <= 6; number++)
      await base.upload('a.txt', `pump edition${number}x`, `metadata={"n":${number}}`);
    expect(await versionsOf('a.txt')).toEqual([6, 5, 4, 3, 2]);
    expect([isOnDisk(stack, 'edition1x'), (await restore('a.txt', 1)).status]).toEqual([false, 404]);
    expect((await restore('a.txt', 2)).body).toMatchObject({ status: 'succeeded', output: { version: 7 } });
    expect(await textsOf('pump')).toEqual(['pump edition2x']);
    expect(await base.document('a.txt')).toMatchObject({ version: 7, metadata: { n: 2 } });
    expect(await versionsOf('a.txt')).toEqual([7, 6, 5, 4, 3]);
  });

  it('come back with their pictures, through the SDK', async () => {
    await base.upload('a.png', pictureOf('Wear a helmet'));
    await base.uploadLines([{ id: 'a.png', text: 'No sign.' }]);
    const client = stack.sdk(api).knowledge('kb');
    await api.wait((await client.restore('a.png', (await client.versions('a.png')).items[1]!.version)).id);
    const [chunk] = (await client.chunks('a.png')).items;
    expect([chunk!.text, (await client.image(chunk!.images[0]!)).type]).toEqual(['[image] Wear a helmet', 'image/png']);
  });

  it('are never shown to more readers than they had, or than the document has now', async () => {
    const outsider = await asOutsider();
    await base.upload('a.txt', 'pump secret', 'groups=hr');
    await base.upload('a.txt', 'pump open', 'groups=');
    expect(await versionsOf('a.txt', outsider.api)).toEqual([2]);
    for (const version of [1, 2]) {
      await restore('a.txt', version);
      expect([await outsider.find('pump'), (await base.document('a.txt')).groups]).toEqual([[], ['hr']]);
    }
  });
});

it('erases every version of a deleted document from shared uploads and from the index files', async () => {
  for (const round of ['one', 'two']) {
    const lines = ['a', 'b', 'c', 'kept'].map((id) => ({ id, text: `pump private-${id}-${round}` }));
    await base.uploadLines(lines);
  }
  await base.upload('a', 'pump private-a-three');
  expect(isOnDisk(stack, 'private-a-one')).toBe(true);
  await Promise.all(['a', 'b', 'c'].map((id) => api.call('DELETE', base.documentPath(id))));
  for (const id of ['a', 'b', 'c']) expect(isOnDisk(stack, `private-${id}-`)).toBe(false);
  await restore('kept', 1);
  await api.post(`${base.path}/rebuild?wait=50`);
  expect(await textsOf('pump')).toEqual(['pump private-kept-one']);
});

it('deletes a document on a full Redis, which makes room', async () => {
  await base.upload('a.txt', 'pump on-a-full-redis');
  stack.redis.command('CONFIG', 'SET', 'maxmemory', '1');
  try {
    await api.call('DELETE', base.documentPath('a.txt'));
    expect([(await api.get(`${base.path}/documents`)).items, isOnDisk(stack, 'on-a-full-redis')]).toEqual([[], false]);
  } finally {
    stack.redis.command('CONFIG', 'SET', 'maxmemory', '0');
  }
  await until(async () => (await stack.request('GET', '/readyz')).status === 200);
});

it('rebuilds from the blobs that are there, and names the documents that are not', async () => {
  const blobs = join(stack.env.GEARBOX_DATA_DIR!, 'blobs/knowledge');
  await base.upload('first.txt', 'pump');
  const others = readdirSync(blobs);
  base = await new TestBase(api, 'restored').define();
  for (const name of ['a', 'b', 'c']) await base.upload(`${name}.txt`, `pump ${name}`, name === 'c' ? 'groups=hr' : '');
  const folder = readdirSync(blobs).find((name) => !others.includes(name))!;
  for (const version of ['2', '3']) rmSync(join(blobs, folder, version), { recursive: true });

  const run = await api.post(`${base.path}/rebuild?wait=50`);
  expect(run.output).toEqual({ switched: true, warnings: [expect.stringContaining('1 with groups, "b.txt"')] });
  expect(await base.find('pump')).toEqual(['a.txt']);
  const lost = { status: 'failed', error: expect.stringContaining('missing from the blob store') };
  expect((await api.get(`${base.path}/documents`)).items).toMatchObject([{ status: 'ready' }, lost, lost]);
  await base.upload('b.txt', 'pump b');
  expect((await base.document('b.txt')).status).toBe('ready');
});
