import { asText, type Json } from '@gearbox/contracts';
import { type Flow, type Scope, script, type Success } from '@gearbox/graph';
import { callTask, failureText } from '../agent/calls';
import { type AgentTool, discoverLateTools, guardsIn, isCalled, toolboxOf } from '../agent/toolbox';
import { answerFault, askWithRepair } from '../llm/checked-answer';
import { cutText } from '../memory/cut';
import { labelled, type Prompt } from '../memory/prompt';
import { PLAN_FORMAT, readPlan, type Subtask } from './plan';
import { callIdentity, type Planned, withoutFinished } from './repeats';
import { type Finished, type Report, subtasks } from './subtasks';
import { type Brief, type Member, memberTask, sharedBrief, type TeamInput, teamResult } from './team';

const LONGEST_ROLE = 500;
/** Ends the name of a plan that a retry asked for. */
export const AFTER_RETRY = '-retried';

interface Crew extends TeamInput {
  roster: { member: Member; offers: AgentTool[] }[];
}

const isFinished = (report: Report): report is Finished => 'result' in report;

function rosterText({ roster }: Crew): string {
  const lines = roster.map(({ member: { name, instructions = '' }, offers }) =>
    [`- ${name}: ${cutText(instructions, LONGEST_ROLE)}`, ...offers.map(({ spec }) => `  tool ${asText(spec)}`)].join(
      '\n',
    ),
  );
  return `\n\nPlan this task for these members:\n${lines.join('\n')}`;
}

const reported = (reports: Report[]): Prompt =>
  reports.flatMap((report) =>
    isFinished(report)
      ? labelled(`Result of subtask ${report.id} (${report.goal})`, report.result)
      : labelled(`Subtask ${report.id} (${report.goal}) failed`, failureText(report)),
  );

/** The subtasks that a failure held up, which have no report. */
const heldUp = (plan: Subtask[], reports: Report[]): Prompt =>
  plan
    .filter(({ id }) => !reports.some((report) => report.id === id))
    .map(({ id, goal }) => `\n\nSubtask ${id} (${goal}) was not started, as one that it needs has failed.`);

/** A plan reaches only the tools that members have, with their fixed arguments and approvals. */
function assign(subtask: Subtask, place: number, { roster, brief }: Crew, scope: Scope): Planned {
  const { id, member: name, tool, arguments: args } = subtask;
  const named = roster.filter(({ member }) => !name || member.name === name);
  if (named.length === 0) throw answerFault(`"${id}" names "${name}", who is not a member`);
  const able = named.flatMap(({ member, offers }) => {
    const offer = tool ? offers.find((candidate) => isCalled(candidate, tool)) : undefined;
    return tool && !offer ? [] : [{ member, offer, offers }];
  });
  const chosen = able[place % able.length];
  if (!chosen) throw answerFault(`"${id}" names the tool "${tool}", which ${name ? `${name} lacks` : 'no member has'}`);
  const { member, offer, offers } = chosen;
  // A plan may spell a tool in several ways. Under one name, the member finds it.
  const spelt = { ...subtask, tool: offer?.spec.name };
  if (!offer || !args) return { assignment: { ...spelt, by: member } };
  const call = callTask(offer, args, {
    scope,
    guards: guardsIn(offers, member, scope.snapshot),
    model: member.model,
    input: brief.input,
  });
  const calls = [chosen, ...able].flatMap((other) => (other.offer ? [callIdentity(other.offer, args)] : []));
  return { assignment: { ...spelt, call, kind: offer.action.kind }, calls };
}

/** The planner's checked plan, with one turn to mend it. */
async function makePlan(
  flow: Flow,
  name: string,
  crew: Crew,
  reports: Report[],
  undone: Prompt = [],
): Promise<Planned[]> {
  const again = reports.length > 0 ? '\n\nPlan what is still to do. Finished subtasks may be named in "depends".' : '';
  const request: Prompt = [rosterText(crew), ...reported(reports), ...undone, again, `\n\n${PLAN_FORMAT}`];
  const finished = reports.filter(isFinished).map(({ id }) => id);
  const ask = (child: string, prompt: Prompt): Promise<Success> =>
    flow.result(child, memberTask(crew.planner, crew.brief, prompt));
  const askedIn = flow.pin(`${name}-epoch`, flow.scope.epoch);
  return askWithRepair<Success, Planned[] | Promise<Planned[]>>(flow, {
    repair: `${name}-repair`,
    ask: () => ask(name, request),
    read: (answer) => readPlan(answer, finished).map((subtask, place) => assign(subtask, place, crew, flow.scope)),
    askAgain: (repair, { output }, fault) =>
      ask(repair, [
        ...request,
        ...labelled('Your plan', asText(output)),
        `\n\nThat plan cannot be used: ${fault}. Write it again.`,
      ]),
    giveUp(fault) {
      // A retry keeps the planner's finished answers, so it would only fail on them again.
      const next = name + AFTER_RETRY;
      if (askedIn < flow.scope.epoch || flow.scope.replaysRetry(next))
        return makePlan(flow, next, crew, reports, undone);
      throw answerFault(`The planner's plan cannot be used, even after a repair turn: ${fault}.`);
    },
  });
}

export const planAndExecute = script<TeamInput, Json>('plan-execute', async (team, flow) => {
  const brief: Brief = await sharedBrief(team, flow);
  const late = await discoverLateTools(flow, team.members);
  const roster = flow.pin(
    'roster',
    team.members.map((member) => ({ member, offers: toolboxOf(member, flow.scope.snapshot, late) })),
  );
  const crew = { ...team, brief, roster };

  const plan = await makePlan(flow, 'plan', crew, []);
  const assignments = plan.map(({ assignment }) => assignment);
  const first = await flow.run('execute', subtasks.task({ brief, assignments, finished: [] }));
  let latest = first;
  let undone = heldUp(assignments, first);
  const failures = first.filter((report) => 'error' in report);
  // A subtask that failed halfway would be planned again whole, and its side effects with it.
  if (failures.length > 0 && !failures.some(({ tookEffect }) => tookEffect)) {
    const rest = withoutFinished(await makePlan(flow, 'replan', crew, first, undone), plan, first.filter(isFinished));
    const second = await flow.run('execute-again', subtasks.task({ brief, ...rest }));
    // A planner with nothing left to try has given up, so the first failures stand.
    if (second.length > 0) {
      latest = second;
      undone = heldUp(rest.assignments, second);
    }
  }

  const reports = latest === first ? first : [...first.filter(isFinished), ...latest];
  const closing = '\n\nWrite the final answer to the task from these results. Say what failed or was left undone.';
  const answer = await flow.result(
    'answer',
    memberTask(team.judge, brief, [...reported(reports), ...undone, closing]),
    {
      speaks: 'final',
    },
  );
  const warnings = reports.flatMap((report) =>
    isFinished(report) ? report.warnings : `${report.id}: ${failureText(report)}`,
  );
  return teamResult(answer, warnings, reports.every(isFinished) ? undefined : 'subtask_failed');
});
