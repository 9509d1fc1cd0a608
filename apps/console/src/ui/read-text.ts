import { markedEncodingOf } from '@gearbox/contracts/charsets';
import { t } from '../i18n/t';

/** `file.text()` would replace what it cannot decode, and say nothing. */
export async function readText(file: File): Promise<string> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  try {
    return new TextDecoder(markedEncodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    throw new Error(t('{name} is not UTF-8 text. Save it as UTF-8.', { name: file.name }));
  }
}
