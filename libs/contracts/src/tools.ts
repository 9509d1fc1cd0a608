import type { Json, JsonObject } from './json';

/** A tool as its server describes it. */
export interface DiscoveredTool {
  name: string;
  description: string;
  input_schema: JsonObject;
  /** The server marks it read-only or idempotent. */
  idempotent: boolean;
}

export interface ToolCallInput {
  server: string;
  tool: string;
  arguments: JsonObject;
}

export interface ToolJobs {
  tool: { input: ToolCallInput; output: Json };
  /** One of the tools under `gearbox.`, named without that prefix. */
  builtin: { input: { tool: string; arguments: JsonObject }; output: Json };
  /** Lists a server's tools and records them in the catalog. */
  discover: { input: { server: string }; output: DiscoveredTool[] };
}
export const TOOL_JOB_POOLS = { tool: 'tool', builtin: 'tool', discover: 'tool' } as const;

/** The tools under `gearbox.`, which need no server of their own. */
export const BUILTIN_TOOLS: readonly DiscoveredTool[] = [];
