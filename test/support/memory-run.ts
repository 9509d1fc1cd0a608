import { COMPOSITES, graphTask } from '@gearbox/composites';
import { assembleRequest, type ChatRequest, type Graph, type Json, type Snapshot } from '@gearbox/contracts';
import { type Composite, outputOf, type Task } from '@gearbox/graph';
import { createLog } from '@gearbox/platform';
import { CpuShares } from '../../libs/runs/src/engine/cpu-shares';
import { Driver } from '../../libs/runs/src/engine/driver';
import { type Resumption, resume } from '../../libs/runs/src/engine/resume';
import { startRun } from '../../libs/runs/src/engine/start-run';
import { FieldCache } from '../../libs/runs/src/store/field-cache';
import { LargeValues } from '../../libs/runs/src/store/large-values';
import { MemoryShares } from '../../libs/runs/src/store/memory-shares';
import type { Backend, Commit } from '../../libs/runs/src/store/protocol';
import { field, type RunHeader, type RunState } from '../../libs/runs/src/store/records';
import { RunTransaction } from '../../libs/runs/src/store/run-transaction';
import type { Body } from './api';

const registered = { version: 1, trusted: true };
const services = {
  log: createLog('silent'),
  observers: [],
  conversations: undefined as never,
  memory: new MemoryShares(),
  largeResults: undefined as never,
  cpu: new CpuShares(),
  checks: new CpuShares(),
  signalUrls: undefined as never,
  timers: undefined as never,
};

/** A catalog with the model `m`, and the server `shop` with these tools. */
export function snapshotWith(tools: string[] = [], rest: Partial<Snapshot> = {}): Snapshot {
  const offered = tools.map((name) => ({ name, description: '', input_schema: { type: 'object' }, idempotent: false }));
  return {
    tenant: 'test/dev',
    revision: 1,
    providers: new Map([['p', { ...registered, name: 'p', protocol: 'openai', models: [{ name: 'm' }] }]]),
    servers: new Map([['shop', { ...registered, name: 'shop', transport: 'http', endpoint: 'http://shop.test' }]]),
    discovered: new Map([['shop', offered]]),
    skills: new Map(),
    apis: new Map(),
    knowledgeBases: new Map(),
    apps: new Map(),
    triggers: new Map(),
    secrets: new Set(),
    defaults: {},
    ...rest,
  };
}

/** Adds a composite, or replaces one as a new release would. */
export function register(composite: Composite<never>) {
  (COMPOSITES as Map<string, unknown>).set(composite.kind, composite);
}

/** Answers a step. A throw fails it. */
export type Answer = (step: { kind: string; path: string; input: Body }) => unknown;

/** One run on the real driver, with its fields in a map. The test stands in for the workers and the timers. */
export class MemoryRun implements Backend {
  readonly events: { name: string; data: Body }[] = [];
  /** The paths of the steps that are queued. */
  queued: string[] = [];
  private readonly fields = new Map<string, string>();
  private readonly header: RunHeader = {
    id: 'run',
    tenant: 'test/dev',
    key: 'key',
    groups: null,
    kind: 'graph',
    revision: 1,
    traceId: 'run',
    createdAt: 0,
    timeoutMs: 3_600_000,
    maxSteps: 100_000,
  };

  private constructor(private readonly snapshot: Snapshot) {}

  static async start(root: Task | Graph, input: Json = null, snapshot = snapshotWith()) {
    const run = new MemoryRun(snapshot);
    await run.change((driver) =>
      startRun(driver, { root: 'nodes' in root ? graphTask({ graph: root }) : root, input }),
    );
    return run;
  }

  get state(): RunState {
    return this.value(field.state);
  }

  /** How it ended, if it has. */
  get result() {
    const { end } = this.state;
    const outcome = this.value(field.outcome(''));
    return end && { status: end.status, error: end.error, output: outcome ? outputOf(outcome) : null };
  }

  value(name: string): Body {
    return JSON.parse(this.fields.get(name) ?? 'null');
  }

  outcome(path: string) {
    return this.value(field.outcome(path));
  }

  /** What a model would be sent for this input. */
  requestOf(input: Body): Promise<ChatRequest> {
    return assembleRequest(input, async (notes) => notes.map((note) => this.value(field.note(note))));
  }

  /** Each change starts with an empty cache, as in a process that has never seen the run. */
  async change(work: (driver: Driver) => unknown) {
    const cache = new FieldCache('run', this, new LargeValues(undefined as never));
    for (;;) {
      const driver = new Driver(services, new RunTransaction(cache, this.header, 0), this.header, this.snapshot, 0);
      await work(driver);
      if ((await driver.commit()) === true) return;
    }
  }

  /** Answers one queued step. */
  async answer(answer: Answer, path = this.queued[0]!) {
    this.queued = this.queued.filter((other) => other !== path);
    const { kind, input } = this.value(field.task(path));
    try {
      const output = (await answer({ kind, path, input })) as Json;
      await this.change((driver) => driver.settle(path, { status: 'succeeded', output }));
    } catch (error) {
      await this.change((driver) => driver.fail(path, driver.errorOf(error, path)));
    }
  }

  /** Answers steps until none is queued. */
  async answerAll(answer: Answer) {
    while (this.queued.length > 0) await this.answer(answer);
    return this.result;
  }

  signal(name: string, body: Json) {
    return this.change((driver) => driver.signal(name, body));
  }

  timeOut(path: string) {
    return this.change((driver) => driver.timeOut(path));
  }

  retry(request: Partial<Resumption> = {}) {
    const { header, snapshot } = this;
    return this.change((driver) => resume(driver, { header, snapshot, attempts: [], maySettleAny: true, ...request }));
  }

  async read(_key: string, names: string[]) {
    return names.map((name) => this.fields.get(name) ?? false);
  }

  async commit({ sets, lines, jobs, extras = {} }: Commit) {
    const { fields = [], values = [], deletes = [], drops = [], endsEpoch } = extras;
    const current = await this.read('run', fields);
    if (current.some((value, index) => value !== values[index])) return { values: current };
    for (let index = 0; index < sets.length; index += 2) this.fields.set(sets[index]!, sets[index + 1]!);
    for (const name of deletes) this.fields.delete(name);
    for (const [, name, json] of lines.matchAll(/^(\S+) (.*)$/gm))
      this.events.push({ name: name!, data: JSON.parse(json!) });
    const paths = [...(endsEpoch ? [] : this.queued), ...jobs.map(({ data }) => data.path)];
    this.queued = paths.filter((path) => !drops.some(({ id }) => id === `run-0-${path}`));
    return true as const;
  }
}
