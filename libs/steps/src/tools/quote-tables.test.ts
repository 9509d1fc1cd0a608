import { quotePassages } from './quote';

test("a table's rows are quoted as prose, without its header", () => {
  const text =
    '| Failure | What happens |\n| --- | --- |\n| A worker dies | Runs go on |\n| Redis restarts | Steps wait |';
  expect(quotePassages('What happens when a worker dies?', [{ n: 1, text }]).split('\n\n')[1]).toBe(
    '> • A worker dies: Runs go on [1]',
  );
});
