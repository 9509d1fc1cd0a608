import type { UploadInput } from '@gearbox/contracts';
import type { DocumentRecord } from './upload-files';

export type Description = Pick<DocumentRecord, 'id'> & {
  [Field in 'title' | 'url' | 'groups' | 'sha256']?: DocumentRecord[Field] | null;
};

/** A document as it is known before it is chunked. */
export function newRecord(
  { id, title, url, groups, sha256 }: Description,
  { version }: UploadInput,
  runId: string,
): DocumentRecord {
  const known = { id, title: title || id, url: url || null, groups: groups ?? [], sha256: sha256 ?? null };
  return { ...known, version, runId, updatedAt: new Date().toISOString(), chunks: 0, batches: [] };
}
