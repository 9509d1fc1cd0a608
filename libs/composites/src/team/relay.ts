import { asText, type Json } from '@gearbox/contracts';
import { script, type Success } from '@gearbox/graph';
import { labelled, type Prompt } from '../memory/prompt';
import { memberTask, sharedBrief, type TeamInput, teamResult, warningsOf } from './team';

/** Each member gets the task and the output of the one before. */
export const relay = script<TeamInput, Json>('relay', async (team, flow) => {
  const brief = await sharedBrief(team, flow);
  const warnings: string[] = [];
  let before: Prompt = [];
  let result: Success = { output: null };
  for (const [index, member] of team.members.entries()) {
    const isLast = index === team.members.length - 1;
    const task = memberTask(member, brief, before);
    result = await flow.result(`${index + 1}-${member.name}`, task, isLast ? { speaks: 'final' } : {});
    if (!isLast) warnings.push(...warningsOf(member.name, result));
    before = labelled(`Output of ${member.name}`, asText(result.output));
  }
  return teamResult(result, warnings);
});
