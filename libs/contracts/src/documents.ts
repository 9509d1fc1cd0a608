import { z } from 'zod';

export const DOCUMENT_FORMATS = {
  pdf: { types: ['application/pdf', 'application/x-pdf'], extensions: ['pdf'] },
  docx: { types: ['application/vnd.openxmlformats-officedocument.wordprocessingml.document'], extensions: ['docx'] },
  markdown: { types: ['text/markdown', 'text/x-markdown'], extensions: ['md', 'markdown', 'mdx'] },
  html: { types: ['text/html', 'application/xhtml+xml'], extensions: ['html', 'htm', 'xhtml'] },
  text: {
    types: ['text/plain', 'text/csv', 'text/tab-separated-values'],
    extensions: ['txt', 'text', 'rst', 'csv', 'tsv'],
  },
  image: {
    types: ['image/png', 'image/jpeg', 'image/webp', 'image/gif', 'image/bmp'],
    extensions: ['png', 'jpg', 'jpeg', 'webp', 'gif', 'bmp'],
  },
};
export type DocumentFormat = keyof typeof DOCUMENT_FORMATS;

/** What clients send when nobody chose a type. */
const GENERIC_TYPES = [
  '',
  'text/plain',
  'application/octet-stream',
  'binary/octet-stream',
  'application/x-www-form-urlencoded',
  'application/zip',
];

/** The format that a `Content-Type` names or, where that is generic, the id's extension. */
export function documentFormatOf(id: string, contentType = ''): DocumentFormat | undefined {
  const type = contentType.replace(/;.*/s, '').trim().toLowerCase();
  const extension = /\.(\w+)$/.exec(id)?.[1]?.toLowerCase() ?? '';
  const find = (list: 'types' | 'extensions', name: string): DocumentFormat | undefined =>
    (Object.keys(DOCUMENT_FORMATS) as DocumentFormat[]).find((format) => DOCUMENT_FORMATS[format][list].includes(name));
  return (GENERIC_TYPES.includes(type) ? find('extensions', extension) : undefined) ?? find('types', type);
}

export const documentIdSchema = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}]{1,512}$/u, 'use 1 to 512 characters, none of them a control character')
  // No URL can name these, so such a document could never be read or deleted.
  .refine((id) => id !== '.' && id !== '..', '"." and ".." cannot be ids');

const titleSchema = z.string().max(2000);
// Links are shown to readers, so they must not run anything when clicked.
const linkSchema = z
  .string()
  .max(4000)
  .refine((link) => !/^(javascript|data|vbscript):$/.test(URL.parse(link)?.protocol ?? ''), 'give a link to a page');
const groupsSchema = z.array(z.string().trim().min(1).max(200)).max(100);

export const documentQuerySchema = z.strictObject({
  title: titleSchema.optional(),
  url: linkSchema.optional(),
  groups: z
    .union([z.string(), z.array(z.string())])
    .transform((lists) => [lists].flat().flatMap((list) => list.split(',').filter((group) => group.trim())))
    .pipe(groupsSchema)
    .optional(),
});

export const documentLineSchema = z.strictObject({
  id: z.union([documentIdSchema, z.int().transform(String)], 'give a string of 1 to 512 characters'),
  title: titleSchema.nullish(),
  text: z.string(),
  url: linkSchema.nullish(),
  groups: groupsSchema.nullish(),
});
export type DocumentLine = z.input<typeof documentLineSchema>;

export const documentSchema = z.object({
  id: z.string(),
  title: z.string(),
  url: z.string().nullable(),
  groups: z.array(z.string()),
  /** Of the latest upload. While that is `indexing` or `failed`, `version` still answers searches. */
  status: z.enum(['ready', 'indexing', 'failed']),
  error: z.string().nullable(),
  run_id: z.string(),
  /** The version that searches see; null until there is one. */
  version: z.number().nullable(),
  chunks: z.number(),
  /** Of the uploaded file; null for a line of NDJSON. */
  sha256: z.string().nullable(),
  updated_at: z.string(),
});
export type KnowledgeDocument = z.infer<typeof documentSchema>;

export const chunkSchema = z.object({
  id: z.string(),
  text: z.string(),
  heading: z.string(),
  page: z.number().nullable(),
  tokens: z.number(),
  /** Paths under the API's root that serve the chunk's pictures. */
  images: z.array(z.string()),
});
export type DocumentChunk = z.infer<typeof chunkSchema>;

const indexSchema = z.object({ store: z.enum(['sqlite', 'qdrant']), embedding_model: z.string().nullable() });

export const indexStatusSchema = indexSchema.extend({
  /** The index being built beside the live one, and the run that builds it. */
  rebuild: indexSchema.extend({ run_id: z.string().nullable() }).nullable(),
});
export type IndexStatus = z.infer<typeof indexStatusSchema>;
