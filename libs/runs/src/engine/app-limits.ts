import type { RunError } from '@gearbox/contracts';
import { field, type TaskRecord } from '../store/records';
import type { RunContext } from './run-context';

/** No node's id can be this, so it is no join's counter. */
export const stepCounter = (app: string): string => field.counter(app, '#steps');

/** Counts a step against each inner app around it that limits its steps. Gives the failure of one that it takes past that. */
export function countAppStep(
  { tx }: RunContext,
  { appLimits = [] }: TaskRecord,
): (RunError & { node: string }) | undefined {
  for (const { path, app, maxSteps } of appLimits) {
    if (maxSteps && tx.add(stepCounter(path), 1) > maxSteps)
      return {
        code: 'limit_exceeded',
        message: `The app "${app}" needs more than its limit of ${maxSteps} steps.`,
        node: path,
      };
  }
  return undefined;
}
