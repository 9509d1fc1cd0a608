import {
  ProtocolErrorCode,
  type JSONRPCMessage,
  type RequestId,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';

/** Marks the error that stands in for an answer whose stream has ended. No server can forge it. */
export const STREAM_ENDED = Symbol('stream ended');

type SendOptions = Parameters<StreamableHTTPClientTransport['send']>[1];

/**
 * The SDK waits out the timeout when a request's stream breaks, and keeps a cancelled request's socket open for ever.
 * This fails the first at once and closes the second.
 */
export class HttpTransport extends StreamableHTTPClientTransport {
  private readonly streams = new Map<RequestId, AbortController>();

  override async send(message: JSONRPCMessage, options?: SendOptions): Promise<void> {
    if (!('method' in message) || options?.onRequestStreamEnd) return super.send(message, options);
    if (!('id' in message)) {
      if (message.method === 'notifications/cancelled') this.closeStream(message.params?.requestId as RequestId);
      return super.send(message, options);
    }
    const { id } = message;
    const stream = new AbortController();
    if (!options?.requestSignal) this.streams.set(id, stream);
    const onRequestStreamEnd = (): void => {
      this.streams.delete(id);
      // The client ignores this when the real answer came first.
      const error = { code: ProtocolErrorCode.InternalError, message: 'the connection broke', data: STREAM_ENDED };
      this.onmessage?.({ jsonrpc: '2.0', id, error });
    };
    try {
      await super.send(message, {
        ...options,
        requestSignal: options?.requestSignal ?? stream.signal,
        onRequestStreamEnd,
      });
    } catch (error) {
      this.streams.delete(id);
      throw error;
    }
  }

  /** An answer in plain JSON has no stream whose end would forget its request. */
  forgetAnswered(): void {
    const deliver = this.onmessage;
    this.onmessage = (message) => {
      if (!('method' in message)) this.streams.delete(message.id!);
      deliver?.(message);
    };
  }

  private closeStream(id: RequestId): void {
    this.streams.get(id)?.abort();
    this.streams.delete(id);
  }
}
