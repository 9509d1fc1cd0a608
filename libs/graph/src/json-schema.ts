import {
  GearboxError,
  isJsonObject,
  type Json,
  type JsonObject,
  mapScalars,
  messageOf,
  parseJson,
  stringifyJson,
  unwrapIntegers,
  wrapIntegers,
} from '@gearbox/contracts';
import { Ajv, type ErrorObject, type Options, type ValidateFunction } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019';
import { Ajv2020 } from 'ajv/dist/2020';
import addFormats from 'ajv-formats';
import { LRUCache } from 'lru-cache';
import { useExactKeywords } from './exact-keywords';
import { upgradeSchema } from './older-drafts';
import { regExp } from './reg-exp';
import { withinTimeLimit } from './watchdog';

const OPTIONS: Options = {
  strict: false,
  allErrors: true,
  // JSON's 1e999 is read as Infinity, and would be stored as null.
  strictNumbers: true,
  // Otherwise every object has a field `constructor`.
  ownProperties: true,
  passContext: true,
  logger: false,
  validateSchema: false,
  meta: false,
  code: { regExp: Object.assign(regExp, { code: 'regExp' }) },
};
const validators = new LRUCache<string, ValidateFunction>({ max: 2000 });

/** With these keywords a small schema can take very long: patterns backtrack, and references double the work at each level. */
const COSTLY = /"(pattern|patternProperties|format|uniqueItems|\$ref|\$dynamicRef|\$recursiveRef)":/;

/** These keywords count things, so a rounded limit is as good. */
const COUNT = /^(min|max)(Length|Items|Properties|Contains)$/;

const rounded = (value: Json): Json =>
  mapScalars(value, (scalar) => (typeof scalar === 'bigint' ? Number(scalar) : scalar)) as Json;

function compile(written: JsonObject, useDefaults: boolean, isExact: boolean): ValidateFunction {
  const { upgraded: schema, hasTuples } = upgradeSchema(written);
  const isBefore2019 = typeof written.$schema === 'string' && written.$schema.includes('draft-0');
  const options = { ...OPTIONS, useDefaults };
  // An instance each, so that one tenant's `$id` can never resolve to another's schema.
  const ajv = new (isBefore2019 ? Ajv : hasTuples ? Ajv2019 : Ajv2020)(options);
  // Ajv has this keyword of draft 4 only to refuse it.
  ajv.removeKeyword('id');
  addFormats(ajv);
  useExactKeywords(ajv, isExact);
  const roundCounts = (key: string, member: unknown): unknown => (COUNT.test(key) ? rounded(member as Json) : member);
  const usable = isExact ? (wrapIntegers(parseJson(stringifyJson(schema, roundCounts))) as JsonObject) : schema;
  try {
    return ajv.compile({ ...usable, $async: false });
  } catch (error) {
    throw new GearboxError('invalid_request', `The JSON Schema is not valid: ${messageOf(error)}`);
  }
}

/** @param data the rounded value, which takes the defaults if it is a copy */
function check(schema: JsonObject, original: Json, data: Json, useDefaults: boolean): ErrorObject[] {
  const isExact = useDefaults ? rounded(original) !== original : data !== original;
  const key = `${useDefaults}${isExact}${stringifyJson(schema)}`;
  const validate = validators.get(key) ?? compile(schema, useDefaults, isExact || rounded(schema) !== schema);
  validators.set(key, validate);
  function run(): boolean {
    try {
      return validate.call({ original }, data);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      throw new GearboxError(
        'invalid_request',
        'The JSON Schema refers to itself without end, or the value is nested too deeply.',
      );
    }
  }
  const isValid = COSTLY.test(key) ? withinTimeLimit('Checking a value against its schema', run) : run();
  return isValid ? [] : (validate.errors ?? []);
}

/** Why a value does not fit a JSON Schema; empty when it does. */
export const schemaErrors = (schema: JsonObject, value: Json): ErrorObject[] =>
  check(schema, value, rounded(value), false);

/** What was filled in, with the original's own numbers in place of their rounded copies. */
function merged(original: Json | undefined, filled: Json): Json {
  if (original === undefined) return unwrapIntegers(filled);
  if (Array.isArray(filled)) return filled.map((item, index) => merged((original as Json[])[index], item));
  if (!isJsonObject(filled) || !isJsonObject(original)) return original;
  return Object.fromEntries(
    Object.entries(filled).map(([key, member]) => [
      key,
      merged(Object.hasOwn(original, key) ? original[key] : undefined, member),
    ]),
  );
}

/** A copy of the value, with the schema's `default` wherever it lacks a field. */
export function withDefaults(schema: JsonObject, value: Json): Json {
  if (!stringifyJson(schema).includes('"default":')) return value;
  const original = value ?? schema.default ?? (schema.type === 'object' ? {} : null);
  const filled = structuredClone(rounded(original));
  check(schema, original, filled, true);
  return merged(original, filled);
}

export function describeSchemaErrors(errors: ErrorObject[]): string {
  return errors
    .slice(0, 10)
    .map(({ instancePath, message, params }) => {
      const named: unknown = params.additionalProperty ?? params.allowedValues;
      return `${instancePath.slice(1)} ${message}${named === undefined ? '' : `: ${stringifyJson(named)}`}`.trim();
    })
    .join('; ');
}

/** One sentence on why a value does not fit a JSON Schema, or undefined when it does. */
export function schemaMismatch(schema: JsonObject, value: Json): string | undefined {
  return describeSchemaErrors(schemaErrors(schema, value)) || undefined;
}
