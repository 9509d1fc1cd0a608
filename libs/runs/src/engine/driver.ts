import { NOT_IN_TIME } from '@gearbox/composites';
import {
  type ErrorCode,
  type Json,
  type RunError,
  type Snapshot,
  type StepTraits,
  stepTraitsOf,
} from '@gearbox/contracts';
import {
  type Child,
  childPath,
  isWait,
  isWithin,
  lastSegment,
  type Next,
  type Outcome,
  parentPath,
  pathsUpFrom,
  type WaitResult,
} from '@gearbox/graph';
import { StorageError } from '@gearbox/platform';
import { setImmediate } from 'node:timers/promises';
import type { Conflict } from '../store/protocol';
import { field, nodeOf, type RunHeader, type TaskRecord } from '../store/records';
import type { RunTransaction } from '../store/run-transaction';
import { countAppStep } from './app-limits';
import { childRecord, startErrorOf } from './child-record';
import { numberPassages } from './citations';
import { stepAside } from './conversation';
import { noteEffect, toolsThatTookEffect } from './effects';
import { type Ending, endRun } from './end-run';
import { runErrorOf } from './errors';
import type { EngineServices, RunContext } from './run-context';
import { CompositeScope } from './scope';
import { haltedFor, stopBelow } from './stop';
import {
  announceOutcome,
  armTimeouts,
  compositeOf,
  deferMove,
  jobAddress,
  knownTask,
  type Move,
  ownLimits,
  pendingMoves,
  recordOutcome,
  stateOf,
  taskAt,
} from './tasks';
import { closeWait, excessOfWaits, keepEarlySignal, openWait, recordWait } from './waits';

/** No parent may handle these. */
const ENDS_THE_RUN = new Set<ErrorCode>(['outcome_unknown', 'budget_exceeded', 'incompatible_state']);
/** How many composites one commit may start. The rest wait for the sweeper, so work without I/O cannot hold a process. */
const MOST_STARTS = 2000;
/** The same for what its templates may give. */
const MOST_BYTES = 16 * 1024 * 1024;
/** How long a commit works before it lets the process's other work go on. */
const SLICE_MS = 10;
/** How long a start waits for a store that is away. */
const STORAGE_WAIT_MS = 1000;
/** How long work of a kind that this release does not know is left for a process of a later one. */
export const UNKNOWN_KIND_MS = 2000;

const failuresBeside = (path: string): string => field.counter(parentPath(path), 'failures');

/** Carries one transaction from what happened (a step ended, a signal came) to all that follows without I/O. */
export class Driver implements RunContext {
  /** Set once the run is to end with this commit. */
  ending: Ending | undefined;
  private readonly agenda: { composite: string; work: () => Promise<void> | undefined }[] = [];
  private readonly begunWaits: string[] = [];
  /** The task that fails the run, and those around it. They stay open for a retry, and are announced last. */
  private failure: { paths: string[]; outcome: Outcome } | undefined;
  private starts = 0;
  private bytes = 0;

  constructor(
    readonly services: EngineServices,
    readonly tx: RunTransaction,
    public header: RunHeader,
    public snapshot: Snapshot,
    public epoch: number,
  ) {}

  /** Sets a task going, for the first time or after a retry of the run. A step counts on from `attempts`. */
  async launch(path: string, task: TaskRecord, attempts = 0): Promise<void> {
    const { tx } = this;
    const traits = stepTraitsOf(task);
    if (traits) return this.enqueue(path, task, traits, attempts);
    if (path !== '') tx.emit('step.started', { node: path, attempt: 1 });
    const error = startErrorOf(task);
    if (error) return this.fail(path, { ...error, node: path });
    if (isWait(task)) {
      const excess = await excessOfWaits(this, path);
      if (excess) return this.fail(path, excess);
      const result = await openWait(this, path, task);
      if (result !== undefined) return this.endWait(path, result);
      this.begunWaits.push(path);
      return;
    }
    if (task.timeoutMs || task.appLimits) await armTimeouts(this, path, task);
    if (++this.starts <= MOST_STARTS) return this.move(path, null);
    // Counted as steps, so that the run's limit also bounds work that never reaches a pool.
    tx.countSteps(1);
    await this.moveLater(path, null, 0);
  }

  /** Gives a task its outcome, and tells its parent. */
  async settle(path: string, result: Outcome): Promise<void> {
    const task = result.status === 'skipped' ? undefined : (knownTask(this, path) ?? (await taskAt(this, path)));
    const hasPassages = result.status === 'succeeded' && task && stepTraitsOf(task)?.givesPassages;
    const recording = recordOutcome(
      this,
      path,
      task,
      hasPassages ? await numberPassages(this.tx, path, result, hasPassages, task.rehearsal?.path) : result,
    );
    if (recording) await recording;
    if (task?.hasEffect && result.status === 'succeeded') await noteEffect(this, parentPath(path), task);
    if (path === '') this.ending ??= { status: 'succeeded' };
    else this.schedule(parentPath(path), () => this.move(parentPath(path), lastSegment(path)));
  }

  /** Hands a failure to the nearest task whose parent handles it. If there is none, the run fails. */
  async fail(path: string, error: RunError): Promise<void> {
    const failed: Outcome = { status: 'failed', error };
    for (const current of pathsUpFrom(path)) {
      if (this.hasFailed(current)) return;
      if (!(await this.isHandled(current, error))) continue;
      const unknown = await stopBelow(this, current, { path, failed });
      if (unknown) return this.fail(unknown.path, unknown.error);
      if (compositeOf(await taskAt(this, parentPath(current)))?.tolerates) this.tx.add(failuresBeside(current), 1);
      return this.settle(current, { ...failed, tookEffect: await toolsThatTookEffect(this, current) });
    }
    this.failRun(path, error);
  }

  /** Ends the run with a task's failure, unless this commit ends it already. */
  failRun(path: string, error: RunError): void {
    if (this.ending) return;
    this.ending = { status: 'failed', error };
    this.failure = { paths: pathsUpFrom(path), outcome: { status: 'failed', error } };
  }

  /** It is logged only with the commit. One that is refused worked on a state that never was, which explains any error. */
  errorOf(error: unknown, node: string): RunError {
    return runErrorOf(error, node, this.header, (details, message) =>
      this.tx.afterCommit(() => this.services.log.error(details, message)),
    );
  }

  /** Whether this commit ends the run with a failure at or below the task. */
  hasFailed(path: string): boolean {
    return this.failure?.paths.includes(path) ?? false;
  }

  /** Ends the oldest wait for a signal of this name. If there is none yet, the signal is kept for the next. */
  async signal(name: string, body: Json): Promise<void> {
    const wait = (await stateOf(this)).waits?.find(({ signal }) => signal === name);
    return wait ? this.endWait(wait.path, { body }) : keepEarlySignal(this, name, body);
  }

  /** A task's time has run out. For a wait that is its end, and for any other task a failure. */
  async timeOut(path: string): Promise<void> {
    const task = await taskAt(this, path);
    if (isWait(task)) return this.endWait(path, null);
    const node = nodeOf(path, task);
    // As a timeout, `on_error` would catch it, and what follows would run without a yes.
    if ((await stateOf(this)).waits?.some((wait) => wait.isListed && isWithin(wait.path, path)))
      return this.fail(path, { code: 'rejected', message: NOT_IN_TIME, node });
    const message = `The node did not finish within ${(task.timeoutMs ?? 0) / 1000} s.`;
    return this.fail(path, { code: 'timeout', message, node });
  }

  /** Fails the run, or else one inner app, whose time on the run's clock is up. True if another app may be due. */
  async checkClock(): Promise<boolean> {
    const { deadline, appClocks = {} } = await stateOf(this);
    if (deadline === undefined) return false;
    const remainingMs = deadline - this.tx.now;
    if (remainingMs <= 0) {
      const message = `The run did not finish within ${this.header.timeoutMs / 1000} s.`;
      this.ending = { status: 'failed', error: { code: 'timeout', message, node: null } };
      return false;
    }
    const [path] = Object.entries(appClocks).find(([, dueAt]) => remainingMs <= dueAt) ?? [];
    if (path === undefined) return false;
    const { app, timeoutMs = 0 } = ownLimits(path, await taskAt(this, path)) ?? {};
    const message = `The app "${app}" did not finish within ${timeoutMs / 1000} s.`;
    await this.fail(path, { code: 'timeout', message, node: path });
    // What follows may open a wait, which stops the clock for the others.
    await this.drain();
    return !this.ending;
  }

  async makePendingMoves(path: string): Promise<void> {
    const moves = await pendingMoves(this, path);
    if (path === '' && moves.includes(null)) await closeWait(this, '');
    if (moves.length === 0) return;
    this.tx.write(field.pendingMoves(path), undefined);
    this.tx.write(field.putOff(path), undefined);
    for (const move of moves) this.schedule(path, () => this.move(path, move));
  }

  /** Follows what has happened as far as it leads. */
  async drain(): Promise<void> {
    let sliceEnds = Date.now() + SLICE_MS;
    for (const { composite, work } of this.agenda) {
      // Work is dropped if its composite settles first, as when a sibling's failure stops it.
      const working = this.tx.hasWritten(field.outcome(composite)) ? undefined : work();
      if (working) await working;
      if (Date.now() > sliceEnds) sliceEnds = await setImmediate().then(() => Date.now() + SLICE_MS);
    }
    this.agenda.length = 0;
  }

  async commit(): Promise<true | Conflict> {
    if (this.agenda.length > 0) await this.drain();
    if (this.failure) for (const path of this.failure.paths) announceOutcome(this, path, this.failure.outcome);
    const { maxSteps } = this.header;
    if (!this.ending && !this.tx.keepsStepsWithin(maxSteps)) {
      const message = `The run needs more than its limit of ${maxSteps} steps.`;
      this.ending = { status: 'failed', error: { code: 'limit_exceeded', message, node: null } };
    }
    if (!this.ending && this.tx.startsSteps && this.services.memory.isOver(this.tx.workspace, 'fail')) {
      const message = "This workspace's runs hold more than its share of Redis. Retry the run when others have ended.";
      this.ending = { status: 'failed', error: { code: 'limit_exceeded', message, node: null } };
    }
    if (this.ending) await endRun(this, this.ending);
    else if (this.begunWaits.length > 0) await stepAside(this, this.begunWaits);
    return await this.tx.commit();
  }

  private enqueue(path: string, { kind }: TaskRecord, traits: StepTraits, attempts: number): void {
    this.tx.enqueue(this.header, jobAddress(this, path, traits), kind, { path, epoch: this.epoch, attempts });
  }

  private async isHandled(path: string, { code }: RunError): Promise<boolean> {
    if (ENDS_THE_RUN.has(code)) return false;
    const { caught, rehearsal } = await taskAt(this, path);
    // An app that carried on after it could pass its checks.
    if (code === 'case_failed') return rehearsal?.path === path;
    if (!caught) return false;
    const parent = await taskAt(this, parentPath(path));
    const composite = compositeOf(parent);
    if (composite?.passesOn?.includes(code)) return false;
    return composite?.tolerates?.(parent.input, this.tx.guessNumber(failuresBeside(path))) ?? true;
  }

  private schedule(composite: string, work: () => Promise<void> | undefined): void {
    this.agenda.push({ composite, work });
  }

  private async moveLater(path: string, move: Move, delayMs: number): Promise<void> {
    await deferMove(this, path, move);
    this.tx.write(field.putOff(path), 1);
    this.tx.countDeferredMove();
    this.tx.setTimer('move', this.tx.now + delayMs, path);
  }

  private async endWait(path: string, output: WaitResult): Promise<void> {
    const { since = this.tx.now } = (await closeWait(this, path)) ?? {};
    await recordWait(this, path, since, output);
    return this.settle(path, { status: 'succeeded', output });
  }

  /** Starts a composite, or tells it that a child has settled. */
  private async move(path: string, child: Move): Promise<void> {
    const task = knownTask(this, path) ?? (await taskAt(this, path));
    const composite = compositeOf(task);
    // A process that did not know a step's kind has left its start to this one.
    if (!composite) return stepTraitsOf(task) ? this.launch(path, task) : this.moveLater(path, child, UNKNOWN_KIND_MS);
    const { cpu } = this.services;
    // A person's no is never put off: a timeout could overtake it, and `on_error` would catch that.
    if (child === null || !composite.needsPerson) {
      const delayMs = haltedFor(this, path) || cpu.delayFor(this.tx.workspace);
      if (delayMs > 0 || this.bytes > MOST_BYTES) return this.moveLater(path, child, delayMs);
    }
    let next: Next<unknown>;
    const scope = new CompositeScope(this, path, task);
    try {
      if (child === null) next = await composite.start(task.input, scope);
      else {
        const name = field.outcome(childPath(path, child));
        const outcome = this.tx.known<Outcome>(name) ?? (await this.tx.loadOne<Outcome>(name));
        next = await composite.advance(task.input, { name: child, outcome }, scope);
      }
    } catch (error) {
      // A new run is accepted although the history, which holds its conversation, is away.
      if (error instanceof StorageError && this.tx.isNew && child === null)
        return this.moveLater(path, child, STORAGE_WAIT_MS);
      if (error instanceof StorageError) throw error;
      await deferMove(this, path, child);
      return this.fail(path, this.errorOf(error, nodeOf(path, task)));
    } finally {
      cpu.charge(this.tx.workspace, scope.meter.ms);
      this.bytes += scope.meter.bytes;
    }
    if ('output' in next)
      return this.settle(
        path,
        Object.assign({}, next, { status: 'succeeded', output: next.output ?? null }) as Outcome,
      );
    if (next.state !== undefined) this.tx.write(field.compositeState(path), next.state);
    for (const started of next.start ?? []) this.schedule(path, () => this.startChild(path, task, started));
  }

  private startChild(parent: string, parentTask: TaskRecord, child: Child): Promise<void> | undefined {
    const path = childPath(parent, child.name);
    if ('skipped' in child) return this.settle(path, { status: 'skipped' });
    const task = childRecord(parent, parentTask, child, this.tx.now);
    this.tx.write(field.task(path), task);
    if (ownLimits(path, task)?.budget) this.tx.write(field.ledger(path), 1);
    const traits = stepTraitsOf(task);
    if (!traits) return this.launch(path, task);
    this.tx.countSteps(1);
    const excess = this.ending ? undefined : countAppStep(this, task);
    if (excess) return this.fail(excess.node, excess);
    this.enqueue(path, task, traits, 0);
    return undefined;
  }
}
