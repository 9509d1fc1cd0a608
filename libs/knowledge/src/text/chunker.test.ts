import { loadTokenizer, type Tokenizer } from '@gearbox/platform';
import fc from 'fast-check';
import { parseMarkdown } from '../formats/markdown';
import { type Block, parsePlainText } from './blocks';
import { Chunker } from './chunker';

let tokenizer: Tokenizer;
beforeAll(async () => {
  tokenizer = await loadTokenizer();
});

const chunk = (blocks: Block[], chunkTokens = 512, overlapTokens = 64) =>
  new Chunker(tokenizer, { chunkTokens, overlapTokens }).chunk(blocks);
const numbered = (count: number, write: (number: number) => string) =>
  Array.from({ length: count }, (_, number) => write(number));

it('gives each chunk the headings above it', () => {
  const { blocks } = parseMarkdown('Intro\n# Guide\n## Install\nRun it.\n### Linux\nUse apt.\n## Remove\nDelete it.');
  expect(chunk(blocks).map(({ heading, text }) => [heading, text])).toEqual([
    ['', 'Intro'],
    ['Guide > Install', 'Guide\n\nInstall\n\nRun it.'],
    ['Guide > Install > Linux', 'Linux\n\nUse apt.'],
    ['Guide > Remove', 'Remove\n\nDelete it.'],
  ]);
});

it('keeps paragraphs whole when they fit', () => {
  const paragraphs = numbered(9, (number) => `Paragraph ${number} starts. ${'It goes on and on. '.repeat(30)}It ends.`);
  const chunks = chunk(parsePlainText(paragraphs.join('\n\n')));
  expect(chunks).toHaveLength(5);
  for (const paragraph of paragraphs) expect(chunks.filter(({ text }) => text.includes(paragraph))).toHaveLength(1);
});

it.each([
  ['English', (number: number) => `Sentence number ${number} is here. `, /^Sentence.*here\.$/],
  ['Chinese', (number: number) => `这是第${number}个句子，它没有空格。`, /^这是.*。$/],
])('cuts a long %s paragraph at sentences, with overlap', (_, sentence, whole) => {
  const chunks = chunk(parsePlainText(numbered(300, sentence).join('')));
  expect(chunks.length).toBeGreaterThan(3);
  chunks.slice(1).forEach(({ text }, at) => {
    const before = chunks[at]!;
    const overlap = before.text.slice(before.text.indexOf(text.slice(0, 20)));
    expect(text).toMatch(whole);
    expect(text.startsWith(overlap)).toBe(true);
    expect(tokenizer.count(overlap)).toBeGreaterThan(48);
    expect(tokenizer.count(overlap)).toBeLessThanOrEqual(64);
    expect(before.tokens).toBeGreaterThan(480);
  });
});

it('repeats the header of a table that goes on', () => {
  const rows = numbered(200, String).map((number) => [`part ${number}`, number]);
  const chunks = chunk([{ kind: 'table', rows: [['Name', 'Stock'], ...rows] }]);
  expect(chunks.length).toBeGreaterThan(1);
  for (const { text } of chunks) expect(text).toMatch(/^\| Name \| Stock \|\n\| --- \| --- \|\n\| part \d+ \|/);
});

it('gives one spelling to text that looks the same', () => {
  expect(chunk(parsePlainText('\x1b[32mOne\u00a0cafe\u0301\x1b[0m\0'))).toEqual(chunk(parsePlainText('One café')));
});

it('never lets a chunk span two pages', () => {
  const chunks = chunk([
    { kind: 'heading', level: 1, text: 'Terms', page: 1 },
    { kind: 'paragraph', text: 'One.', page: 1 },
    { kind: 'paragraph', text: 'Two.', page: 2 },
  ]);
  expect(chunks).toMatchObject([
    { page: 1, text: 'Terms\n\nOne.' },
    { page: 2, heading: 'Terms', text: 'Two.' },
  ]);
});

it('stays within the limit and loses nothing, whatever the text', () => {
  const piece = fc.oneof(
    fc.string({ unit: 'grapheme', maxLength: 60, size: 'max' }),
    fc.constantFrom('. ', '。', '\n\n', ' ', '<|endoftext|>', 'x7'.repeat(200), '𠮷'.repeat(50)),
  );
  const visible = (text: string) => text.replace(/\s/g, '').normalize();
  const property = fc.property(
    fc.array(piece, { maxLength: 12 }),
    fc.integer({ min: 32, max: 90 }),
    (pieces, limit) => {
      const blocks = parsePlainText(pieces.join(''));
      for (const { text, tokens } of chunk(blocks, limit, 16)) {
        expect(tokens).toBe(tokenizer.count(text));
        expect(tokens).toBeLessThanOrEqual(limit);
        expect(text).not.toMatch(/\p{Cs}/u);
      }
      expect(
        visible(
          chunk(blocks, limit, 0)
            .map(({ text }) => text)
            .join(''),
        ),
      ).toBe(visible(pieces.join('')));
    },
  );
  fc.assert(property, { seed: 7, numRuns: 60 });
});
