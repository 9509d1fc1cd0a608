import type { ChatRequest } from '@gearbox/contracts';
import { costOf, type InputSize } from '../tokens';
import type { Candidate } from './candidates';

const BYTES_PER_TOKEN = 4;
const TYPICAL_OUTPUT_TOKENS = 500;

const hasImages = ({ messages }: ChatRequest): boolean =>
  messages.some(({ content }) => typeof content !== 'string' && content.some(({ type }) => type === 'image'));

/** Says why a candidate cannot serve the request, or nothing when it can. */
export type FitCheck = (candidate: Candidate) => string | undefined;

export async function fitCheckFor(
  request: ChatRequest,
  input: InputSize,
  among: readonly Candidate[],
): Promise<FitCheck> {
  const outputTokens = request.max_tokens ?? 1;
  const mayNotFit = among.some(
    ({ model }) => model.context_tokens && input.upperBound + outputTokens > model.context_tokens,
  );
  const tokens = mayNotFit ? (await input.count()) + outputTokens : 0;
  const needsVision = hasImages(request);
  // Where nobody claims to see, the first choice gets the benefit of the doubt if it lists no capabilities at all.
  const isUnclaimed = needsVision && !among.some(({ capabilities }) => capabilities.has('vision'));
  return ({ capabilities, model }) => {
    if (request.tools?.length && !capabilities.has('tools')) return 'it lacks the capability "tools"';
    const mayTry = isUnclaimed && !model.capabilities && model.name === among[0]?.model.name;
    if (needsVision && !capabilities.has('vision') && !mayTry) return 'it lacks the capability "vision"';
    if (tokens > (model.context_tokens ?? Infinity))
      return `the call needs about ${tokens} tokens and its context holds ${model.context_tokens}`;
    return undefined;
  };
}

/** By the likely price of this very call. Unpriced models come last. */
export function cheapestFirst(candidates: readonly Candidate[], request: ChatRequest, input: InputSize): Candidate[] {
  const usage = { input: input.upperBound / BYTES_PER_TOKEN, output: request.max_tokens ?? TYPICAL_OUTPUT_TOKENS };
  const price = ({ model }: Candidate): number => costOf(model, usage) ?? Number.MAX_VALUE;
  return candidates.toSorted((a, b) => price(a) - price(b));
}
