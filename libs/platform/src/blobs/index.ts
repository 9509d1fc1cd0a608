import type { Settings } from '../settings';
import type { BlobStore } from './blob-store';
import { FolderBlobStore } from './folder-blob-store';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export type { BlobStore };
export { FolderBlobStore };

export async function openBlobStore(settings: Settings): Promise<BlobStore> {
  const { GEARBOX_BLOB_URL, GEARBOX_DATA_DIR, AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, AWS_REGION } = settings;
  if (!GEARBOX_BLOB_URL) return new FolderBlobStore(join(GEARBOX_DATA_DIR, 'blobs'));
  const url = new URL(GEARBOX_BLOB_URL);
  if (url.protocol === 'file:') return new FolderBlobStore(fileURLToPath(url));
  const { S3BlobStore } = await import('./s3-blob-store');
  return new S3BlobStore(url, {
    endpoint: AWS_ENDPOINT_URL_S3 ?? AWS_ENDPOINT_URL,
    region: AWS_REGION,
    followRegionRedirects: true,
  });
}
