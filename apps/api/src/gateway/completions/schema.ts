import { jsonObjectSchema } from '@gearbox/contracts';
import { z } from 'zod';
import { imageDetailSchema, imageUrlSchema, modelNameSchema, partsOf, tokensSchema, unsupported } from '../face';
import { fileFieldsSchema } from '../file-part';
import { ACCOUNT_FIELDS, isFunction, noLogprobs, temperatureSchema, topPSchema } from '../openai-fields';

const textPart = z.object({ type: z.literal('text'), text: z.string() });
const imagePart = z.object({
  type: z.literal('image_url'),
  image_url: z.object({ url: imageUrlSchema, detail: imageDetailSchema }),
});
const filePart = z.object({ type: z.literal('file'), file: fileFieldsSchema });
const refusalPart = z.object({ type: z.literal('refusal'), refusal: z.string() });

const toolCall = z.object({
  id: z.string().min(1),
  type: isFunction.optional(),
  function: z.object({ name: z.string().min(1), arguments: z.string() }),
});

const speaker = z.string().nullish();
const message = z.discriminatedUnion('role', [
  z.object({ role: z.literal(['system', 'developer']), name: speaker, content: partsOf(textPart) }),
  z.object({
    role: z.literal('user'),
    name: speaker,
    content: partsOf(z.discriminatedUnion('type', [textPart, imagePart, filePart])),
  }),
  z.object({
    role: z.literal('assistant'),
    name: speaker,
    content: partsOf(z.discriminatedUnion('type', [textPart, refusalPart])).nullish(),
    tool_calls: z.array(toolCall).nullish(),
  }),
  z.object({ role: z.literal('tool'), tool_call_id: z.string(), content: partsOf(textPart) }),
]);

const tool = z.object({
  type: isFunction,
  function: z.object({
    name: z.string().min(1),
    description: z.string().nullish(),
    parameters: jsonObjectSchema.nullish(),
    strict: z.boolean().nullish(),
  }),
});

const responseFormat = z.discriminatedUnion('type', [
  z.object({ type: z.literal(['text', 'json_object']) }),
  z.object({
    type: z.literal('json_schema'),
    json_schema: z.object({ schema: jsonObjectSchema.optional(), description: z.string().nullish() }),
  }),
]);

const penalty = z.number().min(-2).max(2).nullish();

/** Fields that it does not know are kept, so that a warning can name them. */
export const completionRequestSchema = z.looseObject({
  model: modelNameSchema,
  messages: z.array(message).min(1),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  tools: z.array(tool).nullish(),
  tool_choice: z
    .union([z.enum(['auto', 'none', 'required']), z.object({ function: z.object({ name: z.string() }) })])
    .nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  response_format: responseFormat.nullish(),
  max_tokens: tokensSchema,
  max_completion_tokens: tokensSchema,
  temperature: temperatureSchema,
  top_p: topPSchema,
  stop: z.union([z.string(), z.array(z.string())]).nullish(),
  seed: z.number().int().nullish(),
  presence_penalty: penalty,
  frequency_penalty: penalty,
  reasoning_effort: z.string().nullish(),
  verbosity: z.string().nullish(),
  n: z.literal(1, 'only one choice is supported').nullish(),
  logprobs: z.literal(false, 'this is not supported').nullish(),
  logit_bias: z.strictObject({}, 'this is not supported').nullish(),
  top_logprobs: noLogprobs,
  modalities: z.array(z.literal('text', 'only text is supported')).nullish(),
  audio: unsupported(),
  web_search_options: unsupported(),
  functions: unsupported('; use "tools"'),
  function_call: unsupported('; use "tool_choice"'),
  // It only makes the same answer come sooner.
  prediction: z.unknown().optional(),
  ...ACCOUNT_FIELDS,
});

export type CompletionRequest = z.infer<typeof completionRequestSchema>;
export type CompletionMessage = z.infer<typeof message>;

export const unknownFieldsOf = (body: CompletionRequest): string[] =>
  Object.keys(body).filter((name) => body[name] !== null && !Object.hasOwn(completionRequestSchema.shape, name));
