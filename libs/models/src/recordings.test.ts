import type { ChatMessage, ProviderDefinition } from '@gearbox/contracts';
import fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startReplayServer } from '../../../test/doubles/replay-server';
import { ask, CallRecorder, snapshotWith } from '../../../test/support/model-calls';
import { startPlatform } from '../../../test/support/redis';
import { describeWithSharedData, SHARED_DATA } from '../../../test/support/shared-data';
import { ModelGateway } from '.';

interface Expected {
  text: string;
  toolCalls: { name: string; arguments: object }[];
  usage: { inputTokens: number; outputTokens: number };
}
type Protocol = ProviderDefinition['protocol'];

const CLOSING_EVENT: Record<Protocol, RegExp> = {
  openai: /"finish_reason": ?"/,
  'openai-responses': /"type":"response\.completed"/,
  anthropic: /"type":"message_stop"/,
  gemini: /"finishReason"/,
};

describeWithSharedData("vendors' recorded streams", () => {
  const read = (file: string) => readFileSync(join(SHARED_DATA, 'streams', file));
  const protocolOf = (file: string) => file.split('/')[0] as Protocol;
  const recordingsOf = (protocol: string) => {
    const all = Object.entries(JSON.parse(read('expected.json').toString()) as Record<string, Expected>);
    const recordings = all.filter(([file]) => protocolOf(file) === protocol);
    expect(recordings.length).toBeGreaterThan(2);
    return recordings;
  };
  let vendor: Awaited<ReturnType<typeof startReplayServer>>;
  let gateway: ModelGateway;
  let stopPlatform: () => Promise<void>;

  beforeAll(async () => {
    const { platform, stop } = await startPlatform();
    [gateway, vendor, stopPlatform] = [new ModelGateway(platform), await startReplayServer(), stop];
  });
  afterAll(() => Promise.all([vendor.stop(), stopPlatform()]));

  const contextFor = (file: string) =>
    new CallRecorder(snapshotWith({ p: { protocol: protocolOf(file), base_url: vendor.origin } }));

  test.each(Object.keys(CLOSING_EVENT))(
    '%s: cut at any bytes, each gives its text, calls and usage',
    async (protocol) => {
      for (const [file, expected] of recordingsOf(protocol)) {
        const bytes = read(file);
        const insideCharacters = [...bytes.keys()].filter((at) => bytes[at]! >> 6 === 2).slice(0, 10);
        const cutLists = fc.sample(fc.array(fc.nat(bytes.length), { minLength: 20, maxLength: 40 }), {
          seed: 4,
          numRuns: 3,
        });
        for (const cuts of cutLists) {
          const edges = [0, ...cuts, ...insideCharacters].sort((a, b) => a - b);
          vendor.replay = { pieces: edges.map((start, index) => bytes.subarray(start, edges[index + 1])) };
          const context = contextFor(file);
          const { message } = await gateway.chat(ask('hello'), context);
          const [call] = context.calls;
          expect({
            file,
            text: message.content,
            toolCalls: (message.tool_calls ?? []).map((made) => ({ name: made.tool_name, arguments: made.arguments })),
            usage: { inputTokens: call?.input_tokens, outputTokens: call?.output_tokens },
          }).toEqual({ file, ...expected });
          expect([context.text, call?.estimated]).toEqual([expected.text, undefined]);
          if (/reasoning|thinking/.test(file)) expect(context.thinking).not.toBe('');
        }
      }
    },
  );

  test.each(Object.keys(CLOSING_EVENT))('%s: a byte order mark, comments and ids change nothing', async (protocol) => {
    async function answerTo(file: string, stream: string) {
      const bytes = Buffer.from(stream);
      vendor.replay = { pieces: [bytes.subarray(0, 1), bytes.subarray(1)] };
      const { message } = await gateway.chat(ask('hello'), contextFor(file));
      return [message.content, message.tool_calls?.map((made) => [made.tool_name, made.arguments])];
    }
    for (const [file] of recordingsOf(protocol)) {
      const plain = read(file).toString();
      const expected = await answerTo(file, plain);
      for (const stream of [`\ufeff${plain}`, `: ping\nid: 1\r\nretry: 9\nevent: message\n${plain}`])
        expect(await answerTo(file, stream)).toEqual(expected);
    }
  });

  test.each(Object.keys(CLOSING_EVENT))('%s: cut short, each is a failure that is billed', async (protocol) => {
    for (const [file] of recordingsOf(protocol)) {
      const bytes = read(file);
      const closingAt = bytes.toString('latin1').search(CLOSING_EVENT[protocolOf(file)]);
      const lastWholeEvent = bytes.lastIndexOf('data:', closingAt);
      for (const end of [0, lastWholeEvent, closingAt + 20, ...fc.sample(fc.nat(closingAt), { seed: 4, numRuns: 3 })]) {
        vendor.replay = { pieces: [bytes.subarray(0, end)] };
        const context = contextFor(file);
        await expect(gateway.chat(ask('hello'), context)).rejects.toMatchObject({
          code: 'model_failed',
          options: { passing: true },
        });
        expect(context.calls).toMatchObject([{ estimated: true, error: expect.any(String) }]);
        expect(context.text).toBe('');
      }
    }
  });

  test('cached and reasoning tokens are priced at their own rates', async () => {
    vendor.replay = { pieces: [read('openai/xai-tool-call.sse')] };
    const models = [{ name: 'm', usd_per_million: { input: 4, cached_input: 1, output: 10 } }];
    const context = new CallRecorder(snapshotWith({ p: { base_url: vendor.origin, models } }));
    await gateway.chat(ask('hello'), context);
    expect(context.calls[0]?.cost_usd).toBeCloseTo((1 * 4 + 306 * 1 + 253 * 10) / 1e6, 12);
  });

  const SIGNED: [string, RegExp][] = [
    ['anthropic/thinking-then-tool-call.sse', /"signature":"([^"]+)"/],
    ['gemini/tool-call.sse', /"thoughtSignature":"([^"]+)"/],
    ['openai-responses/reasoning.sse', /output_item\.done.*?"encrypted_content":"([^"]+)"/],
    ['openai/deepseek-tool-call.sse', /"(reasoning_content)"/],
  ];

  test.each(SIGNED)('the reasoning of %s goes back to its own vendor and to no other', async (file, pattern) => {
    const signature = pattern.exec(read(file).toString())![1]!;
    vendor.replay = { pieces: [read(file)] };
    const { message } = await gateway.chat(ask('hello'), contextFor(file));
    const results = (message.tool_calls ?? []).map(({ tool_call_id, tool_name }): ChatMessage => ({
      role: 'tool',
      tool_call_id,
      tool_name,
      content: 'the result',
    }));
    for (const [nextFile] of SIGNED) {
      vendor.replay = { pieces: [read(nextFile)] };
      await gateway.chat({ messages: [...ask('hello').messages, message, ...results] }, contextFor(nextFile));
      const sent = JSON.stringify(vendor.requests.at(-1)?.body);
      expect([nextFile, sent.includes(signature)]).toEqual([nextFile, nextFile === file]);
      for (const { tool_name } of message.tool_calls ?? [])
        expect(sent).toMatch(new RegExp(`"${tool_name}".*the result`));
    }
  });
});
