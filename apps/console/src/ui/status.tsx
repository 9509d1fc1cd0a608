import {
  Ban,
  CircleCheck,
  CircleDashed,
  CirclePause,
  CircleX,
  LoaderCircle,
  type LucideIcon,
  SkipForward,
} from 'lucide-react';
import type { ReactNode } from 'react';
import { type Message, t } from '../i18n/t';

export type Tone = 'neutral' | 'info' | 'success' | 'warning' | 'danger';

/** Of runs, nodes, attempts, documents and changes. */
const STATUSES: Record<string, [Message, Tone, LucideIcon]> = {
  queued: ['Queued', 'neutral', CircleDashed],
  pending: ['Pending', 'warning', CircleDashed],
  running: ['Running', 'info', LoaderCircle],
  waiting: ['Waiting', 'warning', CirclePause],
  succeeded: ['Succeeded', 'success', CircleCheck],
  failed: ['Failed', 'danger', CircleX],
  cancelled: ['Cancelled', 'neutral', Ban],
  skipped: ['Skipped', 'neutral', SkipForward],
  postponed: ['Postponed', 'neutral', CirclePause],
  crashed: ['Crashed', 'danger', CircleX],
  ready: ['Ready', 'success', CircleCheck],
  indexing: ['Indexing', 'info', LoaderCircle],
  applied: ['Applied', 'success', CircleCheck],
  rejected: ['Rejected', 'neutral', Ban],
};

export function describeStatus(status: string): { label: string; tone: Tone; icon: LucideIcon } {
  const [message, tone = 'neutral', icon = CircleDashed] = STATUSES[status] ?? [];
  return { label: message ? t(message) : status, tone, icon };
}

export function Badge({ tone = 'neutral', children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return (
    <span className="badge" data-tone={tone}>
      {children}
    </span>
  );
}

export function StatusIcon({ status }: { status: string }): ReactNode {
  const { label, tone, icon: Icon } = describeStatus(status);
  return (
    <span className="status-icon" data-tone={tone} role="img" aria-label={label} title={label}>
      <Icon className={Icon === LoaderCircle ? 'spin' : undefined} />
    </span>
  );
}

export function Status({ status }: { status: string }): ReactNode {
  const { label, tone, icon: Icon } = describeStatus(status);
  return (
    <Badge tone={tone}>
      <Icon className={Icon === LoaderCircle ? 'spin' : undefined} />
      {label}
    </Badge>
  );
}
