import {
  type ChatMessage,
  type ChatRequest,
  type GivenFile,
  type Graph,
  type GraphNode,
  isJsonObject,
  type Json,
  parseArguments,
} from '@gearbox/contracts';
import { compileGraph } from '@gearbox/graph';
import type { GivenTurn } from '@gearbox/runs';
import { refusal } from './face';
import { textIn } from './transcript';

/** A method or `length` is what code asks of an input that is text. */
const FIELD_IN_CODE = /\binput\??\.(?!length\b)([\p{L}_][\p{L}\p{N}_]*)(?![\p{L}\p{N}_(])/gu;

export const textOfMessage = ({ content }: ChatMessage): string =>
  typeof content === 'string' ? content : textIn(content);

const filesOfMessage = ({ content }: ChatMessage): GivenFile[] =>
  typeof content === 'string'
    ? []
    : content.flatMap((part) => (part.type === 'text' ? [] : { url: part.url, name: part.name }));

function assertSuitsApp({ tool_choice: choice, output_schema }: ChatRequest): void {
  if (choice && choice !== 'auto' && choice !== 'none')
    throw refusal('An app calls its own tools, so "tool_choice" cannot demand one.');
  if (output_schema)
    throw refusal('An app decides the form of its answer, so it takes no "response_format" or other format.');
}

/** The last user message, and all that came before it as turns of a conversation. */
export function conversationIn(request: ChatRequest): {
  text: string;
  attachments: GivenFile[];
  earlierTurns: GivenTurn[];
} {
  assertSuitsApp(request);
  const question = request.messages.findLast(({ role }) => role !== 'system');
  if (question?.role !== 'user') throw refusal('For an app, the conversation must end with a user message.');
  const earlierTurns: GivenTurn[] = [];
  for (const message of request.messages) {
    const text = textOfMessage(message);
    const files = filesOfMessage(message);
    if (message === question || (text === '' && files.length === 0)) continue;
    // A caller's system message counts as the user's words: it must not rank beside the app's own instructions.
    const side = message.role === 'assistant' ? 'answer' : 'question';
    let turn = earlierTurns.at(-1);
    if (!turn || (side === 'question' && turn.answer)) earlierTurns.push((turn = { question: '', answer: '' }));
    turn[side] += turn[side] ? `\n\n${text}` : text;
    for (const file of files) (turn.attachments ??= []).push(file);
  }
  return { text: textOfMessage(question), attachments: filesOfMessage(question), earlierTurns };
}

/** Code that has an `input` of its own does not see the app's. */
function fieldsReadByCode(node: GraphNode): string[] {
  if (node.type === 'loop') return node.nodes.flatMap(fieldsReadByCode);
  if (node.type !== 'code' || node.input !== undefined) return [];
  return Array.from(node.code.matchAll(FIELD_IN_CODE), ([, name]) => name as string);
}

export const takesText = (name: string): boolean => name === 'message' || name === 'q';

const hasDefault = (properties: Json | undefined, name: string): boolean =>
  isJsonObject(properties) && isJsonObject(properties[name]) && 'default' in properties[name];

/** The fields that an app wants in its input: those its schema names, else those its expressions and its code read. */
export function inputFieldsOf(graph: Graph): string[] {
  const { input_schema: schema, nodes } = graph;
  const required = (Array.isArray(schema?.required) ? (schema.required as string[]) : []).filter(
    (name) => takesText(name) || !hasDefault(schema?.properties, name),
  );
  if (required.length > 0) return required;
  if (isJsonObject(schema?.properties)) return Object.keys(schema.properties);
  const read = [...compileGraph(graph).inputFields, ...nodes.flatMap(fieldsReadByCode)];
  return read.length === 0 && schema?.type === 'object' ? ['message'] : [...new Set(read)];
}

/** A chat client can send only text, so it is put where the app looks for it. */
export function inputFor(graph: Graph, text: string): Json {
  const fields = inputFieldsOf(graph);
  if (fields.length === 0) return text;
  const given = parseArguments(text);
  if (typeof given !== 'string' && fields.some((name) => Object.hasOwn(given, name))) return given;
  const field = fields.length === 1 ? fields[0] : fields.find(takesText);
  if (field) return { [field]: text };
  throw refusal(
    `This app's input has the fields ${fields.join(', ')}. Send them as a JSON object in the last message.`,
  );
}
