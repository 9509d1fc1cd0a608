export const llm = (id: string, prompt: string, depends?: string[], rest: object = {}) => ({
  id,
  type: 'llm',
  prompt,
  depends,
  ...rest,
});
export const tool = (id: string, name: string, depends?: string[], rest: object = {}) => ({
  id,
  type: 'tool',
  tool: name,
  depends,
  ...rest,
});

/** A prompt that the echoing model answers with exactly `text`, as no context follows a prompt that has an expression. */
export const say = (id: string, text: string, depends?: string[], rest: object = {}) =>
  llm(id, `${text}{{ '' }}`, depends, rest);
