import type { Graph, Snapshot, Validation } from '@gearbox/contracts';
import { checkStructure, type CompiledGraph, compileGraph, graphRefusal, onMeter, sizeErrors } from '@gearbox/graph';
import { NodeChecker } from './node-checker';
import { typeOf } from './node-types';

/** Every finding at once, and the stages in which the nodes would run. */
export function validateGraph(graph: Graph, snapshot: Snapshot): Validation {
  const tooLarge = sizeErrors(graph);
  if (tooLarge.length > 0) return { errors: tooLarge, warnings: [], plan: [] };

  const checker = new NodeChecker(snapshot);
  checker.schema(graph.input_schema);
  function visit({ nodes }: CompiledGraph): void {
    for (const { node, place, body } of nodes.values()) {
      checker.place = place;
      typeOf(node).check?.(node, checker);
      if (body) visit(body);
    }
  }
  // The nodes share one limit, or a thousand slow schemas would take a second each.
  onMeter(() => visit(compileGraph(graph)));
  const structure = checkStructure(graph);
  return {
    ...structure,
    errors: [...structure.errors, ...checker.errors],
    warnings: [...structure.warnings, ...checker.warnings],
  };
}

const soundAt = new WeakMap<Graph, WeakSet<Snapshot>>();

/** Throws unless the graph can run on this snapshot. A repeat check is free. */
export function assertRunnable(graph: Graph, snapshot: Snapshot): void {
  if (soundAt.get(graph)?.has(snapshot)) return;
  const { errors } = validateGraph(graph, snapshot);
  if (errors.length > 0) throw graphRefusal(errors);
  soundAt.set(graph, (soundAt.get(graph) ?? new WeakSet()).add(snapshot));
}
