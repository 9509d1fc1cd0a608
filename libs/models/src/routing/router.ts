import { Postponed } from '@gearbox/contracts';
import type { Platform } from '@gearbox/platform';
import { LRUCache } from 'lru-cache';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ModelContext } from '../context';
import { nextBackoff } from './backoff';
import type { Candidate } from './candidates';
import { type CandidateState, Dispatch } from './dispatch';
import { failureOf, modelFailed, ofKind, storyOf } from './failure';
import { Health } from './health';
import { Learned } from './learned';
import { Miss, type Operation } from './operation';

/** A call that is nearly due keeps its worker slot for a while: a trip through the queue would take longer. */
const NEARLY_DUE_MS = 300;
const KEEP_SLOT_MS = 1000;

const soonest = (misses: Miss[]): number => Math.min(...misses.map(({ details }) => details.retryAfterMs ?? 0));

/** Only the vendor's word says so. A limit on tokens, a cut and a 413 are one provider's, whatever its model holds. */
const isOverContext = ({ kind, details: { status } }: Miss): boolean =>
  kind === 'too_long' && status !== undefined && status !== 413;

/** Those that are known to hold more than one that was too small, and then those whose context is not known. */
function largerFirst(candidates: Candidate[], tooSmall: Candidate): Candidate[] {
  const larger = candidates.filter(({ model }) => (model.context_tokens ?? 0) > (tooSmall.model.context_tokens ?? 0));
  return [...larger, ...candidates.filter(({ model }) => !model.context_tokens)];
}

/** Takes a call to its candidates in turn until one serves it. */
export class Router {
  private readonly states = new LRUCache<string, CandidateState>({ max: 10_000 });

  constructor(private readonly platform: Platform) {}

  learnedOf(candidate: Candidate): Learned {
    return this.stateOf(candidate).learned;
  }

  async route<Result>(operation: Operation<Result>, context: ModelContext): Promise<Result> {
    const check = operation.fitCheck?.((candidate) => this.learnedOf(candidate).window);
    const misfit = check instanceof Promise ? await check : check;
    let misses: Miss[] = [];
    const fitting = operation.candidates.filter((candidate) => {
      const miss = misfit?.(candidate);
      if (miss) misses.push(miss);
      return !miss;
    });
    const refreshing = this.refreshHealth(fitting);
    if (refreshing.length > 0) await Promise.all(refreshing);
    let queue = fitting.length > 1 ? await this.lineUp(fitting, operation.fastestFirst) : fitting;
    const startedAt = Date.now();
    for (;;) {
      for (let candidate = queue.shift(); candidate; candidate = queue.shift()) {
        const dispatch = new Dispatch(this.platform, candidate, this.stateOf(candidate), operation, context);
        const outcome = await dispatch.run(this.hasStandIn(candidate, queue));
        if (!(outcome instanceof Miss)) {
          this.leaveQueues(misses, context);
          return outcome;
        }
        misses.push(outcome);
        if (isOverContext(outcome)) queue = largerFirst(queue, candidate);
      }
      const delayMs = await this.delayAfter(misses, context).catch((error: unknown) => {
        this.leaveQueues(misses, context);
        throw error;
      });
      const waiting = misses.filter(({ kind }) => kind === 'throttled' || (kind === 'busy' && operation.waitsInPlace));
      const keepsSlot = operation.waitsInPlace || (delayMs <= NEARLY_DUE_MS && Date.now() - startedAt < KEEP_SLOT_MS);
      if (waiting.length === 0 || !keepsSlot) {
        const isThrottled = misses.some(({ kind }) => kind === 'throttled');
        throw new Postponed(delayMs, storyOf(misses), isThrottled);
      }
      await sleep(delayMs, undefined, { signal: context.signal }).catch(() => {
        this.leaveQueues(misses, context);
        context.signal.throwIfAborted();
      });
      queue = waiting.map(({ candidate }) => candidate);
      misses = misses.filter((miss) => !waiting.includes(miss));
    }
  }

  private stateOf(candidate: Candidate): CandidateState {
    let state = this.states.get(candidate.healthKey);
    if (!state) {
      state = { health: new Health(this.platform, candidate), learned: new Learned(candidate) };
      this.states.set(candidate.healthKey, state);
    }
    return state;
  }

  private healthOf(candidate: Candidate): Health {
    return this.stateOf(candidate).health;
  }

  private refreshHealth(candidates: Candidate[]): Promise<unknown>[] {
    const now = Date.now();
    return candidates
      .map((candidate) => this.healthOf(candidate).refresh(now))
      .filter((pending) => pending !== undefined);
  }

  /** A candidate whose breaker is open goes to the back rather than out: trying it still beats failing. */
  private async lineUp(candidates: Candidate[], fastestFirst = false): Promise<Candidate[]> {
    // An unmeasured candidate sorts first, which is how it gets measured.
    if (fastestFirst)
      candidates.sort((a, b) => (this.healthOf(a).latencyMs ?? -1) - (this.healthOf(b).latencyMs ?? -1));
    const front: Candidate[] = [];
    const back: Candidate[] = [];
    for (const candidate of candidates) {
      const health = this.healthOf(candidate);
      const isUsable = !health.isBroken || (front.length === 0 && health.isDueProbe && (await health.claimProbe()));
      (isUsable ? front : back).push(candidate);
    }
    return front.concat(back);
  }

  /** A slow but working provider is not given up for one that is known to be down or busy. */
  private hasStandIn(candidate: Candidate, queue: Candidate[]): boolean {
    return queue.some((next) => {
      const { isBroken, pausedUntil } = this.healthOf(next);
      return this.healthOf(candidate).isBroken || (!isBroken && pausedUntil <= Date.now());
    });
  }

  private leaveQueues(misses: Miss[], context: ModelContext): void {
    for (const { candidate } of ofKind(misses, 'throttled'))
      candidate.throttle?.leave(this.platform.redis, context.idempotencyKey);
  }

  /** How long to wait before trying again. Throws the call's error if waiting would not help. */
  private async delayAfter(misses: Miss[], context: ModelContext): Promise<number> {
    const [busy, throttled] = [ofKind(misses, 'busy'), ofKind(misses, 'throttled')];
    if (busy.length + throttled.length === 0) throw failureOf(misses);
    let delayMs = soonest(throttled);
    if (busy.length > 0) {
      const backoffMs = await nextBackoff(this.platform, context, {
        askedMs: soonest(busy),
        lastSuccessAt: Math.max(...busy.map(({ candidate }) => this.healthOf(candidate).succeededAt)),
        isPerMinute: busy.some(({ details }) => details.isPerMinute),
      });
      if (backoffMs === undefined && throttled.length === 0)
        throw modelFailed('The model stayed rate limited or overloaded.', misses);
      delayMs = Math.min(delayMs, backoffMs ?? Infinity);
    }
    if (Date.now() + delayMs < context.deadline) return delayMs;
    throw modelFailed(`Waiting ${Math.ceil(delayMs / 1000)} s for the model would pass the step's timeout.`, misses);
  }
}
