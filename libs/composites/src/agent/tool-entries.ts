import {
  type AgentSpec,
  type DiscoveredTool,
  isJsonObject,
  isWhitelisted,
  offeredTools,
  type Snapshot,
  toolSourceOf,
  withOverrides,
} from '@gearbox/contracts';
import { fullNameOf, type ResolvedTool, resolveTool } from '@gearbox/graph';

/** The tools of servers that had never answered when the run began. */
export type LateTools = Map<string, DiscoveredTool[]>;

export type ToolEntry = Exclude<NonNullable<AgentSpec['tools']>[number], string>;

export interface ResolvedEntry {
  entry: ToolEntry;
  tool: ResolvedTool;
}

export const toolEntries = ({ tools = [] }: AgentSpec): ToolEntry[] =>
  tools.map((tool) => (typeof tool === 'string' ? { name: tool } : tool));

/** The MCP server or API that `SERVER.*` names. */
export function wholeServer(snapshot: Snapshot, reference: string): string | undefined {
  if (!reference.endsWith('.*')) return undefined;
  const name = reference.slice(0, -2);
  return [name, name.replace(/^mcp\./, '')].find((server) => toolSourceOf(snapshot, server));
}

/** The server that an entry draws on, if any. Throws if the entry names nothing. */
export function serverOf(snapshot: Snapshot, { name }: ToolEntry): string | undefined {
  const whole = wholeServer(snapshot, name);
  if (whole !== undefined) return whole;
  const tool = resolveTool(snapshot, name);
  return tool.source === 'server' ? tool.server : undefined;
}

function toolsOn(snapshot: Snapshot, server: string, late: LateTools): DiscoveredTool[] {
  const definition = snapshot.servers.get(server);
  const found = late.get(server);
  if (!found || !definition) return offeredTools(snapshot, server);
  return found.filter(({ name }) => isWhitelisted(definition, name)).map((tool) => withOverrides(definition, tool));
}

/** Of the arguments that are fixed for a whole server, a tool is spared those that its schema forbids. */
function entryFor(
  entry: ToolEntry,
  { input_schema: { properties, additionalProperties } }: Pick<DiscoveredTool, 'input_schema'>,
): ToolEntry {
  if (!entry.arguments || additionalProperties !== false) return entry;
  const taken = Object.entries(entry.arguments).filter(
    ([name]) => isJsonObject(properties) && Object.hasOwn(properties, name),
  );
  return { ...entry, arguments: Object.fromEntries(taken) };
}

/** An entry keeps the guard and the fixed arguments of the one below it that it does not set itself. */
const laidOver = (below: ToolEntry, entry: ToolEntry): ToolEntry => ({
  ...entry,
  approval: entry.approval ?? below.approval,
  arguments: { ...below.arguments, ...entry.arguments },
});

/** An agent's tools, each once: a second copy could lack the guard or the fixed arguments of the first. */
export function resolveEntries(agent: AgentSpec, snapshot: Snapshot, late: LateTools): ResolvedEntry[] {
  const entries = toolEntries(agent);
  const wholes = entries.flatMap((entry) => {
    const server = wholeServer(snapshot, entry.name);
    return server === undefined ? [] : [{ entry, server }];
  });
  const named = entries
    .filter(({ name }) => wholeServer(snapshot, name) === undefined)
    .map((entry): ResolvedEntry => {
      const tool = resolveTool(snapshot, entry.name);
      const listed = tool.source === 'server' && late.has(tool.server) ? toolsOn(snapshot, tool.server, late) : [];
      return { entry, tool: { ...tool, ...listed.find(({ name }) => name === tool.name) } };
    });
  const offered = wholes.flatMap(({ server }) =>
    toolsOn(snapshot, server, late).map((tool): ResolvedTool => ({ ...tool, source: 'server', server })),
  );
  const tools = new Map([...named.map(({ tool }) => tool), ...offered].map((tool) => [fullNameOf(tool), tool]));
  return [...tools].map(([name, tool]) => {
    const layers = [
      ...wholes
        .filter(({ server }) => tool.source === 'server' && tool.server === server)
        .map(({ entry }) => entryFor(entry, tool)),
      ...named.filter((one) => fullNameOf(one.tool) === name).map(({ entry }) => entry),
    ];
    return { entry: layers.reduce(laidOver), tool };
  });
}
