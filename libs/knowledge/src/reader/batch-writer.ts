import { BATCH_CHUNKS, type BatchPart, type DocumentRecord, type UploadFiles } from '../store/upload-files';
import type { Chunk } from '../text/chunker';

/** Packs chunks into batches. A document is split only if it is too long for one, and then shares none. */
export class BatchWriter {
  readonly documents: DocumentRecord[] = [];
  /** The number of chunks in each batch written. */
  readonly sizes: number[] = [];
  private parts: BatchPart[] = [];
  private filled = 0;

  constructor(private readonly files: UploadFiles) {}

  async add(record: DocumentRecord, chunks: Chunk[]): Promise<void> {
    const room = Math.max(1, chunks.length);
    if (this.filled + room > BATCH_CHUNKS) await this.flush();
    const batches = Array.from({ length: Math.ceil(room / BATCH_CHUNKS) }, (_, at) => this.sizes.length + at);
    const document = { ...record, chunks: chunks.length, batches };
    this.documents.push(document);
    for (let first = 0; first < room; first += BATCH_CHUNKS) {
      this.parts.push({ document, first, chunks: chunks.slice(first, first + BATCH_CHUNKS) });
      this.filled += Math.min(room - first, BATCH_CHUNKS);
      if (batches.length > 1) await this.flush();
    }
  }

  async flush(): Promise<void> {
    if (this.parts.length === 0) return;
    await this.files.putBatch(this.sizes.length, this.parts);
    this.sizes.push(this.filled);
    this.parts = [];
    this.filled = 0;
  }
}
