import { GearboxError, type Json } from '@gearbox/contracts';
import {
  type Child,
  childPath,
  type CompiledNode,
  type Composite,
  evaluateCondition,
  isRefusal,
  type Next,
  onMeter,
  type Outcome,
  outputOf,
  schemaMismatch,
  type Success,
  type Template,
  UNTIL_HOLDS,
} from '@gearbox/graph';
import { typeOf } from '../nodes/node-types';
import { Frame } from './frame';
import { holdsApproval } from './holds-approval';
import type { RoundInput, WholeGraphInput } from './source';

function isCutOff({ arms, depends }: CompiledNode, frame: Frame, outcomes: Map<string, Outcome>): boolean {
  if (arms.length === 0) return depends.length > 0 && depends.every((id) => outcomes.get(id)?.status === 'skipped');
  return !arms.some(({ branch, on }) => {
    const outcome = outcomes.get(branch) as Outcome;
    return frame.node(branch)?.node.type === 'approval' ? isRefusal(outcome) : outputOf(outcome) === on;
  });
}

/** Validation refuses a graph that can get round a skipped approval, but it cannot foresee a branch that fails. */
async function isHeldBack({ needsYes, needsAsking }: CompiledNode, frame: Frame): Promise<boolean> {
  if ((await frame.outcomesOf(needsYes)).some(isRefusal)) return true;
  return (await frame.outcomesOf(needsAsking)).some(({ status }) => status === 'skipped');
}

async function childFor(compiled: CompiledNode, frame: Frame): Promise<Child> {
  const { node } = compiled;
  const { id: name, on_error, retries, timeout_seconds } = node;
  const caught = on_error === 'continue' || undefined;
  const hasGates = compiled.needsYes.length + compiled.needsAsking.length > 0;
  if (hasGates && (await isHeldBack(compiled, frame))) return { name, skipped: true };
  const { values, outcomes } = await frame.read(compiled.names);
  try {
    const { when } = compiled.expressions;
    if (isCutOff(compiled, frame, outcomes) || (when && !evaluateCondition(when, values)))
      return { name, skipped: true };
    const type = typeOf(node);
    const task = await type.task(node, { compiled, frame, values, outcomes });
    frame.scope.meter.hold(task.input, 'The nodes that start together are given');
    const timeoutMs = timeout_seconds && timeout_seconds * 1000;
    const timeouts = timeoutMs && type.timeout?.(timeoutMs, task);
    return timeouts ? { name, task, caught, retries, ...timeouts } : { name, task, caught, retries, timeoutMs };
  } catch (error) {
    if (!(error instanceof GearboxError)) throw error;
    return { name, caught, error: { code: error.code, message: error.message } };
  }
}

const childrenFor = (nodes: CompiledNode[], frame: Frame): Promise<Child[]> =>
  Promise.all(nodes.map((node) => childFor(node, frame)));

async function showThinking(id: string, thinking: Template, frame: Frame): Promise<void> {
  const { values } = await frame.read(thinking.names);
  let text: string;
  try {
    text = thinking.text(values);
  } catch (error) {
    // The node has done its work; a remark about it is no reason to fail the run.
    if (!(error instanceof GearboxError)) throw error;
    text = error.message;
  }
  if (text !== '') frame.scope.think(text, childPath(frame.path, id));
}

async function lastOutcome(frame: Frame): Promise<Outcome> {
  for (const id of [...frame.graph.nodes.keys()].reverse()) {
    const [outcome] = await frame.scope.outcomes([childPath(frame.path, id)]);
    if (outcome && outcome.status !== 'skipped') return outcome;
  }
  return { status: 'skipped' };
}

async function finish(frame: Frame): Promise<Success<Json>> {
  const { output, until } = frame.graph;
  const { values } = await frame.read([...(output?.names ?? []), ...(until?.names ?? [])]);
  return {
    output: output
      ? frame.scope.meter.hold(output.render(values), '"output" gives')
      : outputOf(await lastOutcome(frame)),
    stop_reason: until && evaluateCondition(until, values) ? UNTIL_HOLDS : undefined,
  };
}

/** Kept only by a graph whose edges may have changed since it began, which makes its counters useless. */
interface NodeNames {
  started: string[];
  settled: string[];
}

async function advanceByNames(name: string, before: NodeNames, frame: Frame): Promise<Next<NodeNames>> {
  const settled = new Set([...before.settled, name]);
  if (settled.size === frame.graph.nodes.size) return finish(frame);
  const ready = [...frame.graph.nodes.values()].filter(
    ({ node, waitsFor }) => !before.started.includes(node.id) && waitsFor.every((id) => settled.has(id)),
  );
  const started = [...before.started, ...ready.map(({ node }) => node.id)];
  return { start: await childrenFor(ready, frame), state: { started, settled: [...settled] } };
}

/** Runs a DAG. It has no state but a counter for each join, so a step costs the same in a graph of any size. */
export const graphComposite: Composite<WholeGraphInput | RoundInput, NodeNames> = {
  kind: 'graph',
  nests: true,
  // What follows a node that holds an approval counts on its yes, so `on_error` cannot catch a no.
  passesOn: ['rejected'],

  async start(input, scope) {
    const frame = await Frame.open(input, scope);
    return { start: await childrenFor(frame.graph.roots, frame) };
  },

  async advance(input, { name, outcome }, scope) {
    const frame = await Frame.open(input, scope);
    const { templates, successors } = frame.graph.nodes.get(name) as CompiledNode;
    if (templates.thinking && outcome.status !== 'skipped') await showThinking(name, templates.thinking, frame);
    if ('isRecompiled' in input) return advanceByNames(name, await scope.state(), frame);

    const isLastOf = (count: number, join: string): boolean => count === 1 || scope.countUp(join) >= count;
    if (successors.length === 0) return isLastOf(frame.graph.sinkCount, '') ? await finish(frame) : {};
    const ready = successors.filter(({ waitsFor, node }) => isLastOf(waitsFor.length, node.id));
    if (ready.length <= 1) return { start: ready[0] ? [await childFor(ready[0], frame)] : [] };
    return { start: await childrenFor(ready, frame) };
  },

  async holdsApproval(input, scope, child) {
    const nodes = [...(await Frame.open(input, scope)).graph.nodes.values()].map(({ node }) => node);
    return holdsApproval(child === undefined ? nodes : nodes.filter(({ id }) => id === child), scope.snapshot);
  },

  async outputMismatch(input, scope, child, output) {
    const { node } = (await Frame.open(input, scope)).graph.nodes.get(child) as CompiledNode;
    const schema = typeOf(node).outputSchema?.(node);
    return schema && onMeter(() => schemaMismatch(schema, output), scope.meter);
  },

  children: async (input, scope) => [...(await Frame.open(input, scope)).graph.nodes.keys()],
};
