import type { Tenant } from '@gearbox/contracts';
import { tenantPrefix } from '@gearbox/platform';
import { hash } from 'node:crypto';

/** BullMQ's prefix. The Lua scripts spell it too. */
export const QUEUE_PREFIX = 'gb:queue';
/** Whatever is owed at a later time: deadlines, wake-ups, expiry. */
export const TIMERS = 'gb:timers';
/** Apart from the timers, so that slow receivers cannot hold those up. */
export const WEBHOOKS = 'gb:webhooks';
/** Runs that have ended and are still in Redis, by when they ended. */
export const FINISHED = 'gb:finished';
/** Carries prefixes of the ids of jobs that must stop. */
export const ABORT_CHANNEL = 'gb:abort';

export interface RunAddress {
  tenant: Tenant;
  id: string;
}

const digest = (text: string): string => hash('sha256', text, 'base64url');
export const dayOf = (time: number): string => new Date(time).toISOString().slice(0, 10);

export const keys = {
  run: ({ tenant, id }: RunAddress): string => `${tenantPrefix(tenant)}run:${id}`,
  events: (run: RunAddress): string => `${keys.run(run)}:events`,
  runLedger: (run: RunAddress): string => `${keys.run(run)}:budget`,
  keyLedger: (tenant: Tenant, key: string, day: string): string => `${tenantPrefix(tenant)}budget:${key}:${day}`,
  allRuns: (tenant: Tenant): string => `${tenantPrefix(tenant)}runs`,
  /** The few runs that have not succeeded, so that filtering for them need not read the many that have. */
  unsuccessfulRuns: (tenant: Tenant): string => `${tenantPrefix(tenant)}runs:unsuccessful`,
  approvals: (tenant: Tenant): string => `${tenantPrefix(tenant)}approvals`,
  /** The runs that continued a caller's trace. Any other run's trace id is its own id. */
  trace: (tenant: Tenant, traceId: string): string => `${tenantPrefix(tenant)}trace:${traceId}`,
  usage: (tenant: Tenant, day: string): string => `${tenantPrefix(tenant)}usage:${day}`,
  usageDays: (tenant: Tenant): string => `${tenantPrefix(tenant)}usage`,
  appFigures: (tenant: Tenant, app: string): string => `${tenantPrefix(tenant)}figures:${app}`,
  conversation: (tenant: Tenant, key: string, name: string): string =>
    `${tenantPrefix(tenant)}conversation:${key}:${digest(name)}`,
  idempotency: (tenant: Tenant, key: string, name: string): string =>
    `${tenantPrefix(tenant)}idempotency:${key}:${digest(name)}`,
};

export const blobFolder = (runId: string): string => `runs/${runId.slice(-2)}/${runId}`;

/** The epoch is the job's generation: a retry of the run makes new jobs. */
export const jobId = (runId: string, epoch: number, path = ''): string => `${runId}-${epoch}-${path}`;

export type TimerKind = 'deadline' | 'timeout' | 'wake' | 'webhook' | 'expire' | 'archive';
export type Timer = [kind: TimerKind, tenant: Tenant, id: string, path: string];
export const timer = (kind: TimerKind, { tenant, id }: RunAddress, path = ''): string =>
  JSON.stringify([kind, tenant, id, path]);
