import {
  addExclusiveBounds,
  asText,
  type ChatRequest,
  isJsonObject,
  type Json,
  type JsonObject,
  mapSchemas,
  stringifyJson,
} from '@gearbox/contracts';
import type { OptionalFields } from './optional-fields';

const COMBINERS = ['allOf', 'anyOf', 'oneOf'];
// Left out of a tool's root: OpenAI or Anthropic refuses each of them there.
const NOT_AT_ROOT = new Set([...COMBINERS, 'enum', 'const', 'not', '$ref', '$schema']);
const STRICT_KEYWORDS = new Set(
  'type title description properties required additionalProperties items enum anyOf $defs'.split(' '),
);

const objectsIn = (value: Json | undefined): JsonObject[] => (Array.isArray(value) ? value.filter(isJsonObject) : []);
export const membersOf = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {});
const requiredOf = ({ required }: JsonObject): Json[] => (Array.isArray(required) ? required : []);

function followReference(schema: JsonObject, root: JsonObject): JsonObject {
  const [, group, name] =
    (typeof schema.$ref === 'string' && /^#\/(\$defs|definitions)\/(.+)$/.exec(schema.$ref)) || [];
  return group && name ? { ...membersOf(membersOf(root[group])[name]), ...schema } : schema;
}

/**
 * A tool's schema with the plain object root that vendors insist on. Alternatives at the root become one object that
 * has the properties of them all; the arguments are still checked against the original. `$defs` and nested `$ref`s stay.
 */
export function withObjectRoot(original: JsonObject): JsonObject {
  const schema = followReference(original, original);
  const branchesOf = (keyword: string): JsonObject[] =>
    objectsIn(schema[keyword]).map((branch) => followReference(branch, original));
  const variants = new Map<string, Map<string, Json>>();
  for (const branch of [schema, ...COMBINERS.flatMap(branchesOf)]) {
    for (const [name, property] of Object.entries(membersOf(branch.properties))) {
      variants.set(name, (variants.get(name) ?? new Map<string, Json>()).set(stringifyJson(property), property));
    }
  }
  const properties = [...variants].map(([name, forms]): [string, Json] => {
    const anyOf = [...forms.values()];
    return [name, anyOf.length === 1 ? (anyOf[0] as Json) : { anyOf }];
  });
  const required = [...new Set([schema, ...branchesOf('allOf')].flatMap(requiredOf))];
  return {
    ...Object.fromEntries(Object.entries(schema).filter(([keyword]) => !NOT_AT_ROOT.has(keyword))),
    type: 'object',
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
  };
}

function everySubschema(schema: JsonObject, holds: (schema: JsonObject) => boolean): boolean {
  const children = [
    ...[schema.properties, schema.$defs].flatMap((group) => Object.values(membersOf(group))),
    ...[schema.items, ...COMBINERS.map((keyword) => schema[keyword])].flatMap((child) => child ?? []),
  ];
  return holds(schema) && children.every((child) => isJsonObject(child) && everySubschema(child, holds));
}

const allows = ({ type }: JsonObject, name: string): boolean => [type].flat().includes(name);

/** Earlier drafts list a tuple in `items`. `additionalItems` keeps its name: llama.cpp would apply `items` to the tuple too. */
function withPrefixItems({ items, description, ...rest }: JsonObject): JsonObject {
  // An inner tuple's own words are left out, or each level would double the text.
  const { prefixItems: quoted } = mapSchemas({ prefixItems: items as Json }, (inner) => {
    if (inner.prefixItems) delete inner.description;
    return inner;
  });
  // Ollama drops `prefixItems` before its model sees them.
  const inWords = `${asText(description ?? '')}\nIts items, in order: ${stringifyJson(quoted)}`.trim();
  return { ...rest, description: inWords, prefixItems: items as Json };
}

/** A tool's schema in draft 2020-12, with `items` as vendors take it. One that they refuse fails the whole request. */
export function inCurrentDraft(root: JsonObject, fields: OptionalFields): JsonObject {
  return mapSchemas(root, (written) => {
    const schema = Array.isArray(written.items) ? withPrefixItems(written) : written;
    addExclusiveBounds(schema);
    if (typeof schema.$ref === 'string') schema.$ref = schema.$ref.replace(/\/items(?=\/\d)/g, '/prefixItems');
    if (!allows(schema, 'array') || isJsonObject(schema.items)) return schema;
    if (schema.items === false) schema.maxItems ??= [schema.prefixItems ?? []].flat().length;
    delete schema.items;
    // Only on demand, because llama.cpp takes an empty schema to mean an object.
    return fields.allows('arrays_without_items') ? schema : { ...schema, items: {} };
  });
}

/** Whether OpenAI's strict mode takes the schema as it stands. */
export function suitsStrictMode(root: JsonObject): boolean {
  return everySubschema(root, (schema) => {
    const keywords = Object.keys(schema);
    if (schema.$ref) return keywords.length === 1;
    if (!keywords.every((keyword) => STRICT_KEYWORDS.has(keyword)) || !(schema.type || schema.anyOf)) return false;
    if (allows(schema, 'array') && !schema.items) return false;
    if (!allows(schema, 'object')) return true;
    const required = new Set(requiredOf(schema));
    const names = Object.keys(membersOf(schema.properties));
    return (
      schema.additionalProperties === false &&
      names.length === required.size &&
      names.every((name) => required.has(name))
    );
  });
}

/** Whether every value has a type and every object names its properties, so that closing them all loses nothing. */
export function canBeClosed(root: JsonObject): boolean {
  return everySubschema(root, (schema) => {
    if (schema.definitions || schema.patternProperties || schema.additionalProperties) return false;
    if (allows(schema, 'object')) return isJsonObject(schema.properties);
    return ['type', '$ref', ...COMBINERS].some((keyword) => keyword in schema);
  });
}

/** Asks for `output_schema` in words, for a model that cannot be given it natively. */
export function withSchemaInWords({ output_schema, ...request }: ChatRequest): ChatRequest {
  const instruction = `Answer with JSON alone, matching this JSON Schema:\n${stringifyJson(output_schema)}`;
  const [first, ...rest] = request.messages;
  // Many chat templates allow only one system message, at the start.
  if (first?.role === 'system')
    return { ...request, messages: [{ ...first, content: `${first.content}\n\n${instruction}` }, ...rest] };
  return { ...request, messages: [{ role: 'system', content: instruction }, ...request.messages] };
}
