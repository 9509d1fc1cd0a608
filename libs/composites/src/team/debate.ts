import { asText, type Json } from '@gearbox/contracts';
import { type Script, script, type Success } from '@gearbox/graph';
import { labelled, type Prompt } from '../memory/prompt';
import { similarity } from './similarity';
import { type Brief, type Member, memberTask, sharedBrief, type TeamInput, teamResult, warningsOf } from './team';

/** By member. */
type Answers = Record<string, string>;

const REPLY = '\n\nWeigh the other answers, then give your own again in full. If nothing changes your mind, repeat it.';
const DECIDE = '\n\nYou are the judge of this debate. Weigh the answers and give the final one, with your reasons.';

const shown = (answers: Answers, reader?: string): Prompt =>
  Object.entries(answers).flatMap(([name, answer]) =>
    labelled(name === reader ? 'Your last answer' : `Answer of ${name}`, answer),
  );

interface RoundInput {
  brief: Brief;
  members: Member[];
  before?: Answers;
  /** Those of the rounds before, which it passes on. */
  warnings?: string[];
}

const answering = script<RoundInput, Answers>(
  'debate-round',
  async ({ brief, members, before, warnings = [] }, flow) => {
    const results = (await flow.all(
      members.map((member) => ({
        name: member.name,
        task: memberTask(member, brief, before && [...shown(before, member.name), REPLY]),
      })),
    )) as Success[];
    const named = members.map(({ name }, index) => ({ name, result: results[index] as Success }));
    return {
      output: Object.fromEntries(named.map(({ name, result }) => [name, asText(result.output)])),
      warnings: [...new Set([...warnings, ...named.flatMap(({ name, result }) => warningsOf(name, result))])],
    };
  },
);

export const debateRound: Script<RoundInput, Answers> = { ...answering, isPart: true };

interface DebateInput extends TeamInput {
  maxRounds: number;
  convergeAt: number;
}

/** Rounds side by side until no member changes much, then the judge. The memo is the number of the round. */
export const debate = script<DebateInput, Json, number>('debate', async (team, flow) => {
  const { members, judge, maxRounds, convergeAt } = team;
  const { scope, memo: round } = flow;
  const briefNote = `${scope.path}#brief`;
  if (round === undefined) {
    const shared = await sharedBrief(team, flow);
    flow.once.keep(briefNote, shared);
    return { again: 1 };
  }
  const [brief] = (await scope.load([briefNote])) as [Brief];
  const [earlier] = (round === 1 ? [] : await scope.outcomes([`${scope.path}/${round - 1}`])) as Success[];
  const before = earlier?.output as Answers | undefined;
  const { output: answers, warnings = [] } = await flow.result(
    String(round),
    debateRound.task({ brief, members, before, warnings: earlier?.warnings }),
  );

  const hasConverged =
    before !== undefined &&
    members.every(({ name }) => similarity(before[name] ?? '', answers[name] ?? '') >= convergeAt);
  flow.once.progress(round, hasConverged ? round : maxRounds);
  if (!hasConverged && round < maxRounds) return { again: round + 1 };
  const verdict = await flow.result('judge', memberTask(judge, brief, [...shown(answers), DECIDE]), {
    speaks: 'final',
  });
  return teamResult(verdict, warnings, hasConverged ? undefined : 'max_rounds');
});
