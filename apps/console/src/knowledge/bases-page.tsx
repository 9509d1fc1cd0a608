import { BookOpen } from 'lucide-react';
import type { ReactNode } from 'react';
import { knowledgeBaseSchema } from '../forms/contracts';
import { t } from '../i18n/t';
import { CatalogPage, type EditorProps } from '../operate/catalog-page';
import { DefaultMark } from '../operate/default-mark';
import { ObjectEditor } from '../operate/object-editor';
import { useDefaultBase } from '../session/use-defaults';

const BaseEditor = (props: EditorProps<'knowledge-bases'>): ReactNode => (
  <ObjectEditor {...props} kind="knowledge-bases" contract={knowledgeBaseSchema} />
);

export function BasesPage(): ReactNode {
  const { base } = useDefaultBase();
  return (
    <CatalogPage
      kind="knowledge-bases"
      title={t('Knowledge')}
      summary={t('The documents that answers search and cite.')}
      icon={BookOpen}
      addLabel={t('Add a knowledge base')}
      advice={t('Make a knowledge base, then upload documents to it. It needs no model.')}
      detail={({ body }) => [body.embedding_model, body.rerank_model].filter(Boolean).join(', ')}
      columns={[
        {
          header: t('Default'),
          kind: 'actions',
          cell: ({ name }) => <DefaultMark isDefault={name === base} choice={{ knowledge_base: name }} />,
        },
      ]}
      pathOf={(name) => `/knowledge/${name}`}
      editor={BaseEditor}
    />
  );
}
