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

type Direction = 'next' | 'prev';

const isBeyond = (tick: number, time: number, direction: Direction): boolean =>
  direction === 'next' ? tick > time : tick < time;

const offsetAt = (time: number, zone: string): number => wallClock(new Date(time), zone).getTime() - time;

/** When the zone's clocks show this: the first time if they do so twice, and as if they had not moved if they skip it. */
function timeOf(shown: number, zone: string): number {
  const [early, late] = [shown - offsetAt(shown - DAY_MS, zone), shown - offsetAt(shown + DAY_MS, zone)];
  const isShownAt = (time: number): boolean => time + offsetAt(time, zone) === shown;
  return !isShownAt(early) && isShownAt(late) ? late : early;
}

export function scheduleOf({ cron = '', timezone: zone = 'UTC' }: TriggerDefinition): Schedule {
  // The parser misses or repeats ticks when the clocks change, so it is given a clock that never does.
  const from = (shown: number): CronExpression =>
    CronExpressionParser.parse(cronExpressionOf(cron), { tz: 'UTC', currentDate: shown, hashSeed: cron });

  /** A schedule for every hour fires whenever the clocks show a tick, be that twice or never. */
  function nearestShown(start: number, direction: Direction): number {
    const offset = offsetAt(start, zone);
    const clock = from(start + offset);
    const tick = clock[direction]().getTime() - offset;
    const newOffset = offsetAt(tick, zone);
    if (newOffset === offset) return tick;
    // The clocks change before that tick, so it falls to the first of the new clock after the change.
    const newClock = from(start + newOffset);
    for (;;) {
      const newTick = newClock[direction]().getTime() - newOffset;
      if (offsetAt(newTick, zone) !== offset) return newTick;
    }
  }

  function firstOnClock(time: number, direction: Direction): number {
    const [offset, oldOffset] = [offsetAt(time, zone), offsetAt(time - DAY_MS, zone)];
    // Just after a change, the nearest tick may be one of the clock as it was.
    const offsets = new Set([offset, offsetAt(time - Math.abs(offset - oldOffset), zone)]);
    const ticks = [...offsets].map((each) => {
      const clock = from(time + each);
      for (;;) {
        const tick = timeOf(clock[direction]().getTime(), zone);
        if (isBeyond(tick, time, direction)) return tick;
      }
    });
    return direction === 'next' ? Math.min(...ticks) : Math.max(...ticks);
  }

  /** One that names its hours fires once for each tick. A tick that the clocks skip may fall after a later one. */
  function nearestNamed(time: number, direction: Direction): number {
    for (let tick = firstOnClock(time, direction); ;) {
      const nearer = firstOnClock(tick, direction === 'next' ? 'prev' : 'next');
      if (!isBeyond(nearer, time, direction)) return tick;
      tick = nearer;
    }
  }

  const nearest = from(Date.now()).fields.hour.values.length === 24 ? nearestShown : nearestNamed;
  return { id: `${cron} ${zone}`, after: (time) => nearest(time, 'next'), before: (time) => nearest(time, 'prev') };
}
