import type { ReactNode } from 'react';
import { nameSchema } from '../forms/contracts';
import { t } from '../i18n/t';
import { Labelled } from '../ui/form';

export function NameInput({
  name,
  taken,
  onChange,
}: {
  name: string;
  taken: string[];
  onChange: (name: string) => void;
}): ReactNode {
  const rule = t('Use letters, digits, "_", "-" and ".".');
  const fault = taken.includes(name)
    ? t('This name is taken.')
    : name && !nameSchema.safeParse(name).success
      ? rule
      : '';
  return (
    <Labelled label={t('Name')} help={fault || undefined}>
      <input
        ref={(input) => input?.setCustomValidity(fault)}
        required
        autoComplete="off"
        aria-invalid={fault !== ''}
        value={name}
        onChange={(event) => onChange(event.target.value)}
      />
    </Labelled>
  );
}
