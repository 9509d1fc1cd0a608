import { type Caller, OPERATOR_ID } from '@gearbox/catalog';
import {
  type AnswerView,
  type Decision,
  type DecisionRecord,
  type Feedback,
  GearboxError,
  type Page,
  type PageQuery,
  type PendingApproval,
  type RetryRun,
  type Run,
} from '@gearbox/contracts';
import { type Outbound, TransientMap } from '@gearbox/platform';
import { setTimeout as sleep } from 'node:timers/promises';
import { auditDecision, decideApproval } from './approvals';
import { createRun, type Origin } from './create-run';
import type { Driver } from './engine/driver';
import type { Engine } from './engine/engine';
import { stateOf } from './engine/tasks';
import { assertMayRead, maySeeContents, OUTSIDE_GROUPS } from './reading/access';
import { answerViewOf } from './reading/answer-view';
import { RunContents } from './reading/run-contents';
import { listApprovals } from './reading/approval-list';
import { RunView } from './reading/run-view';
import { retryRun } from './retry';
import type { Planner, RunPlan } from './run-plan';
import { sendSignal, type Signal } from './signals';
import type { EventHub } from './store/event-hub';
import type { RunAddress } from './store/keys';
import { field, type RunHeader } from './store/records';
import type { RedisHealth } from './store/redis-health';
import { noSuchRun, type RunStore } from './store/run-store';
import { EventReader } from './streams/event-reader';
import { eraseRun, eraseUser } from './upkeep/erase';
import { resendWebhook } from './upkeep/webhooks';

export type StartOptions = Omit<Origin, 'watcher'>;

/** A worker that is alive stores its live events well within this time of being asked. */
const [CATCH_UP_MS, CATCH_UP_POLL_MS] = [1000, 40];

const isAtRest = ({ state, status }: RunView): boolean => state.end !== undefined || status === 'waiting';

/** `next` resolves true when the run's status may have changed, and false once the time is up. */
interface StatusNews {
  next(): Promise<boolean>;
  stop(): void;
}

const NO_NEWS: StatusNews = { next: () => Promise.resolve(false), stop() {} };

/** What callers do with runs. */
export class Runs {
  private readonly store: RunStore;
  private readonly waits = new TransientMap<number, () => void>();
  private waitsBegun = 0;

  constructor(
    private readonly engine: Engine,
    private readonly hub: EventHub,
    private readonly health: RedisHealth,
    private readonly outbound: Outbound,
  ) {
    this.store = engine.store;
  }

  /** Resolves to the run as soon as it is final or waiting, or else after `waitMs`. */
  async start(caller: Caller, planner: Planner, options: StartOptions = {}, waitMs = 0): Promise<Run> {
    this.health.assertRoomForRuns(caller.tenant);
    let news = NO_NEWS;
    const origin: Origin = {
      watcher: waitMs > 0 ? this.hub.watcher('status') : undefined,
      ...options,
      onId: (id) => {
        news.stop();
        news = this.listenForStatus({ tenant: caller.tenant, id }, waitMs);
        options.onId?.(id);
      },
    };
    try {
      const { id, plan, cache } = await createRun(this.engine, this.outbound, caller, origin, planner);
      if (!plan) return await this.read(caller, id, waitMs);
      const nodeIds = plan.graph?.nodes.map((node) => node.id) ?? [];
      for (;;) {
        const hasTimeLeft = await news.next();
        const view = await RunView.readNew(this.store, { tenant: caller.tenant, id }, cache, nodeIds);
        if (!hasTimeLeft || isAtRest(view)) return await view.whole();
      }
    } finally {
      news.stop();
    }
  }

  /** The caller must close the reader. */
  async startStreaming(
    caller: Caller,
    planner: Planner,
    options: StartOptions = {},
  ): Promise<{ id: string; plan?: RunPlan; reader: EventReader }> {
    this.health.assertRoomForRuns(caller.tenant);
    let reader: EventReader | undefined;
    const origin: Origin = {
      watcher: this.hub.watcher('events'),
      ...options,
      onId: (id) => {
        reader?.close();
        reader = new EventReader(this.store, this.hub, { tenant: caller.tenant, id }, 0, true);
        options.onId?.(id);
      },
    };
    const created = await createRun(this.engine, this.outbound, caller, origin, planner).catch((error: unknown) => {
      reader?.close();
      throw error;
    });
    if (created.plan && reader) return { id: created.id, plan: created.plan, reader };
    reader?.close();
    return { id: created.id, plan: created.plan, reader: await this.follow(await this.view(caller, created.id), 0) };
  }

  async view(caller: Caller, id: string): Promise<RunView> {
    const view = await RunView.read(this.store, this.addressOf(caller, id), 'body');
    assertMayRead(caller, view.header);
    if (!maySeeContents(caller, await view.restrictions())) throw new GearboxError('forbidden', OUTSIDE_GROUPS);
    return view;
  }

  /** A run that the caller has been let to read, as an end user sees it. */
  async asAnswer(caller: Caller, run: Run): Promise<AnswerView> {
    return answerViewOf(run, await RunView.read(this.store, this.addressOf(caller, run.id), 'body'));
  }

  /** For a run that the caller has been let to follow. Nothing if it does not wait any more. */
  async ifWaiting(caller: Caller, id: string): Promise<{ run: Run; isApproval: boolean } | undefined> {
    const view = await RunView.read(this.store, this.addressOf(caller, id), 'body');
    if (view.status !== 'waiting') return undefined;
    return { run: await view.withoutNodes(), isApproval: view.waitingFor === 'approval' };
  }

  async isInLongSleep(caller: Caller, id: string): Promise<boolean> {
    const { state } = await RunView.read(this.store, this.addressOf(caller, id));
    return state.waits?.some(({ sleepsUntil }) => sleepsUntil) ?? false;
  }

  /** For a run whose client has hung up. No client stays through a long sleep, so a run that is in one goes on. */
  async abandon(caller: Caller, id: string): Promise<void> {
    if (!(await this.isInLongSleep(caller, id))) await this.cancel(caller, id);
  }

  async mayStillSee(caller: Caller, id: string): Promise<boolean> {
    const view = await RunView.read(this.store, this.addressOf(caller, id));
    return maySeeContents(caller, await view.restrictions());
  }

  async read(caller: Caller, id: string, waitMs = 0): Promise<Run> {
    let view = await this.view(caller, id);
    if (waitMs === 0 || isAtRest(view)) return view.whole();
    const news = this.listenForStatus(view.header, waitMs);
    try {
      await this.hub.register(view.header, 'status');
      do view = await this.view(caller, id);
      while (!isAtRest(view) && (await news.next()));
      return await (isAtRest(view) ? view : await this.view(caller, id)).whole();
    } finally {
      news.stop();
    }
  }

  /** Whether the run has come as far as this event. Only the worker that has its floor knows of the newest. */
  async hasSent({ header, counters }: RunView, id: number): Promise<boolean> {
    if (id <= counters.events) return true;
    if (id > (counters.floorEnd ?? 0)) return false;
    // A store that is under way may lack it, but not the one after that.
    const enough = (counters.floors ?? 0) + 2;
    for (const deadline = Date.now() + CATCH_UP_MS; Date.now() < deadline;) {
      await this.hub.register(header, 'events');
      await sleep(CATCH_UP_POLL_MS);
      const { events, floorEnd, floors = 0 } = (await RunView.read(this.store, header)).counters;
      if (id <= events || floorEnd === undefined || floors >= enough) return id <= events;
    }
    // Its successor's events will come after all the ids of that floor.
    return true;
  }

  /** Reads a run's events after `cursor`. The caller must close the reader. */
  async follow(view: RunView, cursor: number): Promise<EventReader> {
    await this.hub.register(view.header, 'events');
    return new EventReader(this.store, this.hub, view.header, cursor, false);
  }

  async contents(caller: Caller, id: string, node?: string): Promise<RunContents> {
    const contents = await RunContents.read(this.store, this.addressOf(caller, id), node);
    // Checked afterwards, as the run may find a restricted passage while it is being read.
    await this.view(caller, id);
    return contents;
  }

  /** Cancelling twice is the same as once. */
  async cancel(caller: Caller, id: string): Promise<void> {
    const work = async (driver: Driver): Promise<void> => {
      const { end } = await stateOf(driver);
      if (!end) driver.ending = { status: 'cancelled' };
      else if (end.status !== 'cancelled') throw new GearboxError('conflict', `The run has ${end.status} already.`);
    };
    // Not in line: it must stop spending at once, while a signal ahead of it may hang on the blob store.
    return this.engine.change(await this.headerFor(caller, id), work, { confirms: field.state });
  }

  async erase(caller: Caller, id: string): Promise<void> {
    await this.headerFor(caller, id);
    return eraseRun(this.engine, caller, id);
  }

  eraseUser(caller: Caller, user: string): Promise<void> {
    return eraseUser(this.engine, caller, user);
  }

  async retry(caller: Caller, id: string, request: RetryRun): Promise<void> {
    this.health.assertRoomForRuns(caller.tenant);
    const attempts = await (await this.contents(caller, id)).attempts();
    while (!(await this.change(caller, id, (driver) => retryRun(this.engine, driver, caller, request, attempts))));
  }

  async signal(caller: Caller, id: string, signal: Signal): Promise<void> {
    return sendSignal(this.engine, await this.headerFor(caller, id), signal);
  }

  /** The token is that of a URL from `run.signal_url`. */
  async signalWithToken(token: string, signal: Signal): Promise<void> {
    const run = this.engine.services.signalUrls.runOf(token, signal.name);
    if (!run) throw new GearboxError('unauthorized', 'This is not the URL of a signal.');
    this.store.assertAnswering(run);
    return sendSignal(this.engine, run, signal);
  }

  resendWebhook(caller: Caller, id: string): Promise<void> {
    return this.change(caller, id, resendWebhook);
  }

  async decide(caller: Caller, id: string, node: string, decision: Decision): Promise<DecisionRecord> {
    const address = this.addressOf(caller, id);
    const record = await this.engine.changeInOrder(
      address,
      (driver) => decideApproval(driver, caller, node, decision),
      {
        confirms: field.decisions(node),
      },
    );
    await auditDecision(this.engine.catalog, address, node, record);
    return record;
  }

  approvals(caller: Caller, query: PageQuery): Promise<Page<PendingApproval>> {
    let names: Promise<Map<string, string | undefined>> | undefined;
    return listApprovals(this.store, caller, query, async (id) => {
      const name =
        id === OPERATOR_ID ? id : (await (names ??= this.engine.catalog.of(caller.tenant).keyNames())).get(id);
      return { id, name: name ?? null };
    });
  }

  /** A later score replaces an earlier one. */
  giveFeedback(caller: Caller, id: string, feedback: Feedback): Promise<void> {
    return this.change(caller, id, async (run) => {
      const { tx } = run;
      const earlier = await tx.read<Feedback>(field.feedback);
      tx.write(field.feedback, feedback);
      tx.listAsScored(run.header);
      for (const observer of run.services.observers) observer.runScored?.(run, feedback.score, earlier?.score);
    });
  }

  /** Answers every wait now, so that a process can leave without dropping a caller who does not know its run's id yet. */
  endWaits(): void {
    for (const timeUp of this.waits.values()) timeUp();
  }

  private async change<Result>(caller: Caller, id: string, work: (driver: Driver) => Promise<Result>): Promise<Result> {
    return this.engine.changeInOrder(await this.headerFor(caller, id), work, {});
  }

  /** Checks the caller's right before a change, as that brings an archived run back to Redis. */
  private async headerFor(caller: Caller, id: string): Promise<RunHeader> {
    const { header } = await RunView.read(this.store, this.addressOf(caller, id));
    assertMayRead(caller, header);
    return header;
  }

  private addressOf({ tenant }: Pick<Caller, 'tenant'>, id: string): RunAddress {
    if (!/^[0-9a-f]{32}$/.test(id)) throw noSuchRun(id);
    this.store.assertAnswering({ tenant, id });
    return { tenant, id };
  }

  private listenForStatus(address: RunAddress, waitMs: number): StatusNews {
    if (waitMs === 0) return NO_NEWS;
    let hasNews = false;
    let hasTimeLeft = true;
    let wake: (() => void) | undefined;
    const timeUp = (): void => {
      hasTimeLeft = false;
      wake?.();
    };
    const timer = setTimeout(timeUp, waitMs);
    const number = ++this.waitsBegun;
    this.waits.set(number, timeUp);
    const stopListening = this.hub.listen(address, 'status', (entry) => {
      if (entry && !/^run\.(finished|waiting) /m.test(entry[1])) return;
      hasNews = true;
      wake?.();
    });
    return {
      async next() {
        if (hasTimeLeft && !hasNews) await new Promise<void>((resolve) => (wake = resolve));
        hasNews = false;
        return hasTimeLeft;
      },
      stop: () => {
        this.waits.delete(number);
        clearTimeout(timer);
        stopListening();
      },
    };
  }
}
