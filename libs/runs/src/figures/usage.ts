import type { ModelCall, Tenant, UsageQuery, UsageRow } from '@gearbox/contracts';
import type { Redis } from 'ioredis';
import { dayOf, keys } from '../store/keys';
import { field, NANO, type RunHeader, spendingOf } from '../store/records';
import type { Transaction } from '../store/transaction';

const METRICS = ['input', 'output', 'nanoUsd', 'unpriced'] as const;
type Metric = (typeof METRICS)[number] | 'runs';
/** The row that counts a run once, however many models it uses. */
const NO_MODEL = '';

const days = new WeakMap<RunHeader, string>();

/** All of a run's usage goes to the day it began, so that a day's total is the sum of that day's runs. */
function count(tx: Transaction, header: RunHeader, model: string, metric: Metric, amount: number): void {
  if (header.isHidden) return;
  let key = days.get(header);
  if (!key) days.set(header, (key = keys.usage(header.tenant, dayOf(header.createdAt))));
  tx.count(key, `${metric} ${header.app ?? `(${header.kind})`} ${header.key} ${model}`, amount);
}

export function countRun(tx: Transaction, header: RunHeader): void {
  count(tx, header, NO_MODEL, 'runs', 1);
  tx.count(keys.usageDays(header.tenant), dayOf(header.createdAt), 1);
}

/** Commits with the attempt's record, so the totals and the runs cannot drift apart. */
export function countCalls(tx: Transaction, header: RunHeader, calls: readonly ModelCall[]): void {
  for (const call of calls) {
    const spending = spendingOf([call]);
    tx.spend(spending);
    METRICS.forEach((metric, index) => count(tx, header, call.model, metric, spending[index] as number));
    if (tx.markOnce(field.usedModel(call.model))) count(tx, header, call.model, 'runs', 1);
  }
}

/** Whole UTC days, from the one that holds `from` to the one that holds `to`. */
export async function readUsage(redis: Redis, tenant: Tenant, { from, to, by }: UsageQuery): Promise<UsageRow[]> {
  const isWanted = (day: string): boolean =>
    (!from || day >= dayOf(Date.parse(from))) && (!to || day <= dayOf(Date.parse(to)));
  const wanted = (await redis.hkeys(keys.usageDays(tenant))).filter(isWanted);
  const stored = await Promise.all(wanted.map((day) => redis.hgetall(keys.usage(tenant, day))));
  const totals = new Map<string, Record<Metric, number>>();
  stored.forEach((fields, index) => {
    for (const [name, amount] of Object.entries(fields)) {
      const [metric, app, key, ...words] = name.split(' ') as [Metric, string, string, ...string[]];
      const model = words.join(' ');
      if (metric === 'runs' && (by === 'model') === (model === NO_MODEL)) continue;
      const group = { app, key, model, day: wanted[index] as string }[by];
      const total = totals.get(group) ?? { runs: 0, input: 0, output: 0, nanoUsd: 0, unpriced: 0 };
      total[metric] += Number(amount);
      totals.set(group, total);
    }
  });
  return [...totals]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([key, { runs, input, output, nanoUsd, unpriced }]) => ({
      key,
      runs,
      input_tokens: input,
      output_tokens: output,
      cost_usd: unpriced > 0 ? null : nanoUsd / NANO,
      priced_cost_usd: nanoUsd / NANO,
    }));
}
