import { GearboxError, stringifyJson } from '@gearbox/contracts';
import { eachLoop } from '../loop/each';
import { untilLoop } from '../loop/until';
import type { NodeType } from './node-type';

export const loopNode: NodeType<'loop'> = {
  check({ each, until, max_failures, max_rounds, concurrency }, checker) {
    if (max_failures !== undefined && each === undefined)
      checker.report('invalid_node', '"max_failures" goes only with "each".');
    if ((each === undefined) === (until === undefined))
      checker.report('invalid_node', 'A loop takes either "each" or "until".');
    if (max_rounds !== undefined && until === undefined)
      checker.warn('ignored_field', '"max_rounds" goes only with "until". This loop runs for every item.');
    if (concurrency !== undefined && each === undefined)
      checker.warn('ignored_field', '"concurrency" goes only with "each". These rounds run one at a time.');
  },

  task(node, { compiled, values }) {
    const { each } = compiled.expressions;
    if (!each) return untilLoop.task({ maxRounds: node.max_rounds ?? 10, failsAtLimit: node.max_rounds === undefined });
    const items = each.evaluate(values);
    if (!Array.isArray(items))
      throw new GearboxError(
        'invalid_expression',
        `"each" must give a list, but "${each.source}" gives ${stringifyJson(items).slice(0, 100)}.`,
      );
    // A round that reads the one before it cannot run beside it.
    const readsPrevious = compiled.body?.outerNames.includes('previous') ?? false;
    return eachLoop.task({
      items,
      concurrency: readsPrevious ? 1 : (node.concurrency ?? 8),
      passesPrevious: readsPrevious,
      maxFailures: node.max_failures,
    });
  },
};
