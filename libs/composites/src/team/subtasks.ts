import {
  type Child,
  childPath,
  type Composite,
  type Failure,
  type Next,
  type Scope,
  type Success,
  type Task,
  type TaskMaker,
} from '@gearbox/graph';
import { resultText } from '../agent/calls';
import type { Action } from '../agent/toolbox';
import { labelled } from '../memory/prompt';
import type { Subtask } from './plan';
import { type Brief, type Member, memberTask, warningsOf } from './team';

/** A subtask with who does it: a member, or a call that the plan spells out. */
export type Assignment = Subtask & ({ by: Member } | { call: Task; kind: Action['kind'] });

export type Report = Subtask & ({ result: string; warnings: string[] } | Omit<Failure, 'status'>);
export type Finished = Extract<Report, { result: string }>;

interface SubtasksInput {
  brief: Brief;
  assignments: Assignment[];
  /** Results that an earlier plan left. */
  finished: Finished[];
}

/** Ids. A subtask in none of these lists is waiting, or will never start because one that it needs has failed. */
interface SubtasksState {
  open: string[];
  succeeded: string[];
  failed: string[];
}

/** Such a skill has run none of its steps, so nothing may build on it. */
const onlyAsked = ({ stop_reason }: Success<unknown>): boolean => stop_reason === 'needs_input';

async function reportsOf({ assignments }: SubtasksInput, ids: string[], scope: Scope): Promise<Report[]> {
  const settled = assignments.filter(({ id }) => ids.includes(id));
  const outcomes = await scope.outcomes(settled.map(({ id }) => childPath(scope.path, id)));
  return settled.flatMap((assignment, index): Report[] => {
    const { id, goal, tool, arguments: args, depends, expected_output } = assignment;
    const subtask = { id, goal, tool, arguments: args, depends, expected_output };
    const outcome = outcomes[index];
    if (outcome?.status === 'failed') return [{ ...subtask, error: outcome.error, tookEffect: outcome.tookEffect }];
    if (outcome?.status !== 'succeeded') return [];
    const result = resultText('kind' in assignment ? assignment.kind : undefined, outcome);
    if (onlyAsked(outcome)) return [{ ...subtask, error: { code: 'invalid_arguments', message: result, node: null } }];
    return [{ ...subtask, result, warnings: warningsOf(id, outcome) }];
  });
}

async function childFor(assignment: Assignment, input: SubtasksInput, scope: Scope): Promise<Child> {
  const { id: name, goal, tool, depends, expected_output } = assignment;
  if ('call' in assignment) return { name, task: assignment.call, caught: true };
  const reports = [...input.finished, ...((await reportsOf(input, depends, scope)) as Finished[])];
  const needed = depends.flatMap((id) => reports.findLast((report) => report.id === id) ?? []);
  const task = memberTask(assignment.by, input.brief, [
    ...needed.flatMap(({ id, result }) => labelled(`Result of subtask ${id}`, result)),
    `\n\nYour part of this task, and nothing more: ${goal}\nExpected output: ${expected_output}`,
    tool ? `\nUse the tool ${tool}.` : '',
  ]);
  return { name, task, caught: true };
}

async function proceed(input: SubtasksInput, state: SubtasksState, scope: Scope): Promise<Next<SubtasksState>> {
  const { open, succeeded, failed } = state;
  const planned = new Set(input.assignments.map(({ id }) => id));
  const started = new Set([...open, ...succeeded, ...failed]);
  const ready = input.assignments.filter(
    ({ id, depends }) => !started.has(id) && depends.every((other) => succeeded.includes(other) || !planned.has(other)),
  );
  if (open.length + ready.length === 0) return { output: await reportsOf(input, [...started], scope) };
  return {
    start: await Promise.all(ready.map((assignment) => childFor(assignment, input, scope))),
    state: { ...state, open: [...open, ...ready.map(({ id }) => id)] },
  };
}

/** Starts each subtask as soon as those that it needs have succeeded. A failure holds up only what depends on it. */
export const subtasks: Composite<SubtasksInput, SubtasksState> & TaskMaker<SubtasksInput, Report[]> = {
  kind: 'subtasks',
  isPart: true,
  task: (input) => ({ kind: 'subtasks', input }),
  start: (input, scope) => proceed(input, { open: [], succeeded: [], failed: [] }, scope),

  async advance(input, { name, outcome }, scope) {
    const before = await scope.state();
    const list = outcome.status === 'succeeded' && !onlyAsked(outcome) ? 'succeeded' : 'failed';
    const state = { ...before, open: before.open.filter((id) => id !== name), [list]: [...before[list], name] };
    scope.progress(state.succeeded.length + state.failed.length, input.assignments.length);
    return proceed(input, state, scope);
  },

  children: async (_input, scope) => (await scope.state()).open,
};
