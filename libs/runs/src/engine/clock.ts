import { field, type RunState } from '../store/records';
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

/** Gives back the time that a step is to wait for a rate limit. Steps that wait together count once. */
export async function allowForThrottling(run: RunContext, delayMs: number): Promise<void> {
  const { tx } = run;
  const from = Math.max(tx.now, tx.guessNumber(field.throttledUntil));
  // In whole seconds, so that many steps that wait seldom write the clock.
  const until = Math.ceil((tx.now + delayMs) / 1000) * 1000;
  if (until <= from) return;
  const clock = await readClock(run);
  if (clock.waits?.length) return;
  tx.write(field.throttledUntil, until);
  writeClock(run, { ...clock, remainingMs: clock.remainingMs + until - from });
}
