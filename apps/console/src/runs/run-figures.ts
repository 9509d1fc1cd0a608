import type { RunSummary } from '@gearbox/sdk';
import { formatCost, formatCount, formatDuration } from '../i18n/format';
import { type Message, t } from '../i18n/t';

export const durationOf = ({ created_at, finished_at }: RunSummary): number | null =>
  finished_at === null ? null : Date.parse(finished_at) - Date.parse(created_at);

export function spendingFigures(usage: RunSummary['usage']): [string, string][] {
  return [
    [t('Tokens in → out'), `${formatCount(usage.input_tokens)} → ${formatCount(usage.output_tokens)}`],
    [t('Cost'), `${usage.estimated ? '≈ ' : ''}${formatCost(usage.cost_usd)}`],
  ];
}

export const usageFigures = (run: RunSummary): [string, string][] => [
  [t('Duration'), formatDuration(durationOf(run))],
  ...spendingFigures(run.usage),
];

const KINDS: Record<string, Message> = {
  graph: 'Unpublished graph',
  ingestion: 'Ingestion',
  search: 'Search',
  chat: 'Model call',
};

export const titleOf = ({ app, kind }: RunSummary): string => app ?? (KINDS[kind] ? t(KINDS[kind]) : kind);
