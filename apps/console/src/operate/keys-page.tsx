import { everyItem, type Key, type NewKey } from '@gearbox/sdk';
import { KeyRound, Plus } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { newKeySchema } from '../forms/contracts';
import { SchemaForm } from '../forms/schema-form';
import { jsonSchemaOf, useFormSchema } from '../forms/use-form-schema';
import { formatCost, formatCount } from '../i18n/format';
import { t } from '../i18n/t';
import { useAction, useRead } from '../session/queries';
import { Button } from '../ui/button';
import { confirming } from '../ui/confirm';
import { FormDialog } from '../ui/dialog';
import { Loaded } from '../ui/loaded';
import { Notice } from '../ui/notice';
import { Age, Empty, Page } from '../ui/page';
import { Badge } from '../ui/status';
import { Table } from '../ui/table';
import { toastError } from '../ui/toast';
import { ValueView } from '../ui/value-view';

const BLANK: NewKey = { role: 'runner' };

function limitsOf({
  apps = [],
  groups = [],
  origins = [],
  rate_limit_per_minute: rate,
  budget_usd_per_day: usd,
  budget_tokens_per_day: tokens,
}: Key): string[] {
  return [
    ...apps,
    ...groups,
    ...origins,
    ...(rate === undefined ? [] : [`${t('Requests a minute')}: ${rate}`]),
    ...(usd === undefined ? [] : [`${t('US dollars a day')}: ${formatCost(usd)}`]),
    ...(tokens === undefined ? [] : [`${t('Tokens a day')}: ${formatCount(tokens)}`]),
  ];
}

function NewKeyDialog({ onMade, onClose }: { onMade: (key: string) => void; onClose: () => void }): ReactNode {
  const [fields, setFields] = useState(BLANK);
  const schema = useFormSchema(jsonSchemaOf(newKeySchema), 'key');
  const create = useAction((client) => client.keys.create(fields), {
    onSuccess({ key }) {
      onMade(key);
      onClose();
    },
  });
  return (
    <FormDialog
      title={t('Make a key')}
      placement="right"
      action={t('Create')}
      isDirty={fields !== BLANK}
      status={create}
      onSubmit={create.mutate}
      onClose={onClose}
    >
      <SchemaForm schema={schema} hidden={['workspace', 'environment']} value={fields} onChange={setFields} />
    </FormDialog>
  );
}

export function KeysPage(): ReactNode {
  const keys = useRead(['keys'], (client, options) => everyItem((page) => client.keys.list(page, options)));
  const [isMaking, setMaking] = useState(false);
  const [made, setMade] = useState<string>();
  const revoke = useAction((client, id: string) => client.keys.revoke(id), { onError: toastError });
  const make = (
    <Button tone="primary" icon={Plus} onClick={() => setMaking(true)}>
      {t('Make a key')}
    </Button>
  );
  return (
    <Page
      title={t('Keys')}
      summary={t('Each program and person gets a key of their own for this environment.')}
      actions={Boolean(keys.data?.length) && make}
    >
      {made && (
        <div className="card padded stack">
          <Notice tone="warning" action={<Button onClick={() => setMade(undefined)}>{t('Done')}</Button>}>
            {t('Copy the key now. It is not shown again.')}
          </Notice>
          <ValueView title={t('New key')} value={made} />
        </div>
      )}
      <Loaded
        query={keys}
        empty={
          <Empty icon={KeyRound} title={t('Nothing here yet')} action={make}>
            {t('Make a runner key for a program that starts runs, or a viewer key for a colleague.')}
          </Empty>
        }
      >
        {(rows) => (
          <Table
            rows={rows}
            keyOf={({ id }) => id}
            columns={[
              {
                header: t('Name'),
                kind: 'main',
                cell: (key) => (
                  <>
                    <b className="truncate">{key.name ?? key.id}</b>
                    <small className="truncate">{[key.id, ...limitsOf(key)].join(' · ')}</small>
                  </>
                ),
              },
              {
                header: t('Role'),
                cell: ({ role }) => <Badge tone={role === 'admin' ? 'info' : 'neutral'}>{role}</Badge>,
              },
              { header: t('Made'), isMinor: true, cell: ({ created_at }) => <Age of={created_at} /> },
              {
                header: t('Actions'),
                kind: 'actions',
                cell: ({ id, name = id }) => (
                  <Button
                    onClick={confirming(t('Revoke'), t('Whatever uses {name} stops working at once.', { name }), () =>
                      revoke.mutate(id),
                    )}
                  >
                    {t('Revoke')}
                  </Button>
                ),
              },
            ]}
          />
        )}
      </Loaded>
      {isMaking && <NewKeyDialog onMade={setMade} onClose={() => setMaking(false)} />}
    </Page>
  );
}
