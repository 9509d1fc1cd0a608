import { inKeyOrder, isJsonObject, type Json, LIMITS, parseJson, stringifyJson } from '@gearbox/contracts';
import type { Environment } from '@marcbachmann/cel-js';
import { isLong, numberOf, type Numeric, wallClock, wholeOf } from './cel-values';
import type { RunFacts } from './composite';
import { toJson } from './to-json';

type Handler = (...values: never[]) => unknown;

const FACTS = Symbol('facts');

/** The variable `run`. */
export function runVariable(facts: RunFacts): Json {
  const { id, startedAt, user = null } = facts;
  return Object.defineProperty({ id, started_at: new Date(startedAt).toISOString(), user }, FACTS, { value: facts });
}

function signalUrl({ [FACTS]: facts }: { [FACTS]?: RunFacts }, name: string): string {
  if (!facts) throw new Error('only "run" has signal_url');
  return facts.signalUrl(name);
}

function compare(a: unknown, b: unknown): number {
  const isComparable = (typeof a === 'string' && typeof b === 'string') || (a instanceof Date && b instanceof Date);
  const [left, right] = isComparable ? [a, b] : [numberOf(a), numberOf(b)];
  return left < right ? -1 : left > right ? 1 : 0;
}

function filled(list: unknown[]): unknown[] {
  if (list.length === 0) throw new Error('the list is empty');
  return list;
}

const least = (list: unknown[]): unknown => filled(list).reduce((a, b) => (compare(b, a) < 0 ? b : a));
const greatest = (list: unknown[]): unknown => filled(list).reduce((a, b) => (compare(b, a) > 0 ? b : a));

function exactDouble(value: Numeric): number {
  if (isLong(value)) throw new Error(`${value} would lose digits. To allow that, put it in double()`);
  return Number(value);
}

function sum(list: unknown[]): Numeric {
  const numbers = list.map(numberOf);
  if (!numbers.every((number) => typeof number === 'bigint' || Number.isSafeInteger(number)))
    return numbers.reduce<number>((total, number) => total + exactDouble(number), 0);
  const exact = numbers.reduce<bigint>((total, number) => total + BigInt(number), 0n);
  // As an int, it would be divided without its fraction, and a mean would be wrong.
  return isLong(exact) ? exact : Number(exact);
}

/** An integer stays as it is, since a double could not hold all its digits. */
const rounding =
  (round: (value: number) => number) =>
  (_math: unknown, value: unknown): Numeric =>
    typeof value === 'bigint' ? value : round(Number(numberOf(value))) + 0;

/** Halves go away from zero. Moving the point in the text keeps 1.005 from becoming 100.49999. */
function roundTo(value: number, digits: number): number {
  const shift = (number: number, by: number): number => {
    const [mantissa, exponent] = number.toExponential().split('e');
    return Number(`${mantissa}e${Number(exponent) + by}`);
  };
  return Math.sign(value) * shift(Math.round(shift(Math.abs(value), digits)), -digits);
}

function replace(text: string, old: string, replacement: string): string {
  const parts = old === '' ? ['', ...Array.from(text), ''] : text.split(old);
  if (parts.length * replacement.length > LIMITS.outputBytes) throw new Error('the result would be too long');
  return parts.join(replacement);
}

function range(_lists: unknown, count: unknown): bigint[] {
  if (wholeOf(count) > LIMITS.runSteps) throw new Error(`a range may have ${LIMITS.runSteps} numbers`);
  return Array.from({ length: wholeOf(count) }, (_, index) => BigInt(index));
}

function chunk(list: unknown[], given: unknown): unknown[][] {
  const size = wholeOf(given);
  if (size < 1) throw new Error('a chunk holds at least one item');
  return Array.from({ length: Math.ceil(list.length / size) }, (_, at) => list.slice(at * size, (at + 1) * size));
}

function distinct(list: unknown[]): unknown[] {
  const seen = new Set<string>();
  return list.filter((item) => seen.size < seen.add(stringifyJson(toJson(item), inKeyOrder)).size);
}

function fieldOf(item: unknown, name: string): unknown {
  if (isJsonObject(item) && Object.hasOwn(item, name)) return item[name];
  throw new Error(`an item has no field "${name}"`);
}

const entriesOf = (map: object): [string, unknown][] =>
  map instanceof Map ? [...(map as Map<string, unknown>)] : Object.entries(map);

const dateIn = (time: Date, timeZone?: string): string => wallClock(time, timeZone).toISOString().slice(0, 10);

/** By signature. Where CEL's extension libraries have a function, it has their name. */
const FUNCTIONS: Record<string, Handler> = {
  'map.signal_url(string): string': signalUrl,

  'string.replace(string, string): string': replace,
  'string.charAt(dyn): string': (text: string, at: unknown) => Array.from(text)[wholeOf(at)] ?? '',
  'string.reverse(): string': (text: string) => Array.from(text).reverse().join(''),
  'string.urlEncode(): string': (text: string) => encodeURIComponent(text),

  'list.slice(dyn, dyn): list': (list: unknown[], from: unknown, to: unknown) => list.slice(wholeOf(from), wholeOf(to)),
  'list.flatten(): list': (list: unknown[]) => list.flat(),
  'list.chunk(dyn): list': chunk,
  'list.distinct(): list': distinct,
  'list.reverse(): list': (list: unknown[]) => list.toReversed(),
  'list.sort(): list': (list: unknown[]) => list.toSorted(compare),
  'list.sortByField(string): list': (list: unknown[], name: string) =>
    list.toSorted((a, b) => compare(fieldOf(a, name), fieldOf(b, name))),
  'list.sum(): dyn': sum,
  'list.min(): dyn': least,
  'list.max(): dyn': greatest,
  'lists.range(dyn): list': range,

  'map.keys(): list': (map: object) => entriesOf(map).map(([key]) => key),
  'map.values(): list': (map: object) => entriesOf(map).map(([, value]) => value),
  'map.merge(map): map': (map: object, other: object) => Object.fromEntries([...entriesOf(map), ...entriesOf(other)]),

  'math.floor(dyn): dyn': rounding(Math.floor),
  'math.ceil(dyn): dyn': rounding(Math.ceil),
  'math.trunc(dyn): dyn': rounding(Math.trunc),
  'math.round(dyn): dyn': rounding((value) => roundTo(value, 0)),
  'math.round(dyn, dyn): dyn': (_math, value: unknown, digits: unknown) =>
    isLong(numberOf(value)) && wholeOf(digits) >= 0 ? value : roundTo(exactDouble(numberOf(value)), wholeOf(digits)),
  'math.abs(dyn): dyn': (_math, value: Numeric) => (numberOf(value) < 0 ? -value : value),
  'math.sqrt(dyn): double': (_math, value: unknown) => Math.sqrt(Number(numberOf(value))),
  'math.least(dyn, dyn): dyn': (_math, ...pair: unknown[]) => least(pair),
  'math.greatest(dyn, dyn): dyn': (_math, ...pair: unknown[]) => greatest(pair),

  'json.encode(dyn): string': (_json, value: unknown) => stringifyJson(toJson(value)),
  'json.decode(string): dyn': (_json, text: string) => parseJson(text),
  'base64.encode(bytes): string': (_base64, bytes: Uint8Array) => Buffer.from(bytes).toString('base64'),
  'base64.decode(string): bytes': (_base64, text: string) => Buffer.from(atob(text), 'latin1'),

  'string(google.protobuf.Timestamp): string': (time: Date) => time.toISOString(),
  'string(google.protobuf.Duration): string': toJson,
  'google.protobuf.Timestamp.date(): string': dateIn,
  'google.protobuf.Timestamp.date(string): string': dateIn,
};

const NAMESPACES = ['math', 'lists', 'json', 'base64'];

/** Methods whose cost is not bounded by the length of the expression that calls them. */
export const COSTLY_METHODS = new Set('matches replace range distinct sort sortByField encode decode'.split(' '));

export function addFunctions(cel: Environment): void {
  for (const name of NAMESPACES) {
    class Namespace {}
    cel.registerType(`${name}Namespace`, Namespace).registerConstant(name, `${name}Namespace`, new Namespace());
  }
  for (const [signature, handler] of Object.entries(FUNCTIONS))
    cel.registerFunction(
      signature.replace(/^\w+/, (owner) => (NAMESPACES.includes(owner) ? `${owner}Namespace` : owner)),
      handler as (...values: unknown[]) => unknown,
    );
}
