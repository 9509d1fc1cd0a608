import { GearboxError, type RunError } from '@gearbox/contracts';
import { nodeOf, type RunHeader, type TaskRecord } from '../store/records';

/** What the caller may see of an error. One that we did not foresee goes to the log instead. */
export function runErrorOf(
  error: unknown,
  path: string,
  { traceId, id }: RunHeader,
  log: (details: object, message: string) => void,
  mask = (text: string): string => text,
): RunError {
  const node = path || null;
  if (error instanceof GearboxError) return { code: error.code, message: mask(error.message), node };
  log(
    { trace_id: traceId, run_id: id, node, stack: mask(String((error as Error).stack ?? error)) },
    'unexpected error',
  );
  return {
    code: 'internal',
    message: `Gearbox met an unexpected error. Its log has the details, under the trace id ${traceId}.`,
    node,
  };
}

export function unknownOutcome(path: string, task: TaskRecord, why: string): RunError {
  const message = `A call that is not safe to repeat was sent, and ${why} before it was answered. Find out whether it happened, then retry the run and name this node.`;
  return { code: 'outcome_unknown', message, node: nodeOf(path, task) };
}
