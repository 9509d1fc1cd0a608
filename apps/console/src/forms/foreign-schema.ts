import type { Json } from '@gearbox/sdk';
import { isJsonObject } from './contracts';
import type { Schema } from './schema';

const textIn = (value: Json | undefined): string | undefined => (typeof value === 'string' ? value : undefined);
const numberIn = (value: Json | undefined): number | undefined => (typeof value === 'number' ? value : undefined);
const textsIn = (value: Json | undefined): string[] => [value].flat().filter((item) => typeof item === 'string');

/** What a form can use of a schema that a user or a tool wrote. It may be half typed, or of any dialect. */
export function foreignSchema(json: Json | undefined): Schema {
  if (!isJsonObject(json)) return {};
  const { type, title, description, enum: choices, minimum, maximum, properties, required, items, anyOf } = json;
  return {
    type: Array.isArray(type) ? textsIn(type) : textIn(type),
    title: textIn(title),
    description: textIn(description),
    default: json.default,
    const: json.const,
    enum: Array.isArray(choices) ? choices : undefined,
    minimum: numberIn(minimum),
    maximum: numberIn(maximum),
    properties: isJsonObject(properties)
      ? Object.fromEntries(Object.entries(properties).map(([name, field]) => [name, foreignSchema(field)]))
      : undefined,
    required: textsIn(required),
    items: isJsonObject(items) ? foreignSchema(items) : undefined,
    anyOf: Array.isArray(anyOf) ? anyOf.map(foreignSchema) : undefined,
  };
}
