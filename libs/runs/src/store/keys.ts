import { TRIGGERS_PREFIX } from '@gearbox/catalog';
import { parseJson, stringifyJson, type Tenant, triggerOfKey } from '@gearbox/contracts';
import { tenantPrefix } from '@gearbox/platform';
import { hash } from 'node:crypto';

/** BullMQ's prefix. The Lua scripts spell it too. */
export const QUEUE_PREFIX = 'gb:queue';
/** The bytes that each workspace's runs hold in Redis. The commit script keeps it. */
export const MEMORY_KEY = 'gb:memory';
/** Carries prefixes of the ids of jobs that must stop. */
export const ABORT_CHANNEL = 'gb:abort';
/** Carries the key of a run whose live events a client lacks. */
export const CATCH_UP_CHANNEL = 'gb:catch-up';
/** Carries the name of a pool that has work, to one worker. */
export const wakeChannel = (owner: string): string => `gb:wake:${owner}`;

export const RUN_ID_LENGTH = 32;

export interface RunAddress {
  tenant: Tenant;
  id: string;
}

export const digest = (text: string): string => hash('sha256', text, 'base64url');

const DAY_MS = 24 * 3600 * 1000;
let lastDay = { number: NaN, name: '' };

/** Writing a date is slow, and nearly every call is about today. */
export function dayOf(time: number): string {
  const number = Math.floor(time / DAY_MS);
  if (number !== lastDay.number) lastDay = { number, name: new Date(time).toISOString().slice(0, 10) };
  return lastDay.name;
}

/** Those that a commit touches are found after their partition's prefix. */
export const keys = {
  /** queues.lua spells it too. */
  run: ({ tenant, id }: RunAddress): string => `${tenantPrefix(tenant)}run:${id}`,
  events: (run: RunAddress): string => `${keys.run(run)}:events`,
  /** The run's own, or that of the inner app at `path`. */
  runLedger: (run: RunAddress, path = ''): string => `${keys.run(run)}:budget${path && `:${path}`}`,
  keyLedger: (tenant: Tenant, key: string, day: string): string => `${tenantPrefix(tenant)}budget:${key}:${day}`,
  allRuns: (tenant: Tenant): string => `${tenantPrefix(tenant)}runs`,
  /** The few runs that have not succeeded, so that filtering for them need not read the many that have. */
  unsuccessfulRuns: (tenant: Tenant): string => `${tenantPrefix(tenant)}runs:unsuccessful`,
  /** The runs in Redis that have feedback. */
  scoredRuns: (tenant: Tenant): string => `${tenantPrefix(tenant)}runs:scored`,
  /** The runs that have a user, by that user. */
  userRuns: (tenant: Tenant): string => `${tenantPrefix(tenant)}runs:users`,
  approvals: (tenant: Tenant): string => `${tenantPrefix(tenant)}approvals`,
  /** The runs that continued a caller's trace. Any other run's trace id is its own id. */
  trace: (tenant: Tenant, traceId: string): string => `${tenantPrefix(tenant)}trace:${traceId}`,
  usage: (tenant: Tenant, day: string): string => `${tenantPrefix(tenant)}usage:${day}`,
  usageDays: (tenant: Tenant): string => `${tenantPrefix(tenant)}usage`,
  appFigures: (tenant: Tenant, app: string): string => `${tenantPrefix(tenant)}figures:${app}`,
  trigger: (tenant: Tenant, name: string): string => `${TRIGGERS_PREFIX}progress:${tenant}:${name}`,
  firings: (tenant: Tenant, name: string): string => `${TRIGGERS_PREFIX}firings:${tenant}:${name}`,
  /** The queue of a conversation that has runs under way. */
  conversation: (id: string): string => id,
  newTurns: (conversationId: string): string => `${conversationId}:turns`,
  /** For a while after a run has left Redis again: how many commits it had had. */
  departure: (run: RunAddress): string => `${keys.run(run)}:left`,
};

/** Stands for a user where a key's id does. */
export const userKey = (user: string): string => `user-${digest(user)}`;

export interface ConversationAddress {
  tenant: Tenant;
  key: string;
  conversation?: string;
  user?: string;
  app?: string;
}

/** A conversation is its user's with one app, or else its key's. */
export const conversationId = ({ tenant, key, conversation = '', user, app = '' }: ConversationAddress): string =>
  `${tenantPrefix(tenant)}conversation:${user === undefined ? key : `${userKey(user)}:${digest(app)}`}:${digest(conversation)}`;

/** The key of a run that has a turn in this conversation. Both begin with their tenant's prefix. */
export const runKeyIn = (conversation: string, runId: string): string =>
  `${conversation.slice(0, conversation.lastIndexOf('conversation:'))}run:${runId}`;

/** The inverse of `keys.run`. */
export function runAt(key: string): RunAddress {
  const [, workspace, environment, id = ''] = /^gb:\{(.+)\}:(.+):run:(\w+)$/.exec(key) ?? [];
  return { tenant: `${workspace}/${environment}`, id };
}

/** Counts how often conversations have fallen idle. They share its fields, so that an idle one keeps nothing. */
export const IDLINGS_KEY = 'gb:idlings';
export const idlingField = (conversation: string): string => hash('sha1', conversation, 'hex').slice(0, 3);

/** Small hashes take a third of the memory of a key each, so a tenant's idempotency keys share this many. */
const IDEMPOTENCY_BUCKETS = 16_384;

export function idempotencySlot(tenant: Tenant, keyId: string, nameDigest: string): { key: string; field: string } {
  const bytes = hash('sha256', `${keyId} ${nameDigest}`, 'buffer');
  return {
    key: `${tenantPrefix(tenant)}${triggerOfKey(keyId) ? 'firing-claims' : 'claims'}:${bytes.readUInt16BE() % IDEMPOTENCY_BUCKETS}`,
    field: bytes.toString('base64url', 2, 17),
  };
}

/** A run's id, and enough of the request's fingerprint to tell another request from it. */
export const idempotencyClaim = (runId: string, fingerprint: string): string =>
  runId + digest(fingerprint).slice(0, 12);

export const IDEMPOTENCY_MS = 24 * 3600 * 1000;
/** Senders of webhooks try again for three days. */
export const idempotencyMsOf = (keyId: string): number => IDEMPOTENCY_MS * (triggerOfKey(keyId) ? 4 : 1);

/** A run's id starts with its time, so ids sort by age. */
export const timeOfRun = (id: string): number => parseInt(id.slice(0, 12), 16);
export const timePrefix = (time: number): string => Math.max(0, time).toString(16).padStart(12, '0');

export const blobFolder = (runId: string): string => `runs/${runId.slice(-2)}/${runId}`;

/** The epoch is the job's generation: a retry of the run makes new jobs. */
export const jobId = (runId: string, epoch: number, path = ''): string => `${runId}-${epoch}-${path}`;

/** Sorted sets of timers. Work that may be slow has sets of its own, so that it cannot hold up the rest. */
export const TIMER_SETS = {
  timers: 'gb:timers',
  moves: 'gb:moves',
  webhooks: 'gb:webhooks',
  turns: 'gb:turns',
  archive: 'gb:finished',
} as const;
export type TimerSet = keyof typeof TIMER_SETS;

const SET_OF_TIMER = {
  deadline: 'timers',
  timeout: 'timers',
  wake: 'timers',
  move: 'moves',
  turn: 'turns',
  audit: 'timers',
  webhook: 'webhooks',
  archive: 'archive',
} satisfies Record<string, TimerSet>;

/** Something that is to be done for a run at a later time. */
export interface Timer extends RunAddress {
  kind: keyof typeof SET_OF_TIMER;
  /** Tells a run's timers of one kind apart. For most it is a task's path. */
  subject: string;
}

export const timerKey = ({ kind }: Pick<Timer, 'kind'>): string => TIMER_SETS[SET_OF_TIMER[kind]];
export const timerMember = ({ kind, tenant, id, subject }: Timer): string => stringifyJson([kind, tenant, id, subject]);

export function parseTimer(member: string): Timer {
  const [kind, tenant, id, subject] = parseJson(member) as [Timer['kind'], Tenant, string, string];
  return { kind, tenant, id, subject };
}
