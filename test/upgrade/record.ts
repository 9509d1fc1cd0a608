// Records what a release stores: npm run record-fixture -- BUILT_CHECKOUT_OF_THE_RELEASE
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Api, type Body } from '../support/api';
import { llm, say, tool } from '../support/nodes';
import { stopProcess, until } from '../support/processes';
import { OPERATOR_KEY, Stack } from '../support/stack';
import { copyStores, finishSuspended, readStably, type Recording, writeFixture } from './fixture';
import { HOLD, type OutsideWorld, startOutsideWorld } from './outside-world';

const release = resolve(process.argv[2] ?? '.');
const TEXT = { 'content-type': 'text/plain' };
const withId = (id: string) => ({ arguments: { id } });
const approval = (id: string, prompt: string, rest = {}) => ({ id, type: 'approval', prompt, ...rest });
const loop = (rest: object) => ({ id: 'loop', type: 'loop', ...rest });
const agent = (instructions: string, tools: unknown[]) => [
  { id: 'a', type: 'agent', prompt: 'Go.', instructions, tools },
];
const team = (mode: string, members: object[]) => [{ id: 't', type: 'team', mode, prompt: 'Go.', members }];

/** Between them, these stop inside every composite that a graph can reach. */
const SUSPENDED_GRAPHS: Record<string, object[]> = {
  join: [
    tool('pay', 'shop.pay', [], withId('join')),
    say('quick', 'quick', ['pay']),
    say('held', HOLD, ['pay']),
    llm('end', '{{ size(quick) }} {{ size(held) }}'),
  ],
  each: [
    loop({
      each: `['a', '${HOLD} b', '${HOLD} c', 'd']`,
      concurrency: 2,
      nodes: [tool('pay', 'shop.pay', [], withId('each-{{ index }}')), llm('say', '{{ item }}', ['pay'])],
    }),
  ],
  until: [loop({ until: 'index == 2', nodes: [llm('say', `{{ index }} {{ index == 1 ? '${HOLD}' : '' }}`)] })],
  structured: [say('s', 'Not JSON', [], { output_schema: { type: 'object', required: ['mended'] } })],
  // Later releases accept this first answer.
  needlessRepair: [
    say('s', 'Spell it', [], { output_schema: { properties: { mended: { pattern: '^\\p{L}+\\@?$' } } } }),
  ],
  // Later releases retell a call that leaves no room for its result.
  agentVerbose: [{ ...agent('verbose', ['shop.lookup'])[0], context_tokens: 55_000, max_turns: 2 }],
  summary: [llm('s', 'Read: {{ input.long }}', [], { model: 'small' })],
  summaryInWideWindow: [llm('s', 'Read: {{ input.long + input.long + input.long + input.long + input.long }}')],
  agent: agent('call lookup agent', ['shop.lookup']),
  agentAsking: agent('call pay asked', [{ name: 'shop.pay', approval: true }]),
  agentApproved: agent('call slow approved', [{ name: 'shop.slow', approval: true }]),
  relay: team('relay', [{ name: 'one' }, { name: 'two', instructions: 'second in line' }]),
  debate: team('debate', [
    { name: 'one', instructions: 'debater' },
    { name: 'two', instructions: 'debater' },
  ]),
  plan: team('plan_execute', [{ name: 'one', tools: ['shop.lookup'] }]),
  agentSearching: [{ ...agent('call search_knowledge leave', [])[0], knowledge: 'handbook' }],
  planSearching: [
    { ...team('plan_execute', [{ name: 'one', knowledge: 'handbook' }])[0], planner: { instructions: 'searcher' } },
  ],
  subAgent: [
    { ...agent('call agent_guarded handed', [{ name: 'internal.guarded', approval: true }])[0], agents: ['guarded'] },
  ],
  skillOutOfOrder: [{ id: 's', type: 'skill', skill: 'out-of-order', input: { id: 'late', message: 'Go.' } }],
  skillWithList: [{ id: 's', type: 'skill', skill: 'with-list', input: { id: 'listed', message: 'Go.' } }],
  filledArguments: [tool('pay', 'shop.pay')],
  skill: [{ id: 's', type: 'skill', skill: 'chase', input: { id: 'skill', message: 'Chase it.' } }],
  subApp: [{ id: 'sub', type: 'agent', app: 'guarded', input: { id: 'sub' } }],
  approval: [approval('ok', 'Pay?', { groups: ['finance'] }), tool('pay', 'shop.pay', ['ok'], withId('approved'))],
  refusal: [approval('ok', 'Say no.'), tool('pay', 'shop.pay', ['ok'], withId('refused'))],
  approvalsInLoop: [
    loop({
      each: '[0, 1]',
      nodes: [approval('ok', 'Pay?'), tool('pay', 'shop.pay', ['ok'], withId('loop-{{ index }}'))],
    }),
  ],
};

async function configure(stack: Stack, { model, shop }: OutsideWorld) {
  await stack.put('/v1/secrets/vendor', { value: 'the-vendor-token' });
  const usd_per_million = { input: 1, output: 2 };
  await stack.put('/v1/providers/test', {
    protocol: 'openai',
    base_url: model.url,
    key_alias: 'vendor',
    models: [
      { name: 'm', usd_per_million },
      { name: 'small', context_tokens: 4000, usd_per_million },
      { name: 'e', kind: 'embedding' },
    ],
  });
  await stack.put('/v1/settings/defaults', { chat_model: 'm', light_model: 'small' });
  await stack.put('/v1/mcp-servers/shop', { transport: 'http', endpoint: shop.url });
  await stack.put('/v1/skills/chase', {
    description: 'Chases an order',
    steps: [
      { first: { tool: 'shop.pay', param_from_user: ['id'] } },
      { second: { tool: 'shop.slow', depends_on: 'first' } },
    ],
  });
  // Later releases give the step `pay` of these two other dependencies.
  const look = { look: { tool: 'shop.lookup', param_from_user: ['id'] } };
  const slow = { slow: { tool: 'shop.slow', depends_on: 'look' } };
  const payIf = (condition: string) => ({ pay: { tool: 'shop.pay', condition } });
  await stack.put('/v1/skills/out-of-order', { description: 'Pays', steps: [payIf('slow.slow == late'), look, slow] });
  await stack.put('/v1/skills/with-list', {
    description: 'Pays',
    steps: [look, slow, payIf('look.found in [slow, listed]')],
  });
  await stack.put('/v1/skills/foreign', {
    files: { 'SKILL.md': '---\ndescription: Greets\nenabled: auto\n---\nGreet.' },
  });
  await stack.put('/v1/apps/guarded', {
    input_schema: { type: 'object', properties: { id: { type: 'string' } } },
    nodes: [approval('ok', 'Pay?'), tool('pay', 'shop.pay', ['ok'])],
  });
  await stack.put('/v1/apps/chat', { nodes: [llm('answer', '{{ input.message }}')] });
  for (const [index, query] of ['', '', '?canary=50'].entries())
    await stack.put(`/v1/apps/greeter${query}`, { nodes: [say('answer', `Version ${index + 1}`)] });

  await stack.put('/v1/knowledge-bases/handbook', {});
  await stack.put('/v1/knowledge-bases/vectors', { embedding_model: 'e' });
  for (const [path, text] of [
    ['handbook/documents/leave.txt?title=Leave', 'Everyone has thirty days of leave.'],
    ['handbook/documents/pay.txt?groups=hr&url=https://hr.example/pay', 'Salaries are paid on the last day.'],
    ['handbook/documents/leave.txt?title=Leave', 'Everyone has thirty-one days of leave. 每人有年假。'],
    ['vectors/documents/refunds.txt?title=Refunds', 'Refunds take five days.'],
  ] as const)
    await stack.put(`/v1/knowledge-bases/${path}&wait=50`, text, TEXT);
}

async function makeKeys(stack: Stack) {
  const keys: Recording['keys'] = { operator: OPERATOR_KEY };
  for (const [name, fields] of Object.entries({
    runner: { role: 'runner', budget_usd_per_day: 5 },
    hr: { role: 'viewer', groups: ['hr'] },
    viewer: { role: 'viewer' },
    author: { role: 'admin', environment: 'prod' },
    approver: { role: 'admin', environment: 'prod' },
  }))
    keys[name] = (await stack.withKey({ name, ...fields })).key;
  const revoked = await stack.withKey({ name: 'revoked', role: 'runner' });
  await stack.call('DELETE', `/v1/keys/${revoked.id}`);
  keys.revoked = revoked.key;
  return keys;
}

/** Runs that end. It is called once for runs that are archived, and once for runs that stay in Redis. */
async function endRuns(stack: Stack, runner: Api, suffix: string) {
  const cited = [
    { id: 'find', type: 'retrieve', knowledge_base: 'handbook', query: 'salaries' },
    say('a', 'See [1]', ['find']),
  ];
  const cancelled = await stack.runGraph([approval('ok', 'Never mind.')]);
  await stack.post(`/v1/runs/${cancelled.id}/cancel`);
  const runs = {
    cancelled,
    scored: await runner.call('POST', '/v1/runs?wait=50', { app: 'greeter' }, { 'idempotency-key': suffix }),
    large: await stack.runGraph([llm('a', '{{ size(input) }}')], 'large '.repeat(20_000)),
    cited: await stack.runGraph(cited),
    turn: await runner.run({ app: 'chat', input: { message: `Hello, ${suffix}` }, conversation: 'idle' }),
    failed: await stack.runGraph([
      tool('pay', 'shop.pay', [], withId(`failed-${suffix}`)),
      tool('lost', 'shop.lost', ['pay'], { ...withId('lost'), timeout_seconds: 0.5 }),
      llm('end', '{{ lost }}'),
    ]),
  };
  await runner.post(`/v1/runs/${runs.scored.id}/feedback`, { score: 0.25, comment: 'Too short' });
  return Object.fromEntries(Object.entries(runs).map(([name, { id }]) => [`${name} ${suffix}`, id as string]));
}

async function suspendRuns(stack: Stack, runner: Api, world: OutsideWorld) {
  const runs: Record<string, string> = {};
  const long = `${'Words and more words. '.repeat(2400)}${HOLD}`;
  for (const [name, nodes] of Object.entries(SUSPENDED_GRAPHS))
    runs[name] = (await stack.start({ graph: { nodes }, input: name.startsWith('summary') ? { long } : {} })).id;
  await stack.wait(runs.agentApproved!);
  await stack.post(`/v1/runs/${runs.agentApproved}/approvals/a/call-1-1/approval`, { approved: true });

  const turn = (message: string) => ({ app: 'chat', input: { message }, conversation: 'busy' });
  await runner.run(turn('First'));
  runs.secondTurn = (await runner.start({ ...turn(HOLD), budget: { usd: 1 } })).id;
  runs.thirdTurn = (await runner.start(turn('Third'))).id;

  const schema = { type: 'object', required: ['mended'] };
  const response_format = { type: 'json_schema', json_schema: { name: 'answer', schema } };
  const messages = [{ role: 'user', content: 'Not JSON' }];
  stack.post('/v1/chat/completions', { model: 'm', messages, response_format }).catch(() => {});
  runs.completion = await until(
    async () => (await stack.get('/v1/runs')).items.find(({ kind }: Body) => kind === 'chat').id,
  );

  world.late.refuse = () => 503;
  await stack.put('/v1/mcp-servers/late', { transport: 'http', endpoint: world.late.url });
  const graph = { nodes: [approval('ok', 'Is it up?'), tool('slow', 'late.slow', ['ok'])] };
  runs.discovery = (await stack.run({ graph, input: { id: 'late' } })).id;
  world.late.refuse = undefined;
  await stack.post(`/v1/runs/${runs.discovery}/approvals/ok`, { approved: true });
  await until(() => world.late.calls.length);

  world.holdsEmbeddings = true;
  runs.ingestion = (
    await stack.put('/v1/knowledge-bases/vectors/documents/parcels.txt', 'Parcels ship daily.', TEXT)
  ).id;
  runs.rebuild = (await stack.post('/v1/knowledge-bases/vectors/rebuild')).id;
  for (let before = -1; before !== world.model.requests.length; await sleep(3000)) before = world.model.requests.length;
  return runs;
}

function assertEveryCompositeIsOpen(stack: Stack, ids: string[]) {
  const { COMPOSITES } = require(join(release, 'dist/libs/composites/src')) as { COMPOSITES: Map<string, unknown> };
  // A constant settles in the commit that starts it.
  const missing = new Set([...COMPOSITES.keys(), 'approval'].filter((kind) => kind !== 'constant'));
  for (const id of ids) {
    const key = stack.redis.command('KEYS', `*:run:${id}`);
    const fields = stack.redis.command('HKEYS', key).split('\n');
    for (const name of fields.filter((field) => field.startsWith('t:') && !fields.includes(`o:${field.slice(2)}`)))
      missing.delete(/^{"kind":"(.*?)"/.exec(stack.redis.command('HGET', key, name))?.[1] ?? '');
  }
  if (missing.size > 0) throw new Error(`No run is suspended in: ${[...missing].join(', ')}`);
}

async function recordReads(stack: Stack, keys: Recording['keys'], ended: Record<string, string>) {
  const get = (key: string, ...paths: string[]) => paths.map((path) => ({ key, method: 'GET', path: `/v1/${path}` }));
  const search = (key: string, q: string) => ({
    key,
    method: 'POST',
    path: '/v1/knowledge-bases/handbook/search',
    body: { q },
  });
  const ofRuns = Object.values(ended).flatMap((id) => [
    `runs/${id}`,
    `runs/${id}/steps`,
    `runs/${id}/events`,
    `traces/${id}`,
  ]);
  const requests: Omit<Recording['reads'][number], 'answer'>[] = [
    ...get('operator', ...ofRuns, 'runs?app=greeter', 'runs?status=failed', 'runs?conversation=idle', 'approvals'),
    ...get('operator', 'keys', 'secrets', 'providers', 'skills', 'mcp-servers/shop', 'webhook-secret', 'audit'),
    ...get('operator', 'apps/greeter', 'apps/greeter/versions', 'apps/greeter/release', 'usage?by=app', 'usage?by=key'),
    ...get('operator', 'knowledge-bases/handbook/documents', 'knowledge-bases/handbook/documents/leave.txt/chunks'),
    ...get('runner', 'me', 'runs?status=succeeded'),
    ...get('approver', 'changes'),
    ...get('viewer', 'knowledge-bases/handbook/documents'),
    search('hr', 'salaries'),
    search('viewer', 'salaries'),
    search('viewer', '年假'),
  ];
  const reads: Recording['reads'] = [];
  for (const request of requests)
    reads.push({
      ...request,
      answer: await readStably(stack, keys[request.key]!, request.method, request.path, request.body),
    });
  return reads;
}

async function record(stack: Stack, world: OutsideWorld) {
  const archiving = await stack.startWorker(undefined, { GEARBOX_ARCHIVE_AFTER_SECONDS: '0.5' });
  await configure(stack, world);
  const keys = await makeKeys(stack);
  const runner = new Api(stack.url, keys.runner!);
  const author = new Api(stack.url, keys.author!);
  const { change_id } = await author.put('/v1/apps/proposed', { nodes: [approval('ok', 'Ship it?')] });
  const archived = await endRuns(stack, runner, 'archived');
  await until(() => stack.redis.command('ZCARD', 'gb:finished') === '0');
  await stopProcess(archiving, 'SIGTERM');

  const worker = await stack.startWorker();
  const ended = { ...archived, ...(await endRuns(stack, runner, 'recent')) };
  const suspended = await suspendRuns(stack, runner, world);
  assertEveryCompositeIsOpen(stack, Object.values(suspended));
  const reads = await recordReads(stack, keys, ended);
  await stopProcess(worker);
  suspended.queued = (await stack.start({ graph: { nodes: [tool('pay', 'shop.pay', [], withId('queued'))] } })).id;
  // The searches above, and the last run, count in usage.
  for (const read of reads.filter(({ path }) => path.startsWith('/v1/usage')))
    read.answer = await readStably(stack, OPERATOR_KEY, 'GET', read.path);
  const steps = await Promise.all(Object.values(suspended).map((id) => stack.get(`/v1/runs/${id}/steps`)));
  await stopProcess(stack.api);
  const [at, stores, paidBefore] = [Date.now(), await copyStores(stack), world.shop.calls.length];

  world.release();
  await Promise.all([stack.startApi(), stack.startWorker()]);
  const endings = await finishSuspended(stack, Object.values(suspended));
  const format = Number(stack.redis.command('HGET', 'gb:meta', 'format'));
  writeFixture(format, stores, {
    at,
    keys,
    runs: { ...ended, ...suspended },
    reads,
    suspended: Object.fromEntries(
      Object.keys(suspended).map((name, index) => {
        const { status, output } = endings[index]!;
        console.log(name, status, JSON.stringify(output));
        return [name, { steps: steps[index].items, status, output }];
      }),
    ),
    laterPayments: world.shop.calls
      .slice(paidBefore)
      .flatMap(({ name, arguments: { id } }) => (name === 'pay' ? [id as string] : [])),
    pendingChange: change_id,
  });
}

async function main() {
  const world = await startOutsideWorld();
  const stack = await Stack.start({ cli: join(release, 'dist/apps/cli/src/main.js'), workers: [] });
  await record(stack, world).finally(() => Promise.all([stack.stop(), world.stop()]));
}

void main();
