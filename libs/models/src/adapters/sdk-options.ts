import { exactFetch } from '@gearbox/platform';
import type { VendorRequest } from '../vendor-request';
import { asVendorError, errorOfResponse } from '../vendor-error';
import { wellFormedJson } from './adapter';
import { MAX_ERROR_BODY } from './post';
import { SdkBody } from './sdk-body';

/** Of the headers that an SDK writes, those that say how to answer. */
const SDK_HEADERS = /^(accept|[a-z]+-version)$/;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

async function startOf({ body }: Response): Promise<string> {
  let text = '';
  for await (const piece of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    if ((text += piece).length > MAX_ERROR_BODY) break;
  }
  return text;
}

/**
 * The `fetch` through which an SDK makes this request. It writes the headers itself, because the SDKs add keys,
 * organisations and custom headers from the operator's environment, which a tenant's server must never see.
 */
function fetchFor(outgoing: VendorRequest): typeof fetch {
  const { candidate, setup } = outgoing;
  const aborter = new AbortController();
  outgoing.hangUp = (reason) => aborter.abort(reason);
  return async (url, init) => {
    if (outgoing.stopped) throw outgoing.stopped;
    const own = [...new Headers(init?.headers)].filter(([name]) => SDK_HEADERS.test(name));
    const headers = { ...Object.fromEntries(own), ...outgoing.headers };
    const body = wellFormedJson(init?.body as string);
    const request = { method: 'POST', body, headers, signal: aborter.signal, redirect: 'manual' } as const;
    // An SDK would put its route after the query.
    const address = new URL(url as string);
    for (const [name, value] of candidate.baseUrl.searchParams) address.searchParams.append(name, value);
    outgoing.isBillable = true;
    try {
      const response = await setup.outbound.fetch(candidate.provider.trusted)(address, request);
      if (!response.ok)
        throw errorOfResponse(
          response.status,
          Object.fromEntries(response.headers),
          await startOf(response),
          candidate.vendor,
        );
      const sdkBody = response.body ? new SdkBody(response.body, outgoing) : undefined;
      outgoing.sdkBody = sdkBody;
      return new Response(sdkBody?.stream, { headers: [...response.headers] });
    } catch (error) {
      if (!outgoing.stopped) outgoing.isBillable = false;
      outgoing.stop(asVendorError(error, candidate.vendor));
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

/**
 * Leaves an SDK nothing to look up in the environment, and leaves retries and timeouts to the gateway.
 * Its `fetch` expects long integers wrapped, and delivers them so.
 */
export function sdkOptions(outgoing: VendorRequest): SdkOptions {
  const { origin, path } = outgoing.candidate.base;
  return {
    apiKey: 'set-by-fetch',
    baseURL: origin + path,
    fetch: exactFetch(fetchFor(outgoing)),
    maxRetries: 0,
    timeout: LONGEST_TIMER_MS,
    logLevel: 'off',
  };
}
