import { GearboxError, LIMITS, messageOf } from '@gearbox/contracts';

/** A result may come as both text and structure, and JSON escapes it, so the wire allows more than a result. */
export const MAX_MESSAGE_BYTES = 3 * LIMITS.toolResultBytes;
export const TOO_LARGE = `larger than the limit of ${LIMITS.toolResultBytes / 2 ** 20} MB`;
const LONGEST_WAIT_MS = 60_000;

/** What is known of a request that gave no result. */
export type Fate =
  /** It certainly did not run, and a new connection may well deliver it. */
  | 'stale'
  /** It certainly did not run. */
  | 'undelivered'
  /** It certainly did not run, and will not until someone changes the configuration. */
  | 'refused'
  /** As `refused`, unless a new token helps. */
  | 'unauthorized'
  /** The server answered that the arguments are wrong. */
  | 'bad_arguments'
  /** The server answered with an error. */
  | 'answered'
  /** It has most likely run, but its result cannot be used. */
  | 'malformed'
  | 'oversized'
  /** It may have run. */
  | 'timed_out'
  | 'lost';

export class Fault extends Error {
  /** How long the server asked to be left alone. */
  retryAfterMs?: number;

  constructor(
    readonly fate: Fate,
    message: string,
    cause?: unknown,
  ) {
    // A server may answer with a whole page. Cutting at a space never leaves half a secret for the mask to miss.
    super(message.length > 2000 ? `${message.slice(0, Math.max(0, message.lastIndexOf(' ', 2000)))} …` : message, {
      cause,
    });
  }
}

export function causesOf(error: unknown): unknown[] {
  const cause = (error as Error | undefined)?.cause;
  return cause === undefined ? [error] : [error, ...causesOf(cause)];
}

const BAD_CERTIFICATE = /CERT|^UNABLE_TO_VERIFY/;

export function neverConnected(error: unknown): boolean {
  return causesOf(error).some((cause) => {
    const { syscall, code } = cause as NodeJS.ErrnoException;
    const whileConnecting = syscall === 'connect' || syscall === 'getaddrinfo' || BAD_CERTIFICATE.test(String(code));
    return (
      whileConnecting || code === 'ECONNREFUSED' || code === 'UND_ERR_CONNECT_TIMEOUT' || cause instanceof GearboxError
    );
  });
}

/** `fetch` says only "fetch failed"; the reason is at the bottom of the chain. */
export const reasonOf = (error: unknown): string =>
  causesOf(error).map(messageOf).findLast(Boolean) ?? 'no reason was given';

/** Settles as `work` does, or rejects once `signal` aborts. The work goes on, as other steps may share it. */
export function unlessAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** @param repeatable whether the request may be sent again although it may have run */
export function toStepError(fault: Fault, subject: string, repeatable: boolean): GearboxError {
  const refusal = causesOf(fault).find((cause) => cause instanceof GearboxError);
  if (refusal) return refusal;
  const failed = `${subject} failed: ${fault.message}`;
  const passing = { passing: true, retryAfterMs: fault.retryAfterMs && Math.min(fault.retryAfterMs, LONGEST_WAIT_MS) };
  const caution = repeatable ? '' : ' The call may have taken effect, and a retry of the run would make it again.';
  switch (fault.fate) {
    case 'stale':
    case 'undelivered':
      return new GearboxError('tool_failed', failed, passing);
    case 'refused':
    case 'unauthorized':
    case 'answered':
      return new GearboxError('tool_failed', failed);
    case 'bad_arguments':
      return new GearboxError('invalid_arguments', failed);
    case 'malformed':
      return new GearboxError('tool_failed', `${failed}${caution}`, { mayHaveRun: true });
    case 'oversized':
      return new GearboxError('limit_exceeded', `The result of ${subject} is ${TOO_LARGE}.${caution}`, {
        mayHaveRun: true,
      });
    case 'timed_out':
    case 'lost':
      return repeatable
        ? new GearboxError(fault.fate === 'lost' ? 'tool_failed' : 'timeout', failed, { ...passing, mayHaveRun: true })
        : new GearboxError(
            'outcome_unknown',
            `${subject} was sent and may have run, but gave no answer: ${fault.message}`,
          );
  }
}
