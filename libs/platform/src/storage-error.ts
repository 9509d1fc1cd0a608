/** Redis, the history or the blob store failed. It says nothing about the run, so the work is tried again. */
export class StorageError extends Error {
  override readonly name = 'StorageError';

  constructor(cause: unknown) {
    super(`Storage failed: ${(cause as Error).message || (cause as Error).name}`, { cause });
  }
}

export function storageFailed(error: unknown): never {
  throw new StorageError(error);
}
