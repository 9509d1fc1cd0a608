export type { ModelContext } from './context';
export * from './gateway';
