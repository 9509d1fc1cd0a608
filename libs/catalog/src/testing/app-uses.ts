import {
  type AgentSpec,
  type Graph,
  type GraphNode,
  inKeyOrder,
  modelsOf,
  type Snapshot,
  stringifyJson,
  type Tested,
} from '@gearbox/contracts';
import { appBehind } from '@gearbox/graph';
import { hash } from 'node:crypto';

const DEFAULTS = 'settings/defaults';

const digests = new WeakMap<object, string>();

/** Equal values have the same digest, whatever the order of their keys. */
export function digestOf(value: object): string {
  let digest = digests.get(value);
  if (!digest) digests.set(value, (digest = hash('sha256', stringifyJson(value, inKeyOrder), 'base64url')));
  return digest;
}

function namedByTool(tool: string): string[] {
  const app = appBehind(tool);
  return app === undefined ? [] : [`apps/${app}`];
}

function namedByAgent({ model, tools = [], skills = [], agents = [] }: AgentSpec): string[] {
  return [
    ...(model === undefined ? [DEFAULTS] : []),
    ...tools.flatMap((tool) => namedByTool(typeof tool === 'string' ? tool : tool.name)),
    ...skills.map((skill) => `skills/${skill}`),
    ...agents.map((app) => `apps/${app}`),
  ];
}

function namedBy(node: GraphNode): string[] {
  switch (node.type) {
    case 'llm':
      return node.model === undefined ? [DEFAULTS] : [];
    case 'tool':
      return namedByTool(node.tool);
    case 'skill':
      return [`skills/${node.skill}`, DEFAULTS];
    case 'agent':
      return node.app === undefined ? namedByAgent(node) : [`apps/${node.app}`];
    case 'team':
      return [...node.members, node.planner ?? [], node.judge ?? []].flat().flatMap(namedByAgent);
    case 'loop':
      return node.nodes.flatMap(namedBy);
    default:
      return [];
  }
}

/** Without a default, the only chat model is it. */
const defaultModels = (snapshot: Snapshot): string[] =>
  snapshot.defaults.chat_model ? [snapshot.defaults.chat_model] : modelsOf(snapshot, 'chat').map(({ name }) => name);

/** The skills, sub-apps and default model that a graph uses at any depth, as `kind/name`, each with its digest. */
export function usesOf(graph: Graph, snapshot: Snapshot): Map<string, string> {
  const uses = new Map<string, string>();
  const named = new Set(graph.nodes.flatMap(namedBy));
  for (const id of named) {
    const [kind, name = ''] = id.split('/');
    const skill = kind === 'skills' ? snapshot.skills.get(name) : undefined;
    const app = kind === 'apps' ? snapshot.apps.get(name)?.stable.graph : undefined;
    uses.set(id, digestOf(id === DEFAULTS ? defaultModels(snapshot) : (skill ?? app ?? [])));
    const inner = skill?.format === 'steps' ? skill.graph : app;
    for (const further of inner?.nodes.flatMap(namedBy) ?? []) named.add(further);
  }
  return uses;
}

export const testedAs = (graph: Graph, snapshot: Snapshot): Tested => ({
  graph: digestOf(graph),
  uses: digestOf(Object.fromEntries(usesOf(graph, snapshot))),
});
