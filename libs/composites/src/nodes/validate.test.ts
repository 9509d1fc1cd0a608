import type { Graph, Snapshot } from '@gearbox/contracts';
import { compileExpression, compileTemplate } from '@gearbox/graph';
import { validateGraph } from './validate';

const registered = { version: 1, trusted: true };
const schema = {
  type: 'object',
  required: ['sku'],
  additionalProperties: false,
  properties: { sku: { type: 'string' }, count: { type: 'integer' } },
};
const offered = (...names: string[]) =>
  names.map((name) => ({ name, description: '', input_schema: schema, idempotent: false }));
const server = (name: string, tool_whitelist?: string[]) =>
  [name, { ...registered, name, transport: 'http' as const, endpoint: 'http://example.test', tool_whitelist }] as const;

const snapshot: Snapshot = {
  tenant: 'test/dev',
  revision: 1,
  providers: new Map([['p', { ...registered, name: 'p', protocol: 'openai', models: [{ name: 'm' }] }]]),
  servers: new Map([server('erp', ['stock', 'search']), server('wiki')]),
  discovered: new Map([
    ['erp', offered('stock', 'search', 'wipe')],
    ['wiki', offered('search')],
  ]),
  triggers: new Map(),
  skills: new Map(),
  apis: new Map(),
  knowledgeBases: new Map(),
  apps: new Map(),
  secrets: new Set(),
  defaults: {},
};

const llm = (id: string, depends?: string[], rest = {}) => ({ id, type: 'llm', prompt: 'p', depends, ...rest });
const branch = (id: string, then: string[], otherwise?: string[], condition = 'input.x') => ({
  id,
  type: 'branch',
  if: condition,
  then,
  else: otherwise,
});
const validate = (...nodes: object[]) => validateGraph({ nodes } as Graph, snapshot);
const errorsOf = (...nodes: object[]) => validate(...nodes).errors.map(({ code, node }) => `${code} ${node}`);
const warningsOf = (...nodes: object[]) => validate(...nodes).warnings.map(({ code, node }) => `${code} ${node}`);

test('the plan lists the stages, counting nodes that are only named', () => {
  expect(
    validate(llm('a'), llm('b', ['a']), llm('c', [], { prompt: '{{ a }}' }), llm('d', ['b', 'c']), llm('e')),
  ).toEqual({ errors: [], warnings: [], plan: [['a', 'e'], ['b', 'c'], ['d']] });
});

test('a cycle is named as a path, once, and not blamed on the nodes behind it', () => {
  expect(validate(llm('behind', ['c']), llm('a', ['c']), llm('b', ['a']), llm('c', ['b'])).errors).toEqual([
    { code: 'cycle', node: 'c', message: expect.stringContaining('c -> a -> b -> c') },
  ]);
  expect(errorsOf(llm('a', [], { prompt: '{{ a }}' }))).toEqual(['cycle a']);
});

test('all findings come at once, those inside loops too', () => {
  const loop = { id: 'l', type: 'loop', each: 'input', nodes: [llm('in', [], { prompt: '{{ item }} {{ typo }}' })] };
  expect(
    errorsOf(
      llm('a', ['ghost']),
      llm('a'),
      llm('b', [], { model: 'gpt' }),
      llm('c', [], { when: '1 +' }),
      llm('d', [], { prompt: '{{ item }}' }),
      loop,
    ).sort(),
  ).toEqual([
    'duplicate_id a',
    'invalid_expression c',
    'invalid_expression d',
    'invalid_expression l/in',
    'missing_dependency a',
    'unknown_model b',
  ]);
});

test.each([
  ['erp.stock', true],
  ['mcp.erp.stock', true],
  ['stock', true],
  ['search', false],
  ['erp.wipe', false],
  ['internal.nothing', false],
])('the tool name %s resolves: %s', (tool, resolves) => {
  expect(errorsOf({ id: 't', type: 'tool', tool })).toEqual(resolves ? [] : ['unknown_tool t']);
});

test.each([
  [{ sku: 'A', count: '{{ input.n }}' }, true],
  ['{{ input }}', true],
  [{ sku: 'A', count: 'three' }, false],
  [{ count: '{{ input.n }}' }, false],
  [{ sku: 'A', colour: '{{ input.c }}' }, false],
])('the arguments %j can fit: %s', (given, fits) => {
  expect(errorsOf({ id: 't', type: 'tool', tool: 'stock', arguments: given })).toEqual(
    fits ? [] : ['invalid_arguments t'],
  );
});

test('warnings name what can never run and what runs only on a false exit', () => {
  expect(
    warningsOf(branch('b', ['t'], ['f']), llm('t'), llm('f'), llm('after', ['f']), llm('join', ['t', 'f'])),
  ).toEqual(['else_only f', 'else_only after']);
  expect(
    warningsOf(
      branch('b', ['t'], [], 'false'),
      llm('t'),
      llm('after', ['t']),
      llm('off', [], { when: 'false' }),
    ).sort(),
  ).toEqual(['unreachable_node after', 'unreachable_node off', 'unreachable_node t']);
});

test("a loop's setting that does nothing is a warning", () => {
  const loop = (fields: object) => ({ id: 'l', type: 'loop', nodes: [llm('a')], ...fields });
  expect(warningsOf(loop({ each: '[1]', max_rounds: 3 }))).toEqual(['ignored_field l']);
  expect(warningsOf(loop({ until: 'true', concurrency: 3 }))).toEqual(['ignored_field l']);
  expect(warningsOf(loop({ until: 'true', max_rounds: 3 }))).toEqual([]);
});

test('the settings of an agent beside "app" are named in a warning', () => {
  const app = { id: 'a', type: 'agent', app: 'inner', input: 'x', retries: 1 };
  expect(validate({ ...app, model: 'm', output_schema: {} }).warnings).toMatchObject([
    { code: 'ignored_field', node: 'a', message: expect.stringContaining('"model", "output_schema"') },
  ]);
  expect(warningsOf(app)).toEqual([]);
});

test("an expression in an approval's groups is a warning", () => {
  const groups = ['{{ input.team }}'];
  expect(
    warningsOf(
      { id: 'ok', type: 'approval', prompt: 'p', groups },
      { id: 'call', type: 'tool', tool: 'erp.stock', approval: { groups } },
      { id: 'agent', type: 'agent', prompt: 'p', tools: [{ name: 'erp.stock', approval: { groups } }] },
    ),
  ).toEqual(['ignored_field ok', 'ignored_field call', 'ignored_field agent']);
});

test('a condition in braces is told to do without them', () => {
  const advice = { code: 'invalid_expression', message: expect.stringContaining('without "{{ }}"') };
  expect(
    validate(llm('a', [], { when: '{{ input.big }}' }), branch('b', [], [], '{{ input.n }} > 1')).errors,
  ).toMatchObject([advice, advice]);
});

test('a node that could slip past a skipped approval needs a "when"', () => {
  const approval = (rest = {}) => ({ id: 'ok', type: 'approval', prompt: 'p', ...rest });
  const guarded = [llm('quote'), approval({ when: 'input.big' })];
  expect(errorsOf(...guarded, llm('pay', ['quote', 'ok']))).toEqual(['approval_bypass pay']);
  expect(errorsOf(branch('b', ['ok'], ['auto']), approval(), llm('auto'), llm('pay', ['ok', 'auto']))).toEqual([
    'approval_bypass pay',
  ]);
  expect(errorsOf(...guarded, llm('pay', ['quote', 'ok'], { when: 'ok != null' }))).toEqual([]);
  expect(errorsOf(...guarded, llm('pay', ['ok']))).toEqual([]);
  expect(
    errorsOf(branch('b', ['quote']), llm('quote'), approval({ depends: ['quote'] }), llm('pay', ['quote', 'ok'])),
  ).toEqual([]);
});

test('size and nesting have limits', () => {
  const chain = (length: number) =>
    Array.from({ length }, (_, index) => llm(`n${index}`, index ? [`n${index - 1}`] : [], { when: 'input.x' }));
  const nested = (depth: number): object =>
    depth === 0 ? llm('n') : { id: 'l', type: 'loop', each: 'input', nodes: [nested(depth - 1)] };
  expect([errorsOf(...chain(1000)), errorsOf(nested(8))]).toEqual([[], []]);
  expect([errorsOf(...chain(1001)), errorsOf(nested(9))]).toEqual([['limit_exceeded null'], ['limit_exceeded null']]);
});

describe('expressions', () => {
  const values = {
    input: { n: 3, s: 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!', xs: ['a', 'b'] },
    loop: [1],
    list: 'L',
    查询: 'Q',
  };
  const inScope = (name: string) => name in values;

  test.each([
    ['input.n + 1', 4],
    ['7 - input.n / 2', 5.5],
    ['input.n == 3 && input.n in [3, 4] && size(input.xs) < input.n', true],
    ['input.xs[input.n - 2]', 'b'],
    ["input.?absent.orValue('x')", 'x'],
    ["list + 查询 + 'list' + string(size(loop))", 'LQlist1'],
    ["input.s.matches('^a+!$')", true],
  ])('%s gives %j', (source, expected) => {
    expect(compileExpression(source, inScope).evaluate(values)).toEqual(expected);
  });

  test('a pattern that would backtrack for ever is stopped', () => {
    expect(() => compileExpression("input.s.matches('^(a+)+$')", inScope).evaluate(values)).toThrow(/took more than/);
  });

  test('an expression cannot reach into JavaScript', () => {
    for (const source of ['input.constructor', 'input.__proto__', "input['toString']"])
      expect(() => compileExpression(source, inScope).evaluate(values)).toThrow(/No such key/);
  });

  test('the first item of an empty list is refused with its size', () => {
    expect(() => compileExpression('input[0]', inScope).evaluate({ input: [] })).toThrow(/index 0 >= size 0$/);
  });

  test('a template says when it is not closed, and can hold literal braces', () => {
    expect(() => compileTemplate('{{ input.n', inScope)).toThrow(/never closed/);
    expect(compileTemplate("{{ '{{' }} x {{ '}}' }}", inScope).render(values)).toBe('{{ x }}');
  });
});

test('a loop is no way round an approval outside it', () => {
  const approval = { id: 'ok', type: 'approval', prompt: 'p', when: 'input.isLarge' };
  const loop = (nodes: object[], depends?: string[]) => ({ id: 'l', type: 'loop', each: 'input.all', nodes, depends });
  const join = [llm('other'), llm('pay', ['ok', 'other'])];
  expect(errorsOf(approval, loop(join))).toEqual(['approval_bypass l/pay']);
  expect(errorsOf(approval, loop([loop(join)]))).toEqual(['approval_bypass l/l/pay']);
  expect(errorsOf(approval, loop([loop(join)], ['ok']))).toEqual([]);
  expect(errorsOf(approval, loop([llm('other', ['ok']), llm('pay', ['ok', 'other'])]))).toEqual([]);
});

test.each<[string, unknown]>([
  ['get-order.n + 1', 3],
  ['1st', 'first'],
  ['a-1', 4],
  ['a-查询-size("ab")', 0],
  ['true?查询:a', 3],
  ['input.订单.单号 + ".名称"', 'T.名称'],
  ['[has(input.订单.单号), has(input.名称)]', [true, false]],
  ['input.?名称.orValue(1.5e-1)', 0.15],
])('any id and any field can be named: %s', (source, expected) => {
  const values = { 'get-order': { n: 2 }, '1st': 'first', a: 5, 查询: 3, input: { 订单: { 单号: 'T' } } };
  expect(compileExpression(source, (name) => name in values).evaluate(values)).toEqual(expected);
});

test('a planner takes no schema of its own', () => {
  const team = { id: 't', type: 'team', mode: 'plan_execute', prompt: 'p', members: [{ name: 'a' }] };
  expect([errorsOf(team), errorsOf({ ...team, planner: { output_schema: {} } })]).toEqual([[], ['invalid_node t']]);
});
