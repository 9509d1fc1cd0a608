import { readCases } from './case-files';

const read = (text: string, encoding: BufferEncoding = 'utf8') => readCases(Buffer.from(text, encoding), 'csv');
const CLEAN = 'id,input.orderId,input.message,expected\na,007,"Héllo, ""you""\nthere",yes\nb,8,hi,\n';
const CASES = [
  { id: 'a', input: { orderId: '007', message: 'Héllo, "you"\nthere' }, expected: 'yes' },
  { id: 'b', input: { orderId: '8', message: 'hi' } },
];

test.each([
  ['clean', CLEAN],
  ['with a BOM and CRLF', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
  ['with semicolons under "sep="', `sep=;\n${CLEAN.replace(/,(?! )/g, ';')}`],
  ['with tabs', CLEAN.replace(/,(?! )/g, '\t')],
  ['with a title, blank rows and capitals', `Our cases,,,\n\n${CLEAN.replace('id,input', ' ID , Input')}\n,,,\n`],
  ['with an empty last column', CLEAN.replace(/(expected|yes|hi,)\n/g, '$1,\n')],
])('a CSV file %s gives the same cases', (_name, text) => expect(read(text)).toEqual(CASES));

test('UTF-16 is read, and another encoding is refused', () => {
  expect(read(`\ufeff${CLEAN}`, 'utf16le')).toEqual(CASES);
  expect(() => read(CLEAN, 'latin1')).toThrow('not UTF-8');
});

test('a cell that is a JSON object is one, and a case without an id keeps its own through a reordering', () => {
  const [first, second, third] = read('input\n"{""a"": 1}"\n[urgent] help\n[urgent] help\n') as { id: string }[];
  expect([first, second]).toMatchObject([{ input: { a: 1 } }, { input: '[urgent] help' }]);
  expect(third!.id).toBe(`${second!.id}-2`);
  expect(read('input\n[urgent] help\n')).toEqual([second]);
});

test.each([
  ['question,answer\na,b', 'a column "input"'],
  ['input,answer\na,b', 'The column "answer" is unknown'],
  ['id,input\n', 'no cases'],
  ['id,input\na,b\nTotal: 1', 'Line 3: It has no input'],
  ['input,Input\na,b', 'two columns'],
  ['id,input\n\na,one, two', 'Line 3: Cell 3 has no column'],
  ['input,input.a\nx,y', 'both whole and in parts'],
])('%j is refused with its cause', (text, cause) => expect(() => read(text)).toThrow(cause));

test('any number of blank rows may end a file, and only so many may stand between its cases', () => {
  const blanks = ',,\n'.repeat(200_000);
  expect(read(`id,input,expected\na,"b,\n,",\n${blanks}`)).toEqual([{ id: 'a', input: 'b,\n,' }]);
  expect(() => read(`id,input,expected\n${blanks}a,b,c`)).toThrow('30000 blank rows');
});

test('reading stops at the first case past the limit, and blank rows do not count', () => {
  expect(read(`id,input\n${'a,b\n,\n'.repeat(10_000)}`)).toHaveLength(10_000);
  expect(() => read(`input\n${'a\n'.repeat(10_001)}"never closed`)).toThrow('10000 cases');
  expect(() => readCases(Buffer.from(`${'{}\n\n'.repeat(10_001)}{`), 'jsonl')).toThrow('10000 cases');
});

test.each([200, 50_000])('a case that nests %d deep is refused with its line', (depth) => {
  const list = '['.repeat(depth) + ']'.repeat(depth);
  expect(() => read(`input\n${list}`)).toThrow('Line 2: A case may nest 100 deep');
  expect(() => readCases(Buffer.from(`{"input":${list}}`), 'jsonl')).toThrow('Line 1: A case may nest 100 deep');
});

test('"from_run" is a column, and a member may have any name', () => {
  expect(JSON.stringify(read('id,from_run,input.__proto__,input.b\na,run_1,x,y'))).toBe(
    '[{"id":"a","from_run":"run_1","input":{"__proto__":"x","b":"y"}}]',
  );
});

test('JSON Lines may have a BOM, CRLF and blank lines, and a fault names its line', () => {
  const lines = (text: string) => readCases(Buffer.from(text), 'jsonl');
  expect(lines('\ufeff{"id":1,"input":9007199254740993}\r\n\r\n')).toEqual([{ id: 1, input: 9007199254740993n }]);
  expect(() => lines('{}\n\n{')).toThrow('Line 3');
});
