import { approval, type ApprovalInput, withoutFixed } from '@gearbox/composites';
import { asText, type Json } from '@gearbox/contracts';
import { parentPath } from '@gearbox/graph';
import { field, type OpenWait, type RunEnd } from '../store/records';
import type { RunContext } from './run-context';
import { taskAt } from './tasks';
import { type UnsafeCall, unsafeCallsOf } from './unsafe-calls';

const MOST_WAITS = 20;
const LONGEST_QUOTE = 1000;

function quote(value: Json): string {
  const text = asText(value);
  return text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE).replace(/[\ud800-\udbff]$/, '')}…` : text;
}

async function describeCall(run: RunContext, made: UnsafeCall): Promise<string> {
  const { tool, outcome, path } = made;
  const call = `${tool} was called with ${quote(withoutFixed(made.arguments, made.fixed))}`;
  if (outcome?.status === 'succeeded')
    return `${call} and took effect, with the result ${quote(outcome.output)}. Do not call it again for this.`;
  const isUnanswered = (await run.tx.read(field.sent(path))) ?? (await run.tx.read(field.keyed(path)));
  return isUnanswered
    ? `${call} and may have taken effect. Do not call it again for this.`
    : `${call} and reported an error.`;
}

/** A line for each unsafe call that the run has sent. */
export async function describeCalls(run: RunContext): Promise<string[]> {
  return Promise.all((await unsafeCallsOf(run)).map((call) => describeCall(run, call)));
}

async function describeWait(run: RunContext, { path, sleepsUntil }: OpenWait): Promise<string> {
  if (sleepsUntil) return `It sleeps until ${new Date(sleepsUntil).toISOString()}.`;
  const { kind, input } = await taskAt(run, parentPath(path));
  if (kind !== approval.kind) return `It waits for the signal "${(input as { name: string }).name}".`;
  const { prompt, call } = input as ApprovalInput;
  const given = call && withoutFixed(call.arguments, Object.keys(call.fixed ?? {}));
  return `It waits for a person's approval of: ${call ? `${call.tool} with ${quote(given ?? null)}` : quote(prompt)}`;
}

const note = (lines: string[]): string => `[A note from the system, which the user has not seen. ${lines.join('\n')}]`;

/** Stands in for the answer of a run that waits, so that a later turn does not ask for the same thing again. */
export async function pendingNote(run: RunContext, waits: OpenWait[]): Promise<string> {
  return note([
    'This request is pending. It goes on by itself, so do not start it again.',
    ...(await Promise.all(waits.slice(0, MOST_WAITS).map((wait) => describeWait(run, wait)))),
    ...(await describeCalls(run)),
  ]);
}

/** Stands in for the answer of a run that gave none. An error's message may quote staff or a vendor, so it is left out. */
export function endingNote({ status, error }: RunEnd, calls: string[]): string {
  const failure = error?.code === 'rejected' ? 'was not approved' : `failed (${error?.code})`;
  return note([
    `This request ${status === 'cancelled' ? 'was cancelled' : failure}, and has ended without an answer.`,
    ...calls,
  ]);
}
