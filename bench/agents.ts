// What the fast gear adds to a model's first token, and what an agent's early and late turns write to Redis.
import { Redis } from 'ioredis';
import { TestMcpServer } from '../test/doubles/mcp-server';
import { ModelServer } from '../test/doubles/model-server';
import { Api, framesOf } from '../test/support/api';
import { TestBase } from '../test/support/knowledge';
import { Stack } from '../test/support/stack';
import { call, resultsIn } from '../test/support/turns';

const WARM_UP = 100;
const ASKS = 300;
const PASSAGES = 1000;
const TURNS = 500;

async function firstTokenMs(
  api: Api,
  path: string,
  body: (n: number) => object,
): Promise<{ p50: number; p95: number }> {
  const times: number[] = [];
  for (let n = 0; n < WARM_UP + ASKS; n++) {
    const start = performance.now();
    let first: number | undefined;
    for await (const { data } of framesOf(await api.fetch('POST', path, body(n))))
      if (data.content ?? data.choices?.[0]?.delta.content) first ??= performance.now() - start;
    if (first === undefined) throw new Error(`${path} gave no text.`);
    if (n >= WARM_UP) times.push(first);
  }
  times.sort((a, b) => a - b);
  return { p50: times[Math.floor(ASKS * 0.5)]!, p95: times[Math.floor(ASKS * 0.95)]! };
}

async function fastGear(stack: Stack, model: ModelServer): Promise<void> {
  const base = await new TestBase(stack).define();
  await base.uploadLines(
    Array.from({ length: PASSAGES }, (_, n) => ({
      id: `d${n}`,
      text: `Queue ${n} buffers work for topic${n % 50}. `.repeat(20),
    })),
  );
  model.reply = () => 'It buffers work [1].';
  const question = (n: number): string => `What does the queue for topic${n % 50} do?`;
  const direct = await firstTokenMs(new Api(model.url, ''), '/chat/completions', (n) => ({
    model: 'm',
    messages: [{ role: 'user', content: question(n) }],
  }));
  const fast = await firstTokenMs(stack, '/v1/ask', (n) => ({ q: question(n) }));
  for (const rank of ['p50', 'p95'] as const)
    console.log(`first token, ${rank}: direct ${direct[rank].toFixed(1)} ms, fast gear ${fast[rank].toFixed(1)} ms`);
}

/** Redis appends every write to its log, so the log's growth from one model call to the next is that turn's writes. */
async function agentTurns(stack: Stack, model: ModelServer, redis: Redis): Promise<void> {
  await redis.config('SET', 'auto-aof-rewrite-percentage', '0');
  const logged: number[] = [];
  model.reply = async (request) => {
    model.requests.length = 0;
    logged.push(Number(/aof_current_size:(\d+)/.exec(await redis.info('persistence'))![1]));
    const page = resultsIn(request).length + 1;
    return page > TURNS ? 'Done.' : call('read', { page });
  };
  const { status, error } = await stack.runGraph([
    { id: 'reader', type: 'agent', prompt: 'Read every page.', tools: ['read'], max_turns: TURNS + 1 },
  ]);
  if (status !== 'succeeded') throw new Error(`The run is ${status}: ${error?.message}`);
  const bytes = logged.slice(1).map((size, index) => size - logged[index]!);
  for (const turn of [5, 50, TURNS]) console.log(`turn ${turn}: ${bytes[turn - 1]} bytes written to Redis`);
  console.log(`the most in any turn: ${Math.max(...bytes)} bytes`);
}

async function main(): Promise<void> {
  const read = { annotations: { readOnlyHint: true }, handler: () => 'Some words of a page. '.repeat(5) };
  const [stack, model, mcp] = await Promise.all([
    Stack.start(),
    ModelServer.start(),
    TestMcpServer.start({ tools: { read } }),
  ]);
  const redis = new Redis(stack.redis.url);
  try {
    await stack.addModels(model.url);
    await stack.put('/v1/mcp-servers/book', { transport: 'http', endpoint: mcp.url });
    await agentTurns(stack, model, redis);
    await fastGear(stack, model);
  } finally {
    redis.disconnect();
    await Promise.all([stack.stop(), model.stop(), mcp.stop()]);
  }
}

void main();
