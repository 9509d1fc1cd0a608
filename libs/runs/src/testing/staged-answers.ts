import { GearboxError, offeredTools, type ToolAnswer, type ToolCallInput, unansweredInTest } from '@gearbox/contracts';
import { type Rehearsal, schemaMismatch, type Stage, stageNote } from '@gearbox/graph';
import { isDeepStrictEqual } from 'node:util';
import { takeAnswer } from '../engine/rehearsal';
import type { Attempt } from '../execution/attempt';
import type { TaskRecord } from '../store/records';

/** The full name of the tool that a step calls, if it calls one. */
export function toolCalledBy({ kind, input }: TaskRecord): string | undefined {
  const { server = 'gearbox', tool } = input as Partial<ToolCallInput>;
  return kind === 'tool' || kind === 'builtin' ? `${server}.${tool}` : undefined;
}

async function answerTo(
  attempt: Attempt,
  rehearsal: Rehearsal,
  name: string,
): Promise<Partial<ToolAnswer> | undefined> {
  const [{ tools = {}, tool_calls = [] }] = (await attempt.load([stageNote(rehearsal.path)])) as [Stage];
  const { arguments: given } = attempt.task.input as ToolCallInput;
  const exact = tool_calls.filter((call) => call.tool === name && isDeepStrictEqual(call.arguments, given));
  if (exact.length === 0) return Object.hasOwn(tools, name) ? { result: tools[name] } : undefined;
  if (exact.length === 1) return exact[0];
  const answers = { first: tool_calls.indexOf(exact[0] as ToolAnswer), count: exact.length };
  const { run, lease } = attempt.job;
  let taken = 0;
  await run.report({
    lease,
    async apply({ tx }) {
      taken = await takeAnswer(tx, rehearsal, attempt.path, answers);
    },
  });
  return exact[taken];
}

/** An app that overruns its own budget fails its case. Only the test's budget, or its key's, ends the test. */
function blameTheCase({ budget }: Attempt, error: unknown): never {
  const isOwn = error instanceof GearboxError && error.code === 'budget_exceeded' && budget?.isAppSpent;
  throw isOwn ? new GearboxError('case_failed', error.message) : error;
}

/** Answers a tool's call in a test as the case says. A call with no answer runs only if its tool does nothing but read. */
export async function answerOnStage(
  attempt: Attempt,
  rehearsal: Rehearsal,
  live: () => Promise<unknown>,
): Promise<unknown> {
  const name = toolCalledBy(attempt.task);
  if (name === undefined) return live().catch((error: unknown) => blameTheCase(attempt, error));
  const { server, tool, arguments: given } = attempt.task.input as ToolCallInput;
  const known = offeredTools(attempt.snapshot, server).find((offered) => offered.name === tool);
  const mismatch = known && (await attempt.inTurn(() => schemaMismatch(known.input_schema, given)));
  if (mismatch) throw new GearboxError('invalid_arguments', `The arguments of ${name} are wrong: ${mismatch}`);

  const answer = await answerTo(attempt, rehearsal, name);
  if (answer?.error !== undefined) throw new GearboxError('tool_failed', answer.error);
  if (answer) return answer.result;
  // This needs no connection, so it holds while the server is down. The step checks again on what the server says now.
  if (known && !known.idempotent) throw unansweredInTest(name);
  return live();
}
