import { isJsonObject, type Json, type JsonObject, parseJson, stringifyJson } from '@gearbox/contracts';

/** A reference to the schema itself or into it, other than to one of its definitions. */
const INNER_REFERENCE = /"\$ref":"#(?=["/])(?!\/(?:\$defs|definitions)\/)/g;

function takesObject(schema: Json): boolean {
  if (!isJsonObject(schema)) return schema === true;
  const { type, enum: choices, const: only, anyOf, oneOf } = schema;
  if (type !== undefined) return type === 'object';
  if (only !== undefined) return isJsonObject(only);
  if (Array.isArray(choices)) return choices.some(isJsonObject);
  const alternatives = anyOf ?? oneOf;
  return !Array.isArray(alternatives) || alternatives.some(takesObject);
}

/** A tool's arguments are always an object, so an app's input that is none goes in `input`. Nothing if it is one. */
export function wrappedInputSchema(schema: JsonObject, argument = 'input'): JsonObject | undefined {
  if (takesObject(schema)) return undefined;
  const moved = stringifyJson(schema).replace(INNER_REFERENCE, `$&/properties/${argument}`);
  // Definitions stay at the root, where references and vendors look for them.
  const { $schema, $id, $defs, definitions, ...input } = parseJson(moved) as JsonObject;
  const wrapper = {
    $schema,
    $id,
    type: 'object',
    properties: { [argument]: input },
    required: [argument],
    $defs,
    definitions,
  };
  return parseJson(stringifyJson(wrapper)) as JsonObject;
}
