import { asText, type Json, type JsonObject, PREFIX_BOUND_REASONING } from '@gearbox/contracts';
import { createParser } from 'eventsource-parser';
import type { CompletionUsage } from 'openai/resources/completions';
import type { VendorRequest } from '../vendor-request';
import { errorInStream, errorInText, type ResponseHeaders } from '../vendor-error';
import { type Ending, endingOf, type Reply, type WireCall } from './adapter';
import type { ChatExtras } from './openai-chat-request';
import { type BodyReader, MAX_ERROR_BODY, parseResponse } from './post';
import { ThinkTags } from './think-tags';

// OpenAI's chunk, loosened to what compatible vendors really send.
interface CallDelta {
  index?: number;
  id?: string | null;
  function?: { name?: string | null; arguments?: Json };
  extra_content?: Json;
}
interface Delta {
  content?: string | { text?: string; thinking?: { text?: string }[] }[] | null;
  refusal?: string | null;
  reasoning_content?: string | null;
  reasoning?: string | null;
  reasoning_details?: JsonObject[] | null;
  tool_calls?: CallDelta[] | null;
}
interface Chunk {
  choices?: { delta?: Delta; message?: Delta; finish_reason?: string | null }[] | null;
  usage?: (CompletionUsage & { prompt_cache_hit_tokens?: number }) | null;
  system_fingerprint?: string;
  error?: unknown;
}

const ENDINGS: Record<string, Ending> = {
  stop: 'stop',
  tool_calls: 'stop',
  function_call: 'stop',
  eos: 'stop',
  eos_token: 'stop',
  end_turn: 'stop',
  stop_sequence: 'stop',
  length: 'length',
  model_length: 'length',
  max_tokens: 'length',
  content_filter: 'content_filter',
  sensitive: 'content_filter',
};

type OpenCall = WireCall & { extra: JsonObject };

/** Folds a Chat Completions response into a reply. */
export class ChatCompletionsReader implements BodyReader {
  finishReason?: string;
  private isDone = false;
  private hasRefused = false;
  private reasoningField?: 'reasoning_content' | 'reasoning';
  /** The body of a response that is no stream: a server that ignores `stream`, or an error under status 200. */
  private wholeBody?: string;
  /** The lines of a stream that belong to no event, where some servers put an error. */
  private strayLines = '';
  private fingerprint?: string;
  private readonly reasoningDetails: JsonObject[] = [];
  private readonly content: ThinkTags;
  private readonly calls: OpenCall[] = [];
  private callAtIndex?: Map<number | undefined, OpenCall>;
  private readonly parser = createParser({
    onEvent: ({ data }) => this.readEvent(data),
    onError: ({ field, value, line = '' }) => {
      // Older llama.cpp servers send an error as a field of that name.
      if (field === 'error') this.strayLines = `{"error": ${value}}`;
      else if (this.strayLines.length < MAX_ERROR_BODY) this.strayLines += line;
    },
  });

  constructor(private readonly outgoing: VendorRequest) {
    this.content = new ThinkTags(outgoing);
  }

  start(headers: ResponseHeaders): void {
    if (/^(application\/json|text\/html)/.test(String(headers['content-type']))) this.wholeBody = '';
  }

  read(text: string): boolean {
    if (this.wholeBody === undefined) this.parser.feed(text);
    else this.wholeBody += text;
    return this.isDone;
  }

  reply(): Reply {
    if (this.wholeBody?.startsWith('data:')) this.parser.feed(this.wholeBody);
    else if (this.wholeBody) this.readEvent(this.wholeBody);
    if (!this.finishReason) this.throwStrayError();
    const { calls, reasoningField, reasoningDetails: details, fingerprint } = this;
    const ending = endingOf(this.finishReason, ENDINGS);
    this.content.end();
    this.outgoing.finishText();
    const endsForCalls = this.finishReason === 'tool_calls' || this.finishReason === 'function_call';
    const reply: Reply = { ending: this.hasRefused ? 'content_filter' : ending, calls, endsForCalls, fingerprint };
    if (calls.length > 0 && (reasoningField || details.length > 0 || calls.some(({ extra }) => extra.extra_content))) {
      const message: JsonObject = details.length > 0 ? { reasoning_details: details } : {};
      if (reasoningField) message[reasoningField] = this.outgoing.thinking;
      reply.native = { message, calls: calls.map(({ extra }) => extra) } satisfies ChatExtras;
      reply.isBoundToPrefix = details.some(({ format }) => PREFIX_BOUND_REASONING.test(asText(format)));
    }
    return reply;
  }

  private throwStrayError(): void {
    // The last line may lack its line break.
    this.parser.reset({ consume: true });
    const error = errorInText(this.strayLines, this.outgoing.candidate.vendor);
    if (error) throw error;
  }

  private readEvent(data: string): void {
    if (data === '[DONE]') this.isDone = true;
    if (this.isDone || data === '') return;
    const { choices, usage, system_fingerprint, error } = parseResponse<Chunk>(data);
    if (usage) this.readUsage(usage);
    if (error) throw errorInStream(error, this.outgoing.candidate.vendor);
    this.fingerprint ??= system_fingerprint;
    const choice = choices?.[0];
    if (!choice) return;
    const delta = choice.delta ?? choice.message;
    if (delta) this.readDelta(delta);
    if (choice.finish_reason) this.finishReason = choice.finish_reason;
  }

  private readDelta({ content, refusal, reasoning_content, reasoning, reasoning_details, tool_calls }: Delta): void {
    const { outgoing } = this;
    const thinking = reasoning_content ?? reasoning;
    if (typeof thinking === 'string') {
      this.reasoningField ??= thinking === reasoning_content ? 'reasoning_content' : 'reasoning';
      outgoing.addThinking(thinking);
    }
    if (reasoning_details) for (const detail of reasoning_details) this.readReasoningDetail(detail);
    if (typeof content === 'string') this.content.add(content);
    else if (content) {
      for (const part of content) {
        for (const thought of part.thinking ?? []) outgoing.addThinking(thought.text ?? '');
        outgoing.addText(part.text ?? '');
      }
    }
    if (refusal) {
      this.hasRefused = true;
      outgoing.addText(refusal);
    }
    if (tool_calls) for (const call of tool_calls) this.readCall(call);
  }

  /** A block of reasoning comes in fragments, and its signature is over the whole. Their `index` cannot be relied on. */
  private readReasoningDetail(detail: JsonObject): void {
    this.outgoing.noteContent();
    const last = this.reasoningDetails.at(-1);
    const field = detail.type === 'reasoning.summary' ? 'summary' : 'text';
    if (!last || last.type !== detail.type || last.signature || detail.type === 'reasoning.encrypted')
      return void this.reasoningDetails.push(detail);
    for (const [name, value] of Object.entries(detail))
      last[name] = name === field ? asText(last[name] ?? '') + asText(value ?? '') : last[name] || value;
  }

  private readCall({ index, id, function: called, extra_content }: CallDelta): void {
    this.callAtIndex ??= new Map();
    const name = called?.name ?? '';
    const piece = asText(called?.arguments ?? '');
    let call = index === undefined ? this.calls.at(-1) : this.callAtIndex.get(index);
    // Some vendors give every call the same index, and some give every piece a new id. So a name starts a call when it
    // comes with a new id or, without ids, after arguments.
    if (name && (id ? id !== call?.id : !call?.id && call?.arguments.endsWith('}'))) call = undefined;
    if (!call) this.calls.push((call = { id: id ?? undefined, name: '', arguments: '', extra: {} }));
    this.callAtIndex.set(index, call);
    call.name ||= name;
    call.arguments += piece;
    if (extra_content) call.extra.extra_content = extra_content;
    this.outgoing.addToolText(name + piece);
  }

  private readUsage(usage: NonNullable<Chunk['usage']>): void {
    const { prompt_tokens: input, completion_tokens: output, total_tokens: total } = usage;
    this.outgoing.reportUsage({
      input,
      // xAI leaves reasoning out of completion_tokens, which only the total gives away.
      output: total > input + output ? total - input : output,
      cachedInput: usage.prompt_tokens_details?.cached_tokens ?? usage.prompt_cache_hit_tokens,
      cacheWrite: usage.prompt_tokens_details?.cache_write_tokens,
      reasoning: usage.completion_tokens_details?.reasoning_tokens,
    });
  }
}
