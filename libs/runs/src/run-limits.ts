import type { Caller } from '@gearbox/catalog';
import { type Budget, GearboxError, type Graph, type Key, LIMITS, type Snapshot } from '@gearbox/contracts';
import type { RunHeader } from './store/records';

export type RunLimits = Pick<Graph, 'budget' | 'timeout_seconds' | 'max_steps'>;

const least = (one: number | undefined, other: number | undefined): number | undefined =>
  one === undefined || other === undefined ? (one ?? other) : Math.min(one, other);

/** What a request asks for replaces the graph's own, but a key that is limited to apps can only lower them. */
export function limitsFor({ key }: Caller, asked: RunLimits, own: RunLimits): RunLimits {
  const { budget = own.budget, timeout_seconds = own.timeout_seconds, max_steps = own.max_steps } = asked;
  if (!key?.apps) return { budget, timeout_seconds, max_steps };
  const lowered: Budget = {
    usd: least(budget?.usd, own.budget?.usd),
    tokens: least(budget?.tokens, own.budget?.tokens),
  };
  return {
    budget: budget && lowered,
    timeout_seconds: least(timeout_seconds, own.timeout_seconds ?? LIMITS.runSeconds),
    max_steps: least(max_steps, own.max_steps ?? LIMITS.runSteps),
  };
}

export function dailyBudgetOf(key: Key | undefined): Budget | undefined {
  const { budget_usd_per_day: usd, budget_tokens_per_day: tokens } = key ?? {};
  return usd === undefined && tokens === undefined ? undefined : { usd, tokens };
}

/** Stands in the message of an error that is about the user, and says nothing of the app. */
export const USER_BUDGET_NAME = "The user's budget for today";
const DEFAULT_USER_BUDGET = { usd: 2, tokens: 2_000_000, isDefault: true } as const;

export function userBudgetOf({ token }: Caller): RunHeader['userBudget'] {
  return token && (token.budget_usd_per_day === undefined ? DEFAULT_USER_BUDGET : { usd: token.budget_usd_per_day });
}

export function assertMayRunApp({ key }: Caller, app: string | undefined): void {
  if (!key?.apps || (app !== undefined && key.apps.includes(app))) return;
  throw new GearboxError('forbidden', `This key may run only these apps: ${key.apps.join(', ') || 'none'}.`);
}

/** An earlier version may lack an approval or a limit that has been added since. */
export function assertMayRunVersion({ key }: Caller, snapshot: Snapshot, name: string, version: number): void {
  const { stable, canary } = snapshot.apps.get(name) ?? {};
  if (!key?.apps || version === stable?.version || version === canary?.version) return;
  throw new GearboxError('forbidden', `This key may run only the versions of "${name}" that are being served.`);
}
