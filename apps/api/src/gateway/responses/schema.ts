import { jsonObjectSchema } from '@gearbox/contracts';
import { z } from 'zod';
import { imageDetailSchema, imageUrlSchema, modelNameSchema, partsOf, tokensSchema, unsupported } from '../face';
import { fileFieldsSchema } from '../file-part';
import { ACCOUNT_FIELDS, isFunction, noLogprobs, temperatureSchema, topPSchema } from '../openai-fields';

const STATELESS = '; send the whole conversation in "input"';

const part = z.discriminatedUnion('type', [
  z.object({ type: z.literal(['input_text', 'output_text']), text: z.string() }),
  z.object({ type: z.literal('refusal'), refusal: z.string() }),
  z.object({ type: z.literal('input_image'), image_url: imageUrlSchema, detail: imageDetailSchema }),
  fileFieldsSchema.extend({ type: z.literal('input_file') }),
]);

const item = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('message'),
    role: z.enum(['system', 'developer', 'user', 'assistant']),
    content: partsOf(part, 'input_text'),
  }),
  z.object({
    type: z.literal('function_call'),
    call_id: z.string().min(1),
    name: z.string().min(1),
    arguments: z.string(),
  }),
  z.object({ type: z.literal('function_call_output'), call_id: z.string(), output: partsOf(part, 'input_text') }),
  z.object({ type: z.literal('reasoning') }),
  z.object({ type: z.literal('item_reference'), id: z.string().max(200) }),
]);

// A message and a reference may each leave out their type.
function withType(given: unknown): unknown {
  if (typeof given !== 'object' || given === null || ('type' in given && given.type)) return given;
  return { ...given, type: 'role' in given ? 'message' : 'item_reference' };
}

const input = z
  .preprocess(
    (given) => (typeof given === 'string' ? [{ role: 'user', content: given }] : given),
    z.array(z.preprocess(withType, item)).min(1),
  )
  .describe('A string, or a list of items');

const tool = z.object({
  type: isFunction,
  name: z.string().min(1),
  description: z.string().nullish(),
  parameters: jsonObjectSchema.nullish(),
  strict: z.boolean().nullish(),
  defer_loading: z.literal(false, 'this is not supported').nullish(),
});

const format = z.discriminatedUnion('type', [
  z.object({ type: z.literal(['text', 'json_object']) }),
  z.looseObject({ type: z.literal('json_schema'), schema: jsonObjectSchema, description: z.string().nullish() }),
]);

export const responseRequestSchema = z.strictObject({
  model: modelNameSchema,
  input,
  instructions: z.string().nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.unknown().optional(),
  tools: z.array(tool).nullish(),
  tool_choice: z
    .union([z.enum(['auto', 'none', 'required']), z.object({ type: isFunction, name: z.string() })])
    .nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  text: z.strictObject({ format: format.nullish(), verbosity: z.string().nullish() }).nullish(),
  reasoning: z.strictObject({ effort: z.string().nullish(), summary: z.string().nullish() }).nullish(),
  max_output_tokens: tokensSchema,
  temperature: temperatureSchema,
  top_p: topPSchema,
  truncation: z.enum(['auto', 'disabled']).nullish(),
  include: z.array(z.literal('reasoning.encrypted_content', 'this is not supported')).nullish(),
  top_logprobs: noLogprobs,
  background: z.literal(false, 'this is not supported; start a run with POST /v1/runs').nullish(),
  previous_response_id: unsupported(STATELESS),
  conversation: unsupported(STATELESS),
  prompt: unsupported(),
  context_management: unsupported(),
  moderation: unsupported(),
  max_tool_calls: unsupported(),
  ...ACCOUNT_FIELDS,
});

export type ResponseRequest = z.infer<typeof responseRequestSchema>;
export type InputItem = z.infer<typeof item>;
export type InputPart = z.infer<typeof part>;
