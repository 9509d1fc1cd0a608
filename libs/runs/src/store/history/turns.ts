import { type Citation, isJsonObject, type JsonObject, type RunStatus, type Tenant } from '@gearbox/contracts';
import type { ConversationTurn } from '@gearbox/graph';

const TITLE_CHARACTERS = 100;
const QUOTED_CHARACTERS = 300;

/** What the user sees of a turn, beside the question. */
export interface ShownTurn {
  status: RunStatus;
  /** Absent if it is the answer that models are told. */
  text?: string;
  citations?: Citation[];
  /** When it came to this status. */
  at: number;
}

/** Whose a conversation is, if it is a user's. */
export interface UserConversation {
  tenant: Tenant;
  user: string;
  app?: string;
  name: string;
}

/** A turn, with what its run leaves for later ones. */
export interface NewTurn {
  runId: string;
  /** A run reports when it waits and when it ends, and again after a retry. Its reports count from 0. */
  part: number;
  turn: ConversationTurn;
  shown: ShownTurn;
  /** No other run has its turn, so nobody is reading this run's earlier report. */
  mayReplace?: boolean;
  owner?: UserConversation;
  memory?: JsonObject;
  /** The groups of the restricted documents that it may derive from. */
  restrictions?: string[][];
}

export interface ConversationHead {
  length: number;
  /** The turns below this number have been deleted. Runs still refer to them, so later turns count on from here. */
  start?: number;
  memory: JsonObject;
  restrictions: string[][];
  /** It has been deleted, and the turns of runs whose ids sort up to this are not taken again. */
  deletedThrough?: string;
  /** Runs from before its deletion that may still be in Redis. They may wait for weeks, and its count of turns must outlast them. */
  runsLeft?: string[];
  /** When a turn was last erased or deleted. What a run that began earlier asks to remember may retell that turn. */
  erasedAt?: number;
}

export const isEmpty = ({ length, start = 0 }: ConversationHead): boolean => length === start;

export const wasDeleted = ({ deletedThrough = '' }: ConversationHead, runId: string): boolean =>
  runId <= deletedThrough;

/**
 * A value with a `turn` is for the user's next message. A run that has waited cannot know the number that its last
 * report will get, and a sequel is no message of the user's, so both move that number on. The turns before a sequel are newer
 * than its run, so it replaces nothing of theirs but a question that has lapsed.
 */
export function memoryAfter(before: JsonObject, added: JsonObject = {}, turn: number, isSequel: boolean): JsonObject {
  const memory = { ...before };
  for (const [name, value] of Object.entries(added))
    if (isJsonObject(value) && 'turn' in value) memory[name] = { ...value, turn };
    else if (!isSequel || !(name in before)) memory[name] = value;
  for (const [name, value] of Object.entries(before))
    if (isSequel && isJsonObject(value) && value.turn === turn - 1) memory[name] = { ...value, turn };
  return memory;
}

const startOf = (text: string, characters: number): string =>
  Array.from(
    text
      .slice(0, 4 * characters)
      .replace(/\s+/g, ' ')
      .trim(),
  )
    .slice(0, characters)
    .join('');

export const titleOf = (question: string): string => startOf(question, TITLE_CHARACTERS);

/** Tells how a turn went on after other turns had come. */
export const sequelOf = ({ question, answer }: ConversationTurn): ConversationTurn => ({
  question: `(What has become of my earlier message "${startOf(question, QUOTED_CHARACTERS)}"?)`,
  answer,
});
