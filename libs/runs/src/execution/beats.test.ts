import { Beats } from './beats';

beforeEach(() => void jest.useFakeTimers({ now: 0 }));
afterEach(() => void jest.useRealTimers());

/** Gives the times at which they are flushed, as those come. */
function joinMany(beats: Beats, count: number) {
  const times: number[] = [];
  for (let joined = 0; joined < count; joined++) beats.join({ flush: () => void times.push(Date.now()) });
  return times;
}

test('500 streams share a beat, and each further 250 have one that begins when the first of them comes', () => {
  const beats = new Beats();
  const arrivals = [400, 200, 200].map((count) => {
    const times = joinMany(beats, count);
    jest.advanceTimersByTime(10);
    return times;
  });
  jest.runAllTimers();
  expect(arrivals.flat()).toEqual([...Array(500).fill(25), ...Array(250).fill(35), ...Array(50).fill(45)]);
});

test('a stream that joins while it is flushed waits for another beat', () => {
  const [beats, times] = [new Beats(), [] as number[]];
  const stream = {
    flush() {
      if (times.push(Date.now()) < 3) beats.join(stream);
    },
  };
  beats.join(stream);
  jest.runAllTimers();
  expect(times).toEqual([25, 50, 75]);
});

test('beats slow down with the streams of all of them, and speed up again', () => {
  const beats = new Beats();
  joinMany(beats, 500);
  jest.advanceTimersByTime(20);
  joinMany(beats, 250);
  jest.advanceTimersByTime(5);
  const amongMany = joinMany(beats, 251);
  jest.runAllTimers();
  const alone = joinMany(beats, 1);
  jest.runAllTimers();
  expect([amongMany.at(-1), alone]).toEqual([25 + 52, [77 + 25]]);
});
