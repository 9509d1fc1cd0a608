import { parseYaml } from '@gearbox/contracts/yaml';
import { stringifyJson } from '@gearbox/sdk';
import { Download } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { SourceText } from '../forms/source-text';
import { t } from '../i18n/t';
import { Button, CopyButton } from '../ui/button';
import { FormDialog } from '../ui/dialog';
import { download } from '../ui/download';
import { FileButton } from '../ui/file-button';
import { readText } from '../ui/read-text';
import { useEditor } from './editor-store';
import { drawableGraph } from './model/drawable';

export function JsonDialog({
  app,
  onApplied,
  onClose,
}: {
  app: string;
  onApplied: () => void;
  onClose: () => void;
}): ReactNode {
  const editor = useEditor();
  const [written] = useState(() => stringifyJson(editor.state.graph, null, 2));
  const [text, setText] = useState(written);
  const [error, setError] = useState<Error | null>(null);
  function apply(): void {
    try {
      const graph = drawableGraph(parseYaml(text));
      editor.edit(() => graph, { selected: [] });
      onApplied();
      onClose();
    } catch (fault) {
      setError(fault as Error);
    }
  }
  return (
    <FormDialog
      title={t('The graph as JSON')}
      placement="wide"
      action={t('Apply')}
      isDirty={text !== written}
      status={{ error }}
      onSubmit={apply}
      onClose={onClose}
      extraActions={
        <>
          <FileButton accept=".json,.yaml,.yml" onFiles={([file]) => void readText(file).then(setText, setError)}>
            {t('Open a file')}
          </FileButton>
          <Button icon={Download} onClick={() => download(`${app}.json`, text)}>
            {t('Download')}
          </Button>
          <CopyButton text={text} />
        </>
      }
    >
      <SourceText label={t('JSON or YAML')} text={text} onChange={setText} />
      <small>{t('You can paste YAML too.')}</small>
    </FormDialog>
  );
}
