import type { Graph, GraphNode } from '@gearbox/sdk';
import { childrenOf, isWithin, levelAt, nodeAt, parentOf, pathOf } from './tree';

export interface Point {
  x: number;
  y: number;
}
export interface Size {
  width: number;
  height: number;
}
export type Box = Point & Size;

export const NODE_SIZE: Size = { width: 248, height: 80 };
export const GAP: Point = { x: 40, y: 48 };
/** Where a loop's first node may stand, below its heading. */
export const LOOP_INSET: Point = { x: 24, y: 64 };
const LOOP_MARGIN = 24;
const ORIGIN: Point = { x: 0, y: 0 };

const loopSizes = new WeakMap<GraphNode, Size>();

/** A loop is as large as what it holds. */
export function sizeOf(node: GraphNode): Size {
  if (node.type !== 'loop') return NODE_SIZE;
  let size = loopSizes.get(node);
  if (!size) {
    const boxes = [{ ...LOOP_INSET, ...NODE_SIZE }, ...node.nodes.map(boxOf)];
    size = {
      width: Math.max(...boxes.map(({ x, width }) => x + width)) + LOOP_MARGIN,
      height: Math.max(...boxes.map(({ y, height }) => y + height)) + LOOP_MARGIN,
    };
    loopSizes.set(node, size);
  }
  return size;
}

/** Measured from the corner of its loop, if it is in one. */
export const boxOf = (node: GraphNode): Box => ({ ...(node.position ?? ORIGIN), ...sizeOf(node) });

export const overlap = (one: Box, other: Box): boolean =>
  one.x < other.x + other.width &&
  other.x < one.x + one.width &&
  one.y < other.y + other.height &&
  other.y < one.y + one.height;

export const plus = (one: Point, other: Point): Point => ({ x: one.x + other.x, y: one.y + other.y });
export const minus = (one: Point, other: Point): Point => ({ x: one.x - other.x, y: one.y - other.y });

/** A node's corner on the canvas. */
export function cornerOf(graph: Graph, path: string): Point {
  return path ? plus(cornerOf(graph, parentOf(path)), nodeAt(graph, path)?.position ?? ORIGIN) : ORIGIN;
}

/**
 * The innermost loop that takes a box dropped on the canvas. A node joins a loop with its centre, but leaves its own
 * only when it is wholly outside, so that dragging it to the edge makes the loop larger.
 */
export function loopUnder(graph: Graph, box: Box, moved?: string, parent = ''): string {
  const corner = cornerOf(graph, parent);
  const centre = { x: box.x + box.width / 2, y: box.y + box.height / 2, width: 0, height: 0 };
  const loop = levelAt(graph, parent).findLast((node) => {
    const path = pathOf(parent, node.id);
    if (node.type !== 'loop' || path === moved) return false;
    return overlap({ ...sizeOf(node), ...plus(corner, boxOf(node)) }, moved && isWithin(moved, path) ? box : centre);
  });
  return loop ? loopUnder(graph, box, moved, pathOf(parent, loop.id)) : parent;
}

export function keptInside(parent: string, { x, y }: Point): Point {
  const least = parent ? LOOP_INSET : { x: -Infinity, y: -Infinity };
  return { x: Math.round(Math.max(x, least.x)), y: Math.round(Math.max(y, least.y)) };
}

/** The first place at `wanted`, or to its right, where a node covers no other. */
export function freePlace(nodes: GraphNode[], wanted: Point, size = NODE_SIZE): Point {
  const taken = nodes.map(boxOf).find((box) => overlap(box, { ...wanted, ...size }));
  return taken ? freePlace(nodes, { x: taken.x + taken.width + GAP.x, y: wanted.y }, size) : wanted;
}

export const bottomOf = (nodes: GraphNode[]): number =>
  Math.max(...nodes.map(boxOf).map(({ y, height }) => y + height));

export const isPlaced = (node: GraphNode): boolean => node.position !== undefined && childrenOf(node).every(isPlaced);
