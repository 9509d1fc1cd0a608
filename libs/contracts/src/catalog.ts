import { z } from 'zod';
import { jsonObjectSchema } from './json';

const count = z.number().int().positive();
const price = z.number().nonnegative();

export const nameSchema = z
  .string()
  .regex(/^[\p{L}\p{N}_][\p{L}\p{N}_.-]{0,127}$/u, 'use up to 128 letters, digits, "_", "-" and "."');
export const httpUrlSchema = z.url({ protocol: /^https?$/ });

export const CATALOG_KINDS = [
  'secrets',
  'providers',
  'mcp-servers',
  'knowledge-bases',
  'settings',
  'skills',
  'apps',
] as const;
export type CatalogKind = (typeof CATALOG_KINDS)[number];

export const secretSchema = z.strictObject({ value: z.string().min(1).max(65_536) });

const modelSchema = z.strictObject({
  name: z.string().min(1).max(200),
  id: z.string().min(1).optional(),
  kind: z.enum(['chat', 'embedding', 'rerank']).optional(),
  capabilities: z.array(z.string()).optional(),
  context_tokens: count.optional(),
  usd_per_million: z
    .strictObject({ input: price, output: price.optional(), cached_input: price.optional() })
    .optional(),
  fallbacks: z.array(z.string()).optional(),
  max_output_tokens: count.optional(),
  /** Texts in one embedding request. */
  batch_size: count.max(2048).optional(),
  /** Fields that only this vendor knows, added to the body of each request. */
  extra_body: jsonObjectSchema.optional(),
});
export type ModelDefinition = z.infer<typeof modelSchema>;

const providerFieldsSchema = z.strictObject({
  protocol: z.enum(['openai', 'openai-responses', 'anthropic', 'gemini']),
  base_url: httpUrlSchema.optional(),
  key_alias: nameSchema.optional(),
  rate_limit_per_minute: count.optional(),
  first_byte_seconds: z.number().positive().max(3600).optional(),
  max_tokens_field: z.enum(['max_tokens', 'max_completion_tokens']).optional(),
  models: z.array(modelSchema).min(1),
});

const KINDS_BY_PROTOCOL = {
  openai: ['chat', 'embedding', 'rerank'],
  'openai-responses': ['chat', 'embedding', 'rerank'],
  anthropic: ['chat'],
  gemini: ['chat', 'embedding'],
};

export const providerSchema = providerFieldsSchema.superRefine(({ protocol, models }, context) => {
  const names = new Set<string>();
  for (const [index, { name, kind = 'chat', usd_per_million: prices }] of models.entries()) {
    const refuse = (field: string, message: string): void =>
      context.addIssue({ code: 'custom', path: ['models', index, field], message });
    if (names.has(name)) refuse('name', `"${name}" is listed twice`);
    if (name.startsWith('app/')) refuse('name', 'names that start with "app/" stand for apps');
    if (!KINDS_BY_PROTOCOL[protocol].includes(kind)) refuse('kind', `the ${protocol} protocol has no ${kind} models`);
    if (kind === 'chat' && prices && prices.output === undefined)
      refuse('usd_per_million', 'a chat model needs an "output" price too');
    names.add(name);
  }
});
export type ProviderDefinition = z.infer<typeof providerSchema>;

export const mcpServerSchema = z
  .strictObject({
    server_name: z.string().optional(),
    transport: z.enum(['http', 'sse', 'stdio']),
    endpoint: httpUrlSchema.optional(),
    command: z.string().min(1).optional(),
    args: z.array(z.string()).optional(),
    env: z.record(z.string(), z.union([z.string(), z.strictObject({ key_alias: nameSchema })])).optional(),
    auth: z.strictObject({ type: z.literal('bearer'), key_alias: nameSchema }).optional(),
    tool_whitelist: z.array(z.string()).optional(),
    timeout_seconds: z.number().positive().max(86_400).optional(),
    rate_limit_per_minute: count.optional(),
    tools: z
      .record(
        z.string(),
        z.strictObject({
          description: z.string().optional(),
          input_schema: jsonObjectSchema.optional(),
          idempotent: z.boolean().optional(),
        }),
      )
      .optional(),
  })
  .refine(
    ({ transport, endpoint, auth, command, args, env }) =>
      transport === 'stdio' ? command && !endpoint && !auth : endpoint && !command && !args && !env,
    'a stdio server takes "command" (with "args" and "env"); an http or sse server takes "endpoint" (with "auth")',
  );
export type McpServerDefinition = z.infer<typeof mcpServerSchema>;

export const defaultsSchema = z.strictObject({
  chat_model: z.string().optional(),
  light_model: z.string().optional(),
  knowledge_base: z.string().optional(),
  ask_servers: z.array(z.string()).optional(),
});
export type Defaults = z.infer<typeof defaultsSchema>;
