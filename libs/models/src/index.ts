export type { ModelContext } from './context';
export * from './gateway';
export { countTokens, InputSize } from './tokens';
