import {
  asText,
  type FolderSkill,
  GearboxError,
  isJsonObject,
  type Json,
  type JsonObject,
  type ModelChoice,
  skillModel,
  type StepSkill,
} from '@gearbox/contracts';
import { type Flow, type Script, script, type Success } from '@gearbox/graph';
import { graphTask } from '../graph/source';
import { answerTask } from '../llm/structured';
import { condense } from '../memory/condense';
import { inputWindow } from '../memory/limits';
import { promptText } from '../memory/prompt';
import { userText } from '../user-text';
import { gatherParameters, pendingOf } from './parameters';
import { answerPrompt, folderPrompt } from './prompts';

export interface SkillInput {
  skill: string;
  input: Json;
  /** The caller's model, used unless the skill names its own. */
  model?: ModelChoice;
  /** What an agent has done with the question that the skill asked in the last turn. */
  asked?: 'resumed' | 'dropped';
}

function answer(flow: Flow, model: ModelChoice, system: string, content: string): Promise<Success> {
  const task = answerTask({
    model,
    messages: [
      { role: 'system', content: system },
      { role: 'user', content },
    ],
  });
  return flow.result('answer', task, { speaks: 'final' });
}

async function followInstructions(skill: FolderSkill, input: Json, model: ModelChoice, flow: Flow): Promise<Success> {
  const { system, leftOut } = folderPrompt(skill);
  const isOnlyText = isJsonObject(input) && Object.keys(input).length === 1;
  const result = await answer(flow, model, system, isOnlyText ? userText(input) : asText(input));
  if (leftOut.length === 0) return result;
  return {
    ...result,
    warnings: [
      ...(result.warnings ?? []),
      `These files of the skill did not fit in the prompt: ${leftOut.join(', ')}.`,
    ],
  };
}

async function followSteps(
  skill: StepSkill,
  { input, asked }: SkillInput,
  model: ModelChoice,
  flow: Flow,
): Promise<Success> {
  const pending = asked === 'dropped' ? undefined : await pendingOf(skill.name, flow.scope.conversation);
  const gathered = await gatherParameters(skill, input, pending, model, flow);
  if ('question' in gathered) {
    // The old question tells the agent to answer instead. It is not said, as some clients cannot take text back.
    if (asked === 'resumed' && pending && !gathered.hasNews) return { output: pending.question };
    flow.once.say(gathered.question);
    return { output: gathered.question, stop_reason: 'needs_input', warnings: gathered.warnings };
  }
  const results = await flow.run('steps', graphTask({ skill: skill.name, input: gathered.input }));
  const { system, prompt } = answerPrompt(skill, gathered.input, results as JsonObject);
  const cap = flow.pin('window', inputWindow(flow.scope.snapshot, model));
  const fitted = await condense(flow, prompt, { model, messages: [{ role: 'system', content: system }] }, cap, cap);
  return answer(flow, model, system, promptText(fitted));
}

const following = script<SkillInput, Json>('skill', async (call, flow) => {
  const { skill: name, input, model: callers } = call;
  const { snapshot } = flow.scope;
  const skill = snapshot.skills.get(name);
  if (!skill) throw new GearboxError('not_found', `There is no skill "${name}".`);
  if (skill.enabled === false) throw new GearboxError('conflict', `The skill "${name}" is not enabled.`);
  // Settled first, so that a skill with no model to answer fails before its side effects.
  const model = skillModel(skill, snapshot, callers);
  return skill.format === 'steps'
    ? followSteps(skill, call, model, flow)
    : followInstructions(skill, input, model, flow);
});

/** Runs a skill and gives its answer. With `stop_reason: 'needs_input'` that is a question, and no step has run. */
export const runSkill: Script<SkillInput, Json> = {
  ...following,
  outputMismatch: async (_input, _scope, child, output) =>
    ['parameters', 'steps'].includes(child) && !isJsonObject(output)
      ? `must be an object that has the ${child} by name`
      : undefined,
};
