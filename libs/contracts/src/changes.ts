import { z } from 'zod';
import { CATALOG_KINDS } from './catalog';
import { isJsonObject, type Json, jsonSchema } from './json';
import { environmentSchema, keySchema } from './keys';
import { listedNameSchema } from './names';

export const canaryPercentSchema = z.coerce.number().positive().max(100);

/**
 * Fields whose absence allows more than any value does. A definition that leaves one out keeps what is stored, and null
 * removes it.
 */
export const KEPT_FIELDS = {
  'mcp-servers': ['tool_whitelist'],
  apis: ['tool_whitelist'],
  settings: ['ask_servers'],
} as const;
export const keptFieldsOf = (kind: string): readonly string[] =>
  (KEPT_FIELDS as Record<string, readonly string[]>)[kind] ?? [];

/** A definition that is to be stored just as it is, with nothing kept from the version before. */
export function withNothingKept(kind: string, body: Json): Json {
  if (!isJsonObject(body)) return body;
  return { ...body, ...Object.fromEntries(keptFieldsOf(kind).map((field) => [field, body[field] ?? null])) };
}

const changeItemSchema = z.strictObject({
  kind: z.enum(CATALOG_KINDS),
  name: listedNameSchema,
  /** Null deletes the object. */
  body: jsonSchema.refine((body) => body !== undefined, 'give a body, or null to delete'),
  /** Apps only: the share of runs, in percent, that the new version gets. */
  canary: canaryPercentSchema.optional(),
  /** Apps only: the new version gets no traffic. */
  draft: z.boolean().optional(),
  /** The version that this item is meant to replace, or `*` for any. */
  if_version: z.union([z.number().int(), z.literal('*')]).optional(),
  /** Confirms that deleting a knowledge base erases its documents. */
  force: z.boolean().optional(),
});
export type ChangeItem = z.infer<typeof changeItemSchema>;
/** As it waits for approval, when a large body is kept elsewhere. */
export type ProposedItem = Omit<ChangeItem, 'body'> & Partial<Pick<ChangeItem, 'body'>>;

export const changeRequestSchema = z.strictObject({
  items: z.array(changeItemSchema).min(1).max(5000),
  dry_run: z.boolean().optional(),
});
export type ChangeRequest = z.infer<typeof changeRequestSchema>;

const copyItemSchema = changeItemSchema.pick({ kind: true, name: true, if_version: true }).extend({
  /** The version that the caller saw in the other environment. */
  version: z.number().int().optional(),
});

export const copyRequestSchema = z.strictObject({
  from: environmentSchema,
  items: z.array(copyItemSchema).min(1).optional(),
  dry_run: z.boolean().optional(),
});
export type CopyRequest = z.infer<typeof copyRequestSchema>;

/** An object of another environment. `refusal` says why the caller cannot copy it. */
export const copyCandidateSchema = copyItemSchema
  .pick({ kind: true, name: true })
  .extend({ refusal: z.string().optional() });
export type CopyCandidate = z.infer<typeof copyCandidateSchema>;

export const restoreRequestSchema = z.strictObject({ version: z.number().int().positive() });

/** `version` is what the caller means to promote, or to take out of service. */
export const releaseActionSchema = restoreRequestSchema.partial();
export type ReleaseAction = z.infer<typeof releaseActionSchema>;

/** What a change does to one object. */
const transitionSchema = z.object({
  kind: z.string(),
  name: z.string(),
  action: z.enum(['created', 'updated', 'deleted', 'unchanged']),
  /** The version that served before; null if there was none. */
  from_version: z.number().nullable(),
  /** The version that serves after; null for a deletion. */
  to_version: z.number().nullable(),
  /** Apps only: where `to_version` serves, and its share of runs. */
  track: z.enum(['stable', 'canary', 'draft']).optional(),
  percent: z.number().optional(),
  /** Apps only: the canary's version, if the change takes it out of service. */
  ends_canary: z.number().optional(),
});
export type Transition = z.infer<typeof transitionSchema>;

const changedItemSchema = transitionSchema.extend({
  version: z.number(),
  /** Against what served before. */
  diff: z.string(),
  /** In a copy, the version in the other environment. */
  source_version: z.number().optional(),
});
export type ChangedItem = z.infer<typeof changedItemSchema>;

export const changeResultSchema = z.object({
  status: z.enum(['applied', 'pending', 'dry_run']),
  change_id: z.string().optional(),
  items: z.array(changedItemSchema),
  warnings: z.array(z.string()),
});
export type ChangeResult = z.infer<typeof changeResultSchema>;

/** The answer to a change of one object. With a `change_id` it waits for approval. */
export const savedSchema = z.object({
  name: z.string(),
  version: z.number(),
  warnings: z.array(z.string()),
  change_id: z.string().optional(),
});
export type Saved = z.infer<typeof savedSchema>;

export const changeSchema = z.object({
  id: z.string(),
  status: z.enum(['pending', 'applied', 'rejected']),
  author: z.string(),
  author_name: z.string().nullable(),
  created_at: z.string(),
  decided_by: z.string().nullable(),
  decided_by_name: z.string().nullable(),
  items: z.array(changedItemSchema),
  /** What its author was told when proposing it. */
  warnings: z.array(z.string()),
});
export type Change = z.infer<typeof changeSchema>;

export const catalogObjectSchema = z.object({
  name: z.string(),
  /** 0 for an app that Gearbox brings. */
  version: z.number(),
  author: z.string().nullable(),
  author_name: z.string().nullable(),
  created_at: z.string().nullable(),
  /** Absent for a secret, and null for a deletion. */
  body: jsonSchema.optional(),
  diff: z.string().optional(),
});
export type CatalogObject = z.infer<typeof catalogObjectSchema>;

export const auditEntrySchema = z.object({
  at: z.string(),
  /** A key's id, "operator" or "gearbox". */
  author: z.string(),
  /** The key's name at the time. */
  author_name: z.string().nullable(),
  action: z.string(),
  objects: z.array(z.string()),
  items: z.array(transitionSchema),
  reason: z.string().optional(),
  /** The proposal that the entry makes, approves or rejects. */
  change_id: z.string().optional(),
  restored_version: z.number().optional(),
  copied_from: z.string().optional(),
  /** The key that was made, changed, rotated or revoked, and for a change what it was before. */
  key: keySchema.optional(),
  key_before: keySchema.optional(),
  /** The run of a test, or of a decision on an approval. Only admins get a decision's comment. */
  run_id: z.string().optional(),
  node: z.string().optional(),
  comment: z.string().optional(),
});
export type AuditEntry = z.infer<typeof auditEntrySchema>;
