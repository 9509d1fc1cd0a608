import type { Json, StepSkill } from '@gearbox/contracts';
import { compileGraph, evaluateCondition } from '@gearbox/graph';
import fc from 'fast-check';
import { strToU8, zipSync } from 'fflate';
import { parseSkill, unzipSkill } from '.';

const stepSkill = (steps: object[], more = {}) =>
  parseSkill({ kind: 'steps', definition: { description: 'Test', steps, ...more } }, 'test') as StepSkill;
const folderSkill = (files: Record<string, string>) => parseSkill({ kind: 'folder', files }, 'test');
const zip = (files: Record<string, string | Uint8Array>) =>
  zipSync(
    Object.fromEntries(
      Object.entries(files).map(([path, content]) => [path, typeof content === 'string' ? strToU8(content) : content]),
    ),
  );

function compileWith(condition: string) {
  const { graph } = stepSkill([
    { 'get-order': { tool: 'a' } },
    { decide: { llm: 'm', depends_on: 'get-order' } },
    { escalate: { tool: 'b', condition } },
  ]);
  const compiled = compileGraph(graph);
  expect(compiled.errors).toEqual([]);
  const when = compiled.nodes.get('escalate')!.expressions.when!;
  const get_order = { status: 'late', days: 3, 状态: '逾期', due: '2027-01-31', next: 'escalate', parts: ['24h'] };
  const holds = (decide: Json) => evaluateCondition(when, { decide, get_order, input: { vip: true } });
  return { graph, holds };
}

describe('conditions', () => {
  test.each([
    ['decide == escalate', ' Escalate\n', true],
    ['decide == escalate', 'do not escalate', false],
    ['decide == escalate', null, false],
    ['decide != escalate', null, true],
    ['decide == escalate', { error: { code: 'model_failed' } }, false],
    ['decide != reject', { error: { code: 'model_failed' } }, false],
    ['decide == escalate', 'Escalate.', true],
    ['decide != reject', '**Reject**', false],
    ['decide != reject', 'none', true],
    ['decide != reject', 'Approve.', true],
    ['decide != reject', '', false],
    ['decide != reject', '...', false],
    ['decide != reject', 'Rejected', false],
    ['decide != reject', 'I would not pay this.', false],
    ['decide != 拒绝', '建议拒绝', false],
    ['decide != 拒绝', '不行，已过期', false],
    ['decide != no', 'none', true],
    ['decide in [refund, swap]', '"swap".\n', true],
    ['decide == 升级', '“升级”。', true],
    ['decide == हाँ or decide == ใช่', 'ใช่', true],
    ['decide == c', 'C++', false],
    ["decide == 'c++'", 'C++.', true],
    ['decide == 5', '.5', false],
    ['decide == 1.5', '105', false],
    ['ESCALATE == decide', 'escalate', true],
    ['decide != none', 'None', false],
    ["decide == 'call back'", 'Call back', true],
    ['decide == follow-up', 'follow-up', true],
    ['decide==升级', '升级', true],
    ['decide == true', 'True', true],
    ['decide in [refund, "swap"]', 'SWAP', true],
    ['decide == a or decide == b', 'b', true],
    ['get-order.status == late and get-order.days - 1 >= 2', null, true],
    ['get-order.状态 == 逾期', null, true],
    ['get-order.status in [lost, early]', null, false],
    ['get-order.next in [wait, escalate]', null, true],
    ['get-order["next"] in [escalate] and get-order.next.lowerAscii() in [escalate]', null, true],
    ['input in [escalate, other]', null, false],
    ['decide == 24h', '24H', true],
    ['get-order.due == 2027-01-31 and get-order.due < 2027-02-01', null, true],
    ['get-order.due > 2027-01-01T10:00 and get-order.due < 2027-02-01T10:00:30.5+08:00', null, true],
    ['decide in [2027-01-01T10:00, 2027-01-01T11:00:00Z]', '2027-01-01T11:00:00Z', true],
    ['decide in [call back, 10:00]', 'Call back', true],
    ['decide in [call back, 10:00]', '10:00', true],
    ['decide in [call back, 10:00]', 'back', false],
    ["decide in [don't know, won't fix]", "Won't fix", true],
    ["decide in ['a, b', don't know]", 'a, b', true],
    ['decide in [退款，"a, b"]', '退款', true],
    ['decide == 2027-01-01 10:00', '2027-01-01 10:00', true],
    ['timestamp("2027-01-01T10:00:00Z") == timestamp(2027-01-01T05:00:00-05:00) and input.vip', null, true],
    ['get-order.parts.exists(part, part == 24h)', null, true],
    ['input.vip && get-order.status.startsWith("la")', null, true],
  ])('%s, when the model says %j, is %s', (condition, answer, expected) => {
    expect(compileWith(condition).holds(answer)).toBe(expected);
  });

  test('any word matches itself and nothing longer', () => {
    const word = fc.stringMatching(/^[a-zA-Z升级_][a-zA-Z0-9升级_-]{0,8}$/);
    const property = fc.property(word, (choice) => {
      const { holds } = compileWith(`decide == ${choice}`);
      return holds(` ${choice.toUpperCase()} `) && !holds(`${choice}x`);
    });
    expect(fc.check(property, { seed: 1 }).counterexample).toBeNull();
  });

  test('the deciding model is told its words, and the step it selects gets the data behind the decision', () => {
    expect(compileWith('decide == refund || decide == swap').graph.nodes.slice(1)).toMatchObject([
      { prompt: expect.stringMatching(/: refund, swap, none$/) },
      { depends: ['decide', 'get_order'] },
    ]);
  });

  test('a step gets the data behind a decision that is written after it', () => {
    const { graph } = stepSkill([
      { act: { tool: 'b', condition: 'decide == go' } },
      { decide: { llm: 'm', depends_on: 'look' } },
      { look: { tool: 'a' } },
    ]);
    expect(graph.nodes[0]!.depends).toEqual(['decide', 'look']);
  });
});

test.each([
  [[{ a: { tool: 't', condition: 'urgent' } }], 'names no step'],
  [[{ d: { llm: 'm' } }, { a: { tool: 't', condition: 'd == x || decied == y' } }], '"decied"'],
  [[{ a: { tool: 't' } }, { a: { tool: 't' } }], 'two steps named "a"'],
  [[{ a: { tool: 't', llm: 'm' } }], 'either "tool"'],
  [[{ a: { tool: 't', depend_on: 'b' } }], 'depend_on'],
  [[{ a: { tool: 't' }, b: { tool: 't' } }], '- NAME'],
  [[], 'steps'],
])('the steps %j are refused', (steps, reason) => {
  expect(() => stepSkill(steps)).toThrow(reason);
});

test('braces in a description stay text', () => {
  const { graph } = stepSkill([{ a: { llm: 'm' } }], { description: 'Fills {{ name }} in' });
  expect(compileGraph(graph).nodes.get('a')!.templates.system!.text({})).toContain('Fills {{ name }} in');
});

describe('folders', () => {
  const CLEAN =
    '---\nname: pdf\ndescription: Use when: a PDF is named\ntriggers: [pdf, 合并]\n---\n# PDF\n\nMerge them.\n';
  const expected = {
    description: 'Use when: a PDF is named',
    triggers: ['pdf', '合并'],
    instructions: '# PDF\n\nMerge them.',
  };

  test.each([
    ['clean', CLEAN],
    ['with a BOM and CRLF', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
    ['after blank lines', `\n\n${CLEAN}`],
    ['with no-break spaces', CLEAN.replaceAll(': ', ':\u00a0')],
    ['with capital keys', CLEAN.replace('description', 'Description')],
    ['with a wrapped description', CLEAN.replace('PDF is', 'PDF\n  is')],
    ['with a folded description', CLEAN.replace('description:', 'description: >\n ')],
    ['with triggers on one line', CLEAN.replace('[pdf, 合并]', 'pdf，合并')],
  ])('SKILL.md reads the same %s', (_, text) => {
    expect(folderSkill({ 'SKILL.md': text })).toMatchObject(expected);
  });

  test('a zip may hold the folder itself, clutter and binary assets', () => {
    const files = unzipSkill(
      zip({
        'pdf/': '',
        'pdf/skill.md': CLEAN,
        'pdf\\references\\a.md': 'A',
        'pdf/logo.png': Uint8Array.of(0x89, 0),
        '__MACOSX/pdf/._SKILL.md': '\0',
        'pdf/.env': 'KEY=1',
      }),
    );
    expect(folderSkill(files)).toEqual({
      ...expected,
      format: 'folder',
      name: 'test',
      files: { 'references/a.md': 'A' },
    });
  });

  test.each([
    ['no SKILL.md', { 'README.md': CLEAN }, 'no SKILL.md'],
    ['two skills', { 'a/SKILL.md': CLEAN, 'b/SKILL.md': CLEAN }, 'several skills'],
    ['no description', { 'SKILL.md': '# PDF' }, '"description"'],
    ['broken front matter', { 'SKILL.md': '---\ndescription: [a\n---\n' }, 'not valid YAML'],
    ['a broken _meta.json', { 'SKILL.md': CLEAN, '_meta.json': '{' }, '_meta.json'],
    ['UTF-16', { 'SKILL.md': Buffer.from(CLEAN, 'utf16le') }, 'UTF-8'],
    ['a path that leaves it', { 'SKILL.md': CLEAN, '../x': '' }, 'leaves'],
    ['too much inside', { 'SKILL.md': CLEAN, zeros: new Uint8Array(17 * 2 ** 20) }, '16 MB'],
  ])('a zip with %s is refused', (_, files, reason) => {
    expect(() => folderSkill(unzipSkill(zip(files)))).toThrow(reason);
  });

  test('bytes that are no zip are refused', () => {
    expect(() => unzipSkill(strToU8(CLEAN))).toThrow('not a readable zip');
  });
});
