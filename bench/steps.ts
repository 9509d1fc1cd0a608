// Whether a step costs the same in a large run as in a small one, with 64 steps under way in each case.
import { llm } from '../test/support/nodes';
import { Stack } from '../test/support/stack';
import { runToSuccess } from './support/lean-client';
import { startLeanModel } from './support/lean-model';
import { cpuMs, processesOf, repeat } from './support/measure';

const STEPS = 40_000;

/** Two nodes wide: each waits for the two before it. */
const ladder = (size: number): object => ({
  nodes: Array.from({ length: size }, (_, index) => {
    const rung = index - (index % 2);
    return rung === 0 ? llm(`n${index}`, '{{ input }}') : llm(`n${index}`, `{{ n${rung - 2} }} {{ n${rung - 1} }}`);
  }),
});

const CASES = [
  { name: '10-node graph', graph: ladder(10), steps: 10, atOnce: 32, input: 'q' },
  { name: '1,000-node graph', graph: ladder(1000), steps: 1000, atOnce: 32, input: 'q' },
  {
    name: '5,000-item loop',
    graph: { nodes: [{ id: 'l', type: 'loop', each: 'input', nodes: [llm('n', '{{ item }}')] }] },
    steps: 5000,
    atOnce: 8,
    input: Array.from({ length: 5000 }, (_, index) => `item ${index}`),
  },
];

async function main(): Promise<void> {
  const [stack, model] = await Promise.all([Stack.start(), startLeanModel()]);
  try {
    await stack.addModels(model.url);
    let baseline: number | undefined;
    for (const [index, { name, graph, steps, atOnce, input }] of [CASES[0]!, ...CASES].entries()) {
      await stack.put('/v1/apps/a', graph);
      const runs = Math.ceil(STEPS / steps / atOnce) * atOnce;
      const before = cpuMs(processesOf(stack));
      await repeat(runs, atOnce, () => runToSuccess(stack, { app: 'a', input }));
      const cost = (cpuMs(processesOf(stack)) - before) / runs / steps;
      // The first round only warms up.
      if (index > 0)
        console.log(`${name}: ${cost.toFixed(3)} ms of CPU a step, ${(cost / (baseline ??= cost)).toFixed(2)}×`);
    }
  } finally {
    await Promise.all([stack.stop(), model.stop()]);
  }
}

void main();
