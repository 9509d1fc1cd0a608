import { type ChatMessage, type ChatRequest, GearboxError, parseArguments, type ToolSpec } from '@gearbox/contracts';
import { schemaErrors } from '@gearbox/graph';
import { type CompletionMessage, type CompletionRequest, textOf } from './completion-request';

function messagesOf(given: CompletionMessage[]): ChatMessage[] {
  const calledTools = new Map<string, string>();
  return given.map((message, index): ChatMessage => {
    const content = textOf(message);
    if (message.role === 'user') {
      if (message.content.every(({ type }) => type === 'text')) return { role: 'user', content };
      return {
        role: 'user',
        content: message.content.map((part) =>
          part.type === 'text' ? part : { type: 'image', url: part.image_url.url },
        ),
      };
    }
    if (message.role === 'assistant') {
      const calls = (message.tool_calls ?? []).map(({ id, function: called }) => {
        calledTools.set(id, called.name);
        return { tool_call_id: id, tool_name: called.name, arguments: parseArguments(called.arguments) };
      });
      return { role: 'assistant', content, tool_calls: calls.length > 0 ? calls : undefined };
    }
    if (message.role !== 'tool') return { role: 'system', content };
    const { tool_call_id } = message;
    const tool_name = calledTools.get(tool_call_id);
    if (tool_name) return { role: 'tool', tool_call_id, tool_name, content };
    throw new GearboxError('bad_request', `messages.${index} answers a tool call that no earlier message made.`);
  });
}

function toolsOf({ tools, tool_choice: choice }: CompletionRequest): ToolSpec[] | undefined {
  const specs = (tools ?? []).map(({ function: { name, description, parameters } }) => ({
    name,
    description: description ?? '',
    input_schema: parameters ?? {},
  }));
  const names = new Set(specs.map(({ name }) => name));
  if (names.size < specs.length) throw new GearboxError('bad_request', 'Two of "tools" have the same name.');
  if (choice === 'required' ? names.size === 0 : choice instanceof Object && !names.has(choice.function.name))
    throw new GearboxError('bad_request', '"tool_choice" demands a tool that is not among "tools".');
  return specs.length > 0 ? specs : undefined;
}

function outputSchemaOf({ response_format: format }: CompletionRequest): ChatRequest['output_schema'] {
  if (!format || format.type === 'text') return undefined;
  const schema = (format.type === 'json_schema' && format.json_schema.schema) || { type: 'object' };
  // Throws if the schema is not valid, before a model has been paid to follow it.
  schemaErrors(schema, null);
  return schema;
}

/** OpenAI's request in the gateway's own terms. */
export function chatRequestOf(body: CompletionRequest): ChatRequest {
  const { tool_choice: choice } = body;
  const stop = [body.stop ?? []].flat();
  return {
    model: body.model,
    messages: messagesOf(body.messages),
    tools: toolsOf(body),
    tool_choice: typeof choice === 'string' ? choice : choice?.function,
    parallel_tool_calls: body.parallel_tool_calls ?? undefined,
    output_schema: outputSchemaOf(body),
    max_tokens: body.max_completion_tokens ?? body.max_tokens ?? undefined,
    temperature: body.temperature ?? undefined,
    top_p: body.top_p ?? undefined,
    stop: stop.length > 0 ? stop : undefined,
    seed: body.seed ?? undefined,
    presence_penalty: body.presence_penalty ?? undefined,
    frequency_penalty: body.frequency_penalty ?? undefined,
    reasoning_effort: body.reasoning_effort ?? undefined,
  };
}
