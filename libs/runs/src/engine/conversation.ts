import { rememberedAnswer, userText } from '@gearbox/composites';
import { GearboxError, type Json, type JsonObject, LIMITS } from '@gearbox/contracts';
import type { Conversation } from '@gearbox/graph';
import type { ConversationHead, ShownTurn } from '../store/history/turns';
import { conversationId } from '../store/keys';
import { loadTurns } from '../store/notes';
import { field, type RunEnd } from '../store/records';
import { restrictRun } from './restrictions';
import type { RunContext } from './run-context';
import { stateOf } from './tasks';
import { describeCalls, endingNote, pendingNote } from './turn-notes';
import { textForUser } from './user-answer';

const LONGEST_TEXT = 200_000;

/** Lines the run up behind the conversation's other runs. True if its turn has come. */
export async function joinConversation({ tx, header }: RunContext): Promise<boolean> {
  if (header.conversation === undefined) return true;
  const [queue] = await Promise.all([tx.conversationQueue(header), tx.relyOnNoNewTurn(header)]);
  if (queue.length >= LIMITS.queuedTurns)
    throw new GearboxError('rate_limited', `This conversation has ${LIMITS.queuedTurns} runs under way or in line.`, {
      retryAfterMs: 1000,
    });
  tx.setConversationQueue(header, [...queue, header.id]);
  return queue.length === 0;
}

/** Lets the next run go. True if no other run has its turn or waits for it. */
async function leaveQueue({ tx, header, services }: RunContext): Promise<boolean> {
  const queue = await tx.conversationQueue(header);
  const rest = queue.filter((id) => id !== header.id);
  tx.setConversationQueue(header, rest);
  if (rest[0] !== undefined && queue[0] === header.id) {
    tx.wakeRun(rest[0]);
    tx.afterCommit(() => services.timers.announceDue(header.id));
  }
  return rest.length === 0;
}

/** `answer` is what later turns' models are told. It needs no database. */
async function report(
  { tx, header }: RunContext,
  answer: string,
  shown: ShownTurn,
  mayReplace: boolean,
): Promise<void> {
  const { id, tenant, user, app, conversation: name = '' } = header;
  const part = tx.guessNumber(field.turnParts);
  tx.write(field.turnParts, part + 1);
  const question = userText((await tx.guess<string>(field.said)) ?? (await tx.loadOne(field.input))).slice(
    0,
    LONGEST_TEXT,
  );
  await tx.addTurn(header, {
    runId: id,
    part,
    turn: { question, answer: answer.slice(0, LONGEST_TEXT), attachments: header.attachments },
    shown: { ...shown, text: shown.text === answer ? undefined : shown.text?.slice(0, LONGEST_TEXT) },
    mayReplace,
    owner: user === undefined ? undefined : { tenant, user, app, name },
    memory: shown.status === 'succeeded' ? await tx.guess<JsonObject>(field.memory) : undefined,
    restrictions: await tx.guess<string[][]>(field.restrictions),
  });
}

/** A run that waits for a person or a signal, or sleeps long, gives up its turn for good, and tells later turns what is pending. */
export async function stepAside(run: RunContext, begunWaits: string[]): Promise<void> {
  if (run.header.conversation === undefined || run.header.givenTurns) return;
  const waits =
    (await stateOf(run)).waits?.filter(({ showsWaiting, sleepsUntil }) => showsWaiting ?? sleepsUntil) ?? [];
  if (!waits.some(({ path }) => begunWaits.includes(path))) return;
  const status = waits.some(({ showsWaiting }) => showsWaiting) ? 'waiting' : 'running';
  const shown: ShownTurn = { status, text: '', at: run.tx.now };
  await report(run, await pendingNote(run, waits), shown, await leaveQueue(run));
}

/** Lets the next run go. One that gave no answer leaves a turn only if it has done something, or was said to be pending. */
export async function leaveConversation(run: RunContext, end: RunEnd, output: Json | undefined): Promise<void> {
  if (run.header.conversation === undefined || run.header.givenTurns) return;
  const isAlone = await leaveQueue(run);
  const { status, answerCitations: citations = end.citations, at } = end;
  if (output !== undefined) {
    const shown = { status, text: await textForUser(run, output), citations, at };
    return report(run, rememberedAnswer(output, end.citations), shown, isAlone);
  }
  const calls = await describeCalls(run);
  if (calls.length > 0 || (await run.tx.guess(field.turnParts)))
    await report(run, endingNote(end, calls), { status, text: '', at }, isAlone);
}

/** Other runs may take their turns before a failed one is retried, and its composites must find what they found before. */
async function pinned<Value>(run: RunContext, name: string, pick: (head: ConversationHead) => Value): Promise<Value> {
  const { tx, header, services } = run;
  const seen = await tx.read<{ value: Value }>(field.seen(name));
  if (seen) return seen.value;
  const head = await services.conversations.head(conversationId(header), header.id);
  const { groups } = header;
  // Any key can go on with a user's conversation, and a key may have lost a group since its own began.
  if (groups && !head.restrictions.every((needed) => needed.some((group) => groups.includes(group))))
    throw new GearboxError(
      'forbidden',
      "This conversation has read a document that is outside this run's groups. Start a new one.",
    );
  // Earlier answers may quote restricted passages, and this run's may repeat them.
  await restrictRun(tx, head.restrictions);
  tx.write(field.seen(name), { value: pick(head) });
  return pick(head);
}

/** A run sees the turns that were there when it first looked. */
export function conversationOf(run: RunContext): Conversation | undefined {
  const { tx, header, services } = run;
  const { givenTurns } = header;
  if (!givenTurns && header.conversation === undefined) return undefined;
  // Turns that came with the request serve this run alone, so there is nothing to remember.
  return {
    length: async () => givenTurns ?? (await pinned<number | undefined>(run, 'length', ({ length }) => length)) ?? 0,
    async turns(from, to) {
      const found = await loadTurns([from, to], header, (fields) => tx.load(fields), services.conversations);
      return Array.from({ length: to - from + 1 }, (_, index) => found.get(from + index) ?? []).flat();
    },
    recall: async (name) => (givenTurns ? undefined : pinned(run, `memory:${name}`, ({ memory }) => memory[name])),
    async remember(name, value) {
      if (!givenTurns) tx.write(field.memory, { ...(await tx.guess<JsonObject>(field.memory)), [name]: value });
    },
  };
}
