import { type ChatInput, type ChatTurn, type Json, type JsonObject, stringifyJson } from '@gearbox/contracts';
import { type Flow, onMeter, schemaMismatch, script, step, type Success, type Task } from '@gearbox/graph';
import { answerFault, askWithRepair, jsonIn } from './checked-answer';

type StructuredRequest = ChatInput & { output_schema: JsonObject };

function fittingJsonIn({ scope }: Flow<unknown>, answer: string, schema: JsonObject): ReturnType<typeof jsonIn> {
  const found = jsonIn(answer);
  const mismatch = onMeter(() => schemaMismatch(schema, found.value), scope.meter);
  if (mismatch) throw answerFault(mismatch);
  return found;
}

const misfit = (fault: string): string => `The answer does not fit its schema, even after a repair turn: ${fault}.`;

function refuse(fault: string): never {
  throw answerFault(misfit(fault));
}

/** Takes the first answer back, and gives the request for a second. */
function repairRequest(flow: Flow<unknown>, request: StructuredRequest, answer: string, fault: string): ChatInput {
  flow.once.unsay();
  const content = `That answer cannot be used: ${fault}. Answer again with only JSON that fits this schema:\n${stringifyJson(request.output_schema)}`;
  return {
    ...request,
    closing: [...(request.closing ?? []), { role: 'assistant', content: answer }, { role: 'user', content }],
  };
}

const AS_DRAFT = { speaks: 'draft' } as const;

/** The JSON in a model's answer, after one repair turn if it needs that. */
export function fittedAnswer(
  flow: Flow<unknown>,
  request: StructuredRequest,
  answer: string,
  otherwise?: JsonObject,
): Promise<Success> {
  return askWithRepair<string, Success>(flow, {
    repair: 'repair',
    ask: () => Promise.resolve(answer),
    read: (text) => ({ output: fittingJsonIn(flow, text, request.output_schema).value }),
    askAgain: (name, text, fault) => flow.run(name, step('text', repairRequest(flow, request, text, fault)), AS_DRAFT),
    giveUp: (fault) => (otherwise ? { output: otherwise, warnings: [misfit(fault)] } : refuse(fault)),
  });
}

/** With `otherwise`, that is the output when the model cannot keep to the schema, and a warning says so. */
export const structuredAnswer = script<StructuredRequest & { otherwise?: JsonObject }, Json>(
  'structured',
  async ({ otherwise, ...request }, flow) =>
    fittedAnswer(flow, request, await flow.run('answer', step('text', request), AS_DRAFT), otherwise),
);

export const structuredTurn = script<StructuredRequest, ChatTurn>('structured-turn', (request, flow) =>
  askWithRepair<ChatTurn, Success<ChatTurn>>(flow, {
    repair: 'repair',
    ask: () => flow.run('answer', step('chat', request), AS_DRAFT),
    read(turn) {
      // Clients parse every text by the schema, so a remark such as "Let me look" would break their tool loop.
      if (turn.finish_reason === 'tool_calls')
        return { output: { ...turn, message: { ...turn.message, content: '' } } };
      // A turn that is cut short says so in its finish reason, and is passed on as it is.
      if (turn.finish_reason !== 'stop') return { output: turn };
      const { text } = fittingJsonIn(flow, turn.message.content, request.output_schema);
      return { output: { ...turn, message: { role: 'assistant', content: text } } };
    },
    askAgain: (name, { message }, fault) =>
      flow.run(name, step('chat', repairRequest(flow, request, message.content, fault)), AS_DRAFT),
    giveUp: refuse,
  }),
);

/** A model's whole turn, whose text is checked when the request has an `output_schema`. */
export function turnTask(request: ChatInput): Task<ChatTurn> {
  return request.output_schema ? structuredTurn.task(request as StructuredRequest) : step('chat', request);
}

/** A model's text, or the checked object when the request has an `output_schema`. */
export function answerTask(request: ChatInput): Task<Json> {
  return request.output_schema ? structuredAnswer.task(request as StructuredRequest) : step('text', request);
}
