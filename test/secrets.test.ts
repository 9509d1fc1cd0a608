import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { TestMcpServer } from './doubles/mcp-server';
import { ModelServer } from './doubles/model-server';
import { sendJson, startWireServer } from './doubles/wire-server';
import { say, tool } from './support/nodes';
import { until } from './support/processes';
import { Stack } from './support/stack';

const PLANTED = 'planted/5f0c+9e2d';
/** Also finds it encoded, or cut short. */
const TELLTALE = /.{0,80}planted.{0,40}/;

test('a planted secret reaches its targets, and is in no response, event, log, span, webhook, blob or Redis value', async () => {
  const seen: string[] = [];
  const receiver = await startWireServer(async ({ path, body }, response) => {
    seen.push(`${path} ${JSON.stringify(body)}`);
    sendJson(response, 200, {});
  });
  const tools = {
    echo: { description: `uses ${PLANTED}`, handler: () => ({ [PLANTED]: `your token is ${PLANTED}` }) },
    large: { handler: () => `${PLANTED} `.repeat(20_000) },
    refuse: { handler: () => Promise.reject(new Error(`bad token ${PLANTED}`)) },
  };
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: receiver.origin,
    OTEL_BSP_SCHEDULE_DELAY: '50',
    GEARBOX_TRACE_CONTENT: 'true',
    GEARBOX_LOG_LEVEL: 'debug',
    GEARBOX_ARCHIVE_AFTER_SECONDS: '1',
  };
  const [stack, model, mcp] = await Promise.all([
    Stack.start({ env }),
    ModelServer.start(),
    TestMcpServer.start({ tools, token: PLANTED }),
  ]);
  async function ask(method: string, path: string, body?: unknown, headers?: Record<string, string>) {
    const response = await stack.request(method, path, body, headers);
    seen.push(JSON.stringify([response.body, [...response.headers]]));
    return response.body;
  }

  try {
    const leak = {
      message: `Incorrect key at https://vendor.example/v1?key=${encodeURIComponent(PLANTED)}: "${PLANTED}"`,
    };
    model.reply = ({ prompt }) =>
      ({
        refused: { status: 401, error: leak },
        broken: { text: 'so far', error: leak },
        long: { status: 500, error: { message: `${PLANTED} `.repeat(500) } },
      })[prompt] ?? prompt;
    model.embed = ({ body }) => (body.input.join().includes('refuse') ? { status: 400, error: leak } : undefined);
    model.rerank = () => ({ status: 500, error: leak });

    await ask('PUT', '/v1/secrets/s', `{"value": ${PLANTED}}`);
    await ask('PUT', '/v1/secrets/s', `value: "${PLANTED}\n  : [`, { 'content-type': 'text/yaml' });
    await ask('PUT', '/v1/secrets/s', { value: PLANTED, extra: 1 });
    await ask('POST', '/v1/changes', {
      items: [{ kind: 'secrets', name: 's', body: { value: PLANTED } }],
      dry_run: true,
    });
    await ask('PUT', '/v1/secrets/s', { value: PLANTED }, { 'gearbox-environment': 'prod' });
    await ask('GET', '/v1/changes', undefined, { 'gearbox-environment': 'prod' });
    await ask('PUT', '/v1/secrets/s', { value: PLANTED });
    await ask('PUT', '/v1/providers/p', {
      protocol: 'openai',
      base_url: model.url,
      key_alias: 's',
      models: [{ name: 'm' }, { name: 'e', kind: 'embedding' }, { name: 'r', kind: 'rerank' }],
    });
    await ask('PUT', '/v1/mcp-servers/web', {
      transport: 'http',
      endpoint: mcp.url,
      auth: { type: 'bearer', key_alias: 's' },
    });
    await ask('PUT', '/v1/mcp-servers/local', {
      transport: 'stdio',
      command: process.execPath,
      args: [resolve(__dirname, 'doubles/stdio-server.mjs')],
      env: { PASSWORD: { key_alias: 's' } },
    });
    await ask('PUT', '/v1/knowledge-bases/kb', { embedding_model: 'e', rerank_model: 'r' });

    const runs = [
      await ask('PUT', '/v1/knowledge-bases/kb/documents/a.md?wait=30', 'Plain words.'),
      await ask('PUT', '/v1/knowledge-bases/kb/documents/b.md?wait=30', 'Please refuse.'),
    ];
    await ask('POST', '/v1/knowledge-bases/kb/search', { q: 'refuse words' });
    const calls = ['web.echo', 'web.large', 'web.refuse', 'local.about', 'local.crash'].map((name) =>
      tool('n', name, [], { arguments: {} }),
    );
    for (const node of [
      ...calls,
      ...['fine', 'long', 'broken', 'refused'].map((text) => say('n', text, [], { retries: 0 })),
    ]) {
      runs.push(
        await ask('POST', '/v1/runs?wait=30', { graph: { nodes: [node] }, webhook: `${receiver.origin}/hook` }),
      );
    }
    await ask('POST', '/v1/ask', { q: 'refuse' });
    await ask('POST', '/v1/chat/completions', { model: 'm', messages: [{ role: 'user', content: 'refused' }] });
    for (const { id, trace_id } of runs)
      for (const path of [`runs/${id}/events`, `runs/${id}/steps`, `traces/${trace_id}`])
        await ask('GET', `/v1/${path}`);
    for (const path of [
      'secrets',
      'secrets/s',
      'secrets/s/versions',
      'providers',
      'mcp-servers',
      'tools',
      'changes',
      'audit',
      'runs',
      'knowledge-bases/kb/documents',
    ])
      await ask('GET', `/v1/${path}`);
    await until(
      () =>
        seen.filter((text) => text.startsWith('/hook')).length === 9 && stack.redis.command('KEYS', '*:events') === '',
    );

    // The Redis folder holds its whole command log, and the data folder with the blobs and the index.
    const files = readdirSync(stack.redis.folder, { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    const stored = files.map(({ parentPath, name }) =>
      (name.endsWith('.gz')
        ? gunzipSync(readFileSync(join(parentPath, name)))
        : readFileSync(join(parentPath, name))
      ).toString('latin1'),
    );
    const everything = [...seen, ...stored, stack.log];
    expect(model.requests[0]!.headers.authorization).toBe(`Bearer ${PLANTED}`);
    expect(runs.find(({ output }) => output?.env).output.env.PASSWORD).toBe('[secret]');
    expect(everything.filter((text) => text.includes('[secret]')).length).toBeGreaterThan(30);
    expect(everything.flatMap((text) => text.match(TELLTALE)?.[0] ?? [])).toEqual([]);
  } finally {
    await Promise.all([stack.stop(), model.stop(), mcp.stop(), receiver.stop()]);
  }
});
