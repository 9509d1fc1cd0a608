import { GearboxError, messageOf } from '@gearbox/contracts';
import { unzipSync } from 'fflate';
import mammoth from 'mammoth';
import { refusal } from './refusal';

const MAX_INFLATED_MB = 200;
/** Word keeps both an encrypted file and an old .doc in this container. */
const COMPOUND_FILE = 'd0cf11e0';

/** Trusts the sizes that the archive declares. One that lies meets the reader's memory cap. */
function checkInflatedSize(bytes: Buffer): void {
  let total = 0;
  unzipSync(bytes, {
    filter({ originalSize }) {
      total += originalSize;
      return false;
    },
  });
  if (total > MAX_INFLATED_MB * 2 ** 20) {
    throw new GearboxError('limit_exceeded', `The Word archive inflates past the limit of ${MAX_INFLATED_MB} MB.`);
  }
}

/** Pictures come out as data URLs. */
export async function docxToHtml(bytes: Buffer): Promise<string> {
  if (bytes.toString('hex', 0, 4) === COMPOUND_FILE) {
    throw refusal('The Word file is encrypted, or in the old .doc format. Save it as .docx without a password.');
  }
  try {
    checkInflatedSize(bytes);
    return (await mammoth.convertToHtml({ buffer: bytes }, { styleMap: ["p[style-name='Title'] => h1:fresh"] })).value;
  } catch (error) {
    if (error instanceof GearboxError) throw error;
    throw refusal(`The file is truncated, damaged or not a .docx: ${messageOf(error)}`, error);
  }
}
