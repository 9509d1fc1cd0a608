import { GearboxError, type Json, Postponed, type Retries, type RunError } from '@gearbox/contracts';
import { StorageError } from '@gearbox/platform';
import { runErrorOf, unknownOutcome } from '../engine/errors';
import type { JobData } from '../store/job-data';
import type { AttemptRecord } from '../store/records';
import { type Attempt, STORAGE_WAIT_MS } from './attempt';

const DEFAULT_RETRIES = 2;
const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 30_000;

/** How an attempt ended. With `again` its job is delayed; otherwise its step settles or fails. */
export interface AttemptResult {
  status: AttemptRecord['status'];
  output?: Json;
  error?: RunError;
  /** What the attempt sent is known not to have been carried out. */
  wasTurnedDown?: boolean;
  again?: { delayMs: number; data: JobData; isThrottled?: boolean };
}

/** The job's data for a next try, after `attempts` more than it had. */
export function nextData({ job: { data, starts }, lostCalls, calls }: Attempt, changes: Partial<JobData>): JobData {
  return {
    ...data,
    attempts: data.attempts + starts,
    crashes: (data.crashes ?? 0) + starts - 1 || undefined,
    deadline: undefined,
    wasPutBack: undefined,
    lostStarts: undefined,
    lostCalls: (calls.every(({ error }) => error) && lostCalls) || undefined,
    ...changes,
  };
}

function failure(attempt: Attempt, error: RunError, retries: Retries, retryAfterMs = 0): AttemptResult {
  const failures = attempt.job.data.failures ?? 0;
  if (failures >= (typeof retries === 'number' ? retries : retries.count)) return { status: 'failed', error };
  const backoffMs =
    typeof retries === 'number'
      ? Math.min(LONGEST_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** failures) * (0.5 + Math.random() / 2)
      : retries.delay_seconds * 1000;
  return {
    status: 'failed',
    error,
    again: { delayMs: Math.max(backoffMs, retryAfterMs), data: nextData(attempt, { failures: failures + 1 }) },
  };
}

/** A step waits for a store that is away, unless each try would call a model or a tool again. */
function afterStorageFailed({ calls, wasSent, wasSentWithKey }: Attempt, error: StorageError): Error {
  if (wasSent) return error;
  return calls.length > 0 || wasSentWithKey
    ? new GearboxError('unavailable', error.message, { passing: true, mayHaveRun: wasSentWithKey })
    : new Postponed(STORAGE_WAIT_MS, error.message);
}

/** What follows from a step's having thrown. */
export function resultOfError(attempt: Attempt, cause: unknown): AttemptResult {
  const { interruption, task, path, node, deadline, job } = attempt;
  const thrown = cause instanceof StorageError ? afterStorageFailed(attempt, cause) : cause;
  if (interruption && attempt.wasSent) {
    const why = { timeout: 'its time ran out', drain: 'its worker shut down', stopped: 'it was stopped' }[interruption];
    return { status: 'failed', error: unknownOutcome(path, task, why) };
  }
  // A stopped attempt's commit is late, and then only its record counts.
  if (interruption === 'drain' || interruption === 'stopped')
    return { status: 'cancelled', again: { delayMs: 0, data: nextData(attempt, {}) } };

  const isWaiting = !interruption && thrown instanceof Postponed;
  if (isWaiting && Date.now() + thrown.delayMs < deadline) {
    return {
      status: 'postponed',
      again: {
        delayMs: thrown.delayMs,
        // What holds a case's step back is mostly the other cases, which says nothing of its app.
        isThrottled: thrown.isThrottled || attempt.isTest,
        data: nextData(attempt, { attempts: job.data.attempts + job.starts - 1, deadline }),
      },
    };
  }
  if (interruption || isWaiting) {
    const message = `The step did not finish within ${attempt.timeoutMs / 1000} s.${isWaiting ? ` ${thrown.message}` : ''}`;
    // A step that was too slow once is likely to be again, so only `retries` that the author wrote apply.
    return failure(attempt, { code: 'timeout', message, node }, task.retries ?? 0);
  }

  const error = runErrorOf(
    thrown,
    node,
    attempt.header,
    (details, message) => attempt.engine.services.log.error(details, message),
    (text) => attempt.mask?.text(text) ?? text,
  );
  if (!(thrown instanceof GearboxError))
    return { status: 'failed', error: attempt.wasSent ? unknownOutcome(path, task, 'Gearbox met an error') : error };
  const mayRetry = thrown.options.passing && thrown.code !== 'outcome_unknown';
  const retries = mayRetry ? (task.retries ?? DEFAULT_RETRIES) : 0;
  return {
    ...failure(attempt, error, retries, thrown.options.retryAfterMs),
    wasTurnedDown: !thrown.options.mayHaveRun,
  };
}
