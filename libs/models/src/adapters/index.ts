import type { ProviderDefinition } from '@gearbox/contracts';
import type { ChatAdapter } from './adapter';
import { openAiChat } from './openai-chat';

// Each SDK takes time and memory to load, and most workers never need most of them.
const LOADERS = {
  'openai-responses': async () => (await import('./openai-responses')).openAiResponses,
  anthropic: async () => (await import('./anthropic')).anthropic,
  gemini: async () => (await import('./gemini')).gemini,
};

export function adapterFor(protocol: ProviderDefinition['protocol']): ChatAdapter | Promise<ChatAdapter> {
  return protocol === 'openai' ? openAiChat : LOADERS[protocol]();
}
