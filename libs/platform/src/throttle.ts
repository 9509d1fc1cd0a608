import { stringifyJson, type Tenant, type VendorLimits } from '@gearbox/contracts';
import { randomUUID } from 'node:crypto';
import { LuaScript } from './lua';
import { type RedisClient, tenantPrefix } from './redis';

const script = new LuaScript(__dirname, 'sliding-window.lua', 'throttle.lua');
/** A dead worker's calls count as under way for this long. */
const LEASE_MS = 15_000;
const RENEW_EVERY_MS = 4000;

export interface ThrottleScope {
  name: string;
  limits: VendorLimits;
}

export interface ThrottledCall {
  /** The same each time that the call asks, so that it keeps its place in the queue. */
  waiter: string;
  isBatch: boolean;
  /** If it is interactive, it may use all that is left of the minute at once. */
  mayBurst?: boolean;
  /** Reserved in the minute until `release` corrects them. */
  tokens: number;
  /** What sets the pace: most calls use far less than they may. */
  likelyTokens: number;
}

export interface Permit {
  release(usedTokens: number): void;
}

/** Keeps all workers within a vendor's limits. Calls are spread over the minute, and interactive ones go first. */
export class Throttle {
  private readonly keys: string[];
  private readonly scopes: { requests?: number; tokens?: number; concurrency?: number }[];

  constructor(tenant: Tenant, scopes: ThrottleScope[]) {
    this.keys = scopes.flatMap(({ name }) =>
      ['window', 'state', 'leases', 'queue', 'due'].map((part) => `${tenantPrefix(tenant)}throttle:${part}:${name}`),
    );
    this.scopes = scopes.map(({ limits }) => ({
      requests: limits.rate_limit_per_minute,
      tokens: limits.tokens_per_minute,
      concurrency: limits.max_concurrency,
    }));
  }

  get countsTokens(): boolean {
    return this.scopes.some(({ tokens }) => tokens);
  }

  /** A permit, or the milliseconds after which to ask again. */
  async admit(redis: RedisClient, call: ThrottledCall): Promise<Permit | number> {
    const request = { ...call, id: randomUUID(), leaseMs: LEASE_MS };
    const waitMs = await this.send(redis, { ...request, action: 'admit' });
    if (waitMs > 0) return waitMs;
    const admittedAt = Date.now();
    const isLeased = this.scopes.some(({ concurrency }) => concurrency);
    const renewal = isLeased
      ? setInterval(() => this.notify(redis, { ...request, action: 'renew' }), RENEW_EVERY_MS).unref()
      : undefined;
    return {
      release: (tokens) => {
        clearInterval(renewal);
        if (isLeased || this.countsTokens)
          this.notify(redis, { ...request, action: 'release', tokens, heldMs: Date.now() - admittedAt });
      },
    };
  }

  /** For a call that was told to wait and will not be back. */
  leave(redis: RedisClient, waiter: string): void {
    this.notify(redis, { action: 'leave', waiter });
  }

  private send(redis: RedisClient, request: object): Promise<number> {
    return script.run(redis, this.keys, [stringifyJson({ ...request, scopes: this.scopes })]);
  }

  // Leases and places expire by themselves, so a lost message only delays other calls.
  private notify(redis: RedisClient, request: object): void {
    this.send(redis, request).catch(() => {});
  }
}
