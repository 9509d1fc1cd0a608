import { GearboxError, type ToolCallInput } from '@gearbox/contracts';
import type { Success } from '@gearbox/graph';
import { LRUCache } from 'lru-cache';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Attempt } from '../execution/attempt';
import { RunContents } from '../reading/run-contents';
import type { RunAddress } from '../store/keys';
import { type AttemptRecord, nodeOf, type Replay, type TaskRecord } from '../store/records';
import type { RunStore } from '../store/run-store';

/** An answer comes this long before its step's timeout at the latest, as the recording says what came of that. */
const SPARE_MS = 50;

interface RecordedStep {
  task: TaskRecord;
  lastAttempt: AttemptRecord;
  success: Success | undefined;
}

const isSameTool = (a: unknown, b: unknown): boolean =>
  (['server', 'tool'] as const).every((name) => (a as ToolCallInput)[name] === (b as ToolCallInput)[name]);

/** Paths can differ from the recording's: a new version has other nodes, and a replay has no conversation behind it. */
function closest(steps: Map<string, RecordedStep>, { path, task, node, traits }: Attempt): RecordedStep | undefined {
  const isEffect = traits.replay === 'effect';
  const fits = (other: TaskRecord): boolean =>
    other.kind === task.kind && (!isEffect || isSameTool(other.input, task.input));
  const atPath = steps.get(path);
  if (atPath && fits(atPath.task) && (!isEffect || isDeepStrictEqual(atPath.task.input, task.input))) return atPath;
  const candidates = [...steps.values()].filter((step) => fits(step.task));
  const withSameInput = candidates.find((step) => isDeepStrictEqual(step.task.input, task.input));
  return withSameInput ?? candidates.findLast((step) => nodeOf(step.lastAttempt.path, step.task) === node);
}

/** Answers the steps of replays as their originals were answered. */
export class Recordings {
  /** By the replay's id, as a retry may change the original between two replays. */
  private readonly loaded = new LRUCache<string, Map<string, RecordedStep>, RunAddress>({
    max: 500,
    ttl: 10_000,
    ttlAutopurge: true,
    ignoreFetchAbort: true,
    fetchMethod: (_id, _stale, { context }) => this.load(context),
  });

  constructor(private readonly store: RunStore) {}

  /** A tool is never called. A search runs for real unless that would call a model. */
  async answer(attempt: Attempt, replay: Replay, live: () => Promise<unknown>): Promise<unknown> {
    const { replay: how, streams } = attempt.traits;
    if (how === 'pure' || (replay.hasLiveModels && how !== 'effect')) return live();
    const recorded = closest(
      await this.loaded.forceFetch(attempt.header.id, { context: { tenant: attempt.tenant, id: replay.of } }),
      attempt,
    );
    if (!recorded)
      throw new GearboxError(
        how === 'effect' ? 'tool_failed' : 'model_failed',
        'The recording has no answer to this call, and a replay does not make it.',
      );
    const {
      lastAttempt: { startedAt, endedAt, error, calls },
      success,
    } = recorded;
    if (how === 'search' && !calls) {
      try {
        return await live();
      } catch (thrown) {
        // It would call a model today, which the replay has no budget for.
        if (!(thrown instanceof GearboxError) || thrown.code !== 'budget_exceeded') throw thrown;
      }
    }

    const delayMs = Math.min(endedAt - startedAt, attempt.deadline - SPARE_MS - Date.now());
    await sleep(Math.max(0, delayMs), null, { signal: attempt.signal });
    if (!success)
      throw new GearboxError(error?.code ?? 'cancelled', error?.message ?? 'The recorded step was stopped.');
    const { output, warnings, stop_reason, files } = success;
    attempt.warnings = warnings;
    attempt.stopReason = stop_reason;
    attempt.files.kept = files;
    if (streams === 'output') attempt.emitText(output as string);
    return output;
  }

  private async load(address: RunAddress): Promise<Map<string, RecordedStep>> {
    const contents = await RunContents.read(this.store, address);
    const steps = new Map<string, RecordedStep>();
    for (const lastAttempt of await contents.attempts()) {
      const outcome = await contents.outcome(lastAttempt.path);
      steps.set(lastAttempt.path, {
        task: await contents.task(lastAttempt.path),
        lastAttempt,
        success: outcome?.status === 'succeeded' ? outcome : undefined,
      });
    }
    return steps;
  }
}
