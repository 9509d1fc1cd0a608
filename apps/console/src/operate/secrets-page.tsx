import { Eye, LockKeyhole } from 'lucide-react';
import type { ReactNode } from 'react';
import { secretSchema } from '../forms/contracts';
import { t } from '../i18n/t';
import { useAction } from '../session/queries';
import { Button } from '../ui/button';
import { ErrorNotice } from '../ui/notice';
import { ValueView } from '../ui/value-view';
import { CatalogPage, type EditorProps } from './catalog-page';
import { ObjectEditor } from './object-editor';

const SecretEditor = (props: EditorProps<'secrets'>): ReactNode => (
  <ObjectEditor {...props} kind="secrets" contract={secretSchema} />
);

export function SecretsPage(): ReactNode {
  const reveal = useAction((client) => client.webhookSecret());
  return (
    <CatalogPage
      kind="secrets"
      title={t('Secrets')}
      summary={t('Providers and servers name a secret. Its value never leaves the workers.')}
      icon={LockKeyhole}
      addLabel={t('Add a secret')}
      advice={t("Add a vendor's API key here, then choose it in a provider.")}
      editor={SecretEditor}
    >
      <h2>{t('Webhooks')}</h2>
      <div className="card padded stack">
        <div className="row wrap">
          <p className="muted grow">
            {t('Webhooks are signed with this key, unless you add a secret named "webhook".')}
          </p>
          {!reveal.data && (
            <Button icon={Eye} onClick={() => reveal.mutate()}>
              {t('Show the signing key')}
            </Button>
          )}
        </div>
        <ErrorNotice error={reveal.error} />
        {reveal.data && <ValueView title={t('Key')} value={reveal.data} />}
      </div>
    </CatalogPage>
  );
}
