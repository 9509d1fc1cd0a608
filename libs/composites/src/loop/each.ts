import type { Json } from '@gearbox/contracts';
import {
  assertWithinSize,
  type Child,
  childPath,
  type Composite,
  outputOf,
  sizeOf,
  type TaskMaker,
} from '@gearbox/graph';
import { graphTask } from '../graph/source';

interface EachInput {
  items: Json[];
  concurrency: number;
  passesPrevious: boolean;
  maxFailures?: number;
}

/** Each settled round starts the next item, so the rounds under way are the only thing to remember. */
interface EachState {
  open: number[];
  next: number;
  /** The size of the outputs so far. */
  bytes?: number;
}

const round = ({ items, maxFailures }: EachInput, index: number, previous?: Json): Child => ({
  name: String(index),
  caught: maxFailures ? true : undefined,
  task: graphTask({ index, item: items[index], previous }),
});

export const eachLoop: Composite<EachInput, EachState> & TaskMaker<EachInput, Json[]> = {
  kind: 'each',
  task: (input) => ({ kind: 'each', input }),
  passesOn: ['rejected'],
  tolerates: ({ maxFailures = 0 }, failures) => failures < maxFailures,

  start(input) {
    const open = input.items.slice(0, input.concurrency).map((_, index) => index);
    return Promise.resolve(
      open.length === 0
        ? { output: [] }
        : { start: open.map((index) => round(input, index)), state: { open, next: open.length } },
    );
  },

  async advance(input, { name, outcome }, scope) {
    const { items, passesPrevious } = input;
    const { next, open: before, bytes: gathered = 0 } = await scope.state();
    const bytes = gathered + sizeOf(outputOf(outcome));
    assertWithinSize(bytes, "The loop's rounds give");
    const open = before.filter((index) => index !== Number(name));
    scope.progress(next - open.length, items.length);
    if (next < items.length) {
      return {
        start: [round(input, next, passesPrevious ? outputOf(outcome) : undefined)],
        state: { open: [...open, next], next: next + 1, bytes },
      };
    }
    if (open.length > 0) return { state: { open, next, bytes } };
    return {
      output: (await scope.outcomes(items.map((_, index) => childPath(scope.path, String(index))))).map(outputOf),
    };
  },

  children: async (_input, scope) => (await scope.state()).open.map(String),
};
