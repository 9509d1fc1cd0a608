import type { Graph, GraphNode } from '@gearbox/sdk';

/** A node's path is the ids of its loops and then its own, as in the API's findings. The graph's own is empty. */
export const pathOf = (parent: string, id: string): string => (parent ? `${parent}/${id}` : id);
export const parentOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf('/')));
export const idOf = (path: string): string => path.slice(path.lastIndexOf('/') + 1);
export const isWithin = (path: string, outer: string): boolean => `${path}/`.startsWith(`${outer}/`);

export const childrenOf = (node: GraphNode | undefined): GraphNode[] => (node?.type === 'loop' ? node.nodes : []);

export function nodeAt(graph: Graph, path: string): GraphNode | undefined {
  return path ? levelAt(graph, parentOf(path)).find(({ id }) => id === idOf(path)) : undefined;
}

/** The nodes that are directly in the graph, or in one of its loops. */
export function levelAt(graph: Graph, parent: string): GraphNode[] {
  return parent ? childrenOf(nodeAt(graph, parent)) : graph.nodes;
}

export function changeLevel(graph: Graph, parent: string, change: (nodes: GraphNode[]) => GraphNode[]): Graph {
  if (!parent) return { ...graph, nodes: change(graph.nodes) };
  return changeNode(graph, parent, (loop) => (loop.type === 'loop' ? { ...loop, nodes: change(loop.nodes) } : loop));
}

export function changeNode(graph: Graph, path: string, change: (node: GraphNode) => GraphNode): Graph {
  const id = idOf(path);
  return changeLevel(graph, parentOf(path), (nodes) => nodes.map((node) => (node.id === id ? change(node) : node)));
}

/** Each loop comes before what it holds. */
export function* walk(nodes: GraphNode[], parent = ''): Generator<[path: string, node: GraphNode]> {
  for (const node of nodes) {
    const path = pathOf(parent, node.id);
    yield [path, node];
    yield* walk(childrenOf(node), path);
  }
}

/** Finds the node that a run's path, such as `review/2/critic/turn`, belongs to. `isOwn` is false for a part of it. */
export function locate(
  nodes: ReadonlyMap<string, GraphNode>,
  runPath: string,
): { path: string; isOwn: boolean } | undefined {
  const segments = runPath.split('/');
  let path = '';
  for (let index = 0; index < segments.length; index += 2) {
    const inner = pathOf(path, segments[index] as string);
    const node = nodes.get(inner);
    if (!node) break;
    path = inner;
    if (index === segments.length - 1) return { path, isOwn: true };
    // What follows a loop's id is the number of its round.
    if (node.type !== 'loop') break;
  }
  return path ? { path, isOwn: false } : undefined;
}
