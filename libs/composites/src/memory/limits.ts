import { chooseModels, type ModelChoice, type Snapshot, stringifyJson } from '@gearbox/contracts';

export const SUMMARISE_ABOVE_TOKENS = 50_000;
export const DEFAULT_CONTEXT_TOKENS = 100_000;
const ANSWER_TOKENS = 4096;

/** Stands for no limit. Infinity would not survive as JSON. */
const UNLIMITED = Number.MAX_SAFE_INTEGER;

export const isLimited = (window: number): boolean => window < UNLIMITED / 2;

/** No token is shorter than a byte, so whatever fits by this count needs no exact one. */
export const mostTokensIn = (value: unknown): number =>
  Buffer.byteLength(typeof value === 'string' ? value : stringifyJson(value));

/** Every model step asks, and nearly always for a model by its name. */
const windowsByName = new WeakMap<Snapshot, Map<string | undefined, number>>();

/** 0 if no model fits the choice. */
function largestWindow(snapshot: Snapshot, choice: ModelChoice | undefined): number {
  const find = (): number =>
    Math.max(0, ...chooseModels(snapshot, 'chat', choice).map(({ model }) => model.context_tokens ?? UNLIMITED));
  if (typeof choice === 'object') return find();
  let windows = windowsByName.get(snapshot);
  if (!windows) windowsByName.set(snapshot, (windows = new Map()));
  const window = windows.get(choice) ?? find();
  if (window > 0) windows.set(choice, window);
  return window;
}

/** The input that a choice of model can take and still answer. The gateway passes over those of its models that hold less. */
export function inputWindow(snapshot: Snapshot, choice: ModelChoice | undefined, maxTokens?: number): number {
  const window = largestWindow(snapshot, choice);
  if (window === 0) return UNLIMITED;
  return window - (maxTokens ?? Math.min(ANSWER_TOKENS, Math.floor(window / 4)));
}
