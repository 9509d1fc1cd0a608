import type { ServerResponse } from 'node:http';
import { startWireServer, type WireServer } from '../../test/doubles/wire-server';

export const chunk = (content: string): string =>
  `data: {"choices":[{"index":0,"delta":{"content":${JSON.stringify(content)}}}]}\n\n`;
export const ENDING =
  'data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}],"usage":{"prompt_tokens":10,"completion_tokens":5}}\n\ndata: [DONE]\n\n';

/** A vendor that keeps nothing and costs little, as it shares the machine with what is measured. */
export async function startLeanModel(
  answer = (response: ServerResponse): unknown => response.end(chunk('a short answer') + ENDING),
): Promise<WireServer & { url: string }> {
  const server = await startWireServer((_request, response) =>
    answer(response.writeHead(200, { 'content-type': 'text/event-stream' })),
  );
  return { ...server, url: `${server.origin}/v1` };
}
