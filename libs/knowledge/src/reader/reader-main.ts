import { type ErrorCode, GearboxError, messageOf } from '@gearbox/contracts';
import { type BlobStore, openBlobStore, type Settings, StorageError } from '@gearbox/platform';
import { Worker } from 'node:worker_threads';
import { compiledPath } from '../compiled-path';
import { UploadFiles } from '../store/upload-files';
import { TASKS, type Tasks } from './tasks';

export interface ReaderRequest {
  settings: Settings;
  mark?: string;
  folder: string;
  task: keyof Tasks;
  argument: unknown;
}

export interface ReaderReply {
  result?: unknown;
  error?: { code?: ErrorCode; message: string };
  /** Why the blob store failed, if it did. */
  storageFault?: Error;
  residentBytes: number;
}

let blobs: Promise<BlobStore> | undefined;

async function answer({
  settings,
  mark,
  folder,
  task,
  argument,
}: ReaderRequest): Promise<Omit<ReaderReply, 'residentBytes'>> {
  try {
    const store = await (blobs ??= openBlobStore(settings));
    store.mark = mark;
    return { result: await TASKS[task](new UploadFiles(store, folder), argument as never) };
  } catch (error) {
    if (error instanceof StorageError) return { storageFault: new Error(messageOf(error.cause)) };
    if (error instanceof RangeError)
      return {
        error: {
          code: 'limit_exceeded',
          message: `The file is too large or nested too deeply to read: ${error.message}`,
        },
      };
    return { error: { code: error instanceof GearboxError ? error.code : undefined, message: messageOf(error) } };
  }
}

new Worker(compiledPath('reader/memory-watch'), {
  workerData: { maxBytes: Number(process.argv[2]), parentId: process.ppid },
}).unref();
process.on('disconnect', () => process.exit());
// Ctrl-C reaches the whole process group, and the worker may still want this task finished.
process.on('SIGINT', () => {});
process.on('message', (request: ReaderRequest) => {
  void answer(request).then((reply) => process.send?.({ ...reply, residentBytes: process.memoryUsage.rss() }));
});
