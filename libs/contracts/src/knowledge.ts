import { z } from 'zod';

export const knowledgeBaseSchema = z.strictObject({
  embedding_model: z.string().optional(),
  rerank_model: z.string().optional(),
  caption_model: z.string().optional(),
  chunk_tokens: z.number().int().min(32).max(8192).optional(),
  overlap_tokens: z.number().int().nonnegative().optional(),
});
export type KnowledgeBaseDefinition = z.infer<typeof knowledgeBaseSchema>;

export const hitSchema = z.object({
  /** The passage's number in its run, by which an answer cites it. The engine assigns it when a search commits. */
  n: z.number().optional(),
  knowledge_base: z.string(),
  document_id: z.string(),
  chunk_id: z.string(),
  title: z.string(),
  heading: z.string(),
  text: z.string(),
  url: z.string().nullable(),
  page: z.number().nullable(),
  score: z.number(),
});
export type Hit = z.infer<typeof hitSchema>;

export const citationSchema = hitSchema.omit({ heading: true, score: true }).required({ n: true });
export type Citation = z.infer<typeof citationSchema>;

export interface SearchInput {
  knowledge_bases: string[];
  query: string;
  top_k: number;
}

export interface KnowledgeJobs {
  search: { input: SearchInput; output: Hit[] };
}
export const KNOWLEDGE_JOB_POOLS = { search: 'retrieve' } as const;
