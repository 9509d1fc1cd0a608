import { parseYaml, stringifyYaml } from '@gearbox/contracts/yaml';
import type { Json } from '@gearbox/sdk';
import { Sparkles } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { isJsonObject } from '../forms/contracts';
import { SourceText } from '../forms/source-text';
import { t } from '../i18n/t';
import { Button } from '../ui/button';
import { FileButton } from '../ui/file-button';
import { Notice } from '../ui/notice';
import { readText } from '../ui/read-text';
import { Segmented } from '../ui/segmented';
import { Badge } from '../ui/status';
import { toastError } from '../ui/toast';
import { CatalogPage, type EditorProps } from './catalog-page';
import { SaveDialog } from './save-dialog';

type Format = 'folder' | 'steps';

const MAIN_FILE = 'SKILL.md';
const STARTS: Record<Format, string> = {
  folder: '---\ndescription: Says when to use this skill\n---\n\nTell the model what to do.\n',
  steps:
    'description: Says when to use this skill\nsteps:\n  - first: { tool: server.tool, param_from_user: [order_id] }\n',
};

const filesOf = (body: Json | undefined): Record<string, string> | undefined =>
  isJsonObject(body) && isJsonObject(body.files) ? (body.files as Record<string, string>) : undefined;

/** An archive may hold the folder itself, so the topmost SKILL.md is the skill's. */
const mainFileOf = (files: Record<string, string> = {}): string =>
  Object.keys(files)
    .filter((path) => path.split('/').at(-1)?.toLowerCase() === MAIN_FILE.toLowerCase())
    .sort((one, other) => one.split('/').length - other.split('/').length)[0] ?? MAIN_FILE;

function descriptionOf(body: Json): string | undefined {
  const files = filesOf(body);
  if (files) return /^description: *["']?([^>|\s].*?)["']?$/m.exec(files[mainFileOf(files)] ?? '')?.[1];
  return isJsonObject(body) && typeof body.description === 'string' ? body.description : undefined;
}

function SkillEditor(props: EditorProps<'skills'>): ReactNode {
  const body = props.object?.body;
  const files = filesOf(body);
  const main = mainFileOf(files);
  const [saved] = useState(() => ({
    folder: files?.[main] ?? STARTS.folder,
    steps: body && !files ? stringifyYaml(body) : STARTS.steps,
  }));
  const [texts, setTexts] = useState(saved);
  const [format, setFormat] = useState<Format>(body && !files ? 'steps' : 'folder');
  const [zip, setZip] = useState<File>();
  const others = Object.keys(files ?? {}).filter((path) => path !== main);

  async function open(file: File): Promise<void> {
    if (/\.zip$/i.test(file.name)) return setZip(file);
    const chosen = /\.md$/i.test(file.name) ? 'folder' : 'steps';
    setTexts({ ...texts, [chosen]: await readText(file) });
    setFormat(chosen);
    setZip(undefined);
  }
  return (
    <SaveDialog
      {...props}
      isChanged={texts !== saved || zip !== undefined}
      extraActions={
        <FileButton accept=".md,.yaml,.yml,.json,.zip" onFiles={([file]) => void open(file).catch(toastError)}>
          {t('Open a file')}
        </FileButton>
      }
      save={async (client, name, guard) => {
        const skills = client.catalog('skills');
        if (zip) return skills.upload(name, zip, 'application/zip', guard);
        return skills.put(
          name,
          format === 'steps' ? parseYaml(texts.steps) : { files: { ...files, [main]: texts.folder } },
          guard,
        );
      }}
    >
      {zip ? (
        <Notice tone="info" action={<Button onClick={() => setZip(undefined)}>{t('Remove')}</Button>}>
          {t('The skill will be the folder in {name}.', { name: zip.name })}
        </Notice>
      ) : (
        <>
          <Segmented
            label={t('Format')}
            value={format}
            onChange={setFormat}
            options={[
              { value: 'folder', label: t('Instructions') },
              { value: 'steps', label: t('Steps') },
            ]}
          />
          <SourceText
            label={format === 'folder' ? MAIN_FILE : 'YAML'}
            text={texts[format]}
            onChange={(text) => setTexts({ ...texts, [format]: text })}
          />
          {format === 'folder' && others.length > 0 && (
            <small>{t('Its other files stay: {names}', { names: others.join(', ') })}</small>
          )}
        </>
      )}
    </SaveDialog>
  );
}

export function SkillsPage(): ReactNode {
  return (
    <CatalogPage
      kind="skills"
      title={t('Skills')}
      summary={t('Procedures that a node or an agent can follow.')}
      icon={Sparkles}
      addLabel={t('Add a skill')}
      advice={t('Write instructions as a SKILL.md, list fixed steps in YAML, or upload a skill folder as a zip.')}
      detail={({ body }) => descriptionOf(body)}
      columns={[
        {
          header: t('Format'),
          isMinor: true,
          cell: ({ body }) => <Badge>{filesOf(body) ? t('Instructions') : t('Steps')}</Badge>,
        },
      ]}
      editor={SkillEditor}
    />
  );
}
