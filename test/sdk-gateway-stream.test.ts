import { type ChatProtocol, ConnectionError } from '@gearbox/sdk';
import { collect } from './support/api';
import { api, model, stack, useStack } from './support/fixtures';
import { gate, never } from './support/gate';
import { stopProcess } from './support/processes';

useStack();

const messages = [{ role: 'user', content: 'Hello' }];
const BODIES: [ChatProtocol, object][] = [
  ['chat/completions', { model: 'm', messages }],
  ['responses', { model: 'm', input: 'Hello' }],
  ['messages', { model: 'm', messages, max_tokens: 100 }],
];

/** A stream of each protocol that has given its first event. The model sends no more until `held` resolves. */
function begin(held: Promise<void>, { signal, breakAfterText }: { signal?: AbortSignal; breakAfterText?: true } = {}) {
  async function* text() {
    yield 'Half';
    await held;
  }
  model.reply = () => ({ text: text(), breakAfterText });
  return Promise.all(
    BODIES.map(async ([protocol, body]) => {
      const stream = stack.sdk(api).gateway.stream(protocol, body, { signal });
      await stream.next();
      return stream;
    }),
  );
}

const endingsOf = (streams: AsyncIterable<unknown>[]) =>
  Promise.all(streams.map((stream) => collect(stream).then(JSON.stringify, (error: unknown) => error)));

test.each(['stop', 'length'])('an answer that finishes with "%s" ends its stream', async (finishReason) => {
  model.reply = () => ({ text: 'Whole', finishReason });
  const streams = BODIES.map(([protocol, body]) => stack.sdk(api).gateway.stream(protocol, body));
  expect(await endingsOf(streams)).toEqual(Array(3).fill(expect.stringContaining('Whole')));
});

test("a model's failure is an event, and ends the stream", async () => {
  const { opened, open } = gate();
  const streams = await begin(opened, { breakAfterText: true });
  open();
  expect(await endingsOf(streams)).toEqual(Array(3).fill(expect.stringContaining('"error"')));
});

test('an aborted stream rejects with the reason', async () => {
  const stop = new AbortController();
  const streams = await begin(never, { signal: stop.signal });
  stop.abort('Enough.');
  expect(await endingsOf(streams)).toEqual(Array(3).fill('Enough.'));
});

test('half an answer does not pass for a whole one', async () => {
  const streams = await begin(never);
  await stopProcess(stack.api, 'SIGKILL');
  const endings = await endingsOf(streams);
  await stack.startApi();
  expect(endings).toEqual(Array(3).fill(expect.any(ConnectionError)));
});
