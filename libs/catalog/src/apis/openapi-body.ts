import { asText, type Json, type JsonObject, type RequestBody } from '@gearbox/contracts';
import { isDeepStrictEqual } from 'node:util';
import { fileFields } from './file-fields';
import { isOnlyNull, listOr, objectOr, type OpenApiDocument } from './openapi-document';

const MOST_PARTS = 200;

/** In order of preference. */
const ENCODINGS: [RequestBody['encoding'], RegExp][] = [
  ['json', /^application\/json\s*(;|$)/i],
  ['json', /[/+]json\s*(;|$)|^(\*|application)\/\*$/i],
  ['form', /^application\/x-www-form-urlencoded/i],
  ['multipart', /^multipart\/form-data/i],
  ['text', /^text\/[^*]|[/+](xml|(x-)?(yaml|ndjson)|octet-stream)\s*(;|$)/i],
];

export interface Fields {
  properties: JsonObject;
  required: string[];
}

type Seen = Map<JsonObject, Fields | undefined>;
const NO_FIELDS: Fields = { properties: {}, required: [] };

/** A field that several parts describe may fit any of them. The server has the last word. */
function mergedProperties(parts: Fields[]): JsonObject {
  const variants = new Map<string, Json[]>();
  for (const [name, schema] of parts.flatMap(({ properties }) => Object.entries(properties))) {
    const known = variants.get(name) ?? [];
    if (!known.some((other) => isDeepStrictEqual(other, schema))) variants.set(name, [...known, schema]);
  }
  return Object.fromEntries(
    [...variants].map(([name, anyOf]) => [name, anyOf.length > 1 ? { anyOf } : (anyOf[0] as Json)]),
  );
}

/** The fields of an object's schema, with those of its parts and variants. Undefined if it may be something else. */
function fieldsOf(document: OpenApiDocument, written: Json | undefined, seen: Seen = new Map()): Fields | undefined {
  const schema = document.resolve(written);
  if (seen.has(schema)) return seen.get(schema);
  if (seen.size >= MOST_PARTS) return NO_FIELDS;
  // What a schema gives to a part that leads back to it.
  seen.set(schema, NO_FIELDS);
  const fields = mergedFields(document, schema, seen);
  seen.set(schema, fields);
  return fields;
}

function mergedFields(document: OpenApiDocument, schema: JsonObject, seen: Seen): Fields | undefined {
  const {
    items,
    type = items && !schema.properties ? 'array' : 'object',
    properties = {},
    required,
    allOf,
    anyOf,
    oneOf,
  } = schema;
  if (![type].flat().includes('object')) return undefined;
  const own = document.schema({ properties, required: listOr(required) }) as unknown as Fields;
  const partsOf = (schemas: Json[]): (Fields | undefined)[] => [
    ...new Set(schemas.map((part) => fieldsOf(document, part, seen))),
  ];
  const parts = [own, ...partsOf(listOr(allOf))];
  const variants = partsOf([...listOr(anyOf), ...listOr(oneOf)].filter((variant) => !isOnlyNull(variant)));
  if (!parts.every((part) => part !== undefined) || !variants.every((variant) => variant !== undefined))
    return undefined;
  const inEveryVariant = variants[0]?.required.filter((name) => variants.every((each) => each.required.includes(name)));
  return {
    properties: mergedProperties([...parts, ...variants]),
    required: [...new Set([...parts.flatMap((part) => part.required), ...(inEveryVariant ?? [])])],
  };
}

/** As for a parameter, only the style `form` explodes unless it is told to. */
function stylesOfFields(encodings: JsonObject): Pick<RequestBody, 'joined' | 'deep'> {
  const joined: [string, string][] = [];
  const deep: string[] = [];
  for (const [name, written] of Object.entries(encodings)) {
    const { style = 'form', explode = style === 'form' } = objectOr(written);
    if (style === 'deepObject') deep.push(name);
    else if (explode === false) joined.push([name, asText(style)]);
  }
  return { joined: Object.fromEntries(joined), deep: deep.length > 0 ? deep : undefined };
}

/** A document that takes any media type leaves the choice to its schema. */
function sentAs(encoding: RequestBody['encoding'], mediaType: string, isBytes: boolean): RequestBody {
  if (!mediaType.includes('*')) return { encoding, mediaType };
  return isBytes
    ? { encoding: 'text', mediaType: 'application/octet-stream' }
    : { encoding, mediaType: 'application/json' };
}

/** How an operation's body is sent, and the arguments that it adds to the parameters in `taken`. */
export function bodyOf(
  document: OpenApiDocument,
  { content, required: isRequired }: JsonObject,
  taken: string[],
): Fields & { body: RequestBody } {
  const offered = Object.keys(objectOr(content));
  const [choice] = ENCODINGS.flatMap(([encoding, pattern]) =>
    offered.filter((type) => pattern.test(type)).map((type) => ({ encoding, type })),
  );
  if (!choice) throw new Error(`its body is ${offered.join(' or ')}, not JSON, a form or text`);
  const { schema, encoding: ofFields } = objectOr(objectOr(content)[choice.type]);
  const body = sentAs(
    choice.encoding,
    choice.type,
    choice.encoding === 'json' && document.resolve(schema).format === 'binary',
  );
  const { encoding } = body;
  const fields = encoding === 'text' ? undefined : fieldsOf(document, schema);
  if (!fields) {
    if (encoding === 'form' || encoding === 'multipart') throw new Error('its form is not an object');
    const argument = taken.includes('body') ? 'request_body' : 'body';
    return {
      body: { ...body, argument },
      properties: { [argument]: encoding === 'text' ? { type: 'string' } : document.schema(schema) },
      required: isRequired === true ? [argument] : [],
    };
  }
  const sent = Object.entries(fields.properties).filter(([, field]) => !document.isReadOnly(field));
  const properties = Object.fromEntries(sent);
  const shared = taken.filter((name) => Object.hasOwn(properties, name));
  return {
    body: {
      ...body,
      shared,
      files: encoding === 'multipart' ? fileFields(properties, document) : undefined,
      ...(ofFields !== undefined && stylesOfFields(objectOr(ofFields))),
    },
    properties,
    required:
      isRequired === true ? fields.required.filter((name) => !document.isReadOnly(fields.properties[name])) : [],
  };
}
