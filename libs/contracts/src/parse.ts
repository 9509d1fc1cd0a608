import type { z } from 'zod';
import { GearboxError } from './errors';

type Issue = z.core.$ZodIssue;

/** Of a union, the faults under the alternative that the value has the type of. */
function explained(issue: Issue): Pick<Issue, 'path' | 'message'>[] {
  if (issue.code !== 'invalid_union' || issue.errors.length === 0) return [issue];
  const typeWanted = ([first]: Issue[]): string | undefined =>
    first?.code === 'invalid_type' && first.path.length === 0 ? first.expected : undefined;
  const closest = issue.errors.find((issues) => !typeWanted(issues));
  if (closest)
    return closest.flatMap(explained).map(({ path, message }) => ({ path: [...issue.path, ...path], message }));
  return [{ path: issue.path, message: `Invalid input: expected ${issue.errors.map(typeWanted).join(' or ')}` }];
}

/** Every fault of a value, each with its place. */
export function describeIssues(error: z.ZodError): string {
  return error.issues
    .slice(0, 20)
    .flatMap(explained)
    .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message))
    .join('; ');
}

export function parseOrRefuse<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new GearboxError('invalid_request', `${what} is not valid. ${describeIssues(parsed.error)}`);
}
