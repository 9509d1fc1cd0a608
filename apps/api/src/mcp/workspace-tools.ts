import type { Caller } from '@gearbox/catalog';
import { type Graph, isJsonObject, type Json, type JsonObject, type Snapshot } from '@gearbox/contracts';
import { wrappedInputSchema } from '@gearbox/graph';
import type { Tool } from '@modelcontextprotocol/sdk/types.js';
import { hash } from 'node:crypto';
import { inputFieldsOf } from '../gateway/app-request';

export const SEARCH_TOOL = 'knowledge_search';
export const RESULT_TOOL: Tool = {
  name: 'get_run_result',
  description: 'Fetches the result of a run that was still waiting when its call returned.',
  inputSchema: { type: 'object', properties: { run_id: { type: 'string' } }, required: ['run_id'] },
  annotations: { readOnlyHint: true },
};

export interface AppTool extends Tool {
  app: string;
  inputOf(given: JsonObject): Json;
}

/** MCP allows fewer characters in a name than the catalog does. */
function toolName(app: string): string {
  if (/^[\w.-]+$/.test(app) && app !== SEARCH_TOOL && app !== RESULT_TOOL.name) return app;
  return `${app.replace(/[^\w.-]/g, '').slice(0, 100)}app_${hash('sha1', app, 'hex').slice(0, 8)}`;
}

/** MCP wants an object for each property, and clients refuse the whole list over one `true` or `false`. */
function inputSchemaOf(schema: JsonObject): Tool['inputSchema'] {
  if (!isJsonObject(schema.properties)) return { ...schema, type: 'object' };
  const properties = Object.entries(schema.properties).map(([name, property]): [string, JsonObject] => [
    name,
    isJsonObject(property) ? property : property ? {} : { not: {} },
  ]);
  return { ...schema, type: 'object', properties: Object.fromEntries(properties) };
}

/** A client gives only the arguments that it is told of. An app that reads no field is offered `message`, as it is to an agent. */
function impliedSchema(graph: Graph): JsonObject {
  const fields = inputFieldsOf(graph);
  const properties =
    fields.length > 0 ? Object.fromEntries(fields.map((name) => [name, {}])) : { message: { type: 'string' } };
  return { properties };
}

function appTool(app: string, graph: Graph): AppTool {
  const { description, input_schema: schema = impliedSchema(graph) } = graph;
  const named = { app, name: toolName(app), title: app, description: description ?? `Runs the app "${app}".` };
  const wrapped = wrappedInputSchema(schema);
  return {
    ...named,
    inputSchema: inputSchemaOf(wrapped ?? schema),
    inputOf: (given) => (wrapped ? (given.input ?? null) : given),
  };
}

export function appTools({ key }: Caller, { apps }: Snapshot): AppTool[] {
  return [...apps]
    .filter(([name]) => key?.apps?.includes(name) ?? true)
    .map(([name, { stable }]) => appTool(name, stable.graph));
}

export function searchTools({ key }: Caller, { knowledgeBases }: Snapshot): Tool[] {
  if (key?.apps || knowledgeBases.size === 0) return [];
  const properties = {
    q: { type: 'string', description: 'What to look for' },
    knowledge_base: {
      type: 'string',
      enum: [...knowledgeBases.keys()],
      description: "By default the workspace's own default",
    },
    top_k: { type: 'integer', minimum: 1, maximum: 100, description: 'How many passages; 5 by default' },
  };
  return [
    {
      name: SEARCH_TOOL,
      description: 'Finds passages in a knowledge base.',
      inputSchema: { type: 'object', properties, required: ['q'] },
      annotations: { readOnlyHint: true },
    },
  ];
}
