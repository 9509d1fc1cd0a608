import { type ChatMessage, type ChatRequest, type ChatTurn, GearboxError, type ToolCall } from '@gearbox/contracts';
import { schemaMismatch, type StepContext } from '@gearbox/graph';
import type { ModelGateway } from '@gearbox/models';

function faultOf({ tools }: ChatRequest, call: ToolCall): string | undefined {
  const tool = tools?.find(({ name }) => name === call.tool_name);
  if (!tool?.strict) return undefined;
  return typeof call.arguments === 'string'
    ? 'they are not a JSON object'
    : schemaMismatch(tool.input_schema, call.arguments);
}

async function faultsOf(
  request: ChatRequest,
  calls: ToolCall[],
  context: StepContext,
): Promise<(string | undefined)[]> {
  if (calls.length === 0) return [];
  return context.inTurn(() => calls.map((call) => faultOf(request, call)));
}

async function chatAndMend(gateway: ModelGateway, request: ChatRequest, context: StepContext): Promise<ChatTurn> {
  const first = await gateway.chat(request, context);
  const calls = first.message.tool_calls ?? [];
  const faults = await faultsOf(request, calls, context);
  if (!faults.some(Boolean)) return first;

  const results = calls.map((call, index): ChatMessage => {
    const fault = faults[index];
    const content = `Not run. ${fault ? `The arguments do not fit the schema: ${fault}. ` : ''}Make the call again.`;
    return { role: 'tool', tool_call_id: call.tool_call_id, tool_name: call.tool_name, content, is_error: true };
  });
  const second = await gateway.chat(
    { ...request, messages: [...request.messages, first.message, ...results] },
    context,
  );
  for (const call of second.message.tool_calls ?? []) {
    const [fault] = await faultsOf(request, [call], context);
    if (fault)
      throw new GearboxError(
        'model_failed',
        `The arguments for the strict tool "${call.tool_name}" do not fit its schema, even after a repair turn: ${fault}.`,
      );
  }
  // The first turn's text has been streamed, and the second's reasoning is signed over messages that the caller never sees.
  return {
    ...second,
    message: { ...second.message, content: first.message.content + second.message.content, native: undefined },
  };
}

/** A turn whose calls to `strict` tools fit their schemas. Few vendors see to that, so the model gets one turn to mend them. */
export function chatWithStrictCalls(
  gateway: ModelGateway,
  request: ChatRequest,
  context: StepContext,
): Promise<ChatTurn> {
  const hasStrictTool = request.tools?.some(({ strict }) => strict);
  return hasStrictTool ? chatAndMend(gateway, request, context) : gateway.chat(request, context);
}
