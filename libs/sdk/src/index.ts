export type * from '@gearbox/contracts';
export * from './client';
export * from './fold';
export { ApiError, type CallOptions, type ClientOptions } from './transport';
