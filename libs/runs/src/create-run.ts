import { type Caller, groupsOf, isOperator } from '@gearbox/catalog';
import { GearboxError, LIMITS, type Snapshot } from '@gearbox/contracts';
import { randomHex, type Written } from '@gearbox/platform';
import { startClock } from './engine/approvals';
import { joinConversation } from './engine/conversation';
import { Driver } from './engine/driver';
import type { Engine } from './engine/engine';
import { countRun } from './figures/usage';
import { listEntry, timePrefix } from './reading/run-list';
import type { Planner, RunPlan } from './run-plan';
import { keys } from './store/keys';
import { field, type RunHeader } from './store/records';
import { Transaction } from './store/transaction';

const IDEMPOTENCY_SECONDS = 24 * 3600;

export interface Origin {
  /** The run's id, from `newRunId`, so that the caller can listen before it exists. */
  id: string;
  /** The caller's trace, if the run continues one. */
  traceId?: string;
  parentSpan?: string;
  idempotency?: { key: string; fingerprint: string };
  watcher?: string;
}

let lastTime = 0;
let sequence = 0;

/** Ids from one process sort in the order they were made. An id also serves as a trace id. */
export function newRunId(): string {
  const now = Date.now();
  sequence = now === lastTime ? sequence + 1 : 0;
  lastTime = now;
  return timePrefix(now) + sequence.toString(16).padStart(4, '0') + randomHex(16);
}

function headerFor(
  caller: Caller,
  { id, traceId = id, parentSpan }: Origin,
  plan: RunPlan,
  revision: number,
): RunHeader {
  const { budget_usd_per_day: usd, budget_tokens_per_day: tokens } = caller.key ?? {};
  const { kind, app, version, trial, conversation, budget, isHidden, replay } = plan;
  return {
    id,
    tenant: caller.tenant,
    key: caller.id,
    groups: plan.groups === undefined ? groupsOf(caller) : plan.groups,
    kind,
    app,
    version,
    trial,
    revision,
    conversation,
    givenTurns: plan.earlierTurns?.length || undefined,
    isBatch: plan.priority === 'batch' || undefined,
    webhook: plan.webhook === undefined ? undefined : { url: plan.webhook, trusted: isOperator(caller) },
    traceId,
    parentSpan,
    createdAt: parseInt(id.slice(0, 12), 16),
    budget: budget?.usd === undefined && budget?.tokens === undefined ? undefined : budget,
    keyBudget: usd === undefined && tokens === undefined ? undefined : { usd, tokens },
    timeoutMs: (plan.timeout_seconds ?? LIMITS.runSeconds) * 1000,
    maxSteps: plan.max_steps ?? LIMITS.runSteps,
    isHidden,
    replay,
  };
}

/** The run that an earlier request with this key made. If there is none, the commit claims the key. */
async function claimIdempotencyKey(
  tx: Transaction,
  caller: Caller,
  { id, idempotency }: Origin,
): Promise<{ id: string; claim: Written } | undefined> {
  if (!idempotency) return undefined;
  const key = keys.idempotency(caller.tenant, caller.id, idempotency.key);
  const claimed = await tx.readGuarded(key, 'run');
  if (claimed) {
    const [runId, fingerprint] = claimed.split(' ');
    if (fingerprint === idempotency.fingerprint)
      return { id: runId as string, claim: { key, field: 'run', value: claimed } };
    throw new GearboxError('conflict', 'This Idempotency-Key was used before with a different request.');
  }
  tx.command('HSET', key, 'run', `${id} ${idempotency.fingerprint}`);
  tx.command('EXPIRE', key, IDEMPOTENCY_SECONDS);
  return undefined;
}

async function begin(driver: Driver, plan: RunPlan): Promise<void> {
  const { tx, header } = driver;
  const { id, tenant, traceId } = header;
  tx.write(field.header, header);
  tx.write(field.input, plan.input);
  if (header.givenTurns) tx.write(field.earlierTurns, plan.earlierTurns);
  startClock(driver, header.timeoutMs);
  if (!header.isHidden) {
    tx.command('ZADD', keys.allRuns(tenant), 0, listEntry(header));
    tx.command('ZADD', keys.unsuccessfulRuns(tenant), 0, listEntry(header));
    countRun(tx, header);
  }
  if (traceId !== id) tx.command('SADD', keys.trace(tenant, traceId), id);
  tx.emit('run.started', { run_id: id });
  const root = driver.createRoot(plan.root);
  await ((await joinConversation(driver)) ? driver.launch('', root) : driver.owe('', null));
}

/** Stores a run and enqueues its first steps in one commit. A repeated idempotency key gives the earlier run's id, and no plan. */
export async function createRun(
  engine: Engine,
  caller: Caller,
  origin: Origin,
  planner: Planner,
): Promise<{ id: string; plan?: RunPlan }> {
  const catalog = engine.catalog.of(caller.tenant);
  const address = { tenant: caller.tenant, id: origin.id };
  const { replicas } = engine.platform;
  // The catalog that this process knows is tried first; the commit finds out whether it was the latest.
  for (let snapshot: Snapshot = catalog.known(); ; snapshot = await catalog.latest()) {
    const tx = new Transaction(engine.newCache(keys.run(address)), origin.id, undefined);
    const earlier = await claimIdempotencyKey(tx, caller, origin);
    if (earlier && !(await replicas.confirm(earlier.claim))) continue;
    if (earlier) return { id: earlier.id };
    let plan: RunPlan;
    try {
      plan = await planner(snapshot);
    } catch (error) {
      if ((await catalog.latest()).revision === snapshot.revision) throw error;
      continue;
    }
    if (plan.webhook && !isOperator(caller)) await engine.platform.outbound.check(plan.webhook);
    Object.assign(tx.draft, { isNew: true, watcher: origin.watcher });
    tx.guard(catalog.headKey, 'revision', snapshot.revision > 0 && String(snapshot.revision));
    const pinned = plan.revision === undefined ? snapshot : await catalog.at(plan.revision);
    const driver = new Driver(engine, tx, headerFor(caller, origin, plan, pinned.revision), pinned);
    await begin(driver, plan);
    const verdict = await driver.commit();
    const isStored = verdict === true || verdict.isOver;
    if (isStored && (await replicas.confirm({ key: keys.run(address), field: field.head })))
      return { id: origin.id, plan };
  }
}
