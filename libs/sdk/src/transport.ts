import type { Problem } from '@gearbox/contracts';
import { parseJson, stringifyJson } from '@gearbox/contracts/json-text';
import { createParser, type EventSourceMessage } from 'eventsource-parser';

export interface ClientOptions {
  url: string;
  key: string;
  /** Where the operator's key acts. Any other key belongs to one place, and is refused if these name another. */
  workspace?: string;
  environment?: string;
  /** How long to go on trying a request that is safe to repeat while the API is unreachable or busy. */
  retryMs?: number;
}

export interface CallOptions {
  signal?: AbortSignal;
}

export interface RequestOptions extends CallOptions {
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  json?: unknown;
  body?: RequestInit['body'];
  /** It may be sent again. Reads always may. */
  isRepeatable?: boolean;
}

/** The API's answer to a request that it refused. */
export class ApiError extends Error {
  constructor(readonly problem: Problem) {
    super(problem.detail);
  }
}

export class ConnectionError extends Error {
  override readonly name = 'ConnectionError';
}

const DEFAULT_RETRY_MS = 30_000;

/** A proxy's 502 or 504 may pass. Gearbox's own tells how a run ended, and asking again would give the same. */
const mayPass = ({ status, code }: Problem): boolean =>
  code === 'rate_limited' || (code === 'unavailable' && [429, 502, 503, 504].includes(status));

export function pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', done);
      resolve();
    };
    const timer = setTimeout(done, milliseconds);
    signal?.addEventListener('abort', done);
  });
}

async function refusalOf(response: Response): Promise<ApiError> {
  const { status, statusText: title } = response;
  if (response.headers.get('content-type')?.includes('problem+json'))
    return new ApiError(parseJson(await response.text()) as Problem);
  await response.body?.cancel();
  return new ApiError({
    type: 'about:blank',
    title,
    status,
    code: 'unavailable',
    detail: `${response.url} answered ${status} ${title}.`,
  });
}

/** Left to `fetch`, this fault would look like a broken connection, and its message might quote the key. */
function headersOf(values: Record<string, string>): Headers {
  const headers = new Headers();
  for (const [name, value] of Object.entries(values)) {
    try {
      headers.set(name, value);
    } catch {
      throw new TypeError(`The header "${name}" takes one line of Latin-1 characters.`);
    }
  }
  return headers;
}

export class Transport {
  constructor(private readonly options: ClientOptions) {}

  /** Resolves when the headers have come, for an answer that is read as a stream. */
  send(method: string, path: string, options?: RequestOptions): Promise<Response> {
    return this.exchange(method, path, (response) => Promise.resolve(response), options);
  }

  async json<Result>(method: string, path: string, options?: RequestOptions): Promise<Result> {
    const text = await this.text(method, path, options);
    return (text === '' ? undefined : parseJson(text)) as Result;
  }

  text(method: string, path: string, options?: RequestOptions): Promise<string> {
    return this.exchange(method, path, (response) => response.text(), options);
  }

  blob(path: string, options?: RequestOptions): Promise<Blob> {
    return this.exchange('GET', path, (response) => response.blob(), options);
  }

  /** A connection that breaks during `read` counts as one that broke before the answer. */
  private async exchange<Result>(
    method: string,
    path: string,
    read: (response: Response) => Promise<Result>,
    { query = {}, headers, json, body, signal, isRepeatable = method === 'GET' }: RequestOptions = {},
  ): Promise<Result> {
    const { url, key, workspace, environment, retryMs = DEFAULT_RETRY_MS } = this.options;
    const search = new URLSearchParams(
      Object.entries(query).flatMap(([name, value]): [string, string][] =>
        value === undefined ? [] : [[name, String(value)]],
      ),
    ).toString();
    const request: RequestInit & { duplex: 'half' } = {
      method,
      signal,
      // A body that is a stream needs it.
      duplex: 'half',
      body: json === undefined ? body : stringifyJson(json),
      headers: headersOf({
        authorization: `Bearer ${key}`,
        ...(json !== undefined && { 'content-type': 'application/json' }),
        ...(workspace && { 'gearbox-workspace': workspace }),
        ...(environment && { 'gearbox-environment': environment }),
        ...headers,
      }),
    };
    let giveUpAt: number | undefined;
    for (let waitMs = 100; ; waitMs = Math.min(waitMs * 2, 2000)) {
      let failure: Error;
      let delayMs = waitMs;
      try {
        const response = await fetch(`${url.replace(/\/$/, '')}${path}${search && `?${search}`}`, request);
        if (response.ok) return await read(response);
        delayMs = Number(response.headers.get('retry-after')) * 1000 || waitMs;
        failure = await refusalOf(response);
      } catch (cause) {
        failure = new ConnectionError(`Cannot reach Gearbox at ${url}.`, { cause });
      }
      signal?.throwIfAborted();
      // From the first failure, as a request that waits for a run may have been open for longer than this.
      giveUpAt ??= Date.now() + retryMs;
      const isFinal = failure instanceof ApiError && !mayPass(failure.problem);
      if (!isRepeatable || isFinal || Date.now() + delayMs > giveUpAt) throw failure;
      await pause(delayMs, signal);
    }
  }
}

/** For a stream that cannot be resumed, and has ended before its last message. */
export function throwCutOff({ signal }: CallOptions = {}): never {
  signal?.throwIfAborted();
  throw new ConnectionError('The connection was lost before the answer was complete.');
}

/** A response's SSE messages, until it ends or breaks off. Whoever reads them knows which message should be last. */
export async function* messagesOf(response: Response): AsyncGenerator<EventSourceMessage> {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const messages: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  try {
    for (;;) {
      const { value } = await reader.read().catch(() => ({ value: undefined }));
      if (value === undefined) return;
      parser.feed(value);
      yield* messages.splice(0);
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
