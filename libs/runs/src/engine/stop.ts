import { isStepKind, type RunError } from '@gearbox/contracts';
import type { Outcome } from '@gearbox/graph';
import { ABORT_CHANNEL } from '../store/keys';
import { field, type TaskRecord } from '../store/records';
import { closeApproval } from './approvals';
import type { Driver } from './driver';
import { openTasks } from './open-tasks';

export function unknownOutcome(path: string, task: TaskRecord, why: string): RunError {
  const message = `A call that is not safe to repeat was sent, and ${why} before it was answered. Find out whether it happened, then retry the run and name this node.`;
  return { code: 'outcome_unknown', message, node: task.voice ?? path };
}

/**
 * Stops what is still at work below a task that is about to fail while its run goes on. If that would leave an unsafe
 * call unanswered it stops nothing, and returns the error that the run must end with instead.
 */
export async function stopBelow(
  driver: Driver,
  top: string,
  cause: { path: string; failed: Outcome },
): Promise<{ path: string; error: RunError } | undefined> {
  const { tx } = driver;
  const below = (await openTasks(driver, top, await driver.task(top))).slice(0, -1);
  for (const { path, task } of below) {
    if (isStepKind(task.kind) && (await tx.guess(field.sent(path))))
      return { path, error: unknownOutcome(path, task, 'it had to be stopped') };
  }
  for (const { path, task } of below) {
    if (task.kind === 'text' || task.kind === 'chat') tx.emit('step.reset', { node: task.voice ?? path });
    driver.record(path, task, `${cause.path}/`.startsWith(`${path}/`) ? cause.failed : { status: 'cancelled' });
    if (task.kind === 'approval') await closeApproval(driver, path);
    if (!isStepKind(task.kind)) continue;
    const job = driver.jobAddress(path, task.kind);
    (tx.draft.drops ??= []).push(job);
    tx.command('PUBLISH', ABORT_CHANNEL, job.id);
  }
  return undefined;
}
