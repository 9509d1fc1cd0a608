import { type EmbeddingList, type EmbeddingRequest, GearboxError, LIMITS, type Run } from '@gearbox/contracts';
import { refusal } from './face';

/** Some clients tokenize for OpenAI's models themselves. Other models have other vocabularies, so it is text again here. */
export async function textsOf({ input }: EmbeddingRequest): Promise<string[]> {
  if (typeof input === 'string') return [input];
  if (typeof input[0] === 'string') return input as string[];
  const { decodeGenerator } = await import('gpt-tokenizer/encoding/cl100k_base');
  // One token may stand for 128 characters, so the limit on the body does not bound the text.
  let room: number = LIMITS.bodyBytes;
  function textOf(tokens: number[]): string {
    const pieces: string[] = [];
    for (const piece of decodeGenerator(tokens)) {
      if ((room -= piece.length) < 0)
        throw new GearboxError('too_large', `The tokens of "input" may stand for ${LIMITS.bodyBytes} characters.`);
      pieces.push(piece);
    }
    return pieces.join('');
  }
  try {
    return ((typeof input[0] === 'number' ? [input] : input) as number[][]).map(textOf);
  } catch (error) {
    if (error instanceof GearboxError) throw error;
    throw refusal('"input" holds a number that is no token of cl100k_base. Send text.');
  }
}

function floatsOf(base64: string): number[] {
  const bytes = Buffer.from(base64, 'base64');
  return Array.from({ length: bytes.length / 4 }, (_, index) => bytes.readFloatLE(index * 4));
}

export function embeddingListOf(
  { model, encoding_format }: EmbeddingRequest,
  { output, usage }: Run,
): EmbeddingList<number[] | string> {
  const { input_tokens, cost_usd, estimated } = usage;
  return {
    object: 'list',
    model,
    data: (output as string[]).map((vector, index) => ({
      object: 'embedding',
      index,
      embedding: encoding_format === 'base64' ? vector : floatsOf(vector),
    })),
    usage: { prompt_tokens: input_tokens, total_tokens: input_tokens, cost_usd, estimated },
  };
}
