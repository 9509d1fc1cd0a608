import {
  isJsonObject,
  type Json,
  type JsonObject,
  type ModelChoice,
  type Snapshot,
  type StepSkill,
  stringifyJson,
} from '@gearbox/contracts';
import { type Conversation, type Flow, orNull, resolveTool } from '@gearbox/graph';
import { structuredAnswer } from '../llm/structured';
import { userText } from '../user-text';

/** What a skill had when it asked, kept for the turn that answers it. */
type Pending = { turn: number; input: JsonObject; question: string };

const memoryOf = (skill: string): string => `skill:${skill}`;

/** Set if the skill asked for a parameter in the conversation's last turn. */
export async function pendingOf(skill: string, conversation: Conversation | undefined): Promise<Pending | undefined> {
  const recalled = (await conversation?.recall(memoryOf(skill))) as Pending | null | undefined;
  return recalled && recalled.turn + 1 === (await conversation?.length()) ? recalled : undefined;
}

export async function forgetPending(skill: string, conversation: Conversation | undefined): Promise<void> {
  await conversation?.remember(memoryOf(skill), null);
}

const isGiven = (value: Json | undefined): boolean =>
  value !== undefined && value !== null && (typeof value !== 'string' || value.trim() !== '');

/** An input's fields, without those that are null or blank. */
export const givenIn = (input: Json): JsonObject =>
  Object.fromEntries(
    Object.entries(isJsonObject(input) ? input : { message: input }).filter(([, value]) => isGiven(value)),
  );

/** What the tool that takes a parameter says of it. */
export function describeParameter(name: string, { graph }: StepSkill, snapshot: Snapshot): JsonObject {
  const toolStep = graph.nodes.find((node) => node.type === 'tool' && node.from_input?.includes(name));
  const properties =
    toolStep?.type === 'tool' ? resolveTool(snapshot, toolStep.tool).input_schema.properties : undefined;
  const schema = isJsonObject(properties) ? properties[name] : undefined;
  return isJsonObject(schema) ? schema : {};
}

const nullableSchema = (schema: JsonObject): JsonObject =>
  orNull(
    Object.fromEntries(Object.entries(schema).filter(([keyword]) => ['type', 'enum', 'description'].includes(keyword))),
  );

function questionFor(missing: [string, JsonObject][], sampleOfLanguage: string): string {
  const isChinese = /\p{sc=Han}/u.test(sampleOfLanguage) && !/[\p{sc=Hiragana}\p{sc=Katakana}]/u.test(sampleOfLanguage);
  const labels = missing.map(([name, { description }]) =>
    typeof description === 'string' && description ? `${name} (${description})` : name,
  );
  return isChinese
    ? `请问您的 ${labels.join('、')} 是什么？`
    : `Could you give me the ${new Intl.ListFormat('en').format(labels)}?`;
}

/**
 * The input of a skill's steps, with each parameter taken by name or read from the user's text; or else a question.
 * It `hasNews` if this turn gave a parameter that was missing.
 */
export async function gatherParameters(
  skill: StepSkill,
  given: Json,
  pending: Pending | undefined,
  model: ModelChoice,
  flow: Flow,
): Promise<{ input: JsonObject } | { question: string; hasNews: boolean; warnings?: string[] }> {
  const { snapshot, conversation } = flow.scope;
  const own = givenIn(given);
  const said = Object.keys(own).length > 0 ? userText(own) : '';
  const unnamed = skill.parameters.filter((name) => !Object.hasOwn(own, name));
  const wanted = unnamed.map((name): [string, JsonObject] => [name, describeParameter(name, skill, snapshot)]);
  const input: JsonObject = { ...pending?.input, ...own };

  let warnings: string[] | undefined;

  if (said && wanted.length > 0) {
    const output_schema = {
      type: 'object',
      properties: Object.fromEntries(wanted.map(([name, schema]) => [name, nullableSchema(schema)])),
    };
    const system = `Extract ${unnamed.join(', ')} from the user's text, for this task: ${skill.description}
Answer with only a JSON object that fits this schema. Use null for a value that the user did not give; never guess one.
${stringifyJson(output_schema)}`;
    const earlier = pending
      ? ([
          { role: 'user', content: userText(pending.input) },
          { role: 'assistant', content: pending.question },
        ] as const)
      : [];
    const task = structuredAnswer.task({
      model,
      output_schema,
      // A model that finds nothing often says so in plain words.
      otherwise: {},
      messages: [{ role: 'system', content: system }, ...earlier, { role: 'user', content: said }],
    });
    const answer = await flow.result('parameters', task);
    const extracted = answer.output as JsonObject;
    ({ warnings } = answer);
    for (const name of unnamed)
      if (Object.hasOwn(extracted, name) && isGiven(extracted[name])) input[name] = extracted[name]!;
  }
  if (typeof pending?.input.message === 'string' && typeof own.message === 'string')
    input.message = `${pending.input.message}\n${own.message}`;

  const missing = wanted.filter(([name]) => !Object.hasOwn(input, name));
  if (missing.length === 0) {
    // An agent may have called it earlier in this run with less, and the next turn must not take that up again.
    await forgetPending(skill.name, conversation);
    return { input };
  }
  const question = questionFor(missing, typeof input.message === 'string' ? input.message : skill.description);
  await conversation?.remember(memoryOf(skill.name), {
    turn: await conversation.length(),
    input,
    question,
  } satisfies Pending);
  const hasNews = skill.parameters.some(
    (name) => Object.hasOwn(input, name) && !Object.hasOwn(pending?.input ?? {}, name),
  );
  return { question, hasNews, warnings };
}
