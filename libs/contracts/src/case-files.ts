// Not in the index, so that only those who read files load the CSV parser.
import { parse } from 'csv-parse/sync';
import { hash } from 'node:crypto';
import { decodeUnicode } from './charsets';
import type { Json, JsonObject } from './json';
import { parseJson, stringifyJson } from './json-text';
import { LIMITS, nestsTooDeep } from './limits';

export type CaseFormat = 'csv' | 'jsonl';

const TEXT_COLUMNS = ['id', 'user', 'from_run'];
const JSON_COLUMNS = ['tool_calls', 'history', 'earlier_inputs'];
/** These may be spread over columns such as `input.message`. */
const NESTED_COLUMNS = ['input', 'expected', 'tools', 'signals', 'rejections'];
const COLUMNS = [...TEXT_COLUMNS, ...NESTED_COLUMNS, ...JSON_COLUMNS];
const DELIMITERS = [',', ';', '\t', '|'];
/** The parser builds an error for each row of another width than the header, so even blank ones cost time. */
const MOST_BLANK_ROWS = 3 * LIMITS.testCases;
const PLAIN_MEMBER = { enumerable: true, writable: true, configurable: true };

const isObject = (value: Json | undefined): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const tooManyCases = (): Error =>
  new Error(`A set holds up to ${LIMITS.testCases} cases. Split the file over several sets.`);

const decode = (bytes: Uint8Array): string =>
  decodeUnicode(bytes, 'It is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".').replace(/\r\n?/g, '\n');

function columnOf(title: string): [field: string, member?: string] {
  const [, field = '', member] = /^([^.]*)(?:\.(.+))?$/s.exec(title.trim()) ?? [];
  return [field.trim().toLowerCase().replace(/[ -]/g, '_'), member];
}

/** A cell is text, so that "007" stays as it is, unless it is a JSON object or list. */
function valueOf(cell: string): Json {
  if (!/^\s*[[{]/.test(cell)) return cell;
  try {
    return parseJson(cell) as Json;
  } catch {
    return cell;
  }
}

function caseOf(columns: ReturnType<typeof columnOf>[], cells: string[]): JsonObject {
  const found: JsonObject = {};
  for (const [index, cell] of cells.entries()) {
    if (cell.trim() === '') continue;
    const [field, member] = columns[index] ?? [''];
    if (field === '') throw new Error(`Cell ${index + 1} has no column. Put a text that holds a separator in quotes`);
    const value = TEXT_COLUMNS.includes(field) ? cell.trim() : valueOf(cell);
    const before = found[field];
    if (before !== undefined && (member === undefined || !isObject(before)))
      throw new Error(`"${field}" is given both whole and in parts`);
    if (member === undefined) found[field] = value;
    // An assignment would lose a member named "__proto__".
    else Object.defineProperty((found[field] ??= {}), member, { value, ...PLAIN_MEMBER });
  }
  if (found.input === undefined) throw new Error('It has no input');
  return found;
}

/** A spreadsheet may end in a million rows that are only formatted. */
function withoutBlankEnd(text: string, delimiter: string): string {
  const blank = ` \n${delimiter}`;
  let end = text.length;
  while (end > 0 && blank.includes(text.charAt(end - 1))) end--;
  return text.slice(0, end);
}

function readCsv(text: string): Json[] {
  const namesInput = (line: string, delimiter: string): boolean =>
    line.split(delimiter).some((title) => columnOf(title.replaceAll('"', ''))[0] === 'input');
  const lines = text.split('\n', 20);
  // A title, or Excel's "sep=;", may stand above the header.
  const headerAt = lines.findIndex((line) => DELIMITERS.some((delimiter) => namesInput(line, delimiter)));
  const header = lines[headerAt];
  if (header === undefined) throw new Error('It needs a header with a column "input", or such as "input.message".');
  const delimiter = DELIMITERS.reduce((best, other) =>
    header.split(other).length > header.split(best).length ? other : best,
  );
  const body = '\n'.repeat(headerAt) + text.slice(lines.slice(0, headerAt).join('\n').length + Math.sign(headerAt));
  const options = { delimiter, skip_empty_lines: true, relax_column_count: true, relax_quotes: true, trim: true };
  const filled: { record: string[]; line: number }[] = [];
  let blankRows = 0;
  parse(withoutBlankEnd(body, delimiter), {
    ...options,
    on_record(record: string[], { lines: line }) {
      if (record.some((cell) => cell.trim() !== '')) filled.push({ record, line });
      else if (++blankRows > MOST_BLANK_ROWS)
        throw new Error(`It has over ${MOST_BLANK_ROWS} blank rows. Delete them.`);
      if (filled.length > 1 + LIMITS.testCases) throw tooManyCases();
      return null;
    },
  });
  const [titles, ...rows] = filled;
  const columns = titles?.record.map(columnOf) ?? [];
  const seen = new Set<string>();
  for (const [index, [field, member]] of columns.entries()) {
    if (field === '') continue;
    const title = titles?.record[index];
    if (!(member === undefined ? COLUMNS : NESTED_COLUMNS).includes(field))
      throw new Error(`The column "${title}" is unknown. A case has ${COLUMNS.join(', ')}.`);
    if (seen.size === seen.add(`${field}.${member ?? ''}`).size) throw new Error(`There are two columns "${title}".`);
  }
  return rows.map(({ record, line }) => atLine(line, () => caseOf(columns, record)));
}

function atLine(line: number, read: () => Json): Json {
  try {
    const found = read();
    if (nestsTooDeep(found)) throw new Error(`A case may nest ${LIMITS.bodyNesting} deep`);
    return found;
  } catch (error) {
    throw new Error(`Line ${line}: ${(error as Error).message}.`);
  }
}

function readJsonLines(text: string): Json[] {
  const cases: Json[] = [];
  for (const [index, line] of text.split('\n').entries())
    if (line.trim() && cases.push(atLine(index + 1, () => parseJson(line) as Json)) > LIMITS.testCases)
      throw tooManyCases();
  return cases;
}

/** The cases in a file, not yet checked. One without an id gets it from its content, so that it survives a reordering. */
export function readCases(bytes: Uint8Array, format: CaseFormat): Json[] {
  const seen = new Map<string, number>();
  const cases = (format === 'csv' ? readCsv : readJsonLines)(decode(bytes));
  // A failed export must not quietly take a gate's cases away.
  if (cases.length === 0) throw new Error('It holds no cases.');
  return cases.map((found) => {
    if (!isObject(found) || found.id !== undefined) return found;
    const id = hash('sha256', stringifyJson(found), 'hex').slice(0, 12);
    const count = (seen.get(id) ?? 0) + 1;
    seen.set(id, count);
    return { id: count === 1 ? id : `${id}-${count}`, ...found };
  });
}
