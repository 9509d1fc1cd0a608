import {
  type HttpMethod,
  isJsonObject,
  type JsonObject,
  type Operation,
  PATH_PARAMETER,
  type RequestBody,
  type WrittenOperation,
} from '@gearbox/contracts';
import { wrappedInputSchema } from '@gearbox/graph';
import { fileFields } from './file-fields';

const MEDIA_TYPES = {
  json: 'application/json',
  form: 'application/x-www-form-urlencoded',
  multipart: 'multipart/form-data',
};
export const PATH_VALUE: JsonObject = { type: ['string', 'number', 'boolean'] };

export const pathParametersOf = (path: string): string[] => [
  ...new Set([...path.matchAll(PATH_PARAMETER)].map(([, name]) => name as string)),
];

/** The body of an operation that describes none. */
export const plainBody = (method: HttpMethod): RequestBody | undefined =>
  ['POST', 'PUT', 'PATCH'].includes(method)
    ? { encoding: 'json', mediaType: MEDIA_TYPES.json, isOptional: true }
    : undefined;

/** One entry of `operations`. */
export function writtenOperation(name: string, written: WrittenOperation): Operation {
  const { path, encoding, input_schema: given = {} } = written;
  const method = written.method.toUpperCase() as HttpMethod;
  const isList = given.type === 'array';
  const schema = (isList && wrappedInputSchema(given, 'body')) || given;
  const inPath = pathParametersOf(path);
  const named = Array.isArray(schema.required) ? (schema.required as string[]) : [];
  const required = [...new Set([...inPath, ...named])];
  const properties = {
    ...Object.fromEntries(required.map((field) => [field, inPath.includes(field) ? PATH_VALUE : {}])),
    ...(isJsonObject(schema.properties) && schema.properties),
  };
  const body = encoding
    ? { encoding, mediaType: MEDIA_TYPES[encoding], files: fileFields(properties) }
    : plainBody(method);
  // A node without `arguments` sends only the properties that are listed, which would leave this body empty.
  const isOpen = body && named.length === 0 && schema.properties === undefined;
  return {
    name,
    description: written.description ?? `${method} ${path}`,
    method,
    path,
    parameters: inPath.map((parameter) => ({ name: parameter, in: 'path' })),
    body: body?.encoding === 'json' && isList ? { ...body, argument: 'body' } : body,
    input_schema: { type: 'object', ...schema, ...(!isOpen && { properties }), required },
  };
}
