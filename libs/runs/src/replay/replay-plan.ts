import type { Caller } from '@gearbox/catalog';
import { AFTER_RETRY, approval, awaitSignal, DECISION } from '@gearbox/composites';
import { GearboxError, type Json, type ReplayRun } from '@gearbox/contracts';
import { childPath, type ConversationTurn, isRefusal, isWithin, pathsUpFrom, type WaitResult } from '@gearbox/graph';
import type { Engine } from '../engine/engine';
import type { RunContents } from '../reading/run-contents';
import { graphPlanner, type Planner } from '../run-plan';
import { field, type Replay, type RunEnd, type RunState } from '../store/records';

/** One that came early is taken by the wait, and then fails the node if it does not fit. */
async function unfitSignal(original: RunContents, wait: string): Promise<Json | undefined> {
  const outcome = await original.outcome(wait);
  return outcome?.status === 'succeeded' ? (outcome.output as WaitResult)?.body : undefined;
}

/** Whether the approval, or a node around it whose time ran out while it waited, failed as `rejected`. */
async function isInRejected(original: RunContents, path: string, runError: RunEnd['error']): Promise<boolean> {
  const around = await Promise.all(pathsUpFrom(path).map((outer) => original.outcome(outer)));
  const errors = [runError, ...around.map((outcome) => (outcome?.status === 'failed' ? outcome.error : undefined))];
  return errors.some((error) => error?.code === 'rejected' && isWithin(path, error.node ?? ''));
}

/** In a replay nobody is asked: a signal comes as it did, an approval is decided as it was, and one that was never decided is granted. */
export async function signalsOf(original: RunContents, { error }: RunEnd): Promise<Replay['signals']> {
  const signals: Replay['signals'] = {};
  for (const path of original.paths()) {
    const { kind } = await original.task(path);
    if (kind !== approval.kind && kind !== awaitSignal.kind) continue;
    const outcome = await original.outcome(path);
    if (kind === awaitSignal.kind) {
      const wait = childPath(path, 'signal');
      const body = outcome?.status === 'succeeded' ? outcome.output : await unfitSignal(original, wait);
      if (body !== undefined) signals[wait] = body;
      continue;
    }
    const isRefused =
      outcome && outcome.status !== 'cancelled' ? isRefusal(outcome) : await isInRejected(original, path, error);
    const wait = childPath(path, DECISION);
    const decided = await original.outcome(wait);
    if (decided?.status === 'succeeded') signals[wait] = (decided.output as WaitResult)?.body ?? null;
    else if (isRefused) signals[wait] = { approved: false };
  }
  return signals;
}

/** Runs a recorded run again. With live models it takes the catalog as it is now, so that a new version can be tried. */
export async function replayPlanner(
  engine: Engine,
  caller: Caller,
  original: RunContents,
  { live_models = false, version }: ReplayRun,
): Promise<Planner> {
  const { id, app, kind, groups, isBatch, maxSteps, timeoutMs, revision, replay: earlier } = original.header;
  const { end } = (await original.value<RunState>(field.state)) as RunState;
  const root = await original.task('');
  if (!end || end.status === 'cancelled' || earlier || (root.kind !== 'graph' && root.kind !== 'single')) {
    throw new GearboxError(
      'conflict',
      'Only a graph, a search or a chat completion that has succeeded or failed can be replayed.',
    );
  }
  if (version !== undefined && !live_models)
    throw new GearboxError('invalid_request', 'Another version has no recording, so "version" needs "live_models".');

  const input = (await original.value<Json>(field.input)) ?? null;
  const replay: Replay = {
    of: id,
    hasLiveModels: live_models,
    signals: await signalsOf(original, end),
    retried: original.paths().filter((path) => path.endsWith(AFTER_RETRY)),
  };
  const common = {
    replay,
    groups,
    // The recorded answers may quote documents that its own searches no longer find.
    restrictions: await original.value<string[][]>(field.restrictions),
    // It holds that user's words, so it is erased with them.
    user: original.header.user,
    attachments: original.header.attachments,
    earlierTurns: await original.value<ConversationTurn[]>(field.earlierTurns),
    isHidden: true,
    trial: undefined,
    webhook: undefined,
    priority: isBatch ? ('batch' as const) : undefined,
  };
  if (!live_models || app === undefined || (version ?? original.header.version) === undefined) {
    return () => ({
      ...common,
      kind,
      app,
      version: original.header.version,
      root,
      input,
      revision: live_models ? undefined : revision,
      max_steps: maxSteps,
      timeout_seconds: timeoutMs / 1000,
      budget: original.header.budget,
    });
  }
  return async (snapshot, runId) => ({
    ...(await graphPlanner(engine, caller, { app, input, version: version ?? snapshot.apps.get(app)?.stable.version })(
      snapshot,
      runId,
    )),
    ...common,
  });
}
