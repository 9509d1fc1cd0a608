import { type ChildProcess, execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { RESTART_MS } from '../apps/cli/src/supervise/child';
import { Api } from './support/api';
import { freePort, stopProcess, until } from './support/processes';
import { CLI } from './support/stack';

const cwd = mkdtempSync(join(tmpdir(), 'gearbox-up-'));
const started: ChildProcess[] = [];
let env: Record<string, string>;

beforeAll(async () => (env = { PATH: process.env.PATH!, GEARBOX_PORT: `${await freePort()}` }));
afterAll(async () => {
  await Promise.all(started.map((child) => stopProcess(child, 'SIGTERM')));
  rmSync(cwd, { recursive: true, force: true });
});

function up(args: string[] = [], more: Record<string, string> = {}) {
  const child = spawn(process.execPath, [CLI, 'up', ...args], { cwd, env: { ...env, ...more }, detached: true });
  started.push(child);
  const session = {
    child,
    output: '',
    closed: once(child, 'close'),
    ready: () => until(() => /Key +(\S+)/.exec(session.output)?.[1]),
  };
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text: Buffer) => (session.output += text.toString()));
  return session;
}

const childrenOf = ({ pid }: ChildProcess, pattern = '.') =>
  execFileSync('pgrep', ['-P', `${pid}`, '-f', pattern], { encoding: 'utf8' })
    .trim()
    .split('\n')
    .map(Number);

function isAlive(pid: number) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

test('up answers from the sample, mends what dies, stops all of it on Ctrl-C, and keeps its data', async () => {
  const first = up(['--sample']);
  const key = await first.ready();
  const api = new Api(`http://127.0.0.1:${env.GEARBOX_PORT}`, key);
  expect(first.output).toMatch(/another worker takes over.*\[1\] .*guarantees\.md/s);
  expect(first.output).toContain(`${api.url}/#key=${key}`);
  expect(first.output).not.toMatch(/warn|fail(ed)?:/i);
  expect((await api.get('/v1/tools')).items.map(({ tool }: { tool: string }) => tool)).toContain('wiki_query');

  const curl = /curl .*/.exec(first.output)![0];
  expect((await promisify(execFile)('sh', ['-c', curl])).stdout).toContain('"done":true');

  /** What a second `up` says while this Redis is paused. */
  async function refusalWhilePaused(redis: number) {
    process.kill(redis, 'SIGSTOP');
    const second = up([], { GEARBOX_PORT: `${await freePort()}` });
    await until(() => second.child.exitCode !== null && second.output).finally(() => process.kill(redis, 'SIGCONT'));
    return second.output;
  }
  expect(await refusalWhilePaused(childrenOf(first.child, 'redis|valkey')[0]!)).toMatch(
    /^Another "gearbox up" is using this data folder.*\n$/,
  );

  for (const pid of childrenOf(first.child, 'worker|redis|valkey')) process.kill(pid, 'SIGKILL');
  await until(async () => (await api.run({ app: 'ask-fast', input: { q: 'crash' } })).status === 'succeeded');
  expect(
    (await promisify(execFile)(process.execPath, [CLI, 'ask', 'worker crashes'], { cwd, env: { PATH: env.PATH } }))
      .stdout,
  ).toContain('[1]');

  await api.call('DELETE', '/v1/knowledge-bases/gearbox-docs/documents/guarantees.md');
  const children = childrenOf(first.child);
  const { items } = await api.get('/v1/runs');
  const [[worker], [slowApi]] = [childrenOf(first.child, 'apps/worker'), childrenOf(first.child, 'apps/api')];
  first.output = '';
  // The worker hears Ctrl-C too, and ends while an API with open requests is still stopping.
  process.kill(slowApi!, 'SIGSTOP');
  process.kill(-first.child.pid!, 'SIGINT');
  await until(() => !isAlive(worker!));
  await sleep(RESTART_MS * 1.5);
  process.kill(slowApi!, 'SIGCONT');
  expect(await first.closed).toEqual([0, null]);
  expect(first.output).not.toContain('starting it again');
  expect([children.length, children.filter(isAlive)]).toEqual([3, []]);

  // The sample is the user's by now: nothing is put back, and no question is asked.
  const again = up(['--sample']);
  expect(await again.ready()).toBe(key);
  expect((await api.get('/v1/runs')).items).toEqual(items);

  // Killed outright, it leaves its Redis behind, which the next start takes over.
  const apps = childrenOf(again.child, 'main.js');
  const [leftBehind] = childrenOf(again.child, 'redis|valkey');
  await stopProcess(again.child);
  await until(() => !apps.some(isAlive));
  expect(await refusalWhilePaused(leftBehind!)).toMatch(/^The Redis that an earlier .* does not answer.*\n$/);
  const last = up();
  await last.ready();
  expect((await api.get('/v1/runs')).items).toEqual(items);
  await stopProcess(last.child, 'SIGTERM');
}, 120_000);

test('a busy port and an unreachable Redis each get one line that names it', async () => {
  const [busy, absent] = [await freePort(), await freePort()];
  const server = createServer().listen(busy, '127.0.0.1');
  const [onBusyPort, withoutRedis] = [
    up([], { GEARBOX_PORT: `${busy}` }),
    up([], { REDIS_URL: `redis://:hush@127.0.0.1:${absent}` }),
  ];
  expect(await Promise.all([onBusyPort.closed, withoutRedis.closed])).toEqual([
    [1, null],
    [1, null],
  ]);
  server.close();
  expect(onBusyPort.output).toMatch(new RegExp(`^Port ${busy} on 127.0.0.1 is in use.*\n$`));
  expect(withoutRedis.output).toMatch(new RegExp(`^Cannot reach Redis at 127.0.0.1:${absent} \\(REDIS_URL\\).*\n$`));
  expect(withoutRedis.output).not.toContain('hush');
});
