import { type ModelCall, type ModelDefinition, type TokenDetails, VENDORS } from '@gearbox/contracts';
import { countTokens, type InputSize, type TokenUsage } from './tokens';
import type { VendorError } from './vendor-error';
import type { VendorRequest } from './vendor-request';

/** What OpenAI and Anthropic both charge for a write to the cache, against plain input. */
const CACHE_WRITE_FACTOR = 1.25;

type Prices = NonNullable<ModelDefinition['usd_per_million']>;

export const cacheWritePrice = (prices: Prices): number => prices.cache_write ?? prices.input * CACHE_WRITE_FACTOR;

/** Null when tokens were used and the model has no price. */
export function costOf({ usd_per_million: prices }: ModelDefinition, usage: TokenUsage): number | null {
  const { input, output, cachedInput = 0, cacheWrite = 0 } = usage;
  if (!prices) return input + output === 0 ? 0 : null;
  const inputCost =
    (input - cachedInput - cacheWrite) * prices.input +
    cachedInput * (prices.cached_input ?? prices.input) +
    cacheWrite * cacheWritePrice(prices);
  return (inputCost + output * (prices.output ?? 0)) / 1e6;
}

export function tokenDetailsOf(usage: TokenUsage | undefined): TokenDetails | undefined {
  if (!usage?.cachedInput && !usage?.cacheWrite && !usage?.reasoning) return undefined;
  return {
    cached_input_tokens: usage.cachedInput || undefined,
    cache_write_tokens: usage.cacheWrite || undefined,
    reasoning_tokens: usage.reasoning || undefined,
  };
}

async function estimate(
  { usage, thinking, text, toolText, outputCap }: VendorRequest,
  input: InputSize,
): Promise<TokenUsage> {
  const received = await countTokens([thinking + text + toolText]);
  return {
    ...usage,
    input: usage?.input || (await input.count()),
    output: Math.max(usage?.output ?? 0, Math.min(received, outputCap ?? Infinity)),
  };
}

/** Some servers count one side of a call, and send a zero for the other. */
function isFullyCounted({ usage, thinking, text, toolText }: VendorRequest): boolean {
  return usage !== undefined && usage.input > 0 && (usage.output > 0 || !(thinking || text || toolText));
}

/** What a request cost: the vendor's own figures if it finished and gave them, else an estimate, which takes a while. */
export function bill(
  outgoing: VendorRequest,
  { name, input }: { name: ModelCall['operation']; input: InputSize },
  failure?: VendorError,
): ModelCall | Promise<ModelCall> {
  const duration = Date.now() - outgoing.startedAt;
  // The answer to a prompt that was cut is of no use, but it came whole.
  const hasBrokenOff = failure !== undefined && failure.kind !== 'too_long';
  const callWith = (usage: TokenUsage): ModelCall => describeCall(outgoing, name, duration, usage, failure);
  if (!outgoing.isBillable || (isFullyCounted(outgoing) && !hasBrokenOff))
    return callWith(outgoing.usage ?? { input: 0, output: 0 });
  return estimate(outgoing, input).then((usage) => ({ ...callWith(usage), estimated: true }));
}

function describeCall(
  outgoing: VendorRequest,
  operation: ModelCall['operation'],
  duration: number,
  usage: TokenUsage,
  failure: VendorError | undefined,
): ModelCall {
  const { provider, model, id, vendor } = outgoing.candidate;
  const call: ModelCall = {
    provider: provider.name,
    protocol: provider.protocol,
    model: model.name,
    operation,
    started_at: outgoing.startedAt,
    duration_ms: duration,
    input_tokens: usage.input,
    output_tokens: usage.output,
    cost_usd: costOf(model, usage),
  };
  Object.assign(call, tokenDetailsOf(usage));
  if (id !== model.name) call.model_id = id;
  if (vendor.telemetryName !== VENDORS[provider.protocol].telemetryName) call.vendor = vendor.telemetryName;
  if (failure) call.error = failure.message;
  return call;
}
