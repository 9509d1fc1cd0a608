import { asText, isStepKind } from '@gearbox/contracts';
import type { Outcome } from '@gearbox/graph';
import type { Driver } from '../engine/driver';
import type { Ending } from '../engine/end-run';
import { RunContents } from '../reading/run-contents';
import type { AttemptRecord, TaskRecord } from '../store/records';
import { attemptSpan, callSpan, taskSpan } from './spans';

export function exportTaskSpan(
  { engine, tx, header, epoch }: Driver,
  path: string,
  task: TaskRecord,
  outcome: Outcome,
): void {
  const { tracer } = engine.platform;
  if (tracer)
    tx.afterCommit(() =>
      tracer.record(
        taskSpan(header, epoch, path, task, tx.now, outcome.status === 'failed' ? outcome.error.code : undefined),
      ),
    );
}

/** A run that ends early leaves composites open, and their children's spans would have no parent. */
export function exportOpenSpans({ engine, tx, header, epoch }: Driver, { status, error }: Ending): void {
  const { tracer, log } = engine.platform;
  if (!tracer) return;
  tx.afterCommit(() => {
    RunContents.read(engine, header)
      .then(async (contents) => {
        for (const path of contents.paths()) {
          const task = await contents.task(path);
          if (!isStepKind(task.kind) && !contents.isSettled(path))
            tracer.record(taskSpan(header, epoch, path, task, tx.now, error?.code ?? status));
        }
      })
      .catch((cause: unknown) => log.warn({ err: cause }, 'could not export the spans of a run that ended early'));
  });
}

export function exportAttemptSpans(
  { engine, tx, header, epoch }: Driver,
  id: string,
  task: TaskRecord,
  record: AttemptRecord,
  output: unknown,
): void {
  const { tracer, settings } = engine.platform;
  if (!tracer) return;
  tx.afterCommit(() => {
    const span = attemptSpan(header, epoch, id, task, record);
    if (settings.GEARBOX_TRACE_CONTENT)
      Object.assign(span.attributes, { 'gearbox.input': asText(task.input), 'gearbox.output': asText(output) });
    tracer.record(span);
    record.calls?.forEach((call, index) => tracer.record(callSpan(span, call, index)));
  });
}
