import { Graph as Diagram, layout } from '@dagrejs/dagre';
import type { Graph, GraphNode } from '@gearbox/sdk';
import { bottomOf, GAP, isPlaced, LOOP_INSET, type Point, sizeOf } from './geometry';
import { drawnLinksIn } from './links';

function arranged(nodes: GraphNode[], corner: Point): GraphNode[] {
  const diagram = new Diagram().setGraph({ nodesep: GAP.x, ranksep: GAP.y, ranker: 'tight-tree' });
  // Where crossings do not decide, dagre puts what it was given last on the left, which is the side of a branch's "true".
  const links = drawnLinksIn(nodes)
    .sort((one, other) => Number(one.kind === 'else') - Number(other.kind === 'else'))
    .reverse();
  for (const node of nodes.toReversed()) diagram.setNode(`n${node.id}`, { ...sizeOf(node) });
  for (const { source, target } of links) diagram.setEdge(`n${source}`, `n${target}`, {});
  layout(diagram);
  return nodes.map((node) => {
    const { x, y, width, height } = diagram.node(`n${node.id}`) as Point & ReturnType<typeof sizeOf>;
    return { ...node, position: { x: Math.round(corner.x + x - width / 2), y: Math.round(corner.y + y - height / 2) } };
  });
}

function placeLevel(nodes: GraphNode[], corner: Point, keepsPlaces: boolean): GraphNode[] {
  const sized = nodes.map((node) =>
    node.type === 'loop' ? { ...node, nodes: placeLevel(node.nodes, LOOP_INSET, keepsPlaces) } : node,
  );
  const kept = sized.filter(({ position }) => keepsPlaces && position);
  const loose = sized.filter(({ position }) => !keepsPlaces || !position);
  if (loose.length === 0) return sized;
  const below = kept.length > 0 ? { x: corner.x, y: bottomOf(kept) + GAP.y } : corner;
  const placed = new Map(arranged(loose, below).map((node) => [node.id, node]));
  return sized.map((node) => placed.get(node.id) ?? node);
}

export const autoLayout = (graph: Graph): Graph => ({
  ...graph,
  nodes: placeLevel(graph.nodes, { x: 0, y: 0 }, false),
});

const placedGraphs = new WeakMap<Graph, Graph>();

/** The graph as it is drawn. Nodes that have no position go below those that do. */
export function withPositions(graph: Graph): Graph {
  let placed = placedGraphs.get(graph);
  if (!placed) {
    placed = graph.nodes.every(isPlaced) ? graph : { ...graph, nodes: placeLevel(graph.nodes, { x: 0, y: 0 }, true) };
    placedGraphs.set(graph, placed);
  }
  return placed;
}
