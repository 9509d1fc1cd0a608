import { z } from 'zod';
import type { JsonObject } from './json';

const HTTP_STATUS = {
  bad_request: 400,
  context_length_exceeded: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  release_blocked: 409,
  precondition_failed: 412,
  too_large: 413,
  unsupported_media_type: 415,
  invalid_request: 422,
  invalid_graph: 422,
  invalid_arguments: 422,
  invalid_expression: 422,
  invalid_code: 422,
  code_failed: 422,
  invalid_document: 422,
  unknown_model: 422,
  unknown_tool: 422,
  ambiguous_default: 422,
  address_refused: 422,
  limit_exceeded: 422,
  rejected: 422,
  case_failed: 422,
  cancelled: 409,
  budget_exceeded: 402,
  rate_limited: 429,
  internal: 500,
  worker_crashed: 500,
  incompatible_state: 500,
  model_failed: 502,
  tool_failed: 502,
  search_failed: 502,
  outcome_unknown: 502,
  unavailable: 503,
  timeout: 504,
} as const;

export type ErrorCode = keyof typeof HTTP_STATUS;
export const errorCodeSchema = z.enum(Object.keys(HTTP_STATUS) as [ErrorCode]);
export const httpStatusOf = (code: ErrorCode): number => HTTP_STATUS[code];

export interface GearboxErrorOptions {
  /** The fault may pass, so another attempt can help. */
  passing?: boolean;
  retryAfterMs?: number;
  /** The request that failed may have been carried out all the same. */
  mayHaveRun?: boolean;
  /** More members for the problem document. */
  extra?: JsonObject;
  cause?: unknown;
}

/** A failure whose message is safe and useful to show to the caller. */
export class GearboxError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly options: GearboxErrorOptions = {},
  ) {
    super(message, { cause: options.cause });
  }
}

/** Waiting is not failing: the step gives up its slot and runs again later, without spending a retry. */
export class Postponed extends Error {
  constructor(
    readonly delayMs: number,
    reason: string,
    /** It waits for a rate limit, which does not spend its run's time. */
    readonly isThrottled = false,
  ) {
    super(reason);
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const isNotFound = (error: unknown): boolean => error instanceof GearboxError && error.code === 'not_found';

/** `path` leads to the field, from the top of the body or of the definition. */
const fieldFaultSchema = z.object({ path: z.array(z.union([z.string(), z.number()])), message: z.string() });
export type FieldFault = z.infer<typeof fieldFaultSchema>;

export const problemSchema = z.looseObject({
  type: z.string(),
  title: z.string(),
  status: z.number(),
  code: errorCodeSchema,
  detail: z.string(),
  fields: z.array(fieldFaultSchema).optional(),
});
export type Problem = z.infer<typeof problemSchema>;
