import type { AssistantMessage, ChatMessage, ChatRequest, JsonObject } from '@gearbox/contracts';
import type { ChatCompletionMessageParam, ChatCompletionTool } from 'openai/resources/chat/completions';
import type { Attempt } from '../attempt';
import { suitsStrictMode } from '../fitting/schemas';
import type { Candidate } from '../routing/candidates';
import { argumentsObjectOf, withExtraBody } from './adapter';

/** What compatible vendors add to a turn and want back: reasoning on the message, signatures on the calls. */
export type ChatExtras = { message: JsonObject; calls: JsonObject[] };

const REFUSES_MAX_TOKENS = /^(o\d|gpt-[5-9])/;
const WANTS_REASONING_BACK = /deepseek|kimi/i;

function assistantMessage(
  { content, tool_calls, native }: AssistantMessage,
  { id }: Candidate,
): ChatCompletionMessageParam {
  if (!tool_calls?.length) return { role: 'assistant', content };
  const extras = native?.value as ChatExtras | undefined;
  return {
    ...(extras?.message ?? (WANTS_REASONING_BACK.test(id) && { reasoning_content: '' })),
    role: 'assistant',
    content: content || null,
    tool_calls: tool_calls.map((call, index) => ({
      ...extras?.calls[index],
      id: call.tool_call_id,
      type: 'function',
      function: { name: call.tool_name, arguments: JSON.stringify(argumentsObjectOf(call)) },
    })),
  };
}

function wireMessage(message: ChatMessage, candidate: Candidate): ChatCompletionMessageParam {
  if (message.role === 'assistant') return assistantMessage(message, candidate);
  if (message.role === 'tool') return { role: 'tool', tool_call_id: message.tool_call_id, content: message.content };
  if (typeof message.content === 'string') return { role: message.role, content: message.content };
  return {
    role: 'user',
    content: message.content.map((part) =>
      part.type === 'text' ? part : { type: 'image_url', image_url: { url: part.url } },
    ),
  };
}

function capField({ provider, id, baseUrl }: Candidate): string {
  const isOpenAi = baseUrl.hostname === 'api.openai.com' || REFUSES_MAX_TOKENS.test(id);
  return provider.max_tokens_field ?? (isOpenAi ? 'max_completion_tokens' : 'max_tokens');
}

export function chatCompletionsBody(request: ChatRequest, { candidate, outputCap }: Attempt): object {
  const { tools, tool_choice: choice, output_schema: schema } = request;
  const body: Record<string, unknown> = {
    model: candidate.id,
    messages: request.messages.map((message) => wireMessage(message, candidate)),
    stream: true,
    stream_options: { include_usage: true },
    temperature: request.temperature,
    top_p: request.top_p,
    stop: request.stop,
    seed: request.seed,
    presence_penalty: request.presence_penalty,
    frequency_penalty: request.frequency_penalty,
    reasoning_effort: request.reasoning_effort,
  };
  if (outputCap !== undefined) body[capField(candidate)] = outputCap;
  if (tools) {
    body.tools = tools.map(({ name, description, input_schema }): ChatCompletionTool => ({
      type: 'function',
      function: { name, description, parameters: input_schema },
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
