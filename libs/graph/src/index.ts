export * from './json-schema';
export * from './step';
