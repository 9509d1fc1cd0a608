import { charsetOf, decodeWhole, messageOf } from '@gearbox/contracts';

export const MAX_DOWNLOAD_SECONDS = 15;
const MAX_MEGABYTES = 2;
const MAX_REDIRECTS = 5;

export interface HttpRequest {
  url: URL;
  method?: string;
  headers?: [string, string][];
  body?: string;
  seconds?: number;
}

export interface Download {
  status: number;
  contentType: string;
  bytes: Buffer;
}

/** Throws rather than give garbled text. */
export function bodyText({ contentType, bytes }: Download, declaredCharset?: string): string {
  const charset = charsetOf(contentType) ?? declaredCharset;
  return decodeWhole(new TextDecoder(charset, { fatal: true }), bytes);
}

async function readBody({ body }: Response): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    if ((size += chunk.length) > MAX_MEGABYTES * 2 ** 20)
      throw new Error(`the response is larger than the limit of ${MAX_MEGABYTES} MB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The request that follows a redirect. As in curl, headers stay with their origin, and only 307 and 308 keep a body. */
function redirected(request: HttpRequest, status: number, location: string): HttpRequest {
  const url = new URL(location, request.url);
  const keepsMethod = status >= 307 || request.method === 'HEAD';
  return {
    url,
    headers: url.origin === request.url.origin ? request.headers : [],
    ...(keepsMethod && { method: request.method, body: request.body }),
  };
}

/** @param permit sees the request and each redirect before it is sent, and throws to refuse it */
export async function download(
  first: HttpRequest,
  cancel: AbortSignal,
  permit?: (request: HttpRequest) => void,
): Promise<Download> {
  const seconds = Math.min(first.seconds ?? Infinity, MAX_DOWNLOAD_SECONDS);
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(new Error(`no complete answer in ${seconds} s`)), seconds * 1000);
  const signal = AbortSignal.any([cancel, timeout.signal]);
  let request = first;
  try {
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      permit?.(request);
      const headers = new Headers(request.headers);
      // Services that skills are written for, such as wttr.in, answer anything but curl with a web page.
      if (!headers.has('user-agent')) headers.set('user-agent', 'curl/8 (Gearbox)');
      const response = await fetch(request.url, {
        method: request.method,
        body: request.body,
        headers,
        signal,
        redirect: 'manual',
      });
      const { status } = response;
      const location = response.headers.get('location');
      if (!location || ![301, 302, 303, 307, 308].includes(status))
        return {
          status,
          contentType: response.headers.get('content-type') || 'text/plain',
          bytes: await readBody(response),
        };
      await response.body?.cancel();
      request = redirected(request, status, location);
    }
    throw new Error(`more than ${MAX_REDIRECTS} redirects`);
  } catch (error) {
    throw new Error(`Cannot fetch from ${request.url.host}: ${messageOf((error as Error).cause ?? error)}`, {
      cause: error,
    });
  } finally {
    clearTimeout(timer);
  }
}
