import type { Hit, Run } from '@gearbox/contracts';
import type { Api } from './api';

/** One knowledge base, over plain HTTP. */
export class TestBase {
  readonly path: string;

  constructor(
    readonly api: Api,
    name = 'kb',
  ) {
    this.path = `/v1/knowledge-bases/${name}`;
  }

  async define(definition: object = {}) {
    await this.api.put(this.path, definition);
    return this;
  }

  documentPath(id: string) {
    return `${this.path}/documents/${encodeURIComponent(id)}`;
  }

  /** Resolves as soon as the ingestion is accepted. */
  send(id: string, content: string | Buffer, query = ''): Promise<Run> {
    return this.api.put(`${this.documentPath(id)}?${query}`, content);
  }

  upload(id: string, content: string | Buffer, query = '') {
    return this.send(id, content, `wait=50&${query}`);
  }

  uploadLines(lines: object[], waitSeconds = 50): Promise<Run> {
    return this.api.post(
      `${this.path}/documents?wait=${waitSeconds}`,
      lines.map((line) => JSON.stringify(line)).join('\n'),
    );
  }

  document(id: string) {
    return this.api.get(this.documentPath(id));
  }

  search(q: string, top_k?: number): Promise<{ hits: Hit[]; warnings?: string[] }> {
    return this.api.post(`${this.path}/search`, { q, top_k });
  }

  /** The document of each hit. */
  async find(q: string, top_k?: number) {
    return (await this.search(q, top_k)).hits.map(({ document_id }) => document_id);
  }
}
