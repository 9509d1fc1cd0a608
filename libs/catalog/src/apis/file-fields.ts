import { isJsonObject, type Json, type JsonObject } from '@gearbox/contracts';
import { isOnlyNull, listOr, type OpenApiDocument } from './openapi-document';

/** The fields of a multipart body that take files. One that may also be text is not among them. */
export function fileFields(properties: JsonObject, document?: OpenApiDocument): string[] {
  const known = new Map<JsonObject, boolean>();

  function isFile(schema: Json | undefined): boolean {
    if (!isJsonObject(schema)) return false;
    if (!known.has(schema)) {
      // The answer for a part that leads back to this schema.
      known.set(schema, false);
      const variants = [...listOr(schema.anyOf), ...listOr(schema.oneOf)].filter((variant) => !isOnlyNull(variant));
      known.set(
        schema,
        schema.format === 'binary' ||
          'contentMediaType' in schema ||
          [schema.items, document?.referredBy(schema), ...listOr(schema.allOf)].some(isFile) ||
          (variants.length > 0 && variants.every(isFile)),
      );
    }
    return known.get(schema) === true;
  }
  return Object.keys(properties).filter((name) => isFile(properties[name]));
}
