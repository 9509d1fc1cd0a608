import { Anthropic } from '@anthropic-ai/sdk';
import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
import { type ChatMessage, type ChatRequest, type ContentPart, type Json, parseArguments } from '@gearbox/contracts';
import type { Attempt } from '../attempt';
import { canBeClosed } from '../fitting/schemas';
import {
  argumentsObjectOf,
  type ChatAdapter,
  type Ending,
  endingOf,
  mergeTurns,
  parseDataUrl,
  type Reply,
  systemTextOf,
  withExtraBody,
} from './adapter';
import { sdkOptions } from './sdk-options';

const DEFAULT_MAX_TOKENS = 8192;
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

function bodyOf(request: ChatRequest, { candidate, outputCap }: Attempt): Anthropic.MessageCreateParamsStreaming {
  const { messages, output_schema: schema } = request;
  const turns = mergeTurns(
    messages.map((message) => [message.role === 'assistant' ? message.role : 'user', blocksOf(message)]),
  );
  const body: Anthropic.MessageCreateParamsStreaming = {
    model: candidate.id,
    stream: true,
    max_tokens: outputCap ?? candidate.model.max_output_tokens ?? DEFAULT_MAX_TOKENS,
    system: systemTextOf(messages),
    messages: turns.map(([role, content]) => ({ role, content }) as Anthropic.MessageParam),
    stop_sequences: request.stop,
    tools: request.tools as Anthropic.Tool[] | undefined,
    tool_choice: toolChoiceOf(request),
    output_config: schema && { format: { type: 'json_schema', schema: transformJSONSchema(schema) } },
  };
  return withExtraBody(body, candidate);
}

/** Folds a Messages stream into a reply. */
class MessageReader {
  private readonly blocks = new Map<number, { block: Anthropic.ContentBlock; json: string }>();
  private readonly counts = { fresh: 0, cacheRead: 0, cacheWrite: 0, output: 0 };
  private stopReason?: string | null;
  private hasStopped = false;

  constructor(private readonly attempt: Attempt) {}

  read(event: Anthropic.RawMessageStreamEvent): void {
    if (event.type === 'message_start') this.readUsage(event.message.usage);
    else if (event.type === 'content_block_start')
      this.blocks.set(event.index, { block: event.content_block, json: '' });
    else if (event.type === 'content_block_delta') this.readDelta(event);
    else if (event.type === 'message_stop') this.hasStopped = true;
    else if (event.type === 'message_delta') {
      this.stopReason = event.delta.stop_reason ?? this.stopReason;
      this.readUsage(event.usage);
    }
  }

  reply(): Reply {
    const ending = endingOf(this.hasStopped ? this.stopReason : undefined, ENDINGS);
    const read = [...this.blocks.values()];
    const calls = read.flatMap(({ block, json }) =>
      block.type === 'tool_use'
        ? { id: block.id, name: block.name, arguments: json || JSON.stringify(block.input ?? {}) }
        : [],
    );
    if (!read.some(({ block }) => block.type === 'thinking' || block.type === 'redacted_thinking'))
      return { ending, calls };
    const native = read.flatMap(({ block, json }): unknown[] => {
      if (block.type === 'text') return textBlocks(block.text);
      if (block.type !== 'tool_use' || !json) return [block];
      return [{ ...block, input: argumentsObjectOf({ arguments: parseArguments(json) }) }];
    });
    return { ending, calls, native: native as Json };
  }

  private readDelta({ index, delta }: Anthropic.RawContentBlockDeltaEvent): void {
    const open = this.blocks.get(index);
    if (!open) return;
    const { block } = open;
    if (delta.type === 'text_delta' && block.type === 'text') {
      block.text += delta.text;
      this.attempt.addText(delta.text);
    } else if (delta.type === 'thinking_delta' && block.type === 'thinking') {
      block.thinking += delta.thinking;
      this.attempt.addThinking(delta.thinking);
    } else if (delta.type === 'signature_delta' && block.type === 'thinking') {
      block.signature = delta.signature;
    } else if (delta.type === 'input_json_delta') {
      open.json += delta.partial_json;
      this.attempt.addToolText(delta.partial_json);
    }
  }

  // Counts are cumulative, and input_tokens leaves out what was read from the cache or written to it.
  private readUsage(usage: Anthropic.MessageDeltaUsage | undefined): void {
    const { counts } = this;
    counts.fresh = usage?.input_tokens ?? counts.fresh;
    counts.cacheRead = usage?.cache_read_input_tokens ?? counts.cacheRead;
    counts.cacheWrite = usage?.cache_creation_input_tokens ?? counts.cacheWrite;
    counts.output = usage?.output_tokens ?? counts.output;
    this.attempt.reportUsage(counts.fresh + counts.cacheRead + counts.cacheWrite, counts.output, counts.cacheRead);
  }
}

export const anthropic: ChatAdapter = {
  ignores: ['temperature', 'top_p', 'seed', 'presence_penalty', 'frequency_penalty', 'reasoning_effort'],
  takesCallId: (id, isRepeated) => !isRepeated && /^[\w-]+$/.test(id),
  takesSchema: (schema) => schema.type === 'object' && canBeClosed(schema),

  async stream(request, attempt) {
    const client = new Anthropic({ ...sdkOptions(attempt), streamIdleTimeout: null, openTelemetry: false });
    const reader = new MessageReader(attempt);
    for await (const event of await client.messages.create(bodyOf(request, attempt))) reader.read(event);
    return reader.reply();
  },
};
