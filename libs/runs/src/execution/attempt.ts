import { workspaceOf } from '@gearbox/catalog';
import {
  type DiscoveredTool,
  GearboxError,
  LIMITS,
  type ModelCall,
  Postponed,
  type RunStatus,
  type Reservation,
  type ReservationRequest,
  type Snapshot,
  type StepTraits,
  stringifyJson,
  type Tenant,
  TEST_KIND,
  type TestRecord,
} from '@gearbox/contracts';
import type { StepContext } from '@gearbox/graph';
import { randomHex, SecretMask, StorageError } from '@gearbox/platform';
import { hash } from 'node:crypto';
import type { Engine } from '../engine/engine';
import { noteKeyedCall } from '../engine/effects';
import { noteUnsafeCall } from '../engine/unsafe-calls';
import { AttemptFiles } from '../files/step-files';
import { RunView } from '../reading/run-view';
import { loadNotes } from '../store/notes';
import type { TakenJob } from '../store/protocol';
import { field, nodeOf, type RunHeader, type StoredOutcome, type TaskRecord } from '../store/records';
import { StepBudget } from './budget';
import type { LiveRun, Report } from './live-run';
import { OutputBuffer } from './output-buffer';
import { OutputWriter } from './output-writer';

export const STORAGE_WAIT_MS = 1000;

/** Why an attempt was cut short: its time ran out, its worker is leaving, or its result is no longer wanted. */
export type Interruption = 'timeout' | 'drain' | 'stopped';

const reasonFor = (interruption: Interruption): GearboxError =>
  interruption === 'timeout'
    ? new GearboxError('timeout', 'The step ran out of time.')
    : new GearboxError('cancelled', 'The step was stopped.');

const refuseToSpend = (): Promise<never> =>
  Promise.reject(new GearboxError('budget_exceeded', 'A replay without live models spends nothing.'));

export interface ClaimedJob extends Omit<TakenJob, 'fields'> {
  run: LiveRun;
}

/** One try at one step, as the step's own code sees it. */
export class Attempt implements StepContext {
  readonly runId: string;
  readonly tenant: Tenant;
  readonly path: string;
  readonly groups: string[] | null;
  readonly spanId = randomHex(16);
  readonly startedAt = Date.now();
  readonly deadline: number;
  readonly budget: StepBudget | undefined;
  readonly reserve: ((request: ReservationRequest) => Promise<Reservation>) | undefined;
  /** The node that its text belongs to. */
  readonly node: string;
  readonly calls: ModelCall[] = [];
  readonly writer = new OutputWriter(this);
  readonly output = new OutputBuffer(this.writer);
  readonly files: AttemptFiles;
  mask: SecretMask | undefined;
  warnings: string[] | undefined;
  logs: string[] | undefined;
  stopReason: string | undefined;
  interruption: Interruption | undefined;
  lostCalls: number;
  /** When its job's lock was last renewed. */
  renewedAt = 0;
  /** Calls whose cost is being worked out. */
  estimates = 0;
  hasText = false;
  wasSent = false;
  wasSentWithKey = false;
  private controller: AbortController | undefined;
  private abortListeners: (() => void)[] = [];

  constructor(
    readonly engine: Engine,
    readonly job: ClaimedJob,
    readonly header: RunHeader,
    readonly snapshot: Snapshot,
    readonly task: TaskRecord,
    readonly traits: StepTraits,
  ) {
    ({ id: this.runId, tenant: this.tenant, groups: this.groups } = header);
    this.path = job.data.path;
    this.files = new AttemptFiles(engine.store.files, header);
    this.lostCalls = job.data.lostCalls ?? 0;
    this.node = nodeOf(this.path, task);
    this.deadline = job.data.deadline ?? Math.ceil(this.startedAt + this.timeoutMs);
    const budget =
      header.budget || header.keyBudget || header.userBudget || task.appLimits?.some((limit) => limit.budget)
        ? new StepBudget(engine.store.totals, header, job.lease.id, this, task.appLimits)
        : undefined;
    this.budget = budget;
    const isRecorded = header.replay?.hasLiveModels === false;
    this.reserve = isRecorded ? refuseToSpend : budget && ((request) => budget.reserve(request));
  }

  get isBatch(): boolean {
    return this.header.isBatch === true;
  }

  get isTest(): boolean {
    return this.header.kind === TEST_KIND;
  }

  get timeoutMs(): number {
    return this.task.timeoutMs ?? this.task.stepTimeoutMs ?? LIMITS.stepSeconds * 1000;
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.interruption && !this.controller.signal.aborted) this.controller.abort(reasonFor(this.interruption));
    return this.controller.signal;
  }

  get isAborted(): boolean {
    return this.interruption !== undefined;
  }

  get idempotencyKey(): string {
    return `${this.runId}-${hash('sha1', this.path, 'hex').slice(0, 16)}`;
  }

  get traceparent(): string {
    return `00-${this.header.traceId}-${this.spanId}-01`;
  }

  interrupt(reason: Interruption): void {
    if (this.interruption) return;
    this.interruption = reason;
    this.controller?.abort(reasonFor(reason));
    for (const listener of this.abortListeners) listener();
  }

  onAbort(listener: () => void): () => void {
    this.abortListeners.push(listener);
    return () => (this.abortListeners = this.abortListeners.filter((other) => other !== listener));
  }

  liveSnapshot(options?: { exact: boolean }): Promise<Snapshot> {
    const catalog = this.engine.catalog.of(this.tenant);
    return options?.exact ? catalog.latest() : catalog.live();
  }

  async statusOf(id: string, path?: string): Promise<RunStatus | undefined> {
    const view = await RunView.find(this.engine.store, { tenant: this.tenant, id });
    const outcomes = path ? await view?.load<StoredOutcome>([field.outcome(path)]) : undefined;
    return outcomes?.[0]?.status === 'succeeded' ? 'succeeded' : view?.status;
  }

  async secret(alias: string): Promise<string> {
    const value = await this.engine.catalog.of(this.tenant).secret(alias);
    this.hide(value);
    return value;
  }

  hide(secret: string): void {
    (this.mask ??= new SecretMask()).add(secret);
  }

  recordTools(server: string, tools: DiscoveredTool[]): Promise<void> {
    return this.engine.catalog.recordTools(
      this.tenant,
      server,
      (this.mask?.value(tools as never) as DiscoveredTool[] | undefined) ?? tools,
    );
  }

  recordTest(record: TestRecord): Promise<void> {
    return this.engine.catalog.recordTest(this.tenant, this.runId, record);
  }

  inTurn<Result>(work: () => Result): Promise<Result> {
    return this.engine.services.checks.inTurn(workspaceOf(this.tenant), work, this.signal);
  }

  load(notes: string[]): Promise<unknown[]> {
    const load = (fields: string[]): Promise<unknown[]> => this.job.run.cache.load(fields);
    return loadNotes(notes, this.header, load, this.engine.store.conversations).catch((error: unknown) => {
      throw error instanceof StorageError
        ? new Postponed(STORAGE_WAIT_MS, 'Its conversation could not be read.')
        : error;
    });
  }

  emitText(text: string): void {
    // Nobody reads a test's text as it comes, and it would be stored twice.
    if (text === '' || this.isTest) return;
    this.hasText = true;
    this.output.add(['step.delta', { node: this.node, text, draft: this.task.isDraft || undefined }]);
  }

  emitThinking(text: string): void {
    if (text !== '' && !this.isTest) this.output.add(['step.thinking', { node: this.node, text }]);
  }

  emitProgress(done: number, total: number | null): void {
    this.output.add(['step.progress', { node: this.node, done, total }]);
  }

  emitReset(): void {
    this.hasText = false;
    this.output.add(['step.reset', { node: this.node }]);
  }

  log(line: string): void {
    (this.logs ??= []).push(line);
  }

  warn(message: string, stopReason = this.stopReason): void {
    this.stopReason = stopReason;
    (this.warnings ??= []).push(this.mask?.text(message) ?? message);
  }

  async markSent(): Promise<void> {
    this.signal.throwIfAborted();
    const { run, lease } = this.job;
    const mark = field.sent(this.path);
    const apply: Report['apply'] = (driver) => {
      const { tx } = driver;
      // The mark names this attempt, so that after a failover it cannot be mistaken for a successor's.
      tx.write(mark, this.spanId);
      tx.markUnanswered(this.path, this.node);
      return noteUnsafeCall(driver, this.path);
    };
    while (!this.wasSent) {
      if (await run.report({ lease, apply }))
        this.wasSent = await this.engine.store.confirmField(this.header, mark, stringifyJson(this.spanId));
      else this.interrupt('stopped');
      this.signal.throwIfAborted();
    }
  }

  async markRepeatable(): Promise<void> {
    if (!this.task.hasEffect || this.wasSentWithKey) return;
    const { run, lease } = this.job;
    this.wasSentWithKey = await run.report({ lease, apply: (driver) => noteKeyedCall(driver, this.path, this.spanId) });
    if (!this.wasSentWithKey) this.interrupt('stopped');
  }

  spend(call: ModelCall): void {
    if (call.error && this.mask) call.error = this.mask.text(call.error);
    this.calls.push(call);
  }

  awaitEstimate(estimate: Promise<ModelCall>): Promise<ModelCall> {
    this.estimates++;
    return estimate.finally(() => this.estimates--);
  }
}
