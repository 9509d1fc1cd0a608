import { z } from 'zod';
import { modelChoiceSchema } from './graph';
import { jsonObjectSchema, jsonSchema } from './json';
import { LIMITS } from './limits';
import { nameSchema } from './names';

const checkSchema = z
  .strictObject({
    name: z.string().min(1).max(200),
    /** CEL that sees `input`, `expected`, `output`, `citations` and `calls`. */
    expect: z.string().min(1).optional(),
    /** A rubric, by which a model passes or fails the output. */
    judge: z.string().min(1).max(20_000).optional(),
    model: modelChoiceSchema.optional(),
  })
  .refine(
    ({ expect, judge, model }) => (expect === undefined ? judge !== undefined : (judge ?? model) === undefined),
    'a check takes either "expect" or "judge" (with "model")',
  );
export type Check = z.infer<typeof checkSchema>;

const toolAnswerSchema = z.strictObject({
  tool: z.string(),
  arguments: jsonObjectSchema,
  result: jsonSchema.optional(),
  /** The call fails with this message instead. */
  error: z.string().optional(),
});
export type ToolAnswer = z.infer<typeof toolAnswerSchema>;

export const testCaseSchema = z.strictObject({
  id: z.union([z.string().min(1).max(200), z.number()]),
  input: jsonSchema.optional(),
  expected: jsonSchema.optional(),
  /** What a tool answers, by its full name. */
  tools: jsonObjectSchema.optional(),
  /** Answers to calls with just these arguments. They come before `tools`. */
  tool_calls: z.array(toolAnswerSchema).optional(),
  /** The body of each signal that the app waits for, by name. */
  signals: jsonObjectSchema.optional(),
  /** The approvals that get a no, by path, each with its comment. */
  rejections: z.record(z.string(), z.string().nullable()).optional(),
  /** Turns that the conversation has had already. */
  history: z.array(z.strictObject({ question: z.string(), answer: z.string() })).optional(),
  /** Turns that the app answers, in order, before `input`. */
  earlier_inputs: z.array(jsonSchema).max(LIMITS.testTurns).optional(),
  /** What expressions read as `run.user`. */
  user: z.string().min(1).max(200).optional(),
  /** The run that it was made from. Erasing that run, or the `user`, erases the case. */
  from_run: z.string().min(1).max(200).optional(),
});
export type TestCase = z.infer<typeof testCaseSchema>;

export const testSetSchema = z.strictObject({
  app: nameSchema,
  description: z.string().optional(),
  /** Makes the set a gate. */
  min_score: z.number().min(0).max(1).optional(),
  checks: z.array(checkSchema).max(LIMITS.testChecks),
  cases: z.array(testCaseSchema).max(LIMITS.testCases),
});
export type TestSet = z.infer<typeof testSetSchema>;

export const addCaseSchema = z.strictObject({
  run_id: z.string(),
  expected: jsonSchema.optional(),
  /** By default the run's. A case that has this id already is replaced. */
  id: testCaseSchema.shape.id.optional(),
});
export type AddCase = z.infer<typeof addCaseSchema>;
