import {
  asText,
  type HttpMethod,
  isSettableHeader,
  type Json,
  type JsonObject,
  type Operation,
  type Parameter,
} from '@gearbox/contracts';
import { bodyOf } from './openapi-body';
import { listOr, objectOr, type OpenApiDocument } from './openapi-document';
import { PATH_VALUE, pathParametersOf, plainBody } from './written-operation';

const MOST_DESCRIPTION_CHARACTERS = 1000;
/** OpenAPI ignores parameters with the first two names, and Gearbox sends the others. */
const OWN_HEADERS = ['accept', 'authorization', 'idempotency-key', 'traceparent'];
/** Swagger 2's `collectionFormat`s that make one value of a list. */
const LIST_STYLES = new Map<Json, string>([
  ['csv', 'form'],
  ['ssv', 'spaceDelimited'],
  ['tsv', 'tabDelimited'],
  ['pipes', 'pipeDelimited'],
]);
const FORM_TYPES = ['multipart/form-data', 'application/x-www-form-urlencoded'];

export interface OperationSource {
  name: string;
  method: HttpMethod;
  path: string;
  pathItem: JsonObject;
  operation: JsonObject;
}

/** The upgrader loses a list's separator in a form, and in other places all but the usual ones. */
function listStyleOf({ type, collectionFormat = 'csv' }: JsonObject): JsonObject {
  const style = type === 'array' ? LIST_STYLES.get(collectionFormat) : undefined;
  return style ? { style, explode: false } : {};
}

function schemaOfField(field: JsonObject): JsonObject {
  if (field.type === 'file') return { ...field, type: 'string', format: 'binary' };
  return field.items === undefined ? field : { ...field, items: schemaOfField(objectOr(field.items)) };
}

/** The upgrader's own form keeps little more of a field than its type. */
function formOf(fields: JsonObject[]): JsonObject {
  const byName = (valueOf: (field: JsonObject) => JsonObject): JsonObject =>
    Object.fromEntries(fields.map((field) => [asText(field.name), valueOf(field)]));
  const required = fields.filter((field) => field.required === true).map(({ name }) => asText(name));
  return { schema: { type: 'object', properties: byName(schemaOfField), required }, encoding: byName(listStyleOf) };
}

/** An operation's parameters and body in the terms of OpenAPI 3. Its own parameters replace those of its path. */
async function inputsOf(
  document: OpenApiDocument,
  { pathItem, operation }: OperationSource,
): Promise<{ parameters: JsonObject[]; requestBody: JsonObject }> {
  const listed = [...listOr(pathItem.parameters), ...listOr(operation.parameters)].map((each) =>
    document.resolve(each),
  );
  const parameters = [...new Map(listed.map((each) => [`${asText(each.in)} ${asText(each.name)}`, each])).values()];
  if (document.root.swagger === undefined) return { parameters, requestBody: document.resolve(operation.requestBody) };

  // One operation at a time, since the library changes what it is given and throws at the first fault.
  const { upgradeFromTwoToThree } = await import('@scalar/openapi-upgrader/2.0-to-3.0');
  const post = structuredClone({
    parameters: parameters.map((each) => ({ ...each, ...listStyleOf(each) })),
    consumes: operation.consumes ?? document.root.consumes,
  });
  const { paths } = upgradeFromTwoToThree({ swagger: '2.0', paths: { '/': { post } } }) as JsonObject;
  const upgraded = objectOr(objectOr(objectOr(paths)['/']).post);
  const fields = parameters.filter((each) => each.in === 'formData' && each.name);
  const requestBody = objectOr(upgraded.requestBody);
  const content = objectOr(requestBody.content);
  for (const type of FORM_TYPES) if (fields.length > 0 && content[type]) content[type] = formOf(fields);
  return {
    parameters: listOr(upgraded.parameters).map(objectOr),
    requestBody: { required: fields.some((field) => field.required === true), ...requestBody },
  };
}

const queryNamesOf = (address: string): string[] => [...new URLSearchParams(/\?(.*)/.exec(address)?.[1]).keys()];

/**
 * Throws the reason if it cannot be offered.
 * @param suppliedHeaders those that the definition sets, in lower case
 */
export async function openApiOperation(
  document: OpenApiDocument,
  source: OperationSource,
  baseUrl: string,
  suppliedHeaders: string[],
): Promise<Operation> {
  const { name, method, operation } = source;
  // Some documents tell two operations on one path apart by a fragment.
  const path = source.path.split('#')[0] as string;
  if (!path.startsWith('/')) throw new Error('its path does not start with "/"');
  const inputs = await inputsOf(document, source);
  const inPath = pathParametersOf(path);
  const suppliedQuery = [baseUrl, path].flatMap(queryNamesOf);
  const parameters: Parameter[] = [];
  const properties = new Map<string, JsonObject>();
  const required = [...inPath];

  for (const written of inputs.parameters) {
    const { name: field, in: place, style, explode, description } = written;
    if (typeof field !== 'string') throw new Error('one of its parameters has no name');
    if (place !== 'path' && place !== 'query' && place !== 'header') {
      const isSupplied = place === 'cookie' && suppliedHeaders.includes('cookie');
      if (written.required === true && !isSupplied) throw new Error(`it needs "${field}" in ${asText(place)}`);
      continue;
    }
    const isTaken = [...OWN_HEADERS, ...suppliedHeaders].includes(field.toLowerCase()) || !isSettableHeader(field);
    if ((place === 'header' && isTaken) || (place === 'path' && !inPath.includes(field))) continue;
    if (place === 'query' && suppliedQuery.includes(field)) continue;
    const [media] = Object.values(objectOr(written.content)).map(objectOr);
    parameters.push({ name: field, in: place, style, explode, isJson: media && true } as Parameter);
    const schema = document.schema((media ?? written).schema);
    properties.set(field, typeof description === 'string' ? { ...schema, description } : schema);
    if (written.required === true) required.push(field);
  }
  for (const field of inPath.filter(
    (each) => !parameters.some((known) => known.in === 'path' && known.name === each),
  )) {
    parameters.push({ name: field, in: 'path' });
    properties.set(field, PATH_VALUE);
  }

  const hasBody = Object.keys(objectOr(inputs.requestBody.content)).length > 0 && method !== 'GET' && method !== 'HEAD';
  const described = hasBody ? bodyOf(document, inputs.requestBody, [...properties.keys()]) : undefined;
  const words = new Set([operation.summary, operation.description].filter((text) => typeof text === 'string'));
  return {
    name,
    description:
      [...words].join('\n').trim().slice(0, MOST_DESCRIPTION_CHARACTERS).toWellFormed() || `${method} ${path}`,
    method,
    path,
    parameters,
    body: described?.body ?? plainBody(method),
    input_schema: {
      type: 'object',
      properties: { ...described?.properties, ...Object.fromEntries(properties) },
      required: [...new Set([...required, ...(described?.required ?? [])])],
    },
  };
}
