import { asText, type Hit, isJsonObject, type Json, stringifyJson } from '@gearbox/contracts';
import type { Prompt } from '../memory/prompt';
import { saidIn } from '../user-text';
import { dependenciesOf, type ReadyNode } from './ready-node';

const isPassage = (value: Json): boolean =>
  isJsonObject(value) && typeof value.n === 'number' && typeof value.chunk_id === 'string';

/** Passages as a model should read them: each under the number by which it may be cited. */
export function formatPassages(hits: Hit[]): string {
  if (hits.length === 0) return 'The search found no passages.';
  return hits
    .map(
      ({ n, title, heading, text }) => `[${n}] ${[...new Set([title, heading])].filter(Boolean).join(' > ')}\n${text}`,
    )
    .join('\n\n');
}

function format(value: Json, name: string, { frame }: ReadyNode): string {
  if (!Array.isArray(value)) return asText(value);
  const arePassages = value.length > 0 ? value.every(isPassage) : frame.node(name)?.node.type === 'retrieve';
  return arePassages ? formatPassages(value as Hit[]) : asText(value);
}

export function renderText(
  ready: ReadyNode,
  field: 'prompt' | 'system' | 'instructions' | 'query' | 'signal',
): string | undefined {
  return ready.compiled.templates[field]?.text(ready.values, (value, { source }) => format(value, source, ready));
}

async function upstreamPieces(ready: ReadyNode): Promise<[label: string, text: string][]> {
  const { frame, values } = ready;
  const subject = await frame.variable(frame.hasItem ? 'item' : 'input');
  const outputs = dependenciesOf(ready).map((id): [string, string] => [
    `Output of ${id}:\n`,
    format(values[id] ?? null, id, ready),
  ]);
  return subject === null ? outputs : [[frame.hasItem ? 'Item:\n' : 'Input:\n', asText(subject)], ...outputs];
}

/** The input (in a loop, the item) and the dependencies' outputs, each under a label. */
export async function upstreamContext(ready: ReadyNode): Promise<string[]> {
  return (await upstreamPieces(ready)).map((labelled) => labelled.join(''));
}

/** What the user said is never mere data. */
function withSaidAsText(pieces: Prompt, input: Json): Prompt {
  const said = saidIn(input);
  if (!said) return pieces;
  const saidAsJson = stringifyJson(said);
  return pieces.flatMap((piece): Prompt => {
    if (typeof piece === 'string') return [piece];
    if (piece.data === said) return [said];
    const at = piece.data.indexOf(saidAsJson);
    if (at < 0) return [piece];
    return [{ data: piece.data.slice(0, at) }, saidAsJson, { data: piece.data.slice(at + saidAsJson.length) }];
  });
}

async function withUpstream(pieces: Prompt, ready: ReadyNode): Promise<Prompt> {
  for (const [label, data] of await upstreamPieces(ready)) pieces.push(`\n\n${label}`, { data });
  return withSaidAsText(pieces, await ready.frame.variable('input'));
}

/** A prompt that names nothing is followed by its upstream context. */
export function renderPrompt(ready: ReadyNode): Prompt | Promise<Prompt> {
  const template = ready.compiled.templates.prompt;
  const pieces = template?.pieces(ready.values, (value, { source }) => format(value, source, ready)) ?? [];
  return template?.isConstant ? withUpstream(pieces, ready) : withSaidAsText(pieces, ready.values.input ?? null);
}
