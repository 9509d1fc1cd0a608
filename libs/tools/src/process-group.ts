import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

const GRACE_MS = 500;

/** Waits for its input to close, which happens however this process ends, and then kills the group it was given. */
const WATCHDOG = 'read _; kill -s KILL -- "-$0"';

/** A child and all that it starts, such as the server behind a wrapper script. None of them outlives this process. */
export class ProcessGroup {
  private ending: Promise<void> | undefined;

  private constructor(
    readonly leader: ChildProcessWithoutNullStreams,
    private readonly watchdog: ReturnType<typeof spawn>,
    private readonly exited: Promise<unknown>,
  ) {
    void exited.then(() => this.end());
  }

  static async start(command: string, args: string[], env: NodeJS.ProcessEnv): Promise<ProcessGroup> {
    const leader = spawn(command, args, { env, detached: true });
    await once(leader, 'spawn');
    const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, String(leader.pid)], {
      env: {},
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    // An image without a shell has no watchdog, but there the container's end takes the group with it.
    watchdog.on('error', () => {});
    return new ProcessGroup(leader, watchdog, new Promise((resolve) => leader.once('exit', resolve)));
  }

  /** Asks in the order that the MCP specification gives: end of input, SIGTERM, SIGKILL. */
  end(): Promise<void> {
    return (this.ending ??= (async () => {
      this.leader.stdin.end();
      for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
        await Promise.race([this.exited, sleep(GRACE_MS, undefined, { ref: false })]);
        this.signal(signal);
      }
      await this.exited;
      this.watchdog.kill('SIGKILL');
    })());
  }

  private signal(signal: NodeJS.Signals): void {
    try {
      process.kill(-this.leader.pid!, signal);
    } catch {
      // The group is empty already.
    }
  }
}
