import { MAX_MESSAGE_BYTES } from './faults';

const EVENT_ENDS = ['\n\n', '\r\n\r\n'];

/** A `fetch` that stops reading at a message past the limit. In an event stream, each event is one message. */
export function boundedFetch(fetch: typeof globalThis.fetch, onOversized: () => void): typeof globalThis.fetch {
  return async (url, init) => {
    const response = await fetch(url, init);
    const { body, headers, status, statusText } = response;
    const declared = headers.has('content-encoding') ? null : headers.get('content-length');
    if (!body || (declared !== null && Number(declared) <= MAX_MESSAGE_BYTES)) return response;

    const isEventStream = headers.get('content-type')?.startsWith('text/event-stream');
    let bytes = 0;
    const counter = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller) {
        const buffer = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
        bytes = isEventStream && EVENT_ENDS.some((end) => buffer.includes(end)) ? 0 : bytes + chunk.length;
        if (bytes <= MAX_MESSAGE_BYTES) return controller.enqueue(chunk);
        onOversized();
        controller.terminate();
      },
    });
    return new Response(body.pipeThrough(counter), { headers, status, statusText });
  };
}
