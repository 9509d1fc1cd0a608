/**
 * Runs inside the sandbox before the user's module, and gives the function that calls it. It is parsed for every call,
 * so it stays short.
 *
 * A number that JSON would misrepresent leaves as a string of `mark` and its text: a bigint, and a double so large that
 * its digits would pass for an exact integer. A line of the log leaves as JSON, since a bare string would end at a NUL.
 */
export const PRELUDE = `(write, random, mark, text) => {
  const { parse, stringify } = JSON;
  const input = text.includes(mark)
    ? parse(text, (_, v) => (typeof v === 'string' && v.startsWith(mark) ? BigInt(v.slice(mark.length)) : v))
    : parse(text);
  const json = (value) => stringify(value, (_, v) =>
    typeof v === 'bigint' ? mark + v
    : typeof v === 'number' ? ((v > 9007199254740991 || v < -9007199254740991) && isFinite(v) ? mark + v.toExponential() : v)
    : typeof v !== 'object' ? v
    : v instanceof Set ? [...v]
    : v instanceof Map ? Object.fromEntries(v)
    : v);
  const shown = (v) => {
    try { return typeof v === 'object' && !(v instanceof Error) ? json(v) : String(v); } catch { return '[object]'; }
  };
  const log = (...values) => write(stringify(values.map(shown).join(' ')));
  const assert = (holds, ...values) => void (holds || log('Assertion failed:', ...values));
  Math.random = random;
  globalThis.console = { log, info: log, warn: log, error: log, debug: log, trace: log, dir: log, table: log, group: log, groupCollapsed: log, assert };
  for (const name of ['groupEnd', 'time', 'timeLog', 'timeEnd', 'count', 'countReset', 'clear']) console[name] = () => {};
  return async (loading) => {
    const main = (await loading).default;
    if (typeof main !== 'function') throw new TypeError('the default export is not a function');
    return json(await main(input)) ?? 'null';
  };
}`;
