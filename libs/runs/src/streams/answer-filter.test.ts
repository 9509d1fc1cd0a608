import type { Run } from '@gearbox/contracts';
import { AnswerFilter } from './answer-filter';
import type { RawEvent } from './event-reader';

const event = (name: RawEvent['name'], data: object): RawEvent => ({ id: 0, name, json: JSON.stringify(data) });
const delta = (node: string, text: string, draft?: true) => event('step.delta', { node, text, draft });
const reset = (node: string) => event('step.reset', { node });
const finished = (node: string, output: unknown) => event('step.finished', { node, status: 'succeeded', output });

function piecesOf(...events: RawEvent[]) {
  const filter = new AnswerFilter(['a', 'b']);
  return events.flatMap((one) => filter.push(one)).map((piece) => ('content' in piece ? piece.content : piece));
}

test('only answer nodes are heard, and one that streamed nothing is sent when it ends', () => {
  expect(piecesOf(delta('other', 'x'), finished('a', { n: 1 }))).toEqual(['{"n":1}']);
});

test('answers that stream side by side take turns', () => {
  expect(
    piecesOf(delta('a', 'a1'), delta('b', 'b1'), delta('a', 'a2'), finished('a', 'a1a2'), delta('b', 'b2')),
  ).toEqual(['a1', 'a2', '\n\nb1', 'b2']);
});

test('an answer waits for those listed before it, but not for one in an app that was skipped', () => {
  const filter = new AnswerFilter(['app/a', 'b']);
  expect(filter.push(delta('b', 'b1'))).toEqual([]);
  expect(filter.push(event('step.finished', { node: 'app', status: 'skipped', output: null }))).toEqual([
    { content: 'b1' },
  ]);
});

test('a run that succeeds leaves no answer waiting for its turn', () => {
  const run = { status: 'succeeded', output: 'other' } as Run;
  expect(piecesOf(finished('b', 'Noted.'), { ...event('run.finished', {}), run })).toEqual(['Noted.', { run }]);
});

test('a run that comes to wait first gives the answers that it has', () => {
  const run = { status: 'waiting' } as Run;
  expect(piecesOf(finished('b', 'Noted.'), { ...event('run.waiting', { text: 'Wait.' }), run })).toEqual([
    'Noted.',
    '\n\nWait.',
    { run },
  ]);
});

test('a draft is held back, so taking it back costs nothing', () => {
  expect(
    piecesOf(delta('a', 'Let me look', true), reset('a'), delta('a', 'Found', true), finished('a', 'Found')),
  ).toEqual(['Found']);
});

test('a reset is an error only once text has been sent', () => {
  expect(piecesOf(reset('a'), delta('a', 'x'), reset('a'))).toEqual(['x', { isTakenBack: true }]);
});

test("a live node's draft is sent at once, and stays when the node goes on to another answer", () => {
  const filter = new AnswerFilter(['a'], { liveNodes: ['a'] });
  const events = [delta('a', 'Let me look', true), reset('a'), delta('a', 'Fou', true), finished('a', 'Found')];
  expect(events.map((one) => filter.push(one))).toEqual([
    [{ content: 'Let me look' }],
    [],
    [{ content: '\n\nFou' }],
    [{ content: 'nd' }],
  ]);
});
