import {
  type ChatInput,
  type ChatMessage,
  type ChatTurn,
  GearboxError,
  type Json,
  type JsonObject,
} from '@gearbox/contracts';
import { type Flow, schemaMismatch, script, step, type Task } from '@gearbox/graph';

type StructuredRequest = ChatInput & { output_schema: JsonObject };

// Models without a JSON mode like to put their answer in a code fence.
const unfenced = (text: string): string => /^```\w*\r?\n(.*)```$/s.exec(text.trim())?.[1]?.trim() ?? text;

function faultOf(text: string, schema: JsonObject): string | undefined {
  let output: Json;
  try {
    output = JSON.parse(unfenced(text)) as Json;
  } catch {
    return 'it is not JSON';
  }
  return schemaMismatch(schema, output);
}

const misfit = (fault: string): string => `The answer does not fit its schema, even after a repair turn: ${fault}.`;

function refuse(fault: string): never {
  throw new GearboxError('model_failed', misfit(fault));
}

/** Asks, checks the answer against `output_schema`, and allows one turn to mend it. An answer without text is not checked. */
async function askUntilValid<Answer>(
  request: StructuredRequest,
  flow: Flow,
  ask: (request: ChatInput) => Task<Answer>,
  textOf: (answer: Answer) => string | undefined,
  giveUp: (fault: string) => Answer = refuse,
): Promise<Answer> {
  const check = (text: string | undefined): string | undefined =>
    text === undefined ? undefined : faultOf(text, request.output_schema);
  const first = await flow.run('answer', ask(request), { speaks: 'draft' });
  const fault = check(textOf(first));
  if (!fault) return first;

  flow.once.unsay();
  const closing: ChatMessage[] = [
    ...(request.closing ?? []),
    { role: 'assistant', content: textOf(first) ?? '' },
    {
      role: 'user',
      content: `That answer cannot be used: ${fault}. Answer again with only JSON that fits this schema:\n${JSON.stringify(request.output_schema)}`,
    },
  ];
  const second = await flow.run('repair', ask({ ...request, closing }), { speaks: 'draft' });
  const remaining = check(textOf(second));
  return remaining ? giveUp(remaining) : second;
}

/** With `otherwise`, that is the output when the model cannot keep to the schema, and a warning says so. */
export const structuredAnswer = script<StructuredRequest & { otherwise?: JsonObject }, Json>(
  'structured',
  async ({ otherwise, ...request }, flow) => {
    let warnings: string[] | undefined;
    const giveUp = (fault: string): string => {
      if (!otherwise) refuse(fault);
      warnings = [misfit(fault)];
      return JSON.stringify(otherwise);
    };
    const text = await askUntilValid(
      request,
      flow,
      (input) => step('text', input),
      (answer) => answer,
      giveUp,
    );
    return { output: JSON.parse(unfenced(text)) as Json, warnings };
  },
);

/** A turn that calls tools or is cut short says so in its finish reason, and is passed on as it is. */
const finalText = ({ message, finish_reason }: ChatTurn): string | undefined =>
  finish_reason === 'stop' ? message.content : undefined;

export const structuredTurn = script<StructuredRequest, ChatTurn>('structured-turn', async (request, flow) => {
  const turn = await askUntilValid(request, flow, (input) => step('chat', input), finalText);
  const text = finalText(turn);
  return { output: text === undefined ? turn : { ...turn, message: { role: 'assistant', content: unfenced(text) } } };
});

/** A model's whole turn, whose text is checked when the request has an `output_schema`. */
export function turnTask(request: ChatInput): Task<ChatTurn> {
  return request.output_schema ? structuredTurn.task(request as StructuredRequest) : step('chat', request);
}

/** A model's text, or the checked object when the request has an `output_schema`. */
export function answerTask(request: ChatInput): Task<Json> {
  return request.output_schema ? structuredAnswer.task(request as StructuredRequest) : step('text', request);
}
