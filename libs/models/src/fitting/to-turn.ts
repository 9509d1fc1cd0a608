import { type AssistantMessage, type ChatTurn, parseArguments } from '@gearbox/contracts';
import { randomUUID } from 'node:crypto';
import type { Reply } from '../adapters/adapter';
import type { Attempt } from '../attempt';
import { digestOf, type ToolNames } from './tool-names';

export function toTurn({ ending, calls, native }: Reply, { text, candidate }: Attempt, names: ToolNames): ChatTurn {
  const message: AssistantMessage = { role: 'assistant', content: text };
  // The calls of a turn that was cut off may be half written, so none of them may run.
  if (ending !== 'stop') return { message, finish_reason: ending };
  if (native !== undefined) message.native = { origin: candidate.origin, value: native };
  if (calls.length === 0) return { message, finish_reason: 'stop' };
  const ids = new Set<string>();
  message.tool_calls = calls.map((call) => {
    const id = call.id && !ids.has(call.id) ? call.id : digestOf(randomUUID());
    ids.add(id);
    return { tool_call_id: id, tool_name: names.fromWire(call.name), arguments: parseArguments(call.arguments) };
  });
  return { message, finish_reason: 'tool_calls' };
}
