import type { Graph, GraphNode, Json } from '@gearbox/sdk';
import { isJsonObject, LIMITS, nodeIdSchema } from '../../forms/contracts';
import { t } from '../../i18n/t';
import { NODE_KINDS } from '../node-kinds';

function checkLevel(nodes: Json | undefined, place: string, depth: number): void {
  function refuse(field: string): never {
    throw new Error(t('The canvas cannot draw this graph: "{field}" is missing or not valid.', { field }));
  }
  if (!Array.isArray(nodes) || nodes.length > LIMITS.graphNodes || depth > LIMITS.nesting) refuse(place);
  const ids = new Set<Json | undefined>();
  for (const [index, node] of nodes.entries()) {
    const at = `${place}.${index}`;
    if (!isJsonObject(node)) refuse(at);
    const { id, type, position } = node;
    if (!nodeIdSchema.safeParse(id).success) refuse(`${at}.id`);
    if (ids.has(id)) throw new Error(t('Two nodes have the id "{id}".', { id: id as string }));
    ids.add(id);
    if (typeof type !== 'string' || !Object.hasOwn(NODE_KINDS, type)) refuse(`${at}.type`);
    if (
      position !== undefined &&
      !(isJsonObject(position) && typeof position.x === 'number' && typeof position.y === 'number')
    )
      refuse(`${at}.position`);
    for (const field of ['depends', 'then', 'else']) if (!isIdList(node[field])) refuse(`${at}.${field}`);
    if ((type as GraphNode['type']) === 'loop') checkLevel(node.nodes, `${at}.nodes`, depth + 1);
  }
}

const isIdList = (ids: Json | undefined): boolean =>
  ids === undefined || (Array.isArray(ids) && ids.every((id) => typeof id === 'string'));

/** Checks only what drawing needs. Any other fault is shown on its node, where it can be mended. */
export function drawableGraph(value: Json): Graph {
  checkLevel(isJsonObject(value) && isIdList(value.answer) ? value.nodes : undefined, 'nodes', 0);
  return value as Graph;
}
