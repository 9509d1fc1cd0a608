import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { appEntry } from '../package-paths';

export const RESTART_MS = 500;
/** With hundreds of steps under way, their objects then die young. It cannot be set once the process runs. */
const WORKER_FLAGS = ['--max-semi-space-size=32'];

/** Starts a process, and calls `ready` once it serves. */
export type Launch = (ready: () => void) => ChildProcess;

/** A process that is started again whenever it dies. */
export class Child {
  private process: ChildProcess | undefined;
  private isRetired = false;
  private hasServed = false;

  constructor(
    private readonly name: string,
    private readonly launch: Launch,
  ) {}

  /** False if it ends before it has ever served. It will have said why. */
  start(): Promise<boolean> {
    return new Promise((resolve, reject) => {
      this.process = this.launch(() => resolve((this.hasServed = true)));
      this.process.once('error', reject).once('exit', (code, signal) => {
        if (this.isRetired || !this.hasServed) return resolve(false);
        // A terminal's Ctrl-C reaches the children too, and may do so first.
        setTimeout(() => {
          if (this.isRetired) return;
          console.error(`${this.name} ended (${signal ?? `status ${code}`}); starting it again.`);
          this.start().catch((error: Error) => console.error(error.message));
        }, RESTART_MS);
      });
    });
  }

  /** It is not started again, once it ends. */
  retire(): void {
    this.isRetired = true;
  }

  async stop(): Promise<void> {
    this.retire();
    if (this.process?.pid && this.process.exitCode === null && this.process.kill('SIGTERM'))
      await once(this.process, 'exit');
  }
}

/** One of our own apps. It stops by itself if this process dies. */
export function appChild(app: string, env: NodeJS.ProcessEnv, args: string[] = []): Child {
  const execArgv = [...(app === 'worker' ? WORKER_FLAGS : []), ...process.execArgv];
  return new Child(`The ${app}`, (ready) => fork(appEntry(app), args, { env, execArgv }).once('message', ready));
}
