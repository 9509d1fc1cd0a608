import type {
  DocumentChunk,
  DocumentLine,
  IndexStatus,
  JsonObject,
  KnowledgeDocument,
  KnowledgeDocumentVersion,
  Page,
  PageQuery,
  Run,
  SearchRequest,
  SearchResult,
} from '@gearbox/contracts';
import { stringifyJson } from '@gearbox/contracts/json-text';
import { idempotently, type StartOptions } from './runs';
import type { CallOptions, Transport } from './transport';

/** A new version keeps the `title`, `url`, `groups` and `metadata` that are left out. An empty one clears it. */
export interface UploadOptions extends StartOptions {
  title?: string;
  url?: string;
  groups?: string[];
  metadata?: JsonObject;
  /** Where the file came from, such as a folder. The next version does not keep it. */
  source?: string;
  /** Needed when the id has no extension that names the format. */
  contentType?: string;
  /** The encoding of text that is not UTF-8 and has no byte order mark, such as `shift_jis`. */
  charset?: string;
}

const typeHeader = (type: string, charset?: string): Record<string, string> => ({
  'content-type': charset ? `${type}; charset=${charset}` : type,
});

/** One knowledge base. Uploads resolve with their run as soon as it is accepted; `runs.wait` gives its end. */
export class KnowledgeClient {
  private readonly path: string;

  constructor(
    private readonly transport: Transport,
    name: string,
  ) {
    this.path = `/v1/knowledge-bases/${encodeURIComponent(name)}`;
  }

  upload(id: string, content: string | Uint8Array | Blob, options: UploadOptions = {}): Promise<Run> {
    const { title, url, groups, metadata, source, charset } = options;
    const blobType = content instanceof Blob ? content.type : '';
    const type = options.contentType || (charset && (blobType || 'text/plain'));
    return this.transport.json('PUT', this.documentPath(id), {
      ...idempotently(options, type ? typeHeader(type, charset) : {}),
      body: content as RequestInit['body'],
      query: { title, url, source, groups: groups?.join(','), metadata: metadata && stringifyJson(metadata) },
    });
  }

  /** Many plain-text documents in one run: objects, or the bytes of an NDJSON file. */
  uploadLines(
    lines: DocumentLine[] | Uint8Array,
    options: StartOptions & Pick<UploadOptions, 'charset'> = {},
  ): Promise<Run> {
    const body = Array.isArray(lines)
      ? lines.map((line) => stringifyJson(line)).join('\n')
      : (lines as RequestInit['body']);
    return this.transport.json('POST', `${this.path}/documents`, {
      ...idempotently(options, typeHeader('application/x-ndjson', options.charset)),
      body,
    });
  }

  documents(query: Partial<PageQuery> = {}, options?: CallOptions): Promise<Page<KnowledgeDocument>> {
    return this.transport.json('GET', `${this.path}/documents`, { ...options, query });
  }

  document(id: string, options?: CallOptions): Promise<KnowledgeDocument> {
    return this.transport.json('GET', this.documentPath(id), options);
  }

  /** The last five, newest first. */
  versions(id: string, options?: CallOptions): Promise<Page<KnowledgeDocumentVersion>> {
    return this.transport.json('GET', `${this.documentPath(id)}/versions`, options);
  }

  /** Makes a new version that is a copy of an earlier one. */
  restore(id: string, version: number, options: StartOptions = {}): Promise<Run> {
    return this.transport.json('POST', `${this.documentPath(id)}/restore`, {
      ...idempotently(options),
      json: { version },
    });
  }

  chunks(id: string, query: Partial<PageQuery> = {}, options?: CallOptions): Promise<Page<DocumentChunk>> {
    return this.transport.json('GET', `${this.documentPath(id)}/chunks`, { ...options, query });
  }

  /** A picture, by one of the paths in a chunk's `images`. */
  async image(path: string, options?: CallOptions): Promise<Blob> {
    if (!path.startsWith(`${this.path}/documents/`)) throw new Error(`"${path}" is no picture of this knowledge base.`);
    return this.transport.blob(path, options);
  }

  delete(id: string, options?: CallOptions): Promise<void> {
    return this.transport.json('DELETE', this.documentPath(id), options);
  }

  search(json: SearchRequest, options?: CallOptions): Promise<SearchResult> {
    return this.transport.json('POST', `${this.path}/search`, { ...options, json });
  }

  index(options?: CallOptions): Promise<IndexStatus> {
    return this.transport.json('GET', `${this.path}/index`, options);
  }

  rebuild(options: StartOptions = {}): Promise<Run> {
    return this.transport.json('POST', `${this.path}/rebuild`, idempotently(options));
  }

  private documentPath(id: string): string {
    return `${this.path}/documents/${encodeURIComponent(id)}`;
  }
}
