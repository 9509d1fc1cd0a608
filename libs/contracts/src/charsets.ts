const BYTE_ORDER_MARKS = { 'utf-8': [0xef, 0xbb, 0xbf], 'utf-16le': [0xff, 0xfe], 'utf-16be': [0xfe, 0xff] };

export const charsetOf = (contentType: string): string | undefined =>
  /;\s*charset="?([^\s";,]+)/i.exec(contentType)?.[1];

/** The encoding that a file's byte order mark names. */
export const markedEncodingOf = (bytes: Uint8Array): string | undefined =>
  Object.entries(BYTE_ORDER_MARKS).find(([, mark]) => mark.every((byte, index) => bytes[index] === byte))?.[0];

/** Outside a stream, some releases of Node read windows-1252 as Latin-1, and lose its quotes and dashes. */
export const decodeWhole = (decoder: InstanceType<typeof TextDecoder>, bytes: Uint8Array): string =>
  decoder.decode(bytes, { stream: true }) + decoder.decode();

/** UTF-8, or the UTF-16 with a byte order mark that Windows PowerShell saves. Other bytes throw `refusal`. */
export function decodeUnicode(bytes: Uint8Array, refusal = 'It is not UTF-8 text. Save it as UTF-8.'): string {
  try {
    return new TextDecoder(markedEncodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    throw new Error(refusal);
  }
}
