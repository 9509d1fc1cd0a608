import { type Caller, type CaseSource, eraseCases } from '@gearbox/catalog';
import { isNotFound, type Tenant } from '@gearbox/contracts';
import type { Driver } from '../engine/driver';
import type { Engine } from '../engine/engine';
import { stateOf } from '../engine/tasks';
import { RunView } from '../reading/run-view';
import { placeOf } from '../store/archives';
import { conversationId, type RunAddress } from '../store/keys';
import { parseEntry } from '../store/run-lists';
import type { RunStore } from '../store/run-store';
import { isLedgerMark } from './archive';

const AT_ONCE = 50;
/** A process that was at work on a run may still write of it. This much later, that is removed too. */
const SECOND_PASS_MS = 60_000;

/** A run under way is only cancelled, so that it leaves its queues and waits as any other does. True once it is gone. */
async function removeOrCancel(store: RunStore, run: Driver): Promise<boolean> {
  const { tx, header } = run;
  if (!(await stateOf(run)).end) {
    run.ending = { status: 'cancelled' };
    return false;
  }
  const counters = await tx.counters();
  await store.userUsage.save(header, counters);
  if (header.conversation !== undefined) await store.conversations.eraseRun(conversationId(header), header.id);
  const marks: string[] = [];
  for await (const page of store.fieldPages(header)) marks.push(...page.map(([name]) => name).filter(isLedgerMark));
  tx.clearTimer('archive');
  // With the note that it leaves, a process that has read its summary cannot bring it back.
  tx.remove(header, marks.map(placeOf), { commits: (counters.commits ?? 0) + 1 });
  return true;
}

async function removeFromRedis(engine: Engine, address: RunAddress): Promise<void> {
  try {
    while (!(await engine.change(address, (run) => removeOrCancel(engine.store, run), { staysArchived: true })));
  } catch (error) {
    if (!isNotFound(error)) throw error;
  }
}

/** Safe to do twice. Each part is found through a later one, so a crash between them leaves nothing that cannot be found. */
export async function purge(engine: Engine, runs: RunAddress[]): Promise<void> {
  const { store } = engine;
  await Promise.all(
    runs.map(async (address) => {
      await removeFromRedis(engine, address);
      const { header } = (await RunView.find(store, address)) ?? {};
      if (header?.conversation !== undefined) await store.conversations.eraseRun(conversationId(header), header.id);
      await store.archives.remove(address.id);
      await store.files.eraseUses('run_id', address.id);
    }),
  );
  await store.endedRuns.expire(runs, []);
}

async function erase(engine: Engine, tenant: Tenant, ids: string[]): Promise<void> {
  for (let from = 0; from < ids.length; from += AT_ONCE) {
    const runs = ids.slice(from, from + AT_ONCE).map((id) => ({ tenant, id }));
    await engine.store.erasures.add(runs, Date.now() + SECOND_PASS_MS);
    await purge(engine, runs);
  }
}

function eraseCasesOf(engine: Engine, caller: Caller, source: CaseSource): Promise<void> {
  const { tenant } = caller;
  return eraseCases(engine.catalog.of(tenant), caller, source, (tests) => erase(engine, tenant, [...new Set(tests)]));
}

/** Removes a run from every store, and its turn from its conversation. What it spent stays in the totals. */
export async function eraseRun(engine: Engine, caller: Caller, id: string): Promise<void> {
  // First, as a request that is sent again is 404 once the run is gone.
  await eraseCasesOf(engine, caller, { run: id });
  await erase(engine, caller.tenant, [id]);
  await engine.store.history.scrub();
}

export async function eraseUser(engine: Engine, caller: Caller, user: string): Promise<void> {
  const { tenant } = caller;
  const { lists, endedRuns, conversations, userUsage, history, files } = engine.store;
  // First, while it is still known which of a key's files only this user's runs have.
  await files.eraseUser(tenant, user);
  // A run is in the history before it leaves Redis, so in this order none is missed.
  for await (const entries of lists.pagesOfUser(tenant, user))
    await erase(
      engine,
      tenant,
      entries.map((entry) => parseEntry(entry).id),
    );
  for (let ids; (ids = await endedRuns.ofUser(tenant, user, AT_ONCE)).length > 0;) await erase(engine, tenant, ids);
  for (let some; (some = await conversations.history.list(tenant, { user }, AT_ONCE)).length > 0;)
    for (const { key } of some) await conversations.delete(key);
  await files.eraseUser(tenant, user);
  await eraseCasesOf(engine, caller, { user });
  await userUsage.forget(tenant, user);
  await history.scrub();
}

/** The second pass over runs that were erased. It also completes an erasure whose process died. True if there may be more. */
export async function finishErasures(engine: Engine): Promise<boolean> {
  const { erasures, history } = engine.store;
  const due = await erasures.due(AT_ONCE);
  if (due.length === 0) return false;
  await purge(engine, due);
  await erasures.finish(due);
  await history.scrub();
  return due.length === AT_ONCE;
}
