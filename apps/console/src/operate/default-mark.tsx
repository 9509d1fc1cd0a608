import type { Defaults } from '@gearbox/sdk';
import type { ReactNode } from 'react';
import { t } from '../i18n/t';
import { useSession } from '../session/session';
import { useSetDefaults } from '../session/use-defaults';
import { Button } from '../ui/button';
import { Badge } from '../ui/status';

/** A badge on the default, and on each of the others a button that saves `choice`. */
export function DefaultMark({ isDefault, choice }: { isDefault: boolean; choice: Defaults }): ReactNode {
  const { may } = useSession();
  const choose = useSetDefaults();
  if (isDefault) return <Badge tone="info">{t('Default')}</Badge>;
  return (
    may.configure && (
      <Button tone="quiet" isBusy={choose.isPending} onClick={() => choose.mutate(choice)}>
        {t('Make default')}
      </Button>
    )
  );
}
