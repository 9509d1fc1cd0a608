import type { AgentSpec, NodeOf } from '@gearbox/contracts';
import type { Task } from '@gearbox/graph';
import { inputForSkills, renderedSpec } from '../agent/rendered-spec';
import { attachedTo } from '../graph/attachments';
import { renderPrompt } from '../graph/prompt';
import type { ReadyNode } from '../graph/ready-node';
import { debate } from '../team/debate';
import { planAndExecute } from '../team/plan-execute';
import { relay } from '../team/relay';
import type { TeamInput } from '../team/team';
import type { NodeType } from './node-type';

async function teamTask(node: NodeOf<'team'>, ready: ReadyNode): Promise<Task> {
  const { compiled, values, frame } = ready;
  const rendered = compiled.templates.members?.render(values) as AgentSpec[];
  const members = node.members.map((member, index) => ({
    ...renderedSpec(member, rendered[index] as AgentSpec),
    name: member.name,
  }));
  const [planner, judge] = (['planner', 'judge'] as const).map((role) => {
    const written = node[role];
    return written && renderedSpec(written, compiled.templates[role]?.render(values) as AgentSpec);
  });
  const standIn = { model: (planner ?? members[0])?.model };
  const prompt = await renderPrompt(ready);
  const team: TeamInput = {
    brief: {
      prompt,
      attached: attachedTo(ready, prompt, frame.talksWithUser),
      recall: frame.inConversation ? {} : undefined,
      input: await inputForSkills([...members, planner ?? {}, judge ?? {}], ready),
    },
    members,
    planner: planner ?? standIn,
    judge: judge ?? standIn,
  };
  switch (node.mode) {
    case 'relay':
      return relay.task(team);
    case 'plan_execute':
      return planAndExecute.task(team);
    case 'debate':
      return debate.task({ ...team, maxRounds: node.max_rounds ?? 3, convergeAt: node.converge_at ?? 0.9 });
  }
}

export const teamNode: NodeType<'team'> = {
  check({ members, planner, judge }, checker) {
    if (planner?.output_schema)
      checker.report('invalid_node', 'A planner answers with a plan, so it takes no "output_schema".');
    if (new Set(members.map(({ name }) => name)).size < members.length)
      checker.report('duplicate_id', 'Two members have the same name.');
    for (const agent of [...members, planner, judge]) if (agent) checker.agent(agent);
  },
  task: teamTask,
  outputSchema: ({ mode, members, judge }) => (mode === 'relay' ? members.at(-1) : judge)?.output_schema,
};
