import { charsetOf, type UploadInput } from '@gearbox/contracts';
import type { DocumentRecord } from './upload-files';

/** What an upload says of a document. A field that is null or absent is not named. */
export type Description = Pick<DocumentRecord, 'id'> & {
  [Field in 'title' | 'url' | 'groups' | 'metadata' | 'sha256' | 'source']?: DocumentRecord[Field] | null;
};

/** A document as it is known before it is chunked. */
export function newRecord(
  { id, title, url, groups, metadata, sha256, source }: Description,
  { version, content_type }: UploadInput,
  runId: string,
): DocumentRecord {
  return {
    id,
    title: title || id,
    isTitleNamed: Boolean(title),
    url: url || null,
    groups: groups ?? [],
    metadata: metadata && Object.keys(metadata).length > 0 ? metadata : undefined,
    sha256: sha256 ?? null,
    source: source ?? undefined,
    charset: charsetOf(content_type),
    version,
    runId,
    updatedAt: new Date().toISOString(),
    chunks: 0,
    batches: [],
  };
}
