// What a step costs each process, in runs of five model calls with 1 KB prompts and 1 KB answers.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { llm } from '../test/support/nodes';
import { Stack } from '../test/support/stack';
import { runToSuccess } from './support/lean-client';
import { chunk, ENDING, startLeanModel } from './support/lean-model';
import { cpuMs, redisBytes, repeat, residentMegabytes } from './support/measure';

const STEPS = 5;
const kilobyte = (): string => randomBytes(512).toString('hex');
const nodes = Array.from({ length: STEPS }, (_, index) =>
  llm(`n${index}`, `{{ ${index ? `n${index - 1}` : 'input'} }}`),
);

/** Pieces come 30 ms apart, so that each is a commit of its own. */
const CASES = [
  { name: 'whole answers, 64 runs at once', atOnce: 64, runs: 2000, pieces: 1 },
  { name: 'whole answers, 1 run at once', atOnce: 1, runs: 300, pieces: 1 },
  { name: 'answers in 20 pieces, 64 runs at once', atOnce: 64, runs: 256, pieces: 20 },
];

async function main(): Promise<void> {
  let piecesNow = 1;
  const [stack, model] = await Promise.all([
    Stack.start({ redisArgs: ['--auto-aof-rewrite-percentage', '0'] }),
    startLeanModel(async (response) => {
      const text = kilobyte();
      const size = Math.ceil(text.length / piecesNow);
      for (let start = 0; start < text.length; start += size) {
        if (start > 0) await sleep(30);
        response.write(chunk(text.slice(start, start + size)));
      }
      response.end(ENDING);
    }),
  ]);
  const processes = { Redis: stack.redis.process, worker: stack.workers[0]!, API: stack.api };
  const read = (): Record<string, number> => ({
    ...Object.fromEntries(Object.entries(processes).map(([name, child]) => [`${name} CPU ms`, cpuMs([child])])),
    'Redis KB': redisBytes(stack) / 1024,
    'AOF KB': Number(/aof_current_size:(\d+)/.exec(stack.redis.command('INFO', 'persistence'))![1]) / 1024,
  });
  const load = (runs: number, atOnce: number): Promise<void> =>
    repeat(runs, atOnce, () => runToSuccess(stack, { app: 'a', input: kilobyte() }));
  try {
    await stack.addModels(model.url);
    await stack.put('/v1/apps/a', { nodes });
    await load(1000, 64);
    for (const { name, atOnce, runs, pieces } of CASES) {
      piecesNow = pieces;
      const before = read();
      await load(runs, atOnce);
      const costs = Object.entries(read()).map(
        ([what, now]) => `${what} ${((now - before[what]!) / runs / STEPS).toFixed(2)}`,
      );
      console.log(`${name}; a step: ${costs.join(', ')}`);
    }
    console.log(`Resident MB: worker ${residentMegabytes(processes.worker)}, API ${residentMegabytes(stack.api)}`);
  } finally {
    await Promise.all([stack.stop(), model.stop()]);
  }
}

void main();
