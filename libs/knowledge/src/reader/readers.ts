import { GearboxError } from '@gearbox/contracts';
import { type Settings, StorageError } from '@gearbox/platform';
import { type ChildProcess, fork } from 'node:child_process';
import { compiledPath } from '../compiled-path';
import { refusal } from '../formats/refusal';
import type { UploadFiles } from '../store/upload-files';
import type { ReaderReply, ReaderRequest } from './reader-main';
import type { Tasks } from './tasks';

const IDLE_MS = 30_000;

/**
 * Child processes that parse, chunk and run OCR, one task each at a time. A file that takes too long or too much
 * memory ends its own reader and nothing else.
 */
export class Readers {
  private readonly idle = new Map<ChildProcess, NodeJS.Timeout>();
  private readonly maxBytes: number;

  /** @param mark the blob store's */
  constructor(
    private readonly settings: Settings,
    private readonly mark?: string,
  ) {
    this.maxBytes = settings.GEARBOX_PARSE_MEMORY_MB * 2 ** 20;
  }

  async run<Task extends keyof Tasks>(
    task: Task,
    { folder }: Pick<UploadFiles, 'folder'>,
    argument: Parameters<Tasks[Task]>[1],
    signal: AbortSignal,
  ): Promise<Awaited<ReturnType<Tasks[Task]>>> {
    signal.throwIfAborted();
    const reader = this.take();
    const { result, error, storageFault, residentBytes } = await this.ask(
      reader,
      { settings: this.settings, mark: this.mark, folder, task, argument },
      signal,
    );
    // A reader that has grown would leave the next file less than its share.
    if (residentBytes > this.maxBytes / 2) reader.kill('SIGKILL');
    else this.rest(reader);
    if (storageFault) throw new StorageError(storageFault);
    if (error) throw error.code ? new GearboxError(error.code, error.message) : new Error(error.message);
    return result as Awaited<ReturnType<Tasks[Task]>>;
  }

  private ask(reader: ChildProcess, request: ReaderRequest, signal: AbortSignal): Promise<ReaderReply> {
    const { GEARBOX_PARSE_SECONDS: seconds, GEARBOX_PARSE_MEMORY_MB: megabytes } = this.settings;
    return new Promise((resolve, reject) => {
      const stopListening = (): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', onAbort);
        reader.off('exit', onExit).off('error', fail).off('message', onReply);
      };
      const fail = (error: Error): void => {
        stopListening();
        reader.kill('SIGKILL');
        reject(error);
      };
      const onReply = (reply: ReaderReply): void => {
        stopListening();
        resolve(reply);
      };
      const onAbort = (): void => fail(signal.reason as Error);
      const onExit = (code: number | null, cause: NodeJS.Signals | null): void => {
        // The decoder of pictures dies of some broken ones, and would again.
        if (cause === 'SIGSEGV') return fail(refusal('The file is damaged.'));
        fail(
          cause === 'SIGKILL' || cause === 'SIGABRT'
            ? new GearboxError(
                'limit_exceeded',
                `Reading the file took more than ${megabytes} MB of memory (GEARBOX_PARSE_MEMORY_MB).`,
              )
            : new GearboxError(
                'worker_crashed',
                `The process reading the file ended with ${cause ?? `code ${code}`}.`,
                { passing: true },
              ),
        );
      };
      const timer = setTimeout(() => {
        fail(
          new GearboxError(
            'limit_exceeded',
            `Reading the file took more than ${seconds} seconds (GEARBOX_PARSE_SECONDS).`,
          ),
        );
      }, seconds * 1000);
      signal.addEventListener('abort', onAbort);
      reader.on('exit', onExit).on('error', fail).on('message', onReply).send(request);
    });
  }

  private take(): ChildProcess {
    const rested = [...this.idle.keys()].at(-1);
    if (rested) {
      this.forget(rested);
      return rested;
    }
    const reader = fork(compiledPath('reader/reader-main'), [String(this.maxBytes)], {
      // The collector works harder as the heap nears its own limit, which keeps mere garbage from meeting the cap.
      execArgv: [`--max-old-space-size=${Math.floor(this.settings.GEARBOX_PARSE_MEMORY_MB * 0.7)}`],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    reader.on('exit', () => this.forget(reader)).on('error', () => this.forget(reader));
    reader.unref();
    reader.channel?.unref();
    return reader;
  }

  private rest(reader: ChildProcess): void {
    const retire = (): void => {
      this.forget(reader);
      reader.kill('SIGKILL');
    };
    this.idle.set(reader, setTimeout(retire, IDLE_MS).unref());
  }

  private forget(reader: ChildProcess): void {
    clearTimeout(this.idle.get(reader));
    this.idle.delete(reader);
  }
}
