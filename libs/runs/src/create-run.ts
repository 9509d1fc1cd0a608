import { type Caller, groupsOf } from '@gearbox/catalog';
import { GearboxError, LIMITS } from '@gearbox/contracts';
import { type Outbound, randomHex } from '@gearbox/platform';
import { Driver } from './engine/driver';
import type { Engine } from './engine/engine';
import { startRun } from './engine/start-run';
import { attachFiles, mayHaveFiles, type WithFiles } from './files/attach-files';
import { dailyBudgetOf, userBudgetOf } from './run-limits';
import type { Planner, RunPlan } from './run-plan';
import type { FieldCache } from './store/field-cache';
import { conversationId, type RunAddress, timeOfRun, timePrefix } from './store/keys';
import type { Conflict } from './store/protocol';
import { field, type RunHeader } from './store/records';
import type { RunStore } from './store/run-store';
import { RunTransaction } from './store/run-transaction';

export interface Origin {
  /** Told the run's id before it exists, and again if that changes. */
  onId?: (id: string) => void;
  /** The caller's trace, if the run continues one. */
  traceId?: string;
  parentSpan?: string;
  idempotency?: { key: string; fingerprint: string };
  watcher?: string;
  /** Where the API listens, if this process is not one. */
  apiAddress?: string;
}

/** Only a run that this very call has made comes with its plan and its fields. */
export type CreatedRun = { id: string; plan: RunPlan; cache: FieldCache } | { id: string; plan?: never; cache?: never };

let lastTime = 0;
let sequence = 0;

/** Ids from one process sort in the order they were made. An id also serves as a trace id. */
function newRunId(): string {
  const now = Date.now();
  sequence = now === lastTime ? sequence + 1 : 0;
  lastTime = now;
  return timePrefix(now) + sequence.toString(16).padStart(4, '0') + randomHex(16);
}

function headerFor(
  caller: Caller,
  id: string,
  { traceId = id, parentSpan }: Origin,
  plan: RunPlan,
  revision: number,
): RunHeader {
  const { kind, app, version, trial, conversation, budget, isHidden, replay } = plan;
  return {
    id,
    tenant: caller.tenant,
    key: caller.id,
    user: plan.user,
    metadata: plan.metadata,
    groups: plan.groups === undefined ? groupsOf(caller) : plan.groups,
    kind,
    app,
    version,
    trial,
    revision,
    conversation,
    givenTurns: plan.earlierTurns?.length || undefined,
    isBatch: plan.priority === 'batch' || undefined,
    isSteered: plan.isSteered,
    webhook: plan.webhook,
    traceId,
    parentSpan,
    createdAt: timeOfRun(id),
    budget: budget?.usd === undefined && budget?.tokens === undefined ? undefined : budget,
    keyBudget: dailyBudgetOf(caller.key),
    userBudget: userBudgetOf(caller),
    timeoutMs: (plan.timeout_seconds ?? LIMITS.runSeconds) * 1000,
    maxSteps: plan.max_steps ?? LIMITS.runSteps,
    isHidden,
    replay,
  };
}

/** A run that exists but has not reached the replicas may yet be lost. */
async function isStillToMake(store: RunStore, address: RunAddress): Promise<boolean> {
  store.assertAnswering(address);
  if ((await store.isInRedis(address)) && (await store.confirmField(address, field.counters))) return false;
  return !(await store.endedRuns.find(address));
}

/** Stores a run and enqueues its first steps in one commit. A repeated idempotency key gives the earlier run's id. */
export async function createRun(
  { store, catalog: catalogs, services, joins }: Engine,
  outbound: Outbound,
  caller: Caller,
  origin: Origin,
  planner: Planner,
): Promise<CreatedRun> {
  const { idempotency, watcher } = origin;
  const { tenant } = caller;
  const { partitions } = store;
  const catalog = catalogs.of(tenant);
  // A key's tokens share its id, and one user must not be answered with another's run. No header holds a line break.
  const scope = caller.token ? `${caller.token.user}\n` : '';
  const key = idempotency && {
    tenant,
    keyId: caller.id,
    name: scope + idempotency.key,
    fingerprint: idempotency.fingerprint,
  };
  // A run whose commit a failover has lost is made again under the same id.
  const proposedId = partitions.place(newRunId(), partitions.forNewRun());
  // The catalog that this process knows is tried first, where the commit can find out whether it was the latest.
  for (let isFirst = !partitions.isCluster; ; isFirst = false) {
    const [snapshot, claim] = isFirst
      ? [catalog.known(), key && (await store.readClaim(key))]
      : await Promise.all([catalog.latest(), key && store.readClaim(key)]);
    const earlier = claim?.earlier;
    if (earlier && !earlier.isSameRequest)
      throw new GearboxError('conflict', 'This Idempotency-Key was used before with a different request.');
    if (earlier && !(earlier.isPending && (await isStillToMake(store, { tenant, id: earlier.runId })))) {
      if (!(await store.confirm(earlier.written))) continue;
      await claim?.settle(earlier.runId);
      return { id: earlier.runId };
    }
    let id = earlier?.runId ?? proposedId;
    let plan: RunPlan;
    try {
      plan = await planner(snapshot, id);
    } catch (error) {
      if ((await catalog.latest()).revision === snapshot.revision) throw error;
      continue;
    }
    // Viewers read why a trigger did not fire, and any part of a webhook's URL may be a secret.
    if (plan.webhook && !plan.webhook.trusted) await outbound.check(plan.webhook.url, "The webhook's host");
    const pinned = plan.revision === undefined ? snapshot : await catalog.at(plan.revision);
    let header = headerFor(caller, id, origin, plan, pinned.revision);
    if (partitions.isCluster && !earlier && header.conversation !== undefined) {
      id = partitions.place(id, partitions.ofConversation(conversationId(header)));
      header = headerFor(caller, id, origin, plan, pinned.revision);
    }
    header.apiAddress = origin.apiAddress ?? services.signalUrls.ownAddress;
    store.assertAnswering({ tenant, id });
    const linked = mayHaveFiles(plan)
      ? await attachFiles(store.files, outbound, caller, header, plan)
      : (plan as WithFiles);
    header.attachments = linked.attachments;
    origin.onId?.(id);

    const address = { tenant, id };
    const cache = store.newCache(address);
    const commit = async (): Promise<true | Conflict> => {
      const tx = new RunTransaction(cache, address, undefined);
      tx.create(watcher);
      if (!partitions.isCluster) tx.relyOnCatalog(catalog.headKey, snapshot.revision);
      const driver = new Driver(services, tx, header, pinned, 0);
      const { root = plan.root, input, said, earlierTurns } = linked;
      await startRun(driver, { root, input, said, earlierTurns, restrictions: plan.restrictions });
      return claim && !earlier && !(await claim.take(tx)) ? { isStale: true } : await driver.commit();
    };
    const verdict = await (header.conversation === undefined ? commit() : joins.run(conversationId(header), commit));
    if (!(verdict === true || verdict.isOver) || !(await store.confirmField(address, field.counters))) continue;
    await claim?.settle(id);
    // Another request with the same key may have made it, which this process does not watch.
    return verdict === true ? { id, plan, cache } : { id };
  }
}
