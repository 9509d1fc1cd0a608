import { type ModelCall, stringifyJson } from '@gearbox/contracts';
import { allowForThrottling } from '../engine/clock';
import type { Driver } from '../engine/driver';
import { withdrawKeyedCall } from '../engine/effects';
import { answerLate } from '../engine/late-answer';
import { tallyAttempt } from '../engine/rehearsal';
import { recordAttempt } from '../engine/tasks';
import type { JobEnding, Lease } from '../store/protocol';
import { type AttemptRecord, field } from '../store/records';
import { toolCalledBy } from '../testing/staged-answers';
import type { Attempt } from './attempt';
import type { AttemptResult } from './attempt-result';
import { LOST_CALL } from './budget';
import type { Report } from './live-run';

/** Without a budget, nothing was noted of a lost call. It was the same request as this attempt's. */
function callsOf({ calls, lostCalls }: Attempt): ModelCall[] | undefined {
  const made = lostCalls > 0 ? calls.findLast((call) => !call.error) : undefined;
  if (!made) return calls.length > 0 ? calls : undefined;
  const lost: ModelCall = { ...made, duration_ms: 0, estimated: true, error: LOST_CALL };
  return [...Array<ModelCall>(lostCalls).fill(lost), ...calls];
}

/** What an attempt that has ended tells its run. */
export class Conclusion implements Report {
  readonly lease: Lease;
  readonly ending: JobEnding;
  readonly record: AttemptRecord;

  constructor(
    private readonly attempt: Attempt,
    private readonly result: AttemptResult,
  ) {
    const { job, path, startedAt, logs } = attempt;
    const { status, error, again } = result;
    const endedAt = Date.now();
    this.lease = job.lease;
    this.ending = again ? { data: stringifyJson(again.data), at: Math.ceil(endedAt + again.delayMs) } : true;
    this.record = {
      path,
      attempt: job.data.attempts + job.starts,
      status,
      queuedAt: Math.min(job.queuedAt, startedAt),
      startedAt,
      endedAt,
      error,
      calls: callsOf(attempt),
      logs,
    };
  }

  apply(driver: Driver): Promise<void> | undefined {
    const { path, writer, task, wasSentWithKey } = this.attempt;
    // A report before this one may have ended the run because this call had no answer.
    if (driver.hasFailed(path)) return this.applyLate(driver);
    const adding = writer.addRest(driver.tx);
    return adding || task.rehearsal || wasSentWithKey ? this.noteAndSettle(driver, adding) : this.settle(driver);
  }

  async applyLate(driver: Driver): Promise<void> {
    const { path, node, wasSent } = this.attempt;
    this.keep(driver);
    if (wasSent && this.result.status === 'succeeded') await answerLate(driver, path, node, this.result.output ?? null);
  }

  private async noteAndSettle(driver: Driver, first: Promise<unknown> | undefined): Promise<void> {
    const { task, path, spanId, wasSentWithKey } = this.attempt;
    await first;
    if (wasSentWithKey && this.result.wasTurnedDown) await withdrawKeyedCall(driver, path, spanId);
    if (task.rehearsal)
      await tallyAttempt(driver.tx, task.rehearsal, this.record, this.result.again ? undefined : toolCalledBy(task));
    await this.settle(driver);
  }

  private settle(driver: Driver): Promise<void> | undefined {
    const { path, spanId, wasSent, warnings, stopReason: stop_reason, files } = this.attempt;
    const { output = null, error, again, wasTurnedDown } = this.result;
    this.keep(driver);
    if (wasSent && error?.code !== 'outcome_unknown') {
      driver.tx.write(field.sent(path), undefined);
      driver.tx.markAnswered(path);
      if (wasTurnedDown === false) driver.tx.write(field.keyed(path), spanId);
    }
    if (again?.isThrottled) {
      const { calls, startedAt, endedAt } = this.record;
      // A call that is nearly due has waited in its slot before it was put off.
      return allowForThrottling(driver, this.attempt.task, {
        since: calls ? endedAt : startedAt,
        delayMs: again.delayMs,
      });
    }
    if (again) return undefined;
    return error
      ? driver.fail(path, error)
      : driver.settle(path, { status: 'succeeded', output, warnings, stop_reason, files: files.kept });
  }

  private keep(driver: Driver): void {
    const { attempt, record } = this;
    if (record.status !== 'postponed' || record.calls)
      recordAttempt(driver, { spanId: attempt.spanId, task: attempt.task, record, output: this.result.output ?? null });
  }
}
