import { GearboxError, type ModelCall, type Reservation } from '@gearbox/contracts';
import { cacheWritePrice } from '../billing';
import type { ModelContext } from '../context';
import type { Candidate } from './candidates';
import { Miss, type Operation } from './operation';

export const TYPICAL_OUTPUT_TOKENS = 500;
export const PLAIN_OUTPUT_CAP = 4096;
export const THINKING_OUTPUT_CAP = 32_000;
// Each vendor has its own tokenizer and wraps the messages in its own way. What is not used is released.
const INPUT_MARGIN = 1.2;
const NOTHING_USED = { input_tokens: 0, output_tokens: 0, cost_usd: 0 };

/** The caller's cap on output, within what the model can write and the vendor takes. */
export function wantedCap({ model, vendor }: Candidate, maxTokens: number | undefined): number | undefined {
  return maxTokens && Math.max(vendor.minOutputTokens ?? 1, Math.min(maxTokens, model.max_output_tokens ?? Infinity));
}

export async function reserveFor<Result>(
  candidate: Candidate,
  { name, input, maxTokens }: Operation<Result>,
  thinks: boolean,
  context: ModelContext,
): Promise<(Reservation & { cancel(): Promise<void> }) | Miss | undefined> {
  const { model, vendor } = candidate;
  const { usd_per_million: prices } = model;
  const counted = await input.count();
  const inputTokens = Math.ceil(counted * INPUT_MARGIN);
  const window = model.context_tokens ?? Infinity;
  // Some servers refuse a cap that does not fit in the context beside the prompt. A long prompt's margin would take all the room.
  const room = Math.max(1, window - inputTokens, Math.floor((window - counted) / 2));
  const cap = wantedCap(candidate, maxTokens ?? Math.min(thinks ? THINKING_OUTPUT_CAP : PLAIN_OUTPUT_CAP, room));
  const outputTokens = name === 'chat' ? (cap as number) : 0;
  const mayWriteCache = prices && name === 'chat' && (prices.cache_write !== undefined || vendor.billsCacheWrites);
  const usdPerMillion = mayWriteCache ? { ...prices, input: Math.max(prices.input, cacheWritePrice(prices)) } : prices;
  try {
    const reservation = await context.reserve?.({ model: model.name, inputTokens, outputTokens, usdPerMillion });
    if (!reservation) return undefined;
    const cancel = (): Promise<void> => reservation.settle({ ...NOTHING_USED } as ModelCall);
    if (reservation.outputTokens >= Math.min(outputTokens, vendor.minOutputTokens ?? 0))
      return { ...reservation, cancel };
    await cancel();
    return new Miss(
      candidate,
      'over_budget',
      `${reservation.loweredBy} does not cover the shortest answer of "${model.name}".`,
    );
  } catch (error) {
    if (!(error instanceof GearboxError) || error.code !== 'budget_exceeded') throw error;
    return new Miss(candidate, 'over_budget', error.message);
  }
}

/** The failure of a call whose answer was cut off. Nothing if the caller's cap did that, or the model's own limit or window. */
export function cutOffByBudget(
  { model }: Candidate,
  { outputTokens: cap, loweredBy }: Reservation,
  maxTokens: number | undefined,
): GearboxError | undefined {
  const isDefault =
    maxTokens === undefined && [PLAIN_OUTPUT_CAP, THINKING_OUTPUT_CAP].includes(cap) && cap !== model.max_output_tokens;
  if (!loweredBy && !isDefault) return undefined;
  const advice = loweredBy ? 'Raise the budget to allow more.' : 'Set max_tokens to allow more.';
  return new GearboxError(
    'budget_exceeded',
    `${loweredBy ?? 'The budget'} cut the answer of ${model.name} off at ${cap} tokens. ${advice}`,
  );
}
