import type { ChatMessage, ChatRequest } from '@gearbox/contracts';
import { type Flow, outputOf, step } from '@gearbox/graph';
import { isLimited, mostTokensIn, SUMMARISE_ABOVE_TOKENS } from './limits';
import { type Prompt, promptText } from './prompt';
import { summarise } from './summarise';

const MARK = '[summarised]\n';
/** With less room than this, a summary could say nothing. */
const SMALLEST_SUMMARY_TOKENS = 20;
/** What upstream data may take of the free room when tool results will need some too. */
const PART_BESIDE_TOOLS = 0.6;

/** Whether the prompt's data is sure to fit without being counted. */
export function surelyFits(prompt: Prompt, rest: ChatRequest, cap: number, dataTokens: number): boolean {
  const data = prompt.reduce((sum, piece) => sum + (typeof piece === 'string' ? 0 : mostTokensIn(piece.data)), 0);
  if (data === 0) return true;
  const free = isLimited(cap) ? cap - mostTokensIn([rest, prompt.filter((piece) => typeof piece === 'string')]) : cap;
  return data <= Math.min(dataTokens, free * (rest.tools ? PART_BESIDE_TOOLS : 1));
}

/** The prompt with its largest data summarised, if there is more of it than fits or than `dataTokens`. `rest` is the request that it will join. */
export async function condense(
  flow: Flow<unknown>,
  prompt: Prompt,
  rest: ChatRequest,
  cap: number,
  dataTokens = SUMMARISE_ABOVE_TOKENS,
): Promise<Prompt> {
  if (surelyFits(prompt, rest, cap, dataTokens)) return prompt;
  const data = prompt.filter((piece) => typeof piece !== 'string');
  const purpose = promptText(prompt.filter((piece) => typeof piece === 'string'));
  const messages: ChatMessage[] = [...rest.messages, { role: 'user', content: purpose }];
  const { tokens, lengths } = await flow.run(
    'measure-upstream',
    step('share', {
      texts: data.map((piece) => piece.data),
      room: dataTokens,
      beside: { request: { ...rest, messages }, cap, part: rest.tools ? PART_BESIDE_TOOLS : 1 },
    }),
  );
  if (tokens < SMALLEST_SUMMARY_TOKENS) return prompt;

  const tooLong = data.filter((piece, index) => piece.data.length > (lengths[index] as number));
  if (tooLong.length > 0) {
    flow.once.think('Summarising upstream data that is too long to send whole.');
    await flow.scope.warn('The model was given a summary of data that is too long to send whole.');
  }
  const outcomes = await flow.all<string>(
    tooLong.map((piece, index) => ({
      name: `summarise-upstream-${index + 1}`,
      task: summarise.task({ text: piece.data, tokens: tokens - MARK.length, purpose, model: rest.model }),
    })),
  );
  const summaries = outcomes.map(outputOf) as string[];
  const shortened = new Map<unknown, string>(tooLong.map((piece, index) => [piece, MARK + summaries[index]]));
  return prompt.map((piece) => (shortened.has(piece) ? { data: shortened.get(piece) as string } : piece));
}
