import { callerSignal, definitionOf, isGraphTask } from '@gearbox/composites';
import {
  type DecisionRecord,
  type Delivery,
  type Feedback,
  type Graph,
  type Json,
  type NodeState,
  type Run,
  type RunError,
  type RunStatus,
  type RunSummary,
  type Tenant,
  triggerOfKey,
} from '@gearbox/contracts';
import { isWithin, outputOf } from '@gearbox/graph';
import { type AnswerSources, answerSourcesOf } from '../answer-text';
import type { Archive } from '../store/archives';
import { allOf, type FieldCache } from '../store/field-cache';
import type { StoredSummary } from '../store/history/run-history';
import type { RunAddress } from '../store/keys';
import type { Field } from '../store/protocol';
import { LARGEST_INLINE_BYTES } from '../store/large-values';
import { countersOf, type RunCounters, type StoredCounters } from '../store/counters';
import {
  field,
  type RunHeader,
  type RunState,
  type RunWarnings,
  type StoredDelivery,
  type StoredOutcome,
  SUMMARY_FIELDS,
  type TaskRecord,
  usageOf,
} from '../store/records';
import { noSuchRun, type RunStore } from '../store/run-store';

/** A run shows its nodes' outputs up to this many bytes. */
const MOST_SHOWN_BYTES = 64 * 1024 * 1024;
const TOO_LARGE: NodeState = {
  status: 'succeeded',
  warnings: ['The run is too large to show this output. It is in its steps and events.'],
};
const BODY = [field.input, field.outcome(''), field.task(''), field.decided];
const BEGUN_WITH = [field.header, field.input, field.task('')];
const CHANGING = [...SUMMARY_FIELDS, ...BODY].filter((name) => !BEGUN_WITH.includes(name));
const SHOWN = [field.input, field.outcome(''), field.decided, field.warnings, field.delivery, field.feedback];

const cancelledInCall = (node: string): RunError => ({
  code: 'outcome_unknown',
  message:
    'A call that is not safe to repeat had been sent when the run was cancelled. Find out whether it happened, then settle it with a retry that gives this node its output.',
  node,
});

const warningText = ({ node, message }: RunWarnings['entries'][number]): string =>
  node ? `${node}: ${message}` : message;

const withoutId = ({ id: _id, ...delivery }: StoredDelivery): Delivery => delivery as Delivery;

function withInnerWarnings(id: string, node: NodeState, { entries }: RunWarnings): NodeState {
  const own = node.warnings ?? [];
  const inner = entries.filter(
    (entry) => isWithin(entry.node, id) && !own.some((text) => text.endsWith(entry.message)),
  );
  if (inner.length === 0) return node;
  return {
    ...node,
    warnings: [...own, ...inner.map((entry) => (entry.node === id ? entry.message : warningText(entry)))],
  };
}

/** A run as of one read. */
export class RunView {
  private archived: Promise<Archive> | undefined;

  private constructor(
    private readonly store: RunStore,
    private readonly cache: FieldCache,
    readonly header: RunHeader,
    readonly state: RunState,
    readonly counters: RunCounters,
    /** Its row in the history, which also has what was committed after its archive was written. */
    readonly storedSummary: Field[],
  ) {}

  /** `withBody` reads the input and the output in the same round trip. */
  static async findInRedis(store: RunStore, address: RunAddress, withBody?: 'body'): Promise<RunView | undefined> {
    const cache = store.newCache(address);
    await cache.fetch(withBody ? [...SUMMARY_FIELDS, ...BODY] : SUMMARY_FIELDS);
    return cache.stored(field.counters) ? RunView.of(store, cache) : undefined;
  }

  /** For the process that has just made the run, and so holds what it began with. */
  static async readNew(store: RunStore, address: RunAddress, begun: FieldCache, nodeIds: string[]): Promise<RunView> {
    const cache = begun.only(BEGUN_WITH);
    await cache.fetch(CHANGING.concat(nodeIds.map(field.outcome)));
    return cache.stored(field.counters) ? await RunView.of(store, cache) : RunView.read(store, address);
  }

  static ofSummary(store: RunStore, tenant: Tenant, { id, fields }: StoredSummary): Promise<RunView> {
    const cache = store.newCache({ tenant, id });
    cache.prime(fields.flat());
    return RunView.of(store, cache, fields);
  }

  /** A run is in the history before it leaves Redis, so in this order it cannot be missed. */
  static async find(store: RunStore, address: RunAddress, withBody?: 'body'): Promise<RunView | undefined> {
    const view = await RunView.findInRedis(store, address, withBody);
    const summary = view ? undefined : await store.endedRuns.find(address);
    return summary ? RunView.ofSummary(store, address.tenant, summary) : view;
  }

  private static async of(store: RunStore, cache: FieldCache, storedSummary: Field[] = []): Promise<RunView> {
    const [header, state] = await cache.valuesOf([field.header, field.state]);
    return new RunView(
      store,
      cache,
      header as RunHeader,
      state as RunState,
      countersOf(cache.value(field.counters) as StoredCounters),
      storedSummary,
    );
  }

  static async read(store: RunStore, address: RunAddress, withBody?: 'body'): Promise<RunView> {
    const view = await RunView.find(store, address, withBody);
    if (!view) throw noSuchRun(address.id);
    return view;
  }

  /** Undefined while the run is in Redis. */
  archive(): Promise<Archive> | undefined {
    const epoch = this.cache.value(field.archived) as number | undefined;
    return epoch === undefined ? undefined : (this.archived ??= this.store.archives.open(this.header.id, epoch));
  }

  async restrictions(): Promise<string[][]> {
    return ((await this.cache.value(field.restrictions)) as string[][] | undefined) ?? [];
  }

  async delivery(): Promise<StoredDelivery | undefined> {
    return this.cache.value(field.delivery) as StoredDelivery | undefined;
  }

  async feedback(): Promise<Feedback | undefined> {
    return this.cache.value(field.feedback) as Feedback | undefined;
  }

  /** The nodes whose unsafe call the run's end left unanswered. */
  private get unknownOutcomes(): string[] | undefined {
    const unanswered = this.cache.value(field.unanswered) as Record<string, string> | undefined;
    return this.state.end && unanswered && Object.values(unanswered).sort();
  }

  private get awaitedSignals(): string[] | undefined {
    const prefix = callerSignal('');
    const { end, waits = [] } = this.state;
    const names = waits.flatMap(({ signal }) => (signal?.startsWith(prefix) ? signal.slice(prefix.length) : []));
    return end || names.length === 0 ? undefined : [...new Set(names)];
  }

  get lastEventId(): number {
    return this.counters.events;
  }

  get status(): RunStatus {
    const { steps, attempts } = this.counters;
    if (this.state.end) return this.state.end.status;
    if (this.state.waits?.some(({ showsWaiting }) => showsWaiting)) return 'waiting';
    return attempts > 0 || (steps === 0 && this.lastEventId > 1) ? 'running' : 'queued';
  }

  summary(): RunSummary {
    const {
      id,
      kind,
      app = null,
      version = null,
      conversation = null,
      user,
      metadata,
      traceId,
      createdAt,
    } = this.header;
    const { end } = this.state;
    const unknown = this.unknownOutcomes;
    return {
      id,
      status: this.status,
      kind,
      app,
      version,
      conversation,
      user,
      metadata,
      trigger: triggerOfKey(this.header.key),
      error: end?.error ?? (unknown ? cancelledInCall(unknown[0] as string) : null),
      unknown_outcomes: unknown,
      trace_id: traceId,
      usage: usageOf(this.counters),
      created_at: new Date(createdAt).toISOString(),
      finished_at: end ? new Date(end.at).toISOString() : null,
    };
  }

  async withoutNodes(): Promise<Run> {
    await this.fetch(BODY);
    const [input = null, outcome, decided, warnings, stored, feedback] = (await this.cache.valuesOf(SHOWN)) as [
      Json?,
      StoredOutcome?,
      string[]?,
      RunWarnings?,
      StoredDelivery?,
      Feedback?,
    ];
    return Object.assign(this.summary(), {
      input,
      attachments: this.header.attachments,
      output: outcome && this.status === 'succeeded' ? outputOf(outcome) : null,
      citations: this.state.end?.citations ?? [],
      stop_reason: warnings?.stop_reason,
      warnings: warnings?.entries.map(warningText),
      decisions: decided && (await this.decisions()),
      feedback,
      awaited_signals: this.awaitedSignals,
      delivery: stored && withoutId(stored),
    });
  }

  async whole(): Promise<Run> {
    const run = await this.withoutNodes();
    const [root, warnings] = (await this.cache.valuesOf([field.task(''), field.warnings])) as [
      TaskRecord?,
      RunWarnings?,
    ];
    const graph = await this.graphOf(root);
    const ids =
      graph?.nodes.map(({ id }) => id) ?? (root?.kind === 'single' ? [(root.input as { name: string }).name] : []);
    const names = ids.map(field.outcome);
    await this.fetch(names);
    let room = MOST_SHOWN_BYTES;
    const fits = names.map((name) => {
      const size = this.cache.sizeOf([name]);
      return size <= LARGEST_INLINE_BYTES || (room -= size) >= 0;
    });
    const outcomes = (await allOf(names.map((name, index) => (fits[index] ? this.cache.value(name) : undefined)))) as (
      StoredOutcome | undefined
    )[];
    const open = ids.filter((_, index) => !outcomes[index]);
    if (open.length > 0) await this.fetch(open.map(field.task));
    run.nodes = Object.fromEntries(
      ids.map((id, index) => {
        const node = fits[index] ? this.nodeState(id, outcomes[index]) : { ...TOO_LARGE };
        return [id, warnings ? withInnerWarnings(id, node, warnings) : node];
      }),
    );
    return run;
  }

  async decisions(): Promise<Run['decisions']> {
    const [nodes] = await this.load<string[]>([field.decided]);
    const made = nodes && (await this.load<DecisionRecord[]>(nodes.map(field.decisions)));
    return nodes?.flatMap((node, index) => (made?.[index] ?? []).map((decision) => ({ node, ...decision })));
  }

  /** Undefined for a run that is no graph, such as a search. */
  async graph(): Promise<Graph | undefined> {
    const [root] = await this.load<TaskRecord>([field.task('')]);
    return this.graphOf(root);
  }

  private async graphOf(root: TaskRecord | undefined): Promise<Graph | undefined> {
    return root && isGraphTask(root) ? definitionOf(root.input, await this.store.snapshotOf(this.header)) : undefined;
  }

  /** A run that is no graph is for no end user. */
  async answerSources(): Promise<AnswerSources> {
    const graph = await this.graph();
    return graph
      ? answerSourcesOf(graph, await this.store.snapshotOf(this.header))
      : { speakers: new Map(), standIns: [] };
  }

  /** Only of a run that waits. An approval comes first, as it is what people can do something about. */
  get waitingFor(): 'approval' | 'signal' {
    return this.state.waits?.some(({ isListed }) => isListed) ? 'approval' : 'signal';
  }

  private nodeState(id: string, outcome: StoredOutcome | undefined): NodeState {
    if (outcome?.status === 'succeeded')
      return {
        status: 'succeeded',
        output: outcome.output,
        stop_reason: outcome.stop_reason,
        warnings: outcome.warnings,
      };
    if (outcome)
      return {
        status: outcome.status,
        output: outputOf(outcome),
        error: outcome.status === 'failed' ? outcome.error : undefined,
      };
    if (!this.cache.stored(field.task(id))) return { status: 'pending' };
    const { end, waits } = this.state;
    if (end)
      return end.error?.node && isWithin(end.error.node, id)
        ? { status: 'failed', error: end.error }
        : { status: 'cancelled' };
    if (waits?.some(({ path, showsWaiting }) => showsWaiting && isWithin(path, id))) return { status: 'waiting' };
    return { status: this.status === 'queued' ? 'queued' : 'running' };
  }

  private async fetch(fields: string[]): Promise<void> {
    const { cache, store, header } = this;
    const unread = fields.filter((name) => cache.stored(name) === undefined);
    if (unread.length > 0 && !cache.stored(field.archived)) {
      // The run may be archived between two reads.
      await cache.fetch([...unread, field.counters, field.archived]);
      if (!cache.stored(field.counters)) cache.prime((await store.endedRuns.find(header))?.fields.flat() ?? []);
    }
    if (!cache.stored(field.archived)) return;
    const missing = fields.filter((name) => !cache.stored(name) && !SUMMARY_FIELDS.includes(name));
    if (missing.length > 0) cache.prime((await (await this.archive())?.fields(missing))?.flat() ?? []);
  }

  async load<Value>(fields: string[]): Promise<(Value | undefined)[]> {
    await this.fetch(fields);
    return this.cache.valuesOf(fields) as (Value | undefined)[];
  }
}
