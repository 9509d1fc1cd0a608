import { type App, type ReleaseFigures, type Tenant, TEST_KIND, type VersionFigures } from '@gearbox/contracts';
import type { RunContext, RunObserver } from '../engine/run-context';
import { USER_BUDGET_NAME } from '../run-limits';
import { dayOf } from '../store/keys';
import { NANO, type RunEnd, type RunHeader } from '../store/records';
import type { RunStore } from '../store/run-store';

/** Latencies are kept in buckets that each reach 5% further than the one before. */
const BUCKET_RATIO = 1.05;
export const SCORE_SCALE = 1e6;
/** What a canary is judged by. These are counted by day too, for one that leaves the stable version no runs. */
export const JUDGED_METRICS = ['succeeded', 'failed', 'scores', 'scoreSum'];
export const DAILY = 'daily:';

export const figureName = (version: number, trial: string | undefined, metric: string): string =>
  `${version} ${trial ?? ''} ${metric}`;

/** A draft that is run from the canvas has no version. */
const isTraffic = ({ isHidden, isSteered, kind, version }: RunHeader): boolean =>
  !isHidden && !isSteered && kind !== TEST_KIND && version !== undefined;

function count({ tx, header }: RunContext, metric: string, amount: number): void {
  const { app, version = 0, trial, createdAt } = header;
  if (app === undefined || !isTraffic(header)) return;
  tx.countFigure(app, figureName(version, trial, metric), amount);
  if (JUDGED_METRICS.includes(metric))
    tx.countFigure(app, figureName(version, dayOf(createdAt), DAILY + metric), amount);
}

/** A run's cost counts when it ends, as the mean is over runs that have. */
function countEnding(run: RunContext, { status, error, at }: RunEnd, weight: 1 | -1): void {
  const { app, version = 0, trial, createdAt } = run.header;
  if (app === undefined || !isTraffic(run.header)) return;
  const isRefused = error?.code === 'rejected' || error?.message.includes(USER_BUDGET_NAME);
  count(run, isRefused ? 'rejected' : status, weight);
  const names = { usd: figureName(version, trial, 'nanoUsd'), unpriced: figureName(version, trial, 'unpriced') };
  run.tx.countCost(app, names, weight);
  const bucket = Math.round(Math.log(Math.max(1, at - createdAt)) / Math.log(BUCKET_RATIO));
  if (status === 'succeeded') count(run, String(bucket), weight);
}

export const APP_FIGURES: RunObserver = {
  runEnded: (run, end) => countEnding(run, end, 1),
  runReopened: (run, end) => countEnding(run, end, -1),
  runScored(run, score, earlier) {
    count(run, 'scores', earlier === undefined ? 1 : 0);
    count(run, 'scoreSum', Math.round(score * SCORE_SCALE) - Math.round((earlier ?? 0) * SCORE_SCALE));
  },
};

function figuresOf(stored: Record<string, string>, version: number, percent: number): VersionFigures {
  const totals: Record<string, number> = {};
  for (const [name, amount] of Object.entries(stored)) {
    const [of, , metric = ''] = name.split(' ');
    if (Number(of) === version) totals[metric] = (totals[metric] ?? 0) + Number(amount);
  }
  const {
    succeeded = 0,
    failed = 0,
    cancelled = 0,
    rejected = 0,
    nanoUsd = 0,
    unpriced = 0,
    scores = 0,
    scoreSum = 0,
  } = totals;
  const runs = succeeded + failed + cancelled + rejected;
  function percentile(share: number): number | null {
    let seen = 0;
    // An object lists its integer keys in rising order.
    const bucket = Object.keys(totals).find(
      (name) => /^\d/.test(name) && (seen += totals[name] as number) >= share * succeeded,
    );
    return bucket === undefined ? null : Math.round(BUCKET_RATIO ** Number(bucket));
  }
  return {
    version,
    percent,
    runs,
    completion_rate: succeeded + failed > 0 ? succeeded / (succeeded + failed) : null,
    latency_ms: { p50: percentile(0.5), p95: percentile(0.95) },
    cost_usd: runs > 0 && unpriced === 0 ? nanoUsd / NANO / runs : null,
    score: scores > 0 ? scoreSum / SCORE_SCALE / scores : null,
  };
}

export async function readRelease(
  store: RunStore,
  tenant: Tenant,
  name: string,
  { stable, canary }: App,
): Promise<ReleaseFigures> {
  const stored = await store.totals.figures(tenant, name);
  return {
    stable: figuresOf(stored, stable.version, 100 - (canary?.percent ?? 0)),
    canary: canary ? figuresOf(stored, canary.version, canary.percent) : null,
  };
}
