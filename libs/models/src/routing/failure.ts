import { GearboxError } from '@gearbox/contracts';
import type { Miss } from './operation';

/** No candidate can read all of the input, and nothing else stands in the way. */
export class InputTooLong extends GearboxError {
  constructor(
    story: string,
    /** The largest window at which a server was seen to cut its input. */
    readonly learnedWindow: number | undefined,
  ) {
    super('model_failed', `The prompt is too long. ${story}.`);
  }

  /** Clients of the vendors' protocols shorten their history when they see this code. */
  forClient(): GearboxError {
    return new GearboxError('context_length_exceeded', this.message);
  }
}

export const ofKind = (misses: Miss[], kind: Miss['kind']): Miss[] => misses.filter((miss) => miss.kind === kind);

export const storyOf = (misses: Miss[]): string =>
  misses.map(({ candidate, reason }) => `${candidate.label}: ${reason.replace(/\.$/, '')}`).join('; ');

/** Worth a retry if any one candidate may answer then, whatever keeps the others from it. */
export const modelFailed = (lead: string, misses: Miss[]): GearboxError =>
  new GearboxError('model_failed', `${lead} ${storyOf(misses)}.`, { passing: ofKind(misses, 'passing').length > 0 });

/** The error of a call that no candidate served, and that waiting would not help. */
export function failureOf(misses: Miss[]): GearboxError {
  if (ofKind(misses, 'passing').length > 0) return modelFailed('No model could answer.', misses);
  const [overBudget] = ofKind(misses, 'over_budget');
  if (overBudget)
    return new GearboxError('budget_exceeded', misses.length === 1 ? overBudget.reason : `${storyOf(misses)}.`);
  const tooLong = ofKind(misses, 'too_long');
  if (tooLong.length > 0)
    return new InputTooLong(
      storyOf(misses),
      Math.max(...tooLong.map(({ details }) => details.window ?? 0)) || undefined,
    );
  return modelFailed(
    ofKind(misses, 'bad_request').length > 0 ? 'The model refused the request.' : 'No model could answer.',
    misses,
  );
}
