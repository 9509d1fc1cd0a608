import { type ChatRequest, PROMPT_CUTTER } from '@gearbox/contracts';
import { costOf } from '../billing';
import type { InputSize } from '../tokens';
import { TYPICAL_OUTPUT_TOKENS } from './budget';
import type { Candidate } from './candidates';
import { type FitCheck, Miss, type WindowOf } from './operation';

const BYTES_PER_TOKEN = 4;

const hasImages = ({ messages }: ChatRequest): boolean =>
  messages.some(({ content }) => typeof content !== 'string' && content.some(({ type }) => type === 'image'));

/** Whether one of these can be shown an image. Where none claims to, the first may if it lists no capabilities at all. */
export function sightOf(among: readonly Candidate[]): 'yes' | 'maybe' | 'no' {
  if (among.some(({ capabilities }) => capabilities.has('vision'))) return 'yes';
  const isInDoubt = among.some(({ model }) => !model.capabilities?.length && model.name === among[0]?.model.name);
  return isInDoubt ? 'maybe' : 'no';
}

/** A promise only if the input is so long that its tokens must be counted. */
export function fitCheckFor(
  request: ChatRequest,
  input: InputSize,
  among: readonly Candidate[],
  learnedWindowOf: WindowOf,
): FitCheck | Promise<FitCheck> {
  const outputTokens = request.max_tokens ?? 1;
  const mayNotFit = among.some((candidate) => {
    const window = learnedWindowOf(candidate) ?? candidate.model.context_tokens;
    return window && input.upperBound + outputTokens > window;
  });
  const needsVision = hasImages(request);
  const isUnclaimed = needsVision && sightOf(among) === 'maybe';
  const check = (candidate: Candidate, inputTokens: number): Miss | undefined => {
    const { capabilities, model } = candidate;
    const lacks = (capability: string): Miss => new Miss(candidate, 'unfit', `it lacks the capability "${capability}"`);
    if (request.tools?.length && !capabilities.has('tools')) return lacks('tools');
    const mayTry = isUnclaimed && !model.capabilities?.length && model.name === among[0]?.model.name;
    if (needsVision && !capabilities.has('vision') && !mayTry) return lacks('vision');
    const tokens = inputTokens + Math.min(outputTokens, model.max_output_tokens ?? Infinity);
    if (tokens > (model.context_tokens ?? Infinity))
      return new Miss(
        candidate,
        'too_long',
        `the call needs about ${tokens} tokens and its context holds ${model.context_tokens}`,
      );
    const window = learnedWindowOf(candidate);
    if (!window || inputTokens < window) return undefined;
    return new Miss(
      candidate,
      'too_long',
      `its server reads only ${window} of the ${inputTokens} tokens. ${PROMPT_CUTTER.advice}`,
      { window },
    );
  };
  if (!mayNotFit) return (candidate) => check(candidate, 0);
  return input.count().then((tokens) => (candidate) => check(candidate, tokens));
}

/** By the likely price of this very call. Unpriced models come last. */
export function cheapestFirst(candidates: readonly Candidate[], request: ChatRequest, input: InputSize): Candidate[] {
  const usage = { input: input.upperBound / BYTES_PER_TOKEN, output: request.max_tokens ?? TYPICAL_OUTPUT_TOKENS };
  const price = ({ model }: Candidate): number => costOf(model, usage) ?? Number.MAX_VALUE;
  return candidates.toSorted((a, b) => price(a) - price(b));
}
