import { GearboxError, type Json } from '@gearbox/contracts';
import { childPath, outputOf, type Script, script, UNTIL_HOLDS } from '@gearbox/graph';
import { graphTask } from '../graph/source';

interface UntilInput {
  maxRounds: number;
  /** The author wrote no limit, so reaching it leaves the work unfinished. */
  failsAtLimit?: boolean;
}

const repeating = script<UntilInput, Json, number>('until', async ({ maxRounds, failsAtLimit }, flow) => {
  const index = flow.memo ?? 0;
  const [before] = index === 0 ? [] : await flow.scope.outcomes([childPath(flow.scope.path, String(index - 1))]);
  const { output, stop_reason } = await flow.result(
    String(index),
    graphTask({ index, previous: before && outputOf(before) }),
  );
  if (stop_reason === UNTIL_HOLDS) return { output };
  if (index + 1 < maxRounds) return { again: index + 1 };
  if (!failsAtLimit) return { output, stop_reason: 'max_rounds' };
  throw new GearboxError(
    'limit_exceeded',
    `"until" did not hold after ${maxRounds} rounds. Write "max_rounds" to allow more, or to end the loop there.`,
  );
});

export const untilLoop: Script<UntilInput, Json> = {
  ...repeating,
  outputMismatch: async () => `a round's output does not tell whether "until" holds. Name a node in it, or the loop`,
};
