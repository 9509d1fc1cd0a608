import type { Json } from '@gearbox/contracts';
import { script, type Task } from '@gearbox/graph';

/** The root of a run that is one task and no graph: a search, a chat completion, a discovery. */
export const single = script<{ name: string; task: Task; retries?: number }, unknown>(
  'single',
  ({ name, task, retries }, flow) => flow.result(name, task, { retries }),
);

/** A result that was known as soon as the node was ready, such as a branch's. */
export const constant = script<Json, Json>('constant', (output) => Promise.resolve({ output }));
