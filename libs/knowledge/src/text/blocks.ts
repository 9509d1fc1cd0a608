/** What every format is read into. */
export type Block = { page?: number } & (
  | { kind: 'heading'; level: number; text: string }
  | { kind: 'paragraph'; text: string }
  | { kind: 'table'; /** The first row is the header. */ rows: string[][] }
  | {
      kind: 'image';
      /** Its name in the blob store. */
      image: string;
      /** What it shows. */
      text: string;
      /** It is a whole page or file, not an illustration. */
      isScan?: boolean;
    }
);

export interface ParsedDocument {
  title?: string;
  blocks: Block[];
}

export const collapseSpaces = (text: string): string => text.replace(/\s+/g, ' ').trim();

export function parsePlainText(text: string): Block[] {
  return text
    .split(/\r\n|[\n\r\f]/)
    .map((line) => line.trimEnd())
    .join('\n')
    .split(/\n{2,}/)
    .map((paragraph): Block & { text: string } => ({ kind: 'paragraph', text: paragraph.trim() }))
    .filter((paragraph) => paragraph.text);
}

/** The start of a text, never ending in half of a character. */
export const clip = (text: string, length: number): string => text.slice(0, length).replace(/[\ud800-\udbff]$/, '');
