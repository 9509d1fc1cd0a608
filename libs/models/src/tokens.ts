import { asText, type ChatMessage, type ChatRequest } from '@gearbox/contracts';
import { loadTokenizer } from '@gearbox/platform';
import { setImmediate as nextTurn } from 'node:timers/promises';

const TOKENS_PER_MESSAGE = 4;
export const TOKENS_PER_IMAGE = 1600;
const SLICE_CHARACTERS = 10_000;
const FIRST_GUESS_CHARACTERS_A_TOKEN = 6;

export interface TokenUsage {
  /** Cached tokens included. */
  input: number;
  /** Reasoning tokens included. */
  output: number;
  cachedInput?: number;
  cacheWrite?: number;
  reasoning?: number;
}

export const textsOf = ({ content }: ChatMessage): string[] =>
  typeof content === 'string' ? [content] : content.flatMap((part) => (part.type === 'text' ? part.text : []));

let lastTurn: Promise<void> = Promise.resolve();

/**
 * Long texts are counted in slices, one a turn of the event loop for the whole process, so that they hold up no other
 * work. It stops once the count is past `enough`.
 */
export async function countTokens(texts: readonly string[], enough = Infinity): Promise<number> {
  const tokenizer = await loadTokenizer();
  const whole = texts.join('\n');
  let total = 0;
  const slice = Math.min(SLICE_CHARACTERS, Math.ceil(enough + 1) * FIRST_GUESS_CHARACTERS_A_TOKEN);
  for (let start = 0; start < whole.length && total <= enough; start += slice) {
    if (whole.length > SLICE_CHARACTERS) await (lastTurn = lastTurn.then(() => nextTurn()));
    total += tokenizer.count(whole.slice(start, start + slice));
  }
  return total;
}

/** How long a call's input is. Counting is costly, so it is done once, and only if someone asks. */
export class InputSize {
  private counting?: Promise<number>;

  constructor(
    private readonly texts: readonly string[],
    private readonly fixedTokens = 0,
  ) {}

  static ofChat({ messages, tools, output_schema }: ChatRequest): InputSize {
    const texts: string[] = [];
    let fixedTokens = messages.length * TOKENS_PER_MESSAGE;
    for (const message of messages) {
      const own = textsOf(message);
      for (const text of own) texts.push(text);
      if (typeof message.content !== 'string') fixedTokens += (message.content.length - own.length) * TOKENS_PER_IMAGE;
      if ('name' in message && message.name) texts.push(message.name);
      if (message.role === 'assistant' && message.tool_calls) texts.push(asText(message.tool_calls));
    }
    if (tools?.length) texts.push(asText(tools));
    if (output_schema) texts.push(asText(output_schema));
    return new InputSize(texts, fixedTokens);
  }

  /** No tokenizer makes more tokens than there are bytes. */
  get upperBound(): number {
    return this.texts.reduce((sum, text) => sum + Buffer.byteLength(text), this.fixedTokens);
  }

  count(): Promise<number> {
    return (this.counting ??= countTokens(this.texts).then((tokens) => tokens + this.fixedTokens));
  }
}

/** Where a piece that starts at `start` must end to have at most `tokens`. It never parts a surrogate pair. */
export async function endWithin(text: string, start: number, tokens: number): Promise<number> {
  let end = Math.min(text.length, start + tokens * FIRST_GUESS_CHARACTERS_A_TOKEN);
  while (end > start) {
    if (end < text.length && /[\ud800-\udbff]/.test(text.charAt(end - 1))) end--;
    const count = await countTokens([text.slice(start, end)]);
    if (count <= tokens) break;
    end = start + Math.floor(((end - start) * 0.98 * tokens) / count);
  }
  return end;
}

/** Where to end each piece of a text so that none has more than `tokens`, at a line's end where one is near. */
export async function pieceEnds(text: string, tokens: number, signal?: AbortSignal): Promise<number[]> {
  const ends: number[] = [];
  for (let start = 0; start < text.length; ends.push(start)) {
    signal?.throwIfAborted();
    const end = await endWithin(text, start, tokens);
    const afterLine = start + text.slice(start, end).lastIndexOf('\n') + 1;
    const isNearTheEnd = afterLine - start > (end - start) * 0.8;
    start = end < text.length && isNearTheEnd ? afterLine : Math.max(end, start + 1);
  }
  return ends;
}

/** A text that fits stays whole. */
export async function splitText(text: string, tokens: number): Promise<string[]> {
  if (Buffer.byteLength(text) <= tokens || (await countTokens([text])) <= tokens) return [text];
  return (await pieceEnds(text, tokens)).map((end, index, ends) => text.slice(ends[index - 1] ?? 0, end));
}
