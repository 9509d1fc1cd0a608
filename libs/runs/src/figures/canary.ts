import type { Catalog, Changes } from '@gearbox/catalog';
import type { App, AppVersion } from '@gearbox/contracts';
import { hash } from 'node:crypto';
import type { RunContext, RunObserver } from '../engine/run-context';
import type { RunHeader } from '../store/records';
import type { RunStore } from '../store/run-store';
import { DAILY, figureName, JUDGED_METRICS, SCORE_SCALE } from './app-figures';
import { outdatedFigures } from './daily-figures';

export interface Tally {
  succeeded: number;
  failed: number;
}

export interface Scores {
  count: number;
  sum: number;
}

type Judged = Tally & Scores;

/** Feedback is a second chance to err, so it gets only this part of the allowance that failures have. */
const FEEDBACK_SHARE = 0.25;

/**
 * The test is made after every failure, so each look must be strict for a whole trial to err in under 1% of cases. Most
 * of that allowance goes to the first runs, where a bad canary should be caught.
 */
const significanceAt = (canaryRuns: number): number => (canaryRuns <= 100 ? 0.0008 : 0.00002);

/** A conversation stays with one version for as long as a trial lasts. Users may all give theirs the same id. */
export function drawVersion({ stable, canary }: App, conversation: string | undefined, user?: string): AppVersion {
  if (!canary) return stable;
  const owner = user === undefined ? '' : `\n${user}`;
  const draw =
    conversation === undefined
      ? Math.random()
      : parseInt(hash('sha256', `${canary.trial} ${conversation}${owner}`, 'hex').slice(0, 8), 16) / 2 ** 32;
  return draw * 100 < canary.percent ? canary : stable;
}

function logChoose(n: number, k: number): number {
  const { log, min } = Math;
  let sum = 0;
  for (let i = min(k, n - k); i > 0; i--) sum += log((n - i + 1) / i);
  return sum;
}

/** Fisher's exact test: were the versions equal, how likely is it that this many of the failures fell to the canary? */
export function isSignificantlyWorse(canary: Tally, stable: Tally, share = 1): boolean {
  const [canaryRuns, stableRuns] = [canary.succeeded + canary.failed, stable.succeeded + stable.failed];
  if (canary.failed * stableRuns <= stable.failed * canaryRuns) return false;
  const failures = canary.failed + stable.failed;
  let term = Math.exp(
    logChoose(canaryRuns, canary.failed) +
      logChoose(stableRuns, stable.failed) -
      logChoose(canaryRuns + stableRuns, failures),
  );
  const significance = share * significanceAt(canaryRuns);
  let chance = 0;
  for (let k = canary.failed; term > 0 && chance < significance; k++) {
    chance += term;
    term *= ((canaryRuns - k) * (failures - k)) / ((k + 1) * (stableRuns - failures + k + 1));
  }
  return chance < significance;
}

/**
 * Scores as if each were a 0 or a 1, rounded in the canary's favour. No scores between 0 and 1 vary more than those, so
 * the same test errs no more often on them.
 */
export function hasWorseFeedback(canary: Scores, stable: Scores): boolean {
  const tally = (count: number, succeeded: number): Tally => ({ succeeded, failed: count - succeeded });
  return isSignificantlyWorse(
    tally(canary.count, Math.ceil(canary.sum)),
    tally(stable.count, Math.floor(stable.sum)),
    FEEDBACK_SHARE,
  );
}

function figuresOf([succeeded = 0, failed = 0, count = 0, sum = 0]: number[]): Judged {
  return { succeeded, failed, count, sum: sum / SCORE_SCALE };
}

/** A version's figures over its latest days with traffic. Those from before days were counted stand in if it has none. */
function recentFigures(stored: Record<string, string>, version: number): Judged {
  const outdated = new Set(outdatedFigures(Object.keys(stored)));
  const own = Object.entries(stored)
    .filter(([name]) => !outdated.has(name))
    .map(([name, amount]) => [...name.split(' '), amount])
    .filter(([of]) => Number(of) === version);
  const daily = own.filter(([, , metric]) => metric?.startsWith(DAILY));
  const [rows, prefix] = daily.length > 0 ? [daily, DAILY] : [own, ''];
  const total = (name: string): number =>
    rows.reduce((sum, [, , metric, amount]) => (metric === prefix + name ? sum + Number(amount) : sum), 0);
  return figuresOf(JUDGED_METRICS.map(total));
}

function complaintOf(canary: Judged, stable: Judged): string | undefined {
  const runs = ({ succeeded, failed }: Tally): string => `${succeeded} of ${succeeded + failed}`;
  const mean = ({ count, sum }: Scores): string => `${(sum / count).toFixed(2)} in ${count}`;
  if (isSignificantlyWorse(canary, stable)) return `completed ${runs(canary)} runs, against ${runs(stable)}`;
  return hasWorseFeedback(canary, stable)
    ? `got a mean feedback of ${mean(canary)} scores, against ${mean(stable)}`
    : undefined;
}

/** Compares runs of the same trial, so that an outage which hits both versions blames neither. At 100% there are none. */
async function review(
  { totals }: RunStore,
  catalog: Catalog,
  changes: Changes,
  { tenant, app = '', version, trial }: RunHeader,
): Promise<void> {
  const { stable, canary } = (await catalog.of(tenant).live()).apps.get(app) ?? {};
  if (!stable || !canary || canary.trial !== trial || canary.version !== version) return;
  async function inTrial(of: number): Promise<Judged> {
    const names = JUDGED_METRICS.map((metric) => figureName(of, trial, metric));
    return figuresOf(await totals.someFigures(tenant, app, names));
  }
  const ofStable =
    canary.percent < 100
      ? await inTrial(stable.version)
      : recentFigures(await totals.figures(tenant, app), stable.version);
  const complaint = complaintOf(await inTrial(canary.version), ofStable);
  if (!complaint) return;
  const reason = `The canary (version ${canary.version}) ${complaint} for stable version ${stable.version}.`;
  await changes.endTrial(tenant, app, canary.trial, reason);
}

/** A review that is lost with its process is made up for by the one after the canary's next failure or poor score. */
export function canaryReviewer(store: RunStore, catalog: Catalog, changes: Changes): RunObserver {
  function reviewAfter({ tx, header, services: { log } }: RunContext): void {
    if (!header.trial) return;
    tx.afterCommit(() => {
      review(store, catalog, changes, header).catch((error: unknown) =>
        log.warn({ err: error, app: header.app }, 'could not review a canary'),
      );
    });
  }
  return {
    runEnded: (run, { status }) => (status === 'failed' ? reviewAfter(run) : undefined),
    runScored: (run, score) => (score < 1 ? reviewAfter(run) : undefined),
  };
}
