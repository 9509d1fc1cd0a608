import { httpUrlSchema, jsonObjectSchema } from '@gearbox/contracts';
import { z } from 'zod';
import { modelNameSchema, partsOf, unsupported } from '../face';

const cacheable = { cache_control: z.object({}).nullish() };
const text = z.object({ type: z.literal('text'), text: z.string(), ...cacheable });
const image = z.object({
  type: z.literal('image'),
  source: z.discriminatedUnion('type', [
    z.object({ type: z.literal('base64'), media_type: z.string().regex(/^image\/[\w.+-]+$/), data: z.string() }),
    z.object({ type: z.literal('url'), url: httpUrlSchema }),
  ]),
  ...cacheable,
});
const document = z.object({
  type: z.literal('document'),
  title: z.string().nullish(),
  source: z.discriminatedUnion('type', [
    z.object({ type: z.literal(['base64', 'text']), data: z.string() }),
    z.object({ type: z.literal('url'), url: httpUrlSchema }),
    z.object({ type: z.literal('file'), file_id: z.string() }),
  ]),
  ...cacheable,
});
const content = z.discriminatedUnion('type', [text, image, document]);
const toolResult = z.object({
  type: z.literal('tool_result'),
  tool_use_id: z.string(),
  content: partsOf(content).nullish(),
  is_error: z.boolean().nullish(),
  ...cacheable,
});
const toolUse = z.object({
  type: z.literal('tool_use'),
  id: z.string().min(1),
  name: z.string().min(1),
  input: jsonObjectSchema,
  ...cacheable,
});
const thinking = z.object({ type: z.literal(['thinking', 'redacted_thinking']), ...cacheable });

const message = z.discriminatedUnion('role', [
  z.object({ role: z.literal('system'), content: partsOf(text) }),
  z.object({
    role: z.literal('user'),
    content: partsOf(z.discriminatedUnion('type', [text, image, document, toolResult])),
  }),
  z.object({ role: z.literal('assistant'), content: partsOf(z.discriminatedUnion('type', [text, toolUse, thinking])) }),
]);

const tool = z.object({
  type: z.literal('custom', 'only your own tools are supported').nullish(),
  name: z.string().min(1),
  description: z.string().nullish(),
  input_schema: jsonObjectSchema,
  strict: z.boolean().nullish(),
  input_examples: z.array(jsonObjectSchema).nullish(),
  defer_loading: z.literal(false, 'this is not supported').nullish(),
  ...cacheable,
});

const serial = { disable_parallel_tool_use: z.boolean().nullish() };
const display = { display: z.string().nullish() };
// These concern Anthropic's own accounts and machines, and change nothing in an answer.
const ignored = z.unknown().optional();

export const messageRequestSchema = z.strictObject({
  model: modelNameSchema,
  max_tokens: z.number().int().positive(),
  messages: z.array(message).min(1),
  system: partsOf(text).nullish(),
  stream: z.boolean().nullish(),
  tools: z.array(tool).nullish(),
  tool_choice: z
    .discriminatedUnion('type', [
      z.object({ type: z.literal(['auto', 'any', 'none']), ...serial }),
      z.object({ type: z.literal('tool'), name: z.string(), ...serial }),
    ])
    .nullish(),
  thinking: z
    .discriminatedUnion('type', [
      z.object({ type: z.literal(['adaptive', 'disabled']), ...display }),
      z.object({ type: z.literal('enabled'), budget_tokens: z.number().int().positive(), ...display }),
    ])
    .nullish(),
  output_config: z
    .strictObject({
      effort: z.string().nullish(),
      format: z.object({ type: z.literal('json_schema'), schema: jsonObjectSchema }).nullish(),
    })
    .nullish(),
  stop_sequences: z.array(z.string()).nullish(),
  temperature: z.number().min(0).max(1).nullish(),
  top_p: z.number().min(0).max(1).nullish(),
  ...cacheable,
  top_k: unsupported(),
  container: unsupported(),
  context_management: unsupported(),
  inference_geo: unsupported(),
  mcp_servers: unsupported('; give the tools to an app'),
  thread: unsupported('; send the whole conversation, as a tool runner does with "thread: false"'),
  metadata: z.object({ user_id: z.unknown().optional().describe("Becomes the run's user") }).nullish(),
  service_tier: ignored,
  speed: ignored,
});

export type MessageRequest = z.infer<typeof messageRequestSchema>;
export type ContentBlock = z.infer<typeof content>;
