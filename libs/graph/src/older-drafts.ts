import { isJsonObject, type Json, type JsonObject } from '@gearbox/contracts';

/** These hold a schema, or a list of them. */
const SCHEMAS =
  /^((any|one|all)Of|not|if|then|else|items|prefixItems|contains|propertyNames|(additional|unevaluated)(Items|Properties))$/;
const SCHEMAS_BY_NAME = /^(properties|patternProperties|\$defs|definitions|dependencies|dependentSchemas)$/;
const BOUNDS = { exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' };
/** Besides `type` and `enum`, only these can refuse null. */
const MAY_REFUSE_NULL = /^((any|one|all)Of|not|if|const|\$(ref|dynamicRef|recursiveRef))$/;

/** What OpenAPI 3.0 means by `nullable`. */
export function orNull(schema: JsonObject): JsonObject {
  const rest = { ...schema };
  if (rest.type === undefined && Object.keys(rest).some((keyword) => MAY_REFUSE_NULL.test(keyword))) {
    // A default is read, and a definition is looked for, where it was written.
    const kept = Object.entries(rest).filter(([keyword]) => ['default', '$defs', 'definitions'].includes(keyword));
    for (const [keyword] of kept) delete rest[keyword];
    return { ...Object.fromEntries(kept), anyOf: [rest, { type: 'null' }] };
  }
  if (rest.type !== undefined) rest.type = [...new Set([rest.type, 'null'].flat())];
  if (Array.isArray(rest.enum)) rest.enum = [...new Set([...rest.enum, null])];
  return rest;
}

/** Draft 4 makes a bound exclusive with a flag in `written`. Later drafts want the number, which `schema` gets. */
export function addExclusiveBounds(schema: JsonObject, written: JsonObject): void {
  for (const [flag, bound] of Object.entries(BOUNDS)) {
    if (written[flag] === true && schema[bound] !== undefined) schema[flag] = schema[bound];
    else if (written[flag] === false) delete schema[flag];
  }
}

/**
 * A copy of a schema without the forms of draft 4 and OpenAPI 3.0 that Ajv refuses. Tools and clients send them, often
 * with no `$schema`. `hasTuples` says that some `items` is a list, which stays so because a `$ref` may point into it.
 */
export function upgradeSchema(root: JsonObject): { upgraded: JsonObject; hasTuples: boolean } {
  let hasTuples = false;
  const inner = (value: Json): Json =>
    Array.isArray(value) ? value.map(inner) : isJsonObject(value) ? upgrade(value) : value;

  function upgrade(written: JsonObject): JsonObject {
    const { nullable, ...schema } = written;
    hasTuples ||= Array.isArray(schema.items);
    for (const [keyword, value] of Object.entries(schema)) {
      if (SCHEMAS.test(keyword)) schema[keyword] = inner(value);
      else if (SCHEMAS_BY_NAME.test(keyword) && isJsonObject(value))
        schema[keyword] = Object.fromEntries(Object.entries(value).map(([name, each]) => [name, inner(each)]));
    }
    addExclusiveBounds(schema, written);
    return nullable === true ? orNull(schema) : schema;
  }

  const upgraded = upgrade(root);
  return { upgraded, hasTuples };
}
