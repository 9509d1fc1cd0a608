import { workspaceOf } from '@gearbox/catalog';
import { COMPOSITES } from '@gearbox/composites';
import {
  type ErrorCode,
  GearboxError,
  isStepKind,
  JOB_POOLS,
  LIMITS,
  type RunError,
  type Snapshot,
  type StepKind,
} from '@gearbox/contracts';
import {
  type Child,
  childPath,
  type Composite,
  lastSegment,
  type Next,
  type Outcome,
  outputOf,
  parentPath,
  type Task,
} from '@gearbox/graph';
import { StorageError } from '../store/exchange';
import { jobId, timer, TIMERS } from '../store/keys';
import type { JobAddress, Objection } from '../store/protocol';
import {
  field,
  type JobData,
  type RunHeader,
  type RunState,
  type StoredOutcome,
  type TaskRecord,
} from '../store/records';
import type { Transaction } from '../store/transaction';
import { exportTaskSpan } from '../telemetry/export';
import { openApproval } from './approvals';
import { numberPassages } from './citations';
import { type Ending, endRun } from './end-run';
import type { Engine } from './engine';
import { CompositeScope } from './scope';
import { stopBelow } from './stop';

/** The kind of a task that failed before it could start, such as a node whose prompt could not be rendered. */
const STILLBORN = 'error';
/** No parent may handle these. */
const ENDS_THE_RUN = new Set<ErrorCode>(['outcome_unknown', 'budget_exceeded']);
/** How many composites one commit may start. The rest wait for the sweeper, so work without I/O cannot hold a process. */
const MOST_STARTS = 2000;

export const compositeOf = ({ kind }: Pick<TaskRecord, 'kind'>): Composite<unknown, unknown> | undefined =>
  COMPOSITES.get(kind);

/** Carries one transaction from what happened (a step ended, a person decided) to all that follows without I/O. */
export class Driver {
  /** Set once the run is to end with this commit. */
  ending: Ending | undefined;
  private readonly agenda: (() => Promise<void>)[] = [];
  private starts = 0;

  constructor(
    readonly engine: Engine,
    readonly tx: Transaction,
    public header: RunHeader,
    public snapshot: Snapshot,
    /** The epoch that new jobs belong to. */
    public epoch = tx.draft.epoch ?? 0,
  ) {}

  task(path: string): Promise<TaskRecord> {
    return this.tx.loadOne(field.task(path));
  }

  async state(): Promise<RunState> {
    return (await this.tx.read<RunState>(field.state)) as RunState;
  }

  createRoot({ kind, input }: Task): TaskRecord {
    const task = { kind, input, at: this.tx.now };
    this.tx.write(field.task(''), task);
    return task;
  }

  /** Sets a task going, for the first time or after a retry of the run. */
  async launch(path: string, task: TaskRecord): Promise<void> {
    if (isStepKind(task.kind)) return this.enqueue(path, task.kind);
    if (path !== '') this.tx.emit('step.started', { node: path, attempt: 1 });
    if (task.kind === STILLBORN) return this.fail(path, { ...(task.input as RunError), node: path });
    if (task.kind === 'approval') return openApproval(this, path, task);
    this.armTimeout(path, task.timeoutMs);
    if (++this.starts <= MOST_STARTS) return this.move(path, null);
    // Counted as steps, so that the run's limit also bounds work that never reaches a pool.
    this.countSteps(1);
    await this.owe(path, null);
    this.tx.command('ZADD', TIMERS, this.tx.now, timer('wake', this.header, path));
  }

  armTimeout(path: string, timeoutMs: number | undefined): void {
    if (timeoutMs)
      this.tx.command('ZADD', TIMERS, Math.ceil(this.tx.now + timeoutMs), timer('timeout', this.header, path));
  }

  jobAddress(path: string, kind: StepKind): JobAddress {
    const { id, tenant, isBatch } = this.header;
    return {
      pool: JOB_POOLS[kind],
      id: jobId(id, this.epoch, path),
      lane: `${workspaceOf(tenant)}:${isBatch ? 'batch' : 'interactive'}`,
    };
  }

  enqueue(path: string, kind: StepKind, attempts = 0): void {
    const address = this.jobAddress(path, kind);
    const data: JobData = { run: this.tx.cache.key, path, epoch: this.epoch, lane: address.lane, attempts };
    (this.tx.draft.jobs ??= []).push({ ...address, name: kind, data: JSON.stringify(data) });
  }

  /** Gives a task its outcome, and tells its parent. */
  async settle(path: string, result: Outcome): Promise<void> {
    const task = result.status === 'skipped' ? undefined : await this.task(path);
    const outcome =
      task?.kind === 'search' && result.status === 'succeeded' ? await numberPassages(this.tx, path, result) : result;
    this.record(path, task, outcome);
    if (path === '') this.ending ??= { status: 'succeeded' };
    else this.later(parentPath(path), () => this.move(parentPath(path), lastSegment(path)));
  }

  record(path: string, task: TaskRecord | undefined, outcome: Outcome): void {
    this.tx.write(field.outcome(path), { ...outcome, at: this.tx.now } satisfies StoredOutcome);
    if (path !== '') this.announce(path, outcome);
    if (!task || isStepKind(task.kind)) return;
    if (task.timeoutMs || task.kind === 'approval')
      this.tx.command('ZREM', TIMERS, timer('timeout', this.header, path));
    exportTaskSpan(this, path, task, outcome);
  }

  /** Hands a failure to the nearest task whose parent handles it. If there is none, the run fails. */
  async fail(path: string, error: RunError): Promise<void> {
    const failed: Outcome = { status: 'failed', error };
    const upward: string[] = [];
    for (let current = path; current !== ''; current = parentPath(current)) {
      upward.push(current);
      if (ENDS_THE_RUN.has(error.code) || !(await this.task(current)).caught) continue;
      const unknown = await stopBelow(this, current, { path, failed });
      if (!unknown) return this.settle(current, failed);
      return this.fail(unknown.path, unknown.error);
    }
    for (const current of upward) this.announce(current, failed);
    this.ending ??= { status: 'failed', error };
  }

  /** Makes the moves that a composite owes. */
  async catchUp(path: string): Promise<void> {
    const owed = (await this.tx.read<(string | null)[]>(field.owed(path))) ?? [];
    if (owed.length > 0) this.tx.write(field.owed(path), undefined);
    for (const child of owed) this.later(path, () => this.move(path, child));
  }

  async owe(path: string, child: string | null): Promise<void> {
    this.tx.write(field.owed(path), [...((await this.tx.guess<(string | null)[]>(field.owed(path))) ?? []), child]);
  }

  /** Follows what has happened as far as it leads. */
  async drain(): Promise<void> {
    for (let index = 0; index < this.agenda.length; index++) await this.agenda[index]?.();
    this.agenda.length = 0;
  }

  async commit(): Promise<true | Objection> {
    await this.drain();
    const { draft, cache } = this.tx;
    const { maxSteps } = this.header;
    if (draft.steps !== undefined && cache.steps + draft.steps > maxSteps) {
      this.ending ??= {
        status: 'failed',
        error: {
          code: 'limit_exceeded',
          message: `The run needs more than its limit of ${maxSteps} steps.`,
          node: null,
        },
      };
    }
    if (this.ending) await endRun(this, this.ending);
    else if (draft.steps) draft.maxSteps = maxSteps;
    return this.tx.commit();
  }

  countSteps(count: number): void {
    this.tx.draft.steps = (this.tx.draft.steps ?? 0) + count;
  }

  /** Work for a composite is dropped if that composite settles first, as when a sibling's failure stops it. */
  private later(composite: string, work: () => Promise<void>): void {
    this.agenda.push(() => (this.tx.hasWritten(field.outcome(composite)) ? Promise.resolve() : work()));
  }

  private announce(node: string, outcome: Outcome): void {
    const error = outcome.status === 'failed' ? outcome.error : undefined;
    const stop_reason = outcome.status === 'succeeded' ? outcome.stop_reason : undefined;
    this.tx.emit('step.finished', { node, status: outcome.status, output: outputOf(outcome), error, stop_reason });
  }

  /** Starts a composite, or tells it that a child has settled. */
  private async move(path: string, child: string | null): Promise<void> {
    const task = await this.task(path);
    let next: Next<unknown>;
    try {
      const composite = compositeOf(task);
      if (!composite) throw new Error(`no composite is called "${task.kind}"`);
      const scope = new CompositeScope(this, path, task);
      if (child === null) next = await composite.start(task.input, scope);
      else
        next = await composite.advance(
          task.input,
          { name: child, outcome: await this.tx.loadOne(field.outcome(childPath(path, child))) },
          scope,
        );
    } catch (error) {
      if (error instanceof StorageError) throw error;
      await this.owe(path, child);
      return this.fail(path, runErrorOf(error, task.voice ?? path, this));
    }
    if ('output' in next)
      return this.settle(path, { ...next, status: 'succeeded', output: next.output ?? null } as Outcome);
    if (next.state !== undefined) this.tx.write(field.compositeState(path), next.state);
    for (const born of next.start ?? []) this.later(path, () => this.startChild(path, task, born));
  }

  private startChild(parent: string, parentTask: TaskRecord, child: Child): Promise<void> {
    const path = childPath(parent, child.name);
    if ('skipped' in child) return this.settle(path, { status: 'skipped' });
    const depth = (parentTask.depth ?? 0) + ('task' in child && child.task.kind === 'graph' ? 1 : 0);
    const tooDeep =
      depth > LIMITS.nesting
        ? { code: 'limit_exceeded', message: `Loops and apps may nest ${LIMITS.nesting} deep.` }
        : undefined;
    const { kind, input } =
      'error' in child || tooDeep ? { kind: STILLBORN, input: 'error' in child ? child.error : tooDeep } : child.task;
    const task: TaskRecord = {
      kind,
      input,
      at: this.tx.now,
      caught: child.caught,
      voice: child.speaks && (parentTask.voice ?? parent),
      isDraft: (child.speaks && (child.speaks === 'draft' || parentTask.isDraft)) || undefined,
      retries: child.retries ?? parentTask.retries,
      timeoutMs: child.timeoutMs,
      stepTimeoutMs: child.stepTimeoutMs ?? parentTask.stepTimeoutMs,
      depth: depth || undefined,
    };
    this.tx.write(field.task(path), task);
    if (isStepKind(kind)) this.countSteps(1);
    return this.launch(path, task);
  }
}

/** What the caller may see of an error. One that we did not foresee goes to the log instead. */
export function runErrorOf(
  error: unknown,
  path: string,
  { engine, header }: Pick<Driver, 'engine' | 'header'>,
  mask = (text: string): string => text,
): RunError {
  const node = path || null;
  if (error instanceof GearboxError) return { code: error.code, message: mask(error.message), node };
  engine.platform.log.error(
    { trace_id: header.traceId, run_id: header.id, node, stack: mask(String((error as Error).stack ?? error)) },
    'unexpected error',
  );
  return {
    code: 'internal',
    message: `Gearbox met an unexpected error. Its log has the details, under the trace id ${header.traceId}.`,
    node,
  };
}
