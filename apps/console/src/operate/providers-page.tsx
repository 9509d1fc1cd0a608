import { Cpu } from 'lucide-react';
import type { ReactNode } from 'react';
import { providerSchema } from '../forms/contracts';
import { t } from '../i18n/t';
import { Badge } from '../ui/status';
import { CatalogPage, type EditorProps } from './catalog-page';
import { ObjectEditor } from './object-editor';

const ProviderEditor = (props: EditorProps<'providers'>): ReactNode => (
  <ObjectEditor {...props} kind="providers" contract={providerSchema} blank={{ protocol: 'openai', models: [{}] }} />
);

export function ProvidersPage(): ReactNode {
  return (
    <CatalogPage
      kind="providers"
      title={t('Providers')}
      summary={t('Where models run. Providers that offer the same model back each other up.')}
      icon={Cpu}
      addLabel={t('Add a provider')}
      advice={t(
        'Store the API key under Secrets, then add OpenAI, Anthropic, Gemini or any server that speaks their protocols.',
      )}
      detail={({ body }) => body.models.map(({ name }) => name).join(', ')}
      columns={[{ header: t('Protocol'), cell: ({ body }) => <Badge>{body.protocol}</Badge> }]}
      editor={ProviderEditor}
    />
  );
}
