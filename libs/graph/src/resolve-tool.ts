import {
  BUILTIN_TOOLS,
  type DiscoveredTool,
  GearboxError,
  type JsonObject,
  offeredTools,
  type Snapshot,
  toolSourceNames,
} from '@gearbox/contracts';

/** A tool that was discovered during the run is in no snapshot, so it brings its marks along. */
type Marks = Partial<Pick<DiscoveredTool, 'idempotent' | 'read_only'>>;

export type ResolvedTool = { name: string; description: string; input_schema: JsonObject } & (
  ({ source: 'server'; server: string } & Marks) | { source: 'builtin' } | { source: 'app' }
);

const ANY_OBJECT = { type: 'object' };

function onServer(snapshot: Snapshot, server: string, name: string): ResolvedTool[] {
  const tools = offeredTools(snapshot, server).filter((tool) => tool.name === name);
  return tools.map(({ description, input_schema }) => ({ source: 'server', server, name, description, input_schema }));
}

/** A server that has never answered may offer anything on its whitelist. The call finds out. */
function onSilentServer(snapshot: Snapshot, server: string, name: string, isNamed: boolean): ResolvedTool[] {
  const mayOffer =
    !snapshot.discovered.has(server) && (snapshot.servers.get(server)?.tool_whitelist?.includes(name) ?? isNamed);
  return mayOffer ? [{ source: 'server', server, name, description: '', input_schema: ANY_OBJECT }] : [];
}

function candidates(snapshot: Snapshot, reference: string): ResolvedTool[] {
  const after = (prefix: string): string | undefined =>
    reference.startsWith(`${prefix}.`) ? reference.slice(prefix.length + 1) : undefined;
  const builtin = BUILTIN_TOOLS.find(({ name }) => name === after('gearbox'));
  if (builtin) return [{ ...builtin, source: 'builtin' }];

  const appName = after('internal') ?? '';
  const graph = snapshot.apps.get(appName)?.stable.graph;
  if (graph)
    return [
      {
        source: 'app',
        name: appName,
        description: graph.description ?? '',
        input_schema: graph.input_schema ?? ANY_OBJECT,
      },
    ];

  const servers = toolSourceNames(snapshot);
  const offers = (server: string, name: string, isNamed: boolean): ResolvedTool[] => [
    ...onServer(snapshot, server, name),
    ...onSilentServer(snapshot, server, name, isNamed),
  ];
  const qualified = servers.flatMap((server) => {
    const name = after(server) ?? after(`mcp.${server}`);
    return name ? offers(server, name, true) : [];
  });
  return qualified.length > 0 ? qualified : servers.flatMap((server) => offers(server, reference, false));
}

/** Takes `server.tool`, `mcp.server.tool`, a bare name that is unique, `internal.APP` or `gearbox.TOOL`. */
export function resolveTool(snapshot: Snapshot, reference: string): ResolvedTool {
  const [first, ...others] = candidates(snapshot, reference);
  if (first && others.length === 0) return first;
  if (!first)
    throw new GearboxError('unknown_tool', `No server offers the tool "${reference}", or it is off the whitelist.`);
  const names = [first, ...others].map((tool) =>
    tool.source === 'server' ? `${tool.server}.${tool.name}` : tool.name,
  );
  throw new GearboxError(
    'unknown_tool',
    `The tool "${reference}" could be any of ${names.join(', ')}. Name its server.`,
  );
}

/** The app that `internal.APP` names. */
export const appBehind = (reference: string): string | undefined => /^internal\.(.*)/s.exec(reference)?.[1];

export const fullNameOf = (tool: ResolvedTool): string =>
  `${tool.source === 'server' ? tool.server : tool.source === 'app' ? 'internal' : 'gearbox'}.${tool.name}`;
