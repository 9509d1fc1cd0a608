import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { startWireServer, type WireRequest } from './wire-server';

export interface Replay {
  /** Each piece is sent as a write of its own. A number is a pause of so many milliseconds. */
  pieces: (string | Buffer | number)[];
  status?: number;
  headers?: Record<string, string>;
  /** Leaves the response open after the pieces. */
  hangs?: boolean;
  /** Closes the connection after the pieces, without ending the response. */
  breaks?: boolean;
}

/** Server-sent events, named after their `type` where they have one. */
export const sse = (...events: object[]): Replay => ({
  pieces: events.map(
    (event) => `${'type' in event ? `event: ${String(event.type)}\n` : ''}data: ${JSON.stringify(event)}\n\n`,
  ),
});

export const json = (status: number, body: unknown, headers = {}): Replay => ({
  status,
  headers: { 'content-type': 'application/json', ...headers },
  pieces: [JSON.stringify(body)],
});

/** A vendor of any protocol: it answers every request with the bytes that it is given, or that a function of the body gives. */
export async function startReplayServer() {
  const script = {
    requests: [] as WireRequest<Record<string, unknown>>[],
    replay: { pieces: [] } as Replay | ((body: Record<string, unknown>) => Replay),
  };
  const server = await startWireServer<Record<string, unknown>>(async (request, response) => {
    script.requests.push(request);
    const {
      pieces,
      status = 200,
      headers,
      hangs,
      breaks,
    } = typeof script.replay === 'function' ? script.replay(request.body) : script.replay;
    response.writeHead(status, { 'content-type': 'text/event-stream', ...headers }).flushHeaders();
    for (const piece of pieces) {
      if (typeof piece === 'number') await sleep(piece);
      else response.write(piece);
      await nextTurn();
    }
    if (breaks) response.socket?.end();
    else if (!hangs) response.end();
  });
  return Object.assign(script, server);
}
