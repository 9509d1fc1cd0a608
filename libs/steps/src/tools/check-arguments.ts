import { type DiscoveredTool, GearboxError, type JsonObject } from '@gearbox/contracts';
import { schemaMismatch } from '@gearbox/graph';

export function checkArguments(server: string, tool: DiscoveredTool, args: JsonObject): void {
  const mismatch = schemaMismatch(tool.input_schema, args);
  if (mismatch)
    throw new GearboxError('invalid_arguments', `The arguments of ${server}.${tool.name} are wrong: ${mismatch}`);
}
