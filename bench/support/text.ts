import { seededRandom } from '../../test/support/random';

const VOCABULARY = 50_000;
const SYLLABLES = 'ba ke di mo lu sa ter vin po ra ne co min ta lo ver'.split(' ');
const WORDS = Array.from({ length: VOCABULARY }, (_, rank) =>
  rank.toString(16).replace(/./g, (digit) => SYLLABLES[parseInt(digit, 16)]!),
);

export const random = seededRandom(1);

/** Words as frequent as Zipf's law makes them. None is a stop word, so queries meet the longest posting lists. */
export const words = (count: number): string =>
  Array.from({ length: count }, () => WORDS[Math.floor(VOCABULARY ** random()) - 1]).join(' ');
