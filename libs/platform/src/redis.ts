import { GearboxError, type Tenant } from '@gearbox/contracts';
import { Redis, type RedisOptions } from 'ioredis';
import type { Log } from './log';

const CONNECT_TIMEOUT_MS = 10_000;

/** A tenant's keys start with this. All of a workspace's share one hash tag. */
export function tenantPrefix(tenant: Tenant): string {
  return `gb:{${tenant.replace('/', '}:')}:`;
}

/**
 * Resolves once Redis answers, then reconnects for ever. Commands wait through an outage and unanswered ones are sent
 * again, so each must be safe to run twice.
 */
export async function connectRedis(url: string, log: Log, options: RedisOptions = {}): Promise<Redis> {
  const redis = new Redis(url, {
    maxRetriesPerRequest: null,
    retryStrategy: (tries) => Math.min(tries * 100, 500),
    ...options,
  });
  let lastError: Error | undefined;
  redis.on('error', (error: Error) => (lastError = error));
  await new Promise<void>((resolve, reject) => {
    const timer = setTimeout(() => {
      redis.disconnect();
      const { host } = new URL(url);
      reject(
        new GearboxError(
          'unavailable',
          `Cannot reach Redis at ${host} (REDIS_URL): ${lastError?.message ?? 'no answer'}`,
        ),
      );
    }, CONNECT_TIMEOUT_MS);
    redis.once('ready', () => {
      clearTimeout(timer);
      resolve();
    });
  });
  let isUp = true;
  redis.on('reconnecting', () => {
    if (isUp) log.warn('lost the connection to Redis; reconnecting');
    isUp = false;
  });
  redis.on('ready', () => (isUp = true));
  return redis;
}
