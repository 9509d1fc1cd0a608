import { LuaScript } from '@gearbox/platform';
import { parseTimer, type Timer, TIMER_SETS, timerKey, timerMember, type TimerSet } from './keys';
import type { Partition, Partitions } from './partitions';

const claimDue = new LuaScript(__dirname, 'claim-due.lua');
const LEASE_MS = 10_000;

export interface DueTimers {
  set: TimerSet;
  cutoff: number;
  count: number;
}

/** The timers of all runs. A transaction sets and clears its own run's. */
export class Timers {
  private readonly listeners = new Map<Partition, () => void>();

  constructor(private readonly partitions: Partitions) {}

  onDue(partition: Partition, listener: () => void): void {
    this.listeners.set(partition, listener);
  }

  /** Spares a timer in this run's partition the wait for the next poll, if this process sweeps. */
  announceDue(runId: string): void {
    this.listeners.get(this.partitions.ofRun(runId))?.();
  }

  /** Those of each set that are due by its `cutoff`. One that is not cleared comes due again ten seconds later. */
  async claim(partition: Partition, wanted: DueTimers[]): Promise<Timer[][]> {
    const due = await claimDue.run<string[][]>(
      partition.redis,
      wanted.map(({ set }) => partition.key(TIMER_SETS[set])),
      wanted.flatMap(({ cutoff, count }) => [cutoff, cutoff + LEASE_MS, count]),
    );
    return due.map((members) => members.map(parseTimer));
  }

  async count(set: TimerSet): Promise<number> {
    const counts = await this.partitions.askAnswering((partition) =>
      partition.redis.zcard(partition.key(TIMER_SETS[set])),
    );
    return counts.reduce((sum, count) => sum + count, 0);
  }

  /** For a timer whose run is gone, or that is handled outside its run. */
  async discard(timer: Timer): Promise<void> {
    const partition = this.partitions.ofRun(timer.id);
    await partition.redis.zrem(partition.key(timerKey(timer)), timerMember(timer));
  }
}
