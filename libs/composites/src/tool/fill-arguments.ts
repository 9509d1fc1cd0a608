import { type ApprovalRule, type Json, type JsonObject, type ModelChoice, stringifyJson } from '@gearbox/contracts';
import { onMeter, type ResolvedTool, schemaMismatch, type Script, script } from '@gearbox/graph';
import { structuredAnswer } from '../llm/structured';
import { toolTask } from './tool-task';

interface FillInput {
  tool: ResolvedTool;
  known: JsonObject;
  model: ModelChoice;
  context: string[];
  approval?: ApprovalRule;
}

function schemaOfMissing({ input_schema }: ResolvedTool, known: JsonObject): JsonObject {
  const required = (input_schema.required as string[]).filter((name) => !Object.hasOwn(known, name));
  return { ...input_schema, type: 'object', required };
}

const filling = script<FillInput, Json>('fill-arguments', async ({ tool, known, model, context, approval }, flow) => {
  const prompt = [
    `Write the arguments for the tool "${tool.name}" as one JSON object. ${tool.description}`,
    `Its schema:\n${stringifyJson(tool.input_schema)}`,
    `Known already:\n${stringifyJson(known)}`,
    ...context,
  ].join('\n\n');
  const output_schema = schemaOfMissing(tool, known);
  const filled = await flow.run(
    'arguments',
    structuredAnswer.task({ model, messages: [{ role: 'user', content: prompt }], output_schema }),
  );
  // What came by name is fact, so the model cannot overrule it.
  return flow.result('call', toolTask(flow.scope, tool, { ...(filled as JsonObject), ...known }, { approval }), {
    speaks: 'final',
  });
});

/** Has a model supply the arguments that no name matched, then calls the tool. */
export const filledToolCall: Script<FillInput, Json> = {
  ...filling,
  outputMismatch: async ({ tool, known }, { meter }, child, output) =>
    child === 'arguments' ? onMeter(() => schemaMismatch(schemaOfMissing(tool, known), output), meter) : undefined,
};
