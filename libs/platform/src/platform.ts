import { Authenticator } from './authenticator';
import { type BlobStore, openBlobStore } from './blobs';
import { LargeResults } from './large-results';
import { createLog, type Log } from './log';
import { Outbound } from './outbound';
import { Primaries } from './primaries';
import { RateLimiter } from './rate-limiter';
import { connectRedis, type RedisClient } from './redis';
import { Replicas } from './replicas';
import type { Settings } from './settings';
import { Subscriptions } from './subscriptions';
import { openTracer, type Tracer } from './tracer';

/** The connections that one process shares. */
export class Platform {
  readonly outbound: Outbound;
  readonly authenticator: Authenticator;
  readonly limiter: RateLimiter;
  readonly primaries: Primaries;
  readonly replicas: Replicas;
  readonly subscriptions: Subscriptions;
  readonly largeResults = new LargeResults();

  private constructor(
    readonly settings: Settings,
    readonly log: Log,
    readonly redis: RedisClient,
    readonly blobs: BlobStore,
    readonly tracer: Tracer | undefined,
  ) {
    this.outbound = new Outbound(settings.GEARBOX_ALLOW_HOSTS, settings);
    this.authenticator = new Authenticator(this.outbound);
    this.limiter = new RateLimiter(redis);
    this.primaries = new Primaries(redis).on('lose', (primary, cause) =>
      log.warn({ primary, cause }, 'cannot reach a primary of Redis; waiting for it or its replica'),
    );
    this.replicas = new Replicas(this.primaries, settings.REDIS_REPLICA_WAIT_SECONDS * 1000);
    this.subscriptions = new Subscriptions(this.primaries);
  }

  static async open(settings: Settings, service = 'gearbox'): Promise<Platform> {
    const log = createLog(settings.GEARBOX_LOG_LEVEL);
    const blobs = await openBlobStore(settings);
    return new Platform(settings, log, await connectRedis(settings, log), blobs, await openTracer(service, log));
  }

  async close(): Promise<void> {
    this.redis.disconnect();
    this.primaries.close();
    this.replicas.close();
    this.subscriptions.close();
    await Promise.all([this.outbound.close(), this.tracer?.close()]);
  }
}
