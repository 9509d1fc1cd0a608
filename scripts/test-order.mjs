import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ROOT } from './stale.mjs';

const Sequencer = createRequire(import.meta.url)('@jest/test-sequencer').default;
const isUnitTest = ({ path }) => !path.startsWith(join(ROOT, 'test/'));

/** On a first run Jest goes by size, and a short file that takes minutes would end the suite by itself. */
export default class UnitTestsLast extends Sequencer {
  sort(tests) {
    return super.sort(tests).toSorted((a, b) => isUnitTest(a) - isUnitTest(b));
  }
}
