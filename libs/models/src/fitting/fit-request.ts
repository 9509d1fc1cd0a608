import type { ChatMessage, ChatRequest, ToolCall } from '@gearbox/contracts';
import type { Adapter } from '../adapters/adapter';
import type { Candidate } from '../routing/candidates';
import type { VendorRequest } from '../vendor-request';
import { ArgumentNames } from './argument-names';
import { inCurrentDraft, withObjectRoot, withSchemaInWords } from './schemas';
import { withoutStaleReasoning } from './signed-reasoning';
import { digestOf, type WireNames } from './wire-names';

const SETTINGS = [
  'temperature',
  'top_p',
  'stop',
  'seed',
  'presence_penalty',
  'frequency_penalty',
  'reasoning_effort',
  'verbosity',
  'parallel_tool_calls',
] as const;

function fitMessages(messages: ChatMessage[], candidate: Candidate, adapter: Adapter, names: WireNames): ChatMessage[] {
  const used = new Set<string>();
  const wireIds = new Map<string, string>();
  const fitCall = (call: ToolCall, isOwn: boolean): ToolCall => {
    const id = call.tool_call_id;
    const isTaken = (candidate.vendor.callId?.test(id) ?? true) && !(adapter.needsDistinctCallIds && used.has(id));
    const wireId = isOwn || isTaken ? id : digestOf(`${used.size}${id}`);
    used.add(wireId);
    wireIds.set(id, wireId);
    return { ...call, tool_call_id: wireId, tool_name: names.toWire(call.tool_name) };
  };
  return messages.map((message) => {
    if (message.role === 'tool') {
      const { tool_call_id: id, tool_name: name } = message;
      return { ...message, tool_call_id: wireIds.get(id) ?? id, tool_name: names.toWire(name) };
    }
    if (message.role !== 'assistant') return message;
    // A signature means something only to the model that made it, and any other refuses the request.
    const native = message.native?.origin === candidate.origin ? message.native : undefined;
    return { ...message, native, tool_calls: message.tool_calls?.map((call) => fitCall(call, native !== undefined)) };
  });
}

const isPlainMessage = ({ role }: ChatMessage): boolean => role === 'user' || role === 'system';

function fitContent(
  request: ChatRequest,
  { candidate, fields }: VendorRequest,
  adapter: Adapter,
  names: WireNames,
): ChatRequest {
  const { tools, tool_choice: choice, messages, output_schema: schema } = request;
  if (!tools && !choice && !schema && messages.every(isPlainMessage)) return request;
  const hasTools = tools !== undefined && tools.length > 0;
  const fitted: ChatRequest = {
    ...request,
    messages: fitMessages(messages, candidate, adapter, names),
    tools: hasTools
      ? tools.map((tool) => ({
          ...tool,
          name: names.toWire(tool.name),
          input_schema: withObjectRoot(inCurrentDraft(tool.input_schema, fields)),
        }))
      : undefined,
    tool_choice: !hasTools ? undefined : typeof choice === 'object' ? { name: names.toWire(choice.name) } : choice,
  };
  if (!schema) return fitted;
  const isNative =
    candidate.capabilities.has('json_schema') && adapter.takesSchema(schema, fitted) && fields.allows('native_schema');
  return isNative ? fitted : withSchemaInWords(fitted);
}

/** The request as this candidate can take it, and the settings that it cannot. Adapters then only change its shape. */
export function fitRequest(
  request: ChatRequest,
  outgoing: VendorRequest,
  adapter: Adapter,
  names: WireNames,
): { fitted: ChatRequest; leftOut: string[]; argumentNames: ArgumentNames } {
  const { fields } = outgoing;
  const losesNames =
    request.messages.some((message) => 'name' in message && message.name) && !fields.allows('message_name');
  const taken = losesNames
    ? { ...request, messages: request.messages.map((message) => ({ ...message, name: undefined })) }
    : request;
  const content = fitContent(taken, outgoing, adapter, names);
  const argumentNames = new ArgumentNames(content, fields);
  let fitted = withoutStaleReasoning(argumentNames.toWire(content), fields);
  const leftOut: string[] = SETTINGS.filter(
    (setting) => request[setting] !== undefined && !fields.allows(setting, request[setting]),
  );
  for (const setting of leftOut) fitted = { ...fitted, [setting]: undefined };
  if (losesNames) leftOut.push("a message's name");
  return { fitted, leftOut, argumentNames };
}
