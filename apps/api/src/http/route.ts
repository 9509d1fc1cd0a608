import { parseOrRefuse, problemSchema } from '@gearbox/contracts';
import { endOfTurn } from '@gearbox/platform';
import {
  applyDecorators,
  createParamDecorator,
  Delete,
  type ExecutionContext,
  Get,
  HttpCode,
  Patch,
  Post,
  Put,
} from '@nestjs/common';
import { RouteConfig } from '@nestjs/platform-fastify';
import { ApiBody, ApiExtension, ApiHeader, ApiOperation, ApiParam, ApiQuery, ApiResponse } from '@nestjs/swagger';
import { z } from 'zod';
import { decodeBody, decodeDefinitions } from './body';
import { openApiSchema } from './openapi';
import { readQuery } from './query';
import { ACCESS, type ApiRequest, type RouteRules, rulesOf } from './request';

const METHODS = { GET: Get, POST: Post, PUT: Put, PATCH: Patch, DELETE: Delete };
const HEADERS = {
  'Gearbox-Workspace': "Where the operator's key acts",
  'Gearbox-Environment': "Where the operator's key acts",
  'Idempotency-Key': 'A request that repeats it takes effect once',
  'If-Match': 'The version that must be serving, such as "3", or * for any',
  'Last-Event-ID': 'The id of the last event that was received',
};
const PLACE_HEADERS = ['Gearbox-Workspace', 'Gearbox-Environment'] as const;

export interface RouteSpec extends RouteRules {
  summary: string;
  status?: number;
  /** In prod it answers 202, with a proposal. */
  mayPropose?: boolean;
  /** The optional headers that it reads, besides those that say where to act. */
  headers?: readonly (keyof typeof HEADERS)[];
  response?: z.ZodType;
}

/** Declares a route, who may call it, and its place in the OpenAPI document. */
export function Route(
  method: keyof typeof METHODS,
  path: string,
  { summary, status = 200, mayPropose, headers = [], response, ...rules }: RouteSpec,
): MethodDecorator {
  const { query, body } = rules;
  const parameters = Object.entries<z.ZodType>(query?.shape ?? {});
  // A run that comes to rest within `?wait=` is answered with 200.
  const statuses = new Set([status, ...(query?.shape.wait ? [200] : []), ...(mayPropose ? [202] : [])]);
  // Nest's document calls the rest of a URL "path".
  const pathNames = path.replace('*', ':path').match(/(?<=:)\w+/g) ?? [];
  return applyDecorators(
    METHODS[method](path),
    HttpCode(status),
    RouteConfig(rules),
    ApiOperation({ summary, security: rules.access === 'open' ? [] : [{ bearer: [] }] }),
    ApiExtension('x-roles', ACCESS[rules.access]),
    ApiExtension('x-user-token', rules.takesUserToken === true),
    ...[...statuses].map((status) =>
      ApiResponse({ status, description: summary, schema: response && openApiSchema(response) }),
    ),
    ApiResponse({
      status: 'default',
      description: 'A problem document',
      content: { 'application/problem+json': { schema: openApiSchema(problemSchema) } },
    }),
    ...pathNames.map((name) => ApiParam({ name, type: String })),
    ...parameters.map(([name, schema]) =>
      ApiQuery({ name, required: !schema.safeParse(undefined).success, schema: openApiSchema(schema) }),
    ),
    ...[...(rules.access === 'open' ? [] : PLACE_HEADERS), ...headers].map((name) =>
      ApiHeader({ name, description: HEADERS[name], required: false }),
    ),
    ...(body ? [ApiBody({ schema: openApiSchema(body) })] : []),
  );
}

export const listOf = (item: z.ZodType): z.ZodType => z.object({ items: z.array(item), next: z.string().nullable() });

const requestOf = (context: ExecutionContext): ApiRequest => context.getArgByIndex(0);
const fromRequest = (read: (request: ApiRequest) => unknown): ParameterDecorator =>
  createParamDecorator((_data, context: ExecutionContext) => read(requestOf(context)))();

export const Who = (): ParameterDecorator => fromRequest(({ caller }) => caller);

/** The body, checked against the route's `body`. None at all reads as `{}`. */
export const Input = (): ParameterDecorator =>
  fromRequest(async (request) => {
    // So that the requests which came together are worked on together.
    await endOfTurn();
    const { body = z.unknown(), takesYaml } = rulesOf(request);
    return parseOrRefuse(body, takesYaml ? await decodeDefinitions(request) : decodeBody(request), 'The body');
  });

/** The query, checked against the route's `query`. */
export const Filter = (): ParameterDecorator => fromRequest(readQuery);
