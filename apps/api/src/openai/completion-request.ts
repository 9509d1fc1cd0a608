import { jsonObjectSchema } from '@gearbox/contracts';
import { z } from 'zod';

const textPart = z.object({ type: z.literal('text'), text: z.string() });
const imagePart = z.object({
  type: z.literal('image_url'),
  image_url: z.object({
    url: z.string().regex(/^(https?:\/\/|data:image\/[\w.+-]+;base64,)/, 'use an http(s) URL or a base64 data URL'),
  }),
});
const refusalPart = z.object({ type: z.literal('refusal'), refusal: z.string() });

/** A string is one text part. Unlike a union, this lets a refusal name the part that is wrong. */
const contentOf = <Part extends z.ZodType>(part: Part): z.ZodType<z.infer<Part>[]> =>
  z
    .preprocess((content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content), z.array(part))
    .describe('A string, or a list of parts');

const isFunction = z.literal('function', 'only function tools are supported');
const toolCall = z.object({
  id: z.string().min(1),
  type: isFunction.optional(),
  function: z.object({ name: z.string().min(1), arguments: z.string() }),
});

const message = z.discriminatedUnion('role', [
  z.object({ role: z.literal(['system', 'developer']), content: contentOf(textPart) }),
  z.object({ role: z.literal('user'), content: contentOf(z.discriminatedUnion('type', [textPart, imagePart])) }),
  z.object({
    role: z.literal('assistant'),
    content: contentOf(z.discriminatedUnion('type', [textPart, refusalPart])).nullish(),
    tool_calls: z.array(toolCall).nullish(),
  }),
  z.object({ role: z.literal('tool'), tool_call_id: z.string(), content: contentOf(textPart) }),
]);

const tool = z.object({
  type: isFunction,
  function: z.object({
    name: z.string().min(1),
    description: z.string().nullish(),
    parameters: jsonObjectSchema.nullish(),
  }),
});

const responseFormat = z.discriminatedUnion('type', [
  z.object({ type: z.literal(['text', 'json_object']) }),
  z.object({ type: z.literal('json_schema'), json_schema: z.object({ schema: jsonObjectSchema.optional() }) }),
]);

const tokens = z.number().int().positive().nullish();
const penalty = z.number().min(-2).max(2).nullish();
const unsupported = (advice = ''): z.ZodType => z.null(`this is not supported${advice}`).optional();

/** Clients send many fields that change nothing in the answer, so only those that would are refused. */
export const completionRequestSchema = z.object({
  model: z.string().min(1).max(200),
  messages: z.array(message).min(1),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  tools: z.array(tool).nullish(),
  tool_choice: z
    .union([z.enum(['auto', 'none', 'required']), z.object({ function: z.object({ name: z.string() }) })])
    .nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  response_format: responseFormat.nullish(),
  max_tokens: tokens,
  max_completion_tokens: tokens,
  temperature: z.number().min(0).max(2).nullish(),
  top_p: z.number().min(0).max(1).nullish(),
  stop: z.union([z.string(), z.array(z.string())]).nullish(),
  seed: z.number().int().nullish(),
  presence_penalty: penalty,
  frequency_penalty: penalty,
  reasoning_effort: z.string().nullish(),
  n: z.literal(1, 'only one choice is supported').nullish(),
  logprobs: z.literal(false, 'this is not supported').nullish(),
  logit_bias: z.strictObject({}, 'this is not supported').nullish(),
  audio: unsupported(),
  web_search_options: unsupported(),
  functions: unsupported('; use "tools"'),
});

export type CompletionRequest = z.infer<typeof completionRequestSchema>;
export type CompletionMessage = z.infer<typeof message>;

export function textOf({ content }: CompletionMessage): string {
  return (content ?? [])
    .flatMap((part) => (part.type === 'image_url' ? [] : part.type === 'text' ? part.text : part.refusal))
    .join('\n');
}
