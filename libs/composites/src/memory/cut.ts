import type { ShareInput } from '@gearbox/contracts';
import { type Flow, step } from '@gearbox/graph';

/** Hardly any text has longer tokens, so what lies beyond need not be stored again to be counted. */
const MOST_CHARACTERS_A_TOKEN = 12;

export function cutText(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, length).replace(/[\ud800-\udbff]$/, '')}\n[cut: ${text.length - length} more characters]`;
}

/** Cuts the longest texts until all fit, each with a note that says so. */
export async function cutToFit(flow: Flow<unknown>, name: string, input: ShareInput): Promise<string[]> {
  const texts = input.texts.map((text) => text.slice(0, input.room * MOST_CHARACTERS_A_TOKEN));
  const { lengths } = await flow.run(name, step('share', { ...input, texts }));
  return input.texts.map((text, index) => cutText(text, lengths[index] as number));
}
