import type { Spending } from './records';

/** What the commit script counts for a run. It alone writes this. */
export interface RunCounters extends Spending {
  epoch: number;
  events: number;
  steps: number;
  attempts: number;
  commits?: number;
  /** Its jobs and the moves that it has put off. Unknown for a run that began in format 1. */
  open?: number;
  /** The last of the ids that a floor has set aside. */
  floorEnd?: number;
  /** How often a floor has been given or renewed. */
  floors?: number;
  /** About how much of Redis's memory it holds. */
  bytes?: number;
}

/** In the order in which counters.lua lists them. */
const MEMBERS = [
  'epoch',
  'events',
  'steps',
  'attempts',
  'commits',
  'bytes',
  'inputTokens',
  'outputTokens',
  'nanoUsd',
  'unpricedCalls',
  'estimatedCalls',
  'open',
  'floors',
  'floorEnd',
] as const satisfies (keyof RunCounters)[];

/** A commit stores them as a list, in which `false` stands for nothing. The history and the migration write them by name. */
export type StoredCounters = (number | false)[] | RunCounters;

export function countersOf(stored: StoredCounters): RunCounters {
  if (!Array.isArray(stored)) return stored;
  const counters: Partial<RunCounters> = {};
  MEMBERS.forEach((name, index) => {
    const value = stored[index];
    if (typeof value === 'number') counters[name] = value;
  });
  return counters as RunCounters;
}
