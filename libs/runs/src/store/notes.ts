import { TURN_NOTE, turnMessages } from '@gearbox/composites';
import type { ConversationTurn } from '@gearbox/graph';
import type { ConversationReader } from './conversations';
import { conversationId } from './keys';
import { field, type RunHeader } from './records';

type LoadFields = (fields: string[]) => Promise<unknown[]>;

/** A run's earlier turns by number: those that came with its request, or else its conversation's. */
export async function loadTurns(
  [from, to]: [number, number],
  header: RunHeader,
  load: LoadFields,
  conversations: ConversationReader,
): Promise<Map<number, ConversationTurn>> {
  if (!header.givenTurns) return conversations.turns(conversationId(header), from, to);
  const [given] = (await load([field.earlierTurns])) as [ConversationTurn[]];
  return new Map(given.slice(from, to + 1).map((turn, index) => [from + index, turn]));
}

/** A note is a field of the run. A turn is not copied into each run that reads it, so its note comes from the conversation. */
export async function loadNotes(
  names: string[],
  header: RunHeader,
  load: LoadFields,
  conversations: ConversationReader,
): Promise<unknown[]> {
  const numberOf = (name: string): number | undefined =>
    name.startsWith(TURN_NOTE) ? Number(name.slice(TURN_NOTE.length)) : undefined;
  const numbers = names.flatMap((name) => numberOf(name) ?? []).sort((a, b) => a - b);
  const own = await load(names.filter((name) => numberOf(name) === undefined).map(field.note));
  if (numbers.length === 0) return own;
  const turns = await loadTurns([numbers[0] as number, numbers.at(-1) as number], header, load, conversations);
  let next = 0;
  return names.map((name) => {
    const number = numberOf(name);
    const turn = number === undefined ? undefined : turns.get(number);
    return number === undefined ? own[next++] : turn ? turnMessages(turn) : [];
  });
}
