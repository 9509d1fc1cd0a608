import { ChevronLeft, type LucideIcon } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { formatAge, formatMoment, UNKNOWN } from '../i18n/format';
import { t } from '../i18n/t';

export function BackLink({ to }: { to: string }): ReactNode {
  return (
    <Link className="button icon-button" to={to} aria-label={t('Back')} title={t('Back')}>
      <ChevronLeft />
    </Link>
  );
}

interface PageProps {
  title: string;
  summary?: ReactNode;
  back?: string;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, summary, back, actions, children }: PageProps): ReactNode {
  return (
    <div className="page">
      <header className="page-header">
        <div className="page-title">
          <div className="row">
            {back && <BackLink to={back} />}
            <h1 className="truncate">{title}</h1>
          </div>
          {summary && <p className="muted">{summary}</p>}
        </div>
        <div className="row wrap">{actions}</div>
      </header>
      {children}
    </div>
  );
}

export function Empty({
  icon: Icon,
  title,
  action,
  children,
}: {
  icon: LucideIcon;
  title: string;
  action?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Icon />
      </span>
      <h2>{title}</h2>
      <p className="muted">{children}</p>
      {action}
    </div>
  );
}

export function Age({ of }: { of: string | null }): ReactNode {
  return of ? (
    <time dateTime={of} title={formatMoment(of)}>
      {formatAge(of)}
    </time>
  ) : (
    UNKNOWN
  );
}

/** Labelled figures in a row. One without a value is left out. */
export function Figures({ figures }: { figures: [label: string, value: ReactNode][] }): ReactNode {
  return (
    <dl className="figures">
      {figures.map(
        ([label, value]) =>
          value !== undefined &&
          value !== null && (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
