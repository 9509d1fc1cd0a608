import { stringifyJson } from '@gearbox/contracts';
import { toJson } from './to-json';

export type Numeric = number | bigint;

export const fitsDouble = (value: Numeric): boolean => Math.abs(Number(value)) <= Number.MAX_SAFE_INTEGER;
export const isLong = (value: Numeric): boolean => typeof value === 'bigint' && !fitsDouble(value);

export const shown = (value: unknown): string => stringifyJson(toJson(value)).slice(0, 50);

export function numberOf(value: unknown): Numeric {
  if (typeof value === 'number' || typeof value === 'bigint') return value;
  throw new Error(`${shown(value)} is not a number`);
}

/** A whole number from JSON is a double, so it must serve wherever an int does. */
export function wholeOf(value: unknown): number {
  if (Number.isInteger(Number(numberOf(value)))) return Number(value);
  throw new Error(`${String(value)} is not a whole number`);
}

/** The time whose UTC fields are what the clocks of that zone show. Read back as text, the year 1 would be 2001. */
export function wallClock(time: Date, timeZone = 'UTC'): Date {
  if (timeZone === 'UTC') return time;
  const shownThere = time.toLocaleString('en-US', { timeZone, timeZoneName: 'longOffset' });
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /GMT([+-])(\d+):(\d+)(?::(\d+))?/.exec(shownThere) ?? [];
  const offsetMs = (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)) * 1000;
  return new Date(time.getTime() + (sign === '-' ? -offsetMs : offsetMs));
}
