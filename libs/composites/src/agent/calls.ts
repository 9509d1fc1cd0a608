import {
  type FolderSkill,
  GearboxError,
  type Json,
  type JsonObject,
  type ModelChoice,
  type ToolCall,
  asText,
  type Hit,
} from '@gearbox/contracts';
import {
  type Failure,
  onMeter,
  schemaMismatch,
  type Scope,
  step,
  type Success,
  type Task,
  type ToolGuard,
} from '@gearbox/graph';
import { ruleOf } from '../approval/guarded-call';
import { formatPassages } from '../graph/prompt';
import { constant } from '../single';
import { givenIn } from '../skill/parameters';
import { NO_SCRIPTS } from '../skill/prompts';
import { runSkill, type SkillInput } from '../skill/skill';
import { appCall, toolTask } from '../tool/tool-task';
import type { Action, AgentTool } from './toolbox';

export interface CallContext {
  scope: Scope;
  guards: ToolGuard[] | undefined;
  model: ModelChoice | undefined;
  /** The graph's input, which a skill reads too. */
  input: Json | undefined;
  asked?: SkillInput['asked'];
}

export function instructionsOf({ instructions, files }: FolderSkill): string {
  const paths = Object.keys(files);
  const list = paths.length > 0 ? [`The skill's files, which its tool gives by "file": ${paths.join(', ')}`] : [];
  return [instructions, ...list, NO_SCRIPTS].join('\n\n');
}

function checked({ meter }: Scope, schema: JsonObject, args: JsonObject): JsonObject {
  const mismatch = onMeter(() => schemaMismatch(schema, args), meter);
  if (mismatch) throw new GearboxError('invalid_arguments', `The arguments are wrong: ${mismatch}.`);
  return args;
}

function skillCall(name: string, args: JsonObject, { scope, model, input = null, asked }: CallContext): Task {
  const skill = scope.snapshot.skills.get(name);
  if (skill?.format === 'folder') {
    const { file } = args;
    if (typeof file !== 'string' || file === '' || file === 'SKILL.md') return constant.task(instructionsOf(skill));
    if (Object.hasOwn(skill.files, file)) return constant.task(skill.files[file] as string);
    throw new GearboxError('not_found', `The skill has no file "${file}".`);
  }
  // Steps take their arguments from the input by name, so the model may set only the skill's parameters, and of those
  // only the ones that the caller left open.
  const parameters = Object.entries(args).filter(([parameter]) => skill?.parameters.includes(parameter));
  return runSkill.task({
    skill: name,
    model,
    asked,
    input: { ...Object.fromEntries(parameters), ...givenIn(input), ...(args.message ? { message: args.message } : {}) },
  });
}

/** The work that a call stands for. Throws what the model must mend. */
export function callTask({ spec, action }: AgentTool, args: ToolCall['arguments'], context: CallContext): Task {
  if (typeof args === 'string') throw new GearboxError('invalid_arguments', 'The arguments must be one JSON object.');
  const { scope, guards } = context;
  if (action.kind === 'tool') {
    const { tool, fixed, needsApproval } = action;
    const all = checked(scope, tool.input_schema, { ...args, ...fixed });
    return toolTask(scope, tool, all, { approval: ruleOf(needsApproval), fixed, guards });
  }
  checked(scope, spec.input_schema, args);
  switch (action.kind) {
    case 'app':
      return appCall(scope, action.app, action.isWrapped ? (args.input ?? null) : args, {
        approval: guards?.find(({ tool }) => tool === `internal.${action.app}`),
        guards,
      });
    case 'skill':
      return { ...skillCall(action.skill, args, context), guards };
    case 'search':
      return step('search', { ...action.settings, query: args.query as string });
  }
}

/** A call's result as a model should read it. */
export function resultText(kind: Action['kind'] | undefined, { output, stop_reason, remark }: Success): string {
  if (kind === 'search') return formatPassages(output as Hit[]);
  if (stop_reason === 'needs_input') return `The skill has not run, as it needs an answer to this: ${asText(output)}`;
  return `${remark ? `${remark}\n` : ''}${asText(output) || '(no output)'}`;
}

/** A failure as a model should read it. */
export function failureText({ error, tookEffect }: Pick<Failure, 'error' | 'tookEffect'>): string {
  if (!tookEffect) return error.message;
  return `${error.message} By then it had called ${tookEffect.join(', ')}, which took effect or may have, and must not be done again.`;
}
