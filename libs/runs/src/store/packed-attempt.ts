import type { ModelCall } from '@gearbox/contracts';
import type { AttemptRecord } from './records';

// With the names of its members, an attempt's record would be the largest thing that a step stores. Its usual
// members stand in a list, with times counted from its start, and the rest follow by name.
type UsualCall = [
  provider: string,
  protocol: string,
  model: string,
  operation: ModelCall['operation'],
  startedAfter: number,
  durationMs: number,
  inputTokens: number,
  outputTokens: number,
  costUsd: number | null,
];
type PackedCall = [...UsualCall, rest?: Partial<ModelCall>];

export type PackedAttempt = [
  attempt: number,
  status: AttemptRecord['status'],
  startedAt: number,
  queuedBefore: number,
  endedAfter: number,
  calls: PackedCall[],
  rest?: Pick<AttemptRecord, 'error' | 'logs' | 'output'>,
];

const USUAL_CALL_MEMBERS: UsualCall['length'] = 9;

function packCall(call: ModelCall, startedAt: number): PackedCall {
  const packed: PackedCall = [
    call.provider,
    call.protocol,
    call.model,
    call.operation,
    call.started_at - startedAt,
    call.duration_ms,
    call.input_tokens,
    call.output_tokens,
    call.cost_usd,
  ];
  if (Object.keys(call).length === USUAL_CALL_MEMBERS) return packed;
  const usual = unpackCall(packed, startedAt);
  packed.push(Object.fromEntries(Object.entries(call).filter(([name]) => !(name in usual))));
  return packed;
}

function unpackCall(packed: PackedCall, startedAt: number): ModelCall {
  const [provider, protocol, model, operation, after, duration_ms, input_tokens, output_tokens, cost_usd, rest] =
    packed;
  const started_at = startedAt + after;
  return {
    provider,
    protocol,
    model,
    operation,
    started_at,
    duration_ms,
    input_tokens,
    output_tokens,
    cost_usd,
    ...rest,
  };
}

/** Its path is in the name of its field. */
export function packAttempt(record: AttemptRecord): PackedAttempt {
  const { attempt, status, queuedAt, startedAt, endedAt, calls = [], error, logs, output } = record;
  const packedCalls = calls.map((call) => packCall(call, startedAt));
  const packed: PackedAttempt = [attempt, status, startedAt, startedAt - queuedAt, endedAt - startedAt, packedCalls];
  if (error || logs || output !== undefined) packed.push({ error, logs, output });
  return packed;
}

/** Format 1 stored the record as it is. */
export function unpackAttempt(path: string, stored: PackedAttempt | AttemptRecord): AttemptRecord {
  if (!Array.isArray(stored)) return stored;
  const [attempt, status, startedAt, before, after, packedCalls, rest] = stored;
  const calls = packedCalls.length > 0 ? packedCalls.map((call) => unpackCall(call, startedAt)) : undefined;
  return { path, attempt, status, queuedAt: startedAt - before, startedAt, endedAt: startedAt + after, calls, ...rest };
}
