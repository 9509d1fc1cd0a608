import {
  type AgentSpec,
  type DiscoveredTool,
  isJsonObject,
  type JsonObject,
  parseJson,
  type Skill,
  type Snapshot,
  stringifyJson,
  type ToolApproval,
  type ToolSpec,
} from '@gearbox/contracts';
import { type Flow, fullNameOf, type ResolvedTool, step, type ToolGuard, wrappedInputSchema } from '@gearbox/graph';
import { ruleOf } from '../approval/guarded-call';
import { describeParameter } from '../skill/parameters';
import { type SearchSettings, searchSettings, searchSpecOf } from '../search-settings';
import { type LateTools, resolveEntries, serverOf, toolEntries, wholeServer } from './tool-entries';

export type Action =
  | { kind: 'tool'; tool: ResolvedTool; fixed: JsonObject; needsApproval: ToolApproval }
  /** `isWrapped`: the app's input is no object, so the model gives it as the argument `input`. */
  | { kind: 'app'; app: string; isWrapped: boolean }
  | { kind: 'skill'; skill: string }
  | { kind: 'search'; settings: SearchSettings };

/** Something that an agent may call: what its model sees, and what that stands for. */
export interface AgentTool {
  spec: ToolSpec;
  action: Action;
}

const text = (description: string): JsonObject => ({ type: 'string', description });
const objectOf = (properties: JsonObject, required: string[] = []): JsonObject => ({
  type: 'object',
  properties,
  required,
});

/** A server that is still down keeps its tools on offer, without their schemas, and the model hears of it if it calls one. */
export async function discoverLateTools(flow: Flow<unknown>, agents: AgentSpec[]): Promise<LateTools> {
  const { snapshot } = flow.scope;
  const servers = [...new Set(agents.flatMap(toolEntries).flatMap((entry) => serverOf(snapshot, entry) ?? []))];
  const silent = flow.pin(
    'silent',
    servers.filter((server) => !snapshot.discovered.has(server)),
  );
  const outcomes = await flow.all<DiscoveredTool[]>(
    silent.map((server, index) => ({
      name: `discover-${index + 1}`,
      task: step('discover', { server }),
      caught: true,
    })),
  );
  return new Map(
    outcomes.map((outcome, index) => [silent[index] as string, outcome.status === 'succeeded' ? outcome.output : []]),
  );
}

function without(schema: JsonObject, fixed: JsonObject): JsonObject {
  const { properties, required } = schema;
  const isFree = (name: unknown): boolean => !Object.hasOwn(fixed, String(name));
  return {
    ...schema,
    ...(isJsonObject(properties) && {
      properties: Object.fromEntries(Object.entries(properties).filter(([name]) => isFree(name))),
    }),
    ...(Array.isArray(required) && { required: required.filter(isFree) }),
  };
}

function skillOffer(skill: Skill, snapshot: Snapshot): AgentTool {
  const name = `skill_${skill.name}`;
  const action = { kind: 'skill', skill: skill.name } as const;
  if (skill.format === 'folder') {
    const input_schema = objectOf({ file: text("One of the skill's files. Leave it out to get the instructions.") });
    return { action, spec: { name, description: `Loads a skill's instructions. ${skill.description}`, input_schema } };
  }
  const parameters = skill.parameters.map((parameter) => {
    // References would point into the schema of a tool that the agent is not shown.
    const { type, enum: choices, description } = describeParameter(parameter, skill, snapshot);
    return [parameter, parseJson(stringifyJson({ type, enum: choices, description })) as JsonObject] as const;
  });
  const input_schema = objectOf({ message: text('What the user wants done'), ...Object.fromEntries(parameters) });
  return { action, spec: { name, description: skill.description, input_schema } };
}

function appOffer(app: string, snapshot: Snapshot): AgentTool {
  const {
    description = `Hands a task to the agent "${app}".`,
    input_schema = objectOf({ message: text('The task') }),
  } = snapshot.apps.get(app)?.stable.graph ?? {};
  const wrapped = wrappedInputSchema(input_schema);
  return {
    action: { kind: 'app', app, isWrapped: wrapped !== undefined },
    spec: {
      name: `agent_${app}`,
      description,
      input_schema: wrapped ?? input_schema,
    },
  };
}

const searchOffer = (settings: SearchSettings): AgentTool => ({
  action: { kind: 'search', settings },
  spec: {
    name: 'search_knowledge',
    description: `Searches the knowledge in: ${settings.knowledge_bases.join(', ')}. Gives numbered passages; cite each one you use as [n].`,
    input_schema: objectOf({ query: text('A question, or a few keywords') }, ['query']),
  },
});

export const enabledSkills = ({ skills }: AgentSpec, snapshot: Snapshot): Skill[] =>
  [...new Set(skills)].flatMap((name) => snapshot.skills.get(name) ?? []).filter(({ enabled }) => enabled !== false);

/** All that an agent may call. A tool goes by its own name, with its server's in front where two would clash. */
export function toolboxOf(agent: AgentSpec, snapshot: Snapshot, late: LateTools): AgentTool[] {
  const search = searchSettings(searchSpecOf(agent.knowledge), snapshot);
  const others = [
    ...enabledSkills(agent, snapshot).map((skill) => skillOffer(skill, snapshot)),
    ...[...new Set(agent.agents)].map((app) => appOffer(app, snapshot)),
    ...(search.knowledge_bases.length > 0 ? [searchOffer(search)] : []),
  ];
  const entries = resolveEntries(agent, snapshot, late);
  const namesakes = new Map<string, number>();
  for (const { tool } of entries) namesakes.set(tool.name, (namesakes.get(tool.name) ?? 0) + 1);
  const taken = new Set(others.map(({ spec }) => spec.name));
  const tools = entries.map(({ entry: { approval = false, arguments: fixed = {} }, tool }): AgentTool => {
    const clashes = taken.has(tool.name) || namesakes.get(tool.name) !== 1;
    const wanted = clashes ? fullNameOf(tool) : tool.name;
    let name = wanted;
    for (let copy = 2; taken.has(name); copy++) name = `${wanted}_${copy}`;
    taken.add(name);
    return {
      action: { kind: 'tool', tool, fixed, needsApproval: approval },
      spec: { name, description: tool.description, input_schema: without(tool.input_schema, fixed) },
    };
  });
  return [...tools, ...others];
}

/** Whether a plan's word for a tool means this one. */
export function isCalled({ spec, action }: AgentTool, name: string): boolean {
  if (spec.name === name) return true;
  return action.kind === 'tool' && [name, name.replace(/^mcp\./, '')].includes(fullNameOf(action.tool));
}

/** A tool that an agent guards is guarded in its skills and sub-agents too. */
export function guardsIn(tools: AgentTool[], agent: AgentSpec, snapshot: Snapshot): ToolGuard[] | undefined {
  const guards = tools.flatMap(({ action }) => {
    const rule = action.kind === 'tool' && ruleOf(action.needsApproval);
    return rule ? { ...rule, tool: fullNameOf(action.tool) } : [];
  });
  for (const { name, approval } of toolEntries(agent)) {
    const server = wholeServer(snapshot, name);
    const rule = ruleOf(approval);
    // A skill may call a tool of a server that has never listed it.
    if (rule && server !== undefined && !snapshot.discovered.has(server)) guards.push({ ...rule, tool: `${server}.*` });
  }
  return guards.length > 0 ? guards : undefined;
}
