import { type Json, type StepKind, stepTraitsOf, stringifyJson } from '@gearbox/contracts';
import { sizeOf, type Step, type Steps } from '@gearbox/graph';
import { randomHex, StorageError, TransientMap } from '@gearbox/platform';
import { type Driver, UNKNOWN_KIND_MS } from '../engine/driver';
import type { Engine } from '../engine/engine';
import { unknownOutcome } from '../engine/errors';
import { recordAttempt } from '../engine/tasks';
import { Recordings } from '../replay/recordings';
import type { JobData } from '../store/job-data';
import { runAt } from '../store/keys';
import type { JobEnding } from '../store/protocol';
import { type AttemptRecord, field, type TaskRecord } from '../store/records';
import type { Metrics } from '../telemetry/metrics';
import { answerOnStage } from '../testing/staged-answers';
import { Admission } from './admission';
import { Attempt, type ClaimedJob, STORAGE_WAIT_MS } from './attempt';
import { Conclusion } from './conclusion';
import { underCurrentKey } from './current-key';
import { resultOfError, nextData, type AttemptResult } from './attempt-result';

/** An interrupted step has this long to close its calls, and longer while their tokens are being counted. */
const WIND_DOWN_MS = 2000;
const MOST_CRASHES = 8;
/** From this many crashes on, the steps that died together start again apart, so that only the guilty one goes on dying. */
const SUSPECT_CRASHES = 3;
const SCATTER_MS = 5000;

/** Delays a job that has not begun. A worker that was lost with it before is still to be accounted for. */
function delayed({ data, starts }: ClaimedJob, delayMs: number): JobEnding {
  const later: JobData = { ...data, wasPutBack: true, lostStarts: starts - 1 || undefined };
  return { data: stringifyJson(later), at: Math.ceil(Date.now() + delayMs) };
}

/** Runs one job from its claim to its commit. */
export class StepRunner {
  /** By job id. */
  readonly attempts = new TransientMap<string, Attempt>();
  private readonly recordings: Recordings;
  private readonly admission: Admission;

  constructor(
    private readonly engine: Engine,
    private readonly steps: Steps,
    private readonly metrics: Metrics,
  ) {
    this.recordings = new Recordings(engine.store);
    this.admission = new Admission(engine.services.memory);
  }

  async run(job: ClaimedJob): Promise<void> {
    const { run, data, lease } = job;
    const opened = run.opened ?? (await run.open().catch((error: unknown) => this.putBackUnread(job, error)));
    if (!opened) return;
    const name = field.task(data.path);
    if (!run.cache.stored(name)) await run.cache.fetch([name]);
    const leave = this.admission.admit(opened.header.tenant, data, run.cache.sizeOf([name]));
    if (typeof leave === 'number') return this.putBack(job, leave);
    let attempt: Attempt | undefined;
    let release: (() => void) | undefined;
    try {
      const task =
        (run.cache.parsed(name) as TaskRecord | undefined) ??
        (
          await run.cache
            .load<TaskRecord | undefined>([name])
            .catch((error: unknown) =>
              error instanceof StorageError ? this.putBackUnread(job, error) : this.failUnread(job, error),
            )
        )?.[0];
      if (!task) return;
      const traits = stepTraitsOf(task);
      // During an upgrade, a newer process may enqueue a kind of step that this one does not know.
      if (!traits) return await this.putBack(job, UNKNOWN_KIND_MS);
      const header = await underCurrentKey(this.engine.catalog, opened.header);
      if (!header) return await this.putBack(job, STORAGE_WAIT_MS);
      attempt = new Attempt(this.engine, job, header, opened.snapshot, task, traits);
      this.attempts.get(lease.id)?.interrupt('stopped');
      this.attempts.set(lease.id, attempt);
      const result = (job.starts > 1 ? await this.recover(attempt) : undefined) ?? (await this.perform(attempt));
      release = this.engine.services.largeResults.hold(header.tenant, sizeOf(result.output));
      if (result.status !== 'succeeded' && attempt.hasText) attempt.emitReset();
      const closing = attempt.output.close();
      if (closing) await closing;
      const conclusion = new Conclusion(attempt, result);
      await run.report(conclusion);
      this.observe(attempt, conclusion, result);
    } finally {
      release?.();
      if (this.attempts.get(lease.id) === attempt) this.attempts.delete(lease.id);
      leave();
    }
  }

  private async putBack(job: ClaimedJob, delayMs: number): Promise<void> {
    await job.run.report({ lease: job.lease, ending: delayed(job, delayMs), apply() {} });
  }

  /** For a job whose run or task cannot be read. Left to stall, each try would count as a crash of its worker. */
  private async putBackUnread(job: ClaimedJob, error: unknown): Promise<undefined> {
    const { run, data, lease } = job;
    this.engine.services.log.warn({ err: error, job: lease.id }, 'could not read a job; trying again');
    await run.append(runAt(data.run), lease, async () => {}, delayed(job, STORAGE_WAIT_MS));
    return undefined;
  }

  /** For a job whose task is lost, as after a restore of older blobs. Waiting would hide that until the run timed out. */
  private async failUnread({ run, data, lease }: ClaimedJob, error: unknown): Promise<undefined> {
    const apply = (driver: Driver): void => driver.failRun(data.path, driver.errorOf(error, data.path));
    await run.report({ lease, ending: true, apply });
    return undefined;
  }

  /** Accounts for the attempt that a lost worker left. Gives a result if the step must not simply run again now. */
  private async recover(attempt: Attempt): Promise<AttemptResult | undefined> {
    const { job, task, path, startedAt } = attempt;
    const calls = await attempt.budget?.chargeOrphans();
    if (!calls) attempt.lostCalls += job.starts - 1;
    const lost: AttemptRecord = {
      path,
      attempt: job.data.attempts + job.starts - 1,
      status: 'crashed',
      queuedAt: job.queuedAt,
      startedAt: job.queuedAt,
      endedAt: startedAt,
      calls,
    };
    const keep = (driver: Driver): void =>
      recordAttempt(driver, { spanId: randomHex(16), task, record: lost, output: null });
    let wasSent: unknown;
    const isInTime = await job.run.report({
      lease: job.lease,
      applyLate: keep,
      async apply(driver) {
        keep(driver);
        driver.tx.emit('step.reset', { node: attempt.node });
        wasSent = await driver.tx.guess(field.sent(path));
      },
    });
    if (!isInTime) return { status: 'cancelled' };
    if (wasSent) return { status: 'failed', error: unknownOutcome(path, task, 'its worker was lost') };
    const crashes = (job.data.crashes ?? 0) + job.starts - 1;
    if (crashes >= MOST_CRASHES) {
      return {
        status: 'failed',
        error: {
          code: 'worker_crashed',
          message: `${crashes} workers in a row died while running this step.`,
          node: attempt.node,
        },
      };
    }
    return crashes < SUSPECT_CRASHES
      ? undefined
      : { status: 'postponed', again: { delayMs: Math.random() * SCATTER_MS, data: nextData(attempt, {}) } };
  }

  private perform(attempt: Attempt): Promise<AttemptResult> {
    return new Promise((resolve) => {
      let timer = setTimeout(
        () => attempt.interrupt('timeout'),
        Math.min(attempt.deadline - attempt.startedAt, 2 ** 31 - 1),
      );
      const end = (result: AttemptResult): void => {
        clearTimeout(timer);
        stopListening();
        resolve(result);
      };
      const stopListening = attempt.onAbort(() => {
        clearTimeout(timer);
        timer = setTimeout(
          () => (attempt.estimates > 0 ? timer.refresh() : end(resultOfError(attempt, undefined))),
          WIND_DOWN_MS,
        );
      });
      this.call(attempt)
        .then((output) => end({ status: 'succeeded', output: this.masked(attempt, (output ?? null) as Json) }))
        .catch((error: unknown) => end(resultOfError(attempt, error)));
    });
  }

  private call(attempt: Attempt): Promise<unknown> {
    const { kind, input, rehearsal } = attempt.task;
    const { replay } = attempt.header;
    const live = (): Promise<unknown> => (this.steps[kind as StepKind] as Step<StepKind>)(input as never, attempt);
    try {
      if (attempt.isAborted) throw attempt.signal.reason;
      if (rehearsal) return answerOnStage(attempt, rehearsal, live);
      return replay ? this.recordings.answer(attempt, replay, live) : live();
    } catch (error) {
      return Promise.reject(error as Error);
    }
  }

  private masked({ mask, traits }: Attempt, output: Json): Json {
    return mask && traits.masksOutput ? mask.value(output) : output;
  }

  private observe({ job, header, path }: Attempt, { record }: Conclusion, { error, again }: AttemptResult): void {
    this.metrics.countAttempt(job.lease.pool, record);
    if (!error) return;
    const about = { trace_id: header.traceId, run_id: header.id, node: path };
    this.engine.services.log.info({ ...about, code: error.code, retrying: again !== undefined }, 'step failed');
  }
}
