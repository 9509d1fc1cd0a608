import type { StoredFile, UploadQuery } from '@gearbox/contracts';
import type { CallOptions, Transport } from './transport';

const pathOf = (id: string): string => `/v1/files/${encodeURIComponent(id)}`;

export class FilesClient {
  constructor(private readonly transport: Transport) {}

  /** Its `id` goes in a run's `attachments`. */
  upload(body: NonNullable<RequestInit['body']>, query: UploadQuery = {}, options?: CallOptions): Promise<StoredFile> {
    const headers = { 'content-type': 'application/octet-stream' };
    return this.transport.json('POST', '/v1/files', { ...options, query, headers, body });
  }

  download(id: string, options?: CallOptions): Promise<Blob> {
    return this.transport.blob(pathOf(id), options);
  }

  delete(id: string, options?: CallOptions): Promise<void> {
    return this.transport.json('DELETE', pathOf(id), options);
  }
}
