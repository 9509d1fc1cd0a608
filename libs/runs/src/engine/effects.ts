import type { ToolCallInput } from '@gearbox/contracts';
import { pathsUpFrom } from '@gearbox/graph';
import { field, type TaskRecord } from '../store/records';
import type { RunContext } from './run-context';
import { noteUnsafeCall } from './unsafe-calls';

/** Notes a call that has run, or may have, for whoever goes on after a failure at or above `path` and must not make it again. */
export async function noteEffect(run: RunContext, path: string, { input }: TaskRecord): Promise<void> {
  const { tx } = run;
  const { server, tool } = input as ToolCallInput;
  const around = pathsUpFrom(path);
  const tasks = await tx.load<TaskRecord>(around.map(field.task));
  for (const caught of around.filter((_, index) => tasks[index]?.caught)) {
    const known = (await toolsThatTookEffect(run, caught)) ?? [];
    if (!known.includes(`${server}.${tool}`)) tx.write(field.tookEffect(caught), [...known, `${server}.${tool}`]);
  }
}

export async function toolsThatTookEffect({ tx }: RunContext, path: string): Promise<string[] | undefined> {
  return tx.guess<string[]>(field.tookEffect(path));
}

/** Its own step may send it again, under the same key. Any other step would have another. */
export async function noteKeyedCall(run: RunContext, path: string, spanId: string): Promise<void> {
  if (!(await run.tx.guess(field.keyed(path)))) run.tx.write(field.keyed(path), spanId);
  await noteUnsafeCall(run, path);
}

/** This attempt's call did not run. One that an earlier attempt sent still may have. */
export async function withdrawKeyedCall({ tx }: RunContext, path: string, spanId: string): Promise<void> {
  if ((await tx.guess(field.keyed(path))) === spanId) tx.write(field.keyed(path), undefined);
}
