import { LuaScript, type Platform } from '@gearbox/platform';
import type { Candidate } from './candidates';

const FAILURES_TO_OPEN = 3;
const OPEN_MS = 10_000;
const MAX_PAUSE_MS = 600_000;
const REFRESH_AFTER_MS = 250;
const STALE_AFTER_MS = 1000;
const SHARE_SUCCESS_EVERY_MS = 1000;

const script = new LuaScript(__dirname, 'health.lua');
type HealthEvent = 'read' | 'success' | 'failure' | 'pause' | 'probe';
type HealthReply = [number, number, number, number, number, number];

/** One process's view of how a model at a provider is doing. Redis holds the view that all workers share. */
export class Health {
  /** When the wait that the vendor asked for ends. */
  pausedUntil = 0;
  succeededAt = 0;
  latencyMs?: number;
  private failures = 0;
  private openUntil = 0;
  private askedAt = 0;
  private answeredAt = 0;
  private sharedSuccessAt = 0;
  private newest?: Promise<boolean>;

  constructor(
    private readonly platform: Platform,
    private readonly candidate: Candidate,
  ) {}

  /** The breaker has opened, and no call has succeeded since. */
  get isBroken(): boolean {
    return this.failures >= FAILURES_TO_OPEN;
  }

  get isDueProbe(): boolean {
    return this.isBroken && this.openUntil <= Date.now();
  }

  /** A busy process refreshes in the background. Only one that has been idle gets a promise to wait for. */
  refresh(now: number): Promise<unknown> | undefined {
    if (now - this.askedAt > REFRESH_AFTER_MS) void this.sync('read');
    return now - this.answeredAt > STALE_AFTER_MS ? this.newest : undefined;
  }

  /** True for the one call, among all workers, that is to find out whether the provider is back. */
  claimProbe(): Promise<boolean> {
    this.openUntil = Date.now() + OPEN_MS;
    return this.sync('probe', OPEN_MS);
  }

  succeeded(latencyMs: number): void {
    const now = Date.now();
    const isNews = this.failures > 0 || now - this.sharedSuccessAt > SHARE_SUCCESS_EVERY_MS;
    this.latencyMs = ((this.latencyMs ?? latencyMs) + latencyMs) / 2;
    this.succeededAt = now;
    this.failures = 0;
    if (!isNews) return;
    this.sharedSuccessAt = now;
    void this.sync('success', Math.round(this.latencyMs));
  }

  failed(): void {
    this.openUntil = Date.now() + OPEN_MS;
    if (++this.failures === FAILURES_TO_OPEN) this.platform.log.warn({ model: this.candidate.label }, 'circuit opened');
    void this.sync('failure', OPEN_MS);
  }

  pause(askedMs: number): void {
    const milliseconds = Math.min(askedMs, MAX_PAUSE_MS);
    this.pausedUntil = Math.max(this.pausedUntil, Date.now() + milliseconds);
    void this.sync('pause', milliseconds);
  }

  private sync(event: HealthEvent, milliseconds = 0): Promise<boolean> {
    this.askedAt = Date.now();
    const syncing = script
      .run<HealthReply>(this.platform.redis, [this.candidate.healthKey], [event, milliseconds])
      .then(
        (reply) => {
          this.answeredAt = Date.now();
          // An older reply knows nothing of what this process has seen since.
          if (this.newest === syncing) this.adopt(reply, this.answeredAt);
          return reply[5] === 1;
        },
        (error: unknown) => {
          this.platform.log.debug({ err: error }, 'could not share the health of a model');
          return false;
        },
      );
    return (this.newest = syncing);
  }

  private adopt([failures, openMs, pausedMs, latencyMs, sinceSuccessMs]: HealthReply, now: number): void {
    this.failures = failures;
    this.openUntil = openMs > 0 ? now + openMs : 0;
    this.pausedUntil = pausedMs > 0 ? now + pausedMs : 0;
    this.latencyMs = latencyMs < 0 ? undefined : latencyMs;
    if (sinceSuccessMs >= 0) this.succeededAt = Math.max(this.succeededAt, now - sinceSuccessMs);
  }
}
