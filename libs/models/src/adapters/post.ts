import { parseJson, stringifyJson } from '@gearbox/contracts';
import { endOfTurn } from '@gearbox/platform';
import { StringDecoder } from 'node:string_decoder';
import type { Dispatcher } from 'undici';
import type { VendorRequest } from '../vendor-request';
import { errorOfResponse, type ResponseHeaders, VendorError } from '../vendor-error';
import { wellFormedJson } from './adapter';

export const MAX_ERROR_BODY = 65_536;
export const LINGER_MS = 1000;

export interface BodyReader {
  start?(headers: ResponseHeaders): void;
  /** Returns true when it needs nothing more. */
  read(text: string): boolean;
}

/** An undici handler. Streams, `fetch` and the vendor's SDK each cost several times what a whole step otherwise does. */
class ResponseHandler implements Dispatcher.DispatchHandler {
  private controller?: Dispatcher.DispatchController;
  private readonly decoder = new StringDecoder();
  private refusal?: { status: number; headers: ResponseHeaders; body: string };
  private hasResponse = false;
  private hasText = false;
  private isRead = false;
  private isOver = false;

  constructor(
    private readonly outgoing: VendorRequest,
    private readonly reader: BodyReader,
    private readonly resolve: () => void,
    private readonly reject: (error: unknown) => void,
  ) {
    outgoing.hangUp = (reason) => this.fail(reason);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.outgoing.stopped) controller.abort(this.outgoing.stopped);
    else this.outgoing.isBillable = true;
  }

  onResponseStart(_: unknown, status: number, headers: ResponseHeaders): void {
    if (status < 200) return;
    this.hasResponse = true;
    if (status < 300) return this.reader.start?.(headers);
    this.refusal = { status, headers, body: '' };
    this.outgoing.isBillable = false;
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    if (this.isRead) return;
    const text = this.decode(chunk);
    if (this.refusal) {
      if ((this.refusal.body += text).length > MAX_ERROR_BODY) this.fail(new Error('the error is too long'));
      return;
    }
    this.outgoing.received(chunk.length);
    try {
      if (this.reader.read(text)) this.finish();
    } catch (error) {
      this.fail(error as Error);
    }
  }

  onResponseEnd(): void {
    this.isOver = true;
    if (this.refusal) this.fail(new Error('refused'));
    else if (!this.isRead) this.finish();
  }

  onResponseError(_: unknown, error: Error): void {
    this.isOver = true;
    if (!this.hasResponse && !this.outgoing.stopped) this.outgoing.isBillable = false;
    this.fail(error);
  }

  /** Without the byte order mark that a body may begin with. */
  private decode(chunk: Buffer): string {
    const text = this.decoder.write(chunk);
    if (this.hasText) return text;
    this.hasText = text !== '';
    return text.replace(/^\ufeff/, '');
  }

  private finish(): void {
    this.isRead = true;
    void endOfTurn().then(() => {
      // The response's end usually comes with its last event. Waiting a moment for it keeps the connection reusable.
      if (!this.isOver) setTimeout(() => this.fail(new Error('the response was left open')), LINGER_MS).unref();
      this.resolve();
    });
  }

  private fail(error: Error): void {
    const { refusal } = this;
    if (!this.isRead)
      this.reject(
        refusal
          ? errorOfResponse(refusal.status, refusal.headers, refusal.body, this.outgoing.candidate.vendor)
          : error,
      );
    if (!this.isOver) this.controller?.abort(error);
  }
}

/** Posts JSON to a route under the provider's base URL, and hands a successful response to `reader` as it arrives. */
export function post(outgoing: VendorRequest, route: string, body: object, reader: BodyReader): Promise<void> {
  return new Promise((resolve, reject) => {
    if (outgoing.stopped) throw outgoing.stopped;
    const { base, provider } = outgoing.candidate;
    const request = {
      origin: base.origin,
      path: base.path + route + base.search,
      method: 'POST',
      headers: outgoing.headers,
      body: wellFormedJson(stringifyJson(body)),
    };
    const handler = new ResponseHandler(outgoing, reader, resolve, reject);
    outgoing.setup.outbound.dispatcher(provider.trusted).dispatch(request, handler);
  });
}

export function parseResponse<Body>(text: string): Body {
  try {
    return parseJson(text) as Body;
  } catch {
    throw new VendorError('passing', `the response is not JSON; check base_url. It reads: ${text}`);
  }
}

/** The same for a response that is one JSON document. */
export async function postForJson<Body>(outgoing: VendorRequest, route: string, body: object): Promise<Body> {
  let text = '';
  await post(outgoing, route, body, {
    read(piece) {
      // Some vendors keep a connection alive with blank lines.
      if (/\S/.test(piece)) outgoing.noteContent();
      text += piece;
      return false;
    },
  });
  return parseResponse<Body>(text);
}
