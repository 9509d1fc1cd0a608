import { evaluateCondition, type Expression } from '@gearbox/graph';
import { constant } from '../single';
import type { NodeType } from './node-type';

export const branchNode: NodeType<'branch'> = {
  task: (_node, { compiled, values }) =>
    constant.task(evaluateCondition(compiled.expressions.if as Expression, values)),
  outputSchema: () => ({ type: 'boolean' }),
};
