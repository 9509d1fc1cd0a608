import { NoSuchKey, paginateListObjectsV2, S3, type S3ClientConfig } from '@aws-sdk/client-s3';
import { storageFailed } from '../storage-error';
import type { BlobStore } from './blob-store';

// The SDK's notice is about releases after the pinned one, and would break the log's JSON lines.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
// The SDK reads these by itself, and would sign with the line break that `echo` leaves in a Secret.
for (const name of ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN'])
  process.env[name] &&= process.env[name].trim();

export class S3BlobStore implements BlobStore {
  private readonly client: S3;
  private readonly bucket: string;
  private readonly prefix: string;

  /** @param url `s3://BUCKET` or `s3://BUCKET/PREFIX` */
  constructor(url: URL, config: S3ClientConfig) {
    this.bucket = url.hostname;
    this.prefix = `${decodeURIComponent(url.pathname).replace(/\/+$/, '')}/`.slice(1);
    this.client = new S3({
      // A server of one's own seldom has a DNS name for each bucket, and may not know the SDK's newer checksums.
      forcePathStyle: config.endpoint !== undefined,
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      // The SDK would wait for ever. Waiting for a free socket counts as connecting.
      requestHandler: { connectionTimeout: 30_000, socketTimeout: 30_000 },
      ...config,
    });
  }

  async put(key: string, bytes: Uint8Array | string): Promise<void> {
    const Body = typeof bytes === 'string' ? Buffer.from(bytes) : bytes;
    await this.client.putObject({ Bucket: this.bucket, Key: this.prefix + key, Body }).catch(storageFailed);
  }

  async get(key: string): Promise<Buffer | undefined> {
    try {
      const { Body } = await this.client.getObject({ Bucket: this.bucket, Key: this.prefix + key });
      const bytes = await Body!.transformToByteArray();
      return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    } catch (error) {
      if (error instanceof NoSuchKey) return undefined;
      return storageFailed(error);
    }
  }

  remove(key: string): Promise<void> {
    return this.erase(key).catch(storageFailed);
  }

  /** One object at a time, as DeleteObjects demands a checksum that not every server accepts. */
  private async erase(key: string): Promise<void> {
    const { client, bucket: Bucket } = this;
    const pages = paginateListObjectsV2({ client, pageSize: 100 }, { Bucket, Prefix: `${this.prefix}${key}/` });
    for await (const { Contents = [] } of pages)
      await Promise.all(Contents.map(({ Key }) => client.deleteObject({ Bucket, Key })));
    await client.deleteObject({ Bucket, Key: this.prefix + key });
  }
}
