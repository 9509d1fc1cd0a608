import { StringDecoder } from 'node:string_decoder';
import type { Dispatcher } from 'undici';
import type { Attempt } from '../attempt';
import { errorOfResponse, type ResponseHeaders, VendorError } from '../vendor-error';

export const MAX_ERROR_BODY = 65_536;
const LINGER_MS = 1000;

export interface BodyReader {
  start?(headers: ResponseHeaders): void;
  /** Returns true when it needs nothing more. */
  read(text: string): boolean;
}

/** An undici handler. Streams, `fetch` and the vendor's SDK each cost several times what a whole step otherwise does. */
class Exchange implements Dispatcher.DispatchHandler {
  private controller?: Dispatcher.DispatchController;
  private readonly decoder = new StringDecoder();
  private refusal?: { status: number; headers: ResponseHeaders; body: string };
  private hasResponse = false;
  private isRead = false;
  private isOver = false;

  constructor(
    private readonly attempt: Attempt,
    private readonly reader: BodyReader,
    private readonly resolve: () => void,
    private readonly reject: (error: unknown) => void,
  ) {
    attempt.hangUp = (reason) => this.fail(reason);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.attempt.stopped) controller.abort(this.attempt.stopped);
    else this.attempt.isBillable = true;
  }

  onResponseStart(_: unknown, status: number, headers: ResponseHeaders): void {
    if (status < 200) return;
    this.hasResponse = true;
    if (status < 300) return this.reader.start?.(headers);
    this.refusal = { status, headers, body: '' };
    this.attempt.isBillable = false;
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    if (this.isRead) return;
    const text = this.decoder.write(chunk);
    if (this.refusal) {
      if ((this.refusal.body += text).length > MAX_ERROR_BODY) this.fail(new Error('the error is too long'));
      return;
    }
    this.attempt.received(chunk.length);
    try {
      if (!this.reader.read(text)) return;
      this.isRead = true;
      this.resolve();
    } catch (error) {
      this.fail(error as Error);
    }
  }

  onResponseEnd(): void {
    this.isOver = true;
    if (this.refusal) this.fail(new Error('refused'));
    else this.resolve();
  }

  onResponseError(_: unknown, error: Error): void {
    this.isOver = true;
    if (!this.hasResponse && !this.attempt.stopped) this.attempt.isBillable = false;
    this.fail(error);
  }

  /** The response's end usually comes with its last event. Waiting a moment for it keeps the connection reusable. */
  release(): void {
    if (!this.isOver) setTimeout(() => this.fail(new Error('the response was left open')), LINGER_MS).unref();
  }

  private fail(error: Error): void {
    const { refusal } = this;
    this.reject(refusal ? errorOfResponse(refusal.status, refusal.headers, refusal.body) : error);
    if (!this.isOver) this.controller?.abort(error);
  }
}

/** Posts JSON to a route under the provider's base URL, and hands a successful response to `reader` as it arrives. */
export async function post(attempt: Attempt, route: string, body: object, reader: BodyReader): Promise<void> {
  if (attempt.stopped) throw attempt.stopped;
  const { baseUrl, provider } = attempt.candidate;
  const { origin, pathname, search } = baseUrl;
  const path = `${pathname.endsWith('/') ? pathname.slice(0, -1) : pathname}${route}${search}`;
  const headers = [
    'content-type',
    'application/json',
    'user-agent',
    'gearbox',
    'traceparent',
    attempt.context.traceparent,
  ];
  if (attempt.key) headers.push('authorization', `Bearer ${attempt.key}`);
  let exchange: Exchange | undefined;
  await new Promise<void>((resolve, reject) => {
    exchange = new Exchange(attempt, reader, resolve, reject);
    const request = { origin, path, method: 'POST', headers, body: JSON.stringify(body) };
    attempt.outbound.dispatcher(provider.trusted).dispatch(request, exchange);
  });
  exchange?.release();
}

export function parseResponse<Body>(text: string): Body {
  try {
    return JSON.parse(text) as Body;
  } catch {
    throw new VendorError('passing', `the response is not JSON; check base_url. It reads: ${text}`);
  }
}
