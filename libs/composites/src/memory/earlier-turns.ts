import type { ChatMessage } from '@gearbox/contracts';
import type { Conversation, ConversationTurn } from '@gearbox/graph';
import { userMessage } from './files';
import { SUMMARISE_ABOVE_TOKENS } from './limits';

const KEPT_SUMMARY = 'summary';
const TURNS_A_PAGE = 50;
const MOST_CHARACTERS_A_TOKEN = 8;

/** It stands for the conversation's first `turns` turns. */
export type KeptSummary = { text: string; turns: number };

/** How much of its conversation a model is shown. */
export interface Recall {
  /** Only so many turns, and no summary. */
  latestTurns?: number;
  /** One made earlier in this run, which the conversation will hold only when the run has succeeded. */
  summary?: KeptSummary;
}

export interface EarlierTurns {
  summary?: string;
  /** The number, in the conversation, of the first of `turns`. */
  first: number;
  turns: ChatMessage[][];
}

/** With a turn's number, it names a note that the conversation holds. No path has a colon, so no other note begins so. */
export const TURN_NOTE = 'turn:';

/** Vendors refuse an empty message. */
export const turnMessages = ({ question, answer, attachments }: ConversationTurn): ChatMessage[] => [
  userMessage(question || '(nothing)', attachments),
  { role: 'assistant', content: answer || '(nothing)' },
];

export const keepSummary = (conversation: Conversation, summary: KeptSummary): Promise<void> =>
  conversation.remember(KEPT_SUMMARY, summary);

/** The kept summary and the turns since. Under a cap that comes before any summary, only as many as could fit. */
export async function earlierTurns(
  conversation: Conversation,
  cap: number,
  { latestTurns, summary }: Recall,
): Promise<EarlierTurns> {
  const [length, recalled] = await Promise.all([conversation.length(), conversation.recall(KEPT_SUMMARY)]);
  const newest = summary ?? (recalled as KeptSummary | undefined);
  // Stored format 1 may hold an empty summary, which stands for nothing.
  // A run that has waited may find one that retells later turns than its own.
  const kept = latestTurns === undefined && newest?.text.trim() && newest.turns <= length ? newest : undefined;
  const oldest = kept?.turns ?? Math.max(0, length - (latestTurns ?? length));
  let room = cap > SUMMARISE_ABOVE_TOKENS ? Infinity : cap * MOST_CHARACTERS_A_TOKEN;
  const newestFirst: ChatMessage[][] = [];
  for (let last = length - 1; last >= oldest && room > 0; last -= TURNS_A_PAGE) {
    const page = await conversation.turns(Math.max(oldest, last - TURNS_A_PAGE + 1), last);
    // What came before has been deleted.
    if (page.length === 0) break;
    for (const turn of page.reverse()) {
      if (room <= 0) break;
      room -= turn.question.length + turn.answer.length;
      newestFirst.push(turnMessages(turn));
    }
  }
  return { summary: kept?.text, first: length - newestFirst.length, turns: newestFirst.reverse() };
}
