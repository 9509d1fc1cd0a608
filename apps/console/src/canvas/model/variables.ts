import type { Graph, GraphNode, Json } from '@gearbox/sdk';
import type { Schema } from '../../forms/schema';
import { linksIn, reachable } from './links';
import { idOf, levelAt, nodeAt, parentOf } from './tree';

const isNameable = (name: string): boolean => /^[\p{L}_][\p{L}\p{N}_]*$/u.test(name);

const withFields = (name: string, fields: string[]): string[] =>
  isNameable(name) ? [name, ...fields.filter(isNameable).map((field) => `${name}.${field}`)] : [];

const fieldsIn = (schema: unknown): string[] => Object.keys((schema as Schema | undefined)?.properties ?? {});

function fieldsOf(node: GraphNode, lastOutput: Json | undefined): string[] {
  if (node.type === 'approval') return ['approved', 'comment'];
  if (node.type === 'llm') return fieldsIn(node.output_schema);
  return typeof lastOutput === 'object' && !Array.isArray(lastOutput) ? Object.keys(lastOutput ?? {}) : [];
}

/** What the node at `path`, or the graph itself, may read without making a cycle. A test run shows the fields of tools' results. */
export function variablesAt(graph: Graph, path: string, outputAt: (path: string) => Json | undefined): string[] {
  const named = (parent: string, nodes: GraphNode[]): string[] =>
    nodes.flatMap((node) => withFields(node.id, fieldsOf(node, outputAt(parent ? `${parent}/${node.id}` : node.id))));
  const variables = named(path, levelAt(graph, path));
  for (let place = path; place; place = parentOf(place)) {
    const siblings = levelAt(graph, parentOf(place));
    const bySource = Map.groupBy(linksIn(siblings), ({ source }) => source);
    const later = reachable([idOf(place)], (id) => bySource.get(id)?.map(({ target }) => target) ?? []);
    variables.unshift(
      ...named(
        parentOf(place),
        siblings.filter(({ id }) => !later.has(id)),
      ),
    );
    const loop = nodeAt(graph, place);
    if (loop?.type === 'loop') variables.unshift(...(loop.until === undefined ? ['item'] : []), 'index', 'previous');
  }
  return [...new Set([...withFields('input', fieldsIn(graph.input_schema)), ...variables])];
}
