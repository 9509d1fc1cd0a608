import { z } from 'zod';
import { jsonObjectSchema, jsonSchema } from './json';

const count = z.number().int().positive();
const names = z.array(z.string());
export const secondsSchema = z
  .number()
  .positive()
  .max(30 * 24 * 3600);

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

/** The fields of a node whose strings may hold `{{ CEL }}`. */
export const TEMPLATE_FIELDS = [
  'prompt',
  'system',
  'instructions',
  'query',
  'arguments',
  'input',
  'tools',
  'members',
  'planner',
  'judge',
  'thinking',
] as const;
/** Those that are CEL. */
export const EXPRESSION_FIELDS = ['when', 'if', 'each'] as const;

const commonFields = {
  id: nodeIdSchema,
  depends: names.optional(),
  when: z.string().optional(),
  retries: z.number().int().min(0).max(20).optional(),
  timeout_seconds: secondsSchema.optional(),
  thinking: z.string().optional(),
  on_error: z.enum(['fail', 'continue']).optional(),
  /** Where an editor draws the node. The engine ignores it. */
  position: z.strictObject({ x: z.number(), y: z.number() }).optional(),
};

const agentToolSchema = z.union([
  z.string().min(1),
  z.strictObject({ name: z.string().min(1), approval: z.boolean().optional(), arguments: jsonObjectSchema.optional() }),
]);

const agentFields = {
  model: modelChoiceSchema.optional(),
  instructions: z.string().optional(),
  tools: z.array(agentToolSchema).optional(),
  skills: names.optional(),
  knowledge: z.union([z.string().min(1), names]).optional(),
  agents: names.optional(),
  max_turns: count.max(1000).optional(),
  context_tokens: count.optional(),
};
const agentSpecSchema = z.strictObject(agentFields);
export type AgentSpec = z.infer<typeof agentSpecSchema>;

const nodeOf = <Type extends string, Fields extends z.ZodRawShape>(
  type: Type,
  fields: Fields,
): z.ZodObject<typeof commonFields & { type: z.ZodLiteral<Type> } & Fields, z.core.$strict> =>
  z.strictObject({ ...commonFields, type: z.literal(type), ...fields }) as never;

const flatNodeSchemas = [
  nodeOf('llm', {
    model: modelChoiceSchema.optional(),
    prompt: z.string(),
    system: z.string().optional(),
    temperature: z.number().min(0).max(2).optional(),
    max_tokens: count.optional(),
    output_schema: jsonObjectSchema.optional(),
    /** How many of the conversation's latest turns it sees. When absent, an answer node sees all and any other none. */
    history: z.number().int().min(0).max(1000).optional(),
  }),
  nodeOf('tool', {
    tool: z.string().min(1),
    arguments: z.union([jsonObjectSchema, z.string()]).optional(),
    /** Without `arguments`: those that the input supplies even if a dependency's output has the same name. */
    from_input: names.optional(),
  }),
  nodeOf('retrieve', {
    knowledge_base: z.union([z.string().min(1), names.min(1)]).optional(),
    query: z.string(),
    top_k: count.max(100).optional(),
  }),
  nodeOf('branch', { if: z.string(), then: names, else: names.optional() }),
  nodeOf('agent', {
    ...agentFields,
    prompt: z.string().optional(),
    app: z.string().optional(),
    input: jsonSchema.optional(),
  }),
  nodeOf('team', {
    mode: z.enum(['relay', 'plan_execute', 'debate']),
    prompt: z.string(),
    members: z
      .array(z.strictObject({ name: nodeIdSchema, ...agentFields }))
      .min(1)
      .max(50),
    planner: agentSpecSchema.optional(),
    judge: agentSpecSchema.optional(),
    max_rounds: count.max(100).optional(),
    converge_at: z.number().min(0).max(1).optional(),
  }),
  nodeOf('skill', { skill: z.string().min(1), input: jsonSchema.optional() }),
  nodeOf('approval', { prompt: z.string(), groups: names.optional() }),
] as const;

const loopSettingsSchema = nodeOf('loop', {
  each: z.string().optional(),
  concurrency: count.max(1000).optional(),
  until: z.string().optional(),
  max_rounds: count.optional(),
  output: jsonSchema.optional(),
});

export type LoopNode = z.infer<typeof loopSettingsSchema> & { nodes: GraphNode[] };
export type GraphNode = z.infer<(typeof flatNodeSchemas)[number]> | LoopNode;
export type NodeOf<Type extends GraphNode['type']> = Extract<GraphNode, { type: Type }>;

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
