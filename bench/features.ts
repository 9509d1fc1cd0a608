// Every feature through each face, at a usual size and at ten times that. Growth above 10× means that it scales badly.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import OpenAI from 'openai';
import { TestMcpServer } from '../test/doubles/mcp-server';
import { ModelServer } from '../test/doubles/model-server';
import { collect } from '../test/support/api';
import { runCli } from '../test/support/cli';
import { docxOf, pdfOf, pictureOf, wordParagraph } from '../test/support/documents';
import { TestBase } from '../test/support/knowledge';
import { llm, tool } from '../test/support/nodes';
import { stopProcess, until } from '../test/support/processes';
import { Stack } from '../test/support/stack';
import { call, resultsIn } from '../test/support/turns';
import { runToSuccess } from './support/lean-client';
import { percentile, repeat, timed } from './support/measure';
import { words } from './support/text';

type Work = () => Promise<unknown>;

const [wanted = ''] = process.argv.slice(2);
const many = <Item>(count: number, make: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => make(index));
const loopOf = (node: object): object[] => [{ id: 'l', type: 'loop', each: 'input.items', nodes: [node] }];
const items = (count: number): { items: string[] } => ({ items: many(count, () => words(8)) });

function succeeded<Run extends { status: string }>(run: Run): Run {
  if (run.status !== 'succeeded') throw new Error(JSON.stringify(run).slice(0, 400));
  return run;
}

/** The median of three, after one to warm up. */
async function median(work: Work): Promise<number> {
  const times: number[] = [];
  while (times.length < 4) times.push(await timed(work));
  return percentile(times.slice(1), 0.5);
}

function print(feature: string, face: string, size: number, [usual, large]: number[]): void {
  console.log(
    `| ${feature} | ${face} | ${size} | ${usual!.toFixed(0)} | ${large!.toFixed(0)} | ${(large! / usual!).toFixed(1)}× |`,
  );
}

async function row(
  feature: string,
  face: string,
  size: number,
  prepare: (size: number) => Work | Promise<Work>,
): Promise<void> {
  if (feature.includes(wanted))
    print(feature, face, size, [await median(await prepare(size)), await median(await prepare(size * 10))]);
}

async function runsThroughEachFace(stack: Stack, model: ModelServer, mcp: TestMcpServer): Promise<void> {
  const client = new Client({ name: 'bench', version: '1' });
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${stack.url}/mcp`), {
      requestInit: { headers: { authorization: `Bearer ${stack.key}` } },
    }),
  );
  const openai = new OpenAI({ baseURL: `${stack.url}/v1`, apiKey: stack.key });
  await stack.put('/v1/mcp-servers/erp', { transport: 'http', endpoint: mcp.url });
  await stack.put('/v1/apps/talk', { nodes: [llm('a', 'Talk. {{ size(input) }}')] });
  await stack.put('/v1/apps/loop', { nodes: loopOf(llm('n', '{{ item }}')) });
  await stack.put('/v1/apps/tools', { nodes: loopOf(tool('t', 'echo', [], { arguments: { text: '{{ item }}' } })) });
  await stack.put('/v1/apps/agent', {
    nodes: [{ id: 'a', type: 'agent', prompt: 'Work.', tools: ['echo'], max_turns: 1000 }],
  });

  const faces: Record<string, (app: string, input: Record<string, string[]>) => Promise<unknown>> = {
    REST: async (app, input) => succeeded(await stack.run({ app, input })),
    SSE: async (app, input) => succeeded((await stack.stream('/v1/runs', { app, input })).at(-1)!.data),
    SDK: async (app, input) =>
      succeeded((await collect(stack.sdk().runs.stream({ app, input }))).at(-1)!.data as { status: string }),
    CLI: async (app, input) =>
      succeeded(JSON.parse((await runCli(stack, ['run', app, '-', '--json'], JSON.stringify(input))).stdout)),
    '/mcp': async (name, input) =>
      succeeded({ status: (await client.callTool({ name, arguments: input })).isError ? 'failed' : 'succeeded' }),
  };
  const chat = async (name: string): Promise<unknown> =>
    collect(
      await openai.chat.completions.create({
        model: name,
        stream: true,
        messages: [{ role: 'user', content: 'Talk.' }],
      }),
    );
  const answering = (size: number): void => void (model.reply = () => ({ text: many(size, () => `${words(1)} `) }));
  const working = (turns: number): void =>
    void (model.reply = (request) => (resultsIn(request).length < turns ? call('echo', { text: words(8) }) : 'Done.'));

  for (const [face, run] of Object.entries(faces))
    await row('Answer, chunks', face, 500, (size) => (answering(size), () => run('talk', {})));
  await row('Answer, chunks', 'chat completions', 500, (size) => (answering(size), () => chat('m')));
  for (const mode of ['fast', 'think', 'expert'])
    await row(
      'Answer, chunks',
      `${mode} gear`,
      500,
      (size) => (answering(size), () => stack.stream('/v1/ask', { q: words(8), mode })),
    );
  model.reset();
  for (const [face, run] of Object.entries(faces))
    await row('Loop, items', face, 100, (size) => () => run('loop', items(size)));
  for (const [face, run] of Object.entries(faces))
    await row('Tool calls', face, 50, (size) => () => run('tools', items(size)));
  for (const [face, run] of Object.entries(faces))
    await row('Agent, turns', face, 10, (size) => (working(size), () => run('agent', {})));
  await row('Agent, turns', 'chat completions', 10, (size) => (working(size), () => chat('app/agent')));
  model.reset();
  await client.close();
}

async function graphsAndTraces(stack: Stack): Promise<void> {
  let fresh = 0;
  // New expressions each time, so that no cache answers.
  const graph = (size: number): object => ({
    nodes: many(size, (n) =>
      llm(
        `n${n}`,
        `{{ ${n ? `n${n >> 1}` : 'input'} + '${fresh++}' }}`,
        n ? [`n${n - 1}`] : [],
        n % 5 ? {} : { when: 'input != ""' },
      ),
    ),
  });
  await row('Validation, nodes', 'REST', 100, (size) => () => stack.post('/v1/graphs/validate', graph(size)));
  await row('Saving an app, nodes', 'REST', 100, (size) => () => stack.put('/v1/apps/large', graph(size)));
  const traced = async (size: number): Promise<string> =>
    succeeded(await stack.runGraph(loopOf(llm('n', '{{ item }}')), items(size / 2))).id;
  await row('Trace, spans', 'REST', 500, (size) => traced(size).then((id) => () => stack.get(`/v1/traces/${id}`)));
  await row('Trace, spans', 'CLI', 500, (size) => traced(size).then((id) => () => runCli(stack, ['trace', id])));
  await row('Events of a finished run, tasks', 'SSE', 500, (size) => traced(size).then((id) => () => stack.events(id)));
}

async function documents(stack: Stack): Promise<void> {
  const base = await new TestBase(stack.workspace()).define();
  const page = (): string[] => many(5, () => `${words(70)}.`);
  const formats: Record<string, (pages: number) => string | Buffer> = {
    md: (pages) => many(pages, () => `## ${words(3)}\n\n${page().join('\n\n')}`).join('\n\n'),
    txt: (pages) => many(pages, page).flat().join('\n\n'),
    html: (pages) => many(pages, () => `<h2>${words(3)}</h2><p>${page().join('</p><p>')}</p>`).join(''),
    docx: (pages) =>
      docxOf(
        many(pages, page)
          .flat()
          .map((text) => wordParagraph(text))
          .join(''),
      ),
    pdf: (pages) => pdfOf(many(pages, () => ({ texts: many(40, (line) => ({ text: words(8), y: 60 + line * 16 })) }))),
  };
  for (const [format, make] of Object.entries(formats)) {
    await row(`Ingesting ${format}, pages`, 'REST', 20, (size) => {
      const files = many(4, () => make(size));
      return async () => succeeded(await base.upload(`a.${format}`, files.pop()!));
    });
  }
  await row(
    'Ingesting scans, pages',
    'REST',
    1,
    (size) => async () =>
      succeeded(
        await base.upload('scan.pdf', pdfOf(many(size, () => ({ texts: [], picture: pictureOf(words(4), 'jpeg') })))),
      ),
  );
  const lines = (count: number): object[] => many(count, (id) => ({ id: `${id}`, text: words(120) }));
  await row(
    'Ingesting NDJSON, lines',
    'REST',
    500,
    (size) => async () => succeeded(await (await new TestBase(stack.workspace()).define()).uploadLines(lines(size))),
  );
  await row('20 searches, chunks', 'REST', 2000, async (size) => {
    const filled = await new TestBase(stack.workspace()).define();
    succeeded(await filled.uploadLines(lines(size)));
    return () => repeat(20, 1, () => filled.search(words(8)));
  });
}

async function history(model: ModelServer): Promise<void> {
  const SIZE = 10_000;
  const stack = await Stack.start();
  try {
    await stack.addModels(model.url);
    for (const app of ['rare', 'common'])
      await stack.put(`/v1/apps/${app}`, { nodes: [{ id: 'b', type: 'branch', if: 'true', then: [] }] });
    await stack.run({ app: 'rare' });
    const reads: [string, string, Work][] = [
      ['Listing a page, runs stored', 'REST', () => stack.get('/v1/runs')],
      ['Finding the oldest run by app, runs stored', 'REST', () => stack.get('/v1/runs?app=rare')],
      ['Listing failures, runs stored', 'REST', () => stack.get('/v1/runs?status=failed')],
      ['Usage, runs stored', 'REST', () => stack.get('/v1/usage?by=app')],
      ['Report, runs stored', 'CLI', () => runCli(stack, ['report'])],
      ['Starting the API, runs stored', 'CLI', () => stopProcess(stack.api).then(() => stack.startApi())],
      ['Starting a worker, runs stored', 'CLI', () => stopProcess(stack.workers[0]!).then(() => stack.startWorker())],
    ];
    const times = reads.map((): number[] => []);
    const archiving: number[] = [];
    for (const more of [SIZE, SIZE * 9]) {
      await repeat(more, 64, () => runToSuccess(stack, { app: 'common', input: words(8) }));
      for (const [index, [, , read]] of reads.entries()) times[index]!.push(await median(read));
      const archiver = await stack.startWorker('retrieve', { GEARBOX_ARCHIVE_AFTER_SECONDS: '0.001' });
      const left = (): number => Number(stack.redis.command('ZCARD', 'gb:finished'));
      const before = left();
      archiving.push(((await timed(() => until(() => left() <= before - 5000))) * 1000) / (before - left()));
      await stopProcess(archiver);
    }
    reads.forEach(([feature, face], index) => print(feature, face, SIZE, times[index]!));
    print('Archiving 1,000 runs, runs stored', 'worker', SIZE, archiving);
  } finally {
    await stack.stop();
  }
}

async function main(): Promise<void> {
  const [stack, model, mcp] = await Promise.all([
    Stack.start(),
    ModelServer.start(),
    TestMcpServer.start({ tools: { echo: { handler: (given) => given } } }),
  ]);
  const forgetting = setInterval(() => (model.requests.length = mcp.calls.length = 0), 1000);
  console.log(
    '| Feature, unit of size | Face | Usual size | ms | ms at 10× | Growth |\n| --- | --- | --- | --- | --- | --- |',
  );
  try {
    await stack.addModels(model.url);
    await runsThroughEachFace(stack, model, mcp);
    await graphsAndTraces(stack);
    await documents(stack);
    if ('runs stored'.includes(wanted)) await history(model);
  } finally {
    clearInterval(forgetting);
    await Promise.all([stack.stop(), model.stop(), mcp.stop()]);
  }
}

void main();
