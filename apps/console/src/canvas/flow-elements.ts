import type { Graph, GraphNode } from '@gearbox/sdk';
import { t } from '../i18n/t';
import type { FlowEdge } from './link-edge';
import { sizeOf } from './model/geometry';
import { drawnLinksIn } from './model/links';
import { parentOf, pathOf, walk } from './model/tree';
import type { FlowNode } from './node-card';

/** Turns a graph into React Flow's elements. What has not changed stays the same object, which is not drawn again. */
export class FlowElements {
  private readonly nodes = new WeakMap<GraphNode, FlowNode>();
  private edges = new Map<string, FlowEdge>();

  nodesOf(graph: Graph): FlowNode[] {
    return [...walk(graph.nodes)].map(([id, node]) => {
      const known = this.nodes.get(node);
      if (known?.id === id) return known;
      const size = sizeOf(node);
      const made: FlowNode = {
        id,
        type: node.type,
        data: { node },
        position: node.position ?? { x: 0, y: 0 },
        parentId: parentOf(id) || undefined,
        ariaLabel: node.id,
        ...size,
        measured: size,
      };
      this.nodes.set(node, made);
      return made;
    });
  }

  edgesOf(graph: Graph): FlowEdge[] {
    const loops = [...walk(graph.nodes)].flatMap(([path, node]) =>
      node.type === 'loop' ? [{ path, nodes: node.nodes }] : [],
    );
    const edges = [{ path: '', nodes: graph.nodes }, ...loops].flatMap(({ path, nodes }) =>
      drawnLinksIn(nodes).map(({ kind, ...ends }): FlowEdge => {
        const [source, target] = [pathOf(path, ends.source), pathOf(path, ends.target)];
        const id = `${source} ${kind} ${target}`;
        return (
          this.edges.get(id) ?? {
            id,
            source,
            target,
            sourceHandle: kind === 'reads' ? 'depends' : kind,
            deletable: kind !== 'reads',
            ariaLabel: t('From {source} to {target}', { source, target }),
            data: { link: { source, target, kind } },
          }
        );
      }),
    );
    this.edges = new Map(edges.map((edge) => [edge.id, edge]));
    return edges;
  }
}
