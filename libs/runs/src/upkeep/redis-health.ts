import { GearboxError } from '@gearbox/contracts';
import type { Platform } from '@gearbox/platform';

const POLL_MS = 250;
/** What is left above this share of `maxmemory` lets the accepted runs finish. */
const REFUSE_AT = 0.7;
const ARCHIVE_EARLY_AT = 0.5;

const parseInfo = (text: string): Record<string, string> =>
  Object.fromEntries(text.split('\r\n').map((line) => line.split(':') as [string, string]));

/** Watches whether Redis can keep the promises. */
export class RedisHealth {
  private usedShare = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly platform: Platform) {}

  get isMemoryShort(): boolean {
    return this.usedShare >= ARCHIVE_EARLY_AT;
  }

  async start(): Promise<void> {
    const { redis, log } = this.platform;
    const { maxmemory, maxmemory_policy: policy } = await this.measure();
    if (policy && policy !== 'noeviction')
      throw new GearboxError(
        'unavailable',
        `Redis has "maxmemory-policy ${policy}" and would evict runs. Set it to noeviction.`,
      );
    if (maxmemory === '0') log.warn('Redis has no maxmemory, so new runs cannot be refused before it is full');
    // Managed services often forbid CONFIG.
    const config = (await redis.config('GET', 'append*').catch(() => [])) as string[];
    const setting = (name: string): string | undefined => config[config.indexOf(name) + 1];
    if (setting('appendonly') !== 'yes' || setting('appendfsync') !== 'always')
      log.warn(
        'Redis does not show "appendonly yes" and "appendfsync always", so a crash of it can lose accepted runs',
      );
    this.timer = setInterval(() => void (redis.status === 'ready' && this.measure().catch(() => {})), POLL_MS).unref();
  }

  close(): void {
    clearInterval(this.timer);
  }

  assertRoomForRuns(): void {
    if (this.usedShare >= REFUSE_AT)
      throw new GearboxError('unavailable', 'Redis is nearly full, so new runs are refused until some have ended.', {
        retryAfterMs: 5000,
      });
  }

  private async measure(): Promise<Record<string, string>> {
    const info = parseInfo(await this.platform.redis.info('memory'));
    this.usedShare = Number(info.maxmemory) > 0 ? Number(info.used_memory) / Number(info.maxmemory) : 0;
    return info;
  }
}
