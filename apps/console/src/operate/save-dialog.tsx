import type { CatalogKind, Gearbox, GuardOptions, Saved } from '@gearbox/sdk';
import { type ReactNode, useState } from 'react';
import { t } from '../i18n/t';
import { useAction } from '../session/queries';
import { useSession } from '../session/session';
import { FormDialog } from '../ui/dialog';
import { announce } from './announce';
import type { EditorProps } from './catalog-page';
import { NameInput } from './name-input';

interface SaveDialogProps extends EditorProps<CatalogKind> {
  isChanged: boolean;
  save: (client: Gearbox, name: string, guard: GuardOptions) => Promise<Saved>;
  extraActions?: ReactNode;
  children: ReactNode;
}

/** Names an object and saves it, unless someone else has changed it meanwhile. */
export function SaveDialog({
  title,
  object,
  taken,
  isChanged,
  save,
  extraActions,
  onClose,
  children,
}: SaveDialogProps): ReactNode {
  const { may, me } = useSession();
  const [newName, setNewName] = useState('');
  const name = object?.name ?? newName;
  const saving = useAction((client) => save(client, name, { ifVersion: object?.version ?? 0 }), {
    onSuccess(saved) {
      announce(saved, t('{name} is saved.', { name }));
      onClose();
    },
  });
  return (
    <FormDialog
      title={title}
      placement="right"
      action={may.configure ? (me.environment === 'prod' ? t('Propose') : t('Save')) : undefined}
      isDirty={isChanged || newName !== ''}
      status={saving}
      extraActions={may.configure && extraActions}
      onSubmit={saving.mutate}
      onClose={onClose}
    >
      <fieldset className="stack grow" disabled={!may.configure}>
        {!object && <NameInput name={newName} taken={taken} onChange={setNewName} />}
        {children}
      </fieldset>
    </FormDialog>
  );
}
