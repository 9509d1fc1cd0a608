import {
  ProtocolError,
  ProtocolErrorCode,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SseError,
} from '@modelcontextprotocol/client';
import { type Fate, Fault, neverConnected, reasonOf } from './faults';
import { STREAM_ENDED } from './http-transport';

const ANSWERED_WRONGLY = [
  SdkErrorCode.InvalidResult,
  SdkErrorCode.UnsupportedResultType,
  SdkErrorCode.ListPaginationExceeded,
];

export function httpStatusOf(error: unknown): number | undefined {
  if (error instanceof SdkHttpError) return error.status;
  if (error instanceof SseError) return error.code;
  // The SSE transport reports a refused POST only in words.
  return Number(/^Error POSTing to endpoint \(HTTP (\d+)\)/.exec(reasonOf(error))?.[1]) || undefined;
}

function fateOfStatus(status: number): Fate {
  // A forgotten session should be 404, but many servers say 400.
  if (status === 400 || status === 404) return 'stale';
  if (status === 401) return 'unauthorized';
  if (status === 408 || status === 429) return 'undelivered';
  // A proxy also says 5xx when the server behind it dies halfway.
  return status >= 500 ? 'lost' : 'refused';
}

/** What the SDK's error says about a request. When in doubt, the request may have run. */
export function classify(error: unknown): Fault {
  if (error instanceof Fault) return error;
  const reason = reasonOf(error);
  if (error instanceof ProtocolError) {
    if (error.data === STREAM_ENDED) return new Fault('lost', reason);
    return new Fault(error.code === ProtocolErrorCode.InvalidParams ? 'bad_arguments' : 'answered', reason);
  }
  const status = httpStatusOf(error);
  if (status) return new Fault(fateOfStatus(status), `HTTP ${status} (${reason.replace(/[:\s]+$/, '')})`);
  if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) return new Fault('timed_out', reason);
  if (error instanceof SdkError && ANSWERED_WRONGLY.includes(error.code)) return new Fault('malformed', reason);
  return new Fault(neverConnected(error) ? 'stale' : 'lost', reason, error);
}
