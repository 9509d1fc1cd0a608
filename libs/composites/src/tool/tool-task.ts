import { GearboxError, isJsonObject, type Json, type Snapshot } from '@gearbox/contracts';
import { type ResolvedTool, step, type Task } from '@gearbox/graph';
import { appTask } from '../graph/source';

/** One call of a tool, wherever it lives. */
export function toolTask(snapshot: Snapshot, tool: ResolvedTool, given: Json): Task<Json> {
  if (tool.source === 'app') return appTask(snapshot, tool.name, given);
  if (!isJsonObject(given))
    throw new GearboxError('invalid_arguments', `The arguments of "${tool.name}" must be an object.`);
  if (tool.source === 'builtin') return step('builtin', { tool: tool.name, arguments: given });
  return step('tool', { server: tool.server, tool: tool.name, arguments: given });
}
