import { unwrapIntegersInText, wrapIntegersInText } from '@gearbox/contracts';
import { type BodyMapper, mapBody } from './map-body';

const LINE = /[^\r\n]+/g;
/** The fields of an event stream that hold no JSON. */
const OTHER_FIELD = /^(id|event|retry)?:/;

const wrapLine = (line: string): string => (OTHER_FIELD.test(line) ? line : wrapIntegersInText(line));

/** Wraps the long integers of a response. A JSON string never spans lines, so JSON and event streams alike go a line at a time. */
export function wrappingIntegers(): BodyMapper {
  const decoder = new TextDecoder();
  let partial = '';
  const bytesOf = (lines: string): Buffer => Buffer.from(lines.replace(LINE, wrapLine));
  return {
    chunk(bytes) {
      const text = decoder.decode(bytes, { stream: true });
      const end = Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1;
      const lines = end > 0 ? partial + text.slice(0, end) : '';
      partial = end > 0 ? text.slice(end) : partial + text;
      return bytesOf(lines);
    },
    end: () => bytesOf(partial + decoder.decode()),
  };
}

/**
 * A `fetch` for an SDK that reads and writes JSON by itself, and would round long integers. Hand the SDK values from
 * `wrapIntegers`, and pass what it returns through `unwrapIntegers`.
 */
export function exactFetch(fetch: typeof globalThis.fetch): typeof globalThis.fetch {
  return async (url, init) => {
    const body = typeof init?.body === 'string' ? unwrapIntegersInText(init.body) : init?.body;
    const response = await fetch(url, { ...init, body });
    if (!response.ok || !response.body) return response;
    return new Response(mapBody(response.body.getReader(), wrappingIntegers()), response);
  };
}
