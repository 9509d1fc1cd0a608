// The GenAI and MCP conventions are still changing, so their names stand in this file alone.
import { type ModelCall, type Protocol, type ToolCallInput, VENDORS } from '@gearbox/contracts';
import { parentPath } from '@gearbox/graph';
import type { FinishedSpan } from '@gearbox/platform';
import { hash } from 'node:crypto';
import type { AttemptRecord, RunHeader, TaskRecord } from '../store/records';

const derivedId = (...parts: (string | number)[]): string => hash('sha1', parts.join(' '), 'hex').slice(0, 16);

function placeOf(
  header: RunHeader,
  path: string,
  epoch: number,
): Pick<FinishedSpan, 'traceId' | 'parentId' | 'attributes'> {
  return {
    traceId: header.traceId,
    parentId: path === '' ? (header.parentSpan ?? null) : derivedId(header.id, epoch, parentPath(path)),
    attributes: { 'gearbox.tenant': header.tenant, 'gearbox.run.id': header.id, 'gearbox.node': path || undefined },
  };
}

/** The span of a composite. Its id follows from its path, so its children need not be told it. */
export function taskSpan(
  header: RunHeader,
  epoch: number,
  path: string,
  task: TaskRecord,
  endedAt: number,
  error?: string,
): FinishedSpan {
  const place = placeOf(header, path, epoch);
  const isAgent = task.kind === 'agent';
  const name = path === '' ? `run ${header.app ?? header.kind}` : `${isAgent ? 'invoke_agent' : task.kind} ${path}`;
  if (isAgent) Object.assign(place.attributes, { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': path });
  return {
    ...place,
    id: derivedId(header.id, epoch, path),
    name,
    kind: 'INTERNAL',
    startedAt: task.at,
    // Another process may have ended it, by a time that it read earlier or from a clock that is behind.
    endedAt: Math.max(task.at, endedAt),
    error,
  };
}

export function attemptSpan(
  header: RunHeader,
  epoch: number,
  id: string,
  task: TaskRecord,
  record: AttemptRecord,
): FinishedSpan {
  const { path, attempt, queuedAt, startedAt, endedAt, error, status } = record;
  const place = placeOf(header, path, epoch);
  Object.assign(place.attributes, { 'gearbox.attempt': attempt, 'gearbox.queue_wait_ms': startedAt - queuedAt });
  let name = `${task.kind} ${path}`;
  if (task.kind === 'tool') {
    const { server, tool } = task.input as ToolCallInput;
    name = `tools/call ${tool}`;
    Object.assign(place.attributes, {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': tool,
      'mcp.method.name': 'tools/call',
      'gearbox.mcp.server': server,
    });
  }
  return {
    ...place,
    id,
    name,
    kind: 'CONSUMER',
    startedAt,
    endedAt,
    error: error?.code ?? (status === 'crashed' ? status : undefined),
  };
}

export function callSpan(attempt: FinishedSpan, call: ModelCall, index: number): FinishedSpan {
  return {
    traceId: attempt.traceId,
    id: derivedId(attempt.id, index),
    parentId: attempt.id,
    name: `${call.operation} ${call.model_id ?? call.model}`,
    kind: 'CLIENT',
    startedAt: call.started_at,
    endedAt: call.started_at + call.duration_ms,
    error: call.error && 'model_failed',
    attributes: {
      'gen_ai.operation.name': call.operation,
      'gen_ai.provider.name': call.vendor ?? VENDORS[call.protocol as Protocol]?.telemetryName,
      'gen_ai.request.model': call.model_id ?? call.model,
      'gen_ai.usage.input_tokens': call.input_tokens,
      'gen_ai.usage.output_tokens': call.output_tokens,
      'gen_ai.usage.cache_read.input_tokens': call.cached_input_tokens,
      'gen_ai.usage.cache_creation.input_tokens': call.cache_write_tokens,
      'gen_ai.usage.reasoning.output_tokens': call.reasoning_tokens,
      'gearbox.model': call.model,
      'gearbox.provider': call.provider,
      'gearbox.cost_usd': call.cost_usd ?? undefined,
    },
  };
}
