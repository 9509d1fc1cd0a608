import {
  argumentsObjectOf,
  type ChatMessage,
  type ChatRequest,
  type EmbeddingOptions,
  isJsonObject,
  type Json,
  type JsonObject,
  stringifyJson,
  type ToolCall,
  type ToolSpec,
} from '@gearbox/contracts';
import type { VendorRequest } from '../vendor-request';
import { suitsStrictMode } from '../fitting/schemas';
import type { Candidate } from '../routing/candidates';
import { truncatedStream, unknownEnding } from '../vendor-error';

export type Ending = 'stop' | 'length' | 'content_filter';

export interface WireCall {
  id?: string;
  name: string;
  /** JSON text, as far as the model managed. */
  arguments: string;
}

/** What is left to say of a turn once its text, thinking and usage have been reported. */
export interface Reply {
  ending: Ending;
  calls: WireCall[];
  /** The vendor gave calls as the reason why the turn ended. */
  endsForCalls?: boolean;
  /** What the vendor needs to see again in later turns. */
  native?: Json;
  /** `native` is signed over all that preceded it. */
  isBoundToPrefix?: boolean;
  stopSequence?: string;
  /** How the server signs its answers. */
  fingerprint?: string;
}

/** One vendor protocol. */
export interface Adapter {
  /** No two calls of a conversation may share an id. */
  readonly needsDistinctCallIds?: boolean;
  /** Whether this output schema can be asked for natively. */
  takesSchema(schema: JsonObject, request: ChatRequest): boolean;
  stream(request: ChatRequest, outgoing: VendorRequest): Promise<Reply>;
  /** For a vendor that has embedding models: a vector for each text, as it was sent. */
  embed?(texts: string[], options: EmbeddingOptions, outgoing: VendorRequest): Promise<unknown[]>;
}

/** No ending, or one that we do not know, is never a success. */
export function endingOf(reason: string | null | undefined, known: Record<string, Ending>): Ending {
  if (!reason) throw truncatedStream();
  if (!Object.hasOwn(known, reason)) throw unknownEnding(reason);
  return known[reason] as Ending;
}

/** For protocols that keep instructions apart from the conversation. */
export function systemTextOf(messages: ChatMessage[]): string | undefined {
  return messages.flatMap((message) => (message.role === 'system' ? message.content : [])).join('\n\n') || undefined;
}

export function parseDataUrl(url: string): { mediaType: string; base64: string } | undefined {
  const head = /^data:([^;,]+)[^,]*;base64,/.exec(url.slice(0, 200));
  return head?.[1] ? { mediaType: head[1], base64: url.slice(head[0].length) } : undefined;
}

/** For protocols that want one message a speaker, with all results of a turn's calls together. Empty ones are left out. */
export function mergeTurns<Role, Part>(turns: [Role, Part[]][]): [Role, Part[]][] {
  const merged: [Role, Part[]][] = [];
  for (const [role, parts] of turns) {
    const last = merged.at(-1);
    if (last?.[0] === role) last[1].push(...parts);
    else if (parts.length > 0) merged.push([role, [...parts]]);
  }
  return merged;
}

/** Whether the vendor can itself hold a tool's arguments to its schema. They are checked afterwards in any case. */
export function isStrict({ strict, input_schema }: ToolSpec, { fields }: VendorRequest): boolean {
  return strict === true && suitsStrictMode(input_schema) && fields.allows('strict_tools');
}

const THINKING_BUDGETS: Record<string, number> = { none: 0, minimal: 1024, low: 2048, medium: 8192 };

/** For models that take a number of tokens in place of an effort. */
export const thinkingBudgetOf = (effort: string): number =>
  Object.hasOwn(THINKING_BUDGETS, effort) ? (THINKING_BUDGETS[effort] as number) : 24_576;

/** Half of a surrogate pair, as a cut text may end in, is no Unicode, and vendors refuse the whole request for it. */
export function wellFormedJson(json: string): string {
  // JSON.stringify escapes a surrogate only when it stands alone.
  if (!json.includes('\\ud')) return json;
  return json.replace(/\\(?:\\|ud[89a-f][\da-f]{2})/g, (escape) => (escape.length > 2 ? '\ufffd' : escape));
}

export const argumentsTextOf = (call: ToolCall): string => wellFormedJson(stringifyJson(argumentsObjectOf(call)));

/** OpenAI's protocols have no mark for a call that failed, so its text must say so. */
export const resultTextOf = ({ content, is_error }: { content: string; is_error?: boolean }): string =>
  is_error && !/^error\b/i.test(content) ? `Error: ${content}` : content;

function filledIn(body: Record<string, unknown>, extra: JsonObject): Record<string, unknown> {
  const added = Object.entries(extra).map(([field, value]): [string, unknown] => {
    const own = body[field];
    return [field, isJsonObject(own) && isJsonObject(value) ? filledIn(own, value) : (own ?? value)];
  });
  return { ...body, ...Object.fromEntries(added) };
}

/** Adds the model's `extra_body` where the call says nothing, so it can never lift a budget's cap. */
export function withExtraBody<Body extends object>(body: Body, { model }: Candidate): Body {
  return model.extra_body ? (filledIn(body as Record<string, unknown>, model.extra_body) as Body) : body;
}
