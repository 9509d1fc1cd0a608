import { messageOf } from '@gearbox/contracts';
import { type Options, parse } from 'csv-parse/sync';
import { collapseSpaces } from '../text/blocks';
import { gridBlocks } from './grid';
import type { Parser } from './parser';
import { refusal } from './refusal';

/** Where several fit equally well the first wins: values hold commas far more often than tabs. */
const DELIMITERS = ['\t', ';', '|', ','];
const SAMPLE_ROWS = 200;
/** Excel's way to name the delimiter. */
const DECLARATION = /^\s*"?sep=(.)"?\n/i;

/** With `ltrim`, a quote still opens a cell after the space that people type behind a delimiter. */
const LENIENT = { record_delimiter: '\n', relax_column_count: true, relax_quotes: true, ltrim: true };

const rowsOf = (
  text: string,
  delimiter: string,
  options?: Pick<Options, 'to' | 'skip_records_with_error'>,
): string[][] => parse(text, { ...LENIENT, delimiter, ...options });

/** How many rows agree on a number of columns. */
function fitOf(text: string, delimiter: string): number {
  const counts = new Map<number, number>();
  // A stray quote must not hand the file to a delimiter that reads each line as one cell.
  for (const { length } of rowsOf(text, delimiter, { to: SAMPLE_ROWS, skip_records_with_error: true }))
    if (length > 1) counts.set(length, (counts.get(length) ?? 0) + 1);
  return Math.max(0, ...counts.values());
}

/** Where the decimal mark is a comma, a sheet of one column is saved with no delimiter and no quotes. */
function isOneColumnOfNumbers(text: string): boolean {
  const [header = '', ...lines] = text.trimStart().split('\n', SAMPLE_ROWS);
  return !header.includes(',') && lines.every((line) => /^[^,;|\t\p{L}]*(\d,\d[^,;|\t]*)?$/u.test(line));
}

function delimiterOf(text: string): string {
  if (isOneColumnOfNumbers(text) && !/[;|\t]/.test(text)) return ';';
  const [best] = DELIMITERS.map((delimiter) => ({ delimiter, rows: fitOf(text, delimiter) })).sort(
    (one, other) => other.rows - one.rows,
  );
  return best!.rows > 0 ? best!.delimiter : ',';
}

export const parseCsv: Parser = (source) => {
  const whole = source.text().replace(/\r\n?/g, '\n');
  const [declaration = '', declared] = DECLARATION.exec(whole) ?? [];
  // A blank line in its place keeps the line numbers of errors right.
  const text = declaration.replace(/[^\n]/g, '') + whole.slice(declaration.length);
  try {
    const rows = rowsOf(text, declared ?? delimiterOf(text)).map((row) => row.map(collapseSpaces));
    return { blocks: gridBlocks(rows, (message) => source.warn(message)) };
  } catch (error) {
    if (error instanceof RangeError) throw error;
    throw refusal(`The CSV file cannot be read. ${messageOf(error)}`, error);
  }
};
