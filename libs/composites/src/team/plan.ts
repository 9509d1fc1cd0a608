import { asText, describeIssues, type Json, jsonObjectSchema } from '@gearbox/contracts';
import type { Success } from '@gearbox/graph';
import { z } from 'zod';
import { answerFault, jsonIn } from '../llm/checked-answer';

const MOST_SUBTASKS = 50;

const idSchema = z
  .union([z.string(), z.number(), z.bigint()])
  .transform(String)
  .pipe(z.string().regex(/^[\p{L}\p{N}][\p{L}\p{N}_.-]{0,63}$/u, 'use up to 64 letters, digits, ".", "_" and "-"'));

// Models write null for a field that they mean to leave out.
const subtaskSchema = z.object({
  id: idSchema,
  goal: z.string().min(1),
  member: z.string().nullish(),
  tool: z.string().nullish(),
  arguments: jsonObjectSchema.nullish(),
  depends: z
    .array(idSchema)
    .nullish()
    .transform((ids) => ids ?? []),
  expected_output: z.string(),
});
export type Subtask = z.infer<typeof subtaskSchema>;

export const PLAN_FORMAT = `Answer with only a JSON array of at most ${MOST_SUBTASKS} subtasks, each {"id", "goal", "member"?, "tool"?, "arguments"?, "depends"?, "expected_output"}.
"depends" lists the ids whose results a subtask needs; the others run in parallel.
With "tool" and "arguments" the tool is called exactly so. If the arguments need an earlier result, leave them out and the member will write them.`;

/** A plan that is whole still counts if only the words after it were cut off. */
function listIn({ output, stop_reason }: Success): Json {
  try {
    return jsonIn(asText(output), { amidWords: true }).value;
  } catch (error) {
    if (stop_reason !== 'max_tokens') throw error;
    throw answerFault('the output limit cut it off, so it must be shorter or "max_tokens" higher');
  }
}

/** A planner's answer as subtasks that can all run. They may depend on the `finished` ones of an earlier plan. */
export function readPlan(answer: Success, finished: string[]): Subtask[] {
  const parsed = z.array(subtaskSchema).max(MOST_SUBTASKS).safeParse(listIn(answer));
  if (!parsed.success) throw answerFault(describeIssues(parsed.error));
  const plan = parsed.data;
  const ids = plan.map(({ id }) => id);
  for (const [index, { id, depends }] of plan.entries()) {
    if (ids.indexOf(id) < index) throw answerFault(`two subtasks have the id "${id}"`);
    const missing = depends.find((other) => !ids.includes(other) && !finished.includes(other));
    if (missing !== undefined) throw answerFault(`"${id}" depends on "${missing}", which is not a subtask`);
  }
  for (let waiting = plan; waiting.length > 0;) {
    const waitingIds = new Set(waiting.map(({ id }) => id));
    const blocked = waiting.filter(({ depends }) => depends.some((id) => waitingIds.has(id)));
    if (blocked.length === waiting.length) throw answerFault(`there is a cycle among ${[...waitingIds].join(', ')}`);
    waiting = blocked;
  }
  return plan;
}
