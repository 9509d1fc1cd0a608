import {
  type AgentSpec,
  answerOf,
  type AssistantMessage,
  type ChatInput,
  type ChatTurn,
  GearboxError,
  inKeyOrder,
  type Json,
  linkedFileIds,
  samplingOf,
  stringifyJson,
  type ToolCall,
} from '@gearbox/contracts';
import { type Child, type Flow, script, type ScriptResult, step, type Success, type Task } from '@gearbox/graph';
import { hash } from 'node:crypto';
import { fittedAnswer } from '../llm/structured';
import type { Recall } from '../memory/earlier-turns';
import type { Attached } from '../memory/files';
import { DEFAULT_CONTEXT_TOKENS, inputWindow } from '../memory/limits';
import { Memory, type MemoryState, type ToolResult } from '../memory/memory';
import type { Prompt } from '../memory/prompt';
import { runSkill, type SkillInput } from '../skill/skill';
import { saidIn } from '../user-text';
import { type CallContext, callTask, instructionsOf, failureText, resultText } from './calls';
import { resumeSkill, triggeredSkill } from './selected-skill';
import { type AgentTool, discoverLateTools, guardsIn, enabledSkills, toolboxOf } from './toolbox';

export interface AgentInput {
  spec: AgentSpec;
  prompt: Prompt;
  attached?: Attached;
  recall?: Recall;
  /** The graph's input, for an agent that has skills. */
  input?: Json;
  /** The user's text may select a skill outright. Not so in a team, where every member and round would run it. */
  followsTriggers?: boolean;
}

interface Progress {
  turn: number;
  memory: MemoryState;
  /** A digest of the last turn's calls, and how many turns running have made them. */
  calls: string;
  repeats: number;
}

type Round = Promise<ScriptResult<Json, Progress>>;

const DEFAULT_MAX_TURNS = 10;
const MOST_REPEATS = 3;
const LAST_WORD = 'No more tool calls are possible. Answer now from what you have, and say what is still undone.';
/** Kept free under the cap for `LAST_WORD`. */
const LAST_WORD_TOKENS = 30;
const LIMIT_WORDS = { max_turns: 'it had used all its turns', repeated_call: 'it kept making the same call' };

const offersNote = ({ scope }: Flow<Progress>): string => `${scope.path}#offers`;

function capOf(
  { model, max_tokens, context_tokens = DEFAULT_CONTEXT_TOKENS }: AgentSpec,
  flow: Flow<Progress>,
  hasTools: boolean,
): number {
  const window = flow.pin('window', inputWindow(flow.scope.snapshot, model, max_tokens));
  return Math.min(context_tokens, window) - (hasTools ? LAST_WORD_TOKENS : 0);
}

function digestOf(calls: ToolCall[]): string {
  const texts = calls.map((call) => stringifyJson([call.tool_name, call.arguments], inKeyOrder));
  return hash('sha256', texts.sort().join(), 'base64').slice(0, 16);
}

/** Never with an `output_schema`, which a skill's answer would not fit. */
const yieldsToSkills = ({ spec, followsTriggers }: AgentInput): boolean =>
  Boolean(followsTriggers && !spec.output_schema);

async function begin(given: AgentInput, flow: Flow<Progress>): Round {
  const { spec, prompt, attached, recall, input = null } = given;
  const { snapshot } = flow.scope;
  const { model, output_schema, context_tokens = DEFAULT_CONTEXT_TOKENS } = spec;
  const skills = yieldsToSkills(given) ? enabledSkills(spec, snapshot) : [];
  const triggered = triggeredSkill(skills, saidIn(input) ?? '');
  const skillTask = (skill: string, asked?: SkillInput['asked']): Task<Json> => ({
    ...runSkill.task({ skill, input, model, asked }),
    guards: guardsIn(toolboxOf(spec, snapshot, new Map()), spec, snapshot),
  });
  if (triggered?.format === 'steps') return flow.result('skill', skillTask(triggered.name), { speaks: 'final' });
  const resumed = recall && !triggered && (await resumeSkill(flow, skills, (skill) => skillTask(skill, 'resumed')));
  if (resumed) return resumed;

  const offers = toolboxOf(spec, snapshot, await discoverLateTools(flow, [spec]));
  flow.once.keep(offersNote(flow), offers);
  const format =
    output_schema && `Your final answer is only JSON that fits this schema:\n${stringifyJson(output_schema)}`;
  const system = [spec.instructions, triggered && instructionsOf(triggered), format].filter(Boolean).join('\n\n');
  const tools = offers.length > 0 ? offers.map((offer) => offer.spec) : undefined;
  const { state: memory } = await Memory.open(flow, {
    request: { model, tools, messages: system ? [{ role: 'system', content: system }] : [] },
    prompt,
    attached,
    cap: capOf(spec, flow, tools !== undefined),
    recall,
  });
  const needed = memory.tokens + (tools ? LAST_WORD_TOKENS : 0);
  if (needed > context_tokens)
    throw new GearboxError(
      'limit_exceeded',
      `The instructions, tools and question alone take ${needed} tokens, and "context_tokens" is ${context_tokens}.`,
    );
  return { again: { turn: 1, memory, calls: '', repeats: 0 } };
}

function childFor(name: string, call: ToolCall, offer: AgentTool | undefined, context: CallContext): Child {
  try {
    if (!offer)
      throw new GearboxError('unknown_tool', `There is no tool "${call.tool_name}". Call only those on offer.`);
    return { name, caught: true, task: callTask(offer, call.arguments, context) };
  } catch (error) {
    if (!(error instanceof GearboxError)) throw error;
    return { name, caught: true, error: { code: error.code, message: error.message } };
  }
}

/** Runs a turn's calls side by side. A failure becomes a result that the model can act on. */
async function runCalls(
  given: AgentInput,
  flow: Flow<Progress>,
  turn: number,
  calls: ToolCall[],
): Promise<ToolResult[]> {
  const { spec, input, recall } = given;
  const [all = []] = (await flow.scope.load([offersNote(flow)])) as AgentTool[][];
  const offers = calls.map((call) => all.find((offer) => offer.spec.name === call.tool_name));
  const context: CallContext = {
    scope: flow.scope,
    guards: guardsIn(all, spec, flow.scope.snapshot),
    model: spec.model,
    input,
    // Had the user answered a skill's question, that skill would be speaking now.
    asked: recall && yieldsToSkills(given) ? 'dropped' : undefined,
  };
  flow.once.think(`Calling ${calls.map((call) => call.tool_name).join(', ')}`);
  const outcomes = await flow.all<Json>(
    calls.map((call, index) => childFor(`call-${turn}-${index + 1}`, call, offers[index], context)),
  );
  return outcomes.map((outcome, index) => {
    const { tool_call_id, tool_name } = calls[index] as ToolCall;
    const result = { role: 'tool', tool_call_id, tool_name } as const;
    if (outcome.status === 'succeeded') {
      const content = resultText(offers[index]?.action.kind, outcome);
      return { ...result, content, files: [...linkedFileIds(content), ...(outcome.files ?? [])] };
    }
    const cause = outcome.status === 'failed' ? failureText(outcome) : 'The call was stopped.';
    return { ...result, content: `Error: ${cause}`, is_error: true };
  });
}

function finalAnswer(turn: ChatTurn): Success {
  const { text, warning } = answerOf(turn);
  if (text.trim() === '') throw new GearboxError('model_failed', 'The model gave neither an answer nor a usable call.');
  return warning ? { output: text, stop_reason: 'max_tokens', warnings: [warning] } : { output: text };
}

/** Vendors differ on whether a schema may go with tools, so it is sent only where no tool is on offer. */
const withoutTools = (spec: AgentSpec, memory: Memory): ChatInput => ({
  ...memory.request,
  ...samplingOf(spec),
  tools_note: undefined,
  output_schema: spec.output_schema,
});

async function answerFrom(flow: Flow<Progress>, spec: AgentSpec, memory: Memory, turn: ChatTurn): Promise<Success> {
  const { output_schema } = spec;
  return output_schema
    ? fittedAnswer(flow, { ...withoutTools(spec, memory), output_schema }, answerOf(turn).text)
    : finalAnswer(turn);
}

async function lastTurn(
  flow: Flow<Progress>,
  spec: AgentSpec,
  name: string,
  memory: Memory,
  limit: keyof typeof LIMIT_WORDS,
): Round {
  const task = step('chat', { ...withoutTools(spec, memory), closing: [{ role: 'user', content: LAST_WORD }] });
  const turn = await flow.run(name, task, { speaks: spec.output_schema ? 'draft' : 'final' });
  if (spec.output_schema || turn.message.content.trim() !== '')
    return { ...(await answerFrom(flow, spec, memory, turn)), stop_reason: limit };
  const notice = `The agent stopped without an answer: ${LIMIT_WORDS[limit]} (${limit}).`;
  flow.once.say(notice);
  return { output: turn.message.content + notice, stop_reason: limit };
}

async function takeTurn(input: AgentInput, flow: Flow<Progress>, progress: Progress): Round {
  const { spec } = input;
  const { model, max_turns = DEFAULT_MAX_TURNS } = spec;
  const {
    turn,
    repeats,
    memory: { hasTools },
  } = progress;
  const name = `turn-${turn}`;
  const memory = new Memory(flow, model, capOf(spec, flow, hasTools), progress.memory);
  if (repeats >= MOST_REPEATS) return lastTurn(flow, spec, name, memory, 'repeated_call');
  if (turn > max_turns) return lastTurn(flow, spec, name, memory, 'max_turns');

  const request = hasTools ? { ...memory.request, ...samplingOf(spec) } : withoutTools(spec, memory);
  const reply = await flow.run(name, step('chat', request), {
    speaks: hasTools || spec.output_schema ? 'draft' : 'final',
  });
  const message: AssistantMessage = reply.message;
  const { tool_calls: calls = [] } = message;
  if (calls.length === 0 || reply.finish_reason === 'content_filter') return answerFrom(flow, spec, memory, reply);

  if (message.content !== '') flow.once.unsay();
  await memory.add(String(turn), message, await runCalls(input, flow, turn, calls));
  const digest = digestOf(calls);
  return {
    again: {
      turn: turn + 1,
      memory: memory.state,
      calls: digest,
      repeats: digest === progress.calls ? repeats + 1 : 1,
    },
  };
}

/** The tool loop. Each model turn and each call is a child, so a crash repeats none that has finished. */
export const agent = script<AgentInput, Json, Progress>('agent', (input, flow) =>
  flow.memo ? takeTurn(input, flow, flow.memo) : begin(input, flow),
);
