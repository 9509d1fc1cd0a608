import fc from 'fast-check';
import { packAttempt, unpackAttempt } from './packed-attempt';
import type { AttemptRecord } from './records';

const time = fc.integer({ min: 0, max: 2 ** 42 });
const call = fc.record(
  {
    provider: fc.string(),
    protocol: fc.string(),
    model: fc.string(),
    operation: fc.constant('chat' as const),
    started_at: time,
    duration_ms: fc.nat(),
    input_tokens: fc.nat(),
    output_tokens: fc.nat(),
    cost_usd: fc.option(fc.double({ min: 0, max: 10, noNaN: true })),
    cached_input_tokens: fc.nat(),
    estimated: fc.boolean(),
    error: fc.string(),
  },
  {
    requiredKeys: [
      'provider',
      'protocol',
      'model',
      'operation',
      'started_at',
      'duration_ms',
      'input_tokens',
      'output_tokens',
      'cost_usd',
    ],
  },
);
const record = fc.record(
  {
    path: fc.constant('loop/2/a'),
    attempt: fc.nat(),
    status: fc.constant('failed' as const),
    queuedAt: time,
    startedAt: time,
    endedAt: time,
    calls: fc.array(call, { minLength: 1, maxLength: 3 }),
    error: fc.constant({ code: 'timeout' as const, message: 'Too slow.', node: null }),
    logs: fc.array(fc.string()),
    output: fc.constantFrom(null, false, 0, { body: [] }),
  },
  { requiredKeys: ['path', 'attempt', 'status', 'queuedAt', 'startedAt', 'endedAt'] },
);

const stored = (value: unknown) => JSON.parse(JSON.stringify(value));

test('an attempt reads the same whether it was stored packed or as it is', () => {
  const property = fc.property(record, (attempt: AttemptRecord) => {
    expect(unpackAttempt(attempt.path, stored(packAttempt(attempt)))).toEqual(stored(attempt));
    expect(unpackAttempt(attempt.path, stored(attempt))).toEqual(stored(attempt));
  });
  fc.assert(property, { seed: 20_270_102 });
});
