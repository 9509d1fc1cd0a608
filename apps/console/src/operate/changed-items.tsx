import type { ChangedItem } from '@gearbox/sdk';
import { ChevronRight } from 'lucide-react';
import type { ReactNode } from 'react';
import { type Message, t } from '../i18n/t';
import { Diff } from '../ui/diff';
import { Badge, type Tone } from '../ui/status';

const ACTIONS: Record<ChangedItem['action'], [Message, Tone]> = {
  created: ['New', 'success'],
  updated: ['Changed', 'info'],
  deleted: ['Deleted', 'danger'],
  unchanged: ['Unchanged', 'neutral'],
};

export function ChangedItems({ items, isOpen }: { items: ChangedItem[]; isOpen: boolean }): ReactNode {
  return items.map(({ kind, name, action, diff }) => (
    <details key={`${kind}/${name}`} className="changed-item" open={isOpen && action !== 'unchanged'}>
      <summary>
        <ChevronRight />
        <code className="truncate">
          {kind}/{name}
        </code>
        <Badge tone={ACTIONS[action][1]}>{t(ACTIONS[action][0])}</Badge>
      </summary>
      {diff ? (
        <Diff patch={diff} />
      ) : (
        <small>{kind === 'secrets' ? t("A secret's value is never shown.") : t('Nothing has changed.')}</small>
      )}
    </details>
  ));
}
