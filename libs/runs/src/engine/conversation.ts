import { userText } from '@gearbox/composites';
import { asText, type Json, type JsonObject } from '@gearbox/contracts';
import type { Conversation, ConversationTurn } from '@gearbox/graph';
import { keys, timer, TIMERS } from '../store/keys';
import { field, type RunHeader } from '../store/records';
import type { Driver } from './driver';

/** Conversations stay in Redis, so a turn's text is cut to this many characters. */
const LONGEST_TEXT = 200_000;

const keyOf = ({ tenant, key, conversation = '' }: RunHeader): string => keys.conversation(tenant, key, conversation);

async function queueOf({ tx, header }: Driver): Promise<string[]> {
  return JSON.parse((await tx.readGuarded(keyOf(header), 'queue')) || '[]') as string[];
}

/** Lines the run up behind the conversation's other runs. True if its turn has come. */
export async function joinConversation(driver: Driver): Promise<boolean> {
  const { tx, header } = driver;
  if (header.conversation === undefined) return true;
  const queue = await queueOf(driver);
  tx.command('HSET', keyOf(header), 'queue', JSON.stringify([...queue, header.id]));
  tx.command('PERSIST', keyOf(header));
  return queue.length === 0;
}

/** Records the turn, if there is an answer, and lets the next run go. */
export async function leaveConversation(driver: Driver, answer: Json | undefined): Promise<void> {
  const { tx, header, engine } = driver;
  const conversation = conversationOf(driver);
  if (!conversation || header.givenTurns) return;
  const key = keyOf(header);
  const queue = await queueOf(driver);
  const rest = queue.filter((id) => id !== header.id);
  tx.command('HSET', key, 'queue', JSON.stringify(rest));
  if (answer !== undefined) {
    const length = await conversation.length();
    const turn: ConversationTurn = {
      question: userText(await tx.loadOne(field.input)).slice(0, LONGEST_TEXT),
      answer: asText(answer).slice(0, LONGEST_TEXT),
    };
    tx.command('HSET', key, 'length', length + 1, `turn:${length}`, JSON.stringify(turn));
    for (const [name, value] of Object.entries((await tx.guess<JsonObject>(field.memory)) ?? {}))
      tx.command('HSET', key, `memory:${name}`, JSON.stringify(value));
  }
  const [next] = rest;
  if (next === undefined) tx.command('EXPIRE', key, Math.ceil(engine.platform.settings.GEARBOX_RETENTION_SECONDS));
  else if (queue[0] === header.id)
    tx.command('ZADD', TIMERS, tx.now, timer('wake', { tenant: header.tenant, id: next }));
}

/** Turns that came with the request serve this run alone, so there is nothing to remember. */
function givenConversation({ tx }: Driver, length: number): Conversation {
  return {
    length: () => Promise.resolve(length),
    turns: async (from, to) => (await tx.loadOne<ConversationTurn[]>(field.earlierTurns)).slice(from, to + 1),
    recall: () => Promise.resolve(undefined),
    remember: () => Promise.resolve(),
  };
}

/** Runs take turns, so nothing changes a conversation while one of them reads it. */
export function conversationOf(driver: Driver): Conversation | undefined {
  const { tx, header, engine } = driver;
  if (header.givenTurns) return givenConversation(driver, header.givenTurns);
  if (header.conversation === undefined) return undefined;
  async function read<Value>(fields: string[]): Promise<(Value | undefined)[]> {
    const stored = fields.length === 0 ? [] : await engine.exchange.read(keyOf(header), fields);
    return stored.map((text) => (text ? (JSON.parse(text) as Value) : undefined));
  }
  return {
    length: async () => (await read<number>(['length']))[0] ?? 0,
    turns: async (from, to) =>
      (
        await read<ConversationTurn>(Array.from({ length: to - from + 1 }, (_, index) => `turn:${from + index}`))
      ).filter((turn) => turn !== undefined),
    recall: async (name) => (await read<Json>([`memory:${name}`]))[0],
    remember: async (name, value) =>
      tx.write(field.memory, { ...(await tx.guess<JsonObject>(field.memory)), [name]: value }),
  };
}
