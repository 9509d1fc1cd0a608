import {
  GearboxError,
  type GraphNode,
  jsonObjectSchema,
  LIMITS,
  nodeIdSchema,
  parseOrRefuse,
  retriesSchema,
  secondsSchema,
  type StepSkill,
  stringifyJson,
  toolApprovalSchema,
} from '@gearbox/contracts';
import { z } from 'zod';
import { compileCondition, type NamedStep } from './condition';

const word = z.string().trim().min(1);
const words = z.union([word.transform((one) => [one]), z.array(word)]).default([]);

const stepSchema = z
  .strictObject({
    tool: word.optional(),
    arguments: jsonObjectSchema.optional(),
    approval: toolApprovalSchema.optional(),
    llm: word.optional(),
    prompt: z.string().optional(),
    param_from_user: words,
    depends_on: words,
    condition: word.max(4096).optional(),
    retries: retriesSchema.optional(),
    timeout_seconds: secondsSchema.optional(),
    on_error: z.enum(['fail', 'continue']).optional(),
  })
  .refine(
    (step) =>
      step.tool ? step.llm === undefined && step.prompt === undefined : step.llm && !step.arguments && !step.approval,
    'a step has either "tool" (and "arguments" and "approval") or "llm" (and "prompt")',
  );
type Step = z.infer<typeof stepSchema>;

const stepSkillSchema = z.strictObject({
  schema_version: z.literal([1, '1', '1.0']).optional(),
  name: z.string().optional(),
  description: word,
  triggers: words,
  enabled: z.boolean().optional(),
  model: word.optional(),
  steps: z
    .array(
      z
        .record(nodeIdSchema, stepSchema)
        .refine((entry) => Object.keys(entry).length === 1, 'write each step as "- NAME: {…}"'),
    )
    .min(1)
    .max(LIMITS.graphNodes),
  output_format: z.string().optional(),
});

const NO_CHOICE = 'none';
const CEL_WORDS = ['input', 'true', 'false', 'null', 'in'];

/** A step's name, as nearly as an expression can spell it. */
function nodeIdOf(name: string): string {
  const id = name.replaceAll('-', '_');
  return /^\p{N}/u.test(id) || CEL_WORDS.includes(id) ? `step_${id}` : id;
}

/** Prose that stays prose where the graph expects a template. */
const verbatim = (text: string): string => text.replaceAll('{{', '{{ "{{" }}');

function nameSteps(steps: [string, Step][]): Map<string, NamedStep> {
  const named = new Map<string, NamedStep>();
  for (const [name, step] of steps) {
    if (named.has(name)) throw new GearboxError('invalid_request', `The skill has two steps named "${name}".`);
    named.set(name, { id: nodeIdOf(name), isModel: step.llm !== undefined });
  }
  return named;
}

function withAncestors(ids: string[], parents: ReadonlyMap<string, string[]>): string[] {
  const found = new Set(ids);
  for (const id of found) for (const parent of parents.get(id) ?? []) found.add(parent);
  return [...found];
}

function modelPrompt(name: string, step: Step, offered: string[]): string {
  const task = step.prompt ?? `Carry out the step "${name}" with the data below.`;
  if (offered.length === 0) return task;
  const allowed = verbatim(offered.join(', '));
  return `${task}\nAnswer in plain text with exactly one of these words, and nothing else: ${allowed}`;
}

function toolArguments({ arguments: written, param_from_user }: Step): Step['arguments'] {
  const fromUser = param_from_user.map((name) => [name, `{{ input[${stringifyJson(name)}] }}`] as const);
  return written && { ...Object.fromEntries(fromUser), ...written };
}

export function compileStepSkill(definition: unknown, name: string): StepSkill {
  const skill = parseOrRefuse(stepSkillSchema, definition, 'The skill');
  const steps = skill.steps.flatMap((entry) => Object.entries(entry));
  const named = nameSteps(steps);
  const conditions = steps.map(([stepName, { condition }]) =>
    condition ? compileCondition(stepName, condition, named) : undefined,
  );
  const choices = conditions.flatMap((condition) => condition?.choices ?? []);
  const offeredTo = (id: string): string[] => {
    const own = choices.filter((choice) => choice.id === id).map((choice) => choice.word);
    return own.length > 0 ? [...new Set([...own, NO_CHOICE])] : [];
  };
  const purpose = `You are carrying out the skill "${name}": ${verbatim(skill.description)}`;
  const listedBy = ({ depends_on }: Step): string[] => depends_on.map((parent) => named.get(parent)?.id ?? parent);
  const parents = new Map(
    steps.map(([stepName, step], index) => [
      named.get(stepName)!.id,
      step.depends_on.length > 0 ? listedBy(step) : (conditions[index]?.reads ?? []),
    ]),
  );

  const nodes = steps.map(([stepName, step], index): GraphNode => {
    const { id } = named.get(stepName)!;
    const condition = conditions[index];
    // A decision is only a word, so a step that follows from it needs the data behind the decision too.
    const depends = step.depends_on.length > 0 ? listedBy(step) : withAncestors(condition?.reads ?? [], parents);
    const { retries, timeout_seconds, on_error } = step;
    const common = { id, depends, when: condition?.cel(offeredTo), retries, timeout_seconds, on_error };
    if (step.tool)
      return {
        ...common,
        type: 'tool',
        tool: step.tool,
        arguments: toolArguments(step),
        from_input: step.param_from_user,
        approval: step.approval,
      };
    return {
      ...common,
      type: 'llm',
      model: step.llm,
      system: purpose,
      prompt: modelPrompt(stepName, step, offeredTo(id)),
    };
  });

  const output = Object.fromEntries([...named].map(([stepName, { id }]) => [stepName, `{{ ${id} }}`]));
  const parameters = [...new Set(steps.flatMap(([, step]) => step.param_from_user))];
  const { description, triggers, enabled, model, output_format } = skill;
  return {
    format: 'steps',
    name,
    description,
    triggers,
    enabled,
    model,
    output_format,
    parameters,
    graph: { nodes, output },
  };
}
