import { cronExpressionOf, type TriggerDefinition } from '@gearbox/contracts';
import { wallClock } from '@gearbox/graph';
import { type CronExpression, CronExpressionParser } from 'cron-parser';

/** No zone changes its clocks twice in this time. */
const DAY_MS = 24 * 3600 * 1000;

export interface Schedule {
  id: string;
  after: (time: number) => number;
  before: (time: number) => number;
}

const offsetAt = (time: number, zone: string): number => wallClock(new Date(time), zone).getTime() - time;

/** When the zone's clocks show this: the first time if they do so twice, and as if they had not moved if they skip it. */
function timeOf(shown: number, zone: string): number {
  const [early, late] = [shown - offsetAt(shown - DAY_MS, zone), shown - offsetAt(shown + DAY_MS, zone)];
  const isShownAt = (time: number): boolean => time + offsetAt(time, zone) === shown;
  return !isShownAt(early) && isShownAt(late) ? late : early;
}

export function scheduleOf({ cron = '', timezone: zone = 'UTC' }: TriggerDefinition): Schedule {
  const from = (time: number, tz: string): CronExpression =>
    CronExpressionParser.parse(cronExpressionOf(cron), { tz, currentDate: time, hashSeed: cron });
  const isHourly = from(Date.now(), 'UTC').fields.hour.values.length === 24;

  function nearest(time: number, direction: 'next' | 'prev'): number {
    if (isHourly) return from(time, zone)[direction]().getTime();
    const isBeyond = (tick: number): boolean => (direction === 'next' ? tick > time : tick < time);
    const [offset, oldOffset] = [offsetAt(time, zone), offsetAt(time - DAY_MS, zone)];
    // Just after a change, the nearest tick may be one of the clock as it was.
    const offsets = new Set([offset, offsetAt(time - Math.abs(offset - oldOffset), zone)]);
    const ticks = [...offsets].map((each) => {
      // The parser misses or repeats a named hour when the clocks change, so it is given a clock that never does.
      const clock = from(time + each, 'UTC');
      for (;;) {
        const tick = timeOf(clock[direction]().getTime(), zone);
        if (isBeyond(tick)) return tick;
      }
    });
    return direction === 'next' ? Math.min(...ticks) : Math.max(...ticks);
  }

  return { id: `${cron} ${zone}`, after: (time) => nearest(time, 'next'), before: (time) => nearest(time, 'prev') };
}
