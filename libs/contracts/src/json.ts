import { z } from 'zod';

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

// Request bodies are JSON already, so these do not walk the value a second time.
export const jsonSchema = z.unknown() as z.ZodType<Json>;
export const jsonObjectSchema = z.record(z.string(), jsonSchema) as z.ZodType<JsonObject>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A value as a model or a reader should see it: strings as they are, anything else as JSON. */
export function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value ?? null);
}
