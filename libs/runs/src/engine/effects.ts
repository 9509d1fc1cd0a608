import type { ToolCallInput } from '@gearbox/contracts';
import { parentPath, pathsUpFrom } from '@gearbox/graph';
import { field, type TaskRecord } from '../store/records';
import type { RunContext } from './run-context';
import { noteUnsafeCall } from './unsafe-calls';

/** Notes a call that has succeeded, for whoever may go on after a failure and must then not make it again. */
export async function noteEffect(run: RunContext, path: string, { input }: TaskRecord): Promise<void> {
  const { tx } = run;
  const { server, tool } = input as ToolCallInput;
  const around = pathsUpFrom(parentPath(path));
  const tasks = await tx.load<TaskRecord>(around.map(field.task));
  for (const caught of around.filter((_, index) => tasks[index]?.caught)) {
    const known = (await toolsThatTookEffect(run, caught)) ?? [];
    if (!known.includes(`${server}.${tool}`)) tx.write(field.tookEffect(caught), [...known, `${server}.${tool}`]);
  }
  // A call that may be sent again under its key was not noted when it went out.
  await noteUnsafeCall(run, path);
}

export async function toolsThatTookEffect({ tx }: RunContext, path: string): Promise<string[] | undefined> {
  return tx.guess<string[]>(field.tookEffect(path));
}
