import { Anthropic } from '@anthropic-ai/sdk';
import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
import {
  argumentsObjectOf,
  type ChatMessage,
  type ChatRequest,
  type ContentPart,
  type Json,
  parseArguments,
  stringifyJson,
  unwrapIntegers,
  wrapIntegers,
} from '@gearbox/contracts';
import type { VendorRequest } from '../vendor-request';
import { canBeClosed } from '../fitting/schemas';
import { THINKING_OUTPUT_CAP } from '../routing/budget';
import { InputSize } from '../tokens';
import {
  type Adapter,
  type Ending,
  endingOf,
  isStrict,
  mergeTurns,
  parseDataUrl,
  type Reply,
  systemTextOf,
  thinkingBudgetOf,
  withExtraBody,
} from './adapter';
import { LINGER_MS } from './post';
import { sdkOptions } from './sdk-options';

const SMALL_DEFAULT_CAP = 8192;
const SMALLEST_THINKING_BUDGET = 1024;
const ENDINGS: Record<string, Ending> = {
  end_turn: 'stop',
  stop_sequence: 'stop',
  tool_use: 'stop',
  max_tokens: 'length',
  model_context_window_exceeded: 'length',
  refusal: 'content_filter',
};

type Block = Anthropic.ContentBlockParam;

// A blank text block is refused.
const textBlocks = (text: string): Block[] => (text.trim() ? [{ type: 'text', text }] : []);

function partBlocks(part: ContentPart): Block[] {
  if (part.type === 'text') return textBlocks(part.text);
  const inline = parseDataUrl(part.url);
  if (!inline) return [{ type: 'image', source: { type: 'url', url: part.url } }];
  const media_type = inline.mediaType as Anthropic.Base64ImageSource['media_type'];
  return [{ type: 'image', source: { type: 'base64', media_type, data: inline.base64 } }];
}

function blocksOf(message: ChatMessage): Block[] {
  switch (message.role) {
    case 'system':
      return [];
    case 'user':
      return typeof message.content === 'string' ? textBlocks(message.content) : message.content.flatMap(partBlocks);
    case 'tool':
      return [
        {
          type: 'tool_result',
          tool_use_id: message.tool_call_id,
          content: message.content,
          is_error: message.is_error,
        },
      ];
    case 'assistant': {
      if (message.native) return message.native.value as unknown as Block[];
      const calls = (message.tool_calls ?? []).map((call): Block => ({
        type: 'tool_use',
        id: call.tool_call_id,
        name: call.tool_name,
        input: argumentsObjectOf(call),
      }));
      return [...textBlocks(message.content), ...calls];
    }
  }
}

function toolChoiceOf({
  tools,
  tool_choice: choice,
  parallel_tool_calls,
}: ChatRequest): Anthropic.ToolChoice | undefined {
  if (!tools) return undefined;
  if (choice === 'none') return { type: 'none' };
  const serial = parallel_tool_calls === false && { disable_parallel_tool_use: true };
  if (typeof choice === 'object') return { type: 'tool', name: choice.name, ...serial };
  return { type: choice === 'required' ? 'any' : 'auto', ...serial };
}

// The API has no default. Thinking comes out of this cap too, so it is as large as current models all take.
function defaultCapOf(request: ChatRequest, { candidate: { model }, fields }: VendorRequest): number {
  if (model.max_output_tokens) return model.max_output_tokens;
  const room = (model.context_tokens ?? Infinity) - InputSize.ofChat(request).upperBound;
  return room >= THINKING_OUTPUT_CAP && fields.allows('large_default_cap') ? THINKING_OUTPUT_CAP : SMALL_DEFAULT_CAP;
}

/** Some servers refuse a cap that does not fit beside the prompt. Others only stop there, and are left the whole cap. */
async function capOf(request: ChatRequest, outgoing: VendorRequest): Promise<number> {
  if (outgoing.outputCap !== undefined) return outgoing.outputCap;
  const cap = defaultCapOf(request, outgoing);
  if (outgoing.fields.allows('cap_beyond_room')) return cap;
  const { context_tokens: window } = outgoing.candidate.model;
  if (!window) return Math.min(cap, SMALL_DEFAULT_CAP);
  // Half of the room, since the server counts the prompt in its own way.
  const room = window - (await InputSize.ofChat(request).count());
  return Math.min(cap, Math.max(1, Math.floor(room / 2)));
}

const forcesCall = ({ tool_choice: choice }: ChatRequest): boolean =>
  choice === 'required' || typeof choice === 'object';

function withinHalfOf(
  cap: number,
  thinking: Anthropic.ThinkingConfigEnabled,
): Anthropic.ThinkingConfigEnabled | undefined {
  const budget_tokens = Math.min(thinking.budget_tokens, Math.floor(cap / 2));
  return budget_tokens >= SMALLEST_THINKING_BUDGET ? { ...thinking, budget_tokens } : undefined;
}

function thinkingOf(
  request: ChatRequest,
  cap: number,
  { fields, candidate }: VendorRequest,
): Anthropic.ThinkingConfigParam | undefined {
  const { reasoning_effort: effort } = request;
  // Thinking cannot go with a forced call, and its two forms cannot be mixed.
  if (!effort || forcesCall(request) || candidate.model.extra_body?.thinking) return undefined;
  if (effort === 'none') return { type: 'disabled' };
  if (fields.allows('adaptive_thinking')) return { type: 'adaptive', display: 'summarized' };
  return withinHalfOf(cap, { type: 'enabled', budget_tokens: thinkingBudgetOf(effort) });
}

/** A budget of thinking from `extra_body` is the same for all calls, and the API refuses it for some. */
function withThinkingThatFits(
  body: Anthropic.MessageCreateParamsStreaming,
  request: ChatRequest,
  { headers }: VendorRequest,
): Anthropic.MessageCreateParamsStreaming {
  const { thinking, max_tokens: cap } = body;
  if (thinking?.type !== 'enabled') return body;
  if (forcesCall(request)) return { ...body, thinking: undefined };
  // Interleaved thinking has one budget for a whole tool loop, so it may pass the cap of one request.
  if (request.tools && headers['anthropic-beta']?.includes('interleaved-thinking')) return body;
  return thinking.budget_tokens >= cap ? { ...body, thinking: withinHalfOf(cap, thinking) } : body;
}

function effortOf(
  { reasoning_effort: given }: ChatRequest,
  { fields }: VendorRequest,
): Anthropic.OutputConfig['effort'] {
  const effort = given === 'minimal' ? 'low' : given;
  return effort && effort !== 'none' && fields.allows('output_effort', effort) ? (effort as 'low') : undefined;
}

/** A write costs more than plain input, so only a prefix that is likely to come again is cached: a tool loop's or a chat's. */
function willBeSentAgain({ messages, tools, cache }: ChatRequest): boolean {
  if (cache) return cache.messages === true;
  const has = (wanted: ChatMessage['role']): boolean => messages.some(({ role }) => role === wanted);
  return tools !== undefined || (has('assistant') && !has('tool'));
}

function bodyOf(request: ChatRequest, cap: number, outgoing: VendorRequest): Anthropic.MessageCreateParamsStreaming {
  const { candidate, fields } = outgoing;
  const { messages, output_schema: schema } = request;
  const turns = mergeTurns(
    messages.map((message) => [message.role === 'assistant' ? message.role : 'user', blocksOf(message)]),
  );
  const system = systemTextOf(messages);
  const cached = (isWanted?: boolean): Anthropic.CacheControlEphemeral | undefined =>
    isWanted && fields.allows('cache_control') ? { type: 'ephemeral' } : undefined;
  const systemCache = cached(request.cache?.system);
  const effort = effortOf(request, outgoing);
  const format = schema && ({ type: 'json_schema', schema: transformJSONSchema(wrapIntegers(schema)) } as const);
  const body: Anthropic.MessageCreateParamsStreaming = {
    model: candidate.id,
    stream: true,
    max_tokens: cap,
    system: system && systemCache ? [{ type: 'text', text: system, cache_control: systemCache }] : system,
    messages: turns.map(([role, content]) => ({ role, content }) as Anthropic.MessageParam),
    cache_control: cached(willBeSentAgain(request)),
    stop_sequences: request.stop,
    tools: request.tools?.map((tool) => ({ ...tool, strict: isStrict(tool, outgoing) || undefined }) as Anthropic.Tool),
    tool_choice: toolChoiceOf(request),
    thinking: thinkingOf(request, cap, outgoing),
    output_config: effort || format ? { effort, format } : undefined,
  };
  return withThinkingThatFits(withExtraBody(body, candidate), request, outgoing);
}

/** Folds a Messages stream into a reply. */
class MessageReader {
  hasStopped = false;
  private readonly blocks = new Map<number, { block: Anthropic.ContentBlock; json: string }>();
  private readonly counts = { fresh: 0, cacheRead: 0, cacheWrite: 0, output: 0, thinking: 0 };
  private stopSequence?: string;
  private stopReason?: string | null;

  constructor(private readonly outgoing: VendorRequest) {}

  read(event: Anthropic.RawMessageStreamEvent): void {
    if (event.type === 'message_start') this.readUsage(event.message.usage);
    else if (event.type === 'content_block_start') {
      // Thinking that is not shown sends nothing more until it is over.
      this.outgoing.noteContent();
      this.blocks.set(event.index, { block: event.content_block, json: '' });
      if (event.content_block.type === 'text') this.outgoing.addText(event.content_block.text);
    } else if (event.type === 'content_block_delta') this.readDelta(event);
    else if (event.type === 'message_stop') {
      this.hasStopped = true;
      this.outgoing.sdkBody?.closeIn(LINGER_MS);
    } else if (event.type === 'message_delta') {
      this.stopReason = event.delta.stop_reason ?? this.stopReason;
      this.stopSequence = event.delta.stop_sequence ?? undefined;
      this.readUsage(event.usage);
    }
  }

  reply(): Reply {
    const ending = endingOf(this.hasStopped ? this.stopReason : undefined, ENDINGS);
    const { stopSequence } = this;
    const endsForCalls = this.stopReason === 'tool_use';
    const read = [...this.blocks.values()];
    const calls = read.flatMap(({ block, json }) =>
      block.type === 'tool_use'
        ? { id: block.id, name: block.name, arguments: json || stringifyJson(block.input ?? {}) }
        : [],
    );
    if (!read.some(({ block }) => block.type === 'thinking' || block.type === 'redacted_thinking'))
      return { ending, calls, endsForCalls, stopSequence };
    const native = read.flatMap(({ block, json }): unknown[] => {
      if (block.type === 'text') return textBlocks(block.text);
      if (block.type !== 'tool_use' || !json) return [block];
      return [{ ...block, input: argumentsObjectOf({ arguments: parseArguments(json) }) }];
    });
    return { ending, calls, endsForCalls, stopSequence, native: native as Json, isBoundToPrefix: true };
  }

  private readDelta({ index, delta }: Anthropic.RawContentBlockDeltaEvent): void {
    const open = this.blocks.get(index);
    if (!open) return;
    const { block } = open;
    if (delta.type === 'text_delta' && block.type === 'text') {
      block.text += delta.text;
      this.outgoing.addText(delta.text);
    } else if (delta.type === 'thinking_delta' && block.type === 'thinking') {
      block.thinking += delta.thinking;
      this.outgoing.addThinking(delta.thinking);
    } else if (delta.type === 'signature_delta' && block.type === 'thinking') {
      block.signature = delta.signature;
    } else if (delta.type === 'input_json_delta') {
      open.json += delta.partial_json;
      this.outgoing.addToolText(delta.partial_json);
    }
  }

  // Counts are cumulative, and input_tokens leaves out what was read from the cache or written to it.
  private readUsage(usage: Anthropic.MessageDeltaUsage | undefined): void {
    const { counts } = this;
    // Compatible servers fill the last event with zeros for the input that the first one counted.
    if (usage?.input_tokens || usage?.cache_read_input_tokens || usage?.cache_creation_input_tokens) {
      counts.fresh = usage.input_tokens ?? counts.fresh;
      counts.cacheRead = usage.cache_read_input_tokens ?? counts.cacheRead;
      counts.cacheWrite = usage.cache_creation_input_tokens ?? counts.cacheWrite;
    }
    counts.output = usage?.output_tokens ?? counts.output;
    counts.thinking = usage?.output_tokens_details?.thinking_tokens ?? counts.thinking;
    const { fresh, cacheRead, cacheWrite, output, thinking } = counts;
    this.outgoing.reportUsage({
      input: fresh + cacheRead + cacheWrite,
      output,
      cachedInput: cacheRead,
      cacheWrite,
      reasoning: thinking,
    });
  }
}

export const anthropic: Adapter = {
  needsDistinctCallIds: true,
  takesSchema: (schema) => schema.type === 'object' && canBeClosed(schema),

  async stream(request, outgoing) {
    const client = new Anthropic({ ...sdkOptions(outgoing), streamIdleTimeout: null, openTelemetry: false });
    const reader = new MessageReader(outgoing);
    const body = bodyOf(request, await capOf(request, outgoing), outgoing);
    try {
      for await (const event of await client.messages.create(wrapIntegers(body))) reader.read(unwrapIntegers(event));
    } catch (error) {
      // A connection that breaks after the last event has lost nothing.
      if (!reader.hasStopped) throw error;
    }
    return reader.reply();
  },
};
