import { asText, isJsonObject, type Json } from '@gearbox/contracts';

/** What the user said: the input if it is a string, else its `message` (or, for the gears, `q`), else all of it. */
export function userText(input: Json): string {
  const text = isJsonObject(input) ? (input.message ?? input.q) : input;
  return typeof text === 'string' ? text : asText(input);
}
