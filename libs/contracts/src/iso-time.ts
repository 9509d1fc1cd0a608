const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|UTC|GMT|([+-]\d\d)(?::?(\d\d))?)?)?$/i;

/**
 * The epoch milliseconds of an ISO date or time, which is in UTC unless it says otherwise. NaN for any other text.
 * `Date` alone reads 30 February as a day in March, and a time without an offset in the machine's zone.
 */
export function instantOf(text: string, timeOfBareDate = '00:00'): number {
  const [, day, time = timeOfBareDate, offsetHours = '+00', offsetMinutes = '00'] = ISO_TIME.exec(text) ?? [];
  if (!day || new Date(day).getUTCDate() !== Number(day.slice(-2))) return NaN;
  return Date.parse(`${day}T${time}${offsetHours}:${offsetMinutes}`);
}
