/** A user message in pieces. Strings always reach the model as they are; data may be summarised to make room. */
export type Prompt = (string | { data: string })[];

export const promptText = (prompt: Prompt): string =>
  prompt.map((piece) => (typeof piece === 'string' ? piece : piece.data)).join('');

export const labelled = (label: string, data: string): Prompt => [`\n\n${label}:\n`, { data }];
