// Throughput with 1, 2 and 4 llm workers of 8 slots each, on a model that takes 200 ms.
// The slots are few so that they are the limit, and not the cores that all the processes share.
import { setTimeout as sleep } from 'node:timers/promises';
import { llm } from '../test/support/nodes';
import { Stack } from '../test/support/stack';
import { runToSuccess } from './support/lean-client';
import { chunk, ENDING, startLeanModel } from './support/lean-model';
import { repeat, timed } from './support/measure';

const SLOTS = 16;
const MODEL_MS = 200;
const ROUNDS = 50;
const TARGETS = new Map([
  [1, 1],
  [2, 1.9],
  [4, 3.6],
]);

async function main(): Promise<void> {
  const [stack, model] = await Promise.all([
    Stack.start({ workers: [], env: { GEARBOX_LLM_CONCURRENCY: `${SLOTS}` } }),
    startLeanModel((response) => sleep(MODEL_MS).then(() => response.end(chunk('an answer') + ENDING))),
  ]);
  try {
    await stack.addModels(model.url);
    await stack.put('/v1/apps/a', { nodes: [llm('n', '{{ input }}')] });
    let baseline: number | undefined;
    for (const [workers, target] of TARGETS) {
      while (stack.workers.length < workers) await stack.startWorker('llm');
      const slots = workers * SLOTS;
      const load = (runs: number): Promise<void> =>
        repeat(runs, 2 * slots, () => runToSuccess(stack, { app: 'a', input: 'q' }));
      await load(5 * slots);
      const rate = (ROUNDS * slots * 1000) / (await timed(() => load(ROUNDS * slots)));
      const factor = rate / (baseline ??= rate);
      console.log(`${workers} workers: ${rate.toFixed(0)} steps/s, ${factor.toFixed(2)}× (target ${target}×)`);
      if (factor < target) process.exitCode = 1;
    }
  } finally {
    await Promise.all([stack.stop(), model.stop()]);
  }
}

void main();
