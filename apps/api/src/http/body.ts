import { GearboxError, type Json, LIMITS, messageOf, parseJson, stringifyJson, nestsTooDeep } from '@gearbox/contracts';
import { readYaml } from '@gearbox/platform';
import type { FastifyInstance } from 'fastify';
import { type ApiRequest, mediaTypeOf, type RouteRules } from './request';

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Every body arrives as bytes, and its route says what they are. Answers keep long integers, as bodies do. */
export function acceptBodies(server: FastifyInstance): void {
  server.setReplySerializer((payload) => stringifyJson(payload));
  server.removeAllContentTypeParsers();
  server.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, bytes, done) => done(null, bytes));
  server.addHook('onRoute', (route) => {
    route.bodyLimit = (route.config as Partial<RouteRules> | undefined)?.bodyBytes ?? LIMITS.bodyBytes;
  });
}

export const isCompressed = ({ headers }: ApiRequest): boolean =>
  /gzip|deflate|br|zstd/i.test(headers['content-encoding'] ?? '');

function assertNotCompressed(request: ApiRequest): void {
  if (isCompressed(request))
    throw new GearboxError('unsupported_media_type', 'The body is compressed. Send it without Content-Encoding.');
}

/** A body that is a file. A wrapped one would be stored with its wrapping, which nothing could read. */
export function fileBody(request: ApiRequest): Buffer {
  assertNotCompressed(request);
  if (mediaTypeOf(request) === 'multipart/form-data')
    throw new GearboxError(
      'unsupported_media_type',
      'Send the file itself as the body, not a form: with curl, --data-binary @FILE.',
    );
  return request.body ?? Buffer.alloc(0);
}

export function bodyText(request: ApiRequest): string {
  try {
    return utf8.decode(request.body);
  } catch {
    assertNotCompressed(request);
    throw new GearboxError('bad_request', 'The body is not UTF-8 text.');
  }
}

const isYaml = (request: ApiRequest): boolean => mediaTypeOf(request).endsWith('yaml');

function refuseAsInvalid(format: string, error: unknown): never {
  if (error instanceof GearboxError) throw error;
  // The parsers quote the text around the fault, which may be a secret.
  const cause = (messageOf(error).split('\n', 1)[0] ?? '').replace(/, (\.\.\.)?".*|:$/, '');
  throw new GearboxError('bad_request', `The body is not valid ${format}: ${cause}`);
}

export function readJson(text: string): Json {
  let value: Json;
  try {
    value = parseJson(text) as Json;
  } catch (error) {
    refuseAsInvalid('JSON', error);
  }
  if (nestsTooDeep(value)) throw new GearboxError('limit_exceeded', `The body may nest ${LIMITS.bodyNesting} deep.`);
  return value;
}

/** A JSON body. None at all reads as `{}`. */
export function decodeBody(request: ApiRequest): Json {
  if (!request.body?.length) return {};
  if (isYaml(request))
    throw new GearboxError('unsupported_media_type', 'Only definitions may be YAML. Send this body as JSON.');
  return readJson(bodyText(request));
}

/** The same for a body that holds definitions, and so may be YAML. */
export async function decodeDefinitions(request: ApiRequest): Promise<Json> {
  if (!request.body?.length || !isYaml(request)) return decodeBody(request);
  if (request.body.length > LIMITS.yamlBytes)
    throw new GearboxError('too_large', `A YAML body may have ${LIMITS.yamlBytes} bytes. Send it as JSON.`);
  const reading = readYaml(request.caller.tenant, bodyText(request));
  const json = await reading.catch((error: unknown) => refuseAsInvalid('YAML', error));
  if (json.length > LIMITS.bodyBytes)
    throw new GearboxError('too_large', `With its aliases written out, a body may have ${LIMITS.bodyBytes} bytes.`);
  return readJson(json) ?? {};
}
