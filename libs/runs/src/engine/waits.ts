import { GearboxError, type Json, LIMITS, type RunError } from '@gearbox/contracts';
import { parentPath, type WaitInput, type WaitResult } from '@gearbox/graph';
import { randomHex } from '@gearbox/platform';
import { type AttemptRecord, field, type OpenWait, type TaskRecord } from '../store/records';
import { readClock, writeClock } from './clock';
import { rehearsedWait } from './rehearsal';
import type { RunContext } from './run-context';
import { recordAttempt, taskAt } from './tasks';

/** A shorter sleep is part of giving an answer, so the conversation's next turn waits for it. */
const LONG_SLEEP_MS = 60_000;

async function takeEarlySignal(run: RunContext, name: string): Promise<WaitResult | undefined> {
  const { tx } = run;
  const [oldest, next] = (await tx.guess<[number, number]>(field.earlySignals(name))) ?? [0, 0];
  if (oldest === next) return undefined;
  tx.write(field.earlySignals(name), [oldest + 1, next]);
  tx.add(field.earlySignalCount, -1);
  return { body: await tx.loadOne<Json>(field.earlySignal(name, oldest)) };
}

export async function keepEarlySignal(run: RunContext, name: string, body: Json): Promise<void> {
  const { tx } = run;
  if (tx.add(field.earlySignalCount, 1) > LIMITS.earlySignals)
    throw new GearboxError('limit_exceeded', `A run keeps ${LIMITS.earlySignals} signals that no wait has taken yet.`);
  const [oldest, next] = (await tx.guess<[number, number]>(field.earlySignals(name))) ?? [0, 0];
  tx.write(field.earlySignals(name), [oldest, next + 1]);
  tx.write(field.earlySignal(name, next), body);
}

/** Every change to one of a run's waits writes the list of them all. */
export async function excessOfWaits(run: RunContext, path: string): Promise<RunError | undefined> {
  const { waits = [] } = await readClock(run);
  const message = `A run may have ${LIMITS.openWaits} waits and approvals open at once.`;
  return waits.length >= LIMITS.openWaits ? { code: 'limit_exceeded', message, node: parentPath(path) } : undefined;
}

/** Gives the wait's result if it need not wait. To the outside, it is the wait's parent that waits. */
export async function openWait(
  run: RunContext,
  path: string,
  { input, rehearsal }: TaskRecord & { input: WaitInput },
): Promise<WaitResult | undefined> {
  const { tx, header } = run;
  if (rehearsal) return rehearsedWait(tx, rehearsal, input);
  const { ms = 0, until = tx.now + ms, signal, showsWaiting, isListed, inReplay } = input;
  if (header.replay) {
    const { [path]: body = inReplay } = header.replay.signals;
    return body === undefined ? null : { body };
  }
  const early = signal === undefined ? undefined : await takeEarlySignal(run, signal);
  if (early) return early;
  if (until <= tx.now) return null;

  const clock = await readClock(run);
  const sleepsUntil = !showsWaiting && until - tx.now > LONG_SLEEP_MS ? until : undefined;
  const opened = { path, since: tx.now, signal, showsWaiting, isListed, sleepsUntil };
  writeClock(run, { ...clock, waits: [...(clock.waits ?? []), opened] });
  tx.setTimer('timeout', until, path);
  if (isListed) tx.listApproval(parentPath(path));
  if (showsWaiting) {
    tx.emit('run.waiting', { node: parentPath(path) });
    tx.announceStatus();
    for (const observer of run.services.observers) observer.runWaiting?.(run);
  }
  return undefined;
}

export function releaseWait({ tx }: RunContext, { path, isListed }: OpenWait): void {
  tx.clearTimer('timeout', path);
  if (isListed) tx.unlistApproval(parentPath(path));
}

/** Gives the wait, if it was open. The run's clock goes on once no wait is left. */
export async function closeWait(run: RunContext, path: string): Promise<OpenWait | undefined> {
  const clock = await readClock(run);
  const wait = clock.waits?.find((open) => open.path === path);
  if (!wait) return undefined;
  releaseWait(run, wait);
  writeClock(run, { ...clock, waits: clock.waits?.filter((open) => open !== wait) });
  return wait;
}

/** Each time that a wait ends is recorded like an attempt, so that it stays in the run's steps and trace after a retry. */
export async function recordWait(run: RunContext, path: string, since: number, output: WaitResult): Promise<void> {
  const { tx } = run;
  const attempt = tx.add(field.counter(path, 'attempts'), 1);
  const record: AttemptRecord = {
    path,
    attempt,
    status: 'succeeded',
    queuedAt: since,
    startedAt: since,
    endedAt: Math.max(since, tx.now),
    output,
  };
  recordAttempt(run, { spanId: randomHex(16), task: await taskAt(run, path), record, output });
}
