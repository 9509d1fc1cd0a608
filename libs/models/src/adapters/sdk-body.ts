import { mapBody } from '@gearbox/platform';
import { errorInText, VendorError } from '../vendor-error';
import type { OpenBody, VendorRequest } from '../vendor-request';
import { MAX_ERROR_BODY } from './post';

/** A line of an event stream, and its value. */
const FIELD = /(?:^|\n)(?:data|event|id|retry)?:([^\n]*)/;

/** The body of a response on its way to an SDK, which reads on until the server hangs up, and sees nothing but events. */
export class SdkBody implements OpenBody {
  readonly stream: ReadableStream<Uint8Array>;
  wasLeftOpen = false;
  private readonly source: ReadableStreamDefaultReader<Uint8Array>;
  private timer?: NodeJS.Timeout;
  private tail = '';

  constructor(
    body: ReadableStream<Uint8Array>,
    private readonly outgoing: VendorRequest,
  ) {
    const decoder = new TextDecoder();
    this.source = body.getReader();
    this.stream = mapBody(this.source, {
      chunk: (bytes) => {
        outgoing.received(bytes.length);
        this.tail += decoder.decode(bytes, { stream: true });
        if (this.tail.length > 2 * MAX_ERROR_BODY) this.tail = this.tail.slice(-MAX_ERROR_BODY);
        return bytes;
      },
      end: () => undefined,
    });
  }

  failure(): VendorError | undefined {
    const pieces = this.tail.split(FIELD);
    // A closing line or a comment may follow the error.
    const error = pieces.map((piece) => errorInText(piece, this.outgoing.candidate.vendor)).findLast(Boolean);
    if (error || pieces.length > 1 || this.outgoing.firstContentAt || !this.tail.trim()) return error;
    return new VendorError('passing', `the response is no stream; check base_url. It reads: ${this.tail}`);
  }

  closeIn(milliseconds: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.wasLeftOpen = true;
      this.close();
    }, milliseconds);
  }

  keepOpen(): void {
    clearTimeout(this.timer);
  }

  close(): void {
    clearTimeout(this.timer);
    // Only a body that has broken already refuses.
    this.source.cancel().catch(() => {});
  }
}
