// The one reader and writer of JSON text. An integer past 2^53 is a bigint, so that no id is ever rounded.
// This file imports nothing, because the SDK, the CLI and the console load it at their start.

/** Reading a bigint takes more than linear time, and a double ends at 308 digits. */
const MOST_DIGITS = 300;

/** Written out, V8 searches for it six times as fast as for `\d{16}`. */
const SIXTEEN_DIGITS = new RegExp('\\d'.repeat(16));
/** Passes over fractions. It matches within some strings, which costs only a closer look. */
const MAY_HOLD_LONG_INTEGER = /(?:^|[\s:,[-])\d{16}/;
/** With `{16,}`, V8 may use its stack for each digit. */
const ESCAPE_QUOTE_OR_LONG_INTEGER = /\\.|"|(?<=^|[\s:,[])-?\d{16}\d*(?=$|[\s,\]}])/g;

/**
 * Native JSON, and the libraries that call it, carry a long integer wrapped: as a string of this mark and its digits.
 * The mark is random so that no data holds it, and means nothing to another process.
 */
const MARK = `integer-${crypto.getRandomValues(new Uint32Array(4)).join('-')}:`;
const WRAPPED = new RegExp(`"${MARK}(-?\\d+)"|${MARK}`, 'g');

/** An integer in the form that `Json` gives it: a number wherever that is exact. */
export function jsonInteger(integer: bigint | string): number | bigint {
  if (Number.isSafeInteger(Number(integer))) return Number(integer);
  if (String(integer).replace('-', '').length > MOST_DIGITS)
    throw new RangeError(`An integer may have ${MOST_DIGITS} digits`);
  return BigInt(integer);
}

function replaceLongIntegers(json: string, replace: (digits: string) => string): string {
  if (!SIXTEEN_DIGITS.test(json) || !MAY_HOLD_LONG_INTEGER.test(json)) return json;
  let isInString = false;
  return json.replace(ESCAPE_QUOTE_OR_LONG_INTEGER, (token) => {
    if (token === '"') isInString = !isInString;
    else if (!isInString && token[0] !== '\\' && !Number.isSafeInteger(Number(token))) return replace(token);
    return token;
  });
}

/** Maps whatever is not a list or an object. A part in which nothing changes is shared, not copied. */
export function mapScalars(value: unknown, map: (scalar: unknown) => unknown): unknown {
  if (typeof value !== 'object' || value === null) return map(value);
  const members = value as Record<string | number, unknown>;
  let copy: typeof members | undefined;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    const mapped = mapScalars(members[key], map);
    if (Object.is(mapped, members[key])) continue;
    copy ??= (Array.isArray(value) ? [...value] : { ...value }) as typeof members;
    copy[key] = mapped;
  }
  return copy ?? value;
}

const wrap = (scalar: unknown): unknown => (typeof scalar === 'bigint' ? MARK + scalar : scalar);
const wrapDigits = (digits: string): string => `"${MARK}${digits}"`;
const unwrap = (scalar: unknown): unknown =>
  typeof scalar === 'string' && scalar.startsWith(MARK) ? jsonInteger(scalar.slice(MARK.length)) : scalar;

/** For a value that a library will write as JSON. What it writes goes through `unwrapIntegersInText`. */
export const wrapIntegers = <Value>(value: Value): Value => mapScalars(value, wrap) as Value;
export const unwrapIntegersInText = (text: string): string =>
  text.includes(MARK) ? text.replace(WRAPPED, '$1') : text;

/** For JSON, or whole lines of it, that a library will read. What it gives goes through `unwrapIntegers`. */
export const wrapIntegersInText = (json: string): string => replaceLongIntegers(json, wrapDigits);
export const unwrapIntegers = <Value>(value: Value): Value => mapScalars(value, unwrap) as Value;

/** `JSON.parse`, with every digit of an integer kept. */
export function parseJson(text: string): unknown {
  // Read as it stands first, so that an error names the right place.
  const value: unknown = JSON.parse(text);
  const wrapped = wrapIntegersInText(text);
  return wrapped === text ? value : unwrapIntegers(JSON.parse(wrapped));
}

type Replacer = (key: string, value: unknown) => unknown;

/** Written in full, a large double would pass for an exact integer and be read back as one. */
const withExponent = (digits: string): string => Number(digits).toExponential();

const write = (value: unknown, replacer?: Replacer, indent?: number): string =>
  replaceLongIntegers(JSON.stringify(value, replacer, indent), withExponent);

/** `JSON.stringify`, which also writes a bigint. */
export function stringifyJson(value: unknown, replacer?: Replacer | null, indent?: number): string {
  try {
    return write(value, replacer ?? undefined, indent);
  } catch {
    // Any fault but a bigint is thrown again.
    return unwrapIntegersInText(write(value, (key, member) => wrap(replacer ? replacer(key, member) : member), indent));
  }
}
