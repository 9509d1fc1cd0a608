import type { Key, NewKey, Page, PageQuery } from '@gearbox/contracts';
import type { CallOptions, Transport } from './transport';

export class KeysClient {
  constructor(private readonly transport: Transport) {}

  /** `key` is shown this once. */
  create(json: NewKey, options?: CallOptions): Promise<Key & { key: string }> {
    return this.transport.json('POST', '/v1/keys', { ...options, json });
  }

  list(query: Partial<PageQuery> = {}, options?: CallOptions): Promise<Page<Key>> {
    return this.transport.json('GET', '/v1/keys', { ...options, query });
  }

  revoke(id: string, options?: CallOptions): Promise<void> {
    return this.transport.json('DELETE', `/v1/keys/${encodeURIComponent(id)}`, options);
  }
}
