import { skillModel } from '@gearbox/contracts';
import { inputFor } from '../graph/ready-node';
import { runSkill } from '../skill/skill';
import type { NodeType } from './node-type';

export const skillNode: NodeType<'skill'> = {
  check({ skill: name }, checker) {
    const { snapshot } = checker;
    const skill = snapshot.skills.get(name);
    if (skill) checker.attempt(() => checker.model(skillModel(skill, snapshot)));
    if (skill?.enabled === false)
      checker.warn('disabled_skill', `The skill "${name}" is not enabled, so a node that runs it fails.`);
    checker.names('skill', snapshot.skills, name);
  },
  task: async ({ skill }, ready) => runSkill.task({ skill, input: await inputFor(ready) }),
};
