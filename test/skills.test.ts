import { strToU8, zipSync } from 'fflate';
import { TestMcpServer } from './doubles/mcp-server';
import { type ModelRequest, textOf } from './doubles/model-server';
import { textsOf } from './support/api';
import { api, model, useStack } from './support/fixtures';
import { decide } from './support/shop-bot';

const EXPEDITE = `schema_version: 1.0
name: ticket_expedite
description: 处理用户催办工单的完整流程，包含查单、判断时效、升级通知三个步骤
triggers: ["催办", "工单进度", "什么时候能处理好"]
steps:
  - check_order: { tool: mcp.order.query_order, param_from_user: [ticket_id] }
  - check_sla: { tool: internal.sla_predictor, depends_on: check_order }
  - decide_action: { llm: express_route, depends_on: [check_order, check_sla] }
  - notify_owner: { tool: mcp.order.urgent_notify, condition: "decide_action == escalate" }
output_format: "必须包含当前状态、预计完成时间、已升级通知的负责人姓名"
`;
const YAML = { 'content-type': 'application/yaml' };

let order: TestMcpServer;
let decision: string;

const strings = (...names: string[]) => ({
  properties: Object.fromEntries(names.map((name) => [name, { type: 'string' }])),
  required: names,
});
const systemOf = (request: ModelRequest) => textOf(request.body.messages[0]!);
const calls = () => order.calls.map((call) => [call.name, call.arguments]);
const runSkill = (skill: string, input: unknown, rest = {}) =>
  api.runGraph([{ id: 'help', type: 'skill', skill }], input, rest);

useStack({ models: [{ name: 'express_route' }, { name: 'writer' }] });
beforeAll(async () => {
  order = await TestMcpServer.start({
    tools: {
      query_order: {
        inputSchema: strings('ticket_id'),
        handler: ({ ticket_id }) => ({ ticket_id, status: '处理中', owner: 'owner-7', reason: 'internal' }),
      },
      predict: { inputSchema: strings('status'), handler: () => ({ late_hours: 30 }) },
      urgent_notify: { inputSchema: strings('ticket_id', 'owner'), handler: ({ owner }) => ({ notified: owner }) },
      cancel: { inputSchema: strings('ticket_id', 'reason'), handler: () => 'cancelled' },
      history: { handler: () => 'x'.repeat(5 * 2 ** 20) },
    },
  });
});
afterAll(() => order.stop());
beforeEach(async () => {
  order.calls.length = 0;
  decision = ' Escalate\n';
  model.reply = (request) => {
    if (systemOf(request).startsWith('Extract'))
      return JSON.stringify({ ticket_id: /T-\d+/.exec(request.prompt)?.[0] ?? null });
    return request.prompt.includes('exactly one of these words') ? decision : { text: ['the ', 'answer'] };
  };
  await api.put('/v1/mcp-servers/order', { transport: 'http', endpoint: order.url });
  await api.put('/v1/apps/sla_predictor', { nodes: [{ id: 'predict', type: 'tool', tool: 'order.predict' }] });
  await api.put('/v1/skills/ticket_expedite', EXPEDITE, YAML);
});

describe('a step skill', () => {
  test('looks up, decides, escalates, and streams an answer written to its format', async () => {
    const run = await runSkill('ticket_expedite', '帮我催办 T-42');
    expect(run).toMatchObject({ status: 'succeeded', output: 'the answer' });
    expect(calls()).toEqual([
      ['query_order', { ticket_id: 'T-42' }],
      ['predict', { status: '处理中' }],
      ['urgent_notify', { ticket_id: 'T-42', owner: 'owner-7' }],
    ]);
    const [, deciding, answering] = model.requests as [ModelRequest, ModelRequest, ModelRequest];
    expect(deciding.prompt).toMatch(/escalate, none[^]*late_hours/);
    expect(systemOf(answering)).toContain('必须包含当前状态');
    expect(answering.prompt).toContain('notify_owner: {"notified":"owner-7"}');
    expect(textsOf(await api.events(run.id)).help).toBe('the answer');
  });

  test('takes a parameter by name with no model, and skips the step that was not chosen', async () => {
    decision = 'none';
    await api.put('/v1/settings/defaults', { chat_model: 'writer' });
    await runSkill('ticket_expedite', { ticket_id: 'A1', message: '催办 T-42' });
    expect(calls()).toEqual([
      ['query_order', { ticket_id: 'A1' }],
      ['predict', { status: '处理中' }],
    ]);
    expect(model.requests).toMatchObject([
      { model: 'express_route' },
      { model: 'writer', prompt: expect.stringContaining('notify_owner: (not run)') },
    ]);
  });

  test.each([
    ['催办一下', '请问您的 ticket_id 是什么？'],
    [{ message: 'Hurry up', ticket_id: ' ' }, 'Could you give me the ticket_id?'],
    [{}, '请问您的 ticket_id 是什么？'],
  ])('asks for the parameter that %j lacks, and calls nothing', async (input, question) => {
    const run = await runSkill('ticket_expedite', input);
    expect(run).toMatchObject({
      status: 'succeeded',
      output: question,
      nodes: { help: { stop_reason: 'needs_input' } },
    });
    expect(textsOf(await api.events(run.id)).help).toBe(question);
    expect(calls()).toEqual([]);
  });

  test("continues in the next turn from what it was given, once, and the user's value beats a tool's", async () => {
    const steps = [
      { look: { tool: 'query_order', param_from_user: 'ticket_id' } },
      { cancel: { tool: 'cancel', param_from_user: ['reason'], depends_on: 'look' } },
    ];
    await api.put('/v1/skills/cancel', { description: 'Cancels a ticket', model: 'writer', steps });
    const turn = (input: unknown) => runSkill('cancel', input, { conversation: 'c' });
    expect((await turn({ message: 'Cancel it', reason: 'too slow' })).output).toContain('ticket_id');
    expect((await turn('T-7')).output).toBe('the answer');
    expect(calls().at(-1)).toEqual(['cancel', { ticket_id: 'T-7', reason: 'too slow' }]);
    expect((await turn('And T-8')).output).toBe('Could you give me the reason?');
  });

  test("asks again in the user's present language, and for what the skill needs now", async () => {
    const needing = (param_from_user: string) =>
      api.put('/v1/skills/cancel', {
        description: 'Cancels a ticket',
        model: 'writer',
        steps: [{ cancel: { tool: 'cancel', param_from_user } }],
      });
    const turn = async (text: string) => (await runSkill('cancel', text, { conversation: 'c' })).output;
    await needing('ticket_id');
    await turn('Cancel it');
    await needing('reason');
    expect([await turn('T-7'), await turn('请说中文')]).toEqual([
      'Could you give me the reason?',
      '请问您的 reason 是什么？',
    ]);
  });

  test('runs no step under "!=" when the model decides nothing, and does for a phrase of another condition', async () => {
    const steps = [
      { decide: { llm: 'writer' } },
      { act: { tool: 'predict', arguments: { status: 'go' }, condition: 'decide != reject' } },
      { note: { llm: 'writer', condition: "decide == 'call back'" } },
    ];
    await api.put('/v1/skills/guarded', { description: 'Acts unless told not to', steps });
    for (decision of ['', 'I would reject this request.']) await runSkill('guarded', 'Go');
    expect(calls()).toEqual([]);
    decision = 'Call back';
    await runSkill('guarded', 'Go');
    expect(calls()).toEqual([['predict', { status: 'go' }]]);
  });

  test('shows the model a bounded part of a huge result, and all of the others', async () => {
    const steps = [
      { history: { tool: 'history' } },
      { look: { tool: 'query_order', arguments: { ticket_id: 'T-1' } } },
    ];
    await api.put('/v1/skills/history', { description: 'Tells the history', model: 'writer', steps });
    expect((await runSkill('history', 'Tell me')).status).toBe('succeeded');
    expect(model.requests[0]!.prompt).toMatch(/x\n\[cut: \d+ more characters\]\nlook: .*owner-7/);
    expect(model.requests[0]!.prompt.length).toBeLessThan(101_000);
  });

  test("summarises results that are too long for its model's window, rather than fail after its steps", async () => {
    await api.addModels(model.url, [{ name: 'small', context_tokens: 4000 }], 'local');
    const steps = [
      { history: { tool: 'history' } },
      { look: { tool: 'query_order', arguments: { ticket_id: 'T-1' } } },
    ];
    await api.put('/v1/skills/history', { description: 'Tells the history', model: 'small', steps });
    expect(await runSkill('history', 'Tell me')).toMatchObject({
      output: 'the answer',
      warnings: [expect.stringContaining('summary')],
    });
    expect(model.requests.at(-1)!.prompt).toMatch(/Tell me.*history: \[summarised\].*look: .*owner-7/s);
  });

  test("keeps the user's braces as text", async () => {
    await runSkill('ticket_expedite', { ticket_id: '{{ 1 + 1 }}' });
    expect(calls()[0]).toEqual(['query_order', { ticket_id: '{{ 1 + 1 }}' }]);
  });

  test.each([
    ['urgent_notify', 'urgent_notfy', 'urgent_notfy'],
    ['llm: express_route', 'llm: absent', 'absent'],
    ['depends_on: check_order', 'depends_on: check_ordr', 'check_ordr'],
    ['depends_on: check_order', 'depends_on: decide_action', 'cycle'],
    ['triggers:', 'model: absent\ntriggers:', 'absent'],
    ['triggers:', 'trigers:', 'trigers'],
  ])('is refused when %j becomes %j', async (right, wrong, cause) => {
    const { status, body } = await api.request('PUT', '/v1/skills/broken', EXPEDITE.replace(right, wrong), YAML);
    expect([status, JSON.stringify(body)]).toEqual([422, expect.stringContaining(cause)]);
  });
});

describe('a folder skill', () => {
  const SKILL =
    '---\nname: tone\ndescription: Use when: rewriting\n---\nRewrite {{ politely }}. See references/style.md.';
  beforeEach(() => api.put('/v1/settings/defaults', { chat_model: 'writer' }));

  test('sent as SKILL.md instructs one model turn', async () => {
    await api.put('/v1/skills/tone', `\ufeff${SKILL.replaceAll('\n', '\r\n')}`, { 'content-type': 'text/markdown' });
    expect((await runSkill('tone', { message: 'Pay now' })).output).toBe('the answer');
    expect(model.requests.map((request) => [systemOf(request), request.prompt])).toEqual([
      [expect.stringMatching(/^Rewrite \{\{ politely \}\}/), 'Pay now'],
    ]);
  });

  test('sent as a zip brings the files that it mentions', async () => {
    const files = { 'SKILL.md': SKILL, 'references/style.md': 'Say please.', 'scripts/run.sh': 'echo unmentioned' };
    const zip = zipSync({
      tone: Object.fromEntries(Object.entries(files).map(([path, text]) => [path, strToU8(text)])),
    });
    await api.put('/v1/skills/tone', zip, { 'content-type': 'application/zip' });
    await runSkill('tone', 'Pay now');
    expect(systemOf(model.requests[0]!)).toContain('Say please.');
    expect(systemOf(model.requests[0]!)).not.toContain('unmentioned');
  });
});

test('a turn that failed inside a resumed skill can be retried after later turns', async () => {
  const nodes = [{ id: 'a', type: 'agent', model: 'writer', prompt: '{{ input }}', skills: ['ticket_expedite'] }];
  const turn = (text: string) => api.runGraph(nodes, text, { conversation: 'c' });
  const working = model.reply;
  await turn('帮我催办');
  model.reply = (request) => (request.model === 'express_route' ? { status: 400 } : working(request));
  const failed = await turn('T-42');
  expect([failed.status, (await turn('你好')).status]).toEqual(['failed', 'succeeded']);
  model.reply = working;
  expect(await api.post(`/v1/runs/${failed.id}/retry?wait=50`, {})).toMatchObject({ output: 'the answer' });
  expect(calls().map(([name]) => name)).toEqual(['query_order', 'predict', 'urgent_notify']);
});

test.each([
  ['parameters', '催办', { ticket_id: 'T-1' }],
  ['steps', { ticket_id: 'T-1' }, { check_order: 'late' }],
])("a retry gives a skill's %s only an object by hand", async (part, input, right) => {
  const working = model.reply;
  model.reply = () => ({ status: 400 });
  const { id } = await runSkill('ticket_expedite', input);
  model.reply = working;
  const settle = (output: unknown) => api.post(`/v1/runs/${id}/retry?wait=50`, { node: `help/${part}`, output });
  for (const wrong of [null, 'text']) await expect(settle(wrong)).rejects.toThrow(/422.*must be an object/s);
  expect((await settle(right)).output).toBe('the answer');
});

describe("a skill's question is taken up by the user's next message", () => {
  const inConversation = { conversation: 'c' };
  const ok = { id: 'ok', type: 'approval', prompt: 'Go?' };
  const help = { id: 'help', type: 'skill', skill: 'cancel' };
  const request = { message: 'Cancel it', reason: 'too slow' };
  const greet = () => api.runGraph([{ id: 'hi', type: 'value', value: 'Hello' }], 'Hi', inConversation);
  async function callsAfterAnswer() {
    await runSkill('cancel', 'T-7', inConversation);
    return calls();
  }
  const CANCELLED = [['cancel', { ticket_id: 'T-7', reason: 'too slow' }]];
  beforeEach(() => {
    const steps = [{ cancel: { tool: 'cancel', param_from_user: ['ticket_id', 'reason'] } }];
    return api.put('/v1/skills/cancel', { description: 'Cancels a ticket', model: 'writer', steps });
  });

  test('when its run had waited while other turns came', async () => {
    await api.runGraph([ok, { ...help, depends: ['ok'] }], request, inConversation);
    await greet();
    expect((await decide(api)).output).toContain('ticket_id');
    expect(await callsAfterAnswer()).toEqual(CANCELLED);
  });

  test('when its run had waited and then read a restricted document', async () => {
    await api.put('/v1/knowledge-bases/kb', {});
    await api.put('/v1/knowledge-bases/kb/documents/pay.txt?groups=hr&wait=30', 'Salary bands are secret.');
    const find = { id: 'find', type: 'retrieve', query: 'salary', depends: ['ok'] };
    await api.runGraph([ok, find, { ...help, depends: ['find'] }], request, inConversation);
    expect((await decide(api)).output).toContain('ticket_id');
    expect(await callsAfterAnswer()).toEqual(CANCELLED);
  });

  test('when an earlier run has ended its wait in between', async () => {
    await api.runGraph([ok], 'Refund me', inConversation);
    await runSkill('cancel', request, inConversation);
    await decide(api);
    expect(await callsAfterAnswer()).toEqual(CANCELLED);
  });

  test('when an earlier run has used the same skill in between', async () => {
    await api.runGraph([ok, { ...help, depends: ['ok'] }], { ticket_id: 'T-1', reason: 'twice' }, inConversation);
    await runSkill('cancel', request, inConversation);
    await decide(api);
    expect(await callsAfterAnswer()).toEqual([['cancel', { ticket_id: 'T-1', reason: 'twice' }], ...CANCELLED]);
  });

  test('and not the same question of an earlier run that ends after it', async () => {
    await api.runGraph([ok, { ...help, depends: ['ok'] }], { ...request, reason: 'twice' }, inConversation);
    await runSkill('cancel', request, inConversation);
    expect((await decide(api)).output).toContain('ticket_id');
    expect(await callsAfterAnswer()).toEqual(CANCELLED);
  });

  test('and by no later one', async () => {
    await api.runGraph([ok], 'Refund me', inConversation);
    await runSkill('cancel', request, inConversation);
    await greet();
    await decide(api);
    expect(await callsAfterAnswer()).toEqual([]);
  });
});

test('a skill asks for its parameter when the model says in plain words that it finds none', async () => {
  model.reply = () => 'There is no ticket number in that.';
  const run = await runSkill('ticket_expedite', '帮我催办');
  expect(run.nodes!.help).toMatchObject({
    stop_reason: 'needs_input',
    warnings: [expect.stringContaining('not JSON')],
  });
  expect([run.output, calls()]).toEqual([expect.stringContaining('ticket_id'), []]);
});
