// Many streams at once: the memory of idle ones, and the delay of each token from a paced model to its client.
import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { say } from '../test/support/nodes';
import { Stack } from '../test/support/stack';
import { send } from './support/lean-client';
import { chunk, ENDING, startLeanModel } from './support/lean-model';
import { cpuMs, percentile, processesOf, repeat, residentMegabytes } from './support/measure';

const IDLE_STREAMS = 5000;
const TOKEN_MS = 20;
const [WARM_UP_MS, MEASURED_MS] = [12_000, 8000];

const open = (stack: Stack): Promise<IncomingMessage> => send(stack, '/v1/runs', { app: 'a' }, 'text/event-stream');

async function withStack(
  answer: (response: ServerResponse) => void,
  measure: (stack: Stack) => Promise<void>,
): Promise<void> {
  const [stack, model] = await Promise.all([
    // The heap is set as in the image.
    Stack.start({
      env: {
        GEARBOX_LLM_CONCURRENCY: '1200',
        NODE_OPTIONS: '--max-semi-space-size=32',
      },
    }),
    startLeanModel(answer),
  ]);
  try {
    await stack.addModels(model.url);
    await stack.put('/v1/apps/a', { nodes: [say('a', 'Go on.')] });
    await measure(stack);
  } finally {
    await Promise.all([stack.stop(), model.stop()]);
  }
}

function idle(): Promise<void> {
  return withStack(
    (response) => response.write(chunk('Thinking')),
    async (stack) => {
      await repeat(IDLE_STREAMS, 50, async () =>
        once(
          (await open(stack)).on('error', () => {}),
          'data',
        ),
      );
      await sleep(2000);
      console.log(
        `${/^gearbox_open_streams (\d+)/m.exec(await stack.get('/metrics'))![1]} open streams: the API holds ${residentMegabytes(stack.api)} MB`,
      );
    },
  );
}

function paced(streams: number): Promise<void> {
  const speakers: ServerResponse[] = [];
  return withStack(
    (response) => speakers[speakers.push(response) - 1]!.flushHeaders(),
    async (stack) => {
      const delays: number[] = [];
      const endings: Promise<unknown>[] = [];
      await repeat(streams, 50, async () => {
        let rest = '';
        const response = (await open(stack)).setEncoding('latin1').on('data', (text: string) => {
          const [now, whole] = [performance.now(), rest + text];
          const end = whole.lastIndexOf('\n\n') + 2;
          rest = whole.slice(end);
          if (!whole.includes('step.finished'))
            for (const [, sentAt] of whole.slice(0, end).matchAll(/<(\d+)>/g)) delays.push(now - Number(sentAt));
        });
        endings.push(once(response, 'end'));
      });
      while (speakers.length < streams) await sleep(50);

      // Each token carries the time at which it was due, so a model that falls behind counts against the result.
      let sent = 0;
      async function speak(forMs: number): Promise<void> {
        const [startedAt, first] = [performance.now(), sent];
        for (; performance.now() - startedAt < forMs; await sleep(2)) {
          for (const due = first + ((performance.now() - startedAt) * streams) / TOKEN_MS; sent < due; sent++) {
            const text = chunk(`<${Math.round(startedAt + ((sent - first) * TOKEN_MS) / streams)}>`);
            // Framed here, as the response would take twice the CPU, and from the cores that are being measured.
            speakers[sent % streams]!.socket!.write(`${text.length.toString(16)}\r\n${text}\r\n`, 'latin1');
          }
        }
      }
      await speak(WARM_UP_MS);
      delays.length = 0;
      const [before, ownBefore] = [processesOf(stack).map((child) => cpuMs([child])), process.cpuUsage()];
      await speak(MEASURED_MS);
      const { user, system } = process.cpuUsage(ownBefore);
      const [api, worker, redis] = processesOf(stack).map((child, index) =>
        ((cpuMs([child]) - before[index]!) / MEASURED_MS).toFixed(2),
      );
      const [p50, p95] = [0.5, 0.95].map((share) => percentile(delays, share).toFixed(0));
      console.log(
        `${streams} streams at ${1000 / TOKEN_MS} tokens a second: a token takes ${p50} ms (p50), ${p95} ms (p95), over ${delays.length} tokens`,
      );
      console.log(
        `  cores used: API ${api}, worker ${worker}, Redis ${redis}, model and clients ${((user + system) / 1000 / MEASURED_MS).toFixed(2)}`,
      );
      for (const speaker of speakers) speaker.end(ENDING);
      await Promise.all(endings);
    },
  );
}

async function main(sizes: string[]): Promise<void> {
  if (sizes.length === 0) await idle();
  for (const streams of sizes.length > 0 ? sizes : [100, 1000]) await paced(Number(streams));
}

void main(process.argv.slice(2));
