import { type ChatInput, type ChatMessage, GearboxError, type Json, type JsonObject } from '@gearbox/contracts';
import { schemaMismatch, script, step, type Task } from '@gearbox/graph';

type StructuredRequest = ChatInput & { output_schema: JsonObject };

function check(text: string, schema: JsonObject): { output: Json } | { fault: string } {
  let output: Json;
  try {
    // Models without a JSON mode like to put their answer in a code fence.
    output = JSON.parse(/^```\w*\n(.*)```$/s.exec(text.trim())?.[1] ?? text) as Json;
  } catch {
    return { fault: 'it is not JSON' };
  }
  const fault = schemaMismatch(schema, output);
  return fault ? { fault } : { output };
}

/** An answer checked against `output_schema`, with one turn to mend it. */
export const structuredAnswer = script<StructuredRequest, Json>('structured', async (request, flow) => {
  const text = await flow.run('answer', step('text', request), { speaks: 'draft' });
  const first = check(text, request.output_schema);
  if ('output' in first) return first;

  flow.once.unsay();
  const closing: ChatMessage[] = [
    ...(request.closing ?? []),
    { role: 'assistant', content: text },
    {
      role: 'user',
      content: `That answer cannot be used: ${first.fault}. Answer again with only JSON that fits this schema:\n${JSON.stringify(request.output_schema)}`,
    },
  ];
  const second = check(
    await flow.run('repair', step('text', { ...request, closing }), { speaks: 'draft' }),
    request.output_schema,
  );
  if ('output' in second) return second;
  throw new GearboxError(
    'model_failed',
    `The answer does not fit its schema, even after a repair turn: ${second.fault}.`,
  );
});

/** A model's text, or the checked object when the request has an `output_schema`. */
export function answerTask(request: ChatInput): Task<Json> {
  return request.output_schema ? structuredAnswer.task(request as StructuredRequest) : step('text', request);
}
