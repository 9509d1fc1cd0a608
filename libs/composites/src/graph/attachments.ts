import { asText, fileIdIn, GearboxError, isJsonObject, type Json, LIMITS, linkedFileIds } from '@gearbox/contracts';
import type { Attached } from '../memory/files';
import { type Prompt, promptText } from '../memory/prompt';
import type { ReadyNode } from './ready-node';

function idsIn(value: Json): string[] {
  if (value === null || value === false || value === '') return [];
  if (Array.isArray(value)) return value.flatMap(idsIn);
  if (isJsonObject(value) && typeof value.id === 'string') return idsIn(value.id);
  const id = typeof value === 'string' ? fileIdIn(value) : undefined;
  // A tool's result holds its link among other fields.
  const ids = id ? [id] : linkedFileIds(asText(value));
  if (ids.length > 0) return ids;
  throw new GearboxError(
    'invalid_arguments',
    `"attachments" must give files' ids, not ${asText(value).slice(0, 100)}.`,
  );
}

function named(ready: ReadyNode, prompt: Prompt, seesConversation: boolean): Attached {
  const { compiled, values, frame, outcomes } = ready;
  const template = compiled.templates.attachments;
  if (template) return { required: idsIn(template.render(values)), mentioned: [], hidesEarlier: true };
  const { prompt: written } = compiled.templates;
  const read = (written?.isConstant ? compiled.node.depends : written?.names) ?? [];
  const fromTools = read.flatMap((name) => {
    const outcome = outcomes.get(name);
    return outcome?.status === 'succeeded' ? (outcome.files ?? []) : [];
  });
  return {
    required: seesConversation ? frame.scope.attachments.map(({ id }) => id) : [],
    mentioned: [...linkedFileIds(promptText(prompt)), ...fromTools],
  };
}

/** The files for a node's model. Undefined if it has none, and leaves the conversation's as they are. */
export function attachedTo(ready: ReadyNode, prompt: Prompt, seesConversation: boolean): Attached | undefined {
  const { required, mentioned, hidesEarlier } = named(ready, prompt, seesConversation);
  const size = required.length + mentioned.length > 0 ? new Set([...required, ...mentioned]).size : 0;
  if (size > LIMITS.filesAtOnce)
    throw new GearboxError(
      'limit_exceeded',
      `A model may be given ${LIMITS.filesAtOnce} files, and this node has ${size}.`,
    );
  if (size === 0 && !(hidesEarlier && ready.frame.inConversation)) return undefined;
  return { required: [...new Set(required)], mentioned: [...new Set(mentioned)], hidesEarlier };
}
