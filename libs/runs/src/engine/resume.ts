import { GearboxError, type Json, type RetryRun, type Snapshot, stepTraitsOf } from '@gearbox/contracts';
import { childPath, isWait, isWithin, lastSegment, parentPath } from '@gearbox/graph';
import { type AttemptRecord, field, nodeOf, type RunEnd, type RunHeader, spendingOf } from '../store/records';
import { stepCounter } from './app-limits';
import { writeClock } from './clock';
import { joinConversation } from './conversation';
import type { Driver } from './driver';
import { unknownOutcome } from './errors';
import { type OpenTask, openTasks } from './open-tasks';
import { CompositeScope } from './scope';
import { armTimeouts, compositeOf, ownLimits, pendingMoves, stateOf, taskAt } from './tasks';

export interface Resumption extends Pick<RetryRun, 'node' | 'output'> {
  /** With the limits and the catalog's revision that hold from now on. */
  header: RunHeader;
  snapshot: Snapshot;
  attempts: AttemptRecord[];
  /** The caller may give any unfinished node its output, and not only one whose outcome is unknown. */
  maySettleAny: boolean;
}

async function reopen(driver: Driver, { header, snapshot }: Resumption): Promise<void> {
  const { tx } = driver;
  const end = (await stateOf(driver)).end as RunEnd;
  if (!(await joinConversation(driver)))
    throw new GearboxError('conflict', "Another run of this run's conversation is under way. Retry when it has ended.");
  Object.assign(driver, { header, snapshot, epoch: driver.epoch + 1 });
  tx.write(field.header, header);
  tx.endEpoch();
  writeClock(driver, { remainingMs: header.timeoutMs });
  tx.clearTimer('archive');
  for (const observer of driver.services.observers) observer.runReopened?.(driver, end);
  // The limit is checked again even if no new step comes of this.
  tx.countSteps(0);
  if (header.budget) tx.openLedger('', await tx.counters());
}

/** A task's time, and an inner app's steps, start afresh. What that app has spent still counts against its budget. */
async function renewLimits(driver: Driver, { path, task }: OpenTask, attempts: AttemptRecord[]): Promise<void> {
  await armTimeouts(driver, path, task);
  const { budget, maxSteps } = ownLimits(path, task) ?? {};
  if (maxSteps) driver.tx.write(stepCounter(path), undefined);
  if (!budget) return;
  const calls = attempts.flatMap((attempt) => (isWithin(attempt.path, path) ? (attempt.calls ?? []) : []));
  driver.tx.openLedger(path, spendingOf(calls));
}

/** A composite that is told the same answer again would fail the same way, so the model or the person is asked again. */
async function redoRefusedAnswers(driver: Driver, { path, task }: OpenTask): Promise<OpenTask[]> {
  if (!compositeOf(task)?.checksAnswers) return [];
  const [name, ...others] = await pendingMoves(driver, path);
  if (typeof name !== 'string' || others.length > 0) return [];
  // Its script has not looked at it yet.
  if (await driver.tx.read(field.putOff(path))) return [];
  const child = { path: childPath(path, name), task: await taskAt(driver, childPath(path, name)) };
  if (!stepTraitsOf(child.task)?.streams && !isWait(child.task)) return [];
  driver.tx.write(field.pendingMoves(path), undefined);
  driver.tx.write(field.outcome(child.path), undefined);
  return [child];
}

/** Its parent is asked too, as a node that failed to start is stored with no word of what it was. */
async function holdsApproval(driver: Driver, named: OpenTask, open: OpenTask[]): Promise<boolean> {
  for (const { path, task } of open) {
    const isInside = isWithin(path, named.path);
    if (!isInside && path !== parentPath(named.path)) continue;
    const composite = compositeOf(task);
    const child = isInside ? undefined : lastSegment(named.path);
    if (composite?.needsPerson) return true;
    if (await composite?.holdsApproval?.(task.input, new CompositeScope(driver, path, task), child)) return true;
  }
  return false;
}

async function checkOutput(driver: Driver, path: string, output: Json): Promise<void> {
  if (path === '') return;
  const parent = await taskAt(driver, parentPath(path));
  const scope = new CompositeScope(driver, parentPath(path), parent);
  const mismatch = await compositeOf(parent)?.outputMismatch?.(parent.input, scope, lastSegment(path), output);
  if (mismatch) throw new GearboxError('invalid_request', `The output does not fit the node "${path}": ${mismatch}.`);
}

/** Takes back abandoned text, and starts the composites again, which a client holds as failed or cancelled. */
function announceResumed({ tx }: Driver, resumed: OpenTask[], answers: Map<string, Json>): void {
  for (const { path, task } of resumed) {
    const traits = stepTraitsOf(task);
    if (answers.has(path) ? !traits || traits.streams : traits) tx.emit('step.reset', { node: nodeOf(path, task) });
  }
  for (const { path, task } of resumed.toReversed())
    if (path !== '' && compositeOf(task)) tx.emit('step.started', { node: path, attempt: 1 });
}

/** Resumes a failed run: every task without an outcome is set going again, and all others keep theirs. */
export async function resume(driver: Driver, request: Resumption): Promise<void> {
  const { tx } = driver;
  const { node, output, attempts, maySettleAny } = request;
  if (output !== undefined && node === undefined)
    throw new GearboxError('invalid_request', '"output" needs the "node" that it settles.');
  await reopen(driver, request);
  const open = await openTasks(driver, '', await taskAt(driver, ''));

  const answers = new Map<string, Json>();
  const unknown: OpenTask[] = [];
  const steps = open.filter(({ task }) => stepTraitsOf(task));
  const marks = await tx.load<unknown>(steps.map(({ path }) => field.sent(path)));
  for (const sent of steps.filter((_, index) => marks[index])) {
    const late = await tx.read<{ output: Json }>(field.lateAnswer(sent.path));
    if (late) answers.set(sent.path, late.output);
    else unknown.push(sent);
  }
  const named =
    node === undefined
      ? undefined
      : (unknown.find((step) => isWithin(step.path, node)) ?? open.find(({ path }) => path === node));
  if (node !== undefined && !named)
    throw new GearboxError('conflict', `"${node}" is not a node that this run left unfinished.`);
  if (unknown.length > 0 && !(named && unknown.includes(named))) {
    const names = unknown.map(({ path, task }) => nodeOf(path, task));
    throw new GearboxError(
      'conflict',
      `The outcome of ${names.join(', ')} is unknown. Name it as "node" to call it again, or add "output" to settle it.`,
      { extra: { nodes: names } },
    );
  }
  if (named && output !== undefined) {
    // Making up a node's output would be a way round whatever that node checks.
    if (await holdsApproval(driver, named, open))
      throw new GearboxError(
        'forbidden',
        'An approval, or a node that holds one, cannot be given an output. Retry without one, or name the step in it that failed.',
      );
    // A node reads its own parts in forms that only it knows.
    const isPart = isWait(named.task) || (stepTraitsOf(named.task) ?? compositeOf(named.task))?.isPart;
    const owner = isPart ? parentPath(named.path) : named.task.streamsAs;
    if (owner && !unknown.includes(named))
      throw new GearboxError('invalid_request', `Give the output to the node "${owner}" itself.`);
    if (!maySettleAny && !unknown.includes(named))
      throw new GearboxError('forbidden', 'Only an admin may settle a node whose outcome is not unknown.');
    await checkOutput(driver, named.path, output);
    answers.set(named.path, output);
  }
  const stillUnknown = unknown.filter((step) => step !== named);
  const resumed = open.filter(
    (task) =>
      !stillUnknown.includes(task) &&
      !(named && output !== undefined && task !== named && isWithin(task.path, named.path)),
  );

  const tried = new Map<string, number>();
  for (const { path, attempt } of attempts) tried.set(path, Math.max(attempt, tried.get(path) ?? 0));
  for (const [index, { path }] of steps.entries())
    if (marks[index] && !stillUnknown.some((step) => step.path === path)) tx.write(field.sent(path), undefined);
  tx.write(field.unanswered, undefined);
  for (const { path, task } of stillUnknown) tx.markUnanswered(path, nodeOf(path, task));
  const [next] = stillUnknown;
  if (next) await driver.fail(next.path, unknownOutcome(next.path, next.task, 'its run ended'));
  for (const current of resumed)
    if (!answers.has(current.path)) resumed.push(...(await redoRefusedAnswers(driver, current)));
  announceResumed(driver, resumed, answers);
  for (const { path } of resumed)
    if (answers.has(path)) await driver.settle(path, { status: 'succeeded', output: answers.get(path) as Json });
  for (const current of resumed) {
    const { path, task } = current;
    // A node that cannot start fails again at once, and that may have stopped this one.
    if (tx.known(field.outcome(path))) continue;
    if (compositeOf(task)) {
      await renewLimits(driver, current, attempts);
      await driver.makePendingMoves(path);
    } else await driver.launch(path, task, tried.get(path));
  }
}
