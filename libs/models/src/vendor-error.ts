import { GearboxError, isJsonObject, type JsonObject, messageOf } from '@gearbox/contracts';

/**
 * What a failure means for the call.
 * - `passing`: try another provider, or this one later.
 * - `busy`: try another provider, or wait for this one.
 * - `refused`: this provider will go on refusing (key, billing, address), but another may not.
 * - `too_long`: only a model with a larger context can help.
 * - `bad_request`: nobody can help.
 */
export type FaultKind = 'passing' | 'busy' | 'refused' | 'too_long' | 'bad_request';

export class VendorError extends Error {
  constructor(
    readonly kind: FaultKind,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

export type ResponseHeaders = Record<string, string | string[] | undefined>;

// Billing and key trouble arrive as 400 or 429 too, where the status alone would mislead.
const ACCOUNT_TROUBLE = /insufficient_quota|credit balance|usage limit|spend[ _]limit|API key (not valid|expired)/i;
const TOO_LONG = /context[ _](length|window)|prompt is too long|exceeds the maximum number of tokens/i;
const STATUS_BY_TYPE: [RegExp, number][] = [
  [/rate_limit/, 429],
  [/authentication|permission/, 403],
  [/invalid_request|invalid_prompt|context_length/, 400],
];

export const truncatedStream = (): VendorError => new VendorError('passing', 'the stream ended before the answer did');
export const unknownEnding = (reason: string): VendorError =>
  new VendorError('passing', `the answer ended with "${reason}"`);

function parseLeniently(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Vendors send `{error: {message}}`, `{error: "…"}`, `{message}`, a list of those, or plain text. */
function errorObjectOf(body: unknown): JsonObject {
  if (Array.isArray(body)) return errorObjectOf(body[0]);
  if (!isJsonObject(body)) return { message: typeof body === 'string' ? body : '' };
  return body.error ? errorObjectOf(body.error) : body;
}

const labelsOf = ({ type, code }: JsonObject): string => JSON.stringify([type, code]);
const wordsOf = (error: JsonObject): string =>
  typeof error.message === 'string' ? error.message : JSON.stringify(error);

function kindOf(status: number, error: JsonObject, retryAfterMs?: number): FaultKind {
  const said = `${labelsOf(error)} ${wordsOf(error)}`;
  if (status >= 500) return retryAfterMs === undefined ? 'passing' : 'busy';
  if (ACCOUNT_TROUBLE.test(said)) return 'refused';
  if (status === 429) return 'busy';
  if (status === 408 || status === 409) return 'passing';
  if (status === 400 || status === 413 || status === 422) return TOO_LONG.test(said) ? 'too_long' : 'bad_request';
  return 'refused';
}

function retryAfterOf(headers: ResponseHeaders, { details }: JsonObject): number | undefined {
  const header = String(headers['retry-after'] ?? '').trim();
  // Gemini says it in the body, as in "17s".
  const inBody = Array.isArray(details) ? details.filter(isJsonObject).find((item) => item.retryDelay) : undefined;
  const readings = [
    parseFloat(String(headers['retry-after-ms'])),
    /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now(),
    typeof inBody?.retryDelay === 'string' ? parseFloat(inBody.retryDelay) * 1000 : NaN,
  ];
  const milliseconds = readings.find(Number.isFinite);
  return milliseconds === undefined ? undefined : Math.max(0, Math.ceil(milliseconds));
}

export function errorOfResponse(status: number, headers: ResponseHeaders, body: string): VendorError {
  const error = errorObjectOf(parseLeniently(body));
  const retryAfterMs = retryAfterOf(headers, error);
  const words = status < 400 ? 'redirects are not followed; correct base_url' : wordsOf(error).trim();
  return new VendorError(kindOf(status, error, retryAfterMs), `HTTP ${status}${words && `: ${words}`}`, retryAfterMs);
}

/** An error that arrived under status 200. */
export function errorInStream(body: unknown): VendorError {
  const error = errorObjectOf(body);
  const named = STATUS_BY_TYPE.find(([pattern]) => pattern.test(labelsOf(error)))?.[1];
  const status = typeof error.code === 'number' && error.code >= 400 ? error.code : (named ?? 500);
  const kind = ACCOUNT_TROUBLE.test(labelsOf(error)) ? 'refused' : kindOf(status, error);
  return new VendorError(kind, `error in the stream: ${wordsOf(error)}`);
}

/** Makes sense of whatever an SDK or a socket threw. */
export function asVendorError(thrown: unknown): VendorError {
  if (thrown instanceof VendorError) return thrown;
  if (thrown instanceof GearboxError) return new VendorError('refused', thrown.message);
  const { error, cause, code } = (thrown ?? {}) as { error?: unknown; cause?: unknown; code?: string };
  if (error) return errorInStream(error);
  if (cause) return asVendorError(cause);
  return new VendorError('passing', messageOf(thrown) || (code ?? 'the connection failed'));
}
