import { GearboxError, isStepKind, type Json, type RetryRun } from '@gearbox/contracts';
import { childPath } from '@gearbox/graph';
import { countEnding } from '../figures/app-figures';
import { FINISHED, keys, timer, TIMERS } from '../store/keys';
import { type AttemptRecord, field, type Head, type RunHeader } from '../store/records';
import { startClock } from './approvals';
import { joinConversation } from './conversation';
import { compositeOf, type Driver } from './driver';
import { type OpenTask, openTasks } from './open-tasks';
import { unknownOutcome } from './stop';

const isAt = ({ path }: OpenTask, node: string): boolean => `${path}/`.startsWith(`${node}/`);

async function reopen(driver: Driver, { budget, timeout_seconds, max_steps }: RetryRun): Promise<void> {
  const { tx, engine, header: before } = driver;
  const { end } = await driver.state();
  if (end?.status !== 'failed')
    throw new GearboxError('conflict', `Only a failed run can be retried; this one is ${end?.status ?? 'not over'}.`);
  if (!(await joinConversation(driver)))
    throw new GearboxError('conflict', "Another run of this run's conversation is under way. Retry when it has ended.");
  const header: RunHeader = {
    ...before,
    retryRevision: (await engine.catalog.of(before.tenant).latest()).revision,
    budget: budget ?? before.budget,
    timeoutMs: timeout_seconds ? timeout_seconds * 1000 : before.timeoutMs,
    maxSteps: max_steps ?? before.maxSteps,
  };
  Object.assign(driver, { header, snapshot: await engine.snapshotOf(header), epoch: driver.epoch + 1 });
  tx.write(field.header, header);
  tx.draft.endsEpoch = true;
  startClock(driver, header.timeoutMs);
  tx.command('ZREM', FINISHED, timer('archive', header));
  tx.command('ZREM', TIMERS, timer('expire', header));
  countEnding(tx, header, end, -1);
  // The limit is checked again even if no new step comes of this.
  driver.countSteps(0);
  if (!header.budget) return;
  const [, , , , inputTokens, outputTokens, nanoUsd] = (await tx.read<Head>(field.head)) as Head;
  tx.command('DEL', keys.runLedger(header));
  tx.command('HSET', keys.runLedger(header), 'spentTokens', inputTokens + outputTokens, 'spentUsd', nanoUsd);
}

/** Asking a composite again about an answer that it refused would fail the same way, so the model is asked again. */
async function redoRefusedAnswers(driver: Driver, { path, task }: OpenTask): Promise<OpenTask[]> {
  const [name, ...others] = (await driver.tx.read<(string | null)[]>(field.owed(path))) ?? [];
  if (task.kind === 'graph' || typeof name !== 'string' || others.length > 0) return [];
  const child = { path: childPath(path, name), task: await driver.task(childPath(path, name)) };
  if (child.task.kind !== 'text' && child.task.kind !== 'chat') return [];
  driver.tx.write(field.owed(path), undefined);
  driver.tx.write(field.outcome(child.path), undefined);
  return [child];
}

/** Resumes a failed run: every task without an outcome is set going again, and all others keep theirs. */
export async function resume(
  driver: Driver,
  request: RetryRun,
  attempts: AttemptRecord[],
  isAdmin: boolean,
): Promise<void> {
  const { tx } = driver;
  const { node, output } = request;
  if (output !== undefined && node === undefined)
    throw new GearboxError('invalid_request', '"output" needs the "node" that it settles.');
  await reopen(driver, request);
  const open = await openTasks(driver, '', await driver.task(''));

  const answers = new Map<string, Json>();
  const unknown: OpenTask[] = [];
  const steps = open.filter(({ task }) => isStepKind(task.kind));
  const marks = await tx.load<unknown>(steps.map(({ path }) => field.sent(path)));
  for (const sent of steps.filter((_, index) => marks[index])) {
    const late = await tx.read<{ output: Json }>(field.lateAnswer(sent.path));
    if (late) answers.set(sent.path, late.output);
    else unknown.push(sent);
  }
  const named =
    node === undefined
      ? undefined
      : (unknown.find((step) => isAt(step, node)) ?? open.find(({ path }) => path === node));
  if (node !== undefined && !named)
    throw new GearboxError('conflict', `"${node}" is not a node that this run left unfinished.`);
  if (unknown.length > 0 && !(named && unknown.includes(named))) {
    const names = unknown.map(({ path, task }) => task.voice ?? path);
    throw new GearboxError(
      'conflict',
      `The outcome of ${names.join(', ')} is unknown. Name it as "node" to call it again, or add "output" to settle it.`,
      { extra: { nodes: names } },
    );
  }
  if (named && output !== undefined) {
    // Making up a node's output would be a way round whatever that node checks.
    if (named.task.kind === 'approval')
      throw new GearboxError(
        'forbidden',
        'An approval cannot be given an output. Retry without one, and it is asked again.',
      );
    if (!isAdmin && !unknown.includes(named))
      throw new GearboxError('forbidden', 'Only an admin may settle a node whose outcome is not unknown.');
    answers.set(named.path, output);
  }
  const stillUnknown = unknown.filter((step) => step !== named);
  const resumed = open.filter(
    (task) =>
      !stillUnknown.includes(task) && !(named && output !== undefined && task !== named && isAt(task, named.path)),
  );

  const tried = new Map<string, number>();
  for (const { path, attempt } of attempts) tried.set(path, Math.max(attempt, tried.get(path) ?? 0));
  for (const [index, { path }] of steps.entries())
    if (marks[index] && !stillUnknown.some((step) => step.path === path)) tx.write(field.sent(path), undefined);
  for (const current of resumed) {
    const { path, task } = current;
    if (answers.has(path)) {
      if (!isStepKind(task.kind) || task.kind === 'text') tx.emit('step.reset', { node: task.voice ?? path });
      await driver.settle(path, { status: 'succeeded', output: answers.get(path) as Json });
    } else if (compositeOf(task)) {
      driver.armTimeout(path, task.timeoutMs);
      resumed.push(...(await redoRefusedAnswers(driver, current)));
      await driver.catchUp(path);
    } else if (isStepKind(task.kind)) {
      tx.emit('step.reset', { node: task.voice ?? path });
      driver.enqueue(path, task.kind, tried.get(path));
    } else await driver.launch(path, task);
  }
  const [next] = stillUnknown;
  if (next) driver.ending = { status: 'failed', error: unknownOutcome(next.path, next.task, 'its run ended') };
}
