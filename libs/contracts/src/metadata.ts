import { z } from 'zod';
import { instantOf } from './iso-time';
import { jsonObjectSchema } from './json';
import { stringifyJson } from './json-text';

/** Every chunk of a document carries a copy. */
const MAX_METADATA_CHARACTERS = 4000;
const MAX_CONDITIONS = 32;
const MAX_ALTERNATIVES = 1000;

export const metadataSchema = jsonObjectSchema.refine(
  (metadata) => stringifyJson(metadata).length <= MAX_METADATA_CHARACTERS,
  `use at most ${MAX_METADATA_CHARACTERS} characters of JSON`,
);

const valueSchema = z.union([z.string(), z.number(), z.bigint(), z.boolean()]);
const boundSchema = z.union([
  z.number(),
  z.string().refine((text) => !Number.isNaN(instantOf(text)), 'give a number, or a date such as 2025-01-31'),
]);
const rangeSchema = z
  .strictObject({ gte: boundSchema.optional(), lte: boundSchema.optional() })
  .refine(({ gte, lte }) => (gte ?? lte) !== undefined, 'give gte, lte or both')
  .refine(({ gte, lte }) => typeof (gte ?? lte) === typeof (lte ?? gte), 'give two numbers or two dates');

/** Null is refused: a template that found no value must not widen the search. */
export const whereSchema = z
  .record(z.string(), z.union([...valueSchema.options, z.array(valueSchema).max(MAX_ALTERNATIVES), rangeSchema]))
  .refine((where) => Object.keys(where).length <= MAX_CONDITIONS, `name at most ${MAX_CONDITIONS} fields`);
export type Where = z.infer<typeof whereSchema>;
