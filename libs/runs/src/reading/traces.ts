import type { Caller } from '@gearbox/catalog';
import {
  assembleRequest,
  asText,
  type ChatInput,
  GearboxError,
  type Json,
  type Span,
  type StepAttempt,
  stepTraitsOf,
  type Tenant,
  type Trace,
} from '@gearbox/contracts';
import { isWait, isWithin, outputOf } from '@gearbox/graph';
import type { FinishedSpan } from '@gearbox/platform';
import {
  type AttemptRecord,
  field,
  nodeOf,
  type RunState,
  spendingOf,
  type TaskRecord,
  usageOf,
} from '../store/records';
import type { RunStore } from '../store/run-store';
import { attemptSpan, callSpan, taskSpan } from '../telemetry/spans';
import { maySeeContents, readsAllRuns } from './access';
import { RunContents } from './run-contents';
import { RunView } from './run-view';

const PREVIEW_LENGTH = 2000;

function preview(value: unknown): Json {
  const text = asText(value);
  return text.length > PREVIEW_LENGTH ? `${text.slice(0, PREVIEW_LENGTH)}…` : ((value ?? null) as Json);
}

async function responseOf(contents: RunContents, { path, status, output }: AttemptRecord): Promise<Json> {
  if (status !== 'succeeded' || output !== undefined) return output ?? null;
  const outcome = await contents.outcome(path);
  return outcome?.status === 'succeeded'
    ? outcome.output
    : ((await contents.value<{ output: Json }>(field.lateAnswer(path)))?.output ?? null);
}

/** What a step was given by hand. */
async function settlementOf(contents: RunContents, path: string): Promise<{ output: Json } | undefined> {
  const outcome = await contents.outcome(path);
  return outcome?.status === 'succeeded' ? outcome : contents.value<{ output: Json }>(field.lateAnswer(path));
}

function requestOf(contents: RunContents, task: TaskRecord): Promise<unknown> {
  if (!stepTraitsOf(task)?.streams) return Promise.resolve(task.input);
  return assembleRequest(task.input as ChatInput, (notes) => contents.notes(notes));
}

/** Each attempt at or below `node`. They are functions, so that only the page being read is put together. */
export async function readAttempts(
  contents: RunContents,
  node: string | undefined,
): Promise<(() => Promise<StepAttempt>)[]> {
  const records = (await contents.attempts()).filter(({ path }) => isWithin(path, node ?? ''));
  return records.map((record) => async () => {
    const { path, attempt, status, error = null, queuedAt, startedAt, endedAt, calls = [] } = record;
    const task = await contents.task(path);
    return {
      node: path,
      kind: task.kind,
      pool: stepTraitsOf(task)?.pool ?? null,
      attempt,
      status,
      request: (await requestOf(contents, task)) as Json,
      response: await responseOf(contents, record),
      error,
      started_at: new Date(startedAt).toISOString(),
      queue_wait_ms: startedAt - queuedAt,
      duration_ms: endedAt - startedAt,
      usage: usageOf(spendingOf(calls)),
      calls: calls as unknown as Json[],
      logs: record.logs,
    };
  });
}

async function spansOf(contents: RunContents, node: string): Promise<Span[]> {
  const { header } = contents;
  const { end, waits = [] } = (await contents.value<RunState>(field.state)) as RunState;
  const spans: Span[] = [];
  function add(
    { id, parentId, name, startedAt, endedAt }: FinishedSpan,
    path: string,
    rest: Pick<Span, 'status'> & Partial<Span>,
  ): void {
    const started_at = new Date(startedAt).toISOString();
    spans.push({
      id,
      parent_id: path === node ? null : parentId,
      name,
      run_id: header.id,
      node: path || null,
      input: null,
      output: null,
      usage: null,
      started_at,
      duration_ms: endedAt - startedAt,
      ...rest,
    });
  }

  // A parent's path sorts before its children's.
  for (const path of contents
    .paths()
    .filter((other) => isWithin(other, node))
    .sort()) {
    const task = await contents.task(path);
    if (stepTraitsOf(task) || isWait(task)) continue;
    const outcome = await contents.outcome(path);
    // A task that speaks for a node, as a team's judge does, fails under that node's name.
    const holdsFailure = end?.error && (isWithin(end.error.node ?? '', path) || nodeOf(path, task) === end.error.node);
    const isWaiting = waits.some((wait) => wait.showsWaiting && isWithin(wait.path, path));
    add(taskSpan(header, 0, path, task, outcome?.at ?? end?.at ?? Date.now()), path, {
      status: outcome?.status ?? (holdsFailure ? 'failed' : end ? 'cancelled' : isWaiting ? 'waiting' : 'running'),
      error:
        outcome?.status === 'failed'
          ? outcome.error.message
          : !outcome && holdsFailure
            ? end.error?.message
            : undefined,
      input: preview(path === '' ? await contents.value(field.input) : task.input),
      output: outcome ? preview(outputOf(outcome)) : null,
    });
  }
  const attempts = await contents.attempts();
  const lastAttempts = new Map(attempts.map((record) => [record.path, record]));
  for (const record of attempts) {
    const { id, path, status, attempt, error, queuedAt, startedAt, calls = [] } = record;
    if (!isWithin(path, node)) continue;
    const task = await contents.task(path);
    const span = attemptSpan(header, 0, id, task, record);
    const isLeftOpen = status !== 'succeeded' && lastAttempts.get(path) === record;
    const settlement = isLeftOpen ? await settlementOf(contents, path) : undefined;
    const [input, output] = [preview(task.input), preview(settlement?.output ?? (await responseOf(contents, record)))];
    add(span, path, {
      is_settled: settlement && true,
      status,
      attempt,
      error: error?.message,
      queue_wait_ms: startedAt - queuedAt,
      input,
      output,
      usage: calls.length > 0 ? usageOf(spendingOf(calls)) : null,
    });
    // A lone call is the attempt itself. Several are a failover, and are shown apart.
    if (calls.length > 1)
      calls.forEach((call, index) =>
        add(callSpan(span, call, index), path, {
          status: call.error ? 'failed' : 'succeeded',
          error: call.error,
          input: { provider: call.provider },
        }),
      );
  }
  return spans;
}

async function runsOfTrace(store: RunStore, tenant: Tenant, traceId: string): Promise<Set<string>> {
  const inRedis = await store.lists.runsOfTrace(tenant, traceId);
  return new Set([traceId, ...inRedis, ...(await store.endedRuns.ofTrace(tenant, traceId))]);
}

/** With `node`, only the spans at and below it, such as one case of a test. */
export async function readTrace(store: RunStore, caller: Caller, traceId: string, node = ''): Promise<Trace> {
  const { tenant } = caller;
  const ids = /^[0-9a-f]{32}$/.test(traceId) ? await runsOfTrace(store, tenant, traceId) : [];
  let spans: Span[] = [];
  for (const id of ids) {
    const header = (await RunView.find(store, { tenant, id }))?.header;
    if (header?.traceId !== traceId || !(readsAllRuns(caller) || header.key === caller.id)) continue;
    const contents = await RunContents.read(store, header, node);
    if (maySeeContents(caller, (await contents.value(field.restrictions)) ?? []))
      spans = spans.concat(await spansOf(contents, node));
  }
  if (spans.length === 0) throw new GearboxError('not_found', `There is no trace "${traceId}".`);
  return { trace_id: traceId, spans: spans.sort((a, b) => Date.parse(a.started_at) - Date.parse(b.started_at)) };
}
