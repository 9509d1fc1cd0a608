import { existsSync } from 'node:fs';
import { resolve } from 'node:path';

/** Public test data that lives beside the checkout, not in it. */
export const SHARED_DATA = resolve(__dirname, '../../../shared/data');

/** `describe`, skipped with a printed reason where the data is absent. Read the data inside tests and hooks only. */
export function describeWithSharedData(name: string, body: () => void) {
  if (existsSync(SHARED_DATA)) return describe(name, body);
  process.stderr.write(`Skipping "${name}": ../shared/data is not there.\n`);
  describe.skip(name, body);
}
