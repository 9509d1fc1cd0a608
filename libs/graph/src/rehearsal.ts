import type { Citation, JsonObject, TestCase } from '@gearbox/contracts';

/**
 * Marks a task as one turn of a test's case. It runs as if it were a run of its own, with its own conversation and
 * passages, and it changes nothing outside. The tasks below it inherit the mark.
 */
export interface Rehearsal {
  /** The turn's own. */
  path: string;
  user?: string;
  /** Set in a conversation: how many turns came before. */
  turns?: number;
}

/** What stands in for the world during a turn. */
export interface Stage extends Pick<TestCase, 'tools' | 'tool_calls' | 'signals' | 'rejections'> {
  /** What the earlier turns have asked their conversation to remember. */
  memory?: JsonObject;
}

/** What a turn did, beside giving its output. */
export interface Rehearsed {
  /** Tools' full names, in the order of their answers. */
  calls: string[];
  /** The paths of those that were asked, within the app. */
  approvals: string[];
  /** Null if a model has no price. */
  costUsd: number | null;
  memory: JsonObject;
  durationMs: number;
  citations: Citation[];
}

/** The note that holds a turn's stage. */
export const stageNote = (turnPath: string): string => `${turnPath}#stage`;
/** With a number, the notes of a case's earlier turns: as they are, and as messages. */
export const turnNotes = (casePath: string): { turns: string; messages: string } => ({
  turns: `${casePath}#turn-`,
  messages: `${casePath}#messages-`,
});
