import type { z } from 'zod';
import { GearboxError } from './errors';

/** Every fault of a value, each with its place. */
export function describeIssues(error: z.ZodError): string {
  return error.issues
    .slice(0, 20)
    .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message))
    .join('; ');
}

export function parseOrRefuse<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new GearboxError('invalid_request', `${what} is not valid. ${describeIssues(parsed.error)}`);
}
