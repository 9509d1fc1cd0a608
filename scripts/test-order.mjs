import Sequencer from '@jest/test-sequencer';
import { join } from 'node:path';
import { ROOT } from './stale.mjs';

const isUnitTest = ({ path }) => !path.startsWith(join(ROOT, 'test/'));

/** On a first run Jest goes by size, and a short file that takes minutes would end the suite by itself. */
export default class UnitTestsLast extends Sequencer {
  sort(tests) {
    return super.sort(tests).toSorted((a, b) => isUnitTest(a) - isUnitTest(b));
  }
}
