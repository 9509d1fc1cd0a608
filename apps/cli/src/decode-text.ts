import { markedEncodingOf } from '@gearbox/contracts/charsets';

/** Windows PowerShell saves text as UTF-16, with a byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  try {
    return new TextDecoder(markedEncodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    throw new Error('It is not UTF-8 text. Save it as UTF-8.');
  }
}
