import type { Json } from '@gearbox/contracts';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';

const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.eE+-]*/g;

function textOfBlock(block: ContentBlock): string | undefined {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link') return `[${block.name}](${block.uri})`;
  return block.type === 'resource' && 'text' in block.resource ? block.resource.text : undefined;
}

export const textOf = (content: ContentBlock[]): string =>
  content.flatMap((block) => textOfBlock(block) ?? []).join('\n');

/** An id of 19 digits would come out of `JSON.parse` as a different id, so such numbers become strings. */
function quoteLongIntegers(json: string): string {
  let isInString = false;
  return json.replace(ESCAPE_QUOTE_OR_NUMBER, (token) => {
    if (token === '"') isInString = !isInString;
    return !isInString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
  });
}

function parseIfJson(text: string): Json {
  if (!/^\s*[[{]/.test(text)) return text;
  try {
    const value = JSON.parse(text) as Json;
    return /\d{16}/.test(text) ? (JSON.parse(quoteLongIntegers(text)) as Json) : value;
  } catch {
    return text;
  }
}

/** A tool's output: its structured content, else its text, else its images and other binary parts as they came. */
export function outputOf({ structuredContent, content }: CallToolResult): { output: Json; partsLeftOut: number } {
  if (structuredContent !== undefined) return { output: structuredContent as Json, partsLeftOut: 0 };
  const binary = content.filter((block) => textOfBlock(block) === undefined).length;
  if (binary > 0 && binary === content.length) return { output: content as Json, partsLeftOut: 0 };
  return { output: parseIfJson(textOf(content)), partsLeftOut: binary };
}
