import { asText, isJsonObject, type Json } from '@gearbox/contracts';

/** What the user said: the input if it is a string, else its `message` (or, for the gears, `q`). */
export function saidIn(input: Json): string | undefined {
  const text = isJsonObject(input) ? (input.message ?? input.q) : input;
  return typeof text === 'string' ? text : undefined;
}

/** What the user said, or else all of the input. */
export const userText = (input: Json): string => saidIn(input) ?? asText(input);
