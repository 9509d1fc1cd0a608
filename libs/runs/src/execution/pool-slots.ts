import type { Pool } from '@gearbox/contracts';
import type { JobConsumer } from '../store/commit-batcher';
import type { Partition } from '../store/partitions';
import type { JobDelivery, JobRequest, TakenJob } from '../store/protocol';

const HEARTBEAT_MS = 1000;
/** A cluster's partition that has no jobs hears only every third heartbeat. */
const QUIET_BEATS = 3;

/** A job that is this worker's. It holds a slot until it is released. */
export interface Arrival {
  job: TakenJob;
  feed: Feed;
}

/** What one partition's queue gives a pool. */
export class Feed implements JobConsumer {
  /** Jobs that have arrived and are not finished. */
  held = 0;
  /** Slots that the batch under way may fill. */
  offered = 0;
  /** Jobs wait there, and nobody will say so again. */
  hasMore = false;
  /** The queue has jobs, waiting or under way. */
  isBusy = true;
  /** It has had an offer since a slot last came free. */
  isServed = false;
  /** Something that this process did not do may have put work in the queue. */
  private shouldPoll = true;
  private shouldBeat = true;
  private dueTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly slots: PoolSlots,
    readonly partition: Partition,
  ) {}

  /** A poll that fails is made up for by the next heartbeat. */
  poll(): Promise<void> {
    this.shouldPoll = this.isServed = true;
    return this.partition.batcher.poll().catch(() => {});
  }

  beat(): Promise<void> {
    this.shouldBeat = true;
    // A primary that is away must not keep slots from the others.
    if (!this.partition.primary.isPrompt) this.offered = 0;
    return this.poll();
  }

  request(): JobRequest {
    const { shouldPoll: polls, shouldBeat, slots } = this;
    const { pool, isClosing } = slots;
    const { free, reserve } = slots.offerTo(this);
    this.shouldPoll = this.shouldBeat = false;
    this.offered = Math.max(0, free);
    return { pool, free, reserve, polls, isClosing, slots: shouldBeat ? (isClosing ? 0 : slots.count) : undefined };
  }

  receive({ jobs, ended = 0, nextDueAt, hasMore, isBusy = this.isBusy }: JobDelivery): void {
    if (nextDueAt && !this.slots.isClosing) {
      clearTimeout(this.dueTimer);
      this.dueTimer = setTimeout(() => void this.poll(), Math.min(nextDueAt - Date.now() + 1, HEARTBEAT_MS)).unref();
    }
    // An offer that was not used up shows that asking again would be in vain.
    if (hasMore) this.isServed = jobs.length < this.offered;
    this.hasMore = hasMore ?? this.hasMore;
    this.isBusy = isBusy;
    this.offered = 0;
    this.slots.take(this, jobs, ended);
  }
}

/** One pool's slots in this worker. Every batch fills those that are free, so a chain of steps needs no fetch of its own. */
export class PoolSlots {
  /** Those that BullMQ has yet to start. */
  readonly arrivals: Arrival[] = [];
  readonly feeds: Feed[];
  held = 0;
  isClosing = false;
  /** Of those that are held. The next batch may go out before their processors have released them. */
  private ended = 0;
  private readonly heldByLane = new Map<string, number>();
  private heartbeat: NodeJS.Timeout | undefined;
  /** Processors whose step has ended, and that wait a moment for another job before they return to BullMQ. */
  private readonly lingering: ((arrival?: Arrival) => void)[] = [];
  private onArrival: (() => void) | undefined;

  constructor(
    readonly pool: Pool,
    readonly count: number,
    partitions: Partition[],
    /** Hears of each job as it arrives, and so in the order in which a batch took them. */
    private readonly onJob?: (job: TakenJob) => void,
  ) {
    this.feeds = partitions.map((partition) => new Feed(this, partition));
  }

  async start(): Promise<void> {
    for (const feed of this.feeds) feed.partition.batcher.consumers.push(feed);
    let beats = 0;
    this.heartbeat = setInterval(() => {
      beats++;
      this.dismissLingering();
      for (const [index, feed] of this.feeds.entries())
        if (feed.isBusy || !this.isShared || (beats + index) % QUIET_BEATS === 0) void feed.beat();
    }, HEARTBEAT_MS);
    await Promise.all(this.feeds.map((feed) => feed.beat()));
  }

  /** Takes no more jobs, and gives its share of the pool back. */
  async close(): Promise<void> {
    this.isClosing = true;
    clearInterval(this.heartbeat);
    this.dismissLingering();
    await Promise.all(this.feeds.map((feed) => feed.partition.primary.whileAnswering(feed.beat())));
  }

  /**
   * Each partition keeps an eighth of the slots free as if it were alone, so on a cluster the worker must do it too. And a
   * partition gives the slots that it frees to one that has jobs waiting and holds fewer.
   */
  offerTo(feed: Feed): Pick<JobRequest, 'free' | 'reserve'> {
    const { offer, busy, usable } = this;
    if (!this.isShared) return { free: offer };
    const fewest = this.hungriest(this.feeds)?.held ?? feed.held;
    const yielded = Math.max(0, Math.ceil((feed.held - fewest) / 2));
    if (busy < usable) return { free: offer || -yielded };
    const share = Math.max(1, Math.floor(usable / this.heldByLane.size));
    const heavy = [...this.heldByLane].filter(([, ofLane]) => ofLane >= share).map(([lane]) => [lane, true] as const);
    return { free: offer, reserve: { count: offer + busy - usable + yielded, heavy: Object.fromEntries(heavy) } };
  }

  take(feed: Feed, jobs: TakenJob[], ended: number): void {
    this.ended += ended;
    for (const job of jobs) {
      const arrival = { job, feed };
      this.onJob?.(job);
      this.hold(arrival, 1);
      this.arrivals.push(arrival);
    }
    // Those whose steps this batch has ended go on to these first.
    if (jobs.length > 0) process.nextTick(() => this.startArrivals());
    this.refill();
  }

  release(arrival: Arrival): void {
    this.hold(arrival, -1);
    if (this.ended > 0) this.ended--;
    for (const feed of this.feeds) feed.isServed = false;
    this.refill();
  }

  /** The next job for a processor that has just ended one. Nothing if none comes before the next heartbeat. */
  nextArrival(): Promise<Arrival | undefined> | undefined {
    return this.isClosing ? undefined : new Promise((resolve) => this.lingering.push(resolve));
  }

  wake(): void {
    this.onArrival?.();
    this.onArrival = undefined;
  }

  async arrival(): Promise<void> {
    if (this.arrivals.length === 0) await new Promise<void>((resolve) => (this.onArrival = resolve));
  }

  private startArrivals(): void {
    for (const arrival of this.arrivals.splice(0, this.lingering.length)) this.lingering.pop()?.(arrival);
    if (this.arrivals.length > 0) this.wake();
  }

  private dismissLingering(): void {
    for (const dismiss of this.lingering.splice(0)) dismiss();
  }

  private get isShared(): boolean {
    return this.feeds.length > 1;
  }

  private get busy(): number {
    return this.held - this.ended;
  }

  private get usable(): number {
    return Math.max(1, this.count - Math.ceil(this.count / 8));
  }

  /** On a cluster several batches are out at once, so each is offered half of what is left. */
  private get offer(): number {
    const { count, busy, usable } = this;
    if (!this.isShared) return count - busy;
    const left = this.feeds.reduce((slots, { offered }) => slots - offered, (busy < usable ? usable : count) - busy);
    return Math.max(0, Math.ceil(left / 2));
  }

  private hungriest(feeds: Feed[]): Feed | undefined {
    let found: Feed | undefined;
    for (const feed of feeds)
      if (feed.hasMore && feed.held < (found?.held ?? Infinity) && feed.partition.primary.isAnswering) found = feed;
    return found;
  }

  private refill(): void {
    if (this.isClosing || !this.feeds.some(({ hasMore }) => hasMore) || this.offer <= 0) return;
    void this.hungriest(this.feeds.filter(({ isServed }) => !isServed))?.poll();
  }

  private hold({ job, feed }: Arrival, change: number): void {
    const { lane } = job.lease;
    this.held += change;
    feed.held += change;
    const ofLane = (this.heldByLane.get(lane) ?? 0) + change;
    if (ofLane > 0) this.heldByLane.set(lane, ofLane);
    else this.heldByLane.delete(lane);
  }
}
