import { userText } from '@gearbox/composites';
import { asText, type Json, type JsonObject } from '@gearbox/contracts';
import type { Conversation, ConversationTurn } from '@gearbox/graph';
import { keys, timer, TIMERS } from '../store/keys';
import { field, type RunHeader } from '../store/records';
import type { Driver } from './driver';
import { restrictionsWith, restrictRun } from './restrictions';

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
  if (header.conversation === undefined || header.givenTurns) return;
  const key = keyOf(header);
  const queue = await queueOf(driver);
  const rest = queue.filter((id) => id !== header.id);
  tx.command('HSET', key, 'queue', JSON.stringify(rest));
  if (answer !== undefined) {
    const [length = 0, earlier = []] = (await readStored(driver, ['length', 'restrictions'])) as [number?, string[][]?];
    const restrictions = await restrictionsWith(tx, earlier);
    if (restrictions.length > earlier.length) tx.command('HSET', key, 'restrictions', JSON.stringify(restrictions));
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

async function readStored<Value>({ engine, header }: Driver, fields: string[]): Promise<(Value | undefined)[]> {
  const stored = fields.length === 0 ? [] : await engine.exchange.read(keyOf(header), fields);
  return stored.map((text) => (text ? (JSON.parse(text) as Value) : undefined));
}

/** Other runs may take their turns before a failed one is retried, and its composites must find what they found before. */
async function readSteadily<Value>(driver: Driver, name: string): Promise<Value | undefined> {
  const { tx } = driver;
  const seen = await tx.read<{ value?: Value }>(field.seen(name));
  if (seen) return seen.value;
  const [value, restrictions = []] = (await readStored(driver, [name, 'restrictions'])) as [Value?, string[][]?];
  // Earlier answers may quote restricted passages, and this run's may repeat them.
  await restrictRun(tx, restrictions);
  tx.write(field.seen(name), { value });
  return value;
}

/** Runs take turns, so nothing changes a conversation while one of them reads it. */
export function conversationOf(driver: Driver): Conversation | undefined {
  const { tx, header } = driver;
  if (header.givenTurns) return givenConversation(driver, header.givenTurns);
  if (header.conversation === undefined) return undefined;
  return {
    length: async () => (await readSteadily<number>(driver, 'length')) ?? 0,
    async turns(from, to) {
      const fields = Array.from({ length: to - from + 1 }, (_, index) => `turn:${from + index}`);
      return (await readStored<ConversationTurn>(driver, fields)).filter((turn) => turn !== undefined);
    },
    recall: (name) => readSteadily<Json>(driver, `memory:${name}`),
    remember: async (name, value) =>
      tx.write(field.memory, { ...(await tx.guess<JsonObject>(field.memory)), [name]: value }),
  };
}
