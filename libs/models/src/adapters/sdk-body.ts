import { mapBody } from '@gearbox/platform';
import type { OpenBody, VendorRequest } from '../vendor-request';

/** The body of a response on its way to an SDK, which by itself would read on until the server hangs up. */
export class SdkBody implements OpenBody {
  readonly stream: ReadableStream<Uint8Array>;
  private readonly source: ReadableStreamDefaultReader<Uint8Array>;
  private timer?: NodeJS.Timeout;

  constructor(body: ReadableStream<Uint8Array>, outgoing: VendorRequest) {
    this.source = body.getReader();
    this.stream = mapBody(this.source, {
      chunk: (bytes) => {
        outgoing.received(bytes.length);
        return bytes;
      },
      end: () => undefined,
    });
  }

  closeIn(milliseconds: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.close(), milliseconds);
  }

  close(): void {
    clearTimeout(this.timer);
    // Only a body that has broken already refuses.
    this.source.cancel().catch(() => {});
  }
}
