/**
 * Keys are paths of safe segments that Gearbox makes itself, such as hashes and ids: never a user's text. Every failure is a
 * `StorageError`.
 */
export interface BlobStore {
  /** A blob that is known to be there. A folder that lacks it is away, not empty. */
  mark?: string;
  /** Resolves once the bytes would survive a power cut. */
  put(key: string, bytes: Uint8Array | string): Promise<void>;
  get(key: string): Promise<Buffer | undefined>;
  /** Removes the blob at `key` and every blob under `key/`. */
  remove(key: string): Promise<void>;
}
