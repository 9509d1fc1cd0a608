import type { Json } from '@gearbox/contracts';
import { childPath, outputOf, script } from '@gearbox/graph';
import { graphTask } from '../graph/source';

export const untilLoop = script<{ maxRounds: number }, Json, number>('until', async ({ maxRounds }, flow) => {
  const index = flow.memo ?? 0;
  const [before] = index === 0 ? [] : await flow.scope.outcomes([childPath(flow.scope.path, String(index - 1))]);
  const { output, stop_reason } = await flow.result(
    String(index),
    graphTask({ index, previous: before && outputOf(before) }),
  );
  if (stop_reason === 'until') return { output };
  return index + 1 < maxRounds ? { again: index + 1 } : { output, stop_reason: 'max_rounds' };
});
