import { parseYaml, stringifyYaml } from '@gearbox/contracts/yaml';
import type { CatalogKind, JsonObject, Written } from '@gearbox/sdk';
import { type ReactNode, useState } from 'react';
import type { z } from 'zod';
import { isJsonObject, withNothingKept } from '../forms/contracts';
import { assertFits } from '../forms/faults';
import { isSameJson, type Schema } from '../forms/schema';
import { SchemaForm } from '../forms/schema-form';
import { SourceText } from '../forms/source-text';
import { jsonSchemaOf, useFormSchema } from '../forms/use-form-schema';
import { t } from '../i18n/t';
import { ErrorNotice } from '../ui/notice';
import { Segmented } from '../ui/segmented';
import type { EditorProps } from './catalog-page';
import { SaveDialog } from './save-dialog';

type Part = (body: JsonObject, onChange: (body: JsonObject) => void) => ReactNode;

interface ObjectEditorProps<Kind extends CatalogKind> extends EditorProps<Kind> {
  kind: Kind;
  contract: z.ZodType;
  blank?: JsonObject;
  /** The fields that do not apply to this body. They are neither shown nor sent. */
  unusedIn?: (body: JsonObject) => string[];
  adapt?: (schema: Schema) => Schema;
  /** Parts of the form that no schema gives. `apart` are the fields that they edit. */
  above?: Part;
  below?: Part;
  apart?: string[];
}

function bodyIn(yaml: string): JsonObject {
  const body = parseYaml(yaml);
  if (!isJsonObject(body)) throw new Error(t('Write fields, each as "name: value".'));
  return body;
}

/** A definition as a form made from its schema, or as YAML. */
export function ObjectEditor<Kind extends CatalogKind>({
  kind,
  contract,
  blank = {},
  unusedIn,
  adapt = (schema) => schema,
  above,
  below,
  apart = [],
  ...props
}: ObjectEditorProps<Kind>): ReactNode {
  const saved = (props.object?.body as JsonObject | undefined) ?? blank;
  const [body, setBody] = useState(saved);
  const [yaml, setYaml] = useState<string>();
  const [fault, setFault] = useState<Error>();
  const schema = useFormSchema(jsonSchemaOf(contract), kind);
  const unused = unusedIn?.(body) ?? [];
  const used = Object.fromEntries(Object.entries(body).filter(([field]) => !unused.includes(field)));

  function show(view: 'form' | 'yaml'): void {
    try {
      if (view === 'form') setBody(bodyIn(yaml ?? ''));
      setYaml(view === 'yaml' ? stringifyYaml(used) : undefined);
      setFault(undefined);
    } catch (error) {
      setFault(error as Error);
    }
  }
  return (
    <SaveDialog
      {...(props as EditorProps<CatalogKind>)}
      isChanged={!isSameJson(body, saved) || (yaml !== undefined && yaml !== stringifyYaml(used))}
      save={async (client, name, guard) => {
        if (yaml === undefined) assertFits(contract, used, kind);
        // The editor shows the whole definition, so a field that is not there has been taken out.
        const whole = withNothingKept(kind, yaml === undefined ? used : bodyIn(yaml));
        return client.catalog(kind).put(name, whole as Written<Kind>, guard);
      }}
    >
      {/* A secret's value must not be spelled out on the screen. */}
      {kind !== 'secrets' && (
        <Segmented
          label={t('View')}
          value={yaml === undefined ? 'form' : 'yaml'}
          onChange={show}
          options={[
            { value: 'form', label: t('Form') },
            { value: 'yaml', label: 'YAML' },
          ]}
        />
      )}
      <ErrorNotice error={fault} />
      {yaml === undefined ? (
        <>
          {above?.(body, setBody)}
          <SchemaForm schema={adapt(schema)} hidden={[...unused, ...apart]} value={body} onChange={setBody} />
          {below?.(body, setBody)}
        </>
      ) : (
        <SourceText label="YAML" text={yaml} onChange={setYaml} />
      )}
    </SaveDialog>
  );
}
