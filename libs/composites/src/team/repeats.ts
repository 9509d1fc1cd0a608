import type { JsonObject } from '@gearbox/contracts';
import { fullNameOf } from '@gearbox/graph';
import { isDeepStrictEqual } from 'node:util';
import type { AgentTool } from '../agent/toolbox';
import type { Assignment, Finished } from './subtasks';

export interface Planned {
  assignment: Assignment;
  /** If the plan spells out a call: the one that is made, and then those of the members who might have had it. */
  calls?: unknown[];
}

/** What a call does. Members may know different tools by one name, and fix different arguments. */
export function callIdentity({ action }: AgentTool, args: JsonObject): unknown {
  return action.kind === 'tool' ? [fullNameOf(action.tool), { ...args, ...action.fixed }] : [action, args];
}

/** The calls that a member makes by itself are not in the plan, so there only the goal can tell. */
function repeats({ assignment, calls }: Planned, done: Planned): boolean {
  const [made] = done.calls ?? [];
  return calls && made ? calls.some((call) => isDeepStrictEqual(call, made)) : assignment.goal === done.assignment.goal;
}

/** Planners often list finished work again, and its side effects must not happen twice. */
export function withoutFinished(
  plan: Planned[],
  earlierPlan: Planned[],
  finished: Finished[],
): { assignments: Assignment[]; finished: Finished[] } {
  const assignments: Assignment[] = [];
  const renamed: Finished[] = [];
  for (const planned of plan) {
    const repeated = earlierPlan.filter((earlier) => repeats(planned, earlier)).map(({ assignment }) => assignment.id);
    const done = finished.find(({ id }) => repeated.includes(id));
    if (done) renamed.push({ ...done, id: planned.assignment.id });
    else assignments.push(planned.assignment);
  }
  return { assignments, finished: [...finished, ...renamed] };
}
