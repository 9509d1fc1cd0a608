import type {
  ConversationMessage,
  ConversationOwner,
  ConversationQuery,
  ConversationSummary,
  NewToken,
  Page,
  UiChat,
  UserToken,
  JsonObject,
} from '@gearbox/contracts';
import { parseJson } from '@gearbox/contracts/json-text';
import { idempotently, type StartOptions } from './runs';
import { type CallOptions, messagesOf, throwCutOff, type Transport } from './transport';

const pathOf = (id: string): string => `/v1/conversations/${encodeURIComponent(id)}`;

export class UsersClient {
  constructor(private readonly transport: Transport) {}

  /** A bearer key for one user's browser. */
  createToken(json: NewToken, options?: CallOptions): Promise<UserToken> {
    return this.transport.json('POST', '/v1/tokens', { ...options, json, isRepeatable: true });
  }

  /** Erases the user's runs, conversations, files and feedback. */
  erase(user: string, options?: CallOptions): Promise<void> {
    return this.transport.json('DELETE', `/v1/users/${encodeURIComponent(user)}`, { ...options, isRepeatable: true });
  }
}

/** With a user's token, no call needs `user` or `app`. */
export class ConversationsClient {
  constructor(private readonly transport: Transport) {}

  list(query: Partial<ConversationQuery> = {}, options?: CallOptions): Promise<Page<ConversationSummary>> {
    return this.transport.json('GET', '/v1/conversations', { ...options, query });
  }

  messages(
    id: string,
    query: Partial<ConversationQuery> = {},
    options?: CallOptions,
  ): Promise<Page<ConversationMessage>> {
    return this.transport.json('GET', `${pathOf(id)}/messages`, { ...options, query });
  }

  delete(id: string, query: ConversationOwner = {}, options?: CallOptions): Promise<void> {
    return this.transport.json('DELETE', pathOf(id), { ...options, query });
  }

  /** Sends a message and gives its run's id. Unlike `chat`, its answer outlives the connection: follow it with `runs.events`. */
  async send(app: string, json: UiChat, options: StartOptions = {}): Promise<string> {
    const path = `/v1/apps/${encodeURIComponent(app)}/chat`;
    const { headers, body } = await this.transport.send('POST', path, { json, ...idempotently(options) });
    await body?.cancel().catch(() => {});
    return headers.get('gearbox-run-id') as string;
  }

  /** The chunks of the AI SDK's UI message stream. Leaving the loop cancels the run. */
  async *chat(app: string, json: UiChat, options?: CallOptions): AsyncGenerator<JsonObject> {
    const response = await this.transport.send('POST', `/v1/apps/${encodeURIComponent(app)}/chat`, {
      ...options,
      json,
    });
    for await (const { data } of messagesOf(response)) {
      if (data === '[DONE]') return;
      yield parseJson(data) as JsonObject;
    }
    throwCutOff(options);
  }
}
