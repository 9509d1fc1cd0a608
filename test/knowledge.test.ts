import type { Hit } from '@gearbox/contracts';
import { createHash } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { textOf } from './doubles/model-server';
import { runCli } from './support/cli';
import { pdfOf, pictureOf } from './support/documents';
import { api, model, stack, useStack } from './support/fixtures';
import { gate, never } from './support/gate';
import { isOnDisk, TestBase } from './support/knowledge';
import { stopProcess, until } from './support/processes';

let base: TestBase;

const MODELS = [
  { name: 'm' },
  { name: 'small', kind: 'embedding' },
  { name: 'large', kind: 'embedding' },
  { name: 'sorter', kind: 'rerank' },
];

useStack({ workers: ['ingest', 'llm,retrieve'], env: { GEARBOX_EMBED_SECONDS: '3' }, models: MODELS });
beforeEach(async () => {
  base = await new TestBase(api).define();
});

const embedded = () => model.embeddingRequests.flatMap(({ body }) => body.input);
const sections = (count: number) =>
  Array.from({ length: count }, (_, number) => `## Part ${number}\n\nAbout topic${number}.`).join('\n\n');

/** Holds the embedding of any text that has this word. */
function holdEmbedding(word: string) {
  const { opened, open } = gate();
  model.embed = ({ body }) => (body.input.some((text) => text.includes(word)) ? opened : undefined);
  return { open, reached: () => until(() => embedded().some((text) => text.includes(word))) };
}

const storedAnywhere = (text: string) => isOnDisk(stack, text);

describe('documents', () => {
  it('refuses a form, and keeps the version that serves', async () => {
    const path = `${base.documentPath('pump.md')}?wait=50`;
    await api.request('PUT', path, 'Oil the pump.');
    const form = '--x\r\nContent-Disposition: form-data; name="file"\r\n\r\nGrease the pump.\r\n--x--\r\n';
    const refused = await api.request('PUT', path, form, { 'content-type': 'multipart/form-data; boundary=x' });
    expect([refused.status, await base.find('oil')]).toEqual([415, ['pump.md']]);
  });

  it('ingests a file as a run with progress, and finds it with no model', async () => {
    const content = '# Refunds\n\n## Timing\n\nWe refund within 30 days.';
    const accepted = await api.request('PUT', `${base.documentPath('help/a b.MD')}?url=https://x.test/a`, content);
    expect(accepted.status).toBe(202);
    const events = await api.events(accepted.body.id);
    expect(events.filter(({ event }) => event === 'step.progress').at(-1)?.data).toEqual({
      node: 'index',
      done: 1,
      total: 1,
    });
    expect(events.at(-1)?.data).toMatchObject({ status: 'succeeded', output: { documents: 1, chunks: 1 } });

    const sha256 = createHash('sha256').update(content).digest('hex');
    expect(await base.document('help/a b.MD')).toMatchObject({
      status: 'ready',
      title: 'Refunds',
      chunks: 1,
      version: 1,
      sha256,
    });
    const [chunk] = (await api.get(`${base.documentPath('help/a b.MD')}/chunks`)).items;
    expect(chunk).toEqual({
      id: expect.any(String),
      text: 'Refunds\n\nTiming\n\nWe refund within 30 days.',
      heading: 'Refunds > Timing',
      page: null,
      tokens: 12,
      images: [],
    });
    expect(await base.search('refunded')).toEqual({
      hits: [
        expect.objectContaining({
          document_id: 'help/a b.MD',
          chunk_id: chunk.id,
          title: 'Refunds',
          url: 'https://x.test/a',
          text: chunk.text,
        }),
      ],
    });
    expect(await base.find('zebra')).toEqual([]);
  });

  it('ingests NDJSON, pages through it, and finds Chinese and Japanese words by keyword', async () => {
    const lines = [
      { id: 'zh', text: '顾客可以在三十天内申请退款并寄回商品' },
      { id: 'ja', text: '当社は剰余金の配当を実施しました' },
      { id: 'en', title: 'Only a title', text: '' },
    ];
    expect((await base.uploadLines(lines)).output).toMatchObject({ documents: 3, chunks: 3 });
    expect([await base.find('退款'), await base.find('配当'), await base.find('title')]).toEqual([
      ['zh'],
      ['ja'],
      ['en'],
    ]);
    const first = await api.get(`${base.path}/documents?limit=2`);
    expect(first.items).toMatchObject([{ id: 'en' }, { id: 'ja' }]);
    expect(await api.get(`${base.path}/documents?limit=2&cursor=${first.next}`)).toMatchObject({
      items: [{ id: 'zh' }],
      next: null,
    });
  });

  it('fails a bad upload with its cause, and keeps the earlier version', async () => {
    await base.upload('a.txt', 'The pump is blue.');
    const run = await base.upload('a.txt', Buffer.from('cdcbbfeed5feb2df', 'hex'));
    expect(run).toMatchObject({
      status: 'failed',
      error: { code: 'invalid_document', message: expect.stringContaining('encoding') },
    });
    expect(await base.document('a.txt')).toMatchObject({
      status: 'failed',
      error: run.error?.message,
      version: 1,
      run_id: run.id,
    });
    expect((await base.uploadLines([{ id: 'a.txt', text: 'Gone.' }, { id: 'b' }])).error?.message).toContain('line 2');
    expect((await base.upload('a.txt', '')).error?.message).toContain('empty');
    expect((await base.search('pump')).hits).toMatchObject([{ text: 'The pump is blue.' }]);
  });

  it('refuses a request that is wrong before it starts a run', async () => {
    const statusOf = async (method: string, path: string, body: unknown) =>
      (await api.request(method, path, body)).status;
    expect(await statusOf('PUT', `${base.documentPath('a.txt')}?group=hr`, 'x')).toBe(422);
    expect(await statusOf('POST', `${base.path}/documents?groups=hr`, '{"id":"a","text":"x"}')).toBe(422);
    expect(await statusOf('PUT', '/v1/knowledge-bases/none/documents/a.txt', 'x')).toBe(404);
    expect(await statusOf('POST', `${base.path}/search`, { q: 'x', top_k: 101 })).toBe(422);
    expect(await statusOf('PUT', base.path, { chunk_tokens: 100, overlap_tokens: 90 })).toBe(422);
    expect((await api.get('/v1/runs')).items).toEqual([]);
  });

  it('makes one version of an upload that is sent twice with one idempotency key', async () => {
    const client = stack.sdk(api).knowledge('kb');
    const send = () =>
      client.upload('a', Buffer.from('# Pump'), { idempotencyKey: 'once', contentType: 'text/markdown' });
    const { id } = await send();
    expect((await send()).id).toBe(id);
    await api.wait(id);
    expect(await client.document('a')).toMatchObject({ status: 'ready', version: 1, title: 'Pump' });
  });

  it('reads and captions a picture, and serves it from the chunk', async () => {
    await base.define({ caption_model: 'm' });
    model.reply = () => 'A warning sign.';
    const picture = pictureOf('Wear a helmet at all times');
    await base.upload('sign.png', picture);
    expect(JSON.stringify(model.requests[0]?.body.messages)).toContain('data:image/jpeg;base64,');
    const [chunk] = (await api.get(`${base.documentPath('sign.png')}/chunks`)).items;
    expect(chunk.text).toBe('[image] A warning sign.\n\nWear a helmet at all times');
    const served = await api.fetch('GET', chunk.images[0]);
    expect([served.headers.get('content-type'), Buffer.from(await served.arrayBuffer()).equals(picture)]).toEqual([
      'image/png',
      true,
    ]);
  });
});

describe('versions and deletes', () => {
  beforeEach(() => base.define({ embedding_model: 'small' }));

  it('serves the old version until a long new one is whole, and embeds only what changed', async () => {
    await base.upload('a.md', `${sections(300)}\n\n## End\n\nPaid by cheque.`);
    model.embeddingRequests.length = 0;
    const hold = holdEmbedding('card');
    const { id } = await base.send(
      'a.md',
      `${sections(300).replace('topic0', 'zeppelins')}\n\n## End\n\nPaid by card.`,
    );
    await hold.reached();
    await until(async () => (await api.get(`/v1/runs/${id}/steps?node=index/0`)).items[0]?.status === 'succeeded');
    expect(embedded()).toHaveLength(2);
    expect(await base.document('a.md')).toMatchObject({ status: 'indexing', version: 1 });
    const texts = async () => (await base.search('zeppelins paid', 100)).hits.map(({ text }) => text).join();
    expect(await texts()).toContain('cheque');
    expect(await texts()).not.toContain('zeppelins');

    hold.open();
    await api.wait(id);
    expect(await texts()).toMatch(/^(?=.*zeppelins)(?=.*card)(?!.*cheque)/s);
    const page = await api.get(`${base.documentPath('a.md')}/chunks?cursor=255&limit=2`);
    expect(page).toMatchObject({ items: [{ heading: 'Part 255' }, { heading: 'Part 256' }], next: '257' });
  });

  it('keeps the later upload when an earlier one ends after it', async () => {
    const hold = holdEmbedding('earlier');
    const earlier = await base.send('a.txt', 'pump, earlier');
    await hold.reached();
    await base.upload('a.txt', 'pump, later');
    hold.open();
    expect((await api.wait(earlier.id)).status).toBe('succeeded');
    expect((await base.search('pump')).hits).toMatchObject([{ text: 'pump, later' }]);
  });

  it('never shows a deleted document again, whether it was ready or being indexed', async () => {
    await base.upload('ready.txt', 'pump confidential-one');
    const hold = holdEmbedding('confidential-two');
    const { id } = await base.send('busy.txt', 'pump confidential-two');
    await hold.reached();
    expect(storedAnywhere('confidential-')).toBe(true);
    for (const name of ['ready.txt', 'busy.txt'])
      expect((await api.request('DELETE', base.documentPath(name))).status).toBe(204);
    expect(await base.find('pump')).toEqual([]);
    hold.open();
    await api.wait(id);
    expect([await base.find('pump'), (await api.get(`${base.path}/documents`)).items]).toEqual([[], []]);
    expect(storedAnywhere('confidential-')).toBe(false);
    await base.upload('busy.txt', 'pump again');
    expect(await base.find('pump')).toEqual(['busy.txt']);
  });

  it('keeps the documents that came while the deletion of an empty base waited for approval', async () => {
    const ann = await api.withKey({ role: 'admin', environment: 'prod' });
    const bo = await api.withKey({ role: 'admin', environment: 'prod' });
    const prod = new TestBase(ann);
    const approve = ({ change_id }: { change_id: string }) => bo.request('POST', `/v1/changes/${change_id}/approve`);
    await approve(await ann.put(prod.path, {}));
    const proposed = await ann.call('DELETE', prod.path);
    await prod.upload('a.txt', 'pump');
    const refused = await approve(proposed);
    expect([refused.status, refused.body.detail]).toEqual([409, expect.stringContaining('force=true')]);
    expect(await prod.find('pump')).toEqual(['a.txt']);
    expect((await approve(await prod.remove())).body.status).toBe('applied');
    expect((await ann.request('GET', prod.path)).status).toBe(404);
  });

  it('starts a base empty when its name is used again', async () => {
    await base.upload('a.txt', 'pump of-the-first-base');
    const refused = await api.request('DELETE', base.path);
    expect([refused.status, refused.body.detail]).toEqual([409, expect.stringContaining('force=true')]);
    const items = [{ kind: 'knowledge-bases', name: 'kb', body: null }];
    expect((await api.request('POST', '/v1/changes', { items })).status).toBe(409);
    expect(await base.find('pump')).toEqual(['a.txt']);
    await base.remove();
    expect(storedAnywhere('of-the-first-base')).toBe(false);
    await base.define();
    expect([await base.find('pump'), (await api.get(`${base.path}/documents`)).items]).toEqual([[], []]);
  });

  it("does not let a deleted base's upload be retried on the new base's upload of the same number", async () => {
    const { id } = await base.upload('open.txt', '');
    await base.remove();
    await base.define();
    await base.upload('pay.txt', 'Salary bands.', 'groups=hr');
    await api.post(`/v1/runs/${id}/retry`);
    const { error } = await api.wait(id);
    expect([await base.find('salary'), error?.message]).toEqual([['pay.txt'], expect.stringContaining('was deleted')]);
  });
});

describe('an ingestion that stops', () => {
  beforeEach(() => base.define({ embedding_model: 'small' }));

  it('fails when the embedder hangs, lets other documents pass, and can be retried', async () => {
    const hold = holdEmbedding('stuck');
    const { id } = await base.send('a.txt', 'stuck');
    await hold.reached();
    expect((await base.upload('b.txt', 'moving')).status).toBe('succeeded');
    await api.wait(id);
    expect(await base.document('a.txt')).toMatchObject({
      status: 'failed',
      error: expect.stringContaining('did not answer in 3 s'),
      version: null,
    });
    hold.open();
    await api.post(`/v1/runs/${id}/retry`);
    await api.wait(id);
    expect(await base.document('a.txt')).toMatchObject({ status: 'ready', error: null });
  });

  it('shows a cancelled document as failed', async () => {
    const hold = holdEmbedding('stuck');
    const { id } = await base.send('a.txt', 'stuck');
    await hold.reached();
    await api.post(`/v1/runs/${id}/cancel`);
    expect(await base.document('a.txt')).toMatchObject({
      status: 'failed',
      error: expect.stringContaining('cancelled'),
    });
  });

  it('fails no rebuild with text that the vendor refuses, and is whole after a later retry', async () => {
    const hold = gate();
    model.embed = ({ body }) =>
      body.input.some((text) => text.includes('topic299')) ? hold.opened.then(() => ({ status: 400 })) : undefined;
    const { id } = await base.send('a.md', sections(300));
    await until(async () => (await api.get(`/v1/runs/${id}/steps?node=index/0`)).items[0]?.status === 'succeeded');
    hold.open();
    expect((await api.wait(id)).status).toBe('failed');
    expect((await base.upload('b.txt', 'Only topic299.')).status).toBe('failed');
    expect((await api.post(`${base.path}/rebuild?wait=50`)).status).toBe('succeeded');

    model.reset();
    await api.post(`/v1/runs/${id}/retry`);
    await api.wait(id);
    for (const topic of ['topic7', 'topic299']) expect((await base.search(topic)).hits[0]?.text).toContain(topic);
  });

  it('holds up no later upload and can be erased, if it was cancelled before it was read', async () => {
    await stopProcess(stack.workers.find(({ spawnargs }) => spawnargs.includes('ingest'))!);
    const lines = await base.uploadLines([{ id: 'a', text: 'Unwanted.' }], 0);
    const later = await base.send('b.txt', 'Wanted.');
    const mistake = await base.send('c.txt', 'sent-by-mistake');
    for (const { id } of [lines, mistake]) await api.post(`/v1/runs/${id}/cancel`);
    await stack.startWorker('ingest');
    expect((await api.wait(later.id)).status).toBe('succeeded');
    await api.call('DELETE', base.documentPath('c.txt'));
    expect(storedAnywhere('sent-by-mistake')).toBe(false);
  });

  it('resumes after its worker is killed, without doing finished batches again', async () => {
    const hold = holdEmbedding('topic299');
    const { id } = await base.send('a.md', sections(300));
    await hold.reached();
    await until(async () => (await api.get(`/v1/runs/${id}/steps?node=index/0`)).items[0]?.status === 'succeeded');
    await stopProcess(stack.workers.find(({ spawnargs }) => spawnargs.includes('ingest'))!);
    hold.open();
    await stack.startWorker('ingest');
    expect(await api.wait(id)).toMatchObject({ status: 'succeeded', output: { chunks: 300 } });
    expect(embedded().filter((text) => text.includes('topic7.'))).toHaveLength(1);
    expect((await base.search('topic299')).hits.filter(({ text }) => text.includes('topic299'))).toHaveLength(1);
  });
});

describe('search with models', () => {
  const LINES = [
    { id: 'car', text: 'An automobile needs oil.' },
    { id: 'both', text: 'Wash the car, or any automobile.' },
    { id: 'toy', text: 'Cable car tickets.' },
    { id: 'cat', text: 'Feed the cat.' },
  ];
  const meaningOf = (text: string) => (/automobile|^car$/.test(text) ? [1, 0] : [0, 1]);

  beforeEach(async () => {
    model.embed = ({ body }) => body.input.map(meaningOf);
    await base.define({ embedding_model: 'small' });
    await base.uploadLines(LINES);
  });

  it('puts first what both keywords and meaning find, and keeps what either does', async () => {
    const [first, ...others] = await base.find('car');
    expect([first, others.sort()]).toEqual(['both', ['car', 'toy']]);
  });

  it('scores by cosine, so that min_score cuts off what the base does not hold', async () => {
    model.embed = ({ body }) => body.input.map((text) => (text.includes('weather') ? [1, 1] : meaningOf(text)));
    const scores = async (q: string, more = {}) =>
      (await base.search(q, 5, more)).hits.map(({ score }) => score.toFixed(2));
    expect(await scores('the weather')).toEqual(['0.71', '0.71', '0.71', '0.71']);
    expect(await scores('the weather', { min_score: 0.8 })).toEqual([]);
    expect(await scores('automobile', { min_score: 0.8 })).toEqual(['1.00', '1.00']);
    await base.define({ embedding_model: 'small', min_score: 0.8 });
    expect([await scores('the weather'), (await scores('the weather', { min_score: 0 })).length]).toEqual([[], 4]);

    model.embed = () => ({ status: 400 });
    expect((await base.search('tickets')).warnings).toContainEqual(
      expect.stringContaining('min_score was not applied'),
    );
  });

  it('stems the language of the base, and changes it without embedding anything again', async () => {
    await base.upload('de.txt', 'Rückerstattungen dauern lange.');
    const byKeywords = async () => (await base.search('Rückerstattung')).hits.map(({ document_id }) => document_id);
    model.embeddingRequests.length = 0;
    model.embed = () => ({ status: 400 });
    await base.define({ embedding_model: 'small', language: 'german' });
    await until(async () => (await api.get(`${base.path}/index`)).rebuild === null);
    expect(model.embeddingRequests).toEqual([]);
    expect(await byKeywords()).toEqual(['de.txt']);
  });

  it('orders by the reranker, which sees more than is asked for', async () => {
    await base.define({ embedding_model: 'small', rerank_model: 'sorter' });
    model.rerank = ({ body }) => body.documents.map((text) => (text.includes('oil') ? 0.9 : 0.1));
    expect((await base.search('car', 1)).hits).toMatchObject([{ document_id: 'car', score: 0.9 }]);
  });

  it('answers with what is left when both models are down, and says so', async () => {
    await base.define({ embedding_model: 'small', rerank_model: 'sorter' });
    model.embed = model.rerank = () => ({ status: 500 });
    expect(await base.search('tickets')).toMatchObject({
      hits: [{ document_id: 'toy' }],
      warnings: [expect.stringMatching(/keywords only.*"small"/), expect.stringMatching(/not reranked.*"sorter"/)],
    });
  });

  it('does not wait out an embedder that hangs', async () => {
    model.embed = () => never;
    const { nodes } = await api.runGraph([
      { id: 'found', type: 'retrieve', knowledge_base: 'kb', query: 'tickets', timeout_seconds: 2 },
    ]);
    expect(nodes?.found).toMatchObject({
      output: [{ document_id: 'toy' }],
      warnings: [expect.stringContaining('no answer')],
    });
  });

  it('leaves out a document that is deleted while the reranker thinks', async () => {
    await base.define({ embedding_model: 'small', rerank_model: 'sorter' });
    model.rerank = () => api.call('DELETE', base.documentPath('toy')).then(() => undefined);
    expect((await base.find('car')).sort()).toEqual(['both', 'car']);
  });

  it('rebuilds beside the live index when the model changes, and never mixes the two', async () => {
    const { opened, open } = gate();
    const sizeOf = (name: string) => (name === 'large' ? 1024 : 2);
    model.embed = async ({ body }) => {
      if (body.model === 'large' && body.input.length > 1) await opened;
      return body.input.map((text) => Array.from({ length: sizeOf(body.model) }, (_, at) => meaningOf(text)[at] ?? 0));
    };
    await base.define({ embedding_model: 'large' });
    const { rebuild, embedding_model } = await api.get(`${base.path}/index`);
    expect([embedding_model, rebuild.embedding_model]).toEqual(['small', 'large']);
    await base.upload('new.txt', 'A new automobile.');
    await api.call('DELETE', base.documentPath('both'));
    expect([(await base.find('car')).sort(), model.embeddingRequests.at(-1)?.body.model]).toEqual([
      ['car', 'toy'],
      'small',
    ]);
    expect(await base.find('new')).toContain('new.txt');

    open();
    expect((await api.wait(rebuild.run_id)).output).toEqual({ switched: true });
    expect(await api.get(`${base.path}/index`)).toEqual({ store: 'sqlite', embedding_model: 'large', rebuild: null });
    expect([(await base.find('car')).sort(), model.embeddingRequests.at(-1)?.body.model]).toEqual([
      ['car', 'new.txt', 'toy'],
      'large',
    ]);
  });

  it('shows a rebuild as cancelled, and still finds later documents by meaning', async () => {
    const embed = model.embed;
    model.embed = (request) => (request.body.input.length > 1 ? never : embed(request));
    const { id } = await api.post(`${base.path}/rebuild`);
    await api.post(`/v1/runs/${id}/cancel`);
    await base.upload('new.txt', 'A new automobile.');
    expect(await base.find('car')).toContain('new.txt');
    expect(embedded().filter((text) => text.includes('A new automobile.'))).toHaveLength(1);
    expect((await api.get(`${base.path}/index`)).rebuild).toMatchObject({ run_id: id, status: 'cancelled' });
  });

  it('does not fail an upload for an index that was replaced under it', async () => {
    const [asked, switched] = [gate(), gate()];
    model.embed = async ({ body }) => {
      if (body.model !== 'small') return undefined;
      asked.open();
      await switched.opened;
      return { status: 404 };
    };
    const upload = await base.send('new.txt', 'A new automobile.');
    await asked.opened;
    await base.define({ embedding_model: 'large' });
    await until(async () => (await api.get(`${base.path}/index`)).rebuild === null);
    switched.open();
    expect((await api.wait(upload.id)).error).toBeNull();
    expect(await base.find('automobile')).toContain('new.txt');
  });

  it('rebuilds when a provider points the name at another model', async () => {
    await api.addModels(model.url, [{ name: 'small', id: 'small-v2', kind: 'embedding' }]);
    await until(async () => (await api.get(`${base.path}/index`)).rebuild === null);
    expect(model.embeddingRequests.at(-1)?.body).toMatchObject({
      model: 'small-v2',
      input: LINES.map(({ text }) => expect.stringContaining(text)),
    });
  });

  it('notices a model whose vectors change size, until it is rebuilt', async () => {
    model.embed = () => undefined;
    expect(await base.search('tickets')).toMatchObject({
      hits: [{ document_id: 'toy' }],
      warnings: [expect.stringContaining('64 dimensions')],
    });
    expect((await base.upload('a.txt', 'More.')).error?.message).toContain('Rebuild');
    const hold = holdEmbedding('tickets');
    const { id } = await api.post(`${base.path}/rebuild`);
    expect((await base.upload('b.txt', 'Meanwhile.')).status).toBe('succeeded');
    hold.open();
    expect((await api.wait(id)).status).toBe('succeeded');
    expect((await base.search('tickets')).warnings).toBeUndefined();
  });
});

describe('who sees what', () => {
  it('shows a document with groups only to keys that share one, and to admins', async () => {
    await base.upload('pay.txt', 'Salary bands.', 'groups=hr, finance');
    await base.upload('rules.txt', 'Salary is paid monthly.');
    const [insider, outsider] = [
      await api.withKey({ role: 'runner', groups: ['finance'] }),
      await api.withKey({ role: 'runner', groups: ['sales'] }),
    ];
    for (const reader of [api, insider])
      expect((await new TestBase(reader).find('salary')).sort()).toEqual(['pay.txt', 'rules.txt']);
    expect(await new TestBase(outsider).find('salary bands', 1)).toEqual(['rules.txt']);
    expect(
      (await outsider.runGraph([{ id: 'found', type: 'retrieve', knowledge_base: 'kb', query: 'bands' }])).output,
    ).toEqual([]);
    expect(await outsider.get(`${base.path}/documents?limit=1`)).toMatchObject({
      items: [{ id: 'rules.txt' }],
      next: null,
    });
    for (const route of ['', '/chunks'])
      expect((await outsider.request('GET', base.documentPath('pay.txt') + route)).status).toBe(404);
    expect((await insider.request('DELETE', base.documentPath('pay.txt'))).status).toBe(403);
  });

  it.each(['runner', 'viewer'])('shows nothing to a %s that is limited to apps', async (role) => {
    await base.upload('a.txt', 'pump');
    const limited = await api.withKey({ role, apps: ['bot'] });
    for (const route of ['', '/a.txt', '/a.txt/chunks', '/a.txt/versions'])
      expect((await limited.request('GET', `${base.path}/documents${route}`)).status).toBe(403);
  });

  it('keeps bases and workspaces apart', async () => {
    await base.upload('a.txt', 'pump');
    const stranger = new TestBase(stack.workspace());
    expect((await stranger.api.request('POST', `${base.path}/search`, { q: 'pump' })).status).toBe(404);
    for (const other of [await stranger.define(), await new TestBase(api, 'other').define()]) {
      expect(await other.find('pump')).toEqual([]);
      for (const method of ['GET', 'DELETE'])
        expect((await other.api.request(method, other.documentPath('a.txt'))).status).toBe(404);
    }
    expect(await base.find('pump')).toEqual(['a.txt']);
  });
});

describe('the retrieve node', () => {
  const answer = (query: string, knowledge_base: unknown = 'kb') =>
    api.runGraph([
      { id: 'found', type: 'retrieve', knowledge_base, query },
      { id: 'answer', type: 'llm', model: 'm', prompt: 'Use {{ found }}' },
    ]);

  it('searches a base that was made anew while its run waited, and warns of one that is gone', async () => {
    const gone = await new TestBase(api, 'gone').define();
    const { id } = await api.runGraph([
      { id: 'go', type: 'approval', prompt: 'Start?' },
      { id: 'found', type: 'retrieve', knowledge_base: ['kb', 'gone'], query: 'pump', depends: ['go'] },
    ]);
    await gone.remove();
    await base.remove();
    await base.define();
    await base.upload('new.txt', 'A pump.');
    // A new run brings the worker's catalog up to date.
    expect(await base.find('pump')).toEqual(['new.txt']);
    await api.post(`/v1/runs/${id}/approvals/go`, { approved: true });
    expect(await api.wait(id)).toMatchObject({
      output: [{ document_id: 'new.txt' }],
      warnings: [expect.stringContaining('"gone" has been deleted')],
    });
  });

  it('numbers passages for the model, and cites only those that the answer used', async () => {
    await base.upload(
      'manual.pdf',
      pdfOf([{ texts: [{ text: 'Pump pump pump.' }] }, { texts: [{ text: 'The pump needs oil once a year.' }] }]),
      'title=Manual&url=https://x.test/m',
    );
    model.reply = () => 'Yearly [2], as said before [2]. See also [7].';
    const { citations, nodes } = await answer('pump');
    expect(model.requests[0]?.prompt).toMatch(/\[1\] Manual\nPump pump pump.*\[2\] Manual\nThe pump needs oil/s);
    const { chunk_id } = (nodes!.found!.output as Hit[])[1]!;
    expect(citations).toEqual([
      {
        n: 2,
        title: 'Manual',
        url: 'https://x.test/m',
        knowledge_base: 'kb',
        document_id: 'manual.pdf',
        chunk_id,
        page: 2,
        text: 'The pump needs oil once a year.',
      },
    ]);
  });

  it.each([
    ['Both [1-3].', [1, 2, 3]],
    ['These [1, 2–3].', [1, 2, 3]],
    ['A note[^2].', [2]],
    ['In [2020-2024], on a scale of [1-10], the pattern [0-2] and [3-1].', []],
  ])('reads the citation marks of %j as %j', async (text, numbers) => {
    await base.uploadLines(['a', 'b', 'c'].map((id) => ({ id, text: `The pump ${id}.` })));
    model.reply = () => text;
    expect((await answer('pump')).citations!.map(({ n }) => n)).toEqual(numbers);
  });

  it("shows later turns' models no citation marks, whose numbers by then are other passages'", async () => {
    await base.uploadLines(['pump', 'valve'].map((id) => ({ id, text: `The ${id}.` })));
    const found = { id: 'found', type: 'retrieve', knowledge_base: 'kb', query: '{{ input }}' };
    await api.put('/v1/apps/bot', { nodes: [found, { id: 'answer', type: 'llm', model: 'm', prompt: '{{ found }}' }] });
    const first = 'Oil it [1]. Set `rates[1]` to [30].';
    model.reply = ({ body }) => body.messages.filter(({ role }) => role === 'assistant').map(textOf)[0] ?? first;
    const say = (input: string) => api.run({ app: 'bot', input, user: 'u', conversation: 'c' });
    await say('pump');
    expect(await say('valve')).toMatchObject({ citations: [], output: 'Oil it. Set `rates[1]` to [30].' });
    expect((await api.get('/v1/conversations/c/messages?user=u&app=bot')).items[1]).toMatchObject({
      text: first,
      citations: [{ n: 1, title: 'pump' }],
    });

    const checks = [{ name: 'cites nothing', expect: 'citations == []' }];
    await api.put('/v1/test-sets/set', {
      app: 'bot',
      checks,
      cases: [{ id: 1, earlier_inputs: ['pump'], input: 'valve' }],
    });
    expect((await api.post('/v1/apps/bot/tests?wait=50', { test_set: 'set' })).output.score).toBe(1);
  });

  it('tells the model when nothing was found', async () => {
    model.reply = () => 'It is so [1].';
    expect((await answer('pump')).citations).toEqual([]);
    expect(model.requests[0]?.prompt).toContain('no passages');
  });

  describe('with a filter', () => {
    beforeEach(() =>
      base.uploadLines(
        ['acme', 'zenith'].map((id) => ({ id, text: `The pump of ${id}.`, metadata: { customer: id } })),
      ),
    );
    const where = { customer: '{{ input.customer }}' };
    const retrieve = { id: 'found', type: 'retrieve', knowledge_base: 'kb', query: 'pump' };
    const run = (node: object, customer: unknown) => api.run({ graph: { nodes: [node] }, input: { customer } });

    it('takes its values from expressions, and fails rather than search everything', async () => {
      expect((await run({ ...retrieve, where }, 'acme')).output).toMatchObject([{ metadata: { customer: 'acme' } }]);
      expect((await run({ ...retrieve, where, min_score: 99 }, 'acme')).output).toEqual([]);
      for (const written of [where, '{{ input.customer }}'])
        expect((await run({ ...retrieve, where: written }, null)).error).toMatchObject({ code: 'invalid_arguments' });
      const graph = { nodes: [{ ...retrieve, where: { year: { after: 2020 } } }] };
      expect((await api.request('PUT', '/v1/apps/a', graph)).status).toBe(422);
    });

    it.each([
      (knowledge: object) => ({ type: 'agent', model: 'm', knowledge }),
      (knowledge: object) => ({ type: 'team', mode: 'relay', members: [{ name: 'one', model: 'm', knowledge }] }),
    ])("holds for an agent's searches (%#)", async (nodeWith) => {
      model.reply = ({ body }) =>
        body.messages.at(-1)!.role === 'tool'
          ? 'Done.'
          : { toolCalls: [{ name: 'search_knowledge', arguments: { query: 'pump' } }] };
      await run({ id: 'a', prompt: 'Look.', ...nodeWith({ knowledge_base: 'kb', where }) }, 'zenith');
      expect(model.requests.at(-1)!.body.messages.at(-1)!.content).toBe('[1] zenith\nThe pump of zenith.');
    });
  });

  it('searches several bases at once', async () => {
    await base.upload('a.txt', 'pump');
    await (await new TestBase(api, 'other').define()).upload('a.txt', 'pump');
    expect((await answer('pump', ['kb', 'other'])).nodes?.found?.output).toMatchObject([
      { n: 1, knowledge_base: 'kb' },
      { n: 2, knowledge_base: 'other' },
    ]);
  });
});

describe('gearbox ingest', () => {
  it('ingests a folder, skips what has not changed, keeps groups, and reports failures', async () => {
    const folder = join(stack.redis.folder, 'folder');
    const write = (name: string, content: string | Buffer) => {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), content);
    };
    const admin = await api.withKey({ role: 'admin' });
    const ingest = (...flags: string[]) => runCli(admin, ['ingest', 'kb', folder, ...flags]);
    write('guides/泵 #1.MD', '# Pump');
    write('b.html', '<p>Valve');
    write('.git/notes.txt', 'Hidden');
    write('logo.svg', '<svg/>');
    expect(await ingest('--groups', 'hr', '--base-url', 'https://x.test/')).toEqual({
      code: 0,
      stdout: '2 ingested, 0 unchanged, 0 failed\n',
      stderr: expect.stringContaining('skipped: logo.svg'),
    });
    expect(await base.document('guides/泵 #1.MD')).toMatchObject({
      status: 'ready',
      url: 'https://x.test/guides/%E6%B3%B5%20%231.MD',
    });

    write('b.html', '<p>Gasket');
    write('broken.pdf', 'nonsense');
    write('more.jsonl', '{"id":"c","text":"Gasket too"}');
    expect(await ingest()).toEqual({
      code: 1,
      stdout: '2 ingested, 1 unchanged, 1 failed\n',
      stderr: expect.stringContaining('failed: broken.pdf: The file is not a PDF.'),
    });
    expect((await base.find('gasket')).sort()).toEqual(['b.html', 'c']);
    expect((await base.document('b.html')).groups).toEqual(['hr']);

    for (const name of ['b.html', 'broken.pdf', 'more.jsonl']) rmSync(join(folder, name));
    expect(await ingest()).toMatchObject({
      stdout: '0 ingested, 1 unchanged, 0 failed, 2 gone (--prune deletes them)\n',
      stderr: expect.stringContaining('gone: b.html'),
    });
    expect(await base.find('gasket')).toHaveLength(2);
    expect((await ingest('--prune')).stdout).toContain('2 deleted');
    expect(await base.find('gasket')).toEqual(['c']);

    write('old.txt', Buffer.from('Caf\xe9 cr\xe8me', 'latin1'));
    write('new.txt', 'Café noir');
    expect((await ingest()).stderr).toMatch(/failed: old.txt: .*--charset/);
    expect((await ingest('--charset', 'windows-1252', '--metadata', '{"menu":1}')).code).toBe(0);
    const { hits } = await base.search('café', 5, { where: { menu: 1 } });
    expect(hits.map(({ text }) => text).sort()).toEqual(['Café crème', 'Café noir']);
  });

  function folderOf(name: string, files: Record<string, string | Buffer>) {
    const folder = join(stack.redis.folder, name);
    mkdirSync(folder, { recursive: true });
    for (const [file, content] of Object.entries(files)) writeFileSync(join(folder, file), content);
    return folder;
  }
  const ingest = async (...args: string[]) => runCli(await api.withKey({ role: 'admin' }), ['ingest', 'kb', ...args]);

  it('prunes only what came from the same folder', async () => {
    const hr = folderOf('hr/docs', { 'leave.txt': 'pump', 'old.txt': 'pump' });
    await base.upload('by-hand.txt', 'pump');
    await base.upload('old.txt', 'pump');
    await ingest(folderOf('legal/docs', { 'terms.txt': 'pump' }));
    expect((await ingest(hr)).stdout).toBe('2 ingested, 0 unchanged, 0 failed\n');
    rmSync(join(hr, 'old.txt'));
    expect(await ingest(hr, '--prune')).toMatchObject({
      stdout: '0 ingested, 1 unchanged, 0 failed, 1 deleted\n',
      stderr: expect.stringContaining('kept: 2 '),
    });
    expect((await base.find('pump')).sort()).toEqual(['by-hand.txt', 'leave.txt', 'terms.txt']);
  });

  it('knows a folder that has moved by its --source', async () => {
    await ingest(folderOf('build-1', { 'a.txt': 'pump', 'b.txt': 'pump' }), '--source', 'wiki');
    const moved = folderOf('build-2', { 'a.txt': 'pump' });
    expect((await ingest(moved)).stdout).toBe('0 ingested, 1 unchanged, 0 failed\n');
    await ingest(moved, '--source', 'wiki', '--prune');
    expect(await base.find('pump')).toEqual(['a.txt']);
  });

  it('reads a file again when --charset is corrected', async () => {
    const folder = folderOf('prices', { 'a.txt': Buffer.from('\xd6\xe5\xed\xe0 pump', 'latin1') });
    await ingest(folder, '--charset', 'windows-1252');
    await ingest(folder, '--charset', 'windows-1251');
    expect((await base.search('pump')).hits.map(({ text }) => text)).toEqual(['Цена pump']);
    expect((await ingest(folder, '--charset', 'windows-1251')).stdout).toContain('1 unchanged');
  });
});
