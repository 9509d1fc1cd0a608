import { parseJson, stringifyJson, type Tenant } from '@gearbox/contracts';
import { type Platform, tenantPrefix, writeEvenIfFull } from '@gearbox/platform';
import type { CatalogBlobs } from './catalog-blobs';

/** How many decisions gather in Redis before they move to the blob store together. */
const BATCH_SIZE = 100;

export interface RunDecision {
  runId: string;
  node: string;
  approved: boolean;
  decidedBy: { id: string; name?: string | null };
  comment?: string | null;
  /** In milliseconds since the epoch. */
  at: number;
}

const idOf = ({ at, runId, node }: RunDecision): string => `${at} ${runId} ${node}`;
const newestFirst = (a: RunDecision, b: RunDecision): number => b.at - a.at || (idOf(a) < idOf(b) ? 1 : -1);

/**
 * A tenant's decisions on approvals. They come with traffic, so they stay out of the catalog's log, which every process
 * reads whole. A decision may be in two places for a while, and readers count it once.
 */
export class DecisionLog {
  /** Decisions as JSON, by id. */
  private readonly recentKey: string;
  /** The times of each batch's oldest and newest decision, by its blob. */
  private readonly batchesKey: string;

  constructor(
    private readonly tenant: Tenant,
    private readonly platform: Platform,
    private readonly blobs: CatalogBlobs,
  ) {
    this.recentKey = `${tenantPrefix(tenant)}audit:decisions`;
    this.batchesKey = `${tenantPrefix(tenant)}audit:batches`;
  }

  async record(decision: RunDecision): Promise<void> {
    const { redis, replicas, log } = this.platform;
    const field = idOf(decision);
    // The decision has taken effect by now, so a refusal would tell its maker the opposite.
    do await writeEvenIfFull(redis, 'HSETNX', this.recentKey, field, stringifyJson(decision));
    while (!(await replicas.confirm({ key: this.recentKey, field })));
    if ((await redis.hlen(this.recentKey)) < BATCH_SIZE) return;
    // The decision is safe in Redis, and the next one tries again.
    await this.archive().catch((error: unknown) => log.warn({ err: error }, 'could not archive decisions'));
  }

  /** The newest `count` that are no later than `until`, newest first. */
  async newest(count: number, until: number): Promise<RunDecision[]> {
    const found = new Map<string, RunDecision>();
    const add = (decisions: RunDecision[]): RunDecision[] => {
      for (const decision of decisions) if (decision.at <= until) found.set(idOf(decision), decision);
      return [...found.values()].sort(newestFirst).slice(0, count);
    };
    // In this order, a decision that moves meanwhile is read twice and not missed.
    let best = add(await this.recent());
    const batches = Object.entries(await this.platform.redis.hgetall(this.batchesKey))
      .map(([blob, span]) => ({ blob, span: parseJson(span) as [oldest: number, newest: number] }))
      .filter(({ span }) => span[0] <= until)
      .sort((a, b) => b.span[1] - a.span[1]);
    for (const { blob, span } of batches) {
      if (span[1] < (best[count - 1]?.at ?? -Infinity)) break;
      best = add(await this.blobs.get<RunDecision[]>(blob));
    }
    return best;
  }

  private async recent(): Promise<RunDecision[]> {
    return (await this.platform.redis.hvals(this.recentKey)).map((json) => parseJson(json) as RunDecision);
  }

  private async archive(): Promise<void> {
    const batch = (await this.recent()).sort(newestFirst);
    if (batch.length < BATCH_SIZE) return;
    const blob = await this.blobs.put(this.tenant, stringifyJson(batch));
    await this.platform.redis
      .multi()
      .hset(this.batchesKey, blob, stringifyJson([batch.at(-1)?.at, batch[0]?.at]))
      .hdel(this.recentKey, ...batch.map(idOf))
      .exec();
  }
}
