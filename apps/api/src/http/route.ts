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
import { ApiBody, ApiExtension, ApiOperation, ApiParam, ApiQuery, ApiResponse } from '@nestjs/swagger';
import { z } from 'zod';
import { decodeBody, decodeDefinitions } from './body';
import { openApiSchema } from './openapi';
import { readQuery } from './query';
import { ACCESS, type ApiRequest, type RouteRules, rulesOf } from './request';

const METHODS = { GET: Get, POST: Post, PUT: Put, PATCH: Patch, DELETE: Delete };

export interface RouteSpec extends RouteRules {
  summary: string;
  status?: number;
  /** It may give its response under this status too, as after `?wait=` or for a proposal in prod. */
  otherStatus?: number;
  response?: z.ZodType;
}

/** Declares a route, who may call it, and its place in the OpenAPI document. */
export function Route(
  method: keyof typeof METHODS,
  path: string,
  { summary, status = 200, otherStatus, response, ...rules }: RouteSpec,
): MethodDecorator {
  const { query, body } = rules;
  const parameters = Object.entries<z.ZodType>(query?.shape ?? {});
  const statuses = otherStatus ? [status, otherStatus] : [status];
  // Nest's document calls the rest of a URL "path".
  const pathNames = path.replace('*', ':path').match(/(?<=:)\w+/g) ?? [];
  return applyDecorators(
    METHODS[method](path),
    HttpCode(status),
    RouteConfig(rules),
    ApiOperation({ summary, security: rules.access === 'open' ? [] : [{ bearer: [] }] }),
    ApiExtension('x-roles', ACCESS[rules.access]),
    ApiExtension('x-user-token', rules.takesUserToken === true),
    ...statuses.map((status) =>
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
