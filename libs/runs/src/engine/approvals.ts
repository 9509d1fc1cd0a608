import { type Decision, LIMITS } from '@gearbox/contracts';
import { keys, timer, TIMERS } from '../store/keys';
import { field, type TaskRecord } from '../store/records';
import type { Driver } from './driver';

export const approvalEntry = (runId: string, path: string): string => `${runId}/${path}`;

/** The run's clock stops while a person is asked. */
export async function openApproval(driver: Driver, path: string, task: TaskRecord): Promise<void> {
  const { tx, header } = driver;
  if (header.replay) return decideApproval(driver, path, { approved: !header.replay.refused.includes(path) });
  const { deadline = tx.now, remainingMs = deadline - tx.now, approvals = [] } = await driver.state();
  tx.write(field.state, { remainingMs, approvals: [...approvals, path] });
  tx.command('ZREM', TIMERS, timer('deadline', header));
  tx.command('ZADD', keys.approvals(header.tenant), 0, approvalEntry(header.id, path));
  driver.armTimeout(path, task.timeoutMs ?? LIMITS.approvalSeconds * 1000);
  tx.emit('run.waiting', { node: path });
  tx.draft.hasNewStatus = true;
}

export async function closeApproval(driver: Driver, path: string): Promise<void> {
  const { tx, header } = driver;
  const state = await driver.state();
  if (!state.approvals?.includes(path)) return;
  tx.command('ZREM', keys.approvals(header.tenant), approvalEntry(header.id, path));
  const approvals = state.approvals.filter((other) => other !== path);
  if (approvals.length > 0) tx.write(field.state, { ...state, approvals });
  else startClock(driver, state.remainingMs ?? 0);
}

export function startClock({ tx, header }: Driver, remainingMs: number): void {
  const deadline = Math.ceil(tx.now + remainingMs);
  tx.write(field.state, { deadline });
  tx.command('ZADD', TIMERS, deadline, timer('deadline', header));
}

export async function decideApproval(driver: Driver, path: string, { approved, comment }: Decision): Promise<void> {
  await closeApproval(driver, path);
  if (approved) return driver.settle(path, { status: 'succeeded', output: { approved, comment: comment ?? null } });
  return driver.fail(path, {
    code: 'rejected',
    message: comment ? `The approval was refused: ${comment}` : 'The approval was refused.',
    node: path,
  });
}
