import { assembleRequest, type ChatInput, type ChatMessage, fairShare, historyNotes } from '@gearbox/contracts';
import type { StepContext, Steps } from '@gearbox/graph';
import { countTokens, InputSize } from '@gearbox/models';

/** For the note that says a text was cut, and for the tokens that its edges may gain beside other text. */
const TOKENS_AROUND_A_TEXT = 16;
const FIRST_GUESS_CHARACTERS_A_TOKEN = 6;

async function tokensOf(input: ChatInput, context: StepContext): Promise<number> {
  return InputSize.ofChat(await assembleRequest(input, (notes) => context.load(notes))).count();
}

/** Where a piece that starts at `start` must end to have at most `tokens`. It never parts a surrogate pair. */
async function endWithin(text: string, start: number, tokens: number): Promise<number> {
  let end = Math.min(text.length, start + tokens * FIRST_GUESS_CHARACTERS_A_TOKEN);
  while (end > start) {
    if (end < text.length && /[\ud800-\udbff]/.test(text.charAt(end - 1))) end--;
    const count = await countTokens([text.slice(start, end)]);
    if (count <= tokens) break;
    end = start + Math.floor(((end - start) * 0.98 * tokens) / count);
  }
  return end;
}

/** Composites are pure and have no tokenizer, so they count through these. */
export const TOKEN_STEPS: Steps<'measure' | 'share' | 'split'> = {
  async measure({ history, ...rest }, context) {
    const notes: number[] = [];
    for (const messages of (await context.load(historyNotes(history))) as ChatMessage[][])
      notes.push(await InputSize.ofChat({ messages }).count());
    return { notes, rest: await tokensOf(rest, context) };
  },

  async share({ texts, room, beside }, context) {
    const left = beside ? (beside.cap - (await tokensOf(beside.request, context))) * beside.part : room;
    const counts: number[] = [];
    for (const text of texts) counts.push(await countTokens([text]));
    const tokens = fairShare(counts, Math.min(room, Math.floor(left) - texts.length * TOKENS_AROUND_A_TEXT));
    const lengths: number[] = [];
    for (const [index, text] of texts.entries())
      lengths.push(counts[index]! <= tokens ? text.length : await endWithin(text, 0, tokens));
    return { tokens, lengths };
  },

  async split({ text, tokens }, { signal }) {
    const ends: number[] = [];
    for (let start = 0; start < text.length; ends.push(start)) {
      signal.throwIfAborted();
      const end = await endWithin(text, start, tokens);
      const afterLine = start + text.slice(start, end).lastIndexOf('\n') + 1;
      const isNearTheEnd = afterLine - start > (end - start) * 0.8;
      start = end < text.length && isNearTheEnd ? afterLine : Math.max(end, start + 1);
    }
    return ends;
  },
};
