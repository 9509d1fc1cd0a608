// Linux only: other processes' CPU time and memory are read from /proc.
import type { ChildProcess } from 'node:child_process';
import { readFileSync } from 'node:fs';
import type { Stack } from '../../test/support/stack';

type Process = Pick<ChildProcess, 'pid'>;

const MS_A_TICK = 10;

export const processesOf = (stack: Stack): ChildProcess[] => [stack.api, ...stack.workers, stack.redis.process];

export function withDescendants({ pid }: Process): Process[] {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [];
  return [{ pid }, ...children.flatMap((child) => withDescendants({ pid: Number(child) }))];
}

/** With their children that have ended, such as those in which Redis rewrites its log. */
export function cpuMs(processes: Process[]): number {
  const ticksOf = ({ pid }: Process): string[] =>
    readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ').slice(11, 15);
  return processes.flatMap(ticksOf).reduce((total, ticks) => total + Number(ticks) * MS_A_TICK, 0);
}

export function residentMegabytes({ pid }: Process): number {
  return Math.round(Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024);
}

/** PSS, which counts a page that processes share only once. */
export function proportionalMegabytes(processes: Process[]): number {
  const kilobytes = ({ pid }: Process): number =>
    Number(/^Pss:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))![1]);
  return processes.reduce((total, one) => total + kilobytes(one), 0) / 1024;
}

export const redisBytes = (stack: Stack): number =>
  Number(/used_memory:(\d+)/.exec(stack.redis.command('INFO', 'memory'))![1]);

export function percentile(values: ArrayLike<number>, share: number): number {
  return Float64Array.from(values).sort()[Math.max(0, Math.ceil(values.length * share) - 1)]!;
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** Does `work` `count` times, `atOnce` at a time. */
export async function repeat(count: number, atOnce: number, work: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  async function loop(): Promise<void> {
    while (next < count) await work(next++);
  }
  await Promise.all(Array.from({ length: atOnce }, loop));
}
