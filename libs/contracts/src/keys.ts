import { z } from 'zod';

export const ENVIRONMENTS = ['dev', 'staging', 'prod'] as const;
export const ROLES = ['admin', 'runner', 'viewer', 'public'] as const;
export type Role = (typeof ROLES)[number];

export const environmentSchema = z.enum(ENVIRONMENTS);
export const workspaceSchema = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,63}$/, 'use up to 64 letters, digits, "_", "-" and "."');

const originSchema = z.url({
  protocol: /^https?$/,
  hostname: /^[^*]+$/,
  error: 'write each origin in full, such as "https://shop.example", without a wildcard',
});

export const newKeySchema = z.strictObject({
  name: z.string().max(200).optional(),
  workspace: workspaceSchema.optional(),
  environment: environmentSchema.optional(),
  role: z.enum(ROLES),
  apps: z.array(z.string()).optional(),
  groups: z.array(z.string()).optional(),
  origins: z.array(originSchema).optional(),
  rate_limit_per_minute: z.number().int().positive().optional(),
  budget_usd_per_day: z.number().nonnegative().optional(),
  budget_tokens_per_day: z.number().int().nonnegative().optional(),
});
export type NewKey = z.infer<typeof newKeySchema>;

const { shape } = newKeySchema;

/** A field that is absent keeps its value, and null removes it. */
export const keyUpdateSchema = z.strictObject({
  name: shape.name.nullable(),
  apps: shape.apps.nullable(),
  groups: shape.groups.nullable(),
  origins: shape.origins.nullable(),
  rate_limit_per_minute: shape.rate_limit_per_minute.nullable(),
  budget_usd_per_day: shape.budget_usd_per_day.nullable(),
  budget_tokens_per_day: shape.budget_tokens_per_day.nullable(),
});
export type KeyUpdate = z.infer<typeof keyUpdateSchema>;

const LONGEST_GRACE_SECONDS = 30 * 24 * 3600;

export const keyRotationSchema = z.strictObject({
  /** How long the earlier secret goes on working. */
  grace_seconds: z.number().nonnegative().max(LONGEST_GRACE_SECONDS).optional(),
});
export type KeyRotation = z.infer<typeof keyRotationSchema>;

export const rotatedKeySchema = z.object({ id: z.string(), key: z.string() });
export type RotatedKey = z.infer<typeof rotatedKeySchema>;

export const keySchema = newKeySchema
  .required({ workspace: true, environment: true })
  .extend({ id: z.string(), created_at: z.string() });
export type Key = z.infer<typeof keySchema>;

export const identitySchema = keySchema
  .pick({ id: true, role: true, workspace: true })
  .extend({ environment: z.string(), operator: z.boolean(), public_url: z.string().optional() });
export type Identity = z.infer<typeof identitySchema>;
