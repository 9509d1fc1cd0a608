import {
  GearboxError,
  isJsonObject,
  type JsonObject,
  messageOf,
  parseJson,
  stringifyJson,
  type Vendor,
} from '@gearbox/contracts';

/**
 * What a failure means for the call.
 * - `passing`: try another provider, or this one later.
 * - `busy`: try another provider, or wait for this one.
 * - `refused`: this provider will go on refusing (key, billing, address), but another may not.
 * - `too_long`: only a shorter input, or a candidate that takes a longer one, can help.
 * - `bad_request`: this provider will not take this request, though it is well. Another may.
 */
export type FaultKind = 'passing' | 'busy' | 'refused' | 'too_long' | 'bad_request';

export interface FaultDetails {
  status?: number;
  /** The field that the vendor blames. */
  param?: string;
  retryAfterMs?: number;
  /** A limit by the minute was met, so it may last that long. */
  isPerMinute?: boolean;
  /** The tokens to which the server cut the input. */
  window?: number;
}

export class VendorError extends Error {
  constructor(
    readonly kind: FaultKind,
    message: string,
    readonly details: FaultDetails = {},
  ) {
    super(message);
  }
}

export type ResponseHeaders = Record<string, string | string[] | undefined>;

// Billing and key trouble arrive as 400 or 429 too, where the status alone would mislead.
const ACCOUNT_TROUBLE = /insufficient_quota|credit balance|usage limit|spend[ _]limit|API key (not valid|expired)/i;
const TOO_LONG =
  /context[ _](length|window|size)|(prompt|input) is too long|exceeds the maximum number of tokens|too large to process|too many tokens|(less|fewer) than \d+ tokens|input (length|token count)|maximum prompt length|length of the messages|model token limit/i;
const STATUS_BY_TYPE: [RegExp, number][] = [
  [/rate_limit|too_many_requests|insufficient_quota/, 429],
  [/authentication|permission/, 403],
  [/invalid_request|invalid_prompt|context_length/, 400],
];

export const truncatedStream = (): VendorError => new VendorError('passing', 'the stream ended before the answer did');
export const unknownEnding = (reason: string): VendorError =>
  new VendorError('passing', `the answer ended with "${reason}"`);

function parseLeniently(text: string): unknown {
  try {
    return parseJson(text);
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

const labelsOf = ({ type, code }: JsonObject): string => stringifyJson([type, code]);

function wordsOf(error: JsonObject): string {
  if (typeof error.message !== 'string') return stringifyJson(error);
  // A router says only that its provider failed, and keeps the provider's own words here.
  const raw = isJsonObject(error.metadata) && error.metadata.raw;
  return raw
    ? `${error.message}: ${wordsOf(errorObjectOf(typeof raw === 'string' ? parseLeniently(raw) : raw))}`
    : error.message;
}

function kindOf(status: number, said: string, { retryAfterMs, isPerMinute }: FaultDetails): FaultKind {
  if (isPerMinute) return 'busy';
  // llama.cpp answers 500 to a text that its embedder cannot take.
  if (status === 413 || ([400, 422, 500].includes(status) && TOO_LONG.test(said))) return 'too_long';
  if (status >= 500) return retryAfterMs === undefined ? 'passing' : 'busy';
  if (status === 429 && retryAfterMs !== undefined) return 'busy';
  if (ACCOUNT_TROUBLE.test(said)) return 'refused';
  if (status === 429) return 'busy';
  if (status === 408 || status === 409) return 'passing';
  return status === 400 || status === 422 ? 'bad_request' : 'refused';
}

function classified(
  message: string,
  status: number,
  error: JsonObject,
  vendor: Vendor,
  retryAfterMs?: number,
): VendorError {
  const said = `${labelsOf(error)} ${wordsOf(error)}`;
  const param = typeof error.param === 'string' ? error.param : undefined;
  const details = { status, param, retryAfterMs, isPerMinute: vendor.throttle?.test(said) };
  return new VendorError(kindOf(status, said, details), message, details);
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

export function errorOfResponse(status: number, headers: ResponseHeaders, body: string, vendor: Vendor): VendorError {
  const error = errorObjectOf(parseLeniently(body));
  const words = status < 400 ? 'redirects are not followed; correct base_url' : wordsOf(error).trim();
  // A server that is asked at the wrong path says only that there is no such page.
  const advice = status === 404 ? " (check the model's id, and the path of base_url, such as /v1)" : '';
  return classified(
    `HTTP ${status}${words && `: ${words}`}${advice}`,
    status,
    error,
    vendor,
    retryAfterOf(headers, error),
  );
}

/** An error that arrived under status 200. */
export function errorInStream(body: unknown, vendor: Vendor): VendorError {
  const error = errorObjectOf(body);
  const named = STATUS_BY_TYPE.find(([pattern]) => pattern.test(labelsOf(error)))?.[1];
  const status = typeof error.code === 'number' && error.code >= 400 ? error.code : (named ?? 500);
  return classified(`error in the stream: ${wordsOf(error)}`, status, error, vendor);
}

/** The same for text that may be anything else. */
export function errorInText(text: string, vendor: Vendor): VendorError | undefined {
  const [body] = [parseLeniently(text)].flat();
  return isJsonObject(body) && body.error ? errorInStream(body, vendor) : undefined;
}

/** Makes sense of whatever an SDK or a socket threw. */
export function asVendorError(thrown: unknown, vendor: Vendor): VendorError {
  if (thrown instanceof VendorError) return thrown;
  if (thrown instanceof GearboxError) return new VendorError('refused', thrown.message);
  const { error, cause, code } = (thrown ?? {}) as { error?: unknown; cause?: unknown; code?: string };
  if (error) return errorInStream(error, vendor);
  if (cause) return asVendorError(cause, vendor);
  return new VendorError('passing', messageOf(thrown) || (code ?? 'the connection failed'));
}
