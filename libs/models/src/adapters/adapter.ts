import {
  type ChatMessage,
  type ChatRequest,
  isJsonObject,
  type Json,
  type JsonObject,
  type ToolCall,
} from '@gearbox/contracts';
import type { Attempt } from '../attempt';
import type { Candidate } from '../routing/candidates';
import { truncatedStream, unknownEnding } from '../vendor-error';

export type Ending = 'stop' | 'length' | 'content_filter';

export interface WireCall {
  id?: string;
  name: string;
  /** JSON text, as far as the model managed. */
  arguments: string;
}

/** What is left to say of a turn once its text, thinking and usage have been reported to the attempt. */
export interface Reply {
  ending: Ending;
  calls: WireCall[];
  /** What the vendor needs to see again in later turns. */
  native?: Json;
}

/** One vendor protocol. */
export interface ChatAdapter {
  /** Settings that the protocol has no place for. */
  readonly ignores: readonly (keyof ChatRequest)[];
  /** Whether a call id that another model made can be sent as it is. */
  takesCallId(id: string, isRepeated: boolean, candidate: Candidate): boolean;
  /** Whether this output schema can be asked for natively. */
  takesSchema(schema: JsonObject, request: ChatRequest): boolean;
  stream(request: ChatRequest, attempt: Attempt): Promise<Reply>;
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

/** Vendors refuse a past call whose arguments are not a JSON object, even though their own model wrote them. */
export function argumentsObjectOf(call: Pick<ToolCall, 'arguments'>): JsonObject {
  return typeof call.arguments === 'string' ? { invalid_json: call.arguments } : call.arguments;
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
