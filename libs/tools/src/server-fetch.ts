import { unwrapIntegersInText } from '@gearbox/contracts';
import { type BodyMapper, type BodySource, mapBody, type ResultReading, wrappingIntegers } from '@gearbox/platform';
import { setMaxListeners } from 'node:events';
import { STATUS_CODES } from 'node:http';
import type { Readable } from 'node:stream';
import { type Dispatcher, request } from 'undici';
import { MAX_MESSAGE_BYTES } from './faults';
import { unpacked } from './unpacked';

const EVENT_ENDS = ['\n\n', '\r\n\r\n'];
const STATUSES_WITHOUT_BODY = [204, 205, 304];

export interface ServerLink {
  dispatcher: Dispatcher;
  origin: string;
  /** By lower-case name, for that origin alone. */
  credentials: Record<string, string>;
  startReading(): ResultReading;
  onOversized(): void;
}

function sourceOf(plain: Readable): BodySource {
  const chunks = plain[Symbol.asyncIterator]() as AsyncIterator<Uint8Array, undefined>;
  return {
    read: () => chunks.next(),
    cancel: () => Promise.resolve(void plain.destroy()),
  };
}

/** Reads a large message in its turn, and stops at one past the limit. In an event stream, each event is one message. */
function bounding(link: ServerLink, isEventStream: boolean, next: BodyMapper | undefined): BodyMapper {
  const reading = link.startReading();
  let bytes = 0;
  return {
    async chunk(chunk) {
      const buffer = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
      bytes = isEventStream && EVENT_ENDS.some((end) => buffer.includes(end)) ? 0 : bytes + chunk.length;
      if (bytes === 0) reading.end();
      else await reading.reach(bytes);
      if (bytes <= MAX_MESSAGE_BYTES) return next ? next.chunk(chunk) : chunk;
      link.onOversized();
      return null;
    },
    end() {
      reading.end();
      return next?.end();
    },
  };
}

/**
 * The `fetch` of the MCP SDK, which sends only text and follows redirects by itself. A real `fetch` would be a quarter of a
 * tool step. Like `exactFetch`, it takes and gives long integers wrapped, which MCP repeats in headers too.
 */
export function serverFetch(link: ServerLink): typeof fetch {
  return async (address, { method = 'GET', headers: given, body: text, signal } = {}) => {
    const url = new URL(address as string | URL);
    // A proxy that compresses an event stream may hold its events back.
    const sent: Record<string, string> = { 'user-agent': 'gearbox', 'accept-encoding': 'identity' };
    for (const [name, value] of given instanceof Headers ? given : new Headers(given))
      sent[name] = unwrapIntegersInText(value);
    // The older transport has one signal for all its calls.
    if (signal) setMaxListeners(0, signal);
    const response = await request(url, {
      dispatcher: link.dispatcher,
      method,
      headers: url.origin === link.origin ? Object.assign(sent, link.credentials) : sent,
      body: typeof text === 'string' ? unwrapIntegersInText(text) : undefined,
      signal,
    });
    const { statusCode: status, headers } = response;
    const source = sourceOf(unpacked(response, { mayBeCut: true }));
    try {
      const init = { status, statusText: STATUS_CODES[status], headers: headers as Record<string, string> };
      if (STATUSES_WITHOUT_BODY.includes(status)) return await source.cancel().then(() => new Response(null, init));
      const isEventStream = String(headers['content-type']).startsWith('text/event-stream');
      const mapper = bounding(link, isEventStream, status < 300 ? wrappingIntegers() : undefined);
      return new Response(mapBody(source, mapper), init);
    } catch (error) {
      // A status or a header that no `Response` can hold.
      await source.cancel();
      throw error;
    }
  };
}
