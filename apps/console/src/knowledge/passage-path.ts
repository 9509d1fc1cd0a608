import type { Hit } from '@gearbox/sdk';

export function passagePath({
  knowledge_base,
  document_id,
  chunk_id,
}: Pick<Hit, 'knowledge_base' | 'document_id' | 'chunk_id'>): string {
  return `/knowledge/${knowledge_base}?${new URLSearchParams({ document: document_id, chunk: chunk_id }).toString()}`;
}
