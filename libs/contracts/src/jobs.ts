import type { ModelJobs } from './chat';
import type { CodeJobs } from './code';
import type { FileJobs } from './files';
import type { KnowledgeJobs } from './knowledge';
import type { TestJobs } from './test-runs';
import type { ToolJobs } from './tools';

export const POOLS = ['llm', 'tool', 'ingest', 'retrieve'] as const;
export type Pool = (typeof POOLS)[number];

/** Every kind of step, with what it takes and gives. */
export interface Jobs extends ModelJobs, ToolJobs, CodeJobs, KnowledgeJobs, FileJobs, TestJobs {}
export type StepKind = keyof Jobs;

/** What the engine needs to know about a kind of step. */
export interface StepTraits {
  pool: Pool;
  /**
   * How a replay answers it. A `pure` step runs again. A `model` step gives its recording unless the replay has live
   * models, and so does a `search` that called a model or would now. An `effect` always gives its recording.
   */
  replay: 'pure' | 'model' | 'search' | 'effect';
  /** It streams text, which is taken back if the step is stopped. With `output`, that text is its whole output. */
  streams?: 'output' | 'message';
  /** Its output comes from a server that knows a secret and may repeat it. */
  masksOutput?: true;
  /** Its output is a list of passages, or may have one as its field `passages`. They get numbers that an answer can cite. */
  givesPassages?: 'list' | 'field';
  /** Its output has a form that only its parent knows, so a retry cannot give it one by hand. */
  isPart?: true;
}

const COUNTING: StepTraits = { pool: 'llm', replay: 'pure', isPart: true };
const TOOL_CALL: StepTraits = { pool: 'tool', replay: 'effect', masksOutput: true };
const INDEXING: StepTraits = { pool: 'ingest', replay: 'effect' };

export const STEP_KINDS: Record<StepKind, StepTraits> = {
  text: { pool: 'llm', replay: 'model', streams: 'output' },
  chat: { pool: 'llm', replay: 'model', streams: 'message' },
  embed: { pool: 'llm', replay: 'model' },
  measure: COUNTING,
  share: COUNTING,
  split: COUNTING,
  tool: TOOL_CALL,
  builtin: { ...TOOL_CALL, givesPassages: 'field' },
  discover: { ...TOOL_CALL, isPart: true },
  code: { pool: 'tool', replay: 'pure' },
  search: { pool: 'retrieve', replay: 'search', givesPassages: 'list' },
  read_files: { pool: 'ingest', replay: 'pure', isPart: true },
  parse_upload: INDEXING,
  recognise_image: INDEXING,
  caption_image: { pool: 'llm', replay: 'model' },
  chunk_upload: INDEXING,
  index_batch: INDEXING,
  publish_documents: INDEXING,
  plan_rebuild: INDEXING,
  rebuild_batches: INDEXING,
  switch_index: INDEXING,
  record_test: { pool: 'llm', replay: 'effect' },
};

/** Undefined for a task that is no step. */
export function stepTraitsOf({ kind }: { kind: string }): StepTraits | undefined {
  return Object.hasOwn(STEP_KINDS, kind) ? STEP_KINDS[kind as StepKind] : undefined;
}
