// What a failing provider costs the runs of a model that has a second one.
import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { startWireServer } from '../test/doubles/wire-server';
import { type Api, textsOf } from '../test/support/api';
import { say } from '../test/support/nodes';
import { Stack } from '../test/support/stack';
import { runToSuccess } from './support/lean-client';
import { chunk, ENDING, startLeanModel } from './support/lean-model';
import { percentile, repeat, timed } from './support/measure';

const RUNS = 500;
const AT_ONCE = 10;
const MODEL_MS = 50;
const ANSWER = 'the whole answer';
const REQUEST = { graph: { nodes: [say('a', 'question')] } };

async function answer(response: ServerResponse): Promise<void> {
  await sleep(MODEL_MS);
  response.end(chunk(ANSWER) + ENDING);
}

const FAULTS: Record<string, (response: ServerResponse) => unknown> = {
  hangs: () => {},
  'answers 429': (response) => response.writeHead(429).end('{"error":{"message":"Slow down"}}'),
  'dies mid-stream': (response) => response.write(chunk('the who'), () => response.destroy()),
};

/** Folds every run's events, as a client would. */
async function countWrongTexts(api: Api): Promise<number> {
  const { items } = (await api.get(`/v1/runs?limit=${RUNS}`)) as { items: { id: string }[] };
  let wrong = RUNS - items.length;
  for (const { id } of items) if (textsOf(await api.events(id)).a !== ANSWER) wrong++;
  return wrong;
}

async function main(): Promise<void> {
  let behave = FAULTS.hangs!;
  let calls = 0;
  const [stack, backup, first] = await Promise.all([
    Stack.start({ workers: ['llm', 'llm'] }),
    startLeanModel(answer),
    startWireServer((_request, response) => {
      calls++;
      return behave(response);
    }),
  ]);
  try {
    const workspaceWith = async (firstUrl: string): Promise<Api> => {
      const api = stack.workspace();
      await api.addModels(firstUrl, undefined, 'first');
      await api.addModels(backup.url, undefined, 'backup');
      return api;
    };
    const healthy = await workspaceWith(backup.url);
    await repeat(RUNS, AT_ONCE, () => runToSuccess(healthy, REQUEST));
    for (const [name, fault] of Object.entries(FAULTS)) {
      const failing = await workspaceWith(first.origin);
      [behave, calls] = [fault, 0];
      const times: number[] = [];
      const normalTimes: number[] = [];
      // In turns, so that whatever else the machine is doing weighs on both alike.
      await repeat(RUNS, AT_ONCE, async (index) => {
        times[index] = await timed(() => runToSuccess(failing, REQUEST));
        normalTimes[index] = await timed(() => runToSuccess(healthy, REQUEST));
      });
      const wrong = await countWrongTexts(failing);
      if (wrong > 0) throw new Error(`${name}: ${wrong} runs have the wrong text.`);
      // The breaker is open by the time that the first runs have ended.
      const [median, normal] = [times, normalTimes].map((all) => percentile(all.slice(2 * AT_ONCE), 0.5)) as [
        number,
        number,
      ];
      console.log(
        `${name}: ${RUNS} runs right, ${calls} calls to it, median ${median.toFixed(1)} ms against ${normal.toFixed(1)} ms ` +
          `(${(median / normal).toFixed(2)}×), slowest ${Math.max(...times).toFixed(0)} ms`,
      );
    }
  } finally {
    await Promise.all([stack.stop(), backup.stop(), first.stop()]);
  }
}

void main();
