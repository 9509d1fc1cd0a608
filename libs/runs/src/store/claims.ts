import { stringifyJson, type Tenant } from '@gearbox/contracts';
import { LuaScript, type Platform, storageFailed, type Written } from '@gearbox/platform';
import { digest, idempotencyClaim, idempotencyMsOf, idempotencySlot, RUN_ID_LENGTH, timePrefix } from './keys';
import type { Partitions } from './partitions';
import type { Claim, Stored } from './protocol';
import type { RunTransaction } from './run-transaction';

const swapClaim = new LuaScript(__dirname, 'claims.lua', 'swap-claim.lua');
/** Ends a claim whose run may not exist yet. */
const PENDING = '?';

export interface IdempotencyKey {
  tenant: Tenant;
  keyId: string;
  name: string;
  fingerprint: string;
}

export interface EarlierClaim {
  runId: string;
  isSameRequest: boolean;
  /** Its request may have died before it made the run. */
  isPending: boolean;
  written: Written;
}

/**
 * An idempotency key as one request found it. On a single Redis it is claimed in the run's first commit. On a cluster it
 * lies with its workspace, so it is claimed first, and whoever finds the claim may make the run under its id.
 */
export class IdempotencyClaim {
  private constructor(
    private readonly platform: Platform,
    private readonly key: IdempotencyKey,
    private readonly slot: { key: string; field: string },
    private stored: Stored,
  ) {}

  static async read(platform: Platform, partitions: Partitions, key: IdempotencyKey): Promise<IdempotencyClaim> {
    const slot = idempotencySlot(key.tenant, key.keyId, digest(key.name));
    const [stored] = await (partitions.isCluster
      ? platform.redis.hmget(slot.key, slot.field).catch(storageFailed)
      : partitions.forNewRun().batcher.read(slot.key, [slot.field]));
    return new IdempotencyClaim(platform, key, slot, stored || false);
  }

  get earlier(): EarlierClaim | undefined {
    const { stored, slot, key } = this;
    if (!stored || stored < timePrefix(Date.now() - idempotencyMsOf(key.keyId))) return undefined;
    const runId = stored.slice(0, RUN_ID_LENGTH);
    const isPending = stored.endsWith(PENDING);
    const isSameRequest = stored.startsWith(idempotencyClaim(runId, key.fingerprint));
    return { runId, isSameRequest, isPending, written: { ...slot, value: isPending ? undefined : stored } };
  }

  /** False if another request has been quicker. */
  async take(tx: RunTransaction): Promise<boolean> {
    const { primaries, replicas } = this.platform;
    if (!primaries.isCluster) {
      tx.claim(this.claimFor(tx.address.id), this.stored);
      return true;
    }
    const isTaken = await this.swap(this.claimFor(tx.address.id, PENDING));
    return isTaken && replicas.confirm(this.slot);
  }

  /** Notes that the run has been made, so that it is not made again once it has been erased. */
  async settle(runId: string): Promise<void> {
    if (this.stored && this.stored.endsWith(PENDING)) await this.swap(this.claimFor(runId));
  }

  private claimFor(runId: string, suffix = ''): Claim {
    const keepMs = idempotencyMsOf(this.key.keyId);
    const value = idempotencyClaim(runId, this.key.fingerprint) + suffix;
    return { ...this.slot, value, expiredBefore: Date.now() - keepMs, keepMs };
  }

  private async swap(claim: Claim): Promise<boolean> {
    const isSwapped = await swapClaim
      .run<number>(this.platform.redis, [claim.key], [this.stored || '', stringifyJson(claim)])
      .catch(storageFailed);
    if (isSwapped) this.stored = claim.value;
    return isSwapped === 1;
  }
}
