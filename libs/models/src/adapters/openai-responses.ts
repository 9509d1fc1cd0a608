import { type ChatMessage, type ChatRequest, type Json, unwrapIntegers, wrapIntegers } from '@gearbox/contracts';
import OpenAI from 'openai';
import type { Responses } from 'openai/resources/responses/responses';
import type { VendorRequest } from '../vendor-request';
import { suitsStrictMode } from '../fitting/schemas';
import { errorInStream, truncatedStream } from '../vendor-error';
import {
  type Adapter,
  argumentsTextOf,
  type Ending,
  endingOf,
  isStrict,
  type Reply,
  resultTextOf,
  withExtraBody,
} from './adapter';
import { openAiEmbeddings } from './openai-embeddings';
import { LINGER_MS } from './post';
import { sdkOptions } from './sdk-options';

const ENDINGS: Record<string, Ending> = {
  completed: 'stop',
  max_output_tokens: 'length',
  content_filter: 'content_filter',
};

function inputItems(message: ChatMessage): Responses.ResponseInputItem[] {
  if (message.role === 'tool')
    return [{ type: 'function_call_output', call_id: message.tool_call_id, output: resultTextOf(message) }];
  if (message.role === 'assistant') {
    if (message.native) return message.native.value as unknown as Responses.ResponseInputItem[];
    const calls = (message.tool_calls ?? []).map((call) => ({
      type: 'function_call' as const,
      call_id: call.tool_call_id,
      name: call.tool_name,
      arguments: argumentsTextOf(call),
    }));
    return message.content ? [{ role: 'assistant', content: message.content }, ...calls] : calls;
  }
  if (typeof message.content === 'string') return [{ role: message.role, content: message.content }];
  const content = message.content.map((part): Responses.ResponseInputContent =>
    part.type === 'text'
      ? { type: 'input_text', text: part.text }
      : { type: 'input_image', image_url: part.url, detail: (part.detail ?? 'auto') as 'auto' },
  );
  return [{ role: 'user', content }];
}

function bodyOf(request: ChatRequest, outgoing: VendorRequest): Responses.ResponseCreateParamsStreaming {
  const { candidate, outputCap, fields } = outgoing;
  const { tools, tool_choice: choice, output_schema: schema, reasoning_effort: effort, verbosity } = request;
  const format = schema && { type: 'json_schema' as const, name: 'output', schema, strict: suitsStrictMode(schema) };
  const body: Responses.ResponseCreateParamsStreaming = {
    model: candidate.id,
    input: request.messages.flatMap(inputItems),
    stream: true,
    store: false,
    include: fields.allows('encrypted_reasoning') ? ['reasoning.encrypted_content'] : undefined,
    max_output_tokens: outputCap,
    temperature: request.temperature,
    top_p: request.top_p,
    reasoning: effort
      ? {
          effort: effort as OpenAI.ReasoningEffort,
          summary: effort !== 'none' && fields.allows('reasoning_summary') ? 'auto' : undefined,
        }
      : undefined,
    tools: tools?.map((tool) => ({
      type: 'function',
      name: tool.name,
      description: tool.description,
      parameters: tool.input_schema,
      strict: isStrict(tool, outgoing),
    })),
    tool_choice: typeof choice === 'object' ? { type: 'function', name: choice.name } : choice,
    parallel_tool_calls: tools && request.parallel_tool_calls,
    text: format || verbosity ? { format, verbosity: verbosity as 'low' | undefined } : undefined,
  };
  return withExtraBody(body, candidate);
}

/** What the model says of its work as it goes, which is no part of its answer. */
const isCommentary = (item: Responses.ResponseOutputItem): boolean =>
  item.type === 'message' && item.phase === 'commentary';

/** A proxy that only imitates a stream sends the text in the finished items alone. */
function addUnstreamedText(items: Responses.ResponseOutputItem[], outgoing: VendorRequest): void {
  outgoing.finishText();
  if (outgoing.text) return;
  for (const item of items) {
    if (item.type !== 'message' || isCommentary(item)) continue;
    for (const part of item.content) outgoing.addText(part.type === 'refusal' ? part.refusal : part.text);
  }
}

function replyOf(
  response: Responses.Response,
  streamed: Responses.ResponseOutputItem[],
  outgoing: VendorRequest,
): Reply {
  const { usage, error, status, incomplete_details: incomplete } = response;
  outgoing.reportUsage({
    input: usage?.input_tokens,
    output: usage?.output_tokens,
    cachedInput: usage?.input_tokens_details?.cached_tokens,
    cacheWrite: usage?.input_tokens_details?.cache_write_tokens,
    reasoning: usage?.output_tokens_details?.reasoning_tokens,
  });
  if (error) throw errorInStream(error, outgoing.candidate.vendor);
  const ending = endingOf(incomplete?.reason ?? status, ENDINGS);
  const items = streamed.length > 0 ? streamed : (response.output ?? []);
  addUnstreamedText(items, outgoing);
  const hasRefused = items.some(
    (item) => item.type === 'message' && item.content.some(({ type }) => type === 'refusal'),
  );
  const reasoning = items.filter((item) => item.type === 'reasoning');
  // Nothing is stored at the vendor, so reasoning without its encrypted content would be an id that it cannot find.
  const canReplay =
    (reasoning.length > 0 || items.some(isCommentary)) && reasoning.every((item) => item.encrypted_content);
  return {
    ending: hasRefused ? 'content_filter' : ending,
    calls: items.flatMap((item) =>
      item.type === 'function_call' ? { id: item.call_id, name: item.name, arguments: item.arguments } : [],
    ),
    native: canReplay ? (items as unknown as Json) : undefined,
  };
}

export const openAiResponses: Adapter = {
  needsDistinctCallIds: true,
  embed: openAiEmbeddings,
  takesSchema: (schema) => schema.type === 'object',

  async stream(request, outgoing) {
    const items: Responses.ResponseOutputItem[] = [];
    let response: Responses.Response | undefined;
    let isInCommentary = false;
    const body = wrapIntegers(bodyOf(request, outgoing));
    try {
      for await (const wrapped of await new OpenAI(sdkOptions(outgoing)).responses.create(body)) {
        const event = unwrapIntegers(wrapped);
        switch (event.type) {
          case 'response.output_item.added':
            outgoing.noteContent();
            isInCommentary = isCommentary(event.item);
            if (isInCommentary && outgoing.thinking) outgoing.addThinking('\n\n');
            break;
          case 'response.output_text.delta':
          case 'response.refusal.delta':
            if (isInCommentary) outgoing.addThinking(event.delta);
            else outgoing.addText(event.delta);
            break;
          case 'response.reasoning_summary_text.delta':
          case 'response.reasoning_text.delta':
            outgoing.addThinking(event.delta);
            break;
          case 'response.reasoning_summary_part.added':
            if (outgoing.thinking) outgoing.addThinking('\n\n');
            break;
          case 'response.function_call_arguments.delta':
            outgoing.addToolText(event.delta);
            break;
          case 'response.output_item.done':
            items.push(event.item);
            break;
          case 'response.completed':
          case 'response.incomplete':
          case 'response.failed':
            response = event.response;
            outgoing.sdkBody?.closeIn(LINGER_MS);
            break;
          case 'error':
            throw errorInStream(event, outgoing.candidate.vendor);
        }
      }
    } catch (error) {
      // A connection that breaks after the last event has lost nothing.
      if (!response) throw error;
    }
    if (!response) throw truncatedStream();
    return replyOf(response, items, outgoing);
  },
};
