import type { Settings } from '../settings';
import type { BlobStore } from './blob-store';
import { FolderBlobStore } from './folder-blob-store';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export type { BlobStore };
export { FolderBlobStore };

export function openBlobStore({ GEARBOX_BLOB_URL, GEARBOX_DATA_DIR }: Settings): Promise<BlobStore> {
  return Promise.resolve(
    new FolderBlobStore(GEARBOX_BLOB_URL ? fileURLToPath(GEARBOX_BLOB_URL) : join(GEARBOX_DATA_DIR, 'blobs')),
  );
}
