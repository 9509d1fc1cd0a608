import { pipeline, type Readable, type Transform } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip, type Zlib } from 'node:zlib';
import type { Dispatcher } from 'undici';

const unzip = (mayBeCut: boolean): Transform => createUnzip(mayBeCut ? { finishFlush: constants.Z_SYNC_FLUSH } : {});
const UNPACKERS = new Map([
  ['gzip', unzip],
  ['x-gzip', unzip],
  ['deflate', unzip],
  ['br', (mayBeCut) => createBrotliDecompress(mayBeCut ? { finishFlush: constants.BROTLI_OPERATION_FLUSH } : {})],
]);

/**
 * Some services, and stores of packed files, compress whether or not they are asked to. An error reaches whoever reads the result.
 * @param mayBeCut for a reader that can itself tell a whole message from a part of one
 */
export function unpacked({ headers, body }: Dispatcher.ResponseData, { mayBeCut = false } = {}): Readable {
  const unpacker = UNPACKERS.get(String(headers['content-encoding']).toLowerCase());
  return unpacker ? pipeline(body, unpacker(mayBeCut), () => {}) : body.on('error', () => {});
}

/** An answer to HEAD, or a 204, may name an encoding and have no body. Unpacking then fails as if it were cut. */
export const failedAsEmpty = (plain: Readable): boolean =>
  (plain.errored as NodeJS.ErrnoException | null)?.code === 'Z_BUF_ERROR' &&
  (plain as Partial<Zlib>).bytesWritten === 0;
