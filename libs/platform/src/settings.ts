import { httpUrlSchema, MODEL_PREFIXES, parseOrRefuse, POOLS } from '@gearbox/contracts';
import ipaddr from 'ipaddr.js';
import { isIP } from 'node:net';
import { resolve } from 'node:path';
import { z } from 'zod';

const port = z.coerce.number().int().min(0).max(65_535);
const count = z.coerce.number().int().positive();
const seconds = z.coerce.number().positive();
const list = z.string().transform((text) =>
  text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean),
);
const model = z
  .string()
  .regex(
    new RegExp(`^(${MODEL_PREFIXES.join('|')})/.`),
    `write ${MODEL_PREFIXES.map((prefix) => `${prefix}/NAME`).join(' or ')}`,
  );
const hostAndPort = z.string().refine((text) => URL.parse(`redis://${text}`)?.host === text, 'write HOST:PORT');
const urlLike = (pattern: RegExp, form: string): z.ZodString =>
  z.string().refine((text) => pattern.test(text) && URL.canParse(text), `write ${form}`);
const listOf = (isEntry: (text: string) => boolean, form: string): z.ZodType<string[]> =>
  list.pipe(z.array(z.string().refine(isEntry, `write ${form}, separated by commas`)));
const isHost = (text: string): boolean => isIP(text) !== 0 || /^[\w.-]+$/.test(text);
const isAllowedHost = (text: string): boolean =>
  ipaddr.isValidCIDR(text) || isHost(text) || isHost(text.replace(/:\d+$/, ''));
// Fastify refuses a range that holds every address.
const isProxy = (text: string): boolean =>
  ['loopback', 'linklocal', 'uniquelocal'].includes(text) || isIP(text.replace(/\/[1-9][\d.]*$/, '')) !== 0;

/** They lead to what is stored, which any other spelling would lose. */
const TAKEN_AS_THEY_ARE = ['GEARBOX_DATA_DIR', 'GEARBOX_MASTER_KEY', 'GEARBOX_PREVIOUS_MASTER_KEY'];

export const settingsSchema = z.object({
  GEARBOX_HOST: z.string().refine(isHost, 'write an address with no port, such as 0.0.0.0').default('127.0.0.1'),
  GEARBOX_PORT: port.default(8080),
  GEARBOX_PUBLIC_URL: urlLike(/^https?:\/\/[^?#]+$/, 'https://HOST')
    .transform((url) => url.replace(/\/+$/, ''))
    .optional(),
  GEARBOX_WORKER_PORT: port.optional(),
  GEARBOX_DATA_DIR: z
    .string()
    .default('.gearbox')
    .transform((folder) => resolve(folder)),
  GEARBOX_ADMIN_KEY: z.string().optional(),
  GEARBOX_MASTER_KEY: z.string().optional(),
  GEARBOX_PREVIOUS_MASTER_KEY: z.string().optional(),
  GEARBOX_ALLOW_HOSTS: listOf(isAllowedHost, 'HOST, HOST:PORT or CIDR ranges').default([]),
  GEARBOX_TRUSTED_PROXIES: listOf(isProxy, 'addresses, CIDR ranges or uniquelocal').default([]),
  GEARBOX_BLOB_URL: urlLike(
    /^(s3:\/\/[^/:@?]+(\/[^?]*)?$|file:\/\/\/)/,
    's3://BUCKET/PREFIX or file:///FOLDER',
  ).optional(),
  GEARBOX_MODEL: model.optional(),
  GEARBOX_MODEL_CONTEXT_TOKENS: count.optional(),
  GEARBOX_EMBEDDING_MODEL: model.optional(),
  GEARBOX_POOLS: list.pipe(z.array(z.enum(POOLS)).min(1)).optional(),
  GEARBOX_LLM_CONCURRENCY: count.default(512),
  GEARBOX_TOOL_CONCURRENCY: count.default(128),
  GEARBOX_INGEST_CONCURRENCY: count.default(4),
  GEARBOX_RETRIEVE_CONCURRENCY: count.default(32),
  GEARBOX_EMBED_SECONDS: seconds.max(600).default(75),
  GEARBOX_PARSE_MEMORY_MB: count.min(256).default(900),
  GEARBOX_PARSE_SECONDS: seconds.max(600).default(300),
  GEARBOX_USER_FILES_MB: count.default(200),
  GEARBOX_KEY_FILES_MB: count.default(10_240),
  GEARBOX_DRAIN_SECONDS: seconds.default(25),
  GEARBOX_ARCHIVE_AFTER_SECONDS: seconds.default(600),
  GEARBOX_RETENTION_SECONDS: seconds.default(7 * 24 * 3600),
  GEARBOX_CONVERSATION_RETENTION_SECONDS: seconds.default(90 * 24 * 3600),
  GEARBOX_TRACE_CONTENT: z.stringbool().default(false),
  GEARBOX_LOG_LEVEL: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
  REDIS_URL: urlLike(
    /^rediss?:\/\/([^%]|%[\da-fA-F]{2})+$/,
    'redis://HOST or rediss://HOST, with any password percent-encoded',
  ).default('redis://127.0.0.1:6379'),
  REDIS_SENTINELS: list.pipe(z.array(hostAndPort).min(1)).optional(),
  REDIS_SENTINEL_PASSWORD: z.string().optional(),
  REDIS_REPLICA_WAIT_SECONDS: seconds.default(10),
  REDIS_TLS_CA_FILE: z.string().optional(),
  REDIS_TLS_CERT_FILE: z.string().optional(),
  REDIS_TLS_KEY_FILE: z.string().optional(),
  HTTPS_PROXY: z
    .string()
    .transform((text) => (text.includes('://') ? text : `http://${text}`))
    .pipe(urlLike(/^(https?|socks5?):/i, 'http://HOST:PORT'))
    .optional(),
  NO_PROXY: z.string().default(''),
  DATABASE_URL: urlLike(
    /^(postgres(ql)?:\/\/|file:\/\/\/)./,
    'postgres://USER:PASSWORD@HOST/DATABASE or file:///FILE',
  ).optional(),
  QDRANT_URL: httpUrlSchema.optional(),
  QDRANT_API_KEY: z.string().optional(),
  AWS_REGION: z.string().default('us-east-1'),
  AWS_ENDPOINT_URL: z.string().optional(),
  AWS_ENDPOINT_URL_S3: z.string().optional(),
});

export type Settings = z.infer<typeof settingsSchema>;

export function readSettings(environment: NodeJS.ProcessEnv = process.env): Settings {
  const { https_proxy, no_proxy } = environment;
  const given = Object.entries({ HTTPS_PROXY: https_proxy, NO_PROXY: no_proxy })
    .concat(Object.entries(environment))
    // A file saved with CRLF, or a secret made with `echo`, leaves a line break at the end.
    .map(([name, value = '']) => [name, TAKEN_AS_THEY_ARE.includes(name) ? value : value.trim()] as const)
    // Compose and Kubernetes pass an unset variable as an empty one.
    .filter(([, value]) => value !== '');
  return parseOrRefuse(settingsSchema, Object.fromEntries(given), 'A setting');
}
