import { GearboxError } from './errors';
import type { ModelChoice } from './graph';
import { isJsonObject, type Json, type JsonObject } from './json';
import { parseJson } from './json-text';
import { nestsTooDeep } from './limits';

/** An `image` has an http(s) or data URL, and goes to the vendor as it is. A `file` has a link, which only the step that calls the model follows. */
export type ContentPart =
  { type: 'text'; text: string } | { type: 'image' | 'file'; url: string; name?: string; detail?: string };

export interface ToolCall {
  tool_call_id: string;
  tool_name: string;
  /** The raw text when the model wrote something that is not a JSON object. */
  arguments: JsonObject | string;
}

export function parseArguments(text: string): JsonObject | string {
  if (text.trim() === '') return {};
  try {
    const value: unknown = parseJson(text);
    return isJsonObject(value) && !nestsTooDeep(value) ? value : text;
  } catch {
    return text;
  }
}

/** Vendors refuse a call whose arguments are not a JSON object, even though their own model wrote them. */
export function argumentsObjectOf(call: Pick<ToolCall, 'arguments'>): JsonObject {
  return typeof call.arguments === 'string' ? { invalid_json: call.arguments } : call.arguments;
}

export interface AssistantMessage {
  role: 'assistant';
  content: string;
  name?: string;
  tool_calls?: ToolCall[];
  /** The turn as its vendor wrote it, reasoning signatures included. Replayed only to the same `origin`. */
  native?: {
    origin: string;
    value: Json;
    /** A digest of all that preceded the turn, where the signature holds only after exactly that. */
    prefix?: string;
  };
}

/** A `name` tells speakers of one role apart. */
export type ChatMessage =
  | { role: 'system'; content: string; name?: string }
  | { role: 'user'; content: string | ContentPart[]; name?: string }
  | AssistantMessage
  | { role: 'tool'; tool_call_id: string; tool_name: string; content: string; is_error?: boolean };

export interface ToolSpec {
  name: string;
  description: string;
  input_schema: JsonObject;
  /** The arguments of each call must fit the schema. */
  strict?: boolean;
}

export interface ChatRequest {
  model?: ModelChoice;
  messages: ChatMessage[];
  tools?: ToolSpec[];
  tool_choice?: 'auto' | 'none' | 'required' | { name: string };
  temperature?: number;
  max_tokens?: number;
  top_p?: number;
  stop?: string[];
  seed?: number;
  presence_penalty?: number;
  frequency_penalty?: number;
  reasoning_effort?: string;
  verbosity?: string;
  parallel_tool_calls?: boolean;
  /** Asked of the vendor natively where it can be. Checking the answer is the caller's job. */
  output_schema?: JsonObject;
  /** What the caller will send again, for a vendor that caches only when asked. */
  cache?: { system?: boolean; messages?: boolean };
  /** With `disabled`, a prompt that is too long fails with `context_length_exceeded` and is never shortened. */
  truncation?: 'auto' | 'disabled';
}

export interface EmbeddingOptions extends Pick<ChatRequest, 'truncation'> {
  purpose?: 'query' | 'document';
  dimensions?: number;
}

/** The parts of a call's tokens that vendors count apart. */
export interface TokenDetails {
  cached_input_tokens?: number;
  cache_write_tokens?: number;
  reasoning_tokens?: number;
}

export interface ChatTurn {
  message: AssistantMessage;
  finish_reason: 'stop' | 'length' | 'tool_calls' | 'content_filter';
  /** Which of `stop` ended the turn, where the vendor says. */
  stop_sequence?: string;
  tokens?: TokenDetails;
}

/** One call to one vendor, successful or not. */
export interface ModelCall extends TokenDetails {
  provider: string;
  protocol: string;
  /** The vendor's name in traces, where it is not the protocol's. */
  vendor?: string;
  model: string;
  /** The vendor's name for the model, where it differs. */
  model_id?: string;
  operation: 'chat' | 'embeddings' | 'rerank';
  started_at: number;
  duration_ms: number;
  /** Cached tokens included. */
  input_tokens: number;
  /** Reasoning tokens included. */
  output_tokens: number;
  /** Null when the model has no price. */
  cost_usd: number | null;
  estimated?: boolean;
  error?: string;
}

/** Notes `prefix + from` to `prefix + to`, each a list of messages. Keeps a long conversation out of each turn's input. */
export interface NoteRange {
  prefix: string;
  from: number;
  to: number;
}

export interface ChatInput extends ChatRequest {
  /** Follows `messages`. A string names one note. */
  history?: (NoteRange | string)[];
  /** Follows `history`. */
  closing?: ChatMessage[];
  /** The note that holds `tools`. */
  tools_note?: string;
  /** The ids of the files that have been read for this turn. Any other file in its messages is only named. */
  files?: string[];
}

export interface ShareInput {
  texts: string[];
  /** The tokens that the texts may have between them. */
  room: number;
  /** They may also have no more than `part` of what `request` leaves of `cap`. */
  beside?: { request: ChatInput; cap: number; part: number };
}

export interface ModelJobs {
  /** A turn of which only the text matters. */
  text: { input: ChatInput; output: string };
  chat: { input: ChatInput; output: ChatTurn };
  /** Each vector is little-endian 32-bit floats, in base64. */
  embed: { input: { model: string; texts: string[] } & EmbeddingOptions; output: string[] };
  /** Counts the tokens of each note of the history, and of all the rest. */
  measure: { input: ChatInput; output: { notes: number[]; rest: number } };
  /** The most tokens that any one text may have, and how many characters of each fit in them. */
  share: { input: ShareInput; output: { tokens: number; lengths: number[] } };
  /** Where to end each piece of a text, so that none has more than `tokens`. */
  split: { input: { text: string; tokens: number }; output: number[] };
}

export function historyNotes(history: ChatInput['history'] = []): string[] {
  return history.flatMap((part) =>
    typeof part === 'string'
      ? part
      : Array.from(
          { length: Math.max(0, part.to - part.from + 1) },
          (_, index) => `${part.prefix}${part.from + index}`,
        ),
  );
}

export const namesNotes = ({ history, closing, tools_note }: ChatInput): boolean =>
  Boolean(history ?? closing ?? tools_note);

/** The request that a turn's input stands for. */
export async function assembleRequest(
  input: ChatInput,
  load: (notes: string[]) => Promise<unknown[]>,
): Promise<ChatRequest & Pick<ChatInput, 'files'>> {
  if (!namesNotes(input)) return input;
  const { history, closing = [], tools_note, ...request } = input;
  const notes = await load([...historyNotes(history), ...(tools_note ? [tools_note] : [])]);
  const tools = tools_note ? (notes.pop() as ToolSpec[]) : request.tools;
  return { ...request, tools, messages: [...request.messages, ...(notes as ChatMessage[][]).flat(), ...closing] };
}

/** An answer that is missing, or less than whole, must not pass for an ordinary one. */
export function answerOf({ message: { content }, finish_reason }: ChatTurn): { text: string; warning?: string } {
  if (finish_reason === 'content_filter')
    throw new GearboxError(
      'model_failed',
      `The model or its content filter refused to answer. ${content.slice(0, 500)}`.trim(),
    );
  if (finish_reason !== 'length') return { text: content };
  if (!content)
    throw new GearboxError(
      'model_failed',
      'The model used up its output tokens before it wrote anything. Raise max_tokens.',
    );
  return { text: content, warning: 'The answer was cut off at the limit on output tokens.' };
}
