import type { JsonObject } from '@gearbox/contracts';
import type { Outcome } from '@gearbox/graph';
import { field } from '../store/records';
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

/** Notes the call for the later turns of the run's conversation. */
export async function noteUnsafeCall({ tx, header }: RunContext, path: string): Promise<void> {
  if (header.conversation === undefined) return;
  const paths = (await tx.guess<string[]>(field.unsafeCalls)) ?? [];
  if (paths.length < MOST_CALLS && !paths.includes(path)) tx.write(field.unsafeCalls, [...paths, path]);
}

async function callAt(run: RunContext, path: string): Promise<UnsafeCall> {
  const { input, fixed } = await taskAt(run, path);
  const { server, tool, arguments: given } = input as { server: string; tool: string; arguments: JsonObject };
  const outcome = await run.tx.loadOne<Outcome | undefined>(field.outcome(path));
  return { tool: `${server}.${tool}`, arguments: given, fixed, outcome, path };
}

export async function unsafeCallsOf(run: RunContext): Promise<UnsafeCall[]> {
  const paths = (await run.tx.guess<string[]>(field.unsafeCalls)) ?? [];
  return Promise.all(paths.map((path) => callAt(run, path)));
}
