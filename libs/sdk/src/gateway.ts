import type { EmbeddingList, EmbeddingRequest, JsonObject } from '@gearbox/contracts';
import { parseJson } from '@gearbox/contracts/json-text';
import { idempotently, type StartOptions } from './runs';
import { type CallOptions, messagesOf, throwCutOff, type Transport } from './transport';

export type ChatProtocol = 'chat/completions' | 'responses' | 'messages';

const CLOSING_EVENT = /^(message_stop|response\.(completed|incomplete|failed))$/;

/** Models in their vendors' protocols. The vendors' own clients work too, and have the types of the chat bodies. */
export class GatewayClient {
  constructor(private readonly transport: Transport) {}

  embed(json: Omit<EmbeddingRequest, 'encoding_format'>, options: StartOptions = {}): Promise<EmbeddingList> {
    return this.transport.json('POST', '/v1/embeddings', { json, ...idempotently(options) });
  }

  chat<Answer = JsonObject>(protocol: ChatProtocol, body: object, options: StartOptions = {}): Promise<Answer> {
    return this.transport.json('POST', `/v1/${protocol}`, {
      json: { ...body, stream: false },
      ...idempotently(options),
    });
  }

  /** The protocol's own events, an error among them. Leaving the loop cancels the answer. */
  async *stream<Event = JsonObject>(
    protocol: ChatProtocol,
    body: object,
    options?: CallOptions,
  ): AsyncGenerator<Event> {
    const response = await this.transport.send('POST', `/v1/${protocol}`, {
      ...options,
      json: { ...body, stream: true },
    });
    let hasFailed = false;
    for await (const { event = '', data } of messagesOf(response)) {
      if (data === '[DONE]') return;
      const parsed = parseJson(data) as JsonObject;
      hasFailed ||= 'error' in parsed;
      yield parsed as Event;
      if (CLOSING_EVENT.test(event)) return;
    }
    if (!hasFailed) throwCutOff(options);
  }
}
