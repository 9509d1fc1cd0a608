import { GearboxError, type Tenant } from '@gearbox/contracts';
import { Cluster, Command, Redis, type RedisOptions } from 'ioredis';
import type { Log } from './log';
import { clusterOptions, redisOptions } from './redis-options';
import type { Settings } from './settings';

const CONNECT_TIMEOUT_MS = 10_000;
const LOADING_POLL_MS = CONNECT_TIMEOUT_MS / 3;
export const SLOT_COUNT = 16_384;

export type RedisClient = Redis | Cluster;

/** A tenant's keys start with this. All of a workspace's share one hash tag. */
export function tenantPrefix(tenant: Tenant): string {
  const slash = tenant.indexOf('/');
  return `gb:{${tenant.slice(0, slash)}}:${tenant.slice(slash + 1)}:`;
}

/** On a cluster, only keys of one slot can change together. */
export const slotOf = (key: string): number => new Command('get', [key]).getSlot() as number;

export const isRedisFull = (error: unknown): boolean =>
  (error as Error).name === 'ReplyError' && (error as Error).message.includes('OOM command not allowed');

export type RedisInfo = Record<string, string>;

export async function readInfo(redis: Redis, section: string): Promise<RedisInfo> {
  const lines = (await redis.info(section)).matchAll(/^(\w+):(.*)$/gm);
  return Object.fromEntries([...lines].map(([, name, value]) => [name, value])) as RedisInfo;
}

/** A cluster of one node does not know its own address, and names none. It is the one by which it was reached. */
const seedHosts = new Map<number | undefined, string | undefined>();
Command.setReplyTransformer('cluster', (reply: unknown) => {
  for (const [, , node] of Array.isArray(reply) ? (reply as [number, number, [string?, number?]][]) : [])
    if (Array.isArray(node)) node[0] ||= seedHosts.get(node[1]);
  return reply;
});

async function untilReady(redis: RedisClient, place: string, log: Log): Promise<void> {
  let lastError: Error | undefined;
  redis.on('error', (error: Error & { lastNodeError?: Error }) => (lastError = error.lastNodeError ?? error));
  let poll: NodeJS.Timeout | undefined;
  await new Promise<void>((resolve, reject) => {
    const timer = setTimeout(() => {
      redis.disconnect();
      const cause =
        redis instanceof Cluster ? 'it is down, or has not been created. See CLUSTER INFO.' : 'it is not ready';
      reject(new GearboxError('unavailable', `Cannot reach ${place}: ${lastError?.message ?? cause}`));
    }, CONNECT_TIMEOUT_MS);
    // After a restart, Redis may take minutes to read its log.
    const extendIfLoading = ({ loading, loading_loaded_perc: percent }: RedisInfo): void => {
      if (loading !== '1') return;
      timer.refresh();
      log.warn({ percent: Number(percent) }, 'Redis is loading its data; waiting for it');
    };
    poll = setInterval(() => {
      for (const node of redis instanceof Cluster ? redis.nodes('master') : [redis])
        readInfo(node, 'persistence').then(extendIfLoading, () => {});
    }, LOADING_POLL_MS);
    redis.once('ready', () => {
      clearTimeout(timer);
      resolve();
    });
  }).finally(() => clearInterval(poll));
  let isUp = true;
  redis.on('reconnecting', () => {
    if (isUp) log.warn('lost the connection to Redis; reconnecting');
    isUp = false;
  });
  redis.on('ready', () => (isUp = true));
}

/**
 * Resolves once Redis answers, then reconnects for ever. Commands wait through an outage and unanswered ones are sent
 * again, so each must be safe to run twice. If the address is a node of a cluster, it gives a client of the cluster.
 */
export async function connectRedis(
  settings: Settings,
  log: Log,
  name = 'REDIS_URL',
  more: RedisOptions = {},
): Promise<RedisClient> {
  const redis = new Redis(settings.REDIS_URL, { ...redisOptions(settings), ...more });
  const { host } = new URL(settings.REDIS_URL);
  const place = settings.REDIS_SENTINELS ? `"${host}" (${name}) through REDIS_SENTINELS` : `at ${host} (${name})`;
  await untilReady(redis, `Redis ${place}`, log);
  if ((await readInfo(redis, 'cluster')).cluster_enabled !== '1') return redis;

  redis.disconnect();
  const { host: seed, port, db } = redis.options;
  if (db) throw new GearboxError('unavailable', `A Redis Cluster has only database 0. Take "/${db}" off ${name}.`);
  seedHosts.set(port, seed);
  const cluster = new Cluster([{ host: seed, port }], clusterOptions(redis.options));
  await untilReady(cluster, `the Redis Cluster ${place}`, log);
  if (Object.keys(cluster.slots).length === SLOT_COUNT) return cluster;
  cluster.disconnect();
  throw new GearboxError('unavailable', `The Redis Cluster ${place} has slots that no node serves.`);
}
