import {
  defaultChatModel,
  GearboxError,
  isJsonObject,
  type JsonObject,
  type ModelChoice,
  type NodeOf,
} from '@gearbox/contracts';
import { type ResolvedTool, resolveTool, type Task } from '@gearbox/graph';
import { upstreamContext } from '../graph/prompt';
import { dependenciesOf, type ReadyNode } from '../graph/ready-node';
import { filledToolCall } from './fill-arguments';
import { toolTask } from './tool-task';

/** Later sources win: the input, the loop's item, then each dependency's output. */
async function argumentsByName({ input_schema: { properties } }: ResolvedTool, ready: ReadyNode): Promise<JsonObject> {
  const { frame, values } = ready;
  const dependencies = dependenciesOf(ready);
  const sources = [
    await frame.variable('input'),
    await frame.variable('item'),
    ...dependencies.map((id) => values[id]),
  ];
  const offered = sources.filter(isJsonObject).flatMap((source) => Object.entries(source));
  if (!isJsonObject(properties)) return Object.fromEntries(offered);
  const wholeOutputs = dependencies.map((id) => [id, values[id] ?? null] as const);
  return Object.fromEntries(
    [...wholeOutputs, ...offered].filter(([name, value]) => Object.hasOwn(properties, name) && value !== null),
  );
}

function nearestModel({ compiled, frame }: ReadyNode): ModelChoice | undefined {
  const upstream = new Set(compiled.names);
  for (const name of upstream) {
    const ancestor = frame.node(name);
    if (ancestor?.node.type === 'llm') return ancestor.node.model;
    for (const further of ancestor?.names ?? []) upstream.add(further);
  }
  return undefined;
}

export async function toolNodeTask(node: NodeOf<'tool'>, ready: ReadyNode): Promise<Task> {
  const { snapshot } = ready.frame.scope;
  const tool = resolveTool(snapshot, node.tool);
  const template = ready.compiled.templates.arguments;
  if (template) return toolTask(snapshot, tool, template.render(ready.values));

  const known = await argumentsByName(tool, ready);
  const { required } = tool.input_schema;
  const missing = (Array.isArray(required) ? (required as string[]) : []).filter((name) => !Object.hasOwn(known, name));
  if (missing.length === 0) return toolTask(snapshot, tool, known);

  const model = nearestModel(ready) ?? defaultChatModel(snapshot);
  if (!model)
    throw new GearboxError(
      'invalid_arguments',
      `"${node.tool}" needs ${missing.join(', ')}, and no model is configured to fill that in.`,
    );
  return filledToolCall.task({ tool, known, model, context: await upstreamContext(ready) });
}
