import { type RunError, stepTraitsOf } from '@gearbox/contracts';
import { isWait, isWithin, type Outcome, parentPath } from '@gearbox/graph';
import { field, nodeOf } from '../store/records';
import { noteEffect } from './effects';
import { unknownOutcome } from './errors';
import { openTasks } from './open-tasks';
import type { RunContext } from './run-context';
import { jobAddress, recordOutcome, taskAt } from './tasks';
import { closeWait } from './waits';

const HALT_MS = 1000;

/** How long a composite's move must be put off, because it or a task around it is about to be stopped. */
export function haltedFor({ tx }: RunContext, path: string): number {
  let until = 0;
  for (let around = path; around !== ''; around = parentPath(around))
    if (!tx.isOwnHalt(around)) until = Math.max(until, tx.guessNumber(field.halt(around)));
  return Math.max(0, until - tx.now);
}

/** Every step that ends below the task makes its stop conflict, so in a busy loop the stop might never apply. */
function haltOnConflict({ tx }: RunContext, path: string): void {
  tx.onConflict((next) => {
    // A move may be the stop's cause. If the next try put it off, it would come back only to halt itself again.
    tx.noteOwnHalt(path);
    // The next try may be slower than this one was.
    const nextTryEnds = next.now + 2 * (next.now - tx.now);
    // Steps that read a halt conflict when it changes, so one with time to spare is left as it is.
    if ((next.known<number>(field.halt(path)) ?? 0) < nextTryEnds + HALT_MS / 2)
      next.write(field.halt(path), nextTryEnds + HALT_MS);
  });
}

/**
 * Stops what is still at work below a task that is about to fail while its run goes on. If that would leave an unsafe
 * call unanswered it stops nothing, and returns the error that the run must end with instead.
 */
export async function stopBelow(
  run: RunContext,
  top: string,
  cause: { path: string; failed: Outcome },
): Promise<{ path: string; error: RunError } | undefined> {
  const { tx } = run;
  const open = await openTasks(run, top, await taskAt(run, top));
  const below = open.slice(0, -1);
  for (const { path, task } of below) {
    if (stepTraitsOf(task) && (await tx.guess(field.sent(path))))
      return { path, error: unknownOutcome(path, task, 'it had to be stopped') };
  }
  for (const { path, task } of open)
    if (task.hasEffect && (await tx.guess(field.keyed(path)))) await noteEffect(run, path, task);
  // Only what is at work beside the cause can get in the way.
  if (below.some(({ path }) => !isWithin(cause.path, path))) haltOnConflict(run, top);
  for (const { path, task } of below) {
    const traits = stepTraitsOf(task);
    if (traits?.streams) tx.emit('step.reset', { node: nodeOf(path, task) });
    await recordOutcome(run, path, task, isWithin(cause.path, path) ? cause.failed : { status: 'cancelled' });
    if (isWait(task)) await closeWait(run, path);
    if (traits) tx.dropJob(jobAddress(run, path, traits));
  }
  return undefined;
}
