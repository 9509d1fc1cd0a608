import { GearboxError } from '@gearbox/contracts';
import type { ClusterOptions, RedisOptions } from 'ioredis';
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import type { Settings } from './settings';
import { STORED_FORMAT } from './stored-format';

const SENTINEL_PORT = 26379;
const SENTINEL_TIMEOUT_MS = 2000;
/** Well above the longest blocking read. A host that has vanished would otherwise hold a connection for minutes. */
const SILENCE_MS = 20_000;
/** Left alone, ioredis sleeps for up to ten seconds before it asks again whether Redis has loaded its data. */
const LOADING_RETRY_MS = 500;
const RECONNECT_AND_RESEND = 2;
const SLOTS_REFRESH_MS = 5000;
const FAILOVER_POLL_MS = 250;

export const reconnectDelay = (tries: number): number => Math.min(tries * 100, 500);

const TLS_FILES = { ca: 'REDIS_TLS_CA_FILE', cert: 'REDIS_TLS_CERT_FILE', key: 'REDIS_TLS_KEY_FILE' } as const;

const withoutBrackets = (host: string): string => host.replace(/^\[|\]$/g, '');

/** Shows in CLIENT LIST, where a process that starts learns of the running ones. */
const connectionName = ({ QDRANT_URL }: Settings): string =>
  `gearbox-on-${QDRANT_URL ? 'qdrant' : 'sqlite'}-format-${STORED_FORMAT}`;

function tlsOptions(settings: Settings): ConnectionOptions | undefined {
  const isEncrypted = settings.REDIS_URL.startsWith('rediss:');
  const options: ConnectionOptions = {};
  for (const [option, name] of Object.entries(TLS_FILES)) {
    const file = settings[name];
    if (file === undefined) continue;
    if (!isEncrypted) throw new GearboxError('unavailable', `${name} is set, so REDIS_URL must begin with rediss://.`);
    try {
      options[option as keyof typeof TLS_FILES] = readFileSync(file);
    } catch (error) {
      throw new GearboxError('unavailable', `Cannot read ${name}: ${(error as Error).message}`);
    }
  }
  return isEncrypted ? options : undefined;
}

function sentinelAt(address: string): { host: string; port: number } {
  const { hostname, port } = new URL(`redis://${address}`);
  return { host: withoutBrackets(hostname), port: Number(port) || SENTINEL_PORT };
}

/** What goes with REDIS_URL. Every further connection is a duplicate of the first, and so has the same. */
export function redisOptions(settings: Settings): RedisOptions {
  const host = withoutBrackets(new URL(settings.REDIS_URL).hostname);
  const tls = tlsOptions(settings);
  const common: RedisOptions = {
    connectionName: connectionName(settings),
    maxRetriesPerRequest: null,
    retryStrategy: reconnectDelay,
    socketTimeout: SILENCE_MS,
    maxLoadingRetryTime: LOADING_RETRY_MS,
    // A primary that was demoted keeps its connections, and loads its successor's data. The same address may by now lead to that one.
    reconnectOnError: ({ message }) => /READONLY|^LOADING /.test(message) && RECONNECT_AND_RESEND,
  };
  // Node sends no server name unless told to, and hosted services route by it.
  if (!settings.REDIS_SENTINELS)
    return { ...common, tls: tls && { ...tls, servername: isIP(host) ? undefined : host } };
  return {
    ...common,
    name: host,
    sentinels: settings.REDIS_SENTINELS.map(sentinelAt),
    sentinelPassword: settings.REDIS_SENTINEL_PASSWORD,
    sentinelCommandTimeout: SENTINEL_TIMEOUT_MS,
    sentinelReconnectStrategy: () => SENTINEL_TIMEOUT_MS,
    failoverDetector: true,
    tls,
    sentinelTLS: tls,
    enableTLSForSentinelMode: tls !== undefined,
  };
}

/** Every node is reached as the first one was. */
export function clusterOptions({
  username,
  password,
  tls,
  connectionName,
  socketTimeout,
  maxLoadingRetryTime,
}: RedisOptions): ClusterOptions {
  return {
    // A primary that has been replaced must not answer what it was sent while it was cut off.
    redisOptions: { username, password, tls, connectionName, socketTimeout, maxLoadingRetryTime, disconnectTimeout: 0 },
    clusterRetryStrategy: reconnectDelay,
    // Each try during a failover or a slot's move counts as a redirection.
    maxRedirections: Infinity,
    retryDelayOnFailover: FAILOVER_POLL_MS,
    retryDelayOnClusterDown: FAILOVER_POLL_MS,
    slotsRefreshInterval: SLOTS_REFRESH_MS,
    // The name is kept, so that it is looked up again for each connection.
    dnsLookup: (host, found) => found(null, host),
  };
}
