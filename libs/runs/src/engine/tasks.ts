import { COMPOSITES } from '@gearbox/composites';
import { stepTraitsOf, type StepTraits } from '@gearbox/contracts';
import { type AppLimits, type Composite, isWait, type Outcome, outputOf, type Success } from '@gearbox/graph';
import { laneOf } from '../store/job-data';
import { jobId } from '../store/keys';
import { packAttempt } from '../store/packed-attempt';
import type { JobAddress } from '../store/protocol';
import { field, nodeOf, type RunState, spendingOf, type StoredOutcome, type TaskRecord } from '../store/records';
import { startAppClock, stopAppClock } from './clock';
import type { FinishedAttempt, RunContext } from './run-context';
import { noteWarnings } from './warnings';

/** Null stands for a task's start, and a name for the news that this child has settled. */
export type Move = string | null;

export const compositeOf = ({ kind }: Pick<TaskRecord, 'kind'>): Composite<unknown, unknown> | undefined =>
  COMPOSITES.get(kind);

export const taskAt = ({ tx }: RunContext, path: string): Promise<TaskRecord> => tx.loadOne(field.task(path));

/** For the paths that every step takes, where even an await that has nothing to wait for shows in a profile. */
export const knownTask = ({ tx }: RunContext, path: string): TaskRecord | undefined => tx.known(field.task(path));

export async function stateOf({ tx }: RunContext): Promise<RunState> {
  return (await tx.read<RunState>(field.state)) as RunState;
}

export function jobAddress({ header, epoch }: RunContext, path: string, { pool }: StepTraits): JobAddress {
  return { pool, id: jobId(header.id, epoch, path), lane: laneOf(header) };
}

/** The limits of the app that this task is, rather than those that it inherits. */
export const ownLimits = (path: string, { appLimits }: TaskRecord): AppLimits | undefined =>
  appLimits?.find((limit) => limit.path === path);

export async function armTimeouts(run: RunContext, path: string, task: TaskRecord): Promise<void> {
  if (task.timeoutMs) run.tx.setTimer('timeout', run.tx.now + task.timeoutMs, path);
  const appMs = ownLimits(path, task)?.timeoutMs;
  if (appMs) await startAppClock(run, path, appMs);
}

export async function pendingMoves({ tx }: RunContext, path: string): Promise<Move[]> {
  return (await tx.read<Move[]>(field.pendingMoves(path))) ?? [];
}

/** Keeps a move for later: a wake-up or a retry makes it. */
export async function deferMove({ tx }: RunContext, path: string, move: Move): Promise<void> {
  tx.write(field.pendingMoves(path), [...((await tx.guess<Move[]>(field.pendingMoves(path))) ?? []), move]);
}

export function announceOutcome({ tx }: RunContext, node: string, outcome: Outcome): void {
  const error = outcome.status === 'failed' ? outcome.error : undefined;
  const { stop_reason, warnings } = outcome.status === 'succeeded' ? outcome : ({} as Partial<Success>);
  tx.emit('step.finished', { node, status: outcome.status, output: outputOf(outcome), error, stop_reason, warnings });
}

const hasWarnings = (outcome: Outcome): outcome is Outcome & Success =>
  outcome.status === 'succeeded' && Boolean(outcome.warnings || outcome.stop_reason);

async function followOutcome(run: RunContext, path: string, task: TaskRecord, outcome: Outcome): Promise<void> {
  if (hasWarnings(outcome)) await noteWarnings(run.tx, nodeOf(path, task), outcome);
  if (stepTraitsOf(task) || isWait(task)) return;
  if (task.timeoutMs) run.tx.clearTimer('timeout', path);
  if (ownLimits(path, task)?.timeoutMs) await stopAppClock(run, path);
  for (const observer of run.services.observers) observer.compositeEnded?.(run, path, task, outcome);
}

/** A node that was skipped has no task. Most steps leave nothing to wait for. */
export function recordOutcome(
  run: RunContext,
  path: string,
  task: TaskRecord | undefined,
  outcome: Outcome,
): Promise<void> | undefined {
  const { tx } = run;
  tx.write(field.outcome(path), Object.assign({}, outcome, { at: tx.now }) satisfies StoredOutcome);
  if (path !== '') announceOutcome(run, path, outcome);
  return task && (hasWarnings(outcome) || !stepTraitsOf(task)) ? followOutcome(run, path, task, outcome) : undefined;
}

/** An attempt's cost commits with its record, so the totals and the records cannot drift apart. */
export function recordAttempt(run: RunContext, attempt: FinishedAttempt): void {
  const { spanId, record } = attempt;
  run.tx.write(field.attempt(record.path, spanId), packAttempt(record));
  if (record.calls) run.tx.spend(spendingOf(record.calls));
  for (const observer of run.services.observers) observer.attemptEnded?.(run, attempt);
}
