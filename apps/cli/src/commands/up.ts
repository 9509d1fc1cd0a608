import { Gearbox } from '@gearbox/sdk';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ADDRESS_FILE, dataFolder, operatorKey, setting, UNFINISHED_RESTORE_FILE } from '../connection';
import { appChild, type Child } from '../supervise/child';
import { lockDataFolder } from '../supervise/folder-lock';
import { localRedis } from '../supervise/local-redis';
import { freePort } from '../supervise/ports';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/** Children are stopped in the reverse of the order in which they were started. */
class Supervisor {
  private readonly children: Child[] = [];
  private stopping: Promise<never> | undefined;

  async start(child: Child): Promise<void> {
    this.children.unshift(child);
    if (this.stopping || !(await child.start())) await this.stop(1);
  }

  stop(status: number): Promise<never> {
    this.stopping ??= (async () => {
      // A terminal's Ctrl-C ends the children too, and one may be gone long before its turn.
      for (const child of this.children) child.retire();
      for (const child of this.children) await child.stop();
      process.exit(status);
    })();
    return this.stopping;
  }
}

function welcome(url: string, key: string): string {
  // A key that the operator set is theirs to know, and may be on its way to a log.
  const shown = process.env.GEARBOX_ADMIN_KEY ? '$GEARBOX_ADMIN_KEY' : key;
  const signIn = process.env.GEARBOX_ADMIN_KEY ? '' : `#key=${encodeURIComponent(key)}`;
  return `
Gearbox is up. Ctrl-C stops it.

  Console  ${url}/${signIn}
  Address  ${url}  (API reference: ${url}/docs)
  Key      ${shown}

  curl -N ${url}/v1/ask -H "Authorization: Bearer ${shown}" -d '{"q": "What happens when a worker crashes?"}'
`;
}

async function serve(supervisor: Supervisor, withSample: boolean): Promise<void> {
  const host = setting('GEARBOX_HOST') ?? '127.0.0.1';
  const wanted = setting('GEARBOX_PORT') ?? '8080';
  const port = await freePort(Number(wanted), host).catch(({ code, message }: NodeJS.ErrnoException) => {
    throw new Error(
      code === 'EADDRINUSE'
        ? `Port ${wanted} on ${host} is in use. Stop what is using it, or set GEARBOX_PORT.`
        : `Cannot listen on GEARBOX_HOST ${host}, GEARBOX_PORT ${wanted}: ${message}`,
    );
  });
  mkdirSync(dataFolder(), { recursive: true, mode: 0o700 });
  lockDataFolder(dataFolder());
  if (existsSync(join(dataFolder(), UNFINISHED_RESTORE_FILE)))
    throw new Error(
      `A restore into ${dataFolder()} has not finished. If it was cut short, empty the folder and do it again.`,
    );
  const env = { GEARBOX_LOG_LEVEL: 'warn', ...process.env, GEARBOX_PORT: String(port) } as NodeJS.ProcessEnv;
  if (!env.REDIS_URL) {
    const redis = await localRedis(dataFolder());
    await supervisor.start(redis.child);
    env.REDIS_URL = redis.url;
  }
  // One after the other, so that a fault they share is reported once, and a ready API has its workers.
  await supervisor.start(appChild('worker', env));
  await supervisor.start(appChild('api', env));

  const reachable = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
  const url = `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
  const key = operatorKey() as string;
  writeFileSync(join(dataFolder(), ADDRESS_FILE), `${url}\n`);
  if (withSample)
    await (
      await import('./sample')
    )
      .showSample(new Gearbox({ url, key }))
      .catch((error: Error) => console.error(`The sample failed: ${error.message.trim()}`));
  console.log(welcome(url, key));
}

export async function up({ sample = false }: { sample?: boolean }): Promise<void> {
  const supervisor = new Supervisor();
  for (const signal of STOP_SIGNALS) process.on(signal, () => void supervisor.stop(0));
  await serve(supervisor, sample).catch((error: Error) => {
    console.error(error.message);
    return supervisor.stop(1);
  });
}
