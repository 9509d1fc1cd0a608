import { awaitSignal, DECISION } from '@gearbox/composites';
import {
  type AddCase,
  type DecisionRecord,
  GearboxError,
  inKeyOrder,
  type Json,
  type JsonObject,
  stringifyJson,
  TEST_KIND,
  type TestCase,
  type ToolAnswer,
  type ToolCallInput,
} from '@gearbox/contracts';
import { type ConversationTurn, lastSegment, parentPath } from '@gearbox/graph';
import { isDeepStrictEqual } from 'node:util';
import type { RunContents } from '../reading/run-contents';
import { signalsOf } from '../replay/replay-plan';
import { loadTurns } from '../store/notes';
import { field, type RunEnd, type RunState } from '../store/records';
import type { RunStore } from '../store/run-store';
import { toolCalledBy } from './staged-answers';

const MOST_EARLIER_TURNS = 50;

async function answersIn(run: RunContents): Promise<Pick<TestCase, 'tools' | 'tool_calls'>> {
  const calls: ToolAnswer[] = [];
  for (const [path, { error }] of new Map((await run.attempts()).map((attempt) => [attempt.path, attempt]))) {
    const [task, outcome] = [await run.task(path), await run.outcome(path)];
    // Built-in tools only read, and what they find should be today's.
    if (task.kind !== 'tool') continue;
    const call = { tool: toolCalledBy(task) as string, arguments: (task.input as ToolCallInput).arguments };
    if (outcome?.status === 'succeeded') calls.push({ ...call, result: outcome.output });
    else if (error) calls.push({ ...call, error: error.message });
  }
  // A new version may word its arguments differently, and then gets the tool's last result.
  const tools = new Map(calls.flatMap(({ tool, result }) => (result === undefined ? [] : [[tool, result] as const])));
  const keyOf = ({ tool, arguments: given }: ToolAnswer): string => stringifyJson([tool, given], inKeyOrder);
  const differs = ({ tool, result }: ToolAnswer): boolean =>
    result === undefined || !isDeepStrictEqual(result, tools.get(tool));
  // A call that was repeated, as in polling, needs all its answers in their order.
  const listed = new Set(calls.filter(differs).map(keyOf));
  const others = calls.filter((call) => listed.has(keyOf(call)));
  return {
    tools: tools.size > 0 ? Object.fromEntries(tools) : undefined,
    tool_calls: others.length > 0 ? others : undefined,
  };
}

async function signalsIn(run: RunContents): Promise<JsonObject | undefined> {
  const signals = new Map<string, Json>();
  for (const path of run.paths()) {
    const { kind, input } = await run.task(path);
    const outcome = kind === awaitSignal.kind ? await run.outcome(path) : undefined;
    if (outcome?.status !== 'succeeded') continue;
    const { name } = input as { name: string };
    if (signals.has(name) && !isDeepStrictEqual(signals.get(name), outcome.output))
      throw new GearboxError(
        'conflict',
        `This run took the signal "${name}" with different bodies, and a case holds one. Write the case by hand.`,
      );
    signals.set(name, outcome.output);
  }
  return signals.size > 0 ? Object.fromEntries(signals) : undefined;
}

async function rejectionsIn(run: RunContents, end: RunEnd): Promise<TestCase['rejections']> {
  const rejections = Object.entries(await signalsOf(run, end)).flatMap(([wait, body]) => {
    const { approved, comment = null } = (body ?? {}) as Partial<DecisionRecord>;
    return lastSegment(wait) === DECISION && !approved ? [[parentPath(wait), comment] as const] : [];
  });
  return rejections.length > 0 ? Object.fromEntries(rejections) : undefined;
}

async function historyOf(store: RunStore, run: RunContents): Promise<ConversationTurn[] | undefined> {
  const { header } = run;
  const length = header.givenTurns ?? (await run.value<{ value?: number }>(field.seen('length')))?.value ?? 0;
  if (length === 0) return undefined;
  const from = Math.max(0, length - MOST_EARLIER_TURNS);
  const load = (fields: string[]): Promise<unknown[]> => Promise.all(fields.map((name) => run.value(name)));
  const turns = await loadTurns([from, length - 1], header, load, store.conversations);
  if (turns.size === 0) return undefined;
  return [...turns]
    .filter(([number]) => number >= from)
    .sort(([a], [b]) => a - b)
    .map(([, { question, answer }]) => ({ question, answer }));
}

/** A real run as a case: its input, the turns that it saw, and what its tools, signals and approvers gave it. */
export async function caseOfRun(store: RunStore, run: RunContents, { id, expected }: AddCase): Promise<TestCase> {
  const { header } = run;
  const end = (await run.value<RunState>(field.state))?.end;
  if (!end || header.app === undefined || header.kind === TEST_KIND)
    throw new GearboxError('conflict', "Only an app's run that has ended can become a case.");
  if (header.attachments)
    throw new GearboxError('conflict', 'This run has attachments, which a case cannot hold. Write the case by hand.');
  const [answers, history] = [await answersIn(run), await historyOf(store, run)];
  const [signals, rejections] = [await signalsIn(run), await rejectionsIn(run, end)];
  const comment = Object.values(rejections ?? {}).find(Boolean);
  // Every viewer can read a test set, whatever its groups.
  if ((await run.value(field.restrictions)) && (history ?? answers.tools ?? answers.tool_calls ?? signals ?? comment))
    throw new GearboxError(
      'conflict',
      'This run has read a restricted document, which its earlier turns, calls, signals or comments may quote. Write the case by hand.',
    );
  return {
    id: id ?? header.id,
    input: (await run.value<Json>(field.input)) ?? null,
    expected,
    ...answers,
    signals,
    rejections,
    history,
    user: header.user,
    from_run: header.id,
  };
}
