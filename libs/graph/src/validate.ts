import {
  type Finding,
  GearboxError,
  type Graph,
  type GraphNode,
  LIMITS,
  type Snapshot,
  type Validation,
} from '@gearbox/contracts';
import { NodeChecker } from './check-node';
import { type CompiledGraph, compileGraph } from './compile';
import { findCycles, planStages } from './plan';
import { checkReachability, type Surroundings } from './reachability';

function sizeErrors(graph: Graph): Finding[] {
  const tooLarge = (message: string): Finding[] => [{ code: 'limit_exceeded', node: null, message }];
  let count = 0;
  let level: GraphNode[] = graph.nodes;
  for (let depth = 0; level.length > 0; depth++) {
    if (depth > LIMITS.nesting) return tooLarge(`Loops may nest ${LIMITS.nesting} deep.`);
    count += level.length;
    level = level.flatMap((node) => (node.type === 'loop' ? node.nodes : []));
  }
  return count > LIMITS.graphNodes
    ? tooLarge(`A graph may have ${LIMITS.graphNodes} nodes; this one has ${count}.`)
    : [];
}

/** Every finding at once, and the stages in which the nodes would run. */
export function validateGraph(graph: Graph, snapshot: Snapshot): Validation {
  const errors = sizeErrors(graph);
  const warnings: Finding[] = [];
  if (errors.length > 0) return { errors, warnings, plan: [] };

  const checker = new NodeChecker(snapshot);
  checker.checkSchema(graph.input_schema, null);
  function visit(compiled: CompiledGraph, around?: Surroundings): string[][] {
    const stages = planStages(compiled);
    const reachability = checkReachability(stages, around);
    errors.push(...findCycles(compiled, stages), ...reachability.errors);
    warnings.push(...reachability.warnings);
    for (const node of compiled.nodes.values()) {
      checker.check(node);
      if (node.body) visit(node.body, reachability.inside(node.node.id));
    }
    return stages.map((stage) => stage.map(({ node }) => node.id));
  }
  const compiled = compileGraph(graph);
  const plan = visit(compiled);
  return { errors: [...compiled.errors, ...errors, ...checker.errors], warnings, plan };
}

export function graphRefusal(errors: Finding[], what = 'The graph'): GearboxError {
  const causes = errors
    .slice(0, 5)
    .map(({ node, message }) => (node === null ? message : `Node "${node}": ${message}`));
  return new GearboxError('invalid_graph', `${what} is not valid. ${causes.join(' ')}`, { extra: { errors } });
}

const soundAt = new WeakMap<Graph, WeakSet<Snapshot>>();

/** Throws unless the graph can run on this snapshot. A repeat check is free. */
export function assertRunnable(graph: Graph, snapshot: Snapshot): void {
  if (soundAt.get(graph)?.has(snapshot)) return;
  const { errors } = validateGraph(graph, snapshot);
  if (errors.length > 0) throw graphRefusal(errors);
  soundAt.set(graph, (soundAt.get(graph) ?? new WeakSet()).add(snapshot));
}
