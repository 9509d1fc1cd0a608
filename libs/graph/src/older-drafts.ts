import { addExclusiveBounds, type JsonObject, mapSchemas } from '@gearbox/contracts';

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

/**
 * A copy of a schema without the forms of draft 4 and OpenAPI 3.0 that Ajv refuses. Tools and clients send them, often
 * with no `$schema`. `hasTuples` says that some `items` is a list, which stays so because a `$ref` may point into it.
 */
export function upgradeSchema(root: JsonObject): { upgraded: JsonObject; hasTuples: boolean } {
  let hasTuples = false;
  const upgraded = mapSchemas(root, ({ nullable, ...schema }) => {
    hasTuples ||= Array.isArray(schema.items);
    addExclusiveBounds(schema);
    return nullable === true ? orNull(schema) : schema;
  });
  return { upgraded, hasTuples };
}
