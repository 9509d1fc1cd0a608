/** Keys are paths of safe segments that Gearbox makes itself, such as hashes and ids: never a user's text. */
export interface BlobStore {
  /** Resolves once the bytes would survive a power cut. */
  put(key: string, bytes: Uint8Array | string): Promise<void>;
  get(key: string): Promise<Buffer | undefined>;
  /** Removes the blob at `key` and every blob under `key/`. */
  remove(key: string): Promise<void>;
}
