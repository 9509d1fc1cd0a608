import { GearboxError, type Json, type StepKind, type ToolCallInput } from '@gearbox/contracts';
import { LRUCache } from 'lru-cache';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Engine } from '../engine/engine';
import type { Attempt } from '../execution/attempt';
import { RunContents } from '../reading/run-contents';
import type { RunAddress } from '../store/keys';
import type { AttemptRecord, Replay, TaskRecord } from '../store/records';

interface RecordedStep {
  task: TaskRecord;
  lastAttempt: AttemptRecord;
  output: Json | undefined;
}

/** They call nothing, and a recorded count would be of another text. */
const COUNTS_TOKENS = new Set<string>(['measure', 'share', 'split'] satisfies StepKind[]);

const isSameTool = (a: unknown, b: unknown): boolean =>
  (['server', 'tool'] as const).every((name) => (a as ToolCallInput)[name] === (b as ToolCallInput)[name]);

/** Paths can differ from the recording's: a new version has other nodes, and a replay has no conversation behind it. */
function closest(steps: Map<string, RecordedStep>, { path, task, voice, job }: Attempt): RecordedStep | undefined {
  const fits = (other: TaskRecord): boolean =>
    other.kind === task.kind && (job.lease.pool !== 'tool' || isSameTool(other.input, task.input));
  const atPath = steps.get(path);
  if (atPath && fits(atPath.task) && (job.lease.pool !== 'tool' || isDeepStrictEqual(atPath.task.input, task.input)))
    return atPath;
  const candidates = [...steps.values()].filter((step) => fits(step.task));
  const withSameInput = candidates.find((step) => isDeepStrictEqual(step.task.input, task.input));
  return withSameInput ?? candidates.findLast((step) => (step.task.voice ?? step.lastAttempt.path) === voice);
}

/** Answers the steps of replays as their originals were answered. */
export class Recordings {
  private readonly loaded = new LRUCache<string, Map<string, RecordedStep>, RunAddress>({
    max: 500,
    ttl: 10_000,
    ttlAutopurge: true,
    ignoreFetchAbort: true,
    fetchMethod: (_id, _stale, { context }) => this.load(context),
  });

  constructor(private readonly engine: Engine) {}

  /** A tool is never called. A search runs for real unless that would call a model. */
  async answer(attempt: Attempt, replay: Replay, live: () => Promise<unknown>): Promise<unknown> {
    const { pool } = attempt.job.lease;
    if (COUNTS_TOKENS.has(attempt.task.kind)) return live();
    if (replay.hasLiveModels && (pool === 'llm' || pool === 'retrieve')) return live();
    const recorded = closest(
      await this.loaded.forceFetch(replay.of, { context: { tenant: attempt.tenant, id: replay.of } }),
      attempt,
    );
    if (!recorded)
      throw new GearboxError(
        pool === 'tool' ? 'tool_failed' : 'model_failed',
        'The recording has no answer to this call, and a replay does not make it.',
      );
    const {
      lastAttempt: { startedAt, endedAt, error, calls },
      output,
    } = recorded;
    if (pool === 'retrieve' && !calls) return live();

    await sleep(endedAt - startedAt, null, { signal: attempt.signal });
    if (output === undefined)
      throw new GearboxError(error?.code ?? 'cancelled', error?.message ?? 'The recorded step was stopped.');
    if ((attempt.task.kind as StepKind) === 'text') attempt.emitText(output as string);
    return output;
  }

  private async load(address: RunAddress): Promise<Map<string, RecordedStep>> {
    const contents = await RunContents.read(this.engine, address);
    const steps = new Map<string, RecordedStep>();
    for (const lastAttempt of await contents.attempts()) {
      const outcome = await contents.outcome(lastAttempt.path);
      steps.set(lastAttempt.path, {
        task: await contents.task(lastAttempt.path),
        lastAttempt,
        output: outcome?.status === 'succeeded' ? outcome.output : undefined,
      });
    }
    return steps;
  }
}
