import { MODEL_JOB_POOLS, type ModelJobs } from './chat';
import { KNOWLEDGE_JOB_POOLS, type KnowledgeJobs } from './knowledge';
import { TOOL_JOB_POOLS, type ToolJobs } from './tools';

export const POOLS = ['llm', 'tool', 'ingest', 'retrieve'] as const;
export type Pool = (typeof POOLS)[number];

/** Every kind of step, with what it takes and gives. */
export interface Jobs extends ModelJobs, ToolJobs, KnowledgeJobs {}
export type StepKind = keyof Jobs;

export const JOB_POOLS: Record<StepKind, Pool> = { ...MODEL_JOB_POOLS, ...TOOL_JOB_POOLS, ...KNOWLEDGE_JOB_POOLS };

export const isStepKind = (kind: string): kind is StepKind => Object.hasOwn(JOB_POOLS, kind);
