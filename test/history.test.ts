import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { countersOf } from '../libs/runs/src/store/counters';
import { TestMcpServer } from './doubles/mcp-server';
import { ModelServer } from './doubles/model-server';
import { type Api, type Body, textsOf } from './support/api';
import { never } from './support/gate';
import { thenSilence } from './support/model-calls';
import { llm, say, tool } from './support/nodes';
import { TestPostgres } from './support/postgres';
import { stopProcess, until } from './support/processes';
import { Stack } from './support/stack';

let postgres: TestPostgres;
let model: ModelServer;

beforeAll(async () => ([postgres, model] = await Promise.all([TestPostgres.start(), ModelServer.start()])));
afterAll(() => Promise.all([postgres.stop(), model.stop()]));
beforeEach(() => {
  model.reply = ({ prompt, body }) =>
    prompt === 'fail' ? { status: 400 } : prompt === 'count' ? `${body.messages.length}` : prompt;
});

const keysOfRuns = ({ redis }: Stack) =>
  redis
    .command('KEYS', '*')
    .split('\n')
    .filter((key) => /:(runs?|trace|conversation)\b|gb:memory$/.test(key) && !key.endsWith(':left'));
const emptied = (stack: Stack) => until(() => keysOfRuns(stack).length === 0);
const turn = (api: Api, message: string, conversation = 'chat') =>
  api.runGraph([llm('a', '{{ input.message }}')], { message }, { conversation });

describe.each(['SQLite', 'PostgreSQL'])('the history in %s', (database) => {
  let stack: Stack;
  let api: Api;
  const start = async (env: Record<string, string> = {}) =>
    Stack.start({
      env: {
        GEARBOX_ARCHIVE_AFTER_SECONDS: '0.2',
        ...(database === 'PostgreSQL' && { DATABASE_URL: await postgres.newDatabase() }),
        ...env,
      },
    });

  beforeAll(async () => (stack = await start()));
  afterAll(() => stack.stop());
  beforeEach(() => (api = stack.workspace()).addModels(model.url));

  test('a signal that is sent again after its run has left Redis is taken as a repeat', async () => {
    const { id } = await api.runGraph([{ id: 'w', type: 'wait', signal: 'go' }]);
    const send = async (key: string, body: object) =>
      (await api.request('POST', `/v1/runs/${id}/signals/go`, body, { 'idempotency-key': key })).status;
    expect(await send('k', { n: 1 })).toBe(202);
    await emptied(stack);
    expect([await send('k', { n: 1 }), await send('k', { n: 2 }), await send('other', { n: 1 })]).toEqual([
      202, 409, 409,
    ]);
  });

  test('a run that has left Redis reads as it did, however large, and can be scored and retried', async () => {
    const wide = [
      { id: 'each', type: 'loop', each: 'input', nodes: [llm('a', '{{ item }}')], output: '{{ size(a) }}' },
    ];
    const everything = async ({ id, trace_id }: Body) => {
      const paths = [`runs/${id}`, `runs/${id}/steps`, `runs/${id}/steps?node=each/3`, `traces/${trace_id}`];
      const read = [
        ...(await Promise.all(paths.map((path) => api.get(`/v1/${path}`)))),
        await api.events(id),
        await api.events(id, '2'),
      ];
      return JSON.stringify(read).replace(/"events_url":"[^"]*"/g, '');
    };
    await stopProcess(stack.workers[0]!);
    const keeping = await stack.startWorker(undefined, { GEARBOX_ARCHIVE_AFTER_SECONDS: '600' });
    const runs = await Promise.all([
      api.runGraph([llm('a', '{{ input }}')], 'x'.repeat(100_000)),
      api.runGraph(
        wide,
        Array.from({ length: 40 }, (_, index) => `${index} `.repeat(10_000)),
      ),
      api.runGraph([say('a', 'kept'), say('b', 'fail', ['a'])]),
    ]);
    const before = await Promise.all(runs.map(everything));
    await Promise.all([stopProcess(keeping, 'SIGTERM'), stack.startWorker()]);
    await emptied(stack);
    expect((await Promise.all(runs.map(everything))).map((text, index) => text === before[index])).toEqual([
      true,
      true,
      true,
    ]);
    expect((await api.get(`/v1/runs/${runs[1].id}/steps?node=each/3`)).items).toMatchObject([{ node: 'each/3/a' }]);

    const { id } = runs[2];
    await api.post(`/v1/runs/${id}/feedback`, { score: 1 });
    await emptied(stack);
    expect((await api.get('/v1/feedback')).items).toMatchObject([{ run_id: id, score: 1 }]);
    expect((await api.get('/v1/feedback?max_score=0.5')).items).toEqual([]);
    model.reset();
    expect((await api.post(`/v1/runs/${id}/retry?wait=30`)).nodes).toMatchObject({
      a: { output: 'kept' },
      b: { output: 'fail' },
    });
    expect((await api.get('/v1/runs?status=failed')).items).toEqual([]);
    await emptied(stack);
    expect(textsOf(await api.events(id))).toEqual({ a: 'kept', b: 'fail' });
    expect((await api.get('/v1/runs?status=succeeded')).items).toHaveLength(3);
  });

  test('a list has each run once and in order, wherever it is, and a key sees only its own', async () => {
    await api.put('/v1/apps/echo', { nodes: [llm('a', '{{ input }}')] });
    const runner = await api.withKey({ role: 'runner' });
    const odd = 'a\0b \ud800';
    const waiting = () => api.runGraph([{ id: 'ok', type: 'approval', prompt: '?' }]);
    const runs = [
      await waiting(),
      await api.run({ app: 'echo', input: 'fail' }),
      await waiting(),
      await runner.run({ app: 'echo', input: 'x', conversation: odd }),
    ];
    await until(() => keysOfRuns(stack).filter((key) => /:run:\w+$/.test(key)).length === 2);
    runs.push(await api.runGraph([say('a', 'just now')]));

    async function listed(query: string, as: Api = api) {
      const found: number[] = [];
      for (let cursor = ''; cursor !== null;) {
        const { items, next } = await as.get(`/v1/runs?limit=2&cursor=${cursor}&${query}`);
        found.push(...items.map((item: Body) => runs.findIndex(({ id }) => id === item.id)));
        cursor = next;
      }
      return found;
    }
    expect(await listed('')).toEqual([4, 3, 2, 1, 0]);
    expect(await listed('', runner)).toEqual([3]);
    expect(await listed('app=echo&version=1')).toEqual([3, 1]);
    expect(await listed('app=echo&status=failed')).toEqual([1]);
    expect(await listed('status=waiting')).toEqual([2, 0]);
    expect(await listed(`from=${runs[1]!.created_at}&to=${runs[3]!.created_at}`)).toEqual([3, 2, 1]);
    expect(await listed('conversation=a%00b+%EF%BF%BD')).toEqual([3]);
    expect(await listed('app=%00&version=99999999999')).toEqual([]);
    expect((await runner.request('POST', `/v1/runs/${runs[1]!.id}/feedback`, { score: 0 })).status).toBe(404);
    await Promise.all([runs[0]!, runs[2]!].map(({ id }) => api.post(`/v1/runs/${id}/cancel`)));
  });

  test('an idle conversation keeps nothing in Redis, and a turn stores no more for a longer one', async () => {
    const storedFor = async () => {
      const { id } = await turn(api, 'count');
      return countersOf(JSON.parse(stack.redis.command('HGET', stack.redis.command('KEYS', `*:run:${id}`), 'counters')))
        .bytes!;
    };
    await stopProcess(stack.workers[0]!);
    const keeping = await stack.startWorker(undefined, { GEARBOX_ARCHIVE_AFTER_SECONDS: '600' });
    await turn(api, 'first');
    const early = await storedFor();
    await Promise.all(Array.from({ length: 30 }, () => turn(api, 'words '.repeat(50))));
    expect(await storedFor()).toBeLessThan(early + 50);
    await Promise.all([stopProcess(keeping, 'SIGTERM'), stack.startWorker()]);
    await emptied(stack);
    const { id, output } = await turn(api, 'count');
    expect(output).toBe(`${2 * 33 + 1}`);
    expect((await api.get(`/v1/runs/${id}/steps`)).items[0].request.messages[0].content).toBe('first');
  });

  test('a run that ends anew, in a Redis that was restored to an earlier moment, reads as it ended last', async () => {
    const { id } = await api.runGraph([
      { id: 'ok', type: 'approval', prompt: '?' },
      say('a', 'A', ['ok']),
      say('b', 'B', ['a']),
    ]);
    const copyAll = (from: string, to: string) =>
      stack.redis.command(
        'EVAL',
        `for _, key in ipairs(redis.call('KEYS', '${from}*gb:*:run:${id}*')) do
           redis.call('COPY', key, '${to}' .. string.sub(key, ${from.length + 1}))
           if ${from.length} > 0 then redis.call('DEL', key) end
         end`,
        '0',
      );
    const isInRedis = () => keysOfRuns(stack).some((key) => !key.startsWith('backup-') && key.endsWith(id));
    copyAll('', 'backup-');
    await api.post(`/v1/runs/${id}/approvals/ok`, { approved: true });
    await until(() => !isInRedis());
    expect((await api.get(`/v1/runs/${id}`)).status).toBe('succeeded');

    copyAll('backup-', '');
    await api.post(`/v1/runs/${id}/cancel`);
    await until(() => !isInRedis());
    await api.post(`/v1/runs/${id}/feedback`, { score: 0 });
    await until(() => !isInRedis());
    expect(await api.get(`/v1/runs/${id}`)).toMatchObject({ status: 'cancelled', output: null });
    expect((await api.get('/v1/runs')).items).toMatchObject([{ id, status: 'cancelled' }]);
    // A whole restore would have put the count of memory back too.
    for (const key of stack.redis.command('KEYS', '*gb:memory').split('\n')) stack.redis.command('DEL', key);
    await emptied(stack);
  });

  test('an idempotency key finds its run there', async () => {
    const start = (input: string) =>
      api.request(
        'POST',
        '/v1/runs?wait=30',
        { graph: { nodes: [say('a', 'x')] }, input },
        { 'idempotency-key': 'once' },
      );
    const { id } = (await start('same')).body;
    await emptied(stack);
    expect([(await start('same')).body.id, (await start('other')).status]).toEqual([id, 409]);
  });

  test('runs and conversations expire with their blobs, but not a call of unknown outcome or what a waiting run needs', async () => {
    const [brief, shop] = await Promise.all([
      start({ GEARBOX_RETENTION_SECONDS: '2' }),
      TestMcpServer.start({ tools: { pay: { handler: () => never } } }),
    ]);
    try {
      await brief.addModels(model.url);
      await brief.put('/v1/mcp-servers/shop', { transport: 'http', endpoint: shop.url });
      await turn(brief, 'before', 'paused');
      const later = [{ id: 'w', type: 'wait', signal: 'go' }, say('a', 'count', ['w'])];
      const waiting = await brief.runGraph(later, 'later', { conversation: 'paused' });
      const unsettled = await brief.runGraph([tool('pay', 'shop.pay', [], { timeout_seconds: 1 })]);
      const { id } = await turn(brief, 'x'.repeat(100_000));
      await until(async () => (await brief.request('GET', `/v1/runs/${id}`)).status === 404);
      const blobs = readdirSync(join(brief.env.GEARBOX_DATA_DIR!, 'blobs/runs'), { recursive: true, encoding: 'utf8' });
      expect(blobs.filter((name) => name.includes(id))).toEqual([]);
      await until(async () => (await brief.request('GET', '/v1/conversations/chat/messages')).status === 404);
      expect((await turn(brief, 'count')).output).toBe('1');
      expect((await brief.get(`/v1/runs/${unsettled.id}`)).unknown_outcomes).toEqual(['pay']);
      expect((await brief.get('/v1/usage')).items).toMatchObject([{ runs: 5 }]);
      await brief.post(`/v1/runs/${waiting.id}/signals/go`, {});
      expect((await brief.wait(waiting.id)).output).toBe('3');
      expect((await turn(brief, 'count', 'paused')).output).toBe('5');
    } finally {
      await Promise.all([brief.stop(), shop.stop()]);
    }
  });

  test('a retry that meets its run on the way out of Redis goes through', async () => {
    const failed = await Promise.all(Array.from({ length: 8 }, () => api.runGraph([say('a', 'fail')])));
    // Each refusal has read the run's tasks, and the last ones do so while it leaves.
    const statuses = new Set<number>();
    async function retry(id: string) {
      const { status } = await api.request('POST', `/v1/runs/${id}/retry`, { node: 'none' });
      statuses.add(status);
    }
    await Promise.all(
      failed.map(async ({ id }) => {
        for (let tries = 0; tries < 25; tries++) await retry(id);
      }),
    );
    expect([...statuses]).toEqual([409]);
  });

  test('a process with another history refuses to start', async () => {
    const DATABASE_URL = database === 'SQLite' ? await postgres.newDatabase() : '';
    await expect(stack.startWorker('llm', { DATABASE_URL })).rejects.toThrow('This Redis is used with another history');
  });
});

test('with the database away, processes start, runs finish and turns wait; afterwards nothing is missing', async () => {
  const stack = await Stack.start({
    env: { DATABASE_URL: await postgres.newDatabase(), GEARBOX_ARCHIVE_AFTER_SECONDS: '0.2' },
  });
  try {
    await stack.addModels(model.url);
    await turn(stack, 'first');
    await emptied(stack);
    await postgres.kill();
    await stopProcess(stack.workers[0]!);
    await stack.startWorker();
    const plain = await stack.runGraph([say('a', 'A')]);
    const waiting = await stack.start({ graph: { nodes: [say('a', 'count')] }, conversation: 'chat' });
    expect([plain.status, waiting.status, (await stack.request('GET', '/v1/runs')).status]).toEqual([
      'succeeded',
      'queued',
      503,
    ]);
    expect(await stack.get('/metrics')).toContain('gearbox_database_up 0');

    await postgres.launch();
    expect((await stack.wait(waiting.id)).output).toBe('3');
    await emptied(stack);
    expect((await stack.get('/v1/runs')).items).toHaveLength(3);
  } finally {
    await stack.stop();
  }
});

test('what a paused worker has spent is counted although its run has left Redis meanwhile', async () => {
  const stack = await Stack.start({ env: { GEARBOX_ARCHIVE_AFTER_SECONDS: '0.2' } });
  const paused = stack.workers[0]!;
  try {
    await stack.addModels(model.url);
    model.reply = ({ prompt }) => (prompt === 'A' ? prompt : { text: thenSilence('The first words') });
    const { id } = await stack.start({ graph: { nodes: [say('a', 'A'), say('b', 'B', ['a'])] } });
    for await (const { event, data } of stack.follow(id)) if (event === 'step.delta' && data.node === 'b') break;
    paused.kill('SIGSTOP');
    await stack.post(`/v1/runs/${id}/cancel`);
    await stack.startWorker('llm');
    await emptied(stack);
    // Its job stalls, and the other worker throws it away.
    await until(() => !stack.redis.command('KEYS', '*').includes(`queue:llm:${id}`));

    const { usage: before } = await stack.get(`/v1/runs/${id}`);
    paused.kill('SIGCONT');
    await until(async () => (await stack.get(`/v1/runs/${id}`)).usage.output_tokens > before.output_tokens);
    await emptied(stack);
    const { usage } = await stack.get(`/v1/runs/${id}`);
    expect((await stack.get('/v1/usage?by=model')).items).toMatchObject([
      { runs: 1, output_tokens: usage.output_tokens },
    ]);
    expect((await stack.get(`/v1/runs/${id}/steps`)).items).toMatchObject([
      { node: 'a' },
      { node: 'b', status: 'cancelled' },
    ]);
  } finally {
    paused.kill('SIGCONT');
    await stack.stop();
  }
});
