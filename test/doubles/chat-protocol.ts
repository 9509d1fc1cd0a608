import type { ServerResponse } from 'node:http';
import type { WireRequest } from './wire-server';

export interface WireMessage {
  role: string;
  content?: string | { type: string; text?: string; image_url?: { url: string } }[] | null;
  tool_calls?: { id: string; type: string; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
  reasoning_content?: string;
}

export interface ChatBody {
  model: string;
  messages: WireMessage[];
  tools?: { type: string; function: { name: string; description?: string; parameters: Record<string, unknown> } }[];
  stream_options?: { include_usage?: boolean };
  max_tokens?: number;
  max_completion_tokens?: number;
  [field: string]: unknown;
}

export interface ModelRequest extends WireRequest<ChatBody> {
  model: string;
  /** The text of the last user message. */
  prompt: string;
}

/** With a `status` other than 200, the vendor refuses the call. */
export interface Refusal {
  status?: number;
  headers?: Record<string, string>;
  /** OpenAI's error object. Under status 200 it is sent inside the stream, after the text. */
  error?: { message: string; type?: string; code?: string };
}

export interface ModelReply extends Refusal {
  /** Several pieces are sent as several chunks. */
  text?: string | string[] | AsyncIterable<string>;
  thinking?: string;
  /** Arguments given as a string are sent as they are, valid JSON or not. */
  toolCalls?: { name: string; arguments?: object | string; id?: string; index?: number }[];
  /** By default a token is four characters. Null sends no usage. */
  usage?: { input: number; output: number; cached?: number } | null;
  finishReason?: string;
  /** Breaks the connection after the text and the tool calls, before the closing chunk. */
  breakAfterText?: boolean;
}

export function textOf({ content }: WireMessage) {
  return Array.isArray(content) ? content.map((part) => part.text ?? '').join('') : (content ?? '');
}

/** Why a strict vendor would refuse this request. */
export function faultOf({ messages, tools = [] }: ChatBody) {
  const badTool = tools.find((tool) => !/^[\w-]{1,64}$/.test(tool.function.name));
  if (badTool) return `invalid tool name ${badTool.function.name}`;
  if (new Set(tools.map((tool) => tool.function.name)).size < tools.length) return 'tool names must be distinct';
  let unanswered = new Set<string | undefined>();
  for (const message of messages) {
    if (message.role === 'tool') {
      if (!unanswered.delete(message.tool_call_id)) return `tool result ${message.tool_call_id} follows no call`;
    } else if (unanswered.size > 0) break;
    else unanswered = new Set(message.tool_calls?.map(({ id }) => id));
  }
  return unanswered.size > 0 ? `tool calls ${[...unanswered].join(', ')} have no result` : undefined;
}

let callsMade = 0;

export async function streamReply({ body }: ModelRequest, reply: ModelReply, response: ServerResponse) {
  const envelope = { id: 'chatcmpl-test', object: 'chat.completion.chunk', created: 1, model: body.model };
  const send = (fields: object) => response.write(`data: ${JSON.stringify({ ...envelope, ...fields })}\n\n`);
  const sendDelta = (delta: object, finish_reason: string | null = null) =>
    send({ choices: [{ index: 0, delta, finish_reason }] });
  const { text = [], thinking = '', toolCalls = [] } = reply;
  let characters = thinking.length;

  response.writeHead(200, { 'content-type': 'text/event-stream', ...reply.headers });
  sendDelta({ role: 'assistant', content: '' });
  if (thinking) sendDelta({ reasoning_content: thinking });
  for await (const content of typeof text === 'string' ? [text] : text) {
    if (response.destroyed) return;
    characters += content.length;
    sendDelta({ content });
  }
  for (const [position, call] of toolCalls.entries()) {
    const { name, id = `call_${++callsMade}`, index = position } = call;
    const json = typeof call.arguments === 'string' ? call.arguments : JSON.stringify(call.arguments ?? {});
    characters += json.length;
    sendDelta({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: json.slice(0, 1) } }] });
    sendDelta({ tool_calls: [{ index, function: { arguments: json.slice(1) } }] });
  }
  if (reply.breakAfterText) return void response.write(':\n\n', () => response.destroy(new Error('scripted break')));
  if (reply.error) return void response.end(`data: ${JSON.stringify({ error: reply.error })}\n\n`);

  sendDelta({}, reply.finishReason ?? (toolCalls.length > 0 ? 'tool_calls' : 'stop'));
  if (reply.usage !== null && body.stream_options?.include_usage) {
    const { input, output, cached } = reply.usage ?? {
      input: Math.ceil(body.messages.map(textOf).join('').length / 4),
      output: Math.ceil(characters / 4),
    };
    const usage = { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
    send({ choices: [], usage: { ...usage, prompt_tokens_details: { cached_tokens: cached ?? 0 } } });
  }
  response.end('data: [DONE]\n\n');
}
