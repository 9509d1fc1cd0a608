import { swcOptions } from './scripts/swc-options.mjs';

const ES_MODULES_ONLY = ['marked', 'stemmer', '@marcbachmann/cel-js'];

export default {
  testMatch: ['<rootDir>/{apps,libs,test}/**/*.test.ts'],
  transform: { [String.raw`\.[jt]s$`]: ['@swc/jest', swcOptions] },
  transformIgnorePatterns: [`/node_modules/(?!(${ES_MODULES_ONLY.join('|')})/)`, '<rootDir>/dist/'],
  moduleNameMapper: { '^@gearbox/([a-z]+)(/.+)?$': '<rootDir>/libs/$1/src$2' },
  testSequencer: '<rootDir>/scripts/test-order.mjs',
  testTimeout: 60_000,
  // Many tests wait on timers, so two cores have room for a third.
  maxWorkers: 3,
  maxConcurrency: 3,
};
