import { compileExpression } from './expression';

const values = { 'get-order': 1, a: 2, input: { loop: 3 }, loop: 4 };

test.each([
  ['input.नाम + input.?ชื่อ.orValue(0) + input.cafe\u0301', 6],
  [
    '[has(input.नाम), has( input.空 ), has(input.空.名), has(input.list.名), has(input.list[0].x), has(input.?无.名)]',
    [true, true, false, false, false, false],
  ],
  ['has(true ? dyn(input) : input.list.x)', false],
  ['[has([input][size(input.list) - 1].नाम), has([input][size(input.list) - 1].x)]', [true, false]],
  [String.raw`[b'é' == bytes('é'), B"😀" == bytes('😀'), size(b'\xe9é'), "b'é'"]`, [true, true, 3, "b'é'"]],
])('%s reads letters of any script', (source, value) => {
  const input = { नाम: 1, ชื่อ: 2, 'cafe\u0301': 3, 空: null, list: ['名'] };
  expect(compileExpression(source, (name) => name === 'input').evaluate({ input })).toEqual(value);
});

test.each([
  ["'''it's get-order.名称, isn't it'''", [], "it's get-order.名称, isn't it"],
  ["a + // it's a comment\n get-order + size('x')", ['a', 'get-order'], 4],
  ['input.\n loop + loop', ['input', 'loop'], 7],
  ['cel.bind(a, a + 1, a * 2)', ['a'], 6],
])('%j reads just its variables', (source, names, value) => {
  const expression = compileExpression(source, (name) => name in values);
  expect([expression.names, expression.evaluate(values)]).toEqual([names, value]);
});
