import { defaultChatModel, NO_MODEL } from './defaults';
import { GearboxError } from './errors';
import type { ModelChoice } from './graph';
import type { Skill } from './skill';
import type { Snapshot } from './snapshot';

/** The model that reads a skill's parameters and writes its answer. */
export function skillModel(skill: Skill, snapshot: Snapshot, callers?: ModelChoice): ModelChoice {
  const steps = skill.format === 'steps' ? skill : undefined;
  const ofLastStep = steps?.graph.nodes.findLast((node) => node.type === 'llm')?.model;
  const model = steps?.model ?? callers ?? snapshot.defaults.chat_model ?? ofLastStep ?? defaultChatModel(snapshot);
  if (!model) throw new GearboxError('unknown_model', NO_MODEL);
  return model;
}
