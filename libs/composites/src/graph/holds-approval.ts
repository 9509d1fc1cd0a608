import type { GraphNode, Snapshot } from '@gearbox/contracts';
import { appBehind } from '@gearbox/graph';

function appRunBy(node: GraphNode): string | undefined {
  if (node.type === 'agent') return node.app;
  return node.type === 'tool' ? appBehind(node.tool) : undefined;
}

/** Whether an approval is among these nodes, or in their loops and apps at any depth. */
export function holdsApproval(nodes: GraphNode[], { apps }: Snapshot): boolean {
  // A set, since apps may run each other.
  const found = new Set(nodes);
  for (const node of found) {
    if (node.type === 'approval') return true;
    const inner = node.type === 'loop' ? node.nodes : apps.get(appRunBy(node) ?? '')?.stable.graph.nodes;
    for (const each of inner ?? []) found.add(each);
  }
  return false;
}
