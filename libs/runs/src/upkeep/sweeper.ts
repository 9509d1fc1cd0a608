import { isNotFound } from '@gearbox/contracts';
import type { Platform } from '@gearbox/platform';
import { setTimeout as sleep } from 'node:timers/promises';
import { auditDecision } from '../approvals';
import type { Driver } from '../engine/driver';
import type { Engine } from '../engine/engine';
import { RunView } from '../reading/run-view';
import type { Timer, TimerSet } from '../store/keys';
import type { Partition } from '../store/partitions';
import type { RedisHealth } from '../store/redis-health';
import { archive } from './archive';
import { finishErasures, purge } from './erase';
import { expireHistory } from './expire';
import { checkClock, isStillOpen, timeOutTasks } from './timeouts';
import { deliverWebhook } from './webhooks';

/** Even when memory is short, a run stays this long for its late commits and its readers. */
const SHORTEST_STAY_MS = 3000;

const EXPIRY_POLL_MS = 20_000;

const POLL_MS = 100;
/** A cluster's partition to which this process has not committed lately is looked at this many times less often. */
const QUIET_FACTOR = 4;
const LATELY_MS = 2000;

/** One set of timers in one partition. */
interface Sweep {
  set: TimerSet;
  pollMs: number;
  /** How many more it may handle at once. */
  room: number;
  /** It claims no more until it has room for this many. Those go on in lockstep, and share round trips and syncs. */
  leastRoom?: number;
  /** How long after its time an entry is due. */
  ageMs?: () => number;
  nextAt?: number;
}

const hasRoom = ({ room, leastRoom = 1 }: Sweep): boolean => room >= leastRoom;
const isBehind = (sweep: Sweep): boolean => sweep.nextAt === 0 && hasRoom(sweep);

/** Timers of one run and one kind that are handled together. */
type Group = [Timer, ...Timer[]];

/** A run's timeouts go together, and every other timer alone. */
function groupsOf(timers: Timer[]): Iterable<Group> {
  const groups = new Map<string | Timer, Group>();
  for (const timer of timers) {
    const key = timer.kind === 'timeout' ? timer.id : timer;
    if (!groups.get(key)?.push(timer)) groups.set(key, [timer]);
  }
  return groups.values();
}

/** Handles the timers of runs as they come due. Every worker runs one. */
export class Sweeper {
  private isClosed = false;

  constructor(
    private readonly platform: Platform,
    private readonly engine: Engine,
    private readonly health: RedisHealth,
  ) {}

  start(): void {
    const stayMs = this.platform.settings.GEARBOX_ARCHIVE_AFTER_SECONDS * 1000;
    const ageMs = (): number => (this.health.memory.isShort ? Math.min(stayMs, SHORTEST_STAY_MS) : stayMs);
    const share = (most: number): number => Math.ceil(most / this.platform.primaries.all.length);
    void this.expire();
    for (const partition of this.engine.store.partitions.all)
      void this.sweep(partition, [
        { set: 'timers', pollMs: 0, room: share(200) },
        // A move may hold a great deal of memory and time, which is why it was put off.
        { set: 'moves', pollMs: 0, room: share(2) },
        { set: 'turns', pollMs: 200, room: share(32) },
        { set: 'webhooks', pollMs: 200, room: share(1000) },
        { set: 'archive', pollMs: 500, room: share(96), leastRoom: share(48), ageMs },
      ]);
  }

  close(): void {
    this.isClosed = true;
  }

  private async expire(): Promise<void> {
    const { store } = this.engine;
    while (!this.isClosed) {
      const hasMore = await Promise.all([expireHistory(store), finishErasures(this.engine)]).then(
        (more) => more.includes(true),
        (error: unknown) => this.platform.log.warn({ err: error }, 'could not remove what has expired'),
      );
      // At random, so that workers seldom take the same rows.
      if (!hasMore) await sleep(Math.random() * Math.min(EXPIRY_POLL_MS, store.retentionMs / 4), null, { ref: false });
    }
  }

  private async sweep(partition: Partition, sweeps: Sweep[]): Promise<void> {
    const { timers, partitions } = this.engine.store;
    let wake: (() => void) | undefined;
    timers.onDue(partition, () => wake?.());
    while (!this.isClosed) {
      const now = Date.now();
      const ready = sweeps.filter((sweep) => hasRoom(sweep) && (sweep.nextAt ?? 0) <= now);
      const wanted = ready.map(({ set, room, ageMs }) => ({ set, count: room, cutoff: now - (ageMs?.() ?? 0) }));
      const claimed = ready.length > 0 ? await timers.claim(partition, wanted).catch(() => []) : [];
      for (const [index, sweep] of ready.entries()) {
        const due = claimed[index] ?? [];
        sweep.nextAt = due.length === wanted[index]?.count ? 0 : now + sweep.pollMs;
        sweep.room -= due.length;
        for (const group of groupsOf(due))
          void this.attend(group).then(() => {
            sweep.room += group.length;
            if (isBehind(sweep)) wake?.();
          });
      }
      if (sweeps.some(isBehind)) continue;
      const isQuiet = partitions.isCluster && partition.batcher.lastCommitAt < now - LATELY_MS;
      let pause: NodeJS.Timeout | undefined;
      await new Promise<void>(
        (resolve) => (pause = setTimeout((wake = resolve), POLL_MS * (isQuiet ? QUIET_FACTOR : 1))),
      );
      clearTimeout(pause);
    }
  }

  private attend(group: Group): Promise<unknown> {
    return this.handle(group)
      .catch((error: unknown) => {
        if (!isNotFound(error)) throw error;
        return Promise.all(group.map((timer) => this.discard(timer)));
      })
      .catch((error: unknown) =>
        this.platform.log.warn({ err: error, timer: group[0] }, 'could not handle a timer; it will come due again'),
      );
  }

  /** A run may have been erased while it was being archived, and then what was written of it must go too. */
  private async discard(timer: Timer): Promise<void> {
    const { erasures, timers, history } = this.engine.store;
    if (timer.kind === 'archive' && (await erasures.has(timer)))
      await purge(this.engine, [timer]).then(() => history.scrub());
    await timers.discard(timer);
  }

  private async auditDecisions(timer: Timer): Promise<void> {
    const { store, catalog } = this.engine;
    const decisions = (await (await RunView.read(store, timer)).decisions()) ?? [];
    for (const decision of decisions.filter(({ node }) => timer.subject.startsWith(`${node} `)))
      await auditDecision(catalog, timer, decision.node, decision);
  }

  private async handle(group: Group): Promise<void> {
    const [timer] = group;
    const { kind, subject } = timer;
    const { engine, platform } = this;
    const { store } = engine;
    if (kind === 'timeout')
      return timeOutTasks(
        engine,
        timer,
        group.map((due) => due.subject),
      );
    if (kind === 'deadline') return checkClock(engine, timer);
    if (kind === 'webhook') return deliverWebhook(engine, platform.outbound, timer);
    if (kind === 'turn')
      return store.conversations
        .moveToHistory(subject, store.partitions.ofRun(timer.id))
        .then(() => store.timers.discard(timer));
    if (kind === 'audit') return this.auditDecisions(timer).then(() => store.timers.discard(timer));
    // What is left of a run that has gone to the history must not bring it back.
    const options = { staysArchived: true };
    if (kind === 'archive') return engine.change(timer, (driver) => archive(store, driver), options);
    const work = async (driver: Driver): Promise<void> => {
      driver.tx.clearTimer(kind, subject);
      if (await isStillOpen(driver, subject)) await driver.makePendingMoves(subject);
    };
    return engine.change(timer, work, options);
  }
}
