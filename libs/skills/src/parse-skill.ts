import { GearboxError, type Skill } from '@gearbox/contracts';
import { readSkillFolder } from './skill-folder';
import { compileStepSkill } from './step-skill';

export type SkillSource =
  { kind: 'steps'; definition: unknown } | { kind: 'folder'; files: Record<string, string>; enabled?: boolean };

/** @param name the skill's name in the catalog, which overrules the one in its text */
export function parseSkill(source: SkillSource, name: string, options?: { isBeingSaved: boolean }): Skill {
  if (source.kind === 'steps') return compileStepSkill(source.definition, name);
  const { description, triggers, enabled, instructions, files } = readSkillFolder(source.files, options);
  if (!description)
    throw new GearboxError(
      'invalid_request',
      'SKILL.md needs a "description" in its front matter, between two "---" lines.',
    );
  return { format: 'folder', name, description, triggers, enabled: source.enabled ?? enabled, instructions, files };
}
