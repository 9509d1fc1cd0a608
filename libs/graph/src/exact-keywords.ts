import {
  isJsonObject,
  type Json,
  type JsonObject,
  pointerKey,
  stringifyJson,
  unwrapIntegers,
} from '@gearbox/contracts';
import type { Ajv, SchemaValidateFunction } from 'ajv';

// Ajv knows no bigint, so it checks a rounded copy of a value that holds one. These keywords, which compare numbers,
// replace its own and look at the original.

type Fault = { message: string; params?: object } | false;
type Keyword = (wanted: Json, value: Json) => Fault;

const isNumeric = (value: Json): value is number | bigint => typeof value === 'number' || typeof value === 'bigint';
const isWhole = (value: Json): value is number | bigint => typeof value === 'bigint' || Number.isInteger(value);

/** The same text for equal values. */
const identityOf = (value: Json): string =>
  stringifyJson(value, (_key, member) => {
    if (isWhole(member as Json)) return BigInt(member as number);
    return isJsonObject(member)
      ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1)))
      : member;
  });

/** The number as it is written: its digits, and the power of ten that they are multiplied by. */
function decimalOf(value: number | bigint): [digits: bigint, exponent: number] {
  const [mantissa = '', exponent = 0] = String(value).split('e');
  const [whole, fraction = ''] = mantissa.split('.');
  return [BigInt(`${whole}${fraction}`), Number(exponent) - fraction.length];
}

/** Divided as doubles, 19.99 would be no multiple of 0.01. */
function isMultiple(value: number | bigint, factor: number | bigint): boolean {
  if (!factor || [value, factor].some((each) => typeof each === 'number' && !Number.isFinite(each))) return false;
  const [[digits, exponent], [factorDigits, factorExponent]] = [decimalOf(value), decimalOf(factor)];
  const scale = (by: number): bigint => 10n ** BigInt(Math.max(by, 0));
  return (digits * scale(exponent - factorExponent)) % (factorDigits * scale(factorExponent - exponent)) === 0n;
}

const bound =
  (sign: string, holds: (value: number | bigint, limit: number | bigint) => boolean): Keyword =>
  (limit, value) =>
    isNumeric(limit) && isNumeric(value) && !holds(value, limit) && { message: `must be ${sign} ${limit}` };

const KEYWORDS: Record<string, Keyword> = {
  minimum: bound('>=', (value, limit) => value >= limit),
  maximum: bound('<=', (value, limit) => value <= limit),
  exclusiveMinimum: bound('>', (value, limit) => value > limit),
  exclusiveMaximum: bound('<', (value, limit) => value < limit),
  multipleOf: bound('multiple of', isMultiple),
  const: (wanted, value) => identityOf(wanted) !== identityOf(value) && { message: 'must be equal to constant' },
  enum: (allowedValues, value) =>
    ![allowedValues].flat().map(identityOf).includes(identityOf(value)) && {
      message: 'must be equal to one of the allowed values',
      params: { allowedValues },
    },
  uniqueItems: (wanted, value) =>
    wanted === true &&
    Array.isArray(value) &&
    new Set(value.map(identityOf)).size < value.length && { message: 'must NOT have duplicate items' },
};

function valueAt(root: Json, pointer: string): Json | undefined {
  const keys = pointer.split('/').slice(1);
  return keys.reduce<Json | undefined>((owner, key) => (owner as JsonObject | undefined)?.[pointerKey(key)], root);
}

/**
 * Without long integers, Ajv gets only `multipleOf` wrong. The validator must be made with `passContext`, and called with
 * `{ original }` as its `this`.
 */
export function useExactKeywords(ajv: Pick<Ajv, 'addKeyword' | 'removeKeyword'>, hasLongIntegers: boolean): void {
  for (const [keyword, faultOf] of Object.entries(KEYWORDS)) {
    if (!hasLongIntegers && keyword !== 'multipleOf') continue;
    const validate: SchemaValidateFunction = function (this: { original: Json }, wanted: Json, data: Json, _, place) {
      // A string may be a property's name, and a default is not in the original.
      const original = typeof data === 'string' ? undefined : valueAt(this.original, place?.instancePath ?? '');
      const fault = faultOf(unwrapIntegers(wanted), original ?? data);
      validate.errors = fault ? [{ keyword, params: {}, ...fault }] : [];
      return !fault;
    };
    ajv.removeKeyword(keyword).addKeyword({ keyword, validate, schemaType: hasLongIntegers ? [] : 'number' });
  }
}
