import {
  asText,
  type HttpMethod,
  isSettableHeader,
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
const LIST_STYLES: Record<string, string> = {
  csv: 'form',
  ssv: 'spaceDelimited',
  tsv: 'tabDelimited',
  pipes: 'pipeDelimited',
};

export interface OperationSource {
  name: string;
  method: HttpMethod;
  path: string;
  pathItem: JsonObject;
  operation: JsonObject;
}

/** Of a form's field, the upgrader keeps neither the values that it may have nor how a list is written. */
function restoreFields(form: JsonObject, fields: JsonObject[]): void {
  const properties = objectOr(objectOr(form.schema).properties);
  const encodings: [string, JsonObject][] = [];
  for (const { name, in: _in, required: _required, type, collectionFormat = 'csv', ...schema } of fields) {
    Object.assign(objectOr(properties[asText(name)]), schema);
    const style = LIST_STYLES[asText(collectionFormat)];
    if (type === 'array' && style) encodings.push([asText(name), { style, explode: false }]);
  }
  form.encoding = Object.fromEntries(encodings);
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
  const post = structuredClone({ parameters, consumes: operation.consumes ?? document.root.consumes });
  const { paths } = upgradeFromTwoToThree({ swagger: '2.0', paths: { '/': { post } } }) as JsonObject;
  const upgraded = objectOr(objectOr(objectOr(paths)['/']).post);
  const fields = parameters.filter((each) => each.in === 'formData');
  const requestBody = objectOr(upgraded.requestBody);
  if (fields.length > 0)
    for (const form of Object.values(objectOr(requestBody.content))) restoreFields(objectOr(form), fields);
  return {
    parameters: listOr(upgraded.parameters).map(objectOr),
    requestBody: { required: fields.some((field) => field.required === true), ...requestBody },
  };
}

/**
 * Throws the reason if it cannot be offered.
 * @param suppliedHeaders those that the definition sets, in lower case
 */
export async function openApiOperation(
  document: OpenApiDocument,
  source: OperationSource,
  suppliedHeaders: string[],
): Promise<Operation> {
  const { name, method, operation } = source;
  // Some documents tell two operations on one path apart by a fragment.
  const path = source.path.split('#')[0] as string;
  if (!path.startsWith('/')) throw new Error('its path does not start with "/"');
  const inputs = await inputsOf(document, source);
  const inPath = pathParametersOf(path);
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
