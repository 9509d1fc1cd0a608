import { Beats } from './beats';

beforeEach(() => void jest.useFakeTimers({ now: 0 }));
afterEach(() => void jest.useRealTimers());

/** Gives the times at which they are flushed, as those come. */
function joinMany(beats: Beats, count: number) {
  const times: number[] = [];
  for (let joined = 0; joined < count; joined++) beats.join({ flush: () => void times.push(Date.now()) });
  return times;
}

test('streams share a beat until it is full, and the next begins when its first stream comes', () => {
  const beats = new Beats();
  const early = joinMany(beats, 200);
  jest.advanceTimersByTime(10);
  const late = joinMany(beats, 100);
  jest.runAllTimers();
  expect([...early, ...late]).toEqual([...Array(250).fill(25), ...Array(50).fill(35)]);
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
  joinMany(beats, 250);
  jest.advanceTimersByTime(20);
  joinMany(beats, 500);
  jest.advanceTimersByTime(5);
  const amongMany = joinMany(beats, 1);
  jest.runAllTimers();
  const alone = joinMany(beats, 1);
  jest.runAllTimers();
  expect([amongMany, alone]).toEqual([[25 + 50], [75 + 25]]);
});
