import type { JsonObject } from '@gearbox/sdk';
import { Braces, List, Plus, X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { type Message, t } from '../i18n/t';
import { Button, IconButton } from '../ui/button';
import { isJsonObject } from './contracts';
import { foreignSchema } from './foreign-schema';
import { type InputProps, type Value, withField } from './schema';
import { JsonInput } from './text-inputs';

interface Row {
  name: string;
  schema: JsonObject;
  isRequired: boolean;
}

const TYPES: Record<string, Message> = {
  string: 'Text',
  number: 'Number',
  integer: 'Whole number',
  boolean: 'Yes or no',
  array: 'A list',
  object: 'Object',
};

/** Undefined for a schema that is not a list of fields. */
function rowsIn(value: Value): Row[] | undefined {
  if (value === undefined) return [];
  if (!isJsonObject(value) || value.type !== 'object') return undefined;
  const { properties = {} } = value;
  const { required = [] } = foreignSchema(value);
  if (!isJsonObject(properties) || !Object.values(properties).every(isJsonObject)) return undefined;
  return [...new Set([...Object.keys(properties), ...required])].map((name) => ({
    name,
    schema: (properties[name] ?? {}) as JsonObject,
    isRequired: required.includes(name),
  }));
}

function withRows(value: Value, rows: Row[]): Value {
  if (rows.length === 0) return undefined;
  const required = rows.filter(({ isRequired }) => isRequired).map(({ name }) => name);
  const properties = Object.fromEntries(rows.map(({ name, schema }) => [name, schema]));
  return withField(
    { type: 'object', ...(value as JsonObject | undefined), properties },
    'required',
    required.length > 0 ? required : undefined,
  );
}

function FieldRow({ row, taken, onChange }: { row: Row; taken: string[]; onChange: (row?: Row) => void }): ReactNode {
  // A name that is empty or taken is held back, because it would replace another field. So is a number, as an
  // object lists it first, and the next key would then be typed into another row.
  const [refused, setRefused] = useState<string>();
  const { type } = row.schema;
  function rename(name: string): void {
    const isUsable = name === row.name || (!/^\d*$/.test(name) && !taken.includes(name));
    setRefused(isUsable ? undefined : name);
    if (isUsable) onChange({ ...row, name });
  }
  return (
    <div className="field-row">
      <input
        className="code"
        aria-label={t('Field name')}
        aria-invalid={refused !== undefined}
        value={refused ?? row.name}
        onChange={(event) => rename(event.target.value)}
        onBlur={() => setRefused(undefined)}
      />
      <select
        aria-label={t('Kind')}
        value={typeof type === 'string' && TYPES[type] ? type : ''}
        onChange={({ target }) =>
          onChange({ ...row, schema: withField(row.schema, 'type', target.value || undefined) })
        }
      >
        <option value="">{row.schema.enum ? t('A choice') : t('Not set')}</option>
        {Object.entries(TYPES).map(([name, label]) => (
          <option key={name} value={name}>
            {t(label)}
          </option>
        ))}
      </select>
      <label>
        <input
          type="checkbox"
          checked={row.isRequired}
          onChange={({ target }) => onChange({ ...row, isRequired: target.checked })}
        />
        <small>{t('Required')}</small>
      </label>
      <IconButton icon={X} label={t('Remove {name}', { name: row.name })} onClick={() => onChange()} />
    </div>
  );
}

/** A JSON Schema as a list of fields. Whatever else it says is kept, and can be edited as JSON. */
export function FieldsInput(props: InputProps): ReactNode {
  const { value, onChange } = props;
  const [wantsJson, setWantsJson] = useState(false);
  const rows = rowsIn(value);
  if (!rows || wantsJson)
    return (
      <>
        <div onFocus={() => setWantsJson(true)}>
          <JsonInput {...props} />
        </div>
        {rows && (
          <div className="row field-actions">
            <Button tone="quiet" icon={List} onClick={() => setWantsJson(false)}>
              {t('Edit as fields')}
            </Button>
          </div>
        )}
      </>
    );
  const taken = rows.map(({ name }) => name);
  function add(before: Row[]): void {
    let count = before.length + 1;
    while (taken.includes(`field_${count}`)) count++;
    onChange(withRows(value, [...before, { name: `field_${count}`, schema: { type: 'string' }, isRequired: true }]));
  }
  return (
    <>
      {rows.map((row, index) => (
        <FieldRow
          key={index}
          row={row}
          taken={taken}
          onChange={(next) => onChange(withRows(value, next ? rows.with(index, next) : rows.toSpliced(index, 1)))}
        />
      ))}
      <div className="row field-actions">
        <Button icon={Plus} data-repeats onClick={() => add(rows)}>
          {t('Add a field')}
        </Button>
        <Button tone="quiet" icon={Braces} onClick={() => setWantsJson(true)}>
          {t('Edit as JSON')}
        </Button>
      </div>
    </>
  );
}
