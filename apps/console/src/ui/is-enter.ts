import type { KeyboardEvent } from 'react';

/** An input method takes Enter to confirm a word. Safari tells of that only by the key code. */
export const isEnter = ({ key, shiftKey, nativeEvent, keyCode }: KeyboardEvent): boolean =>
  key === 'Enter' && !shiftKey && !nativeEvent.isComposing && keyCode !== 229;
