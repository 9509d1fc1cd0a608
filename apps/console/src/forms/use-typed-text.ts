import { useState } from 'react';
import { isSameJson, type Value } from './schema';

/** The text that was typed, such as "1." or unindented JSON, for as long as the value is the one that it gave. */
export function useTypedText(
  value: Value,
  format: (value: Value) => string,
): [string, (text: string, value: Value) => void] {
  const [typed, setTyped] = useState<{ text: string; value: Value }>();
  return [
    typed && isSameJson(typed.value, value) ? typed.text : format(value),
    (text, given) => setTyped({ text, value: given }),
  ];
}
