import { z } from 'zod';
import { authSchema, headersSchema } from './auth';
import { toolSourceFields } from './catalog';
import { type JsonObject, jsonObjectSchema } from './json';
import { httpUrlSchema, nameSchema } from './names';
import type { DiscoveredTool } from './discovered-tool';

export const HTTP_METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'] as const;
export type HttpMethod = (typeof HTTP_METHODS)[number];

/** A `{name}` in an operation's path. */
export const PATH_PARAMETER = /\{([^{}]+)\}/g;

const operationSchema = z
  .strictObject({
    method: z.enum(HTTP_METHODS.flatMap((method) => [method, method.toLowerCase() as Lowercase<HttpMethod>])),
    path: z.string().regex(/^\/[^{}#]*(\{[^{}#]+\}[^{}#]*)*$/, 'write a path such as /orders/{id}'),
    description: z.string().optional(),
    input_schema: jsonObjectSchema.optional(),
    /** How the body is written. */
    encoding: z.enum(['json', 'form', 'multipart']).optional(),
  })
  .refine(({ method, encoding }) => !encoding || !/^(GET|HEAD)$/i.test(method), 'GET and HEAD have no body to encode');
export type WrittenOperation = z.infer<typeof operationSchema>;

export const apiSchema = z
  .strictObject({
    base_url: httpUrlSchema.optional(),
    auth: authSchema.optional(),
    headers: headersSchema.optional(),
    operations: z.record(nameSchema, operationSchema).optional(),
    openapi: z.union([jsonObjectSchema, z.string()]).optional(),
    ...toolSourceFields,
  })
  .refine(
    ({ base_url, operations, openapi }) => (operations ? base_url && openapi === undefined : openapi !== undefined),
    'an API takes either "operations" with "base_url", or "openapi"',
  );
export type ApiDefinition = z.infer<typeof apiSchema>;

/** An argument that has a place outside the body. `style` and `explode` are OpenAPI's. */
export interface Parameter {
  name: string;
  in: 'path' | 'query' | 'header';
  style?: string;
  explode?: boolean;
  /** The value is sent as JSON text. */
  isJson?: boolean;
}

export interface RequestBody {
  encoding: 'json' | 'form' | 'multipart' | 'text';
  mediaType: string;
  /** The one argument that is the body, when that is no object. */
  argument?: string;
  /** Parameters that the body has as fields too. */
  shared?: string[];
  /** The fields that are sent as files. */
  files?: string[];
  /** The fields of a form whose items are sent as one value, with the `style` that names their separator. */
  joined?: Record<string, string>;
  /** The fields of a form that have the style `deepObject`. */
  deep?: string[];
  /** It is left out when no argument is left for it. */
  isOptional?: boolean;
}

export interface Operation {
  name: string;
  description: string;
  method: HttpMethod;
  path: string;
  parameters: Parameter[];
  /** When absent, the arguments that are no parameters go to the query. */
  body?: RequestBody;
  input_schema: JsonObject;
}

/** An API as it is called. */
export type Api = Omit<ApiDefinition, 'base_url' | 'operations' | 'openapi'> & {
  base_url: string;
  operations: ReadonlyMap<string, Operation>;
};

export function toolOf({ name, description, input_schema, method }: Operation): DiscoveredTool {
  const idempotent = method !== 'POST' && method !== 'PATCH';
  return { name, description, input_schema, idempotent, read_only: method === 'GET' || method === 'HEAD' || undefined };
}
