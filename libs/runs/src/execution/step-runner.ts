import type { Json, StepKind } from '@gearbox/contracts';
import type { Step, Steps } from '@gearbox/graph';
import { randomHex } from '@gearbox/platform';
import type { Driver } from '../engine/driver';
import type { Engine } from '../engine/engine';
import { unknownOutcome } from '../engine/stop';
import { countCalls } from '../figures/usage';
import { Recordings } from '../replay/recordings';
import { type AttemptRecord, field, type TaskRecord } from '../store/records';
import { exportAttemptSpans } from '../telemetry/export';
import type { Metrics } from '../telemetry/metrics';
import { Attempt, type ClaimedJob } from './attempt';
import { emitAll } from './output-buffer';
import { judge, nextData, type Verdict } from './verdict';

/** An interrupted step has this long to close its calls and report their cost. */
const WIND_DOWN_MS = 2000;
const MOST_CRASHES = 8;
/** From this many crashes on, the steps that died together start again apart, so that only the guilty one goes on dying. */
const SUSPECT_CRASHES = 3;
const SCATTER_MS = 5000;

/** Runs one job from its claim to its commit. */
export class StepRunner {
  /** By job id. */
  readonly attempts = new Map<string, Attempt>();
  private readonly recordings: Recordings;

  constructor(
    private readonly engine: Engine,
    private readonly steps: Steps,
    private readonly metrics: Metrics,
  ) {
    this.recordings = new Recordings(engine);
  }

  async run(job: ClaimedJob): Promise<void> {
    const opened = await job.run.open();
    const [task] = await job.run.cache.load<TaskRecord | undefined>([field.task(job.data.path)]);
    if (!opened || !task) return;
    const attempt = new Attempt(this.engine, job, opened.header, opened.snapshot, task);
    const { id } = job.lease;
    this.attempts.get(id)?.interrupt('stopped');
    this.attempts.set(id, attempt);
    try {
      const verdict = (job.starts > 1 ? await this.recover(attempt) : undefined) ?? (await this.perform(attempt));
      await this.conclude(attempt, verdict);
    } finally {
      if (this.attempts.get(id) === attempt) this.attempts.delete(id);
    }
  }

  /** Accounts for the attempt that a lost worker left. Gives a verdict if the step must not simply run again now. */
  private async recover(attempt: Attempt): Promise<Verdict | undefined> {
    const { job, task, path, startedAt } = attempt;
    const calls = await attempt.budget?.chargeOrphans();
    const lost: AttemptRecord = {
      path,
      attempt: job.data.attempts + job.starts - 1,
      status: 'crashed',
      queuedAt: job.queuedAt,
      startedAt: job.queuedAt,
      endedAt: startedAt,
      calls,
    };
    const keep = (driver: Driver): void => this.keepRecord(driver, randomHex(16), task, lost, null);
    let wasSent: unknown;
    const isInTime = await job.run.report({
      lease: job.lease,
      applyLate: keep,
      async apply(driver) {
        keep(driver);
        driver.tx.emit('step.reset', { node: attempt.voice });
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
          node: attempt.voice,
        },
      };
    }
    return crashes < SUSPECT_CRASHES
      ? undefined
      : { status: 'postponed', again: { delayMs: Math.random() * SCATTER_MS, data: nextData(attempt, {}) } };
  }

  private perform(attempt: Attempt): Promise<Verdict> {
    const { kind, input } = attempt.task;
    const step = this.steps[kind as StepKind] as Step<StepKind>;
    return new Promise((resolve) => {
      let timer = setTimeout(
        () => attempt.interrupt('timeout'),
        Math.min(attempt.deadline - attempt.startedAt, 2 ** 31 - 1),
      );
      const end = (verdict: Verdict): void => {
        clearTimeout(timer);
        attempt.onInterrupt = undefined;
        resolve(verdict);
      };
      attempt.onInterrupt = () => {
        clearTimeout(timer);
        timer = setTimeout(() => end(judge(attempt, undefined)), WIND_DOWN_MS);
      };
      new Promise((settle) => {
        attempt.signal.throwIfAborted();
        const { replay } = attempt.header;
        const live = (): Promise<unknown> => step(input as never, attempt);
        settle(replay ? this.recordings.answer(attempt, replay, live) : live());
      })
        .then((output) => this.masked(attempt, (output ?? null) as Json))
        .then(
          (output) => end({ status: 'succeeded', output }),
          (error: unknown) => end(judge(attempt, error)),
        );
    });
  }

  /** A tool server knows its token and can echo it. A model never sees its key, and its text has been streamed. */
  private masked({ mask, job }: Attempt, output: Json): Json {
    return mask && job.lease.pool === 'tool' ? mask.value(output) : output;
  }

  private async conclude(attempt: Attempt, { status, output = null, error, again }: Verdict): Promise<void> {
    const { job, task, path, spanId, startedAt, calls, wasSent, warnings } = attempt;
    if (status !== 'succeeded' && attempt.hasText) attempt.emitReset();
    const events = await attempt.output.close();
    const endedAt = Date.now();
    const record: AttemptRecord = {
      path,
      attempt: job.data.attempts + job.starts,
      status,
      queuedAt: Math.min(job.queuedAt, startedAt),
      startedAt,
      endedAt,
      error,
      calls: calls.length > 0 ? calls : undefined,
    };
    const keep = (driver: Driver): void => {
      if (status !== 'postponed' || calls.length > 0) this.keepRecord(driver, spanId, task, record, output);
    };
    const isOutcomeKnown = wasSent && error?.code !== 'outcome_unknown';
    await job.run.report({
      lease: {
        ...job.lease,
        ends: true,
        again: again && { name: task.kind, data: JSON.stringify(again.data), at: Math.ceil(endedAt + again.delayMs) },
      },
      apply(driver) {
        emitAll(driver.tx, events);
        keep(driver);
        if (isOutcomeKnown) driver.tx.write(field.sent(path), undefined);
        if (again) return undefined;
        return error ? driver.fail(path, error) : driver.settle(path, { status: 'succeeded', output, warnings });
      },
      applyLate(driver) {
        keep(driver);
        if (wasSent && status === 'succeeded') driver.tx.write(field.lateAnswer(path), { output });
      },
    });
    this.metrics.countAttempt(job.lease.pool, record);
    if (error)
      this.engine.platform.log.info(
        {
          trace_id: attempt.header.traceId,
          run_id: attempt.runId,
          node: path,
          code: error.code,
          retrying: again !== undefined,
        },
        'step failed',
      );
  }

  private keepRecord(driver: Driver, spanId: string, task: TaskRecord, record: AttemptRecord, output: Json): void {
    driver.tx.write(field.attempt(spanId), record);
    if (record.calls) countCalls(driver.tx, driver.header, record.calls);
    exportAttemptSpans(driver, spanId, task, record, output);
  }
}
