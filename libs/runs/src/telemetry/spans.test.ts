import type { RunHeader } from '../store/records';
import { taskSpan } from './spans';

test('a span that is ended by a clock that is behind does not end before it began', () => {
  const header = { id: 'run', traceId: 'run', tenant: 'test/dev', kind: 'graph' } as Partial<RunHeader> as RunHeader;
  const span = taskSpan(header, 0, 'each', { kind: 'each', input: null, at: 1000 }, 997);
  expect([span.startedAt, span.endedAt]).toEqual([1000, 1000]);
});
