import { isJsonObject, type Json, type JsonObject, type ModelChoice, type NodeOf } from '@gearbox/contracts';
import { describeSchemaErrors, type ResolvedTool, resolveTool, schemaErrors, type Task } from '@gearbox/graph';
import { ruleOf } from '../approval/guarded-call';
import { earlierQuestions } from '../graph/earlier-questions';
import { upstreamContext } from '../graph/prompt';
import { dependenciesOf, type ReadyNode } from '../graph/ready-node';
import { afterDiscovery } from '../tool/after-discovery';
import { callByName, type Filling, type NamedValues } from '../tool/by-name';
import { toolTask } from '../tool/tool-task';
import type { NodeType } from './node-type';

const FOLLOWED_TURNS = 2;

/** Later sources win: the input, the loop's item, each dependency's output, then what must come from the input. */
async function valuesByName({ from_input = [] }: NodeOf<'tool'>, ready: ReadyNode): Promise<NamedValues> {
  const { frame, values } = ready;
  const dependencies = dependenciesOf(ready);
  const input = await frame.variable('input');
  const sources = [input, await frame.variable('item'), ...dependencies.map((id) => values[id])];
  const fixed = isJsonObject(input) ? Object.entries(input).filter(([name]) => from_input.includes(name)) : [];
  return {
    members: [...sources.filter(isJsonObject).flatMap((source) => Object.entries(source)), ...fixed],
    wholeOutputs: dependencies.map((id) => [id, values[id] ?? null]),
  };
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

/** A built-in tool that takes `earlier_questions` is given the conversation's, which no expression can read. */
async function withConversation(
  { source, input_schema: { properties } }: ResolvedTool,
  given: Json,
  { frame }: ReadyNode,
): Promise<Json> {
  const takesThem = source === 'builtin' && isJsonObject(properties) && 'earlier_questions' in properties;
  return takesThem && isJsonObject(given)
    ? { earlier_questions: await earlierQuestions(frame, FOLLOWED_TURNS), ...given }
    : given;
}

async function toolNodeTask(node: NodeOf<'tool'>, ready: ReadyNode): Promise<Task> {
  const { scope } = ready.frame;
  const { snapshot } = scope;
  const approval = ruleOf(node.approval);
  const tool = resolveTool(snapshot, node.tool);
  const template = ready.compiled.templates.arguments;
  if (template)
    return toolTask(scope, tool, await withConversation(tool, template.render(ready.values), ready), { approval });

  const offer = await valuesByName(node, ready);
  const filling = async (): Promise<Filling> => ({ model: nearestModel(ready), context: await upstreamContext(ready) });
  if (tool.source === 'server' && !snapshot.discovered.has(tool.server))
    return afterDiscovery.task({ server: tool.server, name: tool.name, offer, filling: await filling(), approval });
  return callByName(scope, tool, offer, filling, approval);
}

function templatedPointers(value: Json, pointer = ''): string[] {
  if (typeof value === 'string') return value.includes('{{') ? [pointer] : [];
  if (!isJsonObject(value) && !Array.isArray(value)) return [];
  return Object.entries(value).flatMap(([key, member]) =>
    templatedPointers(member, `${pointer}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`),
  );
}

/** The faults of the arguments that no value of their expressions could mend. */
function certainFaults(schema: JsonObject, given: Json): string {
  const templated = templatedPointers(given);
  return describeSchemaErrors(
    schemaErrors(schema, given).filter(({ instancePath, schemaPath }) => {
      if (templated.includes(instancePath)) return false;
      const dependsOnValues = /\/(anyOf|oneOf|if|then|else|not|enum|const|contains|uniqueItems)\b/.test(schemaPath);
      return !(dependsOnValues && templated.some((pointer) => pointer.startsWith(`${instancePath}/`)));
    }),
  );
}

export const toolNode: NodeType<'tool'> = {
  check({ tool, arguments: given, approval }, checker) {
    checker.approval(approval);
    checker.attempt(() => {
      const { input_schema } = resolveTool(checker.snapshot, tool);
      const faults = given === undefined ? '' : certainFaults(input_schema, given);
      if (faults) checker.report('invalid_arguments', `The arguments do not fit "${tool}": ${faults}.`);
    });
  },
  task: toolNodeTask,
  // To its author it is one call, even when missing arguments add steps.
  timeout: (ms) => ({ stepTimeoutMs: ms }),
};
