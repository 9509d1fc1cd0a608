import type { ChatMessage, ChatRequest, Json } from '@gearbox/contracts';
import OpenAI from 'openai';
import type { Responses } from 'openai/resources/responses/responses';
import type { Attempt } from '../attempt';
import { suitsStrictMode } from '../fitting/schemas';
import { errorInStream, truncatedStream } from '../vendor-error';
import { argumentsObjectOf, type ChatAdapter, type Ending, endingOf, type Reply, withExtraBody } from './adapter';
import { sdkOptions } from './sdk-options';

const MAX_CALL_ID_LENGTH = 64;
// These have no reasoning to encrypt, and refuse a request that asks for it.
const WITHOUT_REASONING = /^(ft:)?(chat)?gpt-[34]|-chat\b/;
const ENDINGS: Record<string, Ending> = {
  completed: 'stop',
  max_output_tokens: 'length',
  content_filter: 'content_filter',
};

function inputItems(message: ChatMessage): Responses.ResponseInputItem[] {
  if (message.role === 'tool')
    return [{ type: 'function_call_output', call_id: message.tool_call_id, output: message.content }];
  if (message.role === 'assistant') {
    if (message.native) return message.native.value as unknown as Responses.ResponseInputItem[];
    const calls = (message.tool_calls ?? []).map((call) => ({
      type: 'function_call' as const,
      call_id: call.tool_call_id,
      name: call.tool_name,
      arguments: JSON.stringify(argumentsObjectOf(call)),
    }));
    return message.content ? [{ role: 'assistant', content: message.content }, ...calls] : calls;
  }
  if (typeof message.content === 'string') return [{ role: message.role, content: message.content }];
  const content = message.content.map((part): Responses.ResponseInputContent =>
    part.type === 'text'
      ? { type: 'input_text', text: part.text }
      : { type: 'input_image', image_url: part.url, detail: 'auto' },
  );
  return [{ role: 'user', content }];
}

function bodyOf(request: ChatRequest, { candidate, outputCap }: Attempt): Responses.ResponseCreateParamsStreaming {
  const { tools, tool_choice: choice, output_schema: schema, reasoning_effort: effort } = request;
  const body: Responses.ResponseCreateParamsStreaming = {
    model: candidate.id,
    input: request.messages.flatMap(inputItems),
    stream: true,
    store: false,
    include: WITHOUT_REASONING.test(candidate.id) ? undefined : ['reasoning.encrypted_content'],
    max_output_tokens: outputCap,
    temperature: request.temperature,
    top_p: request.top_p,
    reasoning: effort ? { effort: effort as OpenAI.ReasoningEffort } : undefined,
    tools: tools?.map(({ input_schema, ...tool }) => ({
      ...tool,
      type: 'function',
      parameters: input_schema,
      strict: false,
    })),
    tool_choice: typeof choice === 'object' ? { type: 'function', name: choice.name } : choice,
    parallel_tool_calls: tools && request.parallel_tool_calls,
    text: schema && { format: { type: 'json_schema', name: 'output', schema, strict: suitsStrictMode(schema) } },
  };
  return withExtraBody(body, candidate);
}

function replyOf(response: Responses.Response, streamed: Responses.ResponseOutputItem[], attempt: Attempt): Reply {
  const { usage, error, status, incomplete_details: incomplete } = response;
  attempt.reportUsage(usage?.input_tokens, usage?.output_tokens, usage?.input_tokens_details?.cached_tokens);
  if (error) throw errorInStream(error);
  const ending = endingOf(incomplete?.reason ?? status, ENDINGS);
  const items = streamed.length > 0 ? streamed : (response.output ?? []);
  const hasRefused = items.some(
    (item) => item.type === 'message' && item.content.some(({ type }) => type === 'refusal'),
  );
  const reasoning = items.filter((item) => item.type === 'reasoning');
  // Nothing is stored at the vendor, so reasoning without its encrypted content would be an id that it cannot find.
  const canReplay = reasoning.length > 0 && reasoning.every((item) => item.encrypted_content);
  return {
    ending: hasRefused ? 'content_filter' : ending,
    calls: items.flatMap((item) =>
      item.type === 'function_call' ? { id: item.call_id, name: item.name, arguments: item.arguments } : [],
    ),
    native: canReplay ? (items as unknown as Json) : undefined,
  };
}

export const openAiResponses: ChatAdapter = {
  ignores: ['stop', 'seed', 'presence_penalty', 'frequency_penalty'],
  takesCallId: (id, isRepeated) => !isRepeated && id.length <= MAX_CALL_ID_LENGTH,
  takesSchema: (schema) => schema.type === 'object',

  async stream(request, attempt) {
    const items: Responses.ResponseOutputItem[] = [];
    let response: Responses.Response | undefined;
    for await (const event of await new OpenAI(sdkOptions(attempt)).responses.create(bodyOf(request, attempt))) {
      switch (event.type) {
        case 'response.output_text.delta':
        case 'response.refusal.delta':
          attempt.addText(event.delta);
          break;
        case 'response.reasoning_summary_text.delta':
        case 'response.reasoning_text.delta':
          attempt.addThinking(event.delta);
          break;
        case 'response.reasoning_summary_part.added':
          if (attempt.thinking) attempt.addThinking('\n\n');
          break;
        case 'response.function_call_arguments.delta':
          attempt.addToolText(event.delta);
          break;
        case 'response.output_item.done':
          items.push(event.item);
          break;
        case 'response.completed':
        case 'response.incomplete':
        case 'response.failed':
          response = event.response;
          break;
        case 'error':
          throw errorInStream(event);
      }
    }
    if (!response) throw truncatedStream();
    return replyOf(response, items, attempt);
  },
};
