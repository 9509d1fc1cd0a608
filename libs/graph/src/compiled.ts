import type { Finding, GraphNode } from '@gearbox/contracts';
import type { Expression } from './expression';
import type { Template } from './template';

export interface CompiledNode {
  node: GraphNode;
  /** For findings: the ids of the enclosing loops, then the node's own. */
  place: string;
  templates: Partial<Record<string, Template>>;
  expressions: Partial<Record<string, Expression>>;
  /** The exits that lead here: a branch's `then` or `else`, or an approval's `else`. */
  arms: { branch: string; on: boolean }[];
  /** The nodes that decide whether it is skipped, in this graph or around it. */
  depends: string[];
  /** Every variable and node that it reads, in this graph or around it. */
  names: string[];
  /** The same, without what only its body reads. */
  ownNames: string[];
  /** The siblings that must settle first. */
  waitsFor: string[];
  successors: CompiledNode[];
  /** The approvals upstream whose no skips it. */
  needsYes: CompiledNode[];
  /** The approvals upstream without whose having been asked it must not run. */
  needsAsking: CompiledNode[];
  body?: CompiledGraph;
}

export interface CompiledGraph {
  nodes: Map<string, CompiledNode>;
  roots: CompiledNode[];
  /** How many nodes have no successor. When they have settled, all have. */
  sinkCount: number;
  output?: Template;
  until?: Expression;
  /** The nodes whose text is the answer. Empty in a loop's body. */
  answer: string[];
  /** The nodes that see the conversation. Without `answer`, any end of the graph may be the last node that runs. */
  responders: string[];
  /** Names that it reads from around it. */
  outerNames: string[];
  /** The fields of `input` that its expressions read, those of its loops included. */
  inputFields: string[];
  /** Faults of structure and syntax, those of its loops included. */
  errors: Finding[];
}
