import {
  type Api,
  asText,
  GearboxError,
  isJsonObject,
  type Json,
  type JsonObject,
  LIMITS,
  type Operation,
  type Parameter,
  PATH_PARAMETER,
  type RequestBody,
  type StoredFile,
  stringifyJson,
} from '@gearbox/contracts';
import { inlineFileAt, isDataUrl } from '@gearbox/platform';
import { FormData } from 'undici';

const SEPARATORS = new Map(Object.entries({ spaceDelimited: ' ', pipeDelimited: '|', tabDelimited: '\t' }));
/** Each item of a list repeats its name, so small arguments could be written out to gigabytes. */
const MOST_CHARACTERS_OF_NAMES = LIMITS.bodyBytes;

export interface RestRequest {
  url: URL;
  headers: Record<string, string>;
  body?: string | Buffer | FormData;
}

/** The stored files among the arguments, by the text that holds the bytes of each. */
export type GivenFiles = ReadonlyMap<string, Pick<StoredFile, 'name' | 'media_type'>>;

type Pair = [name: string, value: string];

const encoded = (text: string): string => encodeURIComponent(text.toWellFormed());
const queryOf = (pairs: Pair[]): string => pairs.map((pair) => pair.map(encoded).join('=')).join('&');

/** A list or an object as the items of OpenAPI's `simple` style. */
function itemsOf(value: Json, explode = false): string[] {
  if (!isJsonObject(value)) return [value].flat().map(asText);
  return Object.entries(value).flatMap(([key, member]) =>
    explode ? `${key}=${asText(member)}` : [key, asText(member)],
  );
}

/** A list repeats its name, or in the style `deepObject` numbers it. An object is `name[key]`, so that no value can set another field. */
function pairsOf(name: string, value: Json, isDeep = false): Pair[] {
  if (value === null) return [];
  if (Array.isArray(value))
    return value.flatMap((item, index) =>
      pairsOf(isDeep || typeof item === 'object' ? `${name}[${index}]` : name, item, isDeep),
    );
  if (!isJsonObject(value)) return [[name, asText(value)]];
  return Object.entries(value).flatMap(([key, member]) => pairsOf(`${name}[${key}]`, member, isDeep));
}

/** About how long the names of a value's pairs are between them. */
function lengthOfNames(value: Json, nameLength = 0): number {
  if (typeof value !== 'object' || value === null) return nameLength;
  const lengths = Array.isArray(value)
    ? value.map((item) => lengthOfNames(item, nameLength))
    : Object.entries(value).map(([key, member]) => lengthOfNames(member, nameLength + key.length + '[]'.length));
  return lengths.reduce((sum, length) => sum + length, 0);
}

const joinedAs = (style: string, value: Json, explode?: boolean): string =>
  itemsOf(value, explode).join(SEPARATORS.get(style) ?? ',');

function queryPairs({ name, style = 'form', explode = style === 'form' }: Parameter, value: Json): Pair[] {
  if (style === 'deepObject') return pairsOf(name, value, true);
  if (!explode) return [[name, joinedAs(style, value)]];
  return isJsonObject(value) ? Object.entries(value).flatMap((field) => pairsOf(...field)) : pairsOf(name, value);
}

function pathText({ name, style = 'simple', explode }: Parameter, value: Json): string {
  const items = itemsOf(value, explode).map(encoded);
  if (style === 'label') return `.${items.join(explode ? '.' : ',')}`;
  if (style === 'matrix') return `;${name}=${items.join(explode ? `;${name}=` : ',')}`;
  const separator = SEPARATORS.get(style);
  return items.join(separator ? encoded(separator) : ',');
}

/** A file reaches a tool as a data URL, or as the base64 that another tool gave. Where the service takes a file, it wants the bytes. */
function fileIn(text: string, given: GivenFiles): { bytes: Buffer; type?: string; name?: string } {
  const stored = given.get(text);
  const inline = stored || isDataUrl(text) ? inlineFileAt(text) : undefined;
  if (!inline && !stored) return { bytes: Buffer.from(text) };
  const type = inline?.head?.split(/[:;]/)[1] ?? stored?.media_type;
  return { bytes: Buffer.from(inline?.base64 ?? text, 'base64'), type, name: stored?.name };
}

function filePartOf(field: string, text: string, given: GivenFiles): File {
  const { bytes, type, name = field } = fileIn(text, given);
  return new File([bytes], name, { type });
}

function multipartOf(fields: [string, Json][], files: string[], given: GivenFiles): FormData {
  const form = new FormData();
  for (const [name, value] of fields)
    for (const item of [value].flat().filter((each) => each !== null)) {
      if (files.includes(name)) form.append(name, filePartOf(name, asText(item), given));
      // A file without a name is how `FormData` gives a field a type.
      else if (isJsonObject(item)) form.append(name, new File([stringifyJson(item)], '', { type: 'application/json' }));
      else form.append(name, asText(item));
    }
  return form;
}

function bodyOf(
  { encoding, mediaType, files = [], joined = {}, deep = [] }: RequestBody,
  value: Json,
  givenFiles: GivenFiles,
): { body: RestRequest['body']; mediaType?: string } {
  if (encoding === 'json') return { body: stringifyJson(value), mediaType };
  if (encoding === 'text') return { body: fileIn(asText(value), givenFiles).bytes, mediaType };
  const fields = Object.entries(value as JsonObject).map(([name, given]): [string, Json] => {
    const isJoined = Object.hasOwn(joined, name) && given !== null && !files.includes(name);
    return [name, isJoined ? joinedAs(joined[name] as string, given) : given];
  });
  if (encoding === 'multipart') return { body: multipartOf(fields, files, givenFiles) };
  return { body: queryOf(fields.flatMap(([name, given]) => pairsOf(name, given, deep.includes(name)))), mediaType };
}

/** Puts each argument in its place. Throws `invalid_arguments` for one that would not stay there. */
export function buildRequest(
  { base_url }: Api,
  operation: Operation,
  args: JsonObject,
  files: GivenFiles = new Map(),
): RestRequest {
  const refusal = (reason: string): GearboxError =>
    new GearboxError('invalid_arguments', `The arguments of "${operation.name}" are wrong: ${reason}.`);
  const { parameters, body } = operation;
  const isJsonBody = body?.encoding === 'json' && body.argument === undefined;
  const asPairs = Object.entries(args).filter(([name]) =>
    isJsonBody ? parameters.some((parameter) => parameter.name === name) : name !== body?.argument,
  );
  if (lengthOfNames(Object.fromEntries(asPairs)) > MOST_CHARACTERS_OF_NAMES)
    throw refusal(`as a query or a form, their names may take ${MOST_CHARACTERS_OF_NAMES} characters`);
  const rest = new Map(Object.entries(args));
  const inPath = new Map<string, string>();
  const query: Pair[] = [];
  const headers: Record<string, string> = {};

  for (const parameter of parameters) {
    const { name } = parameter;
    const given = Object.hasOwn(args, name) ? (args[name] as Json) : null;
    if (!body?.shared?.includes(name)) rest.delete(name);
    if (given === null) continue;
    const value = parameter.isJson ? stringifyJson(given) : given;
    if (parameter.in === 'path') inPath.set(name, pathText(parameter, value));
    else if (parameter.in === 'query') {
      const pairs = queryPairs(parameter, value);
      const intruder = pairs.find(([key]) => key !== name && Object.hasOwn(args, key));
      if (intruder) throw refusal(`"${name}" would set "${intruder[0]}"`);
      for (const pair of pairs) query.push(pair);
    } else {
      const text = joinedAs(parameter.style ?? 'simple', value, parameter.explode);
      if (/[^\t\x20-\x7e]/.test(text)) throw refusal(`"${name}" is a header, so it must be printable ASCII`);
      headers[name.toLowerCase()] = text;
    }
  }

  let sent: ReturnType<typeof bodyOf> | undefined;
  if (body?.argument !== undefined) {
    const value = rest.get(body.argument);
    rest.delete(body.argument);
    if (value !== undefined) sent = bodyOf(body, value, files);
  } else if (body) {
    if (rest.size > 0 || !body.isOptional) sent = bodyOf(body, Object.fromEntries(rest), files);
    rest.clear();
  }
  for (const field of rest) for (const pair of pairsOf(...field)) query.push(pair);
  if (sent?.mediaType) headers['content-type'] = sent.mediaType;

  const fill = (template: string): string =>
    template.replace(PATH_PARAMETER, (_whole, name: string) => {
      const text = inPath.get(name);
      if (!text) throw refusal(`"${name}" is part of the path, so it cannot be empty`);
      return text;
    });
  const [pathTemplate = '', ...queryTemplate] = operation.path.split('?');
  const path = fill(pathTemplate);
  // A URL has no way to escape these: even "%2E%2E" leads up.
  if (/\/(\.|%2e){1,2}(\/|$)/i.test(path)) throw refusal('a part of the path cannot be "." or ".."');
  const url = new URL(base_url);
  url.pathname = url.pathname.replace(/\/$/, '') + path;
  url.search = [url.search.slice(1), fill(queryTemplate.join('?'))].filter(Boolean).join('&');
  const fixed = new Set(url.searchParams.keys());
  const [repeated] = query.find(([name]) => fixed.has(name)) ?? [];
  if (repeated !== undefined) throw refusal(`"${repeated}" is set by the API's definition`);
  url.search = [url.search.slice(1), queryOf(query)].filter(Boolean).join('&');
  return { url, headers, body: sent?.body };
}
