// Starts each system on empty storage, listening on loopback alone.
import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Api } from '../../test/support/api';
import { llm } from '../../test/support/nodes';
import { freePort, stopProcess, until } from '../../test/support/processes';
import { TestRedis } from '../../test/support/redis';
import { CLI } from '../../test/support/stack';
import { BRANCHES, CHAIN_CALLS } from '../peers/flows';
import { send } from '../support/lean-client';
import { peerScript, RESTATE_SERVER } from './prepare-peers';

export interface System {
  server: ChildProcess;
  database?: ChildProcess;
  /** Answers with the ended run. */
  run(body: object): Promise<IncomingMessage>;
  /** Answers with the run's events, where the system can. */
  stream?(body: object): Promise<IncomingMessage>;
}

/** Takes what must be undone once the system has been measured, or has failed to start. */
export type Defer = (undo: () => unknown) => void;
export type StartSystem = (modelUrl: string, defer: Defer, gearboxSettings: Record<string, string>) => Promise<System>;

const instant = (id: string, prompt: string, depends?: string[]): object =>
  llm(id, prompt, depends, { model: 'instant' });

const GRAPHS: Record<string, object[]> = {
  chain: Array.from({ length: CHAIN_CALLS }, (_, link) =>
    link === 0 ? instant('link0', '{{ input }}') : instant(`link${link}`, `{{ link${link - 1} }}`, [`link${link - 1}`]),
  ),
  fanout: [
    ...BRANCHES.map((name) => instant(name, `${name} {{ input }}`)),
    instant('join', BRANCHES.map((name) => `{{ ${name} }}`).join(' '), BRANCHES),
  ],
  paced: [llm('answer', '{{ input }}', undefined, { model: 'paced' })],
};

const clientAt = (port: number, key = ''): Api =>
  new Api(`http://127.0.0.1:${port}`, key, { 'content-type': 'application/json' });

/** The caller's environment is left out, so that each system runs on its defaults. */
function launch(defer: Defer, [program, ...args]: [string, ...string[]], env: Record<string, string>): ChildProcess {
  const child = spawn(program, args, {
    env: { PATH: process.env.PATH, NODE_ENV: 'production', ...env },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  defer(() => stopProcess(child, 'SIGTERM'));
  return child;
}

async function gearbox(modelUrl: string, defer: Defer, settings: Record<string, string>): Promise<System> {
  const redis = await TestRedis.start();
  defer(() => redis.stop());
  const port = await freePort();
  const api = clientAt(port, randomUUID());
  const server = launch(defer, [process.execPath, CLI, 'up'], {
    ...settings,
    REDIS_URL: redis.url,
    GEARBOX_DATA_DIR: join(redis.folder, 'data'),
    GEARBOX_ADMIN_KEY: api.key,
    GEARBOX_PORT: `${port}`,
  });
  await until(() => api.get('/readyz'));
  await api.addModels(modelUrl, [{ name: 'instant' }, { name: 'paced' }]);
  for (const [app, nodes] of Object.entries(GRAPHS)) await api.put(`/v1/apps/${app}`, { nodes });
  return {
    server,
    database: redis.process,
    run: (body) => send(api, '/v1/runs?wait=60', body),
    stream: (body) => send(api, '/v1/runs', body, 'text/event-stream'),
  };
}

/** Restate's server is its database too, and syncs its log unless it is told not to. */
async function restate(modelUrl: string, defer: Defer): Promise<System> {
  const folder = mkdtempSync(join(tmpdir(), 'gearbox-restate-'));
  defer(() => rmSync(folder, { recursive: true, force: true }));
  const [handlerPort, ingressPort, adminPort] = [await freePort(), await freePort(), await freePort()];
  chmodSync(RESTATE_SERVER, 0o755);
  const database = launch(defer, [RESTATE_SERVER, '--no-logo'], {
    RESTATE_BASE_DIR: folder,
    RESTATE_NODE_NAME: 'compare',
    RESTATE_LOG_FILTER: 'error',
    // Its default of 24 is much slower on a small machine.
    RESTATE_DEFAULT_NUM_PARTITIONS: '1',
    RESTATE_DISABLE_TELEMETRY: 'true',
    DO_NOT_TRACK: '1',
    RESTATE_LISTEN_MODE: 'tcp',
    RESTATE_BIND_IP: '127.0.0.1',
    RESTATE_BIND_PORT: `${await freePort()}`,
    RESTATE_ADVERTISED_HOST: '127.0.0.1',
    RESTATE_INGRESS__BIND_ADDRESS: `127.0.0.1:${ingressPort}`,
    RESTATE_ADMIN__BIND_ADDRESS: `127.0.0.1:${adminPort}`,
  });
  const server = launch(defer, [process.execPath, peerScript('restate-handler')], {
    PORT: `${handlerPort}`,
    MODEL_URL: modelUrl,
    RESTATE_LOGGING: 'ERROR',
  });
  const ingress = clientAt(ingressPort);
  await until(() => clientAt(adminPort).post('/deployments', { uri: `http://127.0.0.1:${handlerPort}` }));
  await until(() => ingress.post('/runs/start', { app: 'chain', input: 'Ready?' }));
  return { server, database, run: (body) => send(ingress, '/runs/start', body) };
}

async function relay(modelUrl: string, defer: Defer): Promise<System> {
  const port = await freePort();
  const server = launch(defer, [process.execPath, peerScript('relay')], { PORT: `${port}`, MODEL_URL: modelUrl });
  const client = clientAt(port);
  await until(() => client.post('/', { app: 'chain', input: 'Ready?' }));
  const run = (body: object): Promise<IncomingMessage> => send(client, '/', body);
  return { server, run, stream: run };
}

/** The report sets the first against the others. */
export const SYSTEMS: Record<string, StartSystem> = { Gearbox: gearbox, Restate: restate, Relay: relay };
