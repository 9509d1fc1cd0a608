import { type ChatMessage, type ContentPart, parseArguments } from '@gearbox/contracts';
import type { FaceRequest } from '../face';
import { filePart } from '../file-part';
import { describedSchema } from '../openai-fields';
import { textIn, Transcript } from '../transcript';
import type { CompletionMessage, CompletionRequest } from './schema';

function contentOf({ content }: CompletionMessage): ContentPart[] {
  return (content ?? []).map((part) => {
    if (part.type === 'file') return filePart(part.file);
    if (part.type === 'image_url')
      return { type: 'image', url: part.image_url.url, detail: part.image_url.detail ?? undefined };
    return { type: 'text', text: part.type === 'text' ? part.text : part.refusal };
  });
}

function messagesOf(given: CompletionMessage[]): ChatMessage[] {
  const transcript = new Transcript();
  for (const [index, message] of given.entries()) {
    const parts = contentOf(message);
    const name = (message.role !== 'tool' && message.name) || undefined;
    if (message.role === 'user') transcript.user(parts, name);
    else if (message.role === 'tool') transcript.result(`messages.${index}`, message.tool_call_id, parts);
    else if (message.role !== 'assistant') transcript.system(textIn(parts), name);
    else {
      const calls = message.tool_calls?.map(({ id, function: called }) => ({
        tool_call_id: id,
        tool_name: called.name,
        arguments: parseArguments(called.arguments),
      }));
      transcript.assistant(textIn(parts), calls, name);
    }
  }
  return transcript.finish();
}

export function fromCompletionRequest(body: CompletionRequest): FaceRequest {
  const { tool_choice: choice, response_format: format } = body;
  const stop = [body.stop ?? []].flat();
  return {
    model: body.model,
    messages: messagesOf(body.messages),
    tools: body.tools?.map(({ function: { name, description, parameters, strict } }) => ({
      name,
      description: description ?? '',
      input_schema: parameters ?? {},
      strict: strict || undefined,
    })),
    tool_choice: typeof choice === 'string' ? choice : choice?.function,
    parallel_tool_calls: body.parallel_tool_calls ?? undefined,
    output_schema:
      !format || format.type === 'text'
        ? undefined
        : describedSchema(format.type === 'json_schema' ? format.json_schema : {}),
    max_tokens: body.max_completion_tokens ?? body.max_tokens ?? undefined,
    temperature: body.temperature ?? undefined,
    top_p: body.top_p ?? undefined,
    stop: stop.length > 0 ? stop : undefined,
    seed: body.seed ?? undefined,
    presence_penalty: body.presence_penalty ?? undefined,
    frequency_penalty: body.frequency_penalty ?? undefined,
    reasoning_effort: body.reasoning_effort ?? undefined,
    verbosity: body.verbosity ?? undefined,
  };
}
