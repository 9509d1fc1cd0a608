import { field, type RunState, type TaskRecord } from '../store/records';
import type { RunContext } from './run-context';

/** A run's state, with its time as what is left of it. */
export type Clock = Pick<RunState, 'waits' | 'appClocks'> & { remainingMs: number };

export async function readClock({ tx }: RunContext): Promise<Clock> {
  const {
    deadline = tx.now,
    remainingMs = deadline - tx.now,
    waits,
    appClocks,
  } = (await tx.read<RunState>(field.state)) ?? {};
  return { remainingMs, waits, appClocks };
}

/** The clock runs unless a wait is open. Its one timer is for whichever ends first: the run's time or an inner app's. */
export function writeClock({ tx }: RunContext, { remainingMs, waits = [], appClocks }: Clock): void {
  if (waits.length > 0) {
    tx.write(field.state, { remainingMs, waits, appClocks } satisfies RunState);
    return tx.clearTimer('deadline');
  }
  const deadline = Math.ceil(tx.now + remainingMs);
  tx.write(field.state, { deadline, appClocks } satisfies RunState);
  tx.setTimer('deadline', deadline - Math.max(0, ...Object.values(appClocks ?? {})));
}

export async function startAppClock(run: RunContext, path: string, timeoutMs: number): Promise<void> {
  const clock = await readClock(run);
  writeClock(run, { ...clock, appClocks: { ...clock.appClocks, [path]: clock.remainingMs - timeoutMs } });
}

export async function stopAppClock(run: RunContext, path: string): Promise<void> {
  const clock = await readClock(run);
  const { [path]: _stopped, ...appClocks } = clock.appClocks ?? {};
  writeClock(run, { ...clock, appClocks });
}

/**
 * Gives back the time that a step waits for a rate limit, to its run and to the apps that it is in, but not to those
 * beside it. Steps that wait together count once.
 */
export async function allowForThrottling(
  run: RunContext,
  { appLimits = [] }: TaskRecord,
  { since, delayMs }: { since: number; delayMs: number },
): Promise<void> {
  const { tx } = run;
  // In whole seconds, so that many steps that wait seldom write the clock.
  const until = Math.ceil((tx.now + delayMs) / 1000) * 1000;
  const gains = new Map<string, number>();
  for (const path of ['', ...appLimits.filter(({ timeoutMs }) => timeoutMs).map((app) => app.path)]) {
    const gain = until - Math.max(since, tx.guessNumber(field.throttledUntil(path)));
    if (gain > 0) gains.set(path, gain);
  }
  if (gains.size === 0) return;
  const { remainingMs, waits, appClocks } = await readClock(run);
  if (waits?.length) return;
  for (const path of gains.keys()) tx.write(field.throttledUntil(path), until);
  const gainOf = (path: string): number => gains.get(path) ?? 0;
  // An app is due when this much is left of the run's time, so the run's gain alone would put every app off.
  const moved = Object.entries(appClocks ?? {}).map(
    ([path, dueAt]) => [path, dueAt + gainOf('') - gainOf(path)] as const,
  );
  writeClock(run, { remainingMs: remainingMs + gainOf(''), appClocks: appClocks && Object.fromEntries(moved) });
}
