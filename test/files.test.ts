import { openDatabase } from '@gearbox/platform';
import { createCanvas, loadImage } from '@napi-rs/canvas';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { request } from 'node:http';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { parse } from 'yaml';
import type { Tables } from '../libs/runs/src/store/history/schema';
import { startClaudeServer } from './doubles/claude-server';
import { TestMcpServer } from './doubles/mcp-server';
import type { ModelRequest } from './doubles/model-server';
import { sse } from './doubles/replay-server';
import { startWireServer } from './doubles/wire-server';
import { type Api, type Body, collect } from './support/api';
import { runCli } from './support/cli';
import { docxOf, pdfOf, pictureOf, wordParagraph } from './support/documents';
import { api, model, stack, useStack } from './support/fixtures';
import { TestBase } from './support/knowledge';
import { blockWith } from './support/manual';
import { llm, say, tool } from './support/nodes';
import { TestPostgres } from './support/postgres';
import { until } from './support/processes';
import { Stack } from './support/stack';

let postgres: TestPostgres;
useStack({
  async prepare({ env }) {
    postgres = await TestPostgres.start();
    env.DATABASE_URL = postgres.url;
  },
  models: [{ name: 'm', capabilities: ['tools', 'vision'] }],
  env: { GEARBOX_USER_FILES_MB: '1', GEARBOX_ALLOW_HOSTS: '127.0.0.1' },
});
afterAll(() => postgres.stop());
beforeEach(() => (model.reply = () => 'ok'));

const PHOTO = pictureOf('Broken kettle 4711');
const PHOTO_URL = `data:image/png;base64,${PHOTO.toString('base64')}`;
/** It ends the process that decodes it. */
const BROKEN = Buffer.concat([PHOTO.subarray(0, 16), Buffer.alloc(99)]);
const RECEIPT = docxOf(wordParagraph('Paid 49 euros for the kettle.'));
const AGENT = { id: 'a', type: 'agent', prompt: '{{ input.message }}' };
const LINK = expect.stringMatching(/^gearbox:\/\/files\/file_\w{32}$/) as string;

const upload = (bytes: Uint8Array | string, query = '', as: Api = api) => as.post(`/v1/files?${query}`, bytes);
const partsOf = ({ body }: ModelRequest) =>
  body.messages.flatMap(({ content }) =>
    typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []),
  );
const imagesOf = (request = model.requests.at(-1)!) => partsOf(request).flatMap((part) => part.image_url?.url ?? []);
const textOf = (request = model.requests.at(-1)!) =>
  partsOf(request)
    .map(({ text }) => text)
    .join('\n');
const blobsOf = (id: string, on = stack) => join(on.env.GEARBOX_DATA_DIR!, 'blobs/files', id);
const ask = (attachments: string[], rest: object = {}, node: object = {}) =>
  api.runGraph([{ ...AGENT, ...node }], { message: 'Look.' }, { attachments, ...rest });

test('a file is what its bytes are, comes back whole, and cannot run in a browser', async () => {
  const typeOf = async (bytes: Uint8Array | string, name: string) => (await upload(bytes, `name=${name}`)).media_type;
  expect(await typeOf(PHOTO, 'notes.txt')).toBe('image/png');
  expect(await typeOf('BMW sold well', 'cars.bmp')).toBe('text/plain');
  expect(await typeOf('a,b\n1,2', 'table.csv')).toBe('text/csv');
  expect(await typeOf(Buffer.from([1, 0, 2, 0]), 'photo.png')).toBe('application/octet-stream');

  for (const page of [
    '<html><script>alert(1)</script>',
    '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>',
  ]) {
    const { id } = await upload(page, `name=${encodeURIComponent('图"x.png')}`);
    const { headers, body } = await api.request('GET', `/v1/files/${id}`);
    expect(body).toBe(page);
    expect(Object.fromEntries(headers)).toMatchObject({
      'content-type': 'text/plain',
      'content-disposition': "attachment; filename*=UTF-8''%E5%9B%BE%22x.png",
      'content-security-policy': "sandbox; default-src 'none'",
      'x-content-type-options': 'nosniff',
    });
  }
  const { files } = stack.sdk(api);
  const file = await files.upload(new Blob([PHOTO as never]), { name: 'kettle.png' });
  expect(file).toEqual({ id: file.id, name: 'kettle.png', media_type: 'image/png', size: PHOTO.length });
  expect(Buffer.from(await (await files.download(file.id)).arrayBuffer())).toEqual(PHOTO);
  await files.delete(file.id);
  expect((await api.request('GET', `/v1/files/${file.id}`)).status).toBe(404);
  expect(existsSync(blobsOf(file.id))).toBe(false);
});

test('an empty file and one past the quota are refused, and deleting makes room', async () => {
  const send = (size: number, user = 'ann') => api.request('POST', `/v1/files?user=${user}`, Buffer.alloc(size, 'a'));
  expect((await send(0)).body.detail).toBe('The file is empty.');
  const first = await send(600_000);
  expect((await send(600_000)).body).toMatchObject({ code: 'limit_exceeded', detail: /GEARBOX_USER_FILES_MB/ });
  expect((await send(600_000, 'bob')).status).toBe(201);
  await api.call('DELETE', `/v1/files/${first.body.id}`);
  expect((await send(600_000)).status).toBe(201);
});

test('a form or a compressed body is refused, rather than stored as the file', async () => {
  const send = (headers: Record<string, string>) => api.request('POST', '/v1/files', PHOTO, headers);
  expect(await send({ 'content-type': 'multipart/form-data; boundary=x' })).toMatchObject({
    status: 415,
    body: { detail: expect.stringContaining('--data-binary') },
  });
  expect((await send({ 'content-encoding': 'gzip' })).status).toBe(415);
});

test('a file is attached by its link as by its id', async () => {
  const { input, attachments } = await api.runGraph([say('a', 'x')], PHOTO_URL);
  expect((await api.runGraph([say('a', 'x')], null, { attachments: [input] })).attachments).toEqual(attachments);
});

test("nobody reads or attaches another key's or another user's file", async () => {
  const [one, other] = [await api.withKey({ role: 'runner' }), await api.withKey({ role: 'runner' })];
  const [own, anns] = [await upload(PHOTO, '', one), await upload(PHOTO, 'user=ann', one)];
  for (const method of ['GET', 'DELETE']) expect((await other.request(method, `/v1/files/${own.id}`)).status).toBe(404);
  const start = async (as: Api, id: string, user?: string) =>
    (
      await as.request('POST', '/v1/runs?wait=50', {
        graph: { nodes: [AGENT] },
        input: { message: 'x' },
        attachments: [id],
        user,
      })
    ).status;
  expect([await start(other, own.id), await start(one, anns.id, 'bob'), await start(other, anns.id, 'ann')]).toEqual([
    404, 404, 200,
  ]);

  model.requests.length = 0;
  const message = `Read gearbox://files/${anns.id}`;
  expect((await one.runGraph([AGENT], { message }, { user: 'bob' })).status).toBe('succeeded');
  expect([model.requests[0]!.prompt, imagesOf()]).toEqual([message, []]);
  const named = await one.runGraph([{ ...AGENT, attachments: anns.id }], { message }, { user: 'bob' });
  expect(named.error?.code).toBe('not_found');
});

test("a token has its user's files and no others, and they are erased with their conversation, run or user", async () => {
  await api.put('/v1/apps/bot', { nodes: [AGENT] });
  const [ann, bob] = [
    await api.withToken({ user: 'ann', apps: ['bot'] }),
    await api.withToken({ user: 'bob', apps: ['bot'] }),
  ];
  const [first, second, loose] = [
    await upload(PHOTO, '', ann),
    await upload('second', '', ann),
    await upload('loose', '', ann),
  ];
  const keys = await upload('manual');
  const chat = (as: Api, id: string, ...urls: string[]) =>
    as.request('POST', '/v1/apps/bot/chat', {
      id,
      messages: [{ role: 'user', parts: urls.map((url) => ({ type: 'file', url })) }],
    });
  for (const [as, { id }] of [
    [bob, first],
    [ann, keys],
  ])
    for (const attempt of [
      as.request('GET', `/v1/files/${id}`),
      as.request('DELETE', `/v1/files/${id}`),
      chat(as, 'x', id),
    ])
      expect((await attempt).status).toBe(404);
  expect((await chat(ann, 'x', `${model.url}/photo.png`)).status).toBe(403);
  expect((await bob.request('POST', '/v1/files?user=ann', 'planted')).status).toBe(403);

  await chat(ann, 'one', first.id);
  expect(imagesOf()).toEqual([PHOTO_URL]);
  await api.run({ app: 'bot', user: 'ann', conversation: 'one', input: { message: 'x' }, attachments: [keys.id] });
  const { items } = await ann.get('/v1/conversations/one/messages');
  expect(items.map(({ attachments }: { attachments: object[] }) => attachments)).toEqual([[first], [], [keys], []]);
  expect([await ann.get(`/v1/files/${keys.id}`), (await ann.request('DELETE', `/v1/files/${keys.id}`)).status]).toEqual(
    ['manual', 403],
  );
  const { id: runId } = await ann.run({
    app: 'bot',
    conversation: 'two',
    input: { message: 'x' },
    attachments: [second.id],
  });
  await chat(ann, 'two', PHOTO_URL);

  const left = () => [first, second, loose, keys].map(({ id }) => existsSync(blobsOf(id)));
  await ann.call('DELETE', '/v1/conversations/one');
  expect(left()).toEqual([false, true, true, true]);
  await api.call('DELETE', `/v1/runs/${runId}`);
  expect(left()).toEqual([false, false, true, true]);
  await api.call('DELETE', '/v1/users/ann');
  expect(left()).toEqual([false, false, false, false]);
});

test('an image goes as an image and a document as its text, and both stay in the conversation', async () => {
  const files = [await upload(PHOTO, 'name=kettle.png'), await upload(RECEIPT, 'name=receipt.docx')];
  const run = await ask(
    files.map(({ id }) => id),
    { conversation: 'c' },
  );
  expect(run).toMatchObject({ status: 'succeeded', attachments: files });
  expect(run.warnings).toBeUndefined();
  for (const isLater of [false, true]) {
    if (isLater) await ask([], { conversation: 'c' });
    expect(imagesOf()).toEqual([PHOTO_URL]);
    expect(textOf()).toContain('Paid 49 euros for the kettle.');
  }
  expect(JSON.stringify(await api.get(`/v1/runs/${run.id}/steps`))).not.toContain(PHOTO_URL.slice(30, 90));

  await ask([files[0].id], { conversation: 'c' }, { attachments: false });
  expect([imagesOf(), textOf().includes('49 euros')]).toEqual([[], false]);
  const replay = await api.post(`/v1/runs/${run.id}/replay?wait=50`, { live_models: true });
  expect([replay.status, imagesOf()]).toEqual(['succeeded', [PHOTO_URL]]);

  await api.call('DELETE', `/v1/files/${files[0].id}`);
  expect((await ask([], { conversation: 'c' })).status).toBe('succeeded');
  expect(imagesOf()).toEqual([]);
  expect(textOf()).toMatch(/"kettle.png".* It is not available/);
});

test('a file that is deleted while a step reads is treated as one that was gone before', async () => {
  const [slow, gone] = [await upload('First.'), await upload('Second.')];
  // A pipe holds the reader at the first file.
  const pipe = join(blobsOf(slow.id), 'original');
  rmSync(pipe);
  execFileSync('mkfifo', [pipe]);
  const running = ask([slow.id, gone.id]);
  const writer = await open(pipe, 'w');
  await api.call('DELETE', `/v1/files/${gone.id}`);
  await writer.writeFile('First.').finally(() => writer.close());
  const { status, error } = await running;
  expect([status, error?.message]).toEqual(['failed', `There is no file "${gone.id}" that this run may read.`]);
});

test('attachments reach the answer and each member of a team, and not a node that only prepares', async () => {
  const { id } = await upload(PHOTO);
  const members = [{ name: 'x' }, { name: 'y' }];
  const nodes = [
    { id: 'prepare', type: 'llm', prompt: 'prepare' },
    { id: 'team', type: 'team', mode: 'relay', prompt: 'team', members, depends: ['prepare'] },
    { id: 'answer', type: 'llm', prompt: 'answer', depends: ['team'] },
  ];
  await api.runGraph(nodes, null, { attachments: [id] });
  expect(model.requests.map((request) => imagesOf(request).length)).toEqual([0, 1, 1, 1]);
});

test("the manual's loop gives each round its own photo, by id or as a data URL", async () => {
  const other = pictureOf('Lid', 'jpeg');
  const graph = parse(blockWith('docs/files.md', 'yaml', 'each_photo')) as object;
  const run = await api.run({ graph, input: { photos: [(await upload(other)).id, PHOTO_URL] } });
  expect(run.input).toEqual({ photos: [expect.any(String), LINK] });
  expect(model.requests.map((request) => imagesOf(request).join()).sort()).toEqual([
    '',
    `data:image/jpeg;base64,${other.toString('base64')}`,
    PHOTO_URL,
  ]);
  expect(model.requests.map((request) => textOf(request)).join()).not.toContain('base64');
});

test('a data URL is a file also in lines, in capitals, or with a name in brackets', async () => {
  const base64 = PHOTO.toString('base64');
  const photos = [
    `data:image/png;base64,${base64.replace(/.{76}/g, '$&\n')}\n`,
    `data:image/png;base64,${base64.replace(/.{64}/g, '$&\r\n')}`,
    `data:image/PNG;BASE64,${base64}`,
    `data:image/png; name=photo%20(1).png;base64,${base64}`,
  ];
  const input = { photos, note: `${PHOTO_URL.replace(/=+$/, '')}\nThanks` };
  const run = await api.runGraph([llm('a', 'See {{ input }}')], input);
  expect(run.input).toEqual({ photos: photos.map(() => LINK), note: expect.stringMatching(/^gearbox:\S+\nThanks$/) });
  expect(new Set(imagesOf())).toEqual(new Set([PHOTO_URL]));
});

test("a test case's data URL reaches the model as an image, and a run with attachments becomes no case", async () => {
  await api.put('/v1/apps/bot', { nodes: [AGENT] });
  const checks = [{ name: 'answers', expect: "output == 'ok'" }];
  await api.put('/v1/test-sets/photos', { app: 'bot', checks, cases: [{ id: 'a', input: { message: PHOTO_URL } }] });
  const { output } = await api.post('/v1/apps/bot/tests?wait=50', { test_set: 'photos' });
  expect([output.score, imagesOf()]).toEqual([1, [PHOTO_URL]]);
  const { id } = await api.run({ app: 'bot', input: { message: PHOTO_URL } });
  expect((await api.request('POST', '/v1/test-sets/photos/cases', { run_id: id })).body.detail).toContain(
    'attachments',
  );
});

test('a large image is scaled, and a file that cannot be read is named with a warning', async () => {
  const large = await upload(createCanvas(4000, 1000).toBuffer('image/png'));
  const broken = await upload(BROKEN, 'name=broken.png');
  const { status, warnings } = await ask([large.id, broken.id]);
  expect([status, warnings]).toEqual(['succeeded', [expect.stringContaining('"broken.png" could not be read')]]);
  const [sent, ...more] = await Promise.all(
    imagesOf().map((url) => loadImage(Buffer.from(url.split(',')[1]!, 'base64'))),
  );
  expect([sent!.width, sent!.height, more]).toEqual([1568, 392, []]);
});

test("a camera's photo is sent upright, without the camera's notes", async () => {
  const jpeg = pictureOf('On its side', 'jpeg');
  const turnedRight = Buffer.from('ffe100224578696600004d4d002a00000008000101120003000000010006000000000000', 'hex');
  await ask([(await upload(Buffer.concat([jpeg.subarray(0, 2), turnedRight, jpeg.subarray(2)]))).id]);
  const bytes = Buffer.from(imagesOf()[0]!.split(',')[1]!, 'base64');
  const { width, height } = await loadImage(bytes);
  expect([width, height, bytes.includes('Exif')]).toEqual([160, 900, false]);
});

test("a camera's notes are taken out of a PNG and a WebP too", async () => {
  const notes = Buffer.from('MM\0*\0\0\0\x08\0\0\0\0\0\0At my home');
  const word = (value: number) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  const chunk = Buffer.concat([Buffer.from('eXIf'), notes]);
  const png = Buffer.concat([PHOTO.subarray(0, 33), word(notes.length), chunk, word(crc32(chunk)), PHOTO.subarray(33)]);
  const plain = createCanvas(30, 10).toBuffer('image/webp');
  const webp = Buffer.concat([plain, Buffer.from('EXIF'), word(notes.length).reverse(), notes]);
  webp.writeUInt32LE(webp.length - 8, 4);
  await ask([(await upload(png)).id, (await upload(webp)).id]);
  expect(imagesOf().map((url) => Buffer.from(url.split(',')[1]!, 'base64').includes(notes))).toEqual([false, false]);
});

test('text keeps its indentation, a PDF may begin with a blank line, and other encodings are told what helps', async () => {
  const source = 'def f():\n    if x:\n        return 1\n\n    return 2';
  const files = [
    await upload(`\ufeff${source.replaceAll('\n', '\r\n')}\r\n`, 'name=f.py'),
    await upload(Buffer.concat([Buffer.from('\ufeff\r\n'), pdfOf([{ texts: [{ text: 'Invoice 17.' }] }])])),
    await upload(Buffer.from('José,Köln', 'latin1'), 'name=people.csv'),
  ];
  const { warnings } = await ask(files.map(({ id }) => id));
  expect(textOf()).toContain(`data:\n${source}\n[End`);
  expect(textOf()).toContain('data:\nInvoice 17.\n[End');
  expect(warnings).toEqual([expect.stringMatching(/"people.csv".* Save it as UTF-8\.$/)]);
});

test('a picture that crashes its decoder does not cost a knowledge base the text around it', async () => {
  const base = await new TestBase(api).define();
  const page = `<p>Oil the pump.</p><img src="data:image/png;base64,${BROKEN.toString('base64')}">`;
  expect(await base.upload('pump.html', page)).toMatchObject({
    status: 'succeeded',
    warnings: [expect.stringContaining('OCR')],
  });
});

test("a PDF's scanned page is read beside its text, and a table keeps its columns", async () => {
  const pages = [{ texts: [{ text: 'Invoice 17.' }] }, { texts: [], picture: pictureOf('Due in thirty days', 'jpeg') }];
  const files = [await upload(pdfOf(pages)), await upload('item,price\nkettle,49', 'name=order.csv')];
  await ask(files.map(({ id }) => id));
  expect(textOf()).toMatch(/Invoice 17\..*Due in thirty days.*\| item \| price \|.*\| kettle \| 49 \|/s);
});

test('a document that does not fit is summarised, in its own turn and in a later one', async () => {
  await api.addModels(model.url, [{ name: 'm', context_tokens: 80_000 }]);
  const { id } = await upload(Array.from({ length: 14_000 }, (_, line) => `Line ${line} of the log.`).join('\n'));
  for (const attachments of [[id], []]) {
    model.requests.length = 0;
    expect((await ask(attachments, { conversation: 'c' })).warnings?.join()).toContain('summary');
    expect(model.requests.some(({ prompt }) => prompt.includes('Line 13999 '))).toBe(true);
    expect(textOf().length).toBeLessThan(2000);
  }
});

test('a model that cannot see gets the text that OCR finds, and one that refuses images answers without', async () => {
  await api.addModels(model.url, [{ name: 'blind', capabilities: ['tools'] }, { name: 'unknown' }]);
  const { id } = await upload(PHOTO);
  expect((await ask([id], {}, { model: 'blind' })).warnings).toEqual([expect.stringMatching(/"vision".*OCR/)]);
  expect([imagesOf(), textOf()]).toEqual([[], expect.stringContaining('Broken kettle 4711')]);

  model.reply = (request) =>
    imagesOf(request).length > 0 ? { status: 400, error: { message: 'unknown variant `image_url`' } } : 'ok';
  const run = await ask([id], {}, { model: 'unknown' });
  expect([run.output, run.warnings]).toEqual(['ok', [expect.stringContaining('refused images')]]);
});

test("a tool's image is shown to the model, and a tool gets the bytes of a link after an approval", async () => {
  const image = { type: 'image', mimeType: 'image/png', data: PHOTO.toString('base64') };
  const mcp = await TestMcpServer.start({
    tools: {
      shot: { handler: () => ({ content: [{ type: 'text', text: '{"zoom": 2}' }, image] }) },
      bare: { handler: () => ({ content: [image] }) },
      twice: { handler: () => ({ content: [image], structuredContent: { content: [image] } }) },
      save: { handler: () => 'saved' },
    },
  });
  try {
    await api.put('/v1/mcp-servers/cam', { transport: 'http', endpoint: mcp.url });
    model.reply = ({ body: { tools, messages } }) =>
      tools && !messages.some(({ role }) => role === 'tool')
        ? { toolCalls: [{ name: tools[0]!.function.name }] }
        : 'ok';
    expect((await ask([], {}, { tools: ['cam.shot'] })).warnings).toBeUndefined();
    expect(imagesOf()).toEqual([PHOTO_URL]);

    const twice = await api.runGraph([tool('got', 'cam.twice', [], { arguments: {} }), llm('read', 'See {{ got }}')]);
    expect(twice.nodes?.got?.output).toEqual({ content: [{ ...image, data: LINK }] });
    expect(imagesOf()).toEqual([PHOTO_URL]);

    const shown = await api.runGraph([tool('got', 'cam.shot', [], { arguments: {} }), llm('read', 'See {{ got }}')]);
    model.requests.length = 0;
    await api.post(`/v1/runs/${shown.id}/replay?wait=30`, { live_models: true });
    expect(imagesOf()).toEqual([PHOTO_URL]);

    const nodes = [
      { id: 'bare', type: 'tool', tool: 'cam.bare', arguments: {} },
      {
        id: 'save',
        type: 'tool',
        tool: 'cam.save',
        approval: true,
        arguments: { a: '{{ bare[0].data }}', b: '{{ input }}' },
      },
      { id: 'read', type: 'llm', prompt: 'What is in {{ bare }}?', history: 0, depends: ['save'] },
    ];
    const { id } = await api.runGraph(nodes, PHOTO_URL);
    const [waiting] = (await api.get('/v1/approvals')).items;
    expect(waiting.arguments).toEqual({ a: LINK, b: LINK });
    await api.post(`/v1/runs/${id}/approvals/${encodeURIComponent(waiting.node)}`, { approved: true });
    expect((await api.wait(id)).nodes?.bare?.output).toEqual([{ ...image, data: LINK }]);
    expect(mcp.calls.at(-1)?.arguments).toEqual({ a: image.data, b: PHOTO_URL });
    expect([imagesOf(), textOf().includes(image.data.slice(0, 60))]).toEqual([[PHOTO_URL], false]);
  } finally {
    await mcp.stop();
  }
});

test('a file that code hands on is a link again, and reaches a model as an image', async () => {
  const code = 'export default ({ input }) => ({ ...input, length: input.photo.length })';
  const nodes = [{ id: 'c', type: 'code', code }, llm('a', 'See {{ c }}')];
  const run = await api.runGraph(nodes, { photo: PHOTO_URL, note: `As in ${PHOTO_URL} here` });
  expect(run.nodes?.c?.output).toEqual({ ...(run.input as object), length: PHOTO_URL.length });
  expect([imagesOf(), textOf().includes('base64')]).toEqual([[PHOTO_URL], false]);
});

test('a link to a file that is gone is passed on with a warning', async () => {
  const link = `gearbox://files/file_${'0'.repeat(32)}`;
  const run = await api.runGraph([{ id: 'c', type: 'code', code: 'export default ({ input }) => input' }], link);
  expect(run).toMatchObject({ output: link, warnings: [expect.stringContaining('is deleted or not')] });
});

test('a link gives its bytes however many other links come before it', async () => {
  const others = Array.from({ length: 100 }, (_, index) => String(index).padStart(32, '0'));
  const ids = [...others.map((digits) => `file_${digits}`), (await upload('last')).id];
  const nodes = [{ id: 'last', type: 'code', code: 'export default ({ input }) => input.at(-1).split(",")' }];
  const links = ids.map((id) => `gearbox://files/${id}`);
  expect((await api.runGraph(nodes, links)).output).toEqual(['data:text/plain;base64', btoa('last')]);
});

test('bytes of a tool that cannot be stored reach no model as text, nor do those in broken lines', async () => {
  const large = Buffer.alloc(1_100_000, 'Kettle').toString('base64');
  const lines = PHOTO.toString('base64').replace(/.{76}/g, '$&\n');
  const many = Array.from({ length: 101 }, (_, index) => `data:a/b;n=${index};base64,${large.slice(0, 40)}`);
  const mcp = await TestMcpServer.start({
    tools: {
      shot: {
        handler: () => ({ content: [large, lines].map((data) => ({ type: 'image', mimeType: 'image/png', data })) }),
      },
      list: { handler: () => JSON.stringify(many) },
    },
  });
  try {
    await api.put('/v1/mcp-servers/cam', { transport: 'http', endpoint: mcp.url });
    const read = (name: string, prompt: string) =>
      api.runGraph([tool('got', name, [], { arguments: {} }), llm('read', prompt)], null, { user: 'ann' });
    const { warnings } = await read('cam.shot', 'What is in {{ got }}?');
    expect(warnings).toEqual([expect.stringMatching(/could not be stored.*GEARBOX_USER_FILES_MB/)]);
    expect([imagesOf(), textOf().length < 1000]).toEqual([[PHOTO_URL], true]);
    await read('cam.list', 'What is {{ got[100] }}?');
    expect(textOf()).toContain('What is [A file was here, and could not be stored.]?');
  } finally {
    await mcp.stop();
  }
});

test("an attached image reaches Anthropic and Gemini as an image, and a gear's answer sees it", async () => {
  const claude = await startClaudeServer();
  const sent: Body[] = [];
  const gemini = await startWireServer<Body>(({ body }, response) => {
    sent.push(body);
    const { pieces } = sse({ candidates: [{ content: { parts: [{ text: 'Done.' }] }, finishReason: 'STOP' }] });
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(pieces.join(''));
  });
  try {
    const { id } = await upload(PHOTO, 'user=ann');
    const question = { q: 'What broke?', user: 'ann', attachments: [id] };
    const frames = await collect(stack.sdk(api).ask(question));
    expect([frames.at(-1), imagesOf()]).toMatchObject([{ status: 'succeeded' }, [PHOTO_URL]]);
    expect((await api.get('/v1/runs?user=ann')).items).toHaveLength(1);

    for (const [protocol, { origin }] of Object.entries({ anthropic: claude, gemini })) {
      const models = [{ name: protocol, capabilities: ['vision'] }];
      await api.put(`/v1/providers/${protocol}`, { protocol, base_url: origin, models });
      expect((await ask([id], { user: 'ann' }, { model: protocol })).output).toBe('Done.');
    }
    const data = PHOTO.toString('base64');
    expect(claude.bodies[0].messages[0].content).toContainEqual(
      expect.objectContaining({ type: 'image', source: { type: 'base64', media_type: 'image/png', data } }),
    );
    expect(sent[0].contents[0].parts).toContainEqual({ inlineData: { mimeType: 'image/png', data } });
  } finally {
    await Promise.all([claude.stop(), gemini.stop()]);
  }
});

test("data URLs in the text of earlier messages count towards those messages' files", async () => {
  await api.put('/v1/apps/bot', { nodes: [AGENT] });
  const messages = Array.from({ length: 103 }, (_, index) => ({
    role: index % 2 ? 'assistant' : 'user',
    content: `data:text/plain;base64,${btoa(`note ${index}`)}`,
  }));
  const { body } = await api.request('POST', '/v1/chat/completions', { model: 'app/bot', messages });
  expect(body.detail).toBe('The earlier messages may hold 100 files.');
});

test('image and file parts reach an app in all three protocols, and are stored once', async () => {
  await api.put('/v1/apps/bot', { nodes: [AGENT] });
  const site = await startWireServer((_request, response) => void response.end(PHOTO));
  const data = Buffer.from(RECEIPT).toString('base64');
  const stored = () => readdirSync(blobsOf('')).length;
  const completion = {
    messages: [
      { role: 'user', content: [{ type: 'image_url', image_url: { url: PHOTO_URL } }] },
      { role: 'assistant', content: 'A kettle.' },
      {
        role: 'user',
        content: [
          { type: 'text', text: 'And?' },
          { type: 'file', file: { file_data: data } },
        ],
      },
    ],
  };
  const parts = [
    { type: 'input_image', image_url: `${site.origin}/kettle.png` },
    { type: 'input_file', file_id: (await upload(RECEIPT)).id },
  ];
  const blocks = [
    { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PHOTO.toString('base64') } },
    { type: 'document', source: { type: 'text', media_type: 'text/plain', data: 'Paid 49 euros' } },
  ];
  try {
    for (const [path, body] of Object.entries({
      'chat/completions': completion,
      responses: { input: [{ role: 'user', content: parts }] },
      messages: { max_tokens: 9, messages: [{ role: 'user', content: blocks }] },
    })) {
      model.requests.length = 0;
      await api.post(`/v1/${path}`, { model: 'app/bot', ...body });
      expect([path, imagesOf(), textOf().includes('Paid 49 euros')]).toEqual([path, [PHOTO_URL], true]);
    }
  } finally {
    await site.stop();
  }
  const before = stored();
  await api.post('/v1/chat/completions', { model: 'app/bot', ...completion });
  expect(stored()).toBe(before);
  const refused = await api.request('POST', '/v1/chat/completions', { model: 'm', ...completion });
  expect(refused.body.error.message).toContain('Only an app');
});

test('"gearbox run --attach" uploads a file', async () => {
  await api.put('/v1/apps/bot', { nodes: [{ ...AGENT, prompt: '{{ input }}' }] });
  const path = join(stack.redis.folder, 'kettle.png');
  writeFileSync(path, PHOTO);
  expect((await runCli(api, ['run', 'bot', 'Look.', '--attach', path])).code).toBe(0);
  expect([imagesOf(), textOf()]).toEqual([[PHOTO_URL], expect.stringContaining('"kettle.png"')]);
});

test.each([
  ['five files of 20 MB', 5, '/v1/files', { 'content-length': 20 * 2 ** 20 }],
  ['a document of unknown length', 1, '/v1/knowledge-bases/b/documents', {}],
])("after %s a sender's uploads wait unread, and nobody else's do", async (_, count, path, length) => {
  const [sender, other] = [await api.withKey({ role: 'admin' }), await api.withKey({ role: 'runner' })];
  const headers = { authorization: `Bearer ${sender.key}`, ...length };
  const stalled = Array.from({ length: count }, () => request(api.url + path, { method: 'POST', headers }));
  await Promise.all(stalled.map((each) => new Promise((sent) => each.on('error', () => {}).write('a', sent))));
  await upload(PHOTO, '', other);
  let isAnswered = false;
  const held = upload(PHOTO, '', sender).finally(() => (isAnswered = true));
  for (let uploads = 0; uploads < 5; uploads++) await upload(PHOTO, '', other);
  expect(isAnswered).toBe(false);
  for (const each of stalled) each.destroy();
  expect((await held).size).toBe(PHOTO.length);
});

test('a file outlives its retention while a run waits with it, and goes after that run', async () => {
  const brief = await Stack.start({ env: { GEARBOX_RETENTION_SECONDS: '1', GEARBOX_ARCHIVE_AFTER_SECONDS: '0.1' } });
  const history = await openDatabase<Tables>({ GEARBOX_DATA_DIR: brief.env.GEARBOX_DATA_DIR! });
  try {
    const run = await brief.runGraph([{ id: 'gate', type: 'approval', prompt: 'Go?' }], PHOTO_URL);
    const [held, unused] = [run.attachments![0]!.id, (await upload(PHOTO, '', brief)).id as string];
    const again = { graph: { nodes: [{ id: 'v', type: 'value', value: 1 }] }, attachments: [held] };
    for (const conversation of [undefined, 'c']) await brief.run({ ...again, conversation });
    const users = await brief.run({ ...again, conversation: 'c', user: 'ann' });
    await until(() => !existsSync(blobsOf(unused, brief)));
    await until(async () => (await brief.request('GET', `/v1/runs/${users.id}`)).status === 404);
    await until(async () => !(await history.selectFrom('runs').select('id').executeTakeFirst()));
    await brief.call('DELETE', '/v1/conversations/c?user=ann');
    // The runs that have expired leave no row beside the one that waits.
    const uses = history.selectFrom('file_uses').select('run_id');
    await until(async () => (await uses.execute()).length === 1);
    expect(await uses.execute()).toEqual([{ run_id: run.id }]);
    expect((await brief.fetch('GET', `/v1/files/${held}`)).status).toBe(200);
    await brief.post(`/v1/runs/${run.id}/cancel`);
    await until(() => !existsSync(blobsOf(held, brief)));
  } finally {
    await Promise.all([history.destroy(), brief.stop()]);
  }
});
