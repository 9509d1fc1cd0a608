import { GearboxError, Postponed } from '@gearbox/contracts';
import type { Platform } from '@gearbox/platform';
import { LRUCache } from 'lru-cache';
import { Attempt } from '../attempt';
import type { ModelContext } from '../context';
import type { VendorError } from '../vendor-error';
import { cutOffByBudget, reserveFor, wantedCap } from './budget';
import type { Candidate } from './candidates';
import { Health } from './health';
import { Miss, type Operation } from './operation';
import { nextWait } from './patience';

const seconds = (milliseconds: number): string => `${Math.ceil(milliseconds / 1000)} s`;
const soonest = (misses: Miss[]): number => Math.min(...misses.map(({ waitMs }) => waitMs));

/** Takes a call to its candidates in turn until one serves it. */
export class Router {
  private readonly healths = new LRUCache<string, Health>({ max: 10_000 });

  constructor(private readonly platform: Platform) {}

  async route<Result>(operation: Operation<Result>, context: ModelContext): Promise<Result> {
    const misses: Miss[] = [];
    const fitting = operation.candidates.filter((candidate) => {
      const reason = operation.misfit?.(candidate);
      if (reason) misses.push(new Miss(candidate, 'unfit', reason));
      return !reason;
    });
    let queue = await this.lineUp(fitting, operation.fastestFirst);
    for (let candidate = queue.shift(); candidate; candidate = queue.shift()) {
      const outcome = await this.tryCandidate(candidate, operation, context, this.hasStandIn(candidate, queue));
      if (!(outcome instanceof Miss)) return outcome;
      misses.push(outcome);
      if (outcome.kind === 'bad_request') break;
      if (outcome.kind !== 'too_long') continue;
      const tooSmall = candidate.model.context_tokens ?? 0;
      queue = queue.filter(({ model }) => (model.context_tokens ?? 0) > tooSmall);
    }
    throw await this.waitOrFailure(misses, context);
  }

  private healthOf(candidate: Candidate): Health {
    let health = this.healths.get(candidate.healthKey);
    if (!health) this.healths.set(candidate.healthKey, (health = new Health(this.platform, candidate)));
    return health;
  }

  /** A candidate whose breaker is open goes to the back rather than out: trying it still beats failing. */
  private async lineUp(candidates: Candidate[], fastestFirst = false): Promise<Candidate[]> {
    const now = Date.now();
    const refreshing = candidates.flatMap((candidate) => this.healthOf(candidate).refresh(now) ?? []);
    if (refreshing.length > 0) await Promise.all(refreshing);
    if (candidates.length === 1) return candidates;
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

  private async tryCandidate<Result>(
    candidate: Candidate,
    operation: Operation<Result>,
    context: ModelContext,
    isReplaceable: boolean,
  ): Promise<Result | Miss> {
    context.signal.throwIfAborted();
    const { provider } = candidate;
    const pausedMs = this.healthOf(candidate).pausedUntil - Date.now();
    if (pausedMs > 0) return new Miss(candidate, 'busy', `it is rate limited for ${seconds(pausedMs)} more`, pausedMs);

    const key = provider.key_alias ? await this.keyOf(candidate, provider.key_alias, context) : undefined;
    if (key instanceof Miss) return key;
    // Money first: a reservation can be given back, but a slot of the rate limit cannot.
    const reservation = context.reserve && (await reserveFor(candidate, operation, context));
    if (reservation instanceof Miss) return reservation;
    const limit = provider.rate_limit_per_minute;
    const slotMs = limit
      ? await this.platform.limiter.take(context.snapshot.tenant, `provider:${provider.name}`, limit)
      : 0;

    const wanted = wantedCap(candidate, operation.maxTokens);
    const attempt = new Attempt(candidate, key, reservation?.outputTokens ?? wanted, context, this.platform.outbound);
    if (slotMs > 0) {
      await reservation?.settle(await attempt.bill(operation.name, operation.input));
      return new Miss(
        candidate,
        'rate_limit',
        `its ${limit} calls a minute are used up for ${seconds(slotMs)}`,
        slotMs,
      );
    }

    let result: Result | undefined;
    let failure: VendorError | undefined;
    try {
      result = await attempt.run(operation.send, isReplaceable);
      this.healthOf(candidate).succeeded(attempt.latencyMs);
    } catch (error) {
      failure = error as VendorError;
      if (!context.signal.aborted) this.recordFailure(attempt, failure);
    }
    const call = await attempt.bill(operation.name, operation.input, failure);
    context.spend(call);
    if (reservation) await reservation.settle(call);

    if (failure) {
      context.signal.throwIfAborted();
      return new Miss(candidate, failure.kind, failure.message, failure.retryAfterMs);
    }
    if (reservation && reservation.outputTokens !== wanted && operation.isCutOff?.(result as Result))
      throw cutOffByBudget(candidate, reservation.outputTokens);
    return result as Result;
  }

  private async keyOf(candidate: Candidate, alias: string, context: ModelContext): Promise<string | Miss> {
    try {
      // A key read from a file often ends in a line break, which no header can hold.
      return (await context.secret(alias)).trim();
    } catch (error) {
      if (error instanceof GearboxError) return new Miss(candidate, 'refused', error.message);
      throw error;
    }
  }

  private recordFailure({ candidate, context, text, thinking }: Attempt, { kind, retryAfterMs }: VendorError): void {
    if (text || thinking) context.emitReset();
    if (kind === 'bad_request' || kind === 'too_long') return;
    if (kind === 'busy' && retryAfterMs) this.healthOf(candidate).pause(retryAfterMs);
    else this.healthOf(candidate).failed();
  }

  private async waitOrFailure(misses: Miss[], context: ModelContext): Promise<Error> {
    const ofKind = (...kinds: Miss['kind'][]): Miss[] => misses.filter(({ kind }) => kinds.includes(kind));
    const story = misses.map(({ candidate, reason }) => `${candidate.label}: ${reason.replace(/\.$/, '')}`).join('; ');
    const failure = (lead: string, passing = false): GearboxError =>
      new GearboxError('model_failed', `${lead} ${story}.`, { passing });

    if (ofKind('bad_request').length > 0) return failure('The model refused the request.');
    const [busy, limited, overBudget] = [ofKind('busy'), ofKind('rate_limit'), ofKind('over_budget')];
    if (busy.length + limited.length === 0) {
      const isPassing = ofKind('passing').length > 0;
      if (isPassing || !overBudget[0]) return failure('No model could answer.', isPassing);
      return new GearboxError('budget_exceeded', misses.length === 1 ? overBudget[0].reason : `${story}.`);
    }

    let delayMs = soonest(limited);
    if (busy.length > 0) {
      const lastSuccessAt = Math.max(...busy.map(({ candidate }) => this.healthOf(candidate).succeededAt));
      const vendorMs = await nextWait(this.platform, context, soonest(busy), lastSuccessAt);
      if (vendorMs === undefined && limited.length === 0)
        return failure('The model stayed rate limited or overloaded.');
      delayMs = Math.min(delayMs, vendorMs ?? Infinity);
    }
    if (Date.now() + delayMs < context.deadline) return new Postponed(delayMs, story);
    return failure(`Waiting ${seconds(delayMs)} for the model would pass the step's timeout.`);
  }
}
