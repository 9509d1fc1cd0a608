import { execFile } from 'node:child_process';
import type { Api } from './api';
import { CLI } from './stack';

/** Runs a client command under an API's key and workspace. It never throws on an exit code. */
export function runCli({ url, key, headers }: Api, args: string[], stdin: string | Buffer = '') {
  const env = {
    PATH: process.env.PATH,
    GEARBOX_URL: url,
    GEARBOX_KEY: key,
    GEARBOX_WORKSPACE: headers['gearbox-workspace'],
    GEARBOX_ENVIRONMENT: headers['gearbox-environment'],
  };
  let finish!: (result: { code: unknown; stdout: string; stderr: string }) => void;
  const finished = new Promise<Parameters<typeof finish>[0]>((resolve) => (finish = resolve));
  const child = execFile(process.execPath, [CLI, ...args], { env, maxBuffer: 2 ** 28 }, (error, stdout, stderr) =>
    finish({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
  );
  child.stdin!.on('error', () => {}).end(stdin);
  return Object.assign(finished, { child });
}
