import { defaultKnowledgeBase, GearboxError, type Json, type NodeOf } from '@gearbox/contracts';
import { approval, evaluateCondition, type Expression, step, type Task } from '@gearbox/graph';
import { agentTask } from '../agent/agent-task';
import { llmTask } from '../llm/llm-task';
import { eachLoop } from '../loop/each';
import { untilLoop } from '../loop/until';
import { constant } from '../single';
import { runSkill } from '../skill/skill';
import { teamTask } from '../team/team-task';
import { toolNodeTask } from '../tool/tool-node';
import { renderText } from './prompt';
import type { ReadyNode } from './ready-node';
import { appTask } from './source';

function retrieveTask(node: NodeOf<'retrieve'>, ready: ReadyNode): Task {
  const knowledge_bases = [node.knowledge_base ?? defaultKnowledgeBase(ready.frame.scope.snapshot) ?? []].flat();
  if (knowledge_bases.length === 0) return constant.task([]);
  return step('search', { knowledge_bases, query: renderText(ready, 'query') ?? '', top_k: node.top_k ?? 5 });
}

function loopTask(node: NodeOf<'loop'>, { compiled, values }: ReadyNode): Task {
  const { each } = compiled.expressions;
  if (!each) return untilLoop.task({ maxRounds: node.max_rounds ?? 10 });
  const items = each.evaluate(values);
  if (!Array.isArray(items))
    throw new GearboxError(
      'invalid_expression',
      `"each" must give a list, but "${each.source}" gives ${JSON.stringify(items).slice(0, 100)}.`,
    );
  // A round that reads the one before it cannot run beside it.
  const readsPrevious = compiled.body?.outerNames.includes('previous') ?? false;
  return eachLoop.task({
    items,
    concurrency: readsPrevious ? 1 : (node.concurrency ?? 8),
    passesPrevious: readsPrevious,
  });
}

/** The node's `input`, or else the graph's own. */
export async function inputFor({ compiled, frame, values }: ReadyNode): Promise<Json> {
  return compiled.templates.input ? compiled.templates.input.render(values) : frame.variable('input');
}

/** Renders a node's fields and says what is to be done. */
export async function nodeTask(ready: ReadyNode): Promise<Task> {
  const { node, expressions } = ready.compiled;
  switch (node.type) {
    case 'llm':
      return llmTask(node, ready);
    case 'tool':
      return toolNodeTask(node, ready);
    case 'retrieve':
      return retrieveTask(node, ready);
    case 'branch':
      return constant.task(evaluateCondition(expressions.if as Expression, ready.values));
    case 'loop':
      return loopTask(node, ready);
    case 'approval':
      return approval({ prompt: renderText(ready, 'prompt') ?? '', groups: node.groups });
    case 'agent':
      if (node.app === undefined) return agentTask(node, ready);
      return appTask(ready.frame.scope.snapshot, node.app, await inputFor(ready), ready.frame.inConversation);
    case 'skill':
      return runSkill.task({ skill: node.skill, input: await inputFor(ready) });
    case 'team':
      return teamTask(node, ready);
  }
}
