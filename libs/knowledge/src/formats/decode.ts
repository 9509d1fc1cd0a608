import { decodeWhole, markedEncodingOf } from '@gearbox/contracts';
import { refusal } from './refusal';

const ADVICE =
  'Save it as UTF-8, or name its encoding (such as windows-1252, gbk or shift_jis): in the Content-Type, as in "text/plain; charset=gbk", with --charset in "gearbox ingest", or under "Encoding" in the console.';

/** A byte order mark outranks the encoding given. Bytes that do not fit it are refused, rather than indexed garbled. */
export function decodeText(bytes: Buffer, given = 'utf-8', advice = ADVICE): string {
  const encoding = markedEncodingOf(bytes) ?? given;
  let text: string;
  try {
    text = decodeWhole(new TextDecoder(encoding, { fatal: true }), bytes);
  } catch (cause) {
    const isUnknown = cause instanceof RangeError;
    throw refusal(
      `${isUnknown ? `There is no encoding "${encoding}"` : `The file is not text in the ${encoding} encoding`}. ${advice}`,
      cause,
    );
  }
  if (text.includes('\0'))
    throw refusal(`The file holds NUL bytes: it is binary, or its encoding is not ${encoding}. ${advice}`);
  return text;
}
