import type { JsonObject } from '@gearbox/contracts';
import { type Outcome, parentPath, pathsUpFrom } from '@gearbox/graph';
import { field, type TaskRecord } from '../store/records';
import type { RunContext } from './run-context';
import { taskAt } from './tasks';

const MOST_CALLS = 50;

export interface UnsafeCall {
  /** Its full name. */
  tool: string;
  arguments: JsonObject;
  fixed: string[] | undefined;
  outcome: Outcome | undefined;
  path: string;
}

/** Notes the call for whoever may go on after a failure, and must then not make it again. */
export async function noteUnsafeCall({ tx, header }: RunContext, path: string): Promise<void> {
  const around = pathsUpFrom(parentPath(path));
  const tasks = await tx.load<TaskRecord>(around.map(field.task));
  const keepers = around.filter((_, index) => tasks[index]?.caught);
  if (header.conversation !== undefined) keepers.push('');
  for (const name of keepers.map((keeper) => field.unsafeCalls(keeper))) {
    const paths = (await tx.guess<string[]>(name)) ?? [];
    if (paths.length < MOST_CALLS && !paths.includes(path)) tx.write(name, [...paths, path]);
  }
}

async function callAt(run: RunContext, path: string): Promise<UnsafeCall> {
  const { input, fixed } = await taskAt(run, path);
  const { server, tool, arguments: given } = input as { server: string; tool: string; arguments: JsonObject };
  const outcome = await run.tx.loadOne<Outcome | undefined>(field.outcome(path));
  return { tool: `${server}.${tool}`, arguments: given, fixed, outcome, path };
}

/** Those that were noted for the task at `top`, or else for the run. */
export async function unsafeCallsOf(run: RunContext, top = ''): Promise<UnsafeCall[]> {
  const paths = (await run.tx.guess<string[]>(field.unsafeCalls(top))) ?? [];
  return Promise.all(paths.map((path) => callAt(run, path)));
}

export async function toolsThatTookEffect(run: RunContext, top: string): Promise<string[] | undefined> {
  const made = (await unsafeCallsOf(run, top)).filter(({ outcome }) => outcome?.status === 'succeeded');
  return made.length > 0 ? [...new Set(made.map(({ tool }) => tool))] : undefined;
}
