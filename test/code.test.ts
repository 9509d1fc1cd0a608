import { graph } from '@gearbox/sdk';
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Body } from './support/api';
import { runCli } from './support/cli';
import { api, stack, useStack } from './support/fixtures';
import { tool } from './support/nodes';
import { stopProcess, until } from './support/processes';

useStack();
let folder: string;
beforeEach(() => (folder = mkdtempSync(join(tmpdir(), 'gearbox-code-'))));
afterEach(() => rmSync(folder, { recursive: true }));

const code = (id: string, source: string, rest = {}) => ({ id, type: 'code', code: source, ...rest });
const run = (source: string, input?: unknown): Promise<Body> => api.runGraph([code('it', source)], input);
const logsOf = async ({ id }: { id: string }) => (await api.get(`/v1/runs/${id}/steps`)).items[0].logs;
const hasStarted = (id: string) => until(async () => (await api.get(`/v1/runs/${id}`)).nodes.it?.status === 'running');

test('TypeScript gets the input, the round and its dependencies, or else its own input', async () => {
  const built = graph()
    .code('base', {
      code: 'enum Rate { Ten = 10 }\nexport default async (n: number) => n * Rate.Ten',
      input: '{{ input.n }}',
    })
    .code('never', { code: 'export default () => "{{ no.template }}"', when: 'false' })
    .loop('each', { each: "['a']" }, (round) =>
      round.code('all', { code: 'export default (all: object) => all', depends: ['base', 'never'] }),
    )
    .build();
  const { output } = await api.run({ graph: built, input: { n: 2 } });
  expect(output).toEqual([{ input: { n: 2 }, item: 'a', index: 0, base: 20, never: null }]);
});

test('values pass as JSON, and long integers keep their digits', async () => {
  const source =
    'export default ({ input }) => [input.id + 1n, 5n, 1e20, new Set([1]), new Map([["a", 1]]), "\\0名😀"]';
  const body = `{"input": {"id": 9007199254740993}, "graph": ${JSON.stringify({ nodes: [code('it', source)] })}}`;
  const response = await api.fetch('POST', '/v1/runs?wait=30', body, { 'content-type': 'application/json' });
  expect(await response.text()).toContain('[9007199254740994,5,1e+20,[1],{"a":1},"\\u0000名😀"]');
  expect(await run('await 1; export default () => {}')).toMatchObject({ status: 'succeeded', output: null });
});

test('code reaches nothing outside, and nothing is left for the next call', async () => {
  const source = `export default async () => {
    const seen = [typeof process, typeof fetch, typeof require, typeof globalThis.left, typeof [].left];
    globalThis.left = Array.prototype.left = 1;
    return [...seen, console.log.constructor('return typeof process')(), await import('node:fs').catch(() => 'undefined')];
  }`;
  for (const _time of [1, 2]) expect((await run(source)).output).toEqual(Array(7).fill('undefined'));
});

test.each([
  ['type A = 1;\nconst a = ;', 'line 2'],
  ['let a;\r\nlet a;\r\nexport default () => a', 'line 2'],
  ['import fs from "fs";\nexport default () => fs', 'imports a module at line 1'],
  ['export const a = () => 1', 'default export'],
])('%j is refused on saving', async (source, words) => {
  const { status, body } = await api.request('PUT', '/v1/apps/bad', { nodes: [code('it', source)] });
  expect([status, body.errors]).toEqual([
    422,
    [{ code: 'invalid_code', node: 'it', message: expect.stringContaining(words) }],
  ]);
});

test.each([
  ['interface A {\n  a: 1;\n}\nexport default async () => {\n  throw new Error("no");\n}', 'line 5: Error: no'],
  ['\nnull.a;\nexport default () => 1', 'line 2: TypeError'],
  ['export default () => { throw "plain" }', '"plain"'],
  ['export default () => { throw Object.assign(new Error("no"), { id: 5n }) }', 'line 1: Error: no'],
  ['export default () => { const e = new Error("no"); e.self = e; throw e }', 'line 1: Error: no'],
  ['export default () => { throw Symbol("odd") }', 'Symbol(odd)'],
  ['export default 7', 'not a function'],
  ['export default () => new Promise(() => {})', 'nothing can settle'],
  ['export default function again() { return again() + 1 }', 'stack overflow'],
  ['export default () => { const a = {}; a.a = a; return a }', 'circular'],
])('%j fails with its cause', async (source, words) => {
  expect((await run(source)).error).toMatchObject({ code: 'code_failed', message: expect.stringContaining(words) });
});

test('console.log goes to the record of the step, within a limit', async () => {
  const failed = await run(
    'export default () => { console.log("n", { id: 2n ** 60n }, undefined); throw new Error() }',
  );
  expect(await logsOf(failed)).toEqual(['n {"id":1152921504606846976} undefined']);
  expect(await logsOf(await run('export default () => console.table([{ id: 1 }])'))).toEqual(['[{"id":1}]']);
  const debugged = await run(`export default () => {
    console.time('t'); console.group('g'); console.log('a\\0b', 1); console.groupEnd(); console.timeEnd('t');
    console.assert(true, 'fine'); console.assert(false, 'odd');
  }`);
  expect([debugged.error, await logsOf(debugged)]).toEqual([null, ['g', 'a\0b 1', 'Assertion failed: odd']]);
  const logs = await logsOf(await run('export default () => { for (let n = 0; n < 5000; n++) console.log(n) }'));
  expect([logs.length, logs.at(-1)]).toEqual([1001, expect.stringContaining('left out')]);
});

test.each([
  ['const all = []; for (;;) all.push(new Uint8Array(2 ** 20))', '128 MB'],
  ['const all = []; for (;;) all.push({ text: "a".repeat(2000) + all.length })', '128 MB'],
  ['return new ArrayBuffer(2 ** 30)', '128 MB'],
  ['return "a".repeat(17 * 2 ** 20)', '16 MB'],
  ['let a = []; for (let n = 0; n < 200; n++) a = [a]; return a', 'nest'],
])('%j exceeds a limit, and the next call has all its memory', async (body, words) => {
  const { error } = await run(`export default () => { ${body} }`);
  expect(error).toMatchObject({ code: 'limit_exceeded', message: expect.stringContaining(words) });
  expect((await run('export default () => new Uint8Array(120 * 2 ** 20).length')).output).toBe(120 * 2 ** 20);
  expect(stack.log).not.toContain('Aborted');
});

test('an endless loop holds up no other step, and ends at the limit with its log', async () => {
  const { id } = await api.start({
    graph: { nodes: [code('it', 'export default () => { console.log("in"); for (;;); }')] },
  });
  await hasStarted(id);
  expect((await run('export default () => 1')).output).toBe(1);
  expect((await api.get(`/v1/runs/${id}`)).status).toBe('running');
  expect((await api.wait(id)).error).toMatchObject({ code: 'limit_exceeded', message: expect.stringContaining('5 s') });
  expect(await logsOf({ id })).toEqual(['in']);
});

test('timeouts stop more endless calls than there are threads, and leave them all free', async () => {
  const endless = [1, 2, 3, 4, 5].map((n) =>
    code(`n${n}`, 'export default () => { for (;;); }', { timeout_seconds: 0.3, on_error: 'continue' }),
  );
  const last = code('last', 'export default ({ n5 }) => n5.error.code', { depends: endless.map(({ id }) => id) });
  expect((await api.runGraph([...endless, last])).output).toBe('timeout');
});

test('calls that begin together draw different random numbers', async () => {
  const nodes = [{ id: 'all', type: 'loop', each: 'input', nodes: [code('it', 'export default () => Math.random()')] }];
  const { output } = await api.runGraph(nodes, Array(200).fill(0));
  expect(new Set(output as number[]).size).toBe(200);
});

test('a folder names its code by file, and a replay runs the code again', async () => {
  mkdirSync(join(folder, 'apps/code'), { recursive: true });
  const app = 'nodes: [{id: all, type: loop, each: input, nodes: [{id: it, type: code, code_file: code/double.ts}]}]';
  writeFileSync(join(folder, 'apps/double.yaml'), app);
  expect((await runCli(api, ['apply', folder])).stderr).toMatch(/double\.yaml.*double\.ts/);
  writeFileSync(
    join(folder, 'apps/code/double.ts'),
    '\uFEFFexport default ({ item }: { item: number }) =>\r\n item * 2;',
  );
  expect(await runCli(api, ['apply', folder])).toMatchObject({ code: 0, stderr: '' });
  const { id, output } = await api.run({ app: 'double', input: [1, 2, 3, 4, 5, 6] });
  expect(output).toEqual([2, 4, 6, 8, 10, 12]);
  expect((await api.post(`/v1/runs/${id}/replay?wait=30`, {})).output).toEqual(output);
});

test("the manual's MCP server works as printed", async () => {
  const [, source] = /```js\n([^]*?)```/.exec(readFileSync(resolve(__dirname, '../docs/code.md'), 'utf8'))!;
  writeFileSync(join(folder, 'team.mjs'), source!);
  symlinkSync(resolve(__dirname, '../node_modules'), join(folder, 'node_modules'));
  await api.put('/v1/mcp-servers/team', {
    transport: 'stdio',
    command: process.execPath,
    args: [join(folder, 'team.mjs')],
  });
  const { output } = await api.runGraph([tool('hash', 'team.sha256')], { text: 'a' });
  expect(output).toBe(createHash('sha256').update('a').digest('hex'));
});

test('a call whose worker is killed runs again on another', async () => {
  const source = 'export default () => { for (const end = Date.now() + 1000; Date.now() < end; ); return "done" }';
  const { id } = await api.start({ graph: { nodes: [code('it', source)] } });
  await hasStarted(id);
  await stopProcess(stack.workers[0]!, 'SIGKILL');
  await stack.startWorker();
  expect((await api.wait(id)).output).toBe('done');
});
