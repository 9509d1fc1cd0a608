import { cronExpressionOf } from '@gearbox/contracts/cron';
import type { TriggerDefinition } from '@gearbox/sdk';
import { CronExpressionParser } from 'cron-parser';
import cronstrue from 'cronstrue';
import 'cronstrue/locales/zh_CN';
import type { ReactNode } from 'react';
import { t } from '../i18n/t';
import { usePreferences } from '../shell/preferences';
import { Notice } from '../ui/notice';

type Schedule = Pick<TriggerDefinition, 'cron' | 'timezone'>;

const TICKS_SHOWN = 5;

export function scheduleInWords({ cron = '', timezone = 'UTC' }: Schedule): string {
  const locale = usePreferences.getState().language === 'zh' ? 'zh_CN' : 'en';
  try {
    return `${cronstrue.toString(cronExpressionOf(cron), { locale, use24HourTimeFormat: true, verbose: true })} (${timezone})`;
  } catch {
    return `${cron} (${timezone})`;
  }
}

/** On the schedule's own clock, worked out as the workers do. */
function nextTicks({ cron = '', timezone: timeZone = 'UTC' }: Schedule): string[] {
  const format = new Intl.DateTimeFormat(document.documentElement.lang, {
    dateStyle: 'full',
    timeStyle: 'medium',
    hourCycle: 'h23',
    timeZone,
  });
  return CronExpressionParser.parse(cronExpressionOf(cron), { tz: timeZone, hashSeed: cron })
    .take(TICKS_SHOWN)
    .map((tick) => format.format(tick.getTime()));
}

export function SchedulePreview({ schedule }: { schedule: Schedule }): ReactNode {
  let ticks: string[];
  try {
    ticks = nextTicks(schedule);
  } catch (error) {
    return <Notice tone="warning">{`${t('The schedule cannot be read.')} ${(error as Error).message}`}</Notice>;
  }
  return (
    <section className="card padded stack tight" aria-label={t('Next firings')}>
      <b>{scheduleInWords(schedule)}</b>
      <small className="plain-text">{ticks.join('\n')}</small>
    </section>
  );
}
