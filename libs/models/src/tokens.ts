import { asText, type ChatRequest, type ModelDefinition } from '@gearbox/contracts';
import { loadTokenizer } from '@gearbox/platform';
import { setImmediate as nextTurn } from 'node:timers/promises';

const TOKENS_PER_MESSAGE = 4;
const TOKENS_PER_IMAGE = 1600;
const SLICE_CHARACTERS = 50_000;

export interface TokenUsage {
  /** Cached tokens included. */
  input: number;
  /** Reasoning tokens included. */
  output: number;
  cachedInput?: number;
}

/** Counts in slices, as a long count in one go would hold up the worker's streams and lock renewals. */
export async function countTokens(texts: readonly string[]): Promise<number> {
  const tokenizer = await loadTokenizer();
  const whole = texts.join('\n');
  let total = 0;
  for (let start = 0; start < whole.length; start += SLICE_CHARACTERS) {
    if (start > 0) await nextTurn();
    total += tokenizer.count(whole.slice(start, start + SLICE_CHARACTERS));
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
      if (typeof message.content === 'string') texts.push(message.content);
      else
        for (const part of message.content) {
          if (part.type === 'text') texts.push(part.text);
          else fixedTokens += TOKENS_PER_IMAGE;
        }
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

/** Null when tokens were used and the model has no price. */
export function costOf({ usd_per_million: prices }: ModelDefinition, usage: TokenUsage): number | null {
  const { input, output, cachedInput = 0 } = usage;
  if (!prices) return input + output === 0 ? 0 : null;
  const inputCost = (input - cachedInput) * prices.input + cachedInput * (prices.cached_input ?? prices.input);
  return (inputCost + output * (prices.output ?? 0)) / 1e6;
}
