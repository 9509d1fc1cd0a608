import { writeFileSync } from 'node:fs';
import type { Body } from './support/api';
import { api, useStack } from './support/fixtures';
import { FACES, openAiFor } from './support/gateway-clients';
import { say } from './support/nodes';
import { freePort, until } from './support/processes';
import { describeWithPrograms, outputOf, Scratch } from './support/programs';
import { END_TOKEN, tinyModel, TOOL_CALL_TOKEN } from './support/tiny-model';

const KINDS = ['chat', 'embedding', 'rerank'] as const;
const words = (count: number) => 'word '.repeat(count);
const schema = {
  type: 'object',
  properties: { on: { type: 'boolean' } },
  required: ['on'],
  additionalProperties: false,
};

describeWithPrograms(['llama-server', 'ollama'], 'real model servers, with random weights', () => {
  const scratch = new Scratch();
  const urls: Record<string, string> = {};

  async function serve(name: string, probe: string, start: (port: number) => void) {
    const port = await freePort();
    start(port);
    await until(() =>
      fetch(`http://127.0.0.1:${port}${probe}`).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
    urls[name] = `http://127.0.0.1:${port}/v1`;
  }

  async function startOllama() {
    // With the window that it gives a machine without a GPU.
    const env = {
      PATH: process.env.PATH,
      HOME: scratch.folder,
      OLLAMA_HOST: '',
      OLLAMA_NO_CLOUD: '1',
      OLLAMA_CONTEXT_LENGTH: '4096',
    };
    await serve('ollama', '/', (port) =>
      scratch.serve(['ollama', 'serve'], Object.assign(env, { OLLAMA_HOST: `127.0.0.1:${port}` })),
    );
    for (const kind of ['chat', 'embedding']) {
      writeFileSync(scratch.path('Modelfile'), `FROM ./${kind}.gguf\nPARAMETER num_thread 1\n`);
      await outputOf(['ollama', 'create', kind], { cwd: scratch.folder, env });
    }
  }

  useStack({ models: [] });
  beforeAll(async () => {
    const flags = { chat: [], embedding: ['--embeddings'], rerank: ['--reranking'] };
    for (const kind of KINDS) writeFileSync(scratch.path(`${kind}.gguf`), tinyModel(kind));
    const startLlama = (kind: (typeof KINDS)[number]) =>
      serve(kind, '/health', (port) =>
        scratch.serve([
          'llama-server',
          ...`-m ${kind}.gguf --port ${port} -c 2048 -t 1 -np 1`.split(' '),
          ...flags[kind],
        ]),
      );
    await Promise.all([...KINDS.map(startLlama), startOllama()]);
  });
  // Ollama ends its own runners only when it is asked to leave.
  afterAll(() => scratch.stop('SIGTERM'));

  beforeEach(async () => {
    const capabilities = ['tools', 'json_schema'];
    await api.addModels(urls.chat!, [{ name: 'llama', capabilities }], 'llama');
    await api.addModels(urls.embedding!, [{ name: 'llama-embedding', kind: 'embedding' }], 'llama-embedding');
    await api.addModels(urls.rerank!, [{ name: 'llama-rerank', kind: 'rerank' }], 'llama-rerank');
    await api.addModels(
      urls.ollama!,
      [
        { name: 'ollama', id: 'chat', capabilities },
        { name: 'ollama-embedding', id: 'embedding', kind: 'embedding' },
      ],
      'ollama',
    );
  });

  const runOn = (model: unknown, prompt: string, more = {}) =>
    api.runGraph([say('a', prompt, [], { model, max_tokens: 8, ...more })]);
  const callsOf = async ({ id }: Body): Promise<Body[]> =>
    (await api.get(`/v1/runs/${id}/steps`)).items.flatMap(({ calls }: Body) => calls);

  describe.each(['llama', 'ollama'])('%s', (model) => {
    test("streams through each face, with the server's own usage", async () => {
      for (const { face, way, ask } of FACES.filter((each) => each.way === 'streamed')) {
        const more = { [face === 'responses' ? 'max_output_tokens' : 'max_tokens']: 20 };
        const { text, usage, isCutOff, raw } = await ask(api, { model, text: words(100), more });
        expect([face, way, usage.outputTokens, isCutOff, raw.usage.estimated]).toEqual([
          face,
          way,
          20,
          true,
          undefined,
        ]);
        expect(text.length).toBeGreaterThanOrEqual(19);
        expect(usage.inputTokens).toBeGreaterThan(100);
      }
    });

    test('keeps to a JSON Schema', async () => {
      const run = await runOn(model, 'Is it on?', { output_schema: schema, max_tokens: 300, temperature: 0 });
      expect([run.error, run.output]).toEqual([null, { on: expect.any(Boolean) }]);
    });

    test('tells a client that its prompt is too long, whether the server refuses it or cuts it', async () => {
      for (const count of [4300, 12_000]) {
        const asking = openAiFor(api).chat.completions.create({
          model,
          max_tokens: 8,
          messages: [{ role: 'user', content: words(count) }],
        });
        await expect(asking).rejects.toMatchObject({ status: 400, code: 'context_length_exceeded' });
      }
    });

    test('embeds', async () => {
      const { data, usage } = await openAiFor(api).embeddings.create({
        model: `${model}-embedding`,
        input: ['tea', words(20), 'tea'],
      });
      const [tea, other, again] = data.map(({ embedding }) => embedding.map((value) => value.toFixed(2)));
      expect([tea?.length, again, usage.prompt_tokens > 20]).toEqual([64, tea, true]);
      expect(other).not.toEqual(tea);
    });
  });

  test("a tool call that llama.cpp's grammar forces comes out of each face", async () => {
    // The grammar allows text before the call, and random weights never end a turn, so the model is pushed to call and to end.
    const logit_bias = { [TOOL_CALL_TOKEN]: 50, [END_TOKEN]: 100 };
    const extra_body = { logit_bias, tool_choice: 'required', parallel_tool_calls: false, temperature: 0 };
    await api.addModels(urls.chat!, [{ name: 'caller', extra_body }], 'caller');
    for (const { ask } of FACES) {
      const { calls } = await ask(api, { model: 'caller', tools: [{ name: 'light', schema, strict: true }] });
      expect(calls).toMatchObject([{ name: 'light', arguments: { on: expect.any(Boolean) } }]);
    }

    const steps = {
      type: 'array',
      items: [{ const: 'blink' }],
      additionalItems: { type: 'boolean' },
      minItems: 1,
      maxItems: 2,
    };
    const tools = [{ name: 'light', schema: { ...schema, properties: { steps }, required: ['steps'] } }];
    const { calls } = await FACES[0]!.ask(api, { model: 'caller', tools });
    expect(calls[0]?.arguments.steps[0]).toBe('blink');
  });

  test('an overflow at llama.cpp moves to a server that has room', async () => {
    const run = await runOn(['llama', 'ollama'], words(3000));
    expect(run.status).toBe('succeeded');
    expect(await callsOf(run)).toMatchObject([
      { error: expect.stringContaining('exceeds the available context size') },
      { provider: 'ollama' },
    ]);
  });

  test("a prompt that Ollama cuts is fitted to Ollama's window, with a warning that says what to raise", async () => {
    const [first, second] = [await runOn('ollama', words(12_000)), await runOn('ollama', words(12_000))];
    for (const run of [first, second])
      expect(run.nodes!.a!.warnings).toContainEqual(expect.stringMatching(/only 4096 tokens.*OLLAMA_CONTEXT_LENGTH/));
    const read = async (run: Body) =>
      (await callsOf(run)).map(({ input_tokens }) => (input_tokens < 4096 ? 'whole' : 'cut'));
    expect([await read(first), await read(second)]).toEqual([['cut', 'whole'], ['whole']]);
  });

  test('earlier turns that Ollama drops are noticed too', async () => {
    const messages = [4000, 500, 5].map((count, index) => ({
      role: index === 1 ? 'assistant' : 'user',
      content: words(count),
    }));
    const { status, body } = await api.request('POST', '/v1/chat/completions', {
      model: 'ollama',
      max_tokens: 8,
      messages,
    });
    expect([status, body.error.message]).toEqual([400, expect.stringContaining('OLLAMA_CONTEXT_LENGTH')]);
  });

  test("a plain document is indexed and reranked within llama.cpp's default batch of 512 tokens", async () => {
    const text = Array.from(
      { length: 90 },
      (_, index) => `Parcel ${index} leaves the depot on the day after it is paid for.`,
    ).join(' ');
    await api.put('/v1/knowledge-bases/kb', { embedding_model: 'llama-embedding', rerank_model: 'llama-rerank' });
    const ingestion = await api.put('/v1/knowledge-bases/kb/documents/parcels.txt?wait=50', text, {
      'content-type': 'text/plain',
    });
    expect(ingestion).toMatchObject({ status: 'succeeded' });
    const run = await api.runGraph([{ id: 'a', type: 'retrieve', query: 'depot' }]);
    expect([run.nodes!.a!.warnings, (run.output as Body[])[0].document_id]).toEqual([undefined, 'parcels.txt']);
    expect((await callsOf(run)).at(-1)).toMatchObject({ operation: 'rerank', input_tokens: expect.any(Number) });
  });
});
