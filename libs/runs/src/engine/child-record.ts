import { LIMITS, type RunError } from '@gearbox/contracts';
import { type Child, childPath, type Task } from '@gearbox/graph';
import { nodeOf, type TaskRecord } from '../store/records';
import { compositeOf } from './tasks';

type StartError = Omit<RunError, 'node'>;

/** The kind of a task that failed before it could start, such as a node whose prompt could not be rendered. */
const FAILED_START = 'error';
const failedStart = (input: StartError): Task => ({ kind: FAILED_START, input });

export const startErrorOf = ({ kind, input }: TaskRecord): StartError | undefined =>
  kind === FAILED_START ? (input as StartError) : undefined;

const TOO_DEEP = failedStart({ code: 'limit_exceeded', message: `Loops and apps may nest ${LIMITS.nesting} deep.` });

/** A child as it is stored, with what it inherits from its parent. */
export function childRecord(
  parentPath: string,
  parent: TaskRecord,
  child: Exclude<Child, { skipped: true }>,
  at: number,
): TaskRecord {
  const task = 'error' in child ? failedStart(child.error) : child.task;
  const nests = compositeOf(task)?.nests;
  const depth = task.rehearsal ? 0 : (parent.depth ?? 0) + (nests ? 1 : 0);
  // The time for each call. An app that is called as a tool is one call, however many steps it has.
  const callMs = child.stepTimeoutMs ?? parent.stepTimeoutMs;
  const { kind, input, guards, fixed, hasEffect, limits } = depth > LIMITS.nesting ? TOO_DEEP : task;
  return {
    kind,
    input,
    at,
    caught: child.caught,
    fixed,
    hasEffect,
    streamsAs: child.speaks && nodeOf(parentPath, parent),
    isDraft: (child.speaks && (child.speaks === 'draft' || parent.isDraft)) || undefined,
    retries: child.retries ?? parent.retries,
    timeoutMs: child.timeoutMs ?? (nests ? callMs : undefined),
    stepTimeoutMs: nests ? undefined : callMs,
    depth: depth || undefined,
    guards: guards ? [...(parent.guards ?? []), ...guards] : parent.guards,
    appLimits: limits
      ? [...(parent.appLimits ?? []), { ...limits, path: childPath(parentPath, child.name) }]
      : parent.appLimits,
    rehearsal: task.rehearsal ?? parent.rehearsal,
  };
}
