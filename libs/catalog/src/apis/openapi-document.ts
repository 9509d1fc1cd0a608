import { addExclusiveBounds, isJsonObject, type Json, type JsonObject, pointerKey } from '@gearbox/contracts';
import { orNull } from '@gearbox/graph';

const MOST_HOPS = 32;
const MOST_PARTS = 32;
const DEFINITIONS = '#/$defs/';
/** Ends a reference to a schema without its variants. */
const BASE = ' base';
const ONE_SCHEMA = ['items', 'additionalProperties', 'not', 'contains', 'propertyNames', 'if', 'then', 'else'];
const SCHEMA_LISTS = ['anyOf', 'oneOf', 'prefixItems'];
const SCHEMA_MAPS = ['properties', 'patternProperties'];
/** The other keywords that are kept, with the type that each must have. Documents get them wrong often. */
const PLAIN_KEYWORDS = new Map(
  Object.entries({
    string: ['description', 'format', 'contentMediaType'],
    boolean: ['uniqueItems', 'readOnly', 'deprecated'],
    number: [
      'minimum',
      'maximum',
      'exclusiveMinimum',
      'exclusiveMaximum',
      'multipleOf',
      'minLength',
      'maxLength',
      'minItems',
      'maxItems',
      'minProperties',
      'maxProperties',
    ],
  }).flatMap(([type, keywords]) => keywords.map((keyword) => [keyword, type])),
);
const TYPES: Json[] = ['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'];

export const objectOr = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {});
export const listOr = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);

/** How OpenAPI 3.0 documents write null as one of several variants. */
export const isOnlyNull = (schema: Json): boolean =>
  isJsonObject(schema) && Object.keys(schema).length === 1 && (schema.nullable === true || schema.type === 'null');

function isPattern(value: Json): boolean {
  try {
    return typeof value === 'string' && Boolean(new RegExp(value));
  } catch {
    return false;
  }
}

/** Follows an OpenAPI document's references, and gives its schemas as JSON Schema 2020-12. It reads nothing else. */
export class OpenApiDocument {
  private readonly names = new Map<string, string>();
  /** By the `$ref` that `schema` writes for each. */
  private readonly references = new Map<string, string>();
  private readonly readOnly = new Map<Json | undefined, boolean>();
  private readonly extendedByVariants = new Map<JsonObject, boolean>();

  constructor(readonly root: JsonObject) {}

  /** The object that a value is, or refers to. Throws if that is not in the document. */
  resolve(value: Json | undefined): JsonObject {
    let found = objectOr(value);
    for (let hops = 0; typeof found.$ref === 'string'; hops++) {
      if (hops === MOST_HOPS) throw new Error(`the $ref "${found.$ref}" leads round in a circle`);
      found = objectOr(this.target(found.$ref));
    }
    return found;
  }

  /** What a schema refers to, as it is written there. The schema may be one that `schema` gave. */
  referredBy({ $ref }: JsonObject): Json | undefined {
    if (typeof $ref !== 'string') return undefined;
    try {
      return this.target(this.references.get($ref) ?? $ref);
    } catch {
      // `referredSchemas` warns of it.
      return undefined;
    }
  }

  isReadOnly(schema: Json | undefined): boolean {
    const isReadOnly = this.readOnly.get(schema) ?? this.partsOf(schema).some(({ readOnly }) => readOnly === true);
    this.readOnly.set(schema, isReadOnly);
    return isReadOnly;
  }

  /**
   * A reference stays one, to `#/$defs/NAME`, so that neither a cycle nor reuse makes a schema grow.
   * @param whole the schema whose `allOf` it is written in, any part of which may say that a field is never sent
   */
  schema(written: Json | undefined, whole = written): JsonObject {
    const source = objectOr(written);
    const schema: JsonObject = {};
    const inner = (value: Json): Json => (typeof value === 'boolean' ? value : this.schema(value));
    for (const [keyword, value] of Object.entries(source)) {
      if (keyword === '$ref' && typeof value === 'string') {
        this.target(value);
        schema.$ref = DEFINITIONS + this.nameOf(value);
      } else if (ONE_SCHEMA.includes(keyword)) schema[keyword] = inner(value);
      else if (keyword === 'allOf' && listOr(value).length > 0)
        schema.allOf = listOr(value).map((part) =>
          isJsonObject(part) ? this.schema(this.inherited(part), whole) : inner(part),
        );
      else if (SCHEMA_LISTS.includes(keyword) && listOr(value).length > 0)
        // The variants of a `oneOf` often overlap, and are told apart by a discriminator that only the server applies.
        schema[keyword === 'oneOf' ? 'anyOf' : keyword] = listOr(value).map((variant) =>
          isOnlyNull(variant) ? { type: 'null' } : inner(variant),
        );
      else if (SCHEMA_MAPS.includes(keyword))
        schema[keyword] = Object.fromEntries(Object.entries(objectOr(value)).map(([key, each]) => [key, inner(each)]));
      else if (
        PLAIN_KEYWORDS.get(keyword) === (typeof value === 'bigint' ? 'number' : typeof value) ||
        keyword === 'const' ||
        keyword === 'default' ||
        (keyword === 'enum' && listOr(value).length > 0) ||
        (keyword === 'type' && [value].flat().every((type) => TYPES.includes(type))) ||
        (keyword === 'pattern' && isPattern(value))
      )
        schema[keyword] = value;
    }
    // Some generators repeat the items' values on their list, which no list could then fit.
    if (source.type === 'array' && !listOr(source.enum).some(Array.isArray)) delete schema.enum;
    const parts = Array.isArray(source.required) ? this.partsOf(whole) : [];
    const isSent = (name: Json): boolean =>
      typeof name === 'string' &&
      ![source, ...parts].some(({ properties }) => this.isReadOnly(objectOr(properties)[name]));
    if (Array.isArray(source.required)) schema.required = source.required.filter(isSent);
    addExclusiveBounds(schema, source);
    return source.nullable === true || source['x-nullable'] === true ? orNull(schema) : schema;
  }

  /** Every schema that has been referred to. One that cannot be read accepts any value. */
  referredSchemas(warn: (message: string) => void): Record<string, JsonObject> {
    const schemas: [string, JsonObject][] = [];
    // Reading one may add more to the map.
    for (const [reference, name] of this.names) {
      try {
        this.resolve({ $ref: reference });
        schemas.push([name, this.schema(this.target(reference))]);
      } catch (error) {
        warn(`A schema accepts any value, since ${(error as Error).message}.`);
        schemas.push([name, {}]);
      }
    }
    return Object.fromEntries(schemas);
  }

  /** A parent often lists the schemas that extend it. They inherit it without that list, or a check would go round for ever. */
  private inherited(part: JsonObject): JsonObject {
    const parent = this.referredBy(part);
    if (!isJsonObject(parent)) return part;
    const isExtended =
      this.extendedByVariants.get(parent) ??
      [...listOr(parent.oneOf), ...listOr(parent.anyOf)].some((variant) => this.partsOf(variant).includes(parent));
    this.extendedByVariants.set(parent, isExtended);
    return isExtended ? { ...part, $ref: `${part.$ref as string}${BASE}` } : part;
  }

  /** A schema, and the nearest of the others that its values must fit. */
  private partsOf(schema: Json | undefined): JsonObject[] {
    const parts = new Set(isJsonObject(schema) ? [schema] : []);
    for (const part of parts)
      for (const other of [this.referredBy(part), ...listOr(part.allOf).slice(0, MOST_PARTS)])
        if (isJsonObject(other) && parts.size < MOST_PARTS) parts.add(other);
    return [...parts];
  }

  private nameOf(reference: string): string {
    let name = this.names.get(reference);
    if (name !== undefined) return name;
    name = reference.slice(reference.lastIndexOf('/') + 1).replace(/[^\w.-]/g, '_') || 'schema';
    while (this.references.has(DEFINITIONS + name)) name += `_${this.names.size}`;
    this.names.set(reference, name);
    this.references.set(DEFINITIONS + name, reference);
    return name;
  }

  private target(reference: string): Json {
    if (reference.endsWith(BASE)) {
      const { oneOf: _oneOf, anyOf: _anyOf, ...base } = objectOr(this.target(reference.slice(0, -BASE.length)));
      return base;
    }
    if (!reference.startsWith('#/')) throw new Error(`the $ref "${reference}" is outside the document`);
    let found: Json = this.root;
    for (const part of reference.slice(2).split('/')) {
      const key = pointerKey(decodeURIComponent(part));
      if (typeof found !== 'object' || found === null || !Object.hasOwn(found, key))
        throw new Error(`the $ref "${reference}" leads nowhere`);
      found = (found as JsonObject)[key] as Json;
    }
    return found;
  }
}
