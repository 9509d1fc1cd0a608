import { isJsonObject, type ModelChoice, type NodeOf } from '@gearbox/contracts';
import { resolveTool, type Task } from '@gearbox/graph';
import { upstreamContext } from '../graph/prompt';
import { dependenciesOf, type ReadyNode } from '../graph/ready-node';
import { afterDiscovery } from './after-discovery';
import { callByName, type Filling, type Offer } from './by-name';
import { toolTask } from './tool-task';

/** Later sources win: the input, the loop's item, each dependency's output, then what must come from the input. */
async function offerByName({ from_input = [] }: NodeOf<'tool'>, ready: ReadyNode): Promise<Offer> {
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

export async function toolNodeTask(node: NodeOf<'tool'>, ready: ReadyNode): Promise<Task> {
  const { snapshot } = ready.frame.scope;
  const tool = resolveTool(snapshot, node.tool);
  const template = ready.compiled.templates.arguments;
  if (template) return toolTask(snapshot, tool, template.render(ready.values));

  const offer = await offerByName(node, ready);
  const filling = async (): Promise<Filling> => ({ model: nearestModel(ready), context: await upstreamContext(ready) });
  if (tool.source === 'server' && !snapshot.discovered.has(tool.server))
    return afterDiscovery.task({ server: tool.server, name: tool.name, offer, filling: await filling() });
  return callByName(snapshot, tool, offer, filling);
}
