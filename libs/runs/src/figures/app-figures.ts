import type { App, ReleaseFigures, Tenant, VersionFigures } from '@gearbox/contracts';
import type { Redis } from 'ioredis';
import { keys } from '../store/keys';
import { NANO, type RunHeader, type RunState } from '../store/records';
import type { Transaction } from '../store/transaction';

/** Latencies are kept in buckets that each reach 5% further than the one before. */
const BUCKET_RATIO = 1.05;
const SCORE_SCALE = 1e6;

export const figureName = (version: number, trial: string | undefined, metric: string): string =>
  `${version} ${trial ?? ''} ${metric}`;

function count(
  tx: Transaction,
  { tenant, app, version = 0, trial, isHidden }: RunHeader,
  metric: string,
  amount: number,
): void {
  if (app !== undefined && !isHidden)
    tx.count(keys.appFigures(tenant, app), figureName(version, trial, metric), amount);
}

/** A retry takes the run's earlier ending back, with a weight of -1. */
export function countEnding(
  tx: Transaction,
  header: RunHeader,
  { status, error, at }: NonNullable<RunState['end']>,
  weight: 1 | -1,
): void {
  count(tx, header, error?.code === 'rejected' ? 'rejected' : status, weight);
  countCost(tx, header, weight);
  if (status === 'succeeded')
    count(
      tx,
      header,
      String(Math.round(Math.log(Math.max(1, at - header.createdAt)) / Math.log(BUCKET_RATIO))),
      weight,
    );
}

/** A run's cost counts when it ends, as the mean is over runs that have. Only the commit script knows the total. */
function countCost(
  { draft }: Transaction,
  { tenant, app, version = 0, trial, isHidden }: RunHeader,
  weight: number,
): void {
  if (app === undefined || isHidden) return;
  const [usd, unpriced] = [figureName(version, trial, 'nanoUsd'), figureName(version, trial, 'unpriced')];
  draft.countsCost = {
    key: keys.appFigures(tenant, app),
    usd,
    unpriced,
    weight: weight + (draft.countsCost?.weight ?? 0),
  };
}

export function countScore(tx: Transaction, header: RunHeader, score: number, weight: 1 | -1): void {
  count(tx, header, 'scores', weight);
  count(tx, header, 'scoreSum', weight * Math.round(score * SCORE_SCALE));
}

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
  redis: Redis,
  tenant: Tenant,
  name: string,
  { stable, canary }: App,
): Promise<ReleaseFigures> {
  const stored = await redis.hgetall(keys.appFigures(tenant, name));
  return {
    stable: figuresOf(stored, stable.version, 100 - (canary?.percent ?? 0)),
    canary: canary ? figuresOf(stored, canary.version, canary.percent) : null,
  };
}
