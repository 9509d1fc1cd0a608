import { GearboxError } from '@gearbox/contracts';
import type { ModelContext, Reservation } from '../context';
import type { Candidate } from './candidates';
import { Miss, type Operation } from './operation';

const DEFAULT_OUTPUT_CAP = 4096;
// Each vendor has its own tokenizer and wraps the messages in its own way. What is not used is released.
const INPUT_MARGIN = 1.2;

/** The caller's cap on output, lowered to what the model can write. */
export function wantedCap({ model }: Candidate, maxTokens: number | undefined): number | undefined {
  return maxTokens && Math.min(maxTokens, model.max_output_tokens ?? Infinity);
}

export async function reserveFor<Result>(
  candidate: Candidate,
  { name, input, maxTokens }: Operation<Result>,
  context: ModelContext,
): Promise<Reservation | Miss | undefined> {
  const { model } = candidate;
  const inputTokens = Math.ceil((await input.count()) * INPUT_MARGIN);
  // Some servers refuse a cap that does not fit in the context beside the prompt.
  const room = Math.max(1, (model.context_tokens ?? Infinity) - inputTokens);
  const cap =
    wantedCap(candidate, maxTokens) ?? Math.min(model.max_output_tokens ?? Infinity, DEFAULT_OUTPUT_CAP, room);
  const outputTokens = name === 'chat' ? cap : 0;
  try {
    return await context.reserve?.({
      model: model.name,
      inputTokens,
      outputTokens,
      usdPerMillion: model.usd_per_million,
    });
  } catch (error) {
    if (!(error instanceof GearboxError) || error.code !== 'budget_exceeded') throw error;
    return new Miss(candidate, 'over_budget', error.message);
  }
}

export function cutOffByBudget({ model }: Candidate, cap: number): GearboxError {
  const advice = cap === DEFAULT_OUTPUT_CAP ? 'Set max_tokens to allow more.' : 'Raise the budget to allow more.';
  return new GearboxError(
    'budget_exceeded',
    `The budget cut the answer of ${model.name} off at ${cap} tokens. ${advice}`,
  );
}
