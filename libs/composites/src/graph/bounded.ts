import { GearboxError, type Json, LIMITS } from '@gearbox/contracts';

/** Roughly what a value takes in memory beside its text. */
const VALUE_BYTES = 16;

/** What is left of `room` after the value. It stops counting once nothing is. */
function roomAfter(value: Json, room: number): number {
  let left = room - VALUE_BYTES - (typeof value === 'string' ? value.length : 0);
  if (typeof value !== 'object' || value === null) return left;
  if (!Array.isArray(value)) for (const key of Object.keys(value)) left -= key.length;
  for (const member of Array.isArray(value) ? value : Object.values(value)) {
    if (left < 0) break;
    left = roomAfter(member, left);
  }
  return left;
}

/** A loop's `output` can double in each round, with no step in between to slow it down. */
export function boundedOutput(output: Json): Json {
  if (roomAfter(output, LIMITS.outputBytes) >= 0) return output;
  throw new GearboxError('limit_exceeded', `"output" gives more than ${LIMITS.outputBytes / 2 ** 20} MB.`);
}
