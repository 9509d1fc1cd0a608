import { type ErrorCode, GearboxError, httpStatusOf, type Problem, stringifyJson } from '@gearbox/contracts';
import { isRedisFull, type Log, StorageError } from '@gearbox/platform';
import { type ArgumentsHost, Catch, type ExceptionFilter, HttpException } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { STATUS_CODES } from 'node:http';
import { rulesOf } from './request';
import { VENDOR_ERRORS } from './vendor-errors';

const FRAMEWORK_CODES: Record<number, ErrorCode> = {
  404: 'not_found',
  413: 'too_large',
  415: 'unsupported_media_type',
};

/** An error as the caller may see it. One that we did not foresee goes to the log instead. */
export function knownError(error: unknown, request: FastifyRequest, log: Log): GearboxError {
  if (error instanceof GearboxError) return error;
  const status =
    error instanceof HttpException ? error.getStatus() : ((error as { statusCode?: number }).statusCode ?? 500);
  // The query may hold a key or a token.
  const route = `${request.method} ${request.url.split('?', 1)[0]}`;
  if (status === 404) return new GearboxError('not_found', `There is no route ${route}.`);
  if (status === 413)
    return new GearboxError('too_large', `The body of ${route} may have ${request.routeOptions.bodyLimit} bytes.`);
  if (status < 500) return new GearboxError(FRAMEWORK_CODES[status] ?? 'bad_request', (error as Error).message);
  log.error({ err: error, route }, 'request failed');
  if (isRedisFull(error))
    return new GearboxError('unavailable', 'Redis is full, so nothing was stored.', { retryAfterMs: 5000 });
  if (error instanceof StorageError)
    return new GearboxError('unavailable', 'Storage is failing. Try again shortly.', { retryAfterMs: 1000 });
  return new GearboxError('internal', 'Gearbox met an unexpected error. Its log has the details.');
}

export function sendProblem(error: unknown, request: FastifyRequest, reply: FastifyReply, log: Log): void {
  const { code, message, options } = knownError(error, request, log);
  if (reply.raw.headersSent) return void reply.raw.destroy();
  const status = httpStatusOf(code);
  if (options.retryAfterMs) reply.header('retry-after', Math.ceil(options.retryAfterMs / 1000));
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  // Closing while the client is still sending would reset the connection before it has read this.
  if (status === 413) reply.removeHeader('connection');
  const problem: Problem = {
    type: 'about:blank',
    title: STATUS_CODES[status] ?? code,
    status,
    code,
    detail: message,
    ...options.extra,
  };
  // A route that we lack may be one of a vendor's, asked for by its client.
  const speaks = request.is404 ? 'openai' : rulesOf(request).speaks;
  if (speaks) Object.assign(problem, VENDOR_ERRORS[speaks]({ code, message }));
  void reply.status(status).type('application/problem+json').send(stringifyJson(problem));
}

@Catch()
export class ProblemFilter implements ExceptionFilter {
  constructor(private readonly log: Log) {}

  catch(error: unknown, host: ArgumentsHost): void {
    sendProblem(error, host.getArgByIndex(0), host.getArgByIndex(1), this.log);
  }
}
