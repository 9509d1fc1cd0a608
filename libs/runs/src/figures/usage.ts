import type { Tenant, UsageGroup, UsageQuery, UsageRow } from '@gearbox/contracts';
import { LRUCache } from 'lru-cache';
import type { RunObserver } from '../engine/run-context';
import { dayOf } from '../store/keys';
import { field, NANO, type RunHeader, spendingOf } from '../store/records';
import type { RunStore } from '../store/run-store';
import { readUserUsage } from './user-usage';

const METRICS = ['runs', 'input', 'output', 'nanoUsd', 'unpriced'] as const;
type Metric = (typeof METRICS)[number];
/** The row that counts a run once, however many models it uses. */
const NO_MODEL = '';

const SEPARATOR = '\t\0';

/** Every model call is counted, nearly always under names that have been used before. */
const fieldNames = new LRUCache<string, Record<Metric, string>>({
  max: 1000,
  memoMethod: (row) =>
    Object.fromEntries(METRICS.map((metric) => [metric, `${metric} ${row}`])) as Record<Metric, string>,
});

const fieldsFor = ({ app, kind, key }: RunHeader, model: string): Record<Metric, string> =>
  fieldNames.memo(`${app ?? `(${kind})`} ${key} ${model}`);

/** All of a run's usage goes to the day it began, so that a day's total is the sum of that day's runs. */
export const USAGE: RunObserver = {
  runStarted({ tx, header }) {
    if (header.isHidden) return;
    const day = dayOf(header.createdAt);
    tx.usageOn(day)(fieldsFor(header, NO_MODEL).runs, 1);
    tx.countUsageDay(day);
  },

  attemptEnded({ tx, header }, { record: { calls } }) {
    if (!calls || header.isHidden) return;
    const count = tx.usageOn(dayOf(header.createdAt));
    for (const call of calls) {
      const { runs, input, output, nanoUsd, unpriced } = fieldsFor(header, call.model);
      const spent = spendingOf([call]);
      count(input, spent.inputTokens);
      count(output, spent.outputTokens);
      count(nanoUsd, spent.nanoUsd);
      count(unpriced, spent.unpricedCalls);
      if (tx.markOnce(field.usedModel(call.model))) count(runs, 1);
    }
  },
};

/** Whole UTC days, from the one that holds `from` to the one that holds `to`. */
export async function readUsage(
  store: RunStore,
  tenant: Tenant,
  query: UsageQuery<UsageGroup[]>,
): Promise<UsageRow<string[]>[]> {
  const { from, to } = query;
  const by = query.by.filter((part) => part !== 'user');
  if (by.length < query.by.length) return readUserUsage(store, tenant, query);
  const stored = store.totals;
  const isWanted = (day: string): boolean =>
    (!from || day >= dayOf(Date.parse(from))) && (!to || day <= dayOf(Date.parse(to)));
  const wanted = (await stored.usageDays(tenant)).filter(isWanted);
  const byDay = await Promise.all(wanted.map((day) => stored.usage(tenant, day)));
  const totals = new Map<string, Record<Metric, number>>();
  byDay.forEach((fields, index) => {
    for (const [name, amount] of Object.entries(fields)) {
      const [metric, app, key, ...words] = name.split(' ') as [Metric, string, string, ...string[]];
      const model = words.join(' ');
      if (metric === 'runs' && by.includes('model') === (model === NO_MODEL)) continue;
      const parts = { app, key, model, day: wanted[index] as string };
      const group = by.map((part) => parts[part]).join(SEPARATOR);
      const total = totals.get(group) ?? { runs: 0, input: 0, output: 0, nanoUsd: 0, unpriced: 0 };
      total[metric] += Number(amount);
      totals.set(group, total);
    }
  });
  return [...totals]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([key, { runs, input, output, nanoUsd, unpriced }]) => ({
      key: key.split(SEPARATOR),
      runs,
      input_tokens: input,
      output_tokens: output,
      cost_usd: unpriced > 0 ? null : nanoUsd / NANO,
      priced_cost_usd: nanoUsd / NANO,
    }));
}
