// The console's one way to the contracts' values. They bring zod, so the first page must not import this.
import './jitless';

export * from '@gearbox/contracts';
