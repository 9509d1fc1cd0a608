import { decodeUnicode } from '@gearbox/contracts/charsets';
import { t } from '../i18n/t';

/** `file.text()` would replace what it cannot decode, and say nothing. */
export async function readText(file: File): Promise<string> {
  const refusal = t('{name} is not UTF-8 text. Save it as UTF-8.', { name: file.name });
  return decodeUnicode(new Uint8Array(await file.arrayBuffer()), refusal);
}
