import {
  httpUrlSchema,
  type ModelDefinition,
  parseOrRefuse,
  PROTOCOLS,
  type ProviderDefinition,
  type Registered,
  VENDORS,
} from '@gearbox/contracts';
import type { Settings } from '@gearbox/platform';

/** Starts the alias of a key that is in the process's environment. No alias that a user can write starts with it. */
export const ENVIRONMENT_ALIAS = '$';

export interface EnvironmentModels {
  providers: Registered<ProviderDefinition>[];
  chat?: string;
  embedding?: string;
}

function providerFor(
  setting: string,
  name: string,
  model: Omit<ModelDefinition, 'name'>,
): Registered<ProviderDefinition> {
  const [provider] = PROTOCOLS.flatMap((protocol) => {
    const { variables } = VENDORS[protocol];
    if (!variables || !setting.startsWith(`${variables.prefix}/`)) return [];
    const { prefix, keys, baseUrl, whenBaseUrlIsSet } = variables;
    const base_url = parseOrRefuse(httpUrlSchema.optional(), process.env[baseUrl]?.trim() || undefined, baseUrl);
    if (whenBaseUrlIsSet === !base_url) return [];
    // A server of one's own may need no key; the vendor's own API does, and its absence should be named.
    const variable = keys.find((key) => process.env[key]) ?? (base_url ? undefined : keys[0]);
    const models = [{ name: setting.slice(prefix.length + 1), ...model }];
    return {
      name,
      version: 0,
      trusted: true,
      protocol,
      base_url,
      key_alias: variable && ENVIRONMENT_ALIAS + variable,
      models,
    };
  });
  // The settings take only prefixes that a vendor has.
  return provider as Registered<ProviderDefinition>;
}

/** GEARBOX_MODEL and GEARBOX_EMBEDDING_MODEL, as providers that every workspace has. */
export function environmentModels({
  GEARBOX_MODEL,
  GEARBOX_MODEL_CONTEXT_TOKENS: context_tokens,
  GEARBOX_EMBEDDING_MODEL,
}: Settings): EnvironmentModels {
  const chat =
    GEARBOX_MODEL === undefined
      ? undefined
      : providerFor(GEARBOX_MODEL, '$GEARBOX_MODEL', { kind: 'chat', context_tokens });
  const embedding =
    GEARBOX_EMBEDDING_MODEL === undefined
      ? undefined
      : providerFor(GEARBOX_EMBEDDING_MODEL, '$GEARBOX_EMBEDDING_MODEL', { kind: 'embedding' });
  return {
    providers: [chat, embedding].filter((provider) => provider !== undefined),
    chat: chat?.models[0]?.name,
    embedding: embedding?.models[0]?.name,
  };
}
