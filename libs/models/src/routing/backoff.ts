import { parseJson, stringifyJson } from '@gearbox/contracts';
import { type Platform, tenantPrefix, writeEvenIfFull } from '@gearbox/platform';
import type { ModelContext } from '../context';

const GIVE_UP_AFTER_MS = 15_000;
const GIVE_UP_ON_A_MINUTE_AFTER_MS = 65_000;
const MIN_WAITS = 2;
const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 8000;
const REMEMBER_MS = 60_000;

interface Waiting {
  waits: number;
  since: number;
}

/**
 * How long a step should wait for a vendor that turned it away, or nothing once it has waited enough. A vendor that
 * serves other calls meanwhile is busy, not gone, so each success starts the count again. The count lives in Redis, as
 * the step comes back on any worker.
 */
export async function nextBackoff(
  { redis }: Platform,
  { snapshot, idempotencyKey }: ModelContext,
  { askedMs, lastSuccessAt, isPerMinute }: { askedMs: number; lastSuccessAt: number; isPerMinute: boolean },
): Promise<number | undefined> {
  const key = `${tenantPrefix(snapshot.tenant)}model-waits:${idempotencyKey}`;
  const now = Date.now();
  const stored = parseJson((await redis.get(key)) ?? 'null') as Waiting | null;
  const { waits, since } = stored && stored.since > lastSuccessAt ? stored : { waits: 0, since: now };
  if (waits >= MIN_WAITS && now - since >= (isPerMinute ? GIVE_UP_ON_A_MINUTE_AFTER_MS : GIVE_UP_AFTER_MS)) {
    await redis.del(key);
    return undefined;
  }
  const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** waits, MAX_BACKOFF_MS);
  // Spread out, or the waiting steps would all come back in the same instant.
  const delayMs = Math.ceil(Math.max(askedMs, backoffMs) + Math.random() * FIRST_BACKOFF_MS * 0.5);
  await writeEvenIfFull(redis, 'SET', key, stringifyJson({ waits: waits + 1, since }), 'PX', delayMs + REMEMBER_MS);
  return delayMs;
}
