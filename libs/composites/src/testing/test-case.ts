import {
  asText,
  type CaseResult,
  type Check,
  GearboxError,
  type Graph,
  type Json,
  type JsonObject,
  type RunError,
  type TestCase,
} from '@gearbox/contracts';
import {
  type Child,
  childPath,
  type ConversationTurn,
  type Flow,
  onMeter,
  type Outcome,
  outputOf,
  type Rehearsed,
  script,
  type Stage,
  stageNote,
  turnNotes,
} from '@gearbox/graph';
import { fittedInput, graphTask, limitsOf } from '../graph/source';
import { turnMessages } from '../memory/earlier-turns';
import { rememberedAnswer } from '../memory/remembered-answer';
import { userText } from '../user-text';
import { evaluateCheck, type Evidence, judgeTask, verdictOf } from './checks';

/** What all the cases of one side share. It is a note, so that no case stores it again. */
export interface Side {
  app: string;
  graph: Graph;
  checks: Check[];
  /** How much of an output a result may hold. */
  mostCharacters: number;
}

interface CaseInput {
  /** The note that holds the side. */
  side: string;
  case: TestCase;
}

function keepTurn({ once, scope }: Flow, number: number, turn: ConversationTurn): void {
  const { turns, messages } = turnNotes(scope.path);
  once.keep(turns + number, turn);
  once.keep(messages + number, turnMessages(turn));
}

function turnChild(flow: Flow, { side, case: { user } }: CaseInput, { app, graph }: Side, turn: PlannedTurn): Child {
  const { name, number: turns } = turn;
  try {
    const input = onMeter(() => fittedInput(graph, turn.input), flow.scope.meter);
    const rehearsal = { path: childPath(flow.scope.path, name), user, turns };
    const task = graphTask({ note: side, input, inConversation: true });
    return { name, caught: true, task: { ...task, limits: limitsOf(app, graph), rehearsal } };
  } catch (error) {
    if (!(error instanceof GearboxError)) throw error;
    return { name, caught: true, error: { code: error.code, message: error.message } };
  }
}

interface PlannedTurn {
  name: string;
  input: Json;
  /** Its place in the conversation, if the case is one. */
  number?: number;
}

/** Plays the turns until one fails. Gives the last outcome, and what each turn did. */
async function playTurns(flow: Flow, given: CaseInput, side: Side): Promise<[Outcome, Rehearsed[]]> {
  const { input = null, earlier_inputs = [], history = [], tools, tool_calls, signals, rejections } = given.case;
  const inputs = [...earlier_inputs, input];
  const converses = history.length + earlier_inputs.length > 0;
  history.forEach((turn, number) => keepTurn(flow, number, turn));
  const played: Rehearsed[] = [];
  let memory: JsonObject = {};
  for (let index = 0; ; index++) {
    const name = `turn-${index + 1}`;
    const path = childPath(flow.scope.path, name);
    const turn = { name, input: inputs[index] ?? null, number: converses ? history.length + index : undefined };
    flow.once.keep(stageNote(path), { tools, tool_calls, signals, rejections, memory } satisfies Stage);
    const [outcome] = (await flow.all([turnChild(flow, given, side, turn)])) as [Outcome];
    const rehearsed = await flow.scope.rehearsed(path);
    played.push(rehearsed);
    if (outcome.status !== 'succeeded' || index === earlier_inputs.length) return [outcome, played];
    memory = { ...memory, ...rehearsed.memory };
    const answer = rememberedAnswer(outcome.output, rehearsed.citations);
    keepTurn(flow, history.length + index, { question: userText(turn.input), answer });
  }
}

/** A rejection whose path is misspelt, or has moved in a new version, would otherwise pass as a yes. */
function missedRejection({ rejections = {} }: TestCase, played: Rehearsed[]): RunError | undefined {
  const asked = new Set(played.flatMap(({ approvals }) => approvals));
  const missed = Object.keys(rejections).find((node) => !asked.has(node));
  const approved = [...asked].find((node) => !Object.hasOwn(rejections, node));
  if (missed === undefined || approved === undefined) return undefined;
  const message = `The case rejects "${missed}", which the app did not ask for, and "${approved}" got a yes. Check the paths in its rejections.`;
  return { code: 'case_failed', message, node: null };
}

async function runChecks(flow: Flow, checks: Check[], evidence: Evidence): Promise<CaseResult['checks']> {
  const judges = checks.filter(({ judge }) => judge !== undefined);
  const verdicts = await flow.all<Json>(
    judges.map((check, index) => ({ name: `judge-${index + 1}`, caught: true, task: judgeTask(check, evidence) })),
  );
  return checks.map((check) => {
    const verdict = verdicts[judges.indexOf(check)];
    return verdict ? verdictOf(check, verdict) : evaluateCheck(check, evidence, flow.scope.meter);
  });
}

function shown(output: Json, mostCharacters: number): Pick<CaseResult, 'output' | 'is_cut'> {
  const text = asText(output);
  if (text.length <= mostCharacters) return { output };
  return { output: text.slice(0, mostCharacters).toWellFormed(), is_cut: true };
}

export const sumOfCosts = (costs: (number | null)[]): number | null =>
  costs.includes(null) ? null : Math.round(costs.reduce<number>((sum, cost) => sum + (cost ?? 0), 0) * 1e9) / 1e9;

/** One case against one version. The app's failure is its result, not its own failure. */
export const testCase = script<CaseInput, CaseResult>('test-case', async (given, flow) => {
  const [side] = (await flow.scope.load([given.side])) as [Side];
  const { id, input = null, expected = null } = given.case;
  const [outcome, played] = await playTurns(flow, given, side);
  const error = outcome.status === 'failed' ? outcome.error : missedRejection(given.case, played);
  const output = outcome.status === 'succeeded' ? outputOf(outcome) : null;
  const hasAnswered = outcome.status === 'succeeded' && !error;
  const calls = played.flatMap((turn) => turn.calls);
  const citations = played.at(-1)?.citations ?? [];
  const checks = hasAnswered ? await runChecks(flow, side.checks, { input, expected, output, citations, calls }) : [];
  return {
    output: {
      id: String(id),
      passed: hasAnswered && checks.every(({ passed }) => passed),
      ...shown(output, side.mostCharacters),
      checks,
      error,
      calls,
      cost_usd: sumOfCosts(played.map(({ costUsd }) => costUsd)),
      latency_ms: played.reduce((sum, { durationMs }) => sum + durationMs, 0),
      node: flow.scope.path,
    },
  };
});
