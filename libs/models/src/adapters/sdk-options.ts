import type { Attempt } from '../attempt';
import { asVendorError, errorOfResponse } from '../vendor-error';
import { MAX_ERROR_BODY } from './post';

const SDK_HEADERS = ['accept', 'content-type', 'user-agent', 'anthropic-version'];
const LONGEST_TIMER_MS = 2 ** 31 - 1;

async function startOf({ body }: Response): Promise<string> {
  let text = '';
  for await (const piece of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    if ((text += piece).length > MAX_ERROR_BODY) break;
  }
  return text;
}

/**
 * The `fetch` through which an SDK makes this attempt. It writes the headers itself, because the SDKs add keys,
 * organisations and custom headers from the operator's environment, which a tenant's server must never see.
 */
function fetchFor(attempt: Attempt): typeof fetch {
  const { candidate, key, context, outbound } = attempt;
  const aborter = new AbortController();
  attempt.hangUp = (reason) => aborter.abort(reason);
  return async (url, init) => {
    if (attempt.stopped) throw attempt.stopped;
    const headers = [...new Headers(init?.headers)].filter(([name]) => SDK_HEADERS.includes(name));
    headers.push(['traceparent', context.traceparent]);
    if (key)
      headers.push(
        candidate.provider.protocol === 'gemini' ? ['x-goog-api-key', key] : ['authorization', `Bearer ${key}`],
      );
    const request = { method: 'POST', body: init?.body, headers, signal: aborter.signal, redirect: 'manual' } as const;
    attempt.isBillable = true;
    try {
      const response = await outbound.fetch(candidate.provider.trusted)(url, request);
      if (!response.ok)
        throw errorOfResponse(response.status, Object.fromEntries(response.headers), await startOf(response));
      const counter = new TransformStream<Uint8Array, Uint8Array>({
        transform(chunk, controller) {
          attempt.received(chunk.length);
          controller.enqueue(chunk);
        },
      });
      return new Response(response.body?.pipeThrough(counter), { headers: [...response.headers] });
    } catch (error) {
      if (!attempt.stopped) attempt.isBillable = false;
      attempt.stop(asVendorError(error));
      throw error;
    }
  };
}

export interface SdkOptions {
  apiKey: string;
  baseURL: string;
  fetch: typeof fetch;
  maxRetries: 0;
  timeout: number;
  logLevel: 'off';
}

/** Leaves an SDK nothing to look up in the environment, and leaves retries and timeouts to the gateway. */
export function sdkOptions(attempt: Attempt): SdkOptions {
  return {
    apiKey: 'set-by-fetch',
    baseURL: attempt.candidate.baseUrl.href.replace(/\/$/, ''),
    fetch: fetchFor(attempt),
    maxRetries: 0,
    timeout: LONGEST_TIMER_MS,
    logLevel: 'off',
  };
}
