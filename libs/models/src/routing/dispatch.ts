import { GearboxError, type ModelCall } from '@gearbox/contracts';
import type { Credentials, Permit, Platform } from '@gearbox/platform';
import { bill } from '../billing';
import type { ModelContext } from '../context';
import { OptionalFields } from '../fitting/optional-fields';
import type { VendorError } from '../vendor-error';
import { VendorRequest } from '../vendor-request';
import { cutOffByBudget, PLAIN_OUTPUT_CAP, reserveFor, TYPICAL_OUTPUT_TOKENS, wantedCap } from './budget';
import type { Candidate } from './candidates';
import type { Health } from './health';
import type { Learned } from './learned';
import { Miss, type Operation } from './operation';

export interface CandidateState {
  health: Health;
  learned: Learned;
}

interface Sent<Result> {
  outgoing: VendorRequest;
  call: ModelCall;
  result?: Result;
  failure?: VendorError;
}

/** Takes one call to one candidate: credentials, the budget, the vendor's limits, and then the request itself. */
export class Dispatch<Result> {
  constructor(
    private readonly platform: Platform,
    private readonly candidate: Candidate,
    private readonly state: CandidateState,
    private readonly operation: Operation<Result>,
    private readonly context: ModelContext,
  ) {}

  /** @param isReplaceable another candidate is waiting */
  async run(isReplaceable: boolean): Promise<Result | Miss> {
    const { candidate, operation, context } = this;
    const { health, learned } = this.state;
    if (context.isAborted) throw context.signal.reason;
    const pausedMs = health.pausedUntil - Date.now();
    if (pausedMs > 0)
      return new Miss(candidate, 'busy', `it is rate limited for ${Math.ceil(pausedMs / 1000)} s more`, {
        retryAfterMs: pausedMs,
      });

    const credentials = candidate.access && (await this.credentials());
    if (credentials instanceof Miss) return credentials;
    const wanted = wantedCap(candidate, operation.maxTokens);
    const thinks = learned.thinks || operation.asksToThink === true;
    // Money first: a reservation can be given back, but a place in the vendor's minute cannot.
    const reservation = context.reserve && (await reserveFor(candidate, operation, thinks, context));
    if (reservation instanceof Miss) return reservation;
    const outputCap = reservation?.outputTokens ?? wanted;

    let permit: Permit | Miss | undefined;
    let sent: Sent<Result> | undefined;
    try {
      permit = candidate.throttle && (await this.permit(wanted));
      if (permit instanceof Miss) return permit;
      sent = await this.sendUntilAccepted(credentials, outputCap, isReplaceable);
    } finally {
      if (!(permit instanceof Miss)) permit?.release(sent ? sent.call.input_tokens + sent.call.output_tokens : 0);
      if (reservation) await (sent ? reservation.settle(sent.call) : reservation.cancel());
    }

    const { outgoing, failure, result } = sent;
    if (failure) {
      context.signal.throwIfAborted();
      return new Miss(candidate, failure.kind, failure.message, failure.details);
    }
    learned.noteAnswer(sent.call.output_tokens, Boolean(outgoing.thinking || outgoing.usage?.reasoning));
    const overrun =
      reservation && operation.isCutOff?.(result as Result) && cutOffByBudget(candidate, reservation, wanted);
    if (!overrun) return result as Result;
    if (thinks || !learned.thinks || outputCap !== PLAIN_OUTPUT_CAP) throw overrun;
    // Thinking used up a cap that was meant for a plain answer.
    context.emitReset();
    return this.run(isReplaceable);
  }

  private async credentials(): Promise<Credentials | Miss> {
    const { access = {}, provider } = this.candidate;
    const source = { secret: (alias: string) => this.context.secret(alias), trusted: provider.trusted };
    try {
      return await this.platform.authenticator.credentials(access, source);
    } catch (error) {
      if (!(error instanceof GearboxError)) throw error;
      return new Miss(this.candidate, error.options.passing ? 'passing' : 'refused', error.message);
    }
  }

  private async permit(wanted: number | undefined): Promise<Permit | Miss | undefined> {
    const { candidate, operation, context } = this;
    const { throttle, tokensPerMinute } = candidate;
    const input = throttle?.countsTokens ? await operation.input.count() : 0;
    if (input > tokensPerMinute)
      return new Miss(
        candidate,
        'too_long',
        `the call has ${input} tokens, and "tokens_per_minute" is ${tokensPerMinute}`,
      );
    const usual = operation.name === 'chat' ? (this.state.learned.usualOutputTokens ?? TYPICAL_OUTPUT_TOKENS) : 0;
    const [tokens, likelyTokens] = [input + (wanted ?? usual), input + Math.min(wanted ?? usual, usual)];
    const answer = await throttle?.admit(this.platform.redis, {
      waiter: context.idempotencyKey,
      isBatch: context.isBatch,
      tokens,
      likelyTokens,
    });
    if (typeof answer !== 'number') return answer;
    return new Miss(candidate, 'throttled', 'its limits are used up for now', { retryAfterMs: answer });
  }

  /** A refusal is free, so one that can be mended is: by leaving out the field that it names, or with a new token. */
  private async sendUntilAccepted(
    first: Credentials | undefined,
    outputCap: number | undefined,
    isReplaceable: boolean,
  ): Promise<Sent<Result>> {
    const { candidate, operation, context } = this;
    const fields = new OptionalFields(this.state.learned.refused);
    for (let credentials = first; ;) {
      const outgoing = new VendorRequest({
        candidate,
        credentials,
        outputCap,
        fields,
        context,
        outbound: this.platform.outbound,
      });
      let result: Result | undefined;
      let failure: VendorError | undefined;
      try {
        result = await outgoing.run(operation.send, isReplaceable);
        this.state.health.succeeded(outgoing.latencyMs);
        fields.remember();
      } catch (error) {
        failure = error as VendorError;
      }
      const billed = bill(outgoing, operation, failure);
      const call = billed instanceof Promise ? await context.awaitEstimate(billed) : billed;
      context.spend(call);
      if (!failure) return { outgoing, call, result };

      if (!outgoing.isBillable && fields.dropNamedBy(failure)) continue;
      if (failure.details.status === 401 && credentials === first && first?.discardToken) {
        first.discardToken();
        const renewed = await this.credentials();
        if (!(renewed instanceof Miss)) {
          credentials = renewed;
          continue;
        }
      }
      this.recordFailure(outgoing, failure);
      return { outgoing, call, failure };
    }
  }

  private recordFailure({ text, thinking, firstContentAt }: VendorRequest, { kind, details }: VendorError): void {
    const { health, learned } = this.state;
    const { signal } = this.context;
    if (signal.aborted) {
      // A cancelled call says nothing of the vendor, but one that ran out of time in silence does.
      const hasTimedOut = signal.reason instanceof GearboxError && signal.reason.code === 'timeout';
      if (hasTimedOut && firstContentAt === undefined) health.failed();
      return;
    }
    if (text || thinking) this.context.emitReset();
    if (details.window) learned.window = details.window;
    if (kind === 'bad_request' || kind === 'too_long') return;
    if (kind === 'busy' && details.retryAfterMs) health.pause(details.retryAfterMs);
    else health.failed();
  }
}
