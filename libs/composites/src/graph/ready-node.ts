import type { CompiledNode, Outcome, Values } from '@gearbox/graph';
import type { Frame } from './frame';

/** A node whose turn has come, with everything it reads. */
export interface ReadyNode {
  compiled: CompiledNode;
  frame: Frame;
  values: Values;
  outcomes: Map<string, Outcome>;
}

/** The listed dependencies that ran. */
export function dependenciesOf({ compiled, outcomes }: ReadyNode): string[] {
  return [...new Set(compiled.node.depends)].filter((id) => outcomes.get(id)?.status !== 'skipped');
}
