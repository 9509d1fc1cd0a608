import type { GraphNode, JsonObject, NodeOf } from '@gearbox/contracts';
import type { ChildOptions, Task } from '@gearbox/graph';
import type { ReadyNode } from '../graph/ready-node';
import type { NodeChecker } from './node-checker';

/** What a type of node does. Its fields are its schema's, in the contracts. */
export interface NodeType<Type extends GraphNode['type']> {
  /** Reports what is wrong with a node, beyond its schema and its expressions. */
  check?(node: NodeOf<Type>, checker: NodeChecker): void;
  /** Renders the node's fields and says what is to be done. */
  task(node: NodeOf<Type>, ready: ReadyNode): Task | Promise<Task>;
  /** What the nodes after it rely on, and so what an output that is given by hand must fit. */
  outputSchema?(node: NodeOf<Type>): JsonObject | undefined;
  /** What `timeout_seconds` bounds. By default it is the whole task. */
  timeout?(ms: number, task: Task): Pick<ChildOptions, 'timeoutMs' | 'stepTimeoutMs'>;
}
