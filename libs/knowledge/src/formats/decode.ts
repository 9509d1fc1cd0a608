import { refusal } from './refusal';

export const charsetOf = (contentType: string): string | undefined =>
  /;\s*charset="?([^\s";]+)/i.exec(contentType)?.[1];

/** Refuses bytes that are not text in the given encoding, rather than index them garbled. */
export function decodeText(bytes: Uint8Array, encoding = 'utf-8'): string {
  let text: string;
  try {
    const decoder = new TextDecoder(encoding, { fatal: true });
    // Outside a stream, some releases of Node read windows-1252 as Latin-1, and lose its quotes and dashes.
    text = decoder.decode(bytes, { stream: true }) + decoder.decode();
  } catch (cause) {
    throw refusal(
      `The file is not text in the ${encoding} encoding. Save it as UTF-8, or name its encoding in the Content-Type, as in "text/plain; charset=gbk".`,
      cause,
    );
  }
  if (text.includes('\0')) throw refusal(`The file holds NUL bytes: it is binary, or its encoding is not ${encoding}.`);
  return text;
}
