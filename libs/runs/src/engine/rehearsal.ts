import { callerSignal, decisionSignal } from '@gearbox/composites';
import type { Json, JsonObject } from '@gearbox/contracts';
import {
  childPath,
  type Conversation,
  type ConversationTurn,
  type Outcome,
  parentPath,
  type Rehearsal,
  type Rehearsed,
  type Stage,
  stageNote,
  turnNotes,
  type WaitInput,
  type WaitResult,
} from '@gearbox/graph';
import { type AttemptRecord, field, NANO, spendingOf, type StoredOutcome, type TaskRecord } from '../store/records';
import type { Transaction } from '../store/transaction';
import { citationsIn } from './citations';

/** What a turn has done so far. */
interface Tally {
  calls: string[];
  approvals: string[];
  nanoUsd: number;
  unpricedCalls: number;
  memory: JsonObject;
}

const tallyField = (turnPath: string): string => field.counter(turnPath, '#tally');

async function tallyOf(tx: Transaction, turnPath: string): Promise<Tally> {
  return (
    (await tx.guess<Tally>(tallyField(turnPath))) ?? {
      calls: [],
      approvals: [],
      nanoUsd: 0,
      unpricedCalls: 0,
      memory: {},
    }
  );
}

const stageOf = (tx: Transaction, { path }: Rehearsal): Promise<Stage> => tx.loadOne(field.note(stageNote(path)));

/** Adds an attempt to its turn. `tool` is set if it was the last attempt of a call. */
export async function tallyAttempt(
  tx: Transaction,
  { path }: Rehearsal,
  { calls = [] }: AttemptRecord,
  tool: string | undefined,
): Promise<void> {
  if (calls.length === 0 && tool === undefined) return;
  const [before, { nanoUsd, unpricedCalls }] = [await tallyOf(tx, path), spendingOf(calls)];
  tx.write(tallyField(path), {
    ...before,
    calls: tool === undefined ? before.calls : [...before.calls, tool],
    nanoUsd: before.nanoUsd + nanoUsd,
    unpricedCalls: before.unpricedCalls + unpricedCalls,
  } satisfies Tally);
}

/** Which of a case's `count` answers to one call a step gets. The last serves all further steps, and a step that runs again keeps its own. */
export async function takeAnswer(
  tx: Transaction,
  { path }: Rehearsal,
  stepPath: string,
  { first, count }: { first: number; count: number },
): Promise<number> {
  const name = field.counter(parentPath(path), `#answered-${first}`);
  const served = (await tx.guess<string[]>(name)) ?? [];
  if (served.includes(stepPath)) return served.indexOf(stepPath);
  if (served.length < count - 1) tx.write(name, [...served, stepPath]);
  return served.length;
}

/** Of a turn that has settled. */
export async function rehearsedAt(tx: Transaction, path: string): Promise<Rehearsed> {
  const [task, outcome] = (await tx.load([field.task(path), field.outcome(path)])) as [TaskRecord, StoredOutcome];
  const { calls, approvals, nanoUsd, unpricedCalls, memory } = await tallyOf(tx, path);
  const { output = null } = outcome as Partial<Outcome & { status: 'succeeded' }>;
  return {
    calls,
    approvals,
    costUsd: unpricedCalls > 0 ? null : nanoUsd / NANO,
    memory,
    durationMs: Math.max(0, outcome.at - task.at),
    citations: (await citationsIn(tx, output, path)) ?? [],
  };
}

/** A case's conversation lives in the test's run, so no real one is read or written. */
export function rehearsedConversation(tx: Transaction, rehearsal: Rehearsal): Conversation | undefined {
  const { path, turns: length } = rehearsal;
  if (length === undefined) return undefined;
  const notes = turnNotes(parentPath(path));
  return {
    turnNote: notes.messages,
    length: () => Promise.resolve(length),
    turns: (from, to) =>
      tx.load<ConversationTurn>(
        Array.from({ length: to - from + 1 }, (_, index) => field.note(notes.turns + (from + index))),
      ),
    recall: async (name) => (await stageOf(tx, rehearsal)).memory?.[name],
    async remember(name, value) {
      const before = await tallyOf(tx, path);
      tx.write(tallyField(path), { ...before, memory: { ...before.memory, [name]: value } } satisfies Tally);
    },
  };
}

/** Nothing is waited for: an approval says yes unless the case rejects it, a signal is the case's own, and any other wait's time is up. */
export async function rehearsedWait(tx: Transaction, rehearsal: Rehearsal, input: WaitInput): Promise<WaitResult> {
  const { signals = {}, rejections = {} } = await stageOf(tx, rehearsal);
  const ofApprovals = decisionSignal(childPath(rehearsal.path, ''));
  if (input.signal?.startsWith(ofApprovals)) {
    const [node, before] = [input.signal.slice(ofApprovals.length), await tallyOf(tx, rehearsal.path)];
    tx.write(tallyField(rehearsal.path), { ...before, approvals: [...before.approvals, node] } satisfies Tally);
    if (Object.hasOwn(rejections, node)) return { body: { approved: false, comment: rejections[node] ?? null } };
  }
  const [, body = input.inReplay] =
    Object.entries<Json>(signals).find(([name]) => callerSignal(name) === input.signal) ?? [];
  return body === undefined ? null : { body };
}
