import type { ModelChoice } from './graph';
import type { Json, JsonObject } from './json';

export type ContentPart =
  { type: 'text'; text: string } | { type: 'image'; /** An http(s) or data URL. */ url: string };

export interface ToolCall {
  tool_call_id: string;
  tool_name: string;
  /** The raw text when the model wrote something that is not a JSON object. */
  arguments: JsonObject | string;
}

export interface AssistantMessage {
  role: 'assistant';
  content: string;
  tool_calls?: ToolCall[];
  /** The turn as its vendor wrote it, reasoning signatures included. Replayed only to the same `origin`. */
  native?: { origin: string; value: Json };
}

export type ChatMessage =
  | { role: 'system'; content: string }
  | { role: 'user'; content: string | ContentPart[] }
  | AssistantMessage
  | { role: 'tool'; tool_call_id: string; tool_name: string; content: string; is_error?: boolean };

export interface ToolSpec {
  name: string;
  description: string;
  input_schema: JsonObject;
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
  parallel_tool_calls?: boolean;
  /** Asked of the vendor natively where it can be. Checking the answer is the caller's job. */
  output_schema?: JsonObject;
}

export interface ChatTurn {
  message: AssistantMessage;
  finish_reason: 'stop' | 'length' | 'tool_calls' | 'content_filter';
}

/** One call to one vendor, successful or not. */
export interface ModelCall {
  provider: string;
  protocol: string;
  model: string;
  operation: 'chat' | 'embeddings' | 'rerank';
  started_at: number;
  duration_ms: number;
  /** Cached tokens included. */
  input_tokens: number;
  /** Reasoning tokens included. */
  output_tokens: number;
  cached_input_tokens?: number;
  /** Null when the model has no price. */
  cost_usd: number | null;
  estimated?: boolean;
  error?: string;
}

/** Notes `prefix + from` to `prefix + to`, each a list of messages. Keeps a long conversation out of each turn's input. */
export interface History {
  prefix: string;
  from: number;
  to: number;
}

export interface ChatInput extends ChatRequest {
  /** Follows `messages`. */
  history?: History;
  /** Follows `history`. */
  closing?: ChatMessage[];
}

export interface ModelJobs {
  /** A turn of which only the text matters. */
  text: { input: ChatInput; output: string };
  chat: { input: ChatInput; output: ChatTurn };
}
export const MODEL_JOB_POOLS = { text: 'llm', chat: 'llm' } as const;

export function historyNotes({ prefix, from, to }: History): string[] {
  return Array.from({ length: Math.max(0, to - from + 1) }, (_, index) => `${prefix}${from + index}`);
}

/** The request that a turn's input stands for. */
export async function assembleRequest(
  input: ChatInput,
  load: (notes: string[]) => Promise<unknown[]>,
): Promise<ChatRequest> {
  if (!input.history && !input.closing) return input;
  const { history, closing = [], ...request } = input;
  const earlier = history ? ((await load(historyNotes(history))) as ChatMessage[][]) : [];
  return { ...request, messages: [...request.messages, ...earlier.flat(), ...closing] };
}
