import { asText, instantOf } from '@gearbox/contracts';
import type { ASTNode, Environment } from '@marcbachmann/cel-js';
import { numberOf, shown, wallClock, wholeOf } from './cel-values';
import { regExp } from './reg-exp';
import { toJson } from './to-json';

const TIME = 'google.protobuf.Timestamp';
/** As in HTTP and mail headers. */
const WORDED_TIME = /^(?:[a-z]{3}, )?(\d\d?) ([a-z]{3} \d{4}) [\d:]+ (?:GMT|UTC|[+-]\d{4})$/i;
const [FIRST_MS, LAST_MS] = [Date.parse('0001-01-01T00:00:00Z'), Date.parse('9999-12-31T23:59:59.999Z')];

function parseTime(text: string): number {
  const [, day, month] = WORDED_TIME.exec(text) ?? [];
  if (!day) return instantOf(text);
  return new Date(`${day} ${month} GMT`).getUTCDate() === Number(day) ? Date.parse(text) : NaN;
}

function timestamp(value: unknown): Date {
  if (value instanceof Date) return value;
  const ms = typeof value === 'string' ? parseTime(value) : Math.round(Number(numberOf(value)) * 1000);
  if (ms >= FIRST_MS && ms <= LAST_MS) return new Date(ms);
  throw new Error(`${shown(value)} is not a time, such as 2027-01-31T09:00:00Z or seconds since 1970`);
}

const PARTS: Record<string, (time: Date) => number> = {
  getFullYear: (time) => time.getUTCFullYear(),
  getMonth: (time) => time.getUTCMonth(),
  getDate: (time) => time.getUTCDate(),
  getDayOfMonth: (time) => time.getUTCDate() - 1,
  getDayOfYear: (time) => Math.floor((time.getTime() - Date.UTC(time.getUTCFullYear(), 0)) / 86_400_000),
  getDayOfWeek: (time) => time.getUTCDay(),
  getHours: (time) => time.getUTCHours(),
  getMinutes: (time) => time.getUTCMinutes(),
};

/** Positions count characters, as `size` does, where JavaScript counts an emoji as two. */
const charactersOf = (text: string): string | string[] => (/[\ud800-\udbff]/.test(text) ? Array.from(text) : text);

function offsetOf(text: string, position: unknown): number {
  const [characters, at] = [charactersOf(text), wholeOf(position)];
  if (at < 0 || at > characters.length) throw new Error(`${at} is outside a text of ${characters.length} characters`);
  return typeof characters === 'string' ? at : characters.slice(0, at).join('').length;
}

const positionOf = (text: string, offset: number): bigint =>
  BigInt(offset < 0 ? -1 : charactersOf(text.slice(0, offset)).length);

function substring(text: string, from: unknown, to?: unknown): string {
  const [start, end] = [offsetOf(text, from), to === undefined ? text.length : offsetOf(text, to)];
  if (end < start) throw new Error('the substring would end before it starts');
  return text.slice(start, end);
}

const search =
  (method: 'indexOf' | 'lastIndexOf') =>
  (text: string, part: string, from?: unknown): bigint =>
    positionOf(text, text[method](part, from === undefined ? undefined : offsetOf(text, from)));

function split(text: string, separator: string, given: unknown = -1): string[] {
  const [parts, most] = [separator === '' ? Array.from(text) : text.split(separator), wholeOf(given)];
  if (most < 0 || parts.length <= most) return parts;
  return most === 0 ? [] : [...parts.slice(0, most - 1), parts.slice(most - 1).join(separator)];
}

/** CEL takes an emoji for one character. */
const matches = (text: string, pattern: string): boolean => regExp(pattern, 'u').test(text);

const join = (list: unknown[], separator = ''): string => list.map((item) => asText(toJson(item))).join(separator);

function int(value: unknown): bigint {
  if (typeof value === 'bigint') return value;
  if (value instanceof Date) return BigInt(Math.floor(value.getTime() / 1000));
  if (typeof value === 'number' && Number.isFinite(value)) return BigInt(Math.trunc(value));
  if (typeof value === 'string' && /^[+-]?\d{1,300}$/.test(value)) return BigInt(value);
  throw new Error(`${shown(value)} is not a whole number`);
}

/** The library's own functions of these names give wrong results, or refuse the numbers of JSON. */
const REPLACEMENTS: Record<string, (...values: never[]) => unknown> = {
  'int(dyn): int': int,
  [`timestamp(dyn): ${TIME}`]: timestamp,
  'string.substring(dyn): string': substring,
  'string.substring(dyn, dyn): string': substring,
  'string.indexOf(string): int': search('indexOf'),
  'string.indexOf(string, dyn): int': search('indexOf'),
  'string.lastIndexOf(string): int': search('lastIndexOf'),
  'string.lastIndexOf(string, dyn): int': search('lastIndexOf'),
  'string.split(string): list<string>': split,
  'string.split(string, dyn): list<string>': split,
  'string.matches(string): bool': matches,
  'list.join(): string': join,
  'list.join(string): string': join,
  ...Object.fromEntries(
    Object.entries(PARTS).map(([name, part]) => [
      `${TIME}.${name}(string): int`,
      (time: Date, zone: string) => BigInt(part(wallClock(time, zone))),
    ]),
  ),
};

/** The library lets no function be registered twice, so ours carry this after their names. */
const MARK = '__replaced';
const callOf = (name: string, count: number): string => `${name}/${count}`;
const REPLACED_CALLS = new Set(
  Object.keys(REPLACEMENTS).map((signature) => {
    const [, name = '', parameters = ''] = /(\w+)\((.*)\)/.exec(signature) ?? [];
    return callOf(name, parameters === '' ? 0 : parameters.split(',').length);
  }),
);

export function addReplacements(cel: Environment): void {
  for (const [signature, handler] of Object.entries(REPLACEMENTS))
    cel.registerFunction(signature.replace('(', `${MARK}(`), handler as (...values: unknown[]) => unknown);
}

/** Points the calls of a parsed expression at the replacements. It must come before the expression is checked. */
export function useReplacements(node: unknown): void {
  if (Array.isArray(node)) return node.forEach(useReplacements);
  if (typeof node !== 'object' || node === null) return;
  const ast = node as ASTNode;
  if (ast.op === 'value') return;
  if (ast.op === 'call' || ast.op === 'rcall') {
    const given = ast.op === 'call' ? ast.args[1] : ast.args[2];
    if (REPLACED_CALLS.has(callOf(ast.args[0], given.length))) ast.args[0] += MARK;
  }
  // The library takes a duration plus a time for a duration, and has the other order right.
  if (ast.op === '+' && ast.args[0].op === 'call' && ast.args[0].args[0] === 'duration') ast.args.reverse();
  useReplacements(ast.args);
}

export const withWrittenNames = (message: string): string => message.replaceAll(MARK, '');
