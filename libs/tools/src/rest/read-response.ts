import { charsetOf, decodeWhole, type Json, LIMITS, nestsTooDeep, parseJson } from '@gearbox/contracts';
import type { ResultReading } from '@gearbox/platform';
import { TextDecoder } from 'node:util';
import type { Dispatcher } from 'undici';
import { parseIfJson } from '../content';
import { Fault } from '../faults';
import { failedAsEmpty, unpacked } from '../unpacked';

const TEXT_TYPE = /^text\/|^[^;]*[/+](json|xml)\s*(;|$)/i;

/** Stops reading once it has more than `limit` bytes. */
export async function bytesOf(
  response: Dispatcher.ResponseData,
  limit: number,
  reading?: ResultReading,
): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  const plain = unpacked(response);
  try {
    for await (const chunk of plain as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      if ((length += chunk.length) > limit) break;
      await reading?.reach(length);
    }
  } catch (error) {
    if (!failedAsEmpty(plain)) throw error;
  }
  return Buffer.concat(chunks);
}

/** Without a charset that is known, such as "utf8mb4", only UTF-8 can be told. */
function decoderFor(contentType: string, fatal: boolean): TextDecoder {
  try {
    const charset = charsetOf(contentType);
    return new TextDecoder(charset, { fatal: fatal || charset === undefined });
  } catch {
    return new TextDecoder('utf-8', { fatal: true });
  }
}

/** Some servers add a charset to every type, so an answer that is not called text must prove to be. */
function textOf(bytes: Buffer, contentType: string): string | undefined {
  const isCalledText = TEXT_TYPE.test(contentType);
  try {
    const text = decodeWhole(decoderFor(contentType, !isCalledText), bytes);
    return isCalledText || !text.includes('\0') ? text : undefined;
  } catch {
    return undefined;
  }
}

function parsed(text: string, contentType: string): Json {
  if (!/[/+]json\s*(;|$)/i.test(contentType)) return parseIfJson(text);
  try {
    return parseJson(text) as Json;
  } catch {
    return text;
  }
}

/** A call that has run is not failed for the form of its answer, only for its size. */
export async function outputOfResponse(response: Dispatcher.ResponseData, reading: ResultReading): Promise<Json> {
  const bytes = await bytesOf(response, LIMITS.toolResultBytes, reading).finally(() => reading.end());
  if (bytes.length > LIMITS.toolResultBytes) throw new Fault('oversized', 'too large');
  if (bytes.length === 0) return null;
  const contentType = String(response.headers['content-type'] ?? 'application/octet-stream');
  const text = textOf(bytes, contentType);
  if (text === undefined) return { media_type: contentType, base64: bytes.toString('base64') };
  const output = parsed(text, contentType);
  return nestsTooDeep(output) ? text : output;
}
