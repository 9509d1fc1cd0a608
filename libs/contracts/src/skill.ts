import type { Graph } from './graph';

interface SkillBase {
  name: string;
  description: string;
  triggers: string[];
}

/** Instructions for a model, in the Agent Skills format. */
export interface FolderSkill extends SkillBase {
  format: 'folder';
  /** The Markdown body of SKILL.md. */
  instructions: string;
  /** The folder's other text files, by relative path. */
  files: Record<string, string>;
}

/** A fixed procedure, compiled to a graph. */
export interface StepSkill extends SkillBase {
  format: 'steps';
  graph: Graph;
  /** What the skill needs from the user before it calls anything. */
  parameters: string[];
}

export type Skill = FolderSkill | StepSkill;
