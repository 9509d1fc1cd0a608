import type { JsonObject } from '@gearbox/contracts';
import { z } from 'zod';

const ignored = z.unknown().optional();

/** Fields of OpenAI's requests that concern its own accounts, storage and speed. They change nothing in an answer. */
export const ACCOUNT_FIELDS = {
  user: z.unknown().optional().describe("Becomes the run's user"),
  safety_identifier: ignored,
  metadata: ignored,
  store: ignored,
  service_tier: ignored,
  prompt_cache_key: ignored,
  prompt_cache_options: ignored,
  prompt_cache_retention: ignored,
};

export const isFunction = z.literal('function', 'only function tools are supported');
export const temperatureSchema = z.number().min(0).max(2).nullish();
export const topPSchema = z.number().min(0).max(1).nullish();
export const noLogprobs = z.literal(0, 'this is not supported').nullish();

/** OpenAI has a description beside an answer's schema. Inside the schema it reaches the model of any vendor. */
export function describedSchema({
  schema = { type: 'object' },
  description,
}: {
  schema?: JsonObject;
  description?: string | null;
}): JsonObject {
  if (!description) return schema;
  const own = typeof schema.description === 'string' ? [schema.description] : [];
  return { ...schema, description: [...new Set([description, ...own])].join('\n') };
}
