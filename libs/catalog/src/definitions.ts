import {
  type CatalogKind,
  type ChangeItem,
  defaultsSchema,
  GearboxError,
  graphSchema,
  isJsonObject,
  type Json,
  knowledgeBaseSchema,
  type McpServerDefinition,
  mcpServerSchema,
  parseOrRefuse,
  type ProviderDefinition,
  providerSchema,
  secretSchema,
} from '@gearbox/contracts';
import type { Outbound } from '@gearbox/platform';
import { parseSkill, type SkillSource } from '@gearbox/skills';
import { z } from 'zod';

const skillFolderSchema = z.strictObject({ files: z.record(z.string(), z.string()) });

export const DEFINITION_SCHEMAS: Record<Exclude<CatalogKind, 'skills'>, z.ZodType> = {
  secrets: secretSchema,
  providers: providerSchema,
  'mcp-servers': mcpServerSchema,
  'knowledge-bases': knowledgeBaseSchema,
  settings: defaultsSchema,
  apps: graphSchema,
};

const CREDENTIAL_NAME = /(^|[_-])(api[_-]?key|key|token|secret|password|passwd|credentials?|authorization)$/i;
const CREDENTIAL_SHAPE = /\b(sk-[\w-]{20,}|AIza[\w-]{35}|gh[pousr]_\w{36,}|xox[abp]-[\w-]{20,}|AKIA[A-Z0-9]{16})/;

const addressOf = (definition: Partial<ProviderDefinition & McpServerDefinition>): string | undefined =>
  definition.base_url ?? definition.endpoint;

function holdsCredential(text: string): boolean {
  const url = URL.parse(text);
  return (
    CREDENTIAL_SHAPE.test(text) ||
    (url !== null && (url.password !== '' || [...url.searchParams.keys()].some((name) => CREDENTIAL_NAME.test(name))))
  );
}

/** The place of a credential that was written out in a provider or a server. */
function literalCredential(definition: Partial<ProviderDefinition & McpServerDefinition>): string | undefined {
  const address = addressOf(definition);
  if (address && (holdsCredential(address) || new URL(address).username !== '')) return 'its URL';
  if (definition.key_alias && CREDENTIAL_SHAPE.test(definition.key_alias)) return 'key_alias';
  if (definition.auth && CREDENTIAL_SHAPE.test(definition.auth.key_alias)) return 'auth.key_alias';
  if (
    definition.args?.some(
      (arg) => holdsCredential(arg) || (arg.startsWith('--') && CREDENTIAL_NAME.test(arg.split('=')[0] as string)),
    )
  )
    return 'args';
  const variable = Object.entries(definition.env ?? {}).find(
    ([name, value]) => typeof value === 'string' && (CREDENTIAL_NAME.test(name) || holdsCredential(value)),
  );
  return variable && `env.${variable[0]}`;
}

/** A skill's body is `{files}` for a folder, the text of a SKILL.md, or else a step skill. */
function skillSource(body: Json, name: string): SkillSource {
  const folder = typeof body === 'string' ? { files: { 'SKILL.md': body } } : body;
  const source: SkillSource =
    isJsonObject(folder) && 'files' in folder
      ? { kind: 'folder', ...parseOrRefuse(skillFolderSchema, folder, `skills/${name}`) }
      : { kind: 'steps', definition: body };
  parseSkill(source, name);
  return source;
}

/** A body as it is stored. */
export function parseDefinition({ kind, name, body }: ChangeItem): Json {
  if (kind === 'settings' && name !== 'defaults')
    throw new GearboxError('not_found', 'The only settings are "defaults".');
  if (kind === 'skills') return skillSource(body, name) as Json;
  const definition = parseOrRefuse(DEFINITION_SCHEMAS[kind], body, `${kind}/${name}`) as Json;
  const place = kind === 'providers' || kind === 'mcp-servers' ? literalCredential(definition as object) : undefined;
  if (place)
    throw new GearboxError(
      'invalid_request',
      `${kind}/${name} has a credential in ${place}. Store it as a secret, and name it by "key_alias".`,
    );
  return definition;
}

/** A stored body as users write it. */
export function writtenForm(kind: string, stored: Json): Json {
  if (kind !== 'skills' || stored === null) return stored;
  const source = stored as SkillSource;
  return source.kind === 'folder' ? { files: source.files } : (source.definition as Json);
}

/** Refuses what only the operator may register. */
export async function checkUntrusted(kind: string, name: string, stored: Json, outbound: Outbound): Promise<void> {
  if (stored === null || (kind !== 'providers' && kind !== 'mcp-servers')) return;
  const definition = stored as Partial<ProviderDefinition & McpServerDefinition>;
  if (definition.transport === 'stdio')
    throw new GearboxError('forbidden', `${kind}/${name} starts a process, which only the operator may register.`);
  const address = addressOf(definition);
  if (!address) return;
  await outbound.check(address).catch((error: Error) => {
    throw new GearboxError('forbidden', `${kind}/${name}: ${error.message}`);
  });
}
