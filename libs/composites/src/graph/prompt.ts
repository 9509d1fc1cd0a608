import { asText, type Hit, isJsonObject, type Json } from '@gearbox/contracts';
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
  field: 'prompt' | 'system' | 'instructions' | 'query',
): string | undefined {
  return ready.compiled.templates[field]?.text(ready.values, (value, { source }) => format(value, source, ready));
}

/** The input (in a loop, the item) and the dependencies' outputs, each under a label. */
export async function upstreamContext(ready: ReadyNode): Promise<string[]> {
  const { frame, values } = ready;
  const subject = await frame.variable(frame.hasItem ? 'item' : 'input');
  const outputs = dependenciesOf(ready).map((id) => `Output of ${id}:\n${format(values[id] ?? null, id, ready)}`);
  return subject === null ? outputs : [`${frame.hasItem ? 'Item' : 'Input'}:\n${asText(subject)}`, ...outputs];
}

/** A prompt that names nothing is followed by its upstream context. */
export async function renderPrompt(ready: ReadyNode): Promise<string> {
  const prompt = renderText(ready, 'prompt') ?? '';
  return ready.compiled.templates.prompt?.isConstant
    ? [prompt, ...(await upstreamContext(ready))].join('\n\n')
    : prompt;
}
