import { isJsonObject, type Json, type JsonObject } from './json';

/** These hold a schema, or a list of them. */
const SCHEMAS =
  /^((any|one|all)Of|not|if|then|else|items|prefixItems|contains|propertyNames|(additional|unevaluated)(Items|Properties))$/;
const SCHEMAS_BY_NAME = /^(properties|patternProperties|\$defs|definitions|dependencies|dependentSchemas)$/;
const BOUNDS = { exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' };

/** The key that one part of a JSON Pointer stands for. */
export const pointerKey = (part: string): string => part.replaceAll('~1', '/').replaceAll('~0', '~');

/** Draft 4 makes a bound exclusive with a flag in `written`. Later drafts want the number, which `schema` gets. */
export function addExclusiveBounds(schema: JsonObject, written = schema): void {
  for (const [flag, bound] of Object.entries(BOUNDS)) {
    if (written[flag] === true && schema[bound] !== undefined) schema[flag] = schema[bound];
    else if (written[flag] === false) delete schema[flag];
  }
}

/** A copy of a JSON Schema with it and each schema inside it changed, innermost first. `change` may alter what it is given. */
export function mapSchemas(root: JsonObject, change: (schema: JsonObject) => JsonObject): JsonObject {
  const inner = (value: Json): Json =>
    Array.isArray(value) ? value.map(inner) : isJsonObject(value) ? mapSchemas(value, change) : value;
  const schema = { ...root };
  for (const [keyword, value] of Object.entries(schema)) {
    if (SCHEMAS.test(keyword)) schema[keyword] = inner(value);
    else if (SCHEMAS_BY_NAME.test(keyword) && isJsonObject(value))
      schema[keyword] = Object.fromEntries(Object.entries(value).map(([name, each]) => [name, inner(each)]));
  }
  return change(schema);
}
