export * from './gears/built-in-apps';
export * from './graph/graph';
export * from './graph/source';
export { turnTask } from './llm/structured';
export * from './registry';
export * from './single';
export * from './user-text';
export * from './ingestion/ingestion';
