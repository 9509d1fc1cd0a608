import { POOLS } from '@gearbox/contracts';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { TestMcpServer } from './doubles/mcp-server';
import { ModelServer } from './doubles/model-server';
import { sendJson, startWireServer, type WireServer } from './doubles/wire-server';
import { type Body, collect, type Frame, framesOf, textsOf } from './support/api';
import { never } from './support/gate';
import { llm, say, tool } from './support/nodes';
import { until } from './support/processes';
import { describeWithSharedData, SHARED_DATA } from './support/shared-data';
import { Stack } from './support/stack';

let stack: Stack;
let model: ModelServer;
let mcp: TestMcpServer;
let collector: WireServer;
const spans: Body[] = [];

async function* paced(text: string) {
  for (const word of text.split(/(?= )/)) yield sleep(15, word);
}

beforeAll(async () => {
  collector = await startWireServer<Body>(async ({ body }, response) => {
    spans.push(
      ...body.resourceSpans.flatMap(({ scopeSpans }: Body) => scopeSpans.flatMap((scope: Body) => scope.spans)),
    );
    sendJson(response, 200, {});
  });
  [stack, model, mcp] = await Promise.all([
    Stack.start({
      workers: [...POOLS],
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: collector.origin, OTEL_BSP_SCHEDULE_DELAY: '50' },
    }),
    ModelServer.start(),
    TestMcpServer.start({ tools: { trials: { handler: ({ topic }) => ({ topic, registered: 12 }) } } }),
  ]);
  await stack.addModels(model.url);
  await stack.put('/v1/mcp-servers/registry', { transport: 'http', endpoint: mcp.url });
});
afterAll(() => Promise.all([stack.stop(), model.stop(), mcp.stop(), collector.stop()]));

/** The trace's spans, once it has these names and every span but its root has its parent in it. */
function connectedTrace(traceId: string, names: string[]) {
  return until(() => {
    const trace = spans.filter((span) => span.traceId === traceId);
    const roots = trace.filter(({ parentSpanId }) => !trace.some(({ spanId }) => spanId === parentSpanId));
    return roots.map(({ name }) => name).join() === 'POST /v1/runs' &&
      names.every((name) => trace.some((span) => span.name === name))
      ? trace
      : undefined;
  }, 15_000);
}

const QUESTION = 'Can diffusion tensor imaging assess cerebral white matter in newborns?';

async function runDiamond(ndjson: Buffer | string, base: string) {
  await stack.put(`/v1/knowledge-bases/${base}`, {});
  const ingestion = await stack.call('POST', `/v1/knowledge-bases/${base}/documents?wait=100`, ndjson, {
    'content-type': 'application/x-ndjson',
  });
  expect(ingestion.status).toBe('succeeded');
  const answer = 'Yes, it can, as the first passage shows in some detail [1]. Twelve trials are registered.';
  model.reply = ({ prompt }) => (prompt.startsWith('topic') ? 'white matter' : { text: paced(answer) });
  const nodes = [
    say('topic', 'topic'),
    { id: 'papers', type: 'retrieve', knowledge_base: base, query: '{{ input }}', depends: ['topic'] },
    tool('trials', 'registry.trials', ['topic'], { arguments: { topic: '{{ topic }}' } }),
    llm('answer', 'Answer the question.', ['papers', 'trials']),
  ];

  const before: Frame[] = [];
  for await (const frame of framesOf(
    await stack.fetch('POST', '/v1/runs', { graph: { nodes }, input: QUESTION }, { accept: 'text/event-stream' }),
  )) {
    before.push(frame);
    if (frame.event === 'step.delta' && frame.data.node === 'answer') break;
  }
  const events = [...before, ...(await collect(stack.follow(before[0]!.data.run_id, before.at(-1)!.id)))];
  const run = await stack.get(`/v1/runs/${before[0]!.data.run_id}`);

  expect(events.map(({ id }) => Number(id))).toEqual(events.map((_, index) => index + 1));
  expect([textsOf(events).answer, run.output]).toEqual([answer, answer]);
  expect(model.requests.at(-1)!.prompt).toMatch(/\[1\] .*"registered":12/s);
  const trace = await connectedTrace(run.trace_id, [
    'run graph',
    'text topic',
    'search papers',
    'tools/call trials',
    'text answer',
    'chat m',
  ]);
  expect(JSON.stringify(trace)).toContain('gen_ai.usage.output_tokens');
  expect(JSON.stringify(trace)).not.toMatch(/white matter|Twelve/);
  expect(mcp.calls.at(-1)!.meta.traceparent).toContain(trace.find(({ name }) => name === 'tools/call trials').spanId);
  return run;
}

test('a diamond runs across four pool processes, streams through a reconnect and leaves one trace', async () => {
  const lines = [
    { id: 'mri', title: 'Imaging', text: 'Diffusion tensor imaging shows white matter in newborns.' },
    { id: 'other', text: 'Bread needs yeast.' },
  ];
  expect((await runDiamond(lines.map((line) => JSON.stringify(line)).join('\n'), 'small')).citations).toMatchObject([
    { n: 1, document_id: 'mri' },
  ]);
});

test('a run that is cancelled leaves a connected trace too', async () => {
  model.reset();
  model.reply = () => never;
  const run = await stack.start({ graph: { nodes: [{ id: 'l', type: 'loop', each: '[1]', nodes: [say('n', 'x')] }] } });
  await until(() => model.requests.length > 0);
  await stack.post(`/v1/runs/${run.id}/cancel`);
  expect(await connectedTrace(run.trace_id, ['each l', 'text l/0/n', 'chat m'])).toHaveLength(6);
});

describeWithSharedData('on 5,183 SciFact abstracts', () => {
  test('the diamond cites the paper that answers the question', async () => {
    const run = await runDiamond(readFileSync(join(SHARED_DATA, 'retrieval/scifact/corpus.jsonl')), 'scifact');
    expect(run.citations).toMatchObject([{ n: 1, document_id: '4983', knowledge_base: 'scifact' }]);
  }, 120_000);
});
