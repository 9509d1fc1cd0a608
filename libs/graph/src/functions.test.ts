import type { Json } from '@gearbox/contracts';
import { compileExpression } from './expression';

const values = {
  input: { n: 2, id: 7301234567890123457n, rows: [{ k: 2 }, { k: 1 }], at: '2027-01-31T23:30:00Z' },
  json: 'a node',
};
const evaluate = (source: string, names = ['input']) =>
  compileExpression(source, (name) => names.includes(name)).evaluate(values);

test.each<[string, Json]>([
  ["'a.b.c'.replace('.', '$&')", 'a$&b$&c'],
  ["'😀b'.charAt(1) + '😀b'.reverse()", 'bb😀'],
  ["'a b/c'.urlEncode()", 'a%20b%2Fc'],
  ['[1, 2, 3].slice(1, input.n)', [2]],
  ['[[1], [2, [3]]].flatten()', [1, 2, [3]]],
  ['lists.range(5).chunk(input.n)', [[0, 1], [2, 3], [4]]],
  ["[2, input.n, {'a': 1, 'b': 2}, {'b': 2, 'a': 1}, '2'].distinct()", [2, { a: 1, b: 2 }, '2']],
  ['[10, 9.5, input.n].sort().reverse()', [10, 9.5, 2]],
  ["input.rows.sortByField('k')", [{ k: 1 }, { k: 2 }]],
  ['[[input.id, 1].sum(), [0.5, 1].sum(), [].sum()]', [7301234567890123458n, 1.5, 0]],
  ["[['b', 'a'].min(), input.rows.map(r, r.k).max(), math.least(1, 0.5), math.greatest(1, input.n)]", ['a', 2, 0.5, 2]],
  ["{'a': 1}.merge({'a': 2, 'b': 3}).values() + input.rows[0].keys()", [2, 3, 'k']],
  [
    '[math.floor(-1.5), math.ceil(1.2), math.trunc(-1.7), math.round(-2.5), math.round(1.005, 2)]',
    [-2, 2, -1, -3, 1.01],
  ],
  ['[math.abs(-input.id), math.round(input.id), math.sqrt(9)]', [7301234567890123457n, 7301234567890123457n, 3]],
  ["json.decode(json.encode({'id': input.id})).id", 7301234567890123457n],
  ["[base64.encode(bytes('é')), string(base64.decode('w6k='))]", ['w6k=', 'é']],
  ["[timestamp(input.at).date(), timestamp(input.at).date('Asia/Tokyo')]", ['2027-01-31', '2027-02-01']],
  ["string(timestamp(input.at) + duration('1h'))", '2027-02-01T00:30:00.000Z'],
  ['int(timestamp(input.at))', 1801438200],
  [
    "[int('-12'), int(2.9), int(input.id), int(string(input.id))]",
    [-12, 2, 7301234567890123457n, 7301234567890123457n],
  ],
  ['[input.rows.map(r, r.k).sum() / size(input.rows), math.round(3, 1) / 2]', [1.5, 1.5]],
  ['math.round(input.id, 2)', 7301234567890123457n],
  ['[math.round(1250, -2), math.round(input.n, 1) / 4]', [1300, 0.5]],
  ["[timestamp(input.at) - timestamp('2027-01-31T22:00:00Z'), duration('-1.5s')]", ['5400s', '-1.5s']],
  ["[timestamp(1) - timestamp(2.5) + duration('1m'), duration('-0.7s') - duration('0.6s')]", ['58.5s', '-1.3s']],
  ["duration('1s') - duration('1.5s') == duration('-0.5s')", true],
  ["(duration('1h') + timestamp(input.at)).date()", '2027-02-01'],
  ["duration('1h') + timestamp(input.at) > timestamp(input.at)", true],
  ["[has(input.rows[0].k), !has(input['rows'][1].x), has(input.n), has(input.x)]", [true, true, true, false]],
  [
    "[{'订单': {'id': 1}}].map(r, [has(r.订单.id), has(r.订单.x), has(r.订单), has(r.名)])",
    [[true, false, true, false]],
  ],
  ["string(duration('1m'))", '60s'],
  ["[bytes('é'), type(input.n), 7u]", ['w6k=', 'double', 7]],
  ['[timestamp(input.n), timestamp(1.5)]', ['1970-01-01T00:00:02.000Z', '1970-01-01T00:00:01.500Z']],
  ["timestamp('2027-02-03T00:00:00.123456+02:00')", '2027-02-02T22:00:00.123Z'],
  ["[timestamp('2027-02-03'), timestamp('2027-02-03 00:00:00')].distinct()", ['2027-02-03T00:00:00.000Z']],
  ["timestamp('2027-02-03 00:00:00.123456-05')", '2027-02-03T05:00:00.123Z'],
  ["timestamp('Fri, 01 Jan 2027 09:00:00 GMT')", '2027-01-01T09:00:00.000Z'],
  [
    "cel.bind(t, timestamp(input.at), [t.getHours(), t.getHours('Asia/Kolkata'), t.getDayOfWeek('Asia/Tokyo'), t.getDayOfYear('Asia/Tokyo')])",
    [23, 5, 1, 31],
  ],
  ["['😀ab'].map(s, [s.substring(0, 1), s.substring(input.n), s.substring(0, size(s) - 1)])", [['😀', 'b', '😀a']]],
  ["['😀aa'.indexOf('a'), '😀aa'.indexOf('a', input.n), '😀aa'.lastIndexOf('a'), 'a'.indexOf('z')]", [1, 2, 2, -1]],
  ["'a😀'.split('') + 'a,b,c'.split(',', input.n)", ['a', '😀', 'a', 'b,c']],
  [
    "['É'.matches('(?i)é'), '名'.matches(r'^\\p{L}$'), '😀'.matches('^.$'), 'A_'.matches(r'(?i)a\\_')].distinct()",
    [true],
  ],
  [
    "['名-1'.matches(r'^\\p{L}\\-\\d$'), '😀_ @'.matches(r'^.\\_\\ \\@$'), r'\\-'.matches(r'^\\\\-$')]",
    [true, true, true],
  ],
  ["['a'.matches('A'), 'p{L}'.matches(r'^\\p{L}$')]", [false, false]],
  ["cel.bind(t, timestamp('0001-01-01T00:00:00Z'), [t.date(), t.getFullYear('Europe/Paris')])", ['0001-01-01', 1]],
  ["['America/St_Johns', 'Europe/London'].map(zone, timestamp(input.at).getHours(zone))", [20, 23]],
  ["[input.n, input.id, 'a'].join(',') + ['b', 'c'].join()", '2,7301234567890123457,abc'],
])('%s', (source, expected) => expect(evaluate(source)).toEqual(expected));

test.each([
  ["[1, 'a'].sort()", 'is not a number'],
  ["timestamp('2027-02-30T00:00:00Z')", 'is not a time'],
  ["timestamp('Tue, 30 Feb 2027 09:00:00 GMT')", 'is not a time'],
  ["int('')", 'is not a whole number'],
  ["'😀'.substring(0, 2)", 'outside a text of 1 characters'],
  ['input.n.substring(1)', "'double.substring(int)'"],
  ['[input.id, 0.5].sum()', 'would lose digits'],
  ["'a'.matches('(')", 'Invalid regular expression'],
  [`json.decode('{"constructor": "Ferrari", "laps": 1}').laps`, 'a field named "constructor"'],
  ['[].max()', 'is empty'],
  ['lists.range(100001)', 'may have 100000'],
  ['[1].chunk(0)', 'at least one'],
  ["input.rows.sortByField('x')", 'no field "x"'],
  ["input.signal_url('a')", 'only "run"'],
])('%s is refused', (source, words) => expect(() => evaluate(source)).toThrow(words));

test('a node keeps a name that a group of functions has', () => expect(evaluate('json', ['json'])).toBe('a node'));
