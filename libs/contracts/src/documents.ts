import { z } from 'zod';
import { jsonObjectSchema } from './json';
import { parseJson } from './json-text';
import { metadataSchema } from './metadata';

const OFFICE = 'application/vnd.openxmlformats-officedocument';
const OPEN_DOCUMENT = 'application/vnd.oasis.opendocument';

export const DOCUMENT_FORMATS = {
  pdf: { types: ['application/pdf', 'application/x-pdf'], extensions: ['pdf'] },
  docx: { types: [`${OFFICE}.wordprocessingml.document`], extensions: ['docx', 'docm'] },
  doc: { types: ['application/msword'], extensions: ['doc'] },
  rtf: { types: ['application/rtf', 'text/rtf'], extensions: ['rtf'] },
  workbook: {
    types: [`${OFFICE}.spreadsheetml.sheet`, 'application/vnd.ms-excel', `${OPEN_DOCUMENT}.spreadsheet`],
    extensions: ['xlsx', 'xlsm', 'xlsb', 'xls', 'ods'],
  },
  csv: { types: ['text/csv', 'text/tab-separated-values'], extensions: ['csv', 'tsv'] },
  pptx: { types: [`${OFFICE}.presentationml.presentation`], extensions: ['pptx', 'pptm', 'ppsx'] },
  opendocument: { types: [`${OPEN_DOCUMENT}.text`, `${OPEN_DOCUMENT}.presentation`], extensions: ['odt', 'odp'] },
  epub: { types: ['application/epub+zip'], extensions: ['epub'] },
  email: { types: ['message/rfc822'], extensions: ['eml'] },
  json: { types: ['application/json'], extensions: ['json'] },
  markdown: { types: ['text/markdown', 'text/x-markdown'], extensions: ['md', 'markdown', 'mdx'] },
  html: { types: ['text/html', 'application/xhtml+xml'], extensions: ['html', 'htm', 'xhtml'] },
  text: { types: ['text/plain'], extensions: ['txt', 'text', 'rst'] },
  image: {
    types: ['image/png', 'image/jpeg', 'image/webp', 'image/gif', 'image/bmp'],
    extensions: ['png', 'jpg', 'jpeg', 'webp', 'gif', 'bmp'],
  },
};
export type DocumentFormat = keyof typeof DOCUMENT_FORMATS;

/** What clients send when nobody chose a type, and what Windows calls CSV and RTF files. */
const GENERIC_TYPES = [
  '',
  'text/plain',
  'application/octet-stream',
  'binary/octet-stream',
  'application/x-www-form-urlencoded',
  'application/zip',
  'application/json',
  'application/vnd.ms-excel',
  'application/msword',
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

const metadataTextSchema = z.string().transform((text, context): unknown => {
  try {
    return parseJson(text || '{}');
  } catch {
    context.addIssue({ code: 'custom', message: 'give a JSON object' });
    return z.NEVER;
  }
});

/** A field that is left out keeps its stored value. An empty one clears it. */
export const documentQuerySchema = z.strictObject({
  title: titleSchema.optional(),
  url: linkSchema.optional(),
  groups: z
    .union([z.string(), z.array(z.string())])
    .transform((lists) => [lists].flat().flatMap((list) => list.split(',').filter((group) => group.trim())))
    .pipe(groupsSchema)
    .optional(),
  metadata: metadataTextSchema.pipe(metadataSchema).optional(),
  /** Unlike the others, it belongs to this upload alone. */
  source: z.string().max(200).optional(),
});

export const documentLineSchema = z.strictObject({
  id: z.union(
    [documentIdSchema, z.int().transform(String), z.bigint().transform(String)],
    'give a string of 1 to 512 characters',
  ),
  title: titleSchema.nullish(),
  text: z.string(),
  url: linkSchema.nullish(),
  groups: groupsSchema.nullish(),
  metadata: metadataSchema.nullish(),
});
export type DocumentLine = z.input<typeof documentLineSchema>;

export const documentVersionSchema = z.object({
  version: z.number(),
  title: z.string(),
  url: z.string().nullable(),
  groups: z.array(z.string()),
  metadata: jsonObjectSchema,
  /** What could not be read of it. */
  warnings: z.array(z.string()),
  run_id: z.string(),
  chunks: z.number(),
  /** Of the uploaded file; null for a line of NDJSON. */
  sha256: z.string().nullable(),
  /** Where the uploader said that the file came from. */
  source: z.string().optional(),
  /** The encoding that the uploader named. */
  charset: z.string().optional(),
  updated_at: z.string(),
});
export type KnowledgeDocumentVersion = z.infer<typeof documentVersionSchema>;

export const documentSchema = documentVersionSchema.extend({
  id: z.string(),
  /** Of the latest upload. While that is `indexing` or `failed`, `version` still answers searches. */
  status: z.enum(['ready', 'indexing', 'failed']),
  error: z.string().nullable(),
  /** The version that searches see; null until there is one. */
  version: z.number().nullable(),
});
export type KnowledgeDocument = z.infer<typeof documentSchema>;

/** Where in its document a passage is. */
export const locationSchema = z.object({
  page: z.number().nullable(),
  sheet: z.string().optional(),
  slide: z.number().optional(),
});
export type PassageLocation = z.infer<typeof locationSchema>;

export const chunkSchema = locationSchema.extend({
  id: z.string(),
  text: z.string(),
  heading: z.string(),
  tokens: z.number(),
  /** Paths under the API's root that serve the chunk's pictures. */
  images: z.array(z.string()),
});
export type DocumentChunk = z.infer<typeof chunkSchema>;
