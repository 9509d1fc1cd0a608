import { AGENT_FIELD_NAMES, type AgentSpec } from '@gearbox/contracts';
import { agent } from '../agent/agent';
import { inputForSkills, renderedSpec } from '../agent/rendered-spec';
import { attachedTo } from '../graph/attachments';
import { renderPrompt, renderText } from '../graph/prompt';
import { inputFor } from '../graph/ready-node';
import { appCall } from '../tool/tool-task';
import type { NodeType } from './node-type';

export const agentNode: NodeType<'agent'> = {
  check(node, checker) {
    if ((node.app === undefined) === (node.prompt === undefined))
      checker.report('invalid_node', 'An agent takes either "prompt" or "app".');
    else if (node.app === undefined) checker.agent(node);
    else if (node.attachments !== undefined)
      checker.report('invalid_node', 'The nodes of an app choose their own "attachments".');
    else checker.names('app', checker.snapshot.apps, node.app);
    const ignored = node.app === undefined ? [] : AGENT_FIELD_NAMES.filter((name) => node[name] !== undefined);
    if (ignored.length > 0)
      checker.warn('ignored_field', `An app runs as it was saved, without this node's "${ignored.join('", "')}".`);
  },

  async task(node, ready) {
    const { frame, compiled, values } = ready;
    if (node.app !== undefined)
      return appCall(frame.scope, node.app, await inputFor(ready), { inConversation: frame.talksWithUser });
    const tools = compiled.templates.tools?.render(values) as AgentSpec['tools'];
    const knowledge = compiled.templates.knowledge?.render(values) as AgentSpec['knowledge'];
    const prompt = await renderPrompt(ready);
    return agent.task({
      spec: renderedSpec(node, { tools, knowledge, instructions: renderText(ready, 'instructions') }),
      prompt,
      attached: attachedTo(ready, prompt, frame.talksWithUser),
      recall: frame.inConversation ? {} : undefined,
      input: await inputForSkills([node], ready),
      // In a loop, each round would run the skill again on the same text.
      followsTriggers: !frame.isRound,
    });
  },

  outputSchema: ({ app, output_schema }) => (app === undefined ? output_schema : undefined),
};
