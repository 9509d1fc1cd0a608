import type { AssistantMessage, ChatMessage, ChatRequest, JsonObject } from '@gearbox/contracts';
import type { ChatCompletionMessageParam, ChatCompletionTool } from 'openai/resources/chat/completions';
import type { VendorRequest } from '../vendor-request';
import { suitsStrictMode } from '../fitting/schemas';
import { argumentsTextOf, isStrict, resultTextOf, withExtraBody } from './adapter';

/** What compatible vendors add to a turn and want back: reasoning on the message, signatures on the calls. */
export type ChatExtras = { message: JsonObject; calls: JsonObject[] };

function assistantMessage(
  { content, name, tool_calls, native }: AssistantMessage,
  needsReasoning: boolean,
): ChatCompletionMessageParam {
  const extras = native?.value as ChatExtras | undefined;
  const message = {
    ...(needsReasoning && { reasoning_content: '' }),
    ...extras?.message,
    role: 'assistant' as const,
    content,
    name,
  };
  if (!tool_calls?.length) return message;
  return {
    ...message,
    content: content || null,
    tool_calls: tool_calls.map((call, index) => ({
      ...extras?.calls[index],
      id: call.tool_call_id,
      type: 'function',
      function: { name: call.tool_name, arguments: argumentsTextOf(call) },
    })),
  };
}

function wireMessage(message: ChatMessage, needsReasoning: boolean): ChatCompletionMessageParam {
  if (message.role === 'assistant') return assistantMessage(message, needsReasoning);
  if (message.role === 'tool')
    return { role: 'tool', tool_call_id: message.tool_call_id, content: resultTextOf(message) };
  if (typeof message.content === 'string') return { role: message.role, content: message.content, name: message.name };
  return {
    role: 'user',
    name: message.name,
    content: message.content.map((part) =>
      part.type === 'text'
        ? part
        : { type: 'image_url', image_url: { url: part.url, detail: part.detail as 'auto' | undefined } },
    ),
  };
}

export function chatCompletionsBody(request: ChatRequest, outgoing: VendorRequest): object {
  const { candidate, outputCap, fields } = outgoing;
  const { messages, tools, tool_choice: choice, output_schema: schema } = request;
  const isToolConversation = messages.some((message) => message.role === 'assistant' && (tools ?? message.tool_calls));
  const needsReasoning = isToolConversation && !fields.allows('turns_without_reasoning');
  const body: Record<string, unknown> = {
    model: candidate.id,
    messages: messages.map((message) => wireMessage(message, needsReasoning)),
    stream: true,
    stream_options: fields.allows('stream_options') ? { include_usage: true } : undefined,
    temperature: request.temperature,
    top_p: request.top_p,
    stop: request.stop,
    seed: request.seed,
    presence_penalty: request.presence_penalty,
    frequency_penalty: request.frequency_penalty,
    reasoning_effort: request.reasoning_effort,
    verbosity: request.verbosity,
  };
  if (outputCap !== undefined)
    body[
      candidate.provider.max_tokens_field ?? (fields.allows('max_tokens') ? 'max_tokens' : 'max_completion_tokens')
    ] = outputCap;
  if (tools) {
    body.tools = tools.map((tool): ChatCompletionTool => ({
      type: 'function',
      function: {
        name: tool.name,
        description: tool.description,
        parameters: tool.input_schema,
        strict: isStrict(tool, outgoing) || undefined,
      },
    }));
    body.tool_choice = typeof choice === 'object' ? { type: 'function', function: choice } : choice;
    body.parallel_tool_calls = request.parallel_tool_calls;
  }
  if (schema)
    body.response_format = {
      type: 'json_schema',
      json_schema: { name: 'output', schema, strict: suitsStrictMode(schema) },
    };
  return withExtraBody(body, candidate);
}
