import type { ReactNode } from 'react';

export interface Bar {
  label: string;
  value: number;
}

/** The least of 2, 4, 6, 8 and 10 times a power of ten that is not below `value`, so that its half is round too. */
function ceilingOf(value: number): number {
  const step = 2 * 10 ** Math.floor(Math.log10(value));
  return Math.ceil(value / step) * step;
}

export function BarChart({
  title,
  bars,
  format,
}: {
  title: string;
  bars: Bar[];
  format: (value: number) => string;
}): ReactNode {
  const top = ceilingOf(Math.max(...bars.map(({ value }) => value)) || 1);
  return (
    <figure className="bar-chart" aria-label={title}>
      <div className="chart-scale" aria-hidden>
        {[top, top / 2, 0].map((value) => (
          <small key={value}>{format(value)}</small>
        ))}
      </div>
      <div className="chart-bars" role="list">
        {bars.map(({ label, value }) => {
          const text = `${label}: ${format(value)}`;
          return (
            <div key={label} role="listitem" aria-label={text} title={text}>
              {value > 0 && <span style={{ height: `${(value / top) * 100}%` }} />}
            </div>
          );
        })}
      </div>
      <div className="chart-labels" aria-hidden>
        {[0, Math.floor(bars.length / 2), bars.length - 1].map((index) => (
          <small key={index}>{bars[index]?.label}</small>
        ))}
      </div>
    </figure>
  );
}
