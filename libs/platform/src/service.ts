import { GearboxError } from '@gearbox/contracts';
import { isRedisFull } from './redis';
import { tuneV8 } from './tune-v8';

export type Stop = () => Promise<void>;

function describe(error: unknown): string {
  const { code, address, port, message, stack } = error as NodeJS.ErrnoException & { address?: string; port?: number };
  if (code === 'EADDRINUSE')
    return `Port ${port} on ${address} is in use. Stop what is using it, or choose another port.`;
  if (/^(NOAUTH|WRONGPASS) /.test(message))
    return 'A node of Redis refuses the user or password in REDIS_URL. Every node of a cluster needs the same.';
  if (isRedisFull(error)) return 'Redis is full, and a first start or an upgrade needs room. Raise its maxmemory.';
  return error instanceof GearboxError ? error.message : (stack ?? String(error));
}

export function exitWith(error: unknown): never {
  process.stderr.write(`${describe(error)}\n`);
  process.exit(1);
}

/** Runs a long-lived process: one line if it cannot start, and a clean stop on a signal or when its supervisor is gone. */
export function runService(start: () => Promise<Stop>): void {
  tuneV8();
  let stop: Stop | undefined;
  let stopping: Promise<void> | undefined;
  const shutDown = (): void =>
    void (stopping ??= (stop?.() ?? Promise.resolve()).then(() => process.exit(0), exitWith));
  process.on('SIGTERM', shutDown).on('SIGINT', shutDown).on('disconnect', shutDown);
  start().then((started) => {
    stop = started;
    process.send?.('ready');
  }, exitWith);
}
