import { pipeline, type Readable, type Transform } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import type { Dispatcher } from 'undici';

// Like `fetch`, these take a body that is empty, as that of HEAD or a 204, or that lacks its trailer.
const unzip = (): Transform => createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
const UNPACKERS = new Map([
  ['gzip', unzip],
  ['x-gzip', unzip],
  ['deflate', unzip],
  ['br', () => createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH })],
]);

/** Some services, and stores of packed files, compress whether or not they are asked to. An error reaches whoever reads the result. */
export function unpacked({ headers, body }: Dispatcher.ResponseData): Readable {
  const unpacker = UNPACKERS.get(String(headers['content-encoding']).toLowerCase());
  return unpacker ? pipeline(body, unpacker(), () => {}) : body.on('error', () => {});
}
