import { parseYaml, stringifyYaml } from '@gearbox/contracts/yaml';
import type { TestSet } from '@gearbox/sdk';
import { FlaskConical } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { SourceText } from '../forms/source-text';
import { formatCount, formatShare, UNKNOWN } from '../i18n/format';
import { t } from '../i18n/t';
import { CatalogPage, type EditorProps } from '../operate/catalog-page';
import { SaveDialog } from '../operate/save-dialog';
import { useCatalog } from '../session/queries';
import { setPath } from './paths';

const sampleFor = (app: string): TestSet => ({
  app,
  checks: [{ name: 'has the words', expect: 'output.contains(expected)' }],
  cases: [{ id: 'first', input: 'Hello', expected: 'Hello' }],
});

/** As YAML alone, since a form with a row for each of thousands of cases could not be used. */
function TestSetEditor(props: EditorProps<'test-sets'>): ReactNode {
  const firstApp = useCatalog('apps').data?.find(({ version }) => version > 0)?.name;
  const [saved] = useState(() => props.object && stringifyYaml(props.object.body));
  const [edited, setEdited] = useState<string>();
  const yaml = edited ?? saved ?? stringifyYaml(sampleFor(firstApp ?? ''));
  return (
    <SaveDialog
      {...props}
      isChanged={edited !== undefined && edited !== saved}
      save={async (client, name, guard) => client.catalog('test-sets').put(name, parseYaml(yaml) as TestSet, guard)}
    >
      <small>{t('With min_score, from 0 to 1, a new version gets no traffic until it has reached that score.')}</small>
      <SourceText label="YAML" text={yaml} onChange={setEdited} />
    </SaveDialog>
  );
}

export function TestSetsPage(): ReactNode {
  return (
    <CatalogPage
      kind="test-sets"
      title={t('Tests')}
      summary={t('Find out whether a change is better before it gets traffic.')}
      icon={FlaskConical}
      addLabel={t('Add a test set')}
      advice={t('A test set holds inputs for an app, and checks on its answers.')}
      detail={({ body }) => body.app}
      columns={[
        { header: t('Cases'), kind: 'number', cell: ({ body }) => formatCount(body.cases.length) },
        {
          header: t('Gate'),
          kind: 'number',
          cell: ({ body: { min_score } }) => (min_score === undefined ? UNKNOWN : formatShare(min_score)),
        },
      ]}
      pathOf={setPath}
      editor={TestSetEditor}
    />
  );
}
