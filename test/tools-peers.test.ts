import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { freePort, stopProcess, until } from './support/processes';
import { startPlatform } from './support/redis';
import { ToolBench } from './support/tool-steps';

const peer = (name: string) => resolve(`node_modules/@modelcontextprotocol/${name}/dist/index.js`);
const STDIO_SERVER = resolve('test/doubles/stdio-server.mjs');
const folder = realpathSync(mkdtempSync(join(tmpdir(), 'gearbox-peers-')));
const children: ChildProcess[] = [];
let system: Awaited<ReturnType<typeof startPlatform>>;
let bench: ToolBench;

beforeAll(async () => (system = await startPlatform()));
beforeEach(() => (bench = new ToolBench(system.platform)));
afterEach(() => bench.client.close());
afterAll(async () => {
  await Promise.all([system.stop(), ...children.map((child) => stopProcess(child))]);
  rmSync(folder, { recursive: true });
});

type About = { pid: number; parent: number; env: Record<string, string> };
const about = async () => (await bench.call('local.about')) as About;
const node = (...args: string[]) => ({ transport: 'stdio' as const, command: process.execPath, args });
const isRunning = (pid: number) =>
  /^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', `${pid}`], { encoding: 'utf8' }).stdout.trim());

test.each([
  ['stdio', 'stdio', ''],
  ['http', 'streamableHttp', 'mcp'],
  ['sse', 'sse', 'sse'],
] as const)('the reference server works over %s', async (transport, mode, path) => {
  if (transport === 'stdio') bench.register('all', node(peer('server-everything'), mode));
  else {
    const port = await freePort();
    children.push(
      spawn(process.execPath, [peer('server-everything'), mode], { env: { PORT: `${port}` }, stdio: 'ignore' }),
    );
    await until(() => fetch(`http://127.0.0.1:${port}/`));
    bench.register('all', { transport, endpoint: `http://127.0.0.1:${port}/${path}` });
  }
  expect(await bench.discover('all')).toContainEqual(expect.objectContaining({ name: 'echo' }));
  expect(await bench.call('all.get-sum', { a: 2, b: 3 })).toContain('is 5');
  expect(await bench.call('all.get-structured-content', { location: 'Chicago' })).toHaveProperty('temperature');
  await expect(bench.call('all.get-sum', { a: 'two', b: 3 })).rejects.toMatchObject({ code: 'invalid_arguments' });
  await bench.call('all.trigger-long-running-operation', { duration: 0.3, steps: 3 });
  expect(bench.progress).toContainEqual([1, 3]);
  expect(
    await bench.call('gearbox.get_prompt', { server: 'all', name: 'args-prompt', arguments: { city: 'Oslo' } }),
  ).toContain('Oslo');
  const [{ uri }] = (await bench.call('gearbox.list_resources', { server: 'all' })) as [{ uri: string }];
  expect(await bench.call('gearbox.read_resource', { server: 'all', uri })).toContain('Everything');
});

test('the filesystem server writes and reads inside its folder only', async () => {
  bench.register('files', node(peer('server-filesystem'), join(folder)));
  const path = join(folder, 'note.txt');
  await bench.call('files.write_file', { path, content: '你好' });
  expect(readFileSync(path, 'utf8')).toBe('你好');
  expect(await bench.call('files.read_text_file', { path })).toEqual({ content: '你好' });
  await expect(bench.call('files.read_text_file', { path: STDIO_SERVER })).rejects.toMatchObject({
    code: 'tool_failed',
  });
});

test('servers that speak only the revision without a handshake work over stdio and HTTP', async () => {
  bench.register('local', node(STDIO_SERVER, '--modern'));
  expect((await about()).parent).toBe(process.pid);

  const handler = createMcpHandler(
    () => {
      const server = new McpServer({ name: 'modern', version: '1' });
      server.registerTool('hello', {}, () => ({ content: [{ type: 'text', text: 'hi' }] }));
      return server;
    },
    { legacy: 'reject' },
  );
  const port = await freePort();
  const endpoint = `http://127.0.0.1:${port}/`;
  const http = createServer(async (request, response) => {
    const headers = request.headers as Record<string, string>;
    const answer = await handler.fetch(new Request(endpoint, { method: 'POST', headers, body: await text(request) }));
    Readable.from(answer.body ?? []).pipe(response.writeHead(answer.status, Object.fromEntries(answer.headers)));
  });
  await once(http.listen(port, '127.0.0.1'), 'listening');
  bench.register('modern', { transport: 'http', endpoint });
  expect(await bench.call('modern.hello')).toBe('hi');
  await handler.close();
  http.close().closeAllConnections();
});

test('a child gets PATH and what it was given; after a crash it says why and is started again', async () => {
  bench.secrets.set('password', 'hunter2');
  bench.register('local', { ...node(STDIO_SERVER), env: { MODE: 'test', PASSWORD: { key_alias: 'password' } } });
  const first = await about();
  expect(first.env).toEqual({ PATH: process.env.PATH, MODE: 'test', PASSWORD: 'hunter2' });
  await expect(bench.call('local.crash')).rejects.toMatchObject({
    code: 'outcome_unknown',
    message: expect.stringContaining('cannot log in'),
  });
  expect((await about()).pid).not.toBe(first.pid);
  await expect(bench.call('local.flood')).rejects.toMatchObject({ code: 'limit_exceeded' });
});

test('a command that is missing, or not the operator’s, is not run', async () => {
  bench.register('local', { transport: 'stdio', command: join(folder, 'absent') });
  await expect(about()).rejects.toMatchObject({ code: 'tool_failed', message: expect.stringContaining('ENOENT') });
  bench.register('local', node(STDIO_SERVER), false);
  await expect(about()).rejects.toMatchObject({ code: 'forbidden' });
});

test('a stubborn server behind a wrapper script, opened and closed 20 times, leaves no process', async () => {
  const wrapper = join(folder, 'wrapper.sh');
  writeFileSync(wrapper, '#!/bin/sh\n"$@"\nexit $?\n', { mode: 0o755 });
  const pids: number[] = [];
  for (let round = 0; round < 20; round++) {
    bench.register('local', {
      transport: 'stdio',
      command: wrapper,
      args: [process.execPath, STDIO_SERVER, '--stubborn'],
      env: { ROUND: `${round}` },
    });
    const { pid, parent } = await about();
    pids.push(pid, parent);
  }
  expect(new Set(pids).size).toBe(40);
  await until(() => !pids.slice(0, -2).some(isRunning));
  await bench.client.close();
  expect(await until(() => !pids.some(isRunning))).toBe(true);
});

test('the process of a server that is idle, or deleted, is ended', async () => {
  const impatient = new ToolBench(system.platform, 1);
  for (const each of [bench, impatient]) each.register('local', node(STDIO_SERVER));
  const servers = [await about(), (await impatient.call('local.about')) as About];
  bench.servers.clear();
  expect(await until(() => !servers.some(({ pid }) => isRunning(pid)))).toBe(true);
  await impatient.client.close();
});

test('a killed worker takes its stubborn server with it', async () => {
  const script = `require('./dist/libs/tools/src/process-group').ProcessGroup.start(process.execPath, process.argv.slice(1), {})
    .then(({ leader }) => leader.stdout.once('data', () => console.log(String(leader.pid))))`;
  const worker = spawn(process.execPath, ['-e', script, STDIO_SERVER, '--stubborn']);
  children.push(worker);
  const pid = Number(String(await once(worker.stdout, 'data')));
  expect(isRunning(pid)).toBe(true);
  await stopProcess(worker);
  await until(() => !isRunning(pid));
});
