import { earlierTurns } from './earlier-turns';

test.each([
  ['gist', { summary: 'gist', first: 2 }],
  [' \n', { summary: undefined, first: 0 }],
])('a stored summary %j stands for its turns only if it says something', async (text, expected) => {
  const turns = ['a', 'b', 'c'].map((question) => ({ question, answer: 'ok' }));
  const conversation = {
    length: async () => turns.length,
    turns: async (from: number, to: number) => turns.slice(from, to + 1),
    recall: async () => ({ text, turns: 2 }),
    remember: async () => {},
  };
  const earlier = await earlierTurns(conversation, 1000, {});
  expect(earlier).toMatchObject(expected);
  expect(earlier.turns).toHaveLength(turns.length - expected.first);
});
