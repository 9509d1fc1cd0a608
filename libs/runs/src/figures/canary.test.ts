import { seededRandom } from '../../../../test/support/random';
import { drawVersion, isSignificantlyWorse } from './canary';

/** How many runs the canary had when it was rolled back, if it was. */
function trial(random: () => number, share: number, canaryFails: number, stableFails: number) {
  const [canary, stable] = [
    { succeeded: 0, failed: 0 },
    { succeeded: 0, failed: 0 },
  ];
  for (let run = 0; run < 5000; run++) {
    const isCanary = random() < share;
    const fails = random() < (isCanary ? canaryFails : stableFails);
    (isCanary ? canary : stable)[fails ? 'failed' : 'succeeded']++;
    if (isCanary && fails && isSignificantlyWorse(canary, stable)) return canary.succeeded + canary.failed;
  }
  return undefined;
}

test.each([0.05, 0.2, 0.5])(
  'with a share of %d, a canary failing 30%% against 2%% goes within 100 of its runs (at an even split, in 99 trials of 100)',
  (share) => {
    const random = seededRandom(1);
    const lengths = Array.from({ length: 300 }, () => trial(random, share, 0.3, 0.02) ?? Infinity).sort(
      (a, b) => a - b,
    );
    expect(lengths.filter((length) => length > 100).length).toBeLessThanOrEqual(share < 0.5 ? 0 : 3);
  },
);

test.each([
  [0.05, 0.02],
  [0.5, 0.02],
  [0.2, 0.1],
  [0.05, 0.3],
])('with a share of %d and both failing %d of the time, under 1%% of trials end in a rollback', (share, rate) => {
  const random = seededRandom(2);
  expect(Array.from({ length: 1000 }, () => trial(random, share, rate, rate)).filter(Boolean).length).toBeLessThan(10);
});

test('a conversation keeps its version, and conversations split as asked', () => {
  const graph = { nodes: [] };
  const app = { stable: { version: 1, graph }, canary: { version: 2, graph, percent: 20, trial: 't' } };
  const draw = () => Array.from({ length: 2000 }, (_, index) => drawVersion(app, `c${index}`).version);
  expect(draw()).toEqual(draw());
  expect(draw().filter((version) => version === 2).length / 2000).toBeCloseTo(0.2, 1);
});
