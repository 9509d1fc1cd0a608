import type { ProviderDefinition, Registered } from '@gearbox/contracts';
import type { Settings } from '@gearbox/platform';

/** Starts the alias of a key that is in the process's environment. No alias that a user can write starts with it. */
export const ENVIRONMENT_ALIAS = '$';

const VENDORS = {
  openai: { keys: ['OPENAI_API_KEY'], baseUrl: 'OPENAI_BASE_URL' },
  anthropic: { keys: ['ANTHROPIC_API_KEY'], baseUrl: 'ANTHROPIC_BASE_URL' },
  gemini: { keys: ['GEMINI_API_KEY', 'GOOGLE_API_KEY'], baseUrl: 'GOOGLE_GEMINI_BASE_URL' },
} as const;

export interface EnvironmentModels {
  providers: Registered<ProviderDefinition>[];
  chat?: string;
  embedding?: string;
}

function providerFor(setting: string, name: string, kind: 'chat' | 'embedding'): Registered<ProviderDefinition> {
  const vendor = setting.slice(0, setting.indexOf('/')) as keyof typeof VENDORS;
  const { keys, baseUrl } = VENDORS[vendor];
  const base_url = process.env[baseUrl] || undefined;
  // A server of one's own may need no key; the vendor's own API does, and its absence should be named.
  const variable = keys.find((key) => process.env[key]) ?? (base_url ? undefined : keys[0]);
  return {
    name,
    version: 0,
    trusted: true,
    protocol: vendor === 'openai' && !base_url ? 'openai-responses' : vendor,
    base_url,
    key_alias: variable && ENVIRONMENT_ALIAS + variable,
    models: [{ name: setting.slice(vendor.length + 1), kind }],
  };
}

/** GEARBOX_MODEL and GEARBOX_EMBEDDING_MODEL, as providers that every workspace has. */
export function environmentModels({ GEARBOX_MODEL, GEARBOX_EMBEDDING_MODEL }: Settings): EnvironmentModels {
  const chat = GEARBOX_MODEL === undefined ? undefined : providerFor(GEARBOX_MODEL, '$GEARBOX_MODEL', 'chat');
  const embedding =
    GEARBOX_EMBEDDING_MODEL === undefined
      ? undefined
      : providerFor(GEARBOX_EMBEDDING_MODEL, '$GEARBOX_EMBEDDING_MODEL', 'embedding');
  return {
    providers: [chat, embedding].filter((provider) => provider !== undefined),
    chat: chat?.models[0]?.name,
    embedding: embedding?.models[0]?.name,
  };
}
