import { z } from 'zod';
import { CODE_LIMITS } from './code';
import { jsonObjectSchema, jsonSchema } from './json';
import { LIMITS } from './limits';
import { webhookSchema } from './webhooks';

const count = z.number().int().positive();
const names = z.array(z.string());
const MOST_SECONDS = 30 * 24 * 3600;
export const secondsSchema = z.number().positive().max(MOST_SECONDS);

export const budgetSchema = z.strictObject({
  usd: z.number().nonnegative().optional(),
  tokens: z.number().int().nonnegative().optional(),
});
export type Budget = z.infer<typeof budgetSchema>;

export const modelChoiceSchema = z.union([
  z.string().min(1),
  names.min(1),
  z.strictObject({ strategy: z.enum(['cost', 'latency']), needs: names.optional() }),
]);
export type ModelChoice = z.infer<typeof modelChoiceSchema>;

export const nodeIdSchema = z
  .string()
  .regex(/^[\p{L}\p{N}_][\p{L}\p{N}_-]{0,63}$/u, 'use up to 64 letters, digits, "_" and "-"');

/** A `template` is any value whose strings may hold `{{ CEL }}`. An `expression` is CEL. */
export type FieldSyntax = 'template' | 'expression';
const syntaxes = new WeakMap<z.core.$ZodType, FieldSyntax>();
const marked =
  (syntax: FieldSyntax) =>
  <Schema extends z.ZodType>(schema: Schema): Schema => {
    syntaxes.set(schema, syntax);
    return schema;
  };
const template = marked('template');
const expression = marked('expression');

const retryCount = z.number().int().min(0).max(20);
export const retriesSchema = z.union([
  retryCount,
  z.strictObject({ count: retryCount, delay_seconds: z.number().min(0).max(MOST_SECONDS) }),
]);
export type Retries = z.infer<typeof retriesSchema>;

const commonFields = {
  id: nodeIdSchema,
  depends: names.optional(),
  when: expression(z.string().optional()),
  retries: retriesSchema.optional(),
  timeout_seconds: secondsSchema.optional(),
  thinking: template(z.string().optional()),
  on_error: z.enum(['fail', 'continue']).optional(),
  /** Where an editor draws the node. The engine ignores it. */
  position: z.strictObject({ x: z.number(), y: z.number() }).optional(),
};

const approvalRuleSchema = z.strictObject({
  /** CEL that sees the call's `arguments`. The call waits only if it holds. */
  when: z.string().optional(),
  groups: names.optional(),
  timeout_seconds: secondsSchema.optional(),
});
export type ApprovalRule = z.infer<typeof approvalRuleSchema>;
export const toolApprovalSchema = z.union([z.boolean(), approvalRuleSchema]);
export type ToolApproval = z.infer<typeof toolApprovalSchema>;

const agentToolSchema = z.union([
  z.string().min(1),
  z.strictObject({
    name: z.string().min(1),
    approval: toolApprovalSchema.optional(),
    arguments: jsonObjectSchema.optional(),
  }),
]);

/** What narrows a search. `where` is checked once its expressions have their values. */
const searchFields = {
  knowledge_base: z.union([z.string().min(1), names.min(1)]).optional(),
  top_k: count.max(100).optional(),
  where: template(z.union([jsonObjectSchema, z.string()]).optional()),
  min_score: z.number().optional(),
};
const searchSpecSchema = z.strictObject(searchFields);
export type SearchSpec = z.infer<typeof searchSpecSchema>;

const samplingSchema = z.object({
  temperature: z.number().min(0).max(2).optional(),
  top_p: z.number().min(0).max(1).optional(),
  max_tokens: count.optional(),
  stop: z.union([z.string().min(1), z.array(z.string().min(1)).max(16)]).optional(),
  seed: z.number().int().optional(),
  reasoning_effort: z.string().min(1).optional(),
});
export type Sampling = z.infer<typeof samplingSchema>;

/** Those of a node's or an agent's fields that go to its model as they are. */
export function samplingOf(fields: Sampling): Omit<Sampling, 'stop'> & { stop?: string[] } {
  const { temperature, top_p, max_tokens, stop, seed, reasoning_effort } = fields;
  return { temperature, top_p, max_tokens, stop: typeof stop === 'string' ? [stop] : stop, seed, reasoning_effort };
}

const agentFields = {
  model: modelChoiceSchema.optional(),
  instructions: template(z.string().optional()),
  tools: template(z.array(agentToolSchema).optional()),
  skills: names.optional(),
  knowledge: template(z.union([z.string().min(1), names, searchSpecSchema]).optional()),
  agents: names.optional(),
  max_turns: count.max(1000).optional(),
  context_tokens: count.optional(),
  ...samplingSchema.shape,
  output_schema: jsonObjectSchema.optional(),
};
const agentSpecSchema = z.strictObject(agentFields);
export type AgentSpec = z.infer<typeof agentSpecSchema>;
export const AGENT_FIELD_NAMES = agentSpecSchema.keyof().options;

const nodeOf = <Type extends string, Fields extends z.ZodRawShape>(
  type: Type,
  fields: Fields,
): z.ZodObject<typeof commonFields & { type: z.ZodLiteral<Type> } & Fields, z.core.$strict> =>
  z.strictObject({ ...commonFields, type: z.literal(type), ...fields }) as never;

/** Gives a file's id or link, or a list of them. They take the place of the run's and the conversation's files. */
const attachments = template(z.union([z.literal(false), z.string(), names]).optional());

const flatNodeSchemas = [
  nodeOf('llm', {
    model: modelChoiceSchema.optional(),
    prompt: template(z.string()),
    system: template(z.string().optional()),
    ...samplingSchema.shape,
    output_schema: jsonObjectSchema.optional(),
    /** How many of the conversation's latest turns it sees. When absent, an answer node sees all and any other none. */
    history: z.number().int().min(0).max(1000).optional(),
    attachments,
  }),
  nodeOf('tool', {
    tool: z.string().min(1),
    arguments: template(z.union([jsonObjectSchema, z.string()]).optional()),
    /** Without `arguments`: those that the input supplies even if a dependency's output has the same name. */
    from_input: names.optional(),
    approval: toolApprovalSchema.optional(),
  }),
  nodeOf('code', { code: z.string().min(1).max(CODE_LIMITS.sourceCharacters), input: template(jsonSchema.optional()) }),
  nodeOf('retrieve', {
    query: template(z.string()),
    ...searchFields,
    /** With how many of the conversation's latest questions the query is also searched. */
    history: z.number().int().min(0).max(10).optional(),
  }),
  nodeOf('branch', { if: expression(z.string()), then: names, else: names.optional() }),
  nodeOf('agent', {
    ...agentFields,
    prompt: template(z.string().optional()),
    attachments,
    app: z.string().optional(),
    input: template(jsonSchema.optional()),
  }),
  nodeOf('team', {
    mode: z.enum(['relay', 'plan_execute', 'debate']),
    prompt: template(z.string()),
    members: template(
      z
        .array(z.strictObject({ name: nodeIdSchema, ...agentFields }))
        .min(1)
        .max(50),
    ),
    planner: template(agentSpecSchema.optional()),
    judge: template(agentSpecSchema.optional()),
    max_rounds: count.max(100).optional(),
    converge_at: z.number().min(0).max(1).optional(),
    attachments,
  }),
  nodeOf('skill', { skill: z.string().min(1), input: template(jsonSchema.optional()) }),
  nodeOf('approval', { prompt: template(z.string()), groups: names.optional(), else: names.optional() }),
  nodeOf('value', { value: template(jsonSchema) }),
  nodeOf('wait', {
    seconds: template(z.union([z.number().min(0).max(LIMITS.waitSeconds), z.string()]).optional()),
    until: template(z.string().optional()),
    signal: template(z.string().optional()),
    schema: jsonObjectSchema.optional(),
    timeout_seconds: z.number().positive().max(LIMITS.waitSeconds).optional(),
  }),
] as const;

/** `until` and `output` are not marked, as they belong to the loop's body and read its nodes. */
const loopSettingsSchema = nodeOf('loop', {
  each: expression(z.string().optional()),
  concurrency: count.max(1000).optional(),
  max_failures: z.number().int().min(0).optional(),
  until: z.string().optional(),
  max_rounds: count.optional(),
  output: jsonSchema.optional(),
});

export type LoopNode = z.infer<typeof loopSettingsSchema> & { nodes: GraphNode[] };
export type GraphNode = z.infer<(typeof flatNodeSchemas)[number]> | LoopNode;
export type NodeOf<Type extends GraphNode['type']> = Extract<GraphNode, { type: Type }>;

/** The fields of a type of node that are written in this syntax. */
export function fieldsWith(syntax: FieldSyntax, type: string): string[] {
  const schema = [...flatNodeSchemas, loopSettingsSchema].find(({ shape }) => shape.type.value === type);
  return Object.entries<z.core.$ZodType>(schema?.shape ?? {})
    .filter(([, field]) => syntaxes.get(field) === syntax)
    .map(([name]) => name);
}

export const NODE_TYPE_NAMES = [...flatNodeSchemas, loopSettingsSchema].map(({ shape }) => shape.type.value);

export const graphNodeSchema: z.ZodType<GraphNode> = z
  .discriminatedUnion('type', [
    ...flatNodeSchemas,
    loopSettingsSchema.extend({ nodes: z.lazy(() => z.array(graphNodeSchema).min(1)) }),
  ])
  .meta({ id: 'GraphNode' });

export const graphSchema = z.strictObject({
  description: z.string().optional(),
  nodes: z.array(graphNodeSchema).min(1),
  output: jsonSchema.optional(),
  answer: names.optional(),
  input_schema: jsonObjectSchema.optional(),
  budget: budgetSchema.optional(),
  timeout_seconds: secondsSchema.optional(),
  max_steps: count.optional(),
  webhook: webhookSchema.optional(),
});
export type Graph = z.infer<typeof graphSchema>;

const findingSchema = z.object({ code: z.string(), node: z.string().nullable(), message: z.string() });
export type Finding = z.infer<typeof findingSchema>;

export const validationSchema = z.object({
  errors: z.array(findingSchema),
  warnings: z.array(findingSchema),
  plan: z.array(z.array(z.string())),
});
export type Validation = z.infer<typeof validationSchema>;
