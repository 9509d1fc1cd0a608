import type { Pool } from '@gearbox/sdk';
import { type ReactNode, useEffect, useState } from 'react';
import { formatCount } from '../i18n/format';
import { type Message, t } from '../i18n/t';
import { useRead } from '../session/queries';
import { useSession } from '../session/session';
import { Loaded } from '../ui/loaded';

const SAMPLES = 30;
const POOLS: Record<Pool, Message> = {
  llm: 'Model calls',
  tool: 'Tool calls',
  ingest: 'Ingestion',
  retrieve: 'Searches',
};

function Sparkline({ values }: { values: number[] }): ReactNode {
  const top = Math.max(1, ...values);
  const points = values.map((value, index) => `${SAMPLES - values.length + index},${1 - value / top}`);
  return (
    <svg className="sparkline" viewBox={`0 0 ${SAMPLES - 1} 1`} preserveAspectRatio="none" aria-hidden>
      <polyline points={points.join(' ')} />
    </svg>
  );
}

export function QueueDepth(): ReactNode {
  const { me } = useSession();
  const backlog = useRead(['backlog'], (client, options) => client.backlog(options), { refetchInterval: 2000 });
  const [history, setHistory] = useState<Record<Pool, number>[]>([]);
  const { data, dataUpdatedAt } = backlog;
  useEffect(() => {
    if (data) setHistory((before) => [...before.slice(1 - SAMPLES), data]);
  }, [data, dataUpdatedAt]);
  return (
    <>
      <header className="row wrap">
        <h2>{t('Queue depth')}</h2>
        <small className="grow">{t('Steps waiting or running now, in all workspaces.')}</small>
        {me.operator && (
          <a className="link" href="/admin/queues" target="_blank">
            {t('Queue board')}
          </a>
        )}
      </header>
      <Loaded query={backlog}>
        {(depths) => (
          <div className="tiles">
            {(Object.keys(POOLS) as Pool[]).map((pool) => (
              <section key={pool} className="card tile" aria-label={t(POOLS[pool])}>
                <small>{t(POOLS[pool])}</small>
                <b>{formatCount(depths[pool])}</b>
                <Sparkline values={history.map((sample) => sample[pool])} />
              </section>
            ))}
          </div>
        )}
      </Loaded>
    </>
  );
}
