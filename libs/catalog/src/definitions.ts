import {
  type ApiDefinition,
  apiSchema,
  type CatalogKind,
  type ChangeItem,
  defaultsSchema,
  GearboxError,
  type Graph,
  graphSchema,
  isJsonObject,
  type Json,
  jsonObjectSchema,
  keptFieldsOf,
  knowledgeBaseSchema,
  mcpServerSchema,
  parseOrRefuse,
  providerSchema,
  secretSchema,
  type Tenant,
  type TestSet,
  testSetSchema,
  triggerSchema,
  webhookOptionsOf,
} from '@gearbox/contracts';
import type { Outbound } from '@gearbox/platform';
import { parseSkill, type SkillSource } from '@gearbox/skills';
import { z } from 'zod';
import { importApi } from './apis/import-api';
import { addressesOf, type Connection, isConnection } from './credentials';
import { checkTestSet } from './testing/test-sets';

const skillFolderSchema = z.strictObject({ files: z.record(z.string(), z.string()), enabled: z.boolean().optional() });

const DEFINITION_SCHEMAS: Record<Exclude<CatalogKind, 'skills'>, z.ZodType> = {
  secrets: secretSchema,
  providers: providerSchema,
  'mcp-servers': mcpServerSchema,
  apis: apiSchema,
  'knowledge-bases': knowledgeBaseSchema,
  settings: defaultsSchema,
  apps: graphSchema,
  triggers: triggerSchema,
  'test-sets': testSetSchema,
};

/** The shape of a definition as users write it. */
export function writtenSchema(kind: CatalogKind): z.ZodType {
  if (kind === 'skills') return jsonObjectSchema;
  const schema = DEFINITION_SCHEMAS[kind];
  if (keptFieldsOf(kind).length === 0) return schema;
  const shape = (schema as z.ZodObject).shape as Record<string, z.ZodType>;
  const removable = keptFieldsOf(kind).map((field) => [field, shape[field]?.nullable()]);
  return z.strictObject({ ...shape, ...Object.fromEntries(removable) });
}

/** Fills in each of the kept fields that a body leaves out, and drops each that it sets to null. */
export function keepAbsentFields(kind: CatalogKind, written: Json, stored: Json): { body: Json; kept: string[] } {
  if (!isJsonObject(written)) return { body: written, kept: [] };
  const body = { ...written };
  const kept: string[] = [];
  for (const field of keptFieldsOf(kind)) {
    const before = isJsonObject(stored) ? stored[field] : undefined;
    if (body[field] === null) delete body[field];
    else if (body[field] === undefined && before !== undefined) {
      body[field] = before;
      kept.push(field);
    }
  }
  return { body, kept };
}

/** So that a checkout on Windows makes no new version, and no gate stale. */
function folderSource(folder: Json, id: string): SkillSource {
  const { files, ...rest } = parseOrRefuse(skillFolderSchema, folder, id);
  const texts = Object.entries(files).map(([path, text]) => [path, text.replaceAll('\r\n', '\n')] as const);
  return { kind: 'folder', files: Object.fromEntries(texts), ...rest };
}

/** A skill's body is `{files}` for a folder, the text of a SKILL.md, or else a step skill. */
function skillSource(body: Json, name: string): SkillSource {
  const folder = typeof body === 'string' ? { files: { 'SKILL.md': body } } : body;
  const id = `skills/${name}`;
  const source: SkillSource =
    isJsonObject(folder) && 'files' in folder ? folderSource(folder, id) : { kind: 'steps', definition: body };
  try {
    parseSkill(source, name, { isBeingSaved: true });
  } catch (error) {
    // A change may bring many skills.
    throw error instanceof GearboxError
      ? new GearboxError(error.code, `${id}: ${error.message}`, error.options)
      : error;
  }
  return source;
}

/** A body as it is stored. */
export async function parseDefinition({ kind, name, body }: ChangeItem, tenant: Tenant): Promise<Json> {
  if (kind === 'settings' && name !== 'defaults')
    throw new GearboxError('not_found', 'The only settings are "defaults".');
  if (kind === 'skills') return skillSource(body, name) as Json;
  const id = `${kind}/${name}`;
  const definition = parseOrRefuse(DEFINITION_SCHEMAS[kind], body, id);
  if (kind === 'test-sets') checkTestSet(id, definition as TestSet);
  return (kind === 'apis' ? await importApi(id, definition as ApiDefinition, tenant) : definition) as Json;
}

/** A stored body as users write it. */
export function writtenForm(kind: string, stored: Json): Json {
  if (kind === 'apis' && isJsonObject(stored)) {
    const { imported: _imported, ...written } = stored;
    return written;
  }
  if (kind !== 'skills' || stored === null) return stored;
  const source = stored as SkillSource;
  if (source.kind === 'steps') return source.definition as Json;
  const { kind: _kind, ...folder } = source;
  return folder;
}

/** Whether it names something that Gearbox connects to, so that it matters whether the operator wrote it. */
export const holdsAddress = (kind: string, body: Json): boolean =>
  isConnection(kind) || (kind === 'apps' && (body as Graph).webhook !== undefined);

/** Refuses what only the operator may register. */
export async function checkUntrusted(kind: string, name: string, stored: Json, outbound: Outbound): Promise<void> {
  if (stored === null || !holdsAddress(kind, stored)) return;
  const { webhook } = stored as Graph;
  if ((stored as Connection).transport === 'stdio')
    throw new GearboxError('forbidden', `${kind}/${name} starts a process, which only the operator may register.`);
  for (const address of webhook ? [webhookOptionsOf(webhook).url] : addressesOf(stored as Connection)) {
    await outbound.check(address).catch((error: Error) => {
      throw new GearboxError('forbidden', `${kind}/${name}: ${error.message}`);
    });
  }
}
